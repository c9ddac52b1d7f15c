//! A set of slots, from which a search reads a block at a time.

use super::BLOCK;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::tuning::tree::SLOTS_PER_MARKING_TASK;

/// A bit for each slot of a tree, and padding.
pub struct SlotBits(Vec<u8>);

impl SlotBits {
    /// The slots whose row is chosen. `rows` has the row of each slot, without padding.
    pub fn of(rows: &[u32], is_chosen: impl Fn(u32) -> bool + Sync, run: &Run) -> Result<Self> {
        let mut bytes = memory::zeroed::<u8>(rows.len() / 8 + size_of::<u64>())?;
        let step = SLOTS_PER_MARKING_TASK;
        run.for_each(bytes.chunks_mut(step / 8).zip(rows.chunks(step)), |(bytes, rows)| {
            for (byte, rows) in bytes.iter_mut().zip(rows.chunks(8)) {
                *byte = rows.iter().rfold(0, |bits, &row| bits << 1 | u8::from(is_chosen(row)));
            }
            Ok(())
        })?;
        Ok(Self(bytes))
    }

    /// The bits of the [`BLOCK`] slots from `start` on.
    #[inline(always)]
    pub fn block(&self, start: usize) -> u32 {
        const { assert!(BLOCK == u32::BITS as usize) };
        let Some(&bytes) = self.0[start / 8..].first_chunk() else { unreachable!("it is padded") };
        (u64::from_le_bytes(bytes) >> (start % 8)) as u32
    }
}
