//! The scan of points whose coordinates are bits.
//!
//! Every distance between bits follows from three counts: the ones of the query, the ones of the
//! point, and the ones that they share. Only the last depends on the pair. The points are stored
//! *bit-sliced*, 512 to a block and column by column, so a query reads just the columns in which
//! it has a one, and counts them for a whole block at once (`simd::popcount`).
//!
//! Points take their slots in the order of their number of ones. Those of a block then have nearly
//! the same number, and one threshold on the shared ones rules out almost all of them. It also
//! rules out whole blocks whose number is too far from the query's (Swamidass and Baldi, "Bounds
//! and algorithms for fast exact searches of chemical fingerprints", 2007).

mod block;
mod hits;
mod pack;
mod query;
mod search;
#[cfg(test)]
mod tests;

use std::ops::Range;

use block::{BLOCK, Block, WantedRow};
pub use pack::{is_binary, pack, unpack};
pub use search::{BitSearch, BitSegment};

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::{self, Aligned, Buffer};
use crate::base::pool::{Run, ranges};
use crate::base::simd::popcount::{Counters, SLICE_BYTES};
use crate::base::simd::{LANES, SimdBase, dispatch};
use crate::tuning::bits::{BYTES_PER_TASK, FEWEST_ROWS_TO_TRANSPOSE, ROWS_PER_STOP_CHECK};

/// Points of bits, ready to be scanned.
pub struct BitScan {
    dim: usize,
    /// The row in each slot.
    pub rows: Buffer<u32>,
    /// The blocks end to end, and a vector of padding.
    pub slices: Buffer<u8>,
    /// The slot of each row.
    slots: Vec<u32>,
    /// The number of ones in each slot, padded to whole vectors.
    ones: Vec<u32>,
    summaries: Vec<Summary>,
}

/// What is known of a block without reading it.
#[derive(Clone, Copy)]
struct Summary {
    fewest_ones: u32,
    most_ones: u32,
    first_row: u32,
}

impl BitScan {
    /// Indexes `packed` rows of `dim` bits.
    pub fn build(packed: &[u8], dim: usize, run: &Run) -> Result<Self> {
        let ones_by_row = ones_by_row(packed, dim, run)?;
        let len = ones_by_row.len();
        let rows = rows_by_ones(&ones_by_row, dim, run)?;

        let mut slices = Aligned::zeroed(Self::slice_bytes(len, dim))?;
        let mut ones = memory::zeroed(len.next_multiple_of(LANES))?;
        let step = slots_per_task(dim);
        let unpadded = &mut slices.as_mut()[..len.div_ceil(8) * dim];
        let parts = unpadded.chunks_mut(step / 8 * dim).zip(rows.chunks(step));
        run.plan(len);
        run.for_each(parts.zip(ones.chunks_mut(step)), |((slices, rows), ones)| {
            for (slices, rows) in slices.chunks_mut(SLICE_BYTES * dim).zip(rows.chunks(BLOCK)) {
                dispatch!(run.level, simd => block::write(simd, packed, dim, rows, slices));
            }
            for (ones, &row) in ones.iter_mut().zip(rows) {
                *ones = ones_by_row[row as usize];
            }
            run.advance(rows.len());
            Ok(())
        })?;
        Self::assemble(rows.into(), slices.into(), ones, dim, run)
    }

    /// Takes the arrays of a file. It refuses them unless each row has one slot.
    pub fn from_arrays(
        rows: Buffer<u32>,
        slices: Buffer<u8>,
        dim: usize,
        run: &Run,
    ) -> Result<Self> {
        debug_assert_eq!(slices.len(), Self::slice_bytes(rows.len(), dim));
        let ones = ones_by_slot(&slices, rows.len(), dim, run)?;
        Self::assemble(rows, slices, ones, dim, run)
    }

    fn assemble(
        rows: Buffer<u32>,
        slices: Buffer<u8>,
        ones: Vec<u32>,
        dim: usize,
        run: &Run,
    ) -> Result<Self> {
        let blocks = rows.chunks(BLOCK).zip(ones[..rows.len()].chunks(BLOCK));
        let summaries = blocks.map(|(rows, ones)| Summary {
            fewest_ones: ones.iter().copied().fold(u32::MAX, u32::min),
            most_ones: ones.iter().copied().fold(0, u32::max),
            first_row: rows.iter().copied().fold(u32::MAX, u32::min),
        });
        let summaries = memory::collect(summaries.len(), summaries)?;
        let slots = slots_by_row(&rows, run)?;
        Ok(Self { dim, rows, slices, slots, ones, summaries })
    }

    /// The length of [`BitScan::slices`] for `len` points of `dim` bits.
    pub fn slice_bytes(len: usize, dim: usize) -> usize {
        len.div_ceil(8) * dim + SLICE_BYTES
    }

    /// The memory that its arrays take.
    pub fn bytes(&self) -> usize {
        let by_point =
            size_of_val(&*self.rows) + size_of_val(&*self.slots) + size_of_val(&*self.ones);
        self.slices.len() + by_point + size_of_val(&*self.summaries)
    }

