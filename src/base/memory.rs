//! Large arrays: allocated without aborting, shared among threads, or mapped from a file.
//!
//! Whatever grows with the input is allocated by [`zeroed`], [`reserve`] or [`collect`], which fail
//! with [`Error::OutOfMemory`] where `Vec` would abort. They also fail if they would leave no
//! [`headroom`] for the small allocations around them.

use std::fs::File;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memmap2::Mmap;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::headroom;
use crate::tuning::calls::MOST_VALUES_TO_ZERO_BY_HAND;
use crate::{Error, Result};

/// A type for which any bytes are a value.
pub trait Plain: FromBytes + IntoBytes + Immutable + KnownLayout + Copy + Send + Sync {}
impl<T: FromBytes + IntoBytes + Immutable + KnownLayout + Copy + Send + Sync> Plain for T {}

/// Allocates `len` zeros.
pub fn zeroed<T: Plain>(len: usize) -> Result<Vec<T>> {
    if len <= MOST_VALUES_TO_ZERO_BY_HAND {
        // The compiler would otherwise turn this back into a request for zeroed memory.
        return collect(len, (0..len).map(|_| std::hint::black_box(T::new_zeroed())));
    }
    match T::new_vec_zeroed(len) {
        Ok(mut values) if headroom::secure() => {
            prefer_huge_pages(&mut values);
            Ok(values)
        }
        _ => Err(out_of_memory::<T>(len)),
    }
}

/// Makes room for `more` values.
#[inline]
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.try_reserve(more).is_ok() && headroom::secure() {
        return Ok(());
    }
    Err(out_of_memory::<T>(values.len().saturating_add(more)))
}

/// Collects at most `len` values.
pub fn collect<T>(len: usize, values: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut collected = Vec::new();
    reserve(&mut collected, len)?;
    // Unlike a loop or `extend`, this runs nested iterators as nested loops.
    values.for_each(|value| collected.push(value));
    Ok(collected)
}

/// A copy of `values`, made by `copy_all` a part at a time, on any threads.
///
/// Unlike [`zeroed`], this does not first clear memory that is being used again, which one thread
/// takes as long over as all take to copy.
#[expect(unsafe_code)]
pub fn copy<T: Plain>(
    values: &[T],
    copy_all: impl FnOnce(Uncopied<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, values.len())?;
    let to = &mut copy.spare_capacity_mut()[..values.len()];
    prefer_huge_pages(to);
    let copied = AtomicUsize::new(0);
    copy_all(Uncopied { from: values, to, copied: &copied })?;
    assert_eq!(copied.into_inner(), values.len(), "every part is copied");
    // SAFETY: parts do not overlap and each is copied at most once, so all values are written.
    unsafe { copy.set_len(values.len()) };
    Ok(copy)
}

/// A part of a [`copy`] that is still to be made.
pub struct Uncopied<'a, T> {
    from: &'a [T],
    to: &'a mut [MaybeUninit<T>],
    copied: &'a AtomicUsize,
}

impl<T: Plain> Uncopied<'_, T> {
    /// Parts of `len` values each.
    pub fn split(self, len: usize) -> impl ExactSizeIterator<Item = Self> {
        let Self { from, to, copied } = self;
        from.chunks(len).zip(to.chunks_mut(len)).map(move |(from, to)| Self { from, to, copied })
    }

    pub fn copy(self) {
        for (to, &from) in self.to.iter_mut().zip(self.from) {
            to.write(from);
        }
        self.copied.fetch_add(self.from.len(), Relaxed);
    }
}

#[cold]
fn out_of_memory<T>(len: usize) -> Error {
    Error::OutOfMemory(len as u128 * size_of::<T>() as u128)
}

/// Touching fresh memory a small page at a time can cost more than the search that fills it.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn prefer_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let len = size_of_val(values).saturating_sub(skipped);
    if len >= HUGE_PAGE {
        // SAFETY: the range is ours, and this advice changes neither its contents nor its access.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [T]) {}

/// Views an array as atomics of the same size, so that threads can fill scattered parts of it.
pub fn shared<T: Plain, A: FromBytes + IntoBytes + KnownLayout>(values: &mut [T]) -> &[A] {
    <[A]>::mut_from_bytes(values.as_mut_bytes()).unwrap_or_else(|_| unreachable!("same layout"))
}

/// Maps a file for reading.
#[expect(unsafe_code)]
pub fn map(file: &File) -> Result<Mmap> {
    // SAFETY: the mapping is sound while nobody writes into the file. Saving never does, since
    // it renames a new file over the old, and the manual asks the same of other programs.
    Ok(unsafe { Mmap::map(file) }?)
}

/// Whatever holds the bytes of a file, aligned for any array.
pub type FileBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// Bytes on the heap that start on a cache line, as those of a mapped file do.
pub struct Aligned {
    bytes: Vec<u8>,
    used: Range<usize>,
}

impl Aligned {
    pub fn zeroed(len: usize) -> Result<Self> {
        const CACHE_LINE: usize = 64;
        // Asking the allocator for the alignment would make it write all the zeros at once.
        let bytes = zeroed::<u8>(len.saturating_add(CACHE_LINE))?;
        let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Ok(Self { bytes, used: start..start + len })
    }
}

impl AsRef<[u8]> for Aligned {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[self.used.clone()]
    }
}

impl AsMut<[u8]> for Aligned {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.used.clone()]
    }
}

/// An immutable array that is either owned or a part of a file.
pub enum Buffer<T> {
    /// On the heap.
    Owned(Vec<T>),
    /// These bytes of the file, which are aligned and sized for `T`.
    InFile(FileBytes, Range<usize>, PhantomData<T>),
}

impl<T: Plain> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Owned(values) => values,
            Self::InFile(file, bytes, _) => {
                <[T]>::ref_from_bytes(&(**file).as_ref()[bytes.clone()])
                    .unwrap_or_else(|_| unreachable!("the loader aligns each array"))
            }
        }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        Self::Owned(values)
    }
}

impl From<Aligned> for Buffer<u8> {
    fn from(bytes: Aligned) -> Self {
        let len = bytes.used.len();
        Self::InFile(Arc::new(bytes), 0..len, PhantomData)
    }
}
