//! Memory that is held back, so that running out of it is an error and not an abort.
//!
//! Rust aborts when an ordinary allocation fails. Arrays that grow with the input avoid that by
//! going through [`super::memory`], but one of them may take the last free bytes, and the small
//! allocation that follows it would then abort. So the allocator keeps a block that it never
//! touches, and gives it up when a small allocation fails. Until it has the block back, every
//! allocation through `memory` is refused, which soon ends the call.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::pool::lock;
use crate::tuning::calls::HEADROOM;

static BLOCK: Mutex<Vec<u8>> = Mutex::new(Vec::new());
/// Whether [`BLOCK`] is allocated. It spares the usual case the lock.
static IS_HELD: AtomicBool = AtomicBool::new(false);

/// Whether the block is held, or can be taken now.
#[inline]
pub fn secure() -> bool {
    IS_HELD.load(Relaxed) || take_block()
}

#[cold]
fn take_block() -> bool {
    let mut block = lock(&BLOCK);
    let is_held = block.try_reserve_exact(HEADROOM).is_ok();
    IS_HELD.store(is_held, Relaxed);
    is_held
}

/// The allocator of the extension. A program that uses the crate from Rust keeps its own.
#[cfg(feature = "python")]
#[expect(unsafe_code)]
mod allocator {
    use std::alloc::{GlobalAlloc, Layout, System};

    use super::{BLOCK, IS_HELD, Relaxed, lock};
    use crate::tuning::calls::LARGEST_RESCUE;

    struct WithHeadroom;

    #[global_allocator]
    static ALLOCATOR: WithHeadroom = WithHeadroom;

    /// Tries an allocation of `size` bytes, and once more with the block given up.
    #[inline]
    fn rescued(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
        let pointer = allocate();
        // The block itself is too large to be rescued, so its lock is never taken twice.
        if pointer.is_null() && size <= LARGEST_RESCUE { retry(&allocate) } else { pointer }
    }

    #[cold]
    fn retry(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
        // The lock keeps other threads from taking the block back before this one has had its turn.
        let mut block = lock(&BLOCK);
        IS_HELD.store(false, Relaxed);
        *block = Vec::new();
        allocate()
    }

    // SAFETY: each method passes its arguments on to the system's allocator, under the same
    // contract. A failed `realloc` leaves the old block as it was, so it may be tried again.
    unsafe impl GlobalAlloc for WithHeadroom {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            rescued(layout.size(), || unsafe { System.alloc(layout) })
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            rescued(layout.size(), || unsafe { System.alloc_zeroed(layout) })
        }

        #[inline]
        unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            rescued(size, || unsafe { System.realloc(pointer, layout, size) })
        }

        #[inline]
        unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
            unsafe { System.dealloc(pointer, layout) }
        }
    }
}