    /// Writes the packed bits of `rows`, in that order.
    pub fn read(&self, rows: &[u32], packed: &mut [u8], run: &Run) -> Result<()> {
        let places = rows.iter().zip(packed.chunks_exact_mut(self.dim.div_ceil(8)));
        let wanted = places
            .map(|(&row, packed)| WantedRow { slot: self.slots[row as usize] as usize, packed });
        let mut wanted = memory::collect(rows.len(), wanted)?;
        // Each task sorts its own rows by block, and has enough of them to fill most blocks.
        let step = rows.len().div_ceil(run.threads).clamp(BLOCK, ROWS_PER_STOP_CHECK);
        run.for_each(wanted.chunks_mut(step), |wanted| {
            wanted.sort_unstable_by_key(|row| row.slot / BLOCK);
            for wanted in wanted.chunk_by_mut(|a, b| a.slot / BLOCK == b.slot / BLOCK) {
                if run.should_stop() {
                    break;
                }
                self.read_from_block(wanted, run);
            }
            Ok(())
        })
    }

    fn read_from_block(&self, wanted: &mut [WantedRow], run: &Run) {
        let block = self.block(wanted[0].slot / BLOCK);
        if wanted.len() >= FEWEST_ROWS_TO_TRANSPOSE {
            return dispatch!(run.level, simd => block.read_many(simd, self.dim, wanted));
        }
        for row in wanted {
            block.read_one(row.slot % BLOCK, self.dim, row.packed);
        }
    }

    #[inline(always)]
    fn slots_of(&self, block: usize) -> Range<usize> {
        block * BLOCK..self.slots.len().min((block + 1) * BLOCK)
    }

    #[inline(always)]
    fn block(&self, block: usize) -> Block<'_> {
        Block::new(&self.slices[block * SLICE_BYTES * self.dim..], self.slots_of(block).len())
    }
}

/// The slots of the whole blocks that make a task.
fn slots_per_task(dim: usize) -> usize {
    BYTES_PER_TASK.div_ceil(SLICE_BYTES * dim) * BLOCK
}

fn ones_by_row(packed: &[u8], dim: usize, run: &Run) -> Result<Vec<u32>> {
    let width = dim.div_ceil(8);
    let step = slots_per_task(dim);
    let mut ones = memory::zeroed(packed.len() / width)?;
    run.for_each(ones.chunks_mut(step).zip(packed.chunks(step * width)), |(ones, packed)| {
        dispatch!(run.level, _simd => {
            for (ones, row) in ones.iter_mut().zip(packed.chunks_exact(width)) {
                *ones = pack::count_ones(row);
            }
        });
        Ok(())
    })?;
    Ok(ones)
}

/// Counts the ones of `len` points from their slices.
fn ones_by_slot(slices: &[u8], len: usize, dim: usize, run: &Run) -> Result<Vec<u32>> {
    let columns = memory::collect(dim, 0..dim as u32)?;
    let step = slots_per_task(dim);
    let mut ones = memory::zeroed(len.next_multiple_of(LANES))?;
    run.for_each(ones.chunks_mut(step).enumerate(), |(task, ones)| {
        dispatch!(run.level, simd => {
            let mut counters = Counters::new(simd, dim)?;
            for (block, ones) in ones.chunks_mut(BLOCK).enumerate() {
                let first = task * step + block * BLOCK;
                let block = Block::new(&slices[first / 8 * dim..], ones.len());
                block.count(simd, &columns, 0, &mut counters);
                for (byte, ones) in ones.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                    counters.of_byte(simd, byte).store_slice(ones);
                }
            }
            Ok(())
        })
    })?;
    Ok(ones)
}

/// The rows in the order of (number of ones, row), by a counting sort.
fn rows_by_ones(ones: &[u32], dim: usize, run: &Run) -> Result<Vec<u32>> {
    let mut next_slots = memory::zeroed::<u32>(dim + 1)?;
    for &count in ones {
        next_slots[count as usize] += 1;
    }
    let mut slot = 0;
    for next_slot in &mut next_slots {
        slot += std::mem::replace(next_slot, slot);
    }
    let mut rows = memory::zeroed(ones.len())?;
    for part in ranges(ones.len(), ROWS_PER_STOP_CHECK).take_while(|_| !run.should_stop()) {
        for row in part {
            let slot = &mut next_slots[ones[row] as usize];
            rows[*slot as usize] = row as u32;
            *slot += 1;
        }
    }
    run.outcome().map(|()| rows)
}

/// The inverse of `rows`, which must be a permutation.
fn slots_by_row(rows: &[u32], run: &Run) -> Result<Vec<u32>> {
    const NONE: u32 = u32::MAX;
    let mut slots = memory::zeroed(rows.len())?;
    slots.fill(NONE);
    for part in ranges(rows.len(), ROWS_PER_STOP_CHECK).take_while(|_| !run.should_stop()) {
        for slot in part {
            let row = rows[slot] as usize;
            ensure!(slots.get(row) == Some(&NONE), "its bits do not hold each row once");
            slots[row] = slot as u32;
        }
    }
    run.outcome().map(|()| slots)
}
