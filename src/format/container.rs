//! The container: a header, a manifest, aligned arrays and a checksum.

use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::disk;
use crate::base::memory::{self, Aligned, Buffer, FileBytes, Plain};
use crate::base::pool::Run;
use crate::{Error, Result};

const MAGIC: [u8; 8] = *b"\x89KNNRS\r\n";
const VERSION: u32 = 1;
const ALIGNMENT: usize = 64;
const CHECKSUM: usize = size_of::<u32>();
/// One huge page, which is also little enough to be still in a cache when it is summed.
const PIECE: usize = 2 << 20;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    manifest_size: u32,
    file_size: u64,
}

/// Returns [`Error::BadFile`] unless the condition holds.
macro_rules! verify {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::BadFile(format!($($message)+)));
        }
    };
}
pub(super) use verify;

pub struct Writer<'a> {
    manifest: Vec<u8>,
    arrays: Vec<&'a [u8]>,
}

impl<'a> Writer<'a> {
    pub fn new(manifest: &impl Serialize, arrays: Vec<&'a [u8]>) -> Result<Self> {
        let manifest = serde_json::to_vec(manifest).map_err(std::io::Error::from)?;
        crate::base::error::ensure!(
            u32::try_from(manifest.len()).is_ok(),
            "the metric's parameters are too large to save"
        );
        Ok(Self { manifest, arrays })
    }

    pub fn size(&self) -> usize {
        let start = size_of::<Header>() + self.manifest.len();
        self.arrays.iter().fold(start, |end, array| end.next_multiple_of(ALIGNMENT) + array.len())
            + CHECKSUM
    }

    pub fn write_to(&self, sink: &mut impl Write, run: &Run) -> Result<()> {
        let header = Header {
            magic: MAGIC,
            version: VERSION,
            manifest_size: self.manifest.len() as u32,
            file_size: self.size() as u64,
        };
        let (mut pieces, mut end) =
            (vec![header.as_bytes(), &self.manifest], size_of::<Header>() + self.manifest.len());
        for array in &self.arrays {
            pieces.push(&[0; ALIGNMENT][..end.next_multiple_of(ALIGNMENT) - end]);
            pieces.extend(array.chunks(PIECE));
            end = end.next_multiple_of(ALIGNMENT) + array.len();
        }
        let mut checksum = Hasher::new();
        for piece in pieces.into_iter().take_while(|_| !run.should_stop()) {
            checksum.update(piece);
            sink.write_all(piece)?;
        }
        run.outcome()?;
        Ok(sink.write_all(&checksum.finalize().to_le_bytes())?)
    }
}

/// Hands out the parts of a file whose header and checksum are right.
pub struct Reader {
    file: FileBytes,
    manifest_size: usize,
    /// Where the last part ended.
    end: usize,
}

impl Reader {
    pub fn open(path: &Path, mapped: bool, run: &Run) -> Result<Self> {
        let file = File::open(path)?;
        let (size, read) = (file.metadata()?.len() as usize, |piece: &mut [u8], at| {
            disk::read_at(&file, piece, at)
        });
        if !mapped {
            return Self::read(size, read, run);
        }
        check_header(size, read)?;
        Self::share(Arc::new(memory::map(&file)?), run)
    }

    /// Keeps `file` and uses it in place, if it is aligned.
    pub fn share(file: FileBytes, run: &Run) -> Result<Self> {
        let bytes = (*file).as_ref();
        let read = |piece: &mut [u8], at: usize| {
            piece.copy_from_slice(&bytes[at..][..piece.len()]);
            Ok(())
        };
        if !bytes.as_ptr().cast::<u64>().is_aligned() {
            return Self::read(bytes.len(), read, run);
        }
        let manifest_size = check_header(bytes.len(), read)?;
        let sums = run.map(bytes.chunks(PIECE), |piece| Ok(checksum_of(piece)))?;
        Self::checked(file, manifest_size, &sums)
    }

    fn read(
        size: usize,
        read: impl Fn(&mut [u8], usize) -> std::io::Result<()> + Sync,
        run: &Run,
    ) -> Result<Self> {
        let (manifest_size, mut bytes) = (check_header(size, &read)?, Aligned::zeroed(size)?);
        let sums = run.map(bytes.as_mut().chunks_mut(PIECE).enumerate(), |(number, piece)| {
            read(piece, number * PIECE)?;
            Ok(checksum_of(piece))
        })?;
        Self::checked(Arc::new(bytes), manifest_size, &sums)
    }

    fn checked(file: FileBytes, manifest_size: usize, sums: &[Hasher]) -> Result<Self> {
        /// The CRC-32 of any bytes that end with their own CRC-32.
        const RESIDUE: u32 = 0x2144_DF1C;
        let mut checksum = Hasher::new();
        sums.iter().for_each(|sum| checksum.combine(sum));
        verify!(
            checksum.finalize() == RESIDUE,
            "it has been altered, since its checksum does not match"
        );
        Ok(Self { file, manifest_size, end: size_of::<Header>() + manifest_size })
    }

    fn bytes(&self) -> &[u8] {
        (*self.file).as_ref()
    }

    pub fn manifest<M: DeserializeOwned>(&self) -> Result<M> {
        let manifest = self
            .bytes()
            .get(size_of::<Header>()..size_of::<Header>() + self.manifest_size)
            .unwrap_or_default();
        serde_json::from_slice(manifest)
            .map_err(|error| Error::BadFile(format!("its manifest is malformed: {error}")))
    }

    /// The next array, which holds `count` times `width` values.
    pub fn array<T: Plain>(&mut self, count: usize, width: usize) -> Result<Buffer<T>> {
        let start = self.end.next_multiple_of(ALIGNMENT);
        self.end = start.saturating_add(count.saturating_mul(width).saturating_mul(size_of::<T>()));
        verify!(
            self.end <= self.bytes().len().saturating_sub(CHECKSUM),
            "its arrays are shorter than its manifest says"
        );
        Ok(Buffer::InFile(self.file.clone(), start..self.end, PhantomData))
    }

    pub fn finish(self) -> Result<()> {
        verify!(
            self.end + CHECKSUM == self.bytes().len(),
            "its arrays are longer than its manifest says"
        );
        Ok(())
    }
}

fn checksum_of(piece: &[u8]) -> Hasher {
    let mut checksum = Hasher::new();
    checksum.update(piece);
    checksum
}

/// Checks the header against the file's true size, and returns the size of the manifest.
fn check_header(
    size: usize,
    read: impl Fn(&mut [u8], usize) -> std::io::Result<()>,
) -> Result<usize> {
    let mut bytes = [0; size_of::<Header>()];
    read(&mut bytes[..size.min(size_of::<Header>())], 0)?;
    let Header { magic, version, manifest_size, file_size } = zerocopy::transmute!(bytes);
    verify!(magic == MAGIC, "it is not a knnrs file");
    verify!(size >= size_of::<Header>() + CHECKSUM, "it is truncated, with only {size} bytes");
    verify!(
        version == VERSION,
        "it has format version {version}, and this release reads version {VERSION}; a newer knnrs may open it"
    );
    verify!(
        file_size == size as u64,
        "it is truncated or altered, with {size} bytes where its header says {file_size}"
    );
    Ok(manifest_size as usize)
}
