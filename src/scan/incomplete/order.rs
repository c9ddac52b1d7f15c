//! Deciding which rows share a leaf, by splitting them again and again as a kd-tree does.
//!
//! A split takes the column in which a sample of the rows differs most. Rows that lack it go to a
//! part of their own, because one such row voids the column in the box of all beside it. The rest
//! are halved: numbers at a whole number of leaves, and categories between two of them.

use super::LEAF;
use super::code::Coder;
use crate::Result;
use crate::base::memory;
use crate::base::points::spread;
use crate::base::pool::Run;
use crate::tuning::metric::{PAIRS_FOR_A_SPLIT, ROWS_FOR_A_MIDDLE_CATEGORY, ROWS_ORDERED_PER_TASK};

/// A row in the low half, under its code in the column being split, so that both move as one.
type Entry = u64;

/// The rows of each leaf.
pub struct Leaves {
    entries: Vec<Entry>,
    /// Where each leaf starts among the entries, and where the last ends.
    starts: Vec<usize>,
}

impl Leaves {
    /// `codes` holds the rows one after another.
    pub fn new(coder: &Coder, codes: &[f32], run: &Run) -> Result<Self> {
        let len = codes.len() / coder.columns.len();
        let mut entries = memory::collect(len, 0..len as Entry)?;
        let splitter = Splitter { coder, codes };

        // Large parts are split a level at a time, which gives every thread work and hears Ctrl-C.
        let mut parts = vec![&mut entries[..]];
        while parts.iter().any(|part| part.len() > ROWS_ORDERED_PER_TASK) {
            let split = run.map(parts.into_iter(), |part| {
                let is_large = part.len() > ROWS_ORDERED_PER_TASK;
                Ok(if is_large { splitter.split(part) } else { [part, &mut [], &mut []] })
            })?;
            parts = split.into_iter().flatten().filter(|part| !part.is_empty()).collect();
        }
        let sizes = run.map(parts.into_iter(), |part| Ok(splitter.leaf_sizes(part)))?;

        let count: usize = sizes.iter().map(Vec::len).sum();
        let mut starts = memory::zeroed(count + 1)?;
        for (leaf, size) in sizes.into_iter().flatten().enumerate() {
            starts[leaf + 1] = starts[leaf] + size;
        }
        Ok(Self { entries, starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self, leaf: usize) -> impl ExactSizeIterator<Item = u32> {
        self.entries[self.starts[leaf]..self.starts[leaf + 1]].iter().map(|&entry| entry as u32)
    }
}

struct Splitter<'a> {
    coder: &'a Coder,
    codes: &'a [f32],
}

impl Splitter<'_> {
    fn row(&self, entry: Entry) -> &[f32] {
        let dim = self.coder.columns.len();
        &self.codes[entry as u32 as usize * dim..][..dim]
    }

    /// Splits `entries` down to leaves, and returns the sizes of those in order.
    fn leaf_sizes(&self, entries: &mut [Entry]) -> Vec<usize> {
        let mut sizes = Vec::new();
        let mut waiting = vec![entries];
        while let Some(part) = waiting.pop() {
            if part.len() > LEAF {
                waiting.extend(self.split(part).into_iter().rev());
            } else if !part.is_empty() {
                sizes.push(part.len());
            }
        }
        sizes
    }

    /// The rows with low values, those with high ones, and those with none. Each part is smaller
    /// than the whole, and may be empty.
    fn split<'e>(&self, entries: &'e mut [Entry]) -> [&'e mut [Entry]; 3] {
        let axis = self.widest_axis(entries);
        let mut missing = 0_usize;
        for entry in &mut *entries {
            let code = self.row(*entry)[axis];
            missing += usize::from(code.is_nan());
            *entry = Entry::from(rank_of(code)) << 32 | Entry::from(*entry as u32);
        }
        // To fill their leaves, the rows without a value take a few others along.
        let len = entries.len();
        let present = match len.checked_sub(missing.next_multiple_of(LEAF)) {
            Some(present) if present > 0 => present,
            Some(_) | None => len,
        };
        let (present, missing) = divide(entries, present);
        let boundary =
            self.coder.columns[axis].is_category.then(|| category_boundary(present)).flatten();
        let middle = (present.len() / 2).next_multiple_of(LEAF).min(present.len());
        let (low, high) = divide(present, boundary.unwrap_or(middle));
        [low, high, missing]
    }

    /// The column with the largest sum of terms over some pairs of the rows.
    fn widest_axis(&self, entries: &[Entry]) -> usize {
        let columns = &self.coder.columns;
        let mut sums = vec![0.0_f32; columns.len()];
        let half = entries.len() / 2;
        for first in spread(half, (half / 4).min(PAIRS_FOR_A_SPLIT)) {
            let pair = self.row(entries[first]).iter().zip(self.row(entries[first + half]));
            for ((sum, column), (x, y)) in sums.iter_mut().zip(columns).zip(pair) {
                let gap = (x - y).abs();
                let term = if column.is_category { column.weight } else { gap };
                *sum += if gap > 0.0 { term } else { 0.0 };
            }
        }
        let candidates = (0..columns.len()).filter(|&axis| columns[axis].is_worth_splitting);
        candidates.max_by(|&a, &b| sums[a].total_cmp(&sums[b])).unwrap_or(0)
    }
}

/// An integer that is ordered as the codes are, with NaN last.
fn rank_of(code: f32) -> u32 {
    let bits = (code + 0.0).to_bits();
    let rank = if bits >> 31 == 1 { !bits } else { bits | 1 << 31 };
    if code.is_nan() { u32::MAX } else { rank }
}

/// The `count` lowest entries, and the others.
fn divide(entries: &mut [Entry], count: usize) -> (&mut [Entry], &mut [Entry]) {
    if count < entries.len() {
        entries.select_nth_unstable(count);
    }
    entries.split_at_mut(count)
}

/// How many entries lie below a change of category near the middle, unless that would leave
/// one side nearly empty.
fn category_boundary(entries: &[Entry]) -> Option<usize> {
    let len = entries.len();
    if len <= LEAF {
        return None;
    }
    let mut sample: [Entry; ROWS_FOR_A_MIDDLE_CATEGORY] =
        std::array::from_fn(|at| entries[at * len / ROWS_FOR_A_MIDDLE_CATEGORY] >> 32);
    let median = *sample.select_nth_unstable(ROWS_FOR_A_MIDDLE_CATEGORY / 2).1;
    let below = entries.iter().filter(|&entry| entry >> 32 < median).count();
    let up_to = entries.iter().filter(|&entry| entry >> 32 <= median).count();
    let smaller_side = |count: usize| count.min(len - count);
    let boundary = if smaller_side(below) > smaller_side(up_to) { below } else { up_to };
    (smaller_side(boundary) >= (len / 16).max(LEAF / 4)).then_some(boundary)
}
