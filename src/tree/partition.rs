//! Rearranging the slots of a tree while it is built.

use std::ops::Range;

use crate::base::points::Float;
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, bits, compress, counting, first_lanes, mask,
};

/// The range of some values.
#[derive(Clone, Copy)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    #[inline(always)]
    pub fn of<S: Simd, T: Float>(simd: S, column: &[T], slots: Range<usize>) -> Self {
        let (mut low, mut high) =
            (F64s::splat(simd, f64::INFINITY), F64s::splat(simd, f64::NEG_INFINITY));
        if slots.is_empty() {
            return Self { low: low[0], high: high[0] };
        }
        let mut at = slots.start;
        while at + LANES < slots.end {
            let values = T::load(simd, &column[at..]);
            (low, high) = (low.min(values), high.max(values));
            at += LANES;
        }
        // The last vector overlaps the one before it, or is masked if it is the only one.
        let at = slots.end.saturating_sub(LANES).max(slots.start);
        let (values, present) =
            (T::load_padded(simd, &column[at..]), mask(simd, first_lanes(slots.end - at)));
        let (low, high) =
            (present.select(low.min(values), low), present.select(high.max(values), high));
        Self { low: low.reduce_min(), high: high.reduce_max() }
    }

    #[inline(always)]
    pub fn width(self) -> f64 {
        self.high - self.low
    }
}

/// How many misplaced slots are gathered before they are swapped.
const SWAPS: usize = 512;

/// A run of slots that one task owns. Its ranges count from its own start.
pub struct Part<'a, T> {
    pub columns: Vec<&'a mut [T]>,
    pub rows: &'a mut [u32],
    /// The slot at which it starts.
    pub first: usize,
}

/// Slots on the wrong side of a split.
pub struct Misplaced([[u32; SWAPS + LANES]; 2]);

impl Misplaced {
    pub fn new() -> Self {
        Self([[0; SWAPS + LANES]; 2])
    }
}

impl<'a, T: Float> Part<'a, T> {
    /// The parts before `before` and from `after` on.
    pub fn split(self, before: usize, after: usize) -> [Self; 2] {
        fn around<V>(values: &mut [V], before: usize, after: usize) -> (&mut [V], &mut [V]) {
            let (front, back) = values.split_at_mut(after);
            (&mut front[..before], back)
        }
        let (front, back) =
            self.columns.into_iter().map(|column| around(column, before, after)).unzip();
        let rows = around(self.rows, before, after);
        [
            Self { columns: front, rows: rows.0, first: self.first },
            Self { columns: back, rows: rows.1, first: self.first + after },
        ]
    }

    /// How many of `slots` are below `threshold` on `axis`.
    #[inline(always)]
    pub fn count_below<S: Simd>(
        &self,
        simd: S,
        slots: Range<usize>,
        axis: usize,
        threshold: f64,
    ) -> usize {
        let (column, mut count) = (&*self.columns[axis], 0);
        let mut vectors = column[slots.clone()].chunks_exact(LANES);
        for values in &mut vectors {
            count += bits(T::load(simd, values).simd_lt(threshold)).count_ones() as usize;
        }
        let rest = vectors.remainder().len();
        let last = T::load_padded(simd, &column[slots.end - rest..]);
        count + (bits(last.simd_lt(threshold)) & first_lanes(rest)).count_ones() as usize
    }

    /// Moves the points below `threshold` on `axis` before `middle`, where they just fit.
    ///
    /// As in BlockQuicksort (Edelkamp and Weiss), it lists misplaced slots without branching and
    /// then swaps them. Here one list serves every column, and points in place are never moved.
    #[inline(always)]
    pub fn partition<S: Simd>(
        &mut self,
        simd: S,
        (slots, middle): (Range<usize>, usize),
        (axis, threshold): (usize, f64),
        (Misplaced(lists), run): (&mut Misplaced, &Run),
    ) {
        let (mut next, ends, mut listed) = ([slots.start, middle], [middle, slots.end], [0; 2]);
        for round in 1_usize.. {
            let column = &*self.columns[axis];
            for (side, belongs_below) in [(0, u8::MAX), (1, 0)] {
                while listed[side] < SWAPS && next[side] < ends[side] {
                    let at = next[side];
                    let below = bits(T::load_padded(simd, &column[at..]).simd_lt(threshold));
                    let wrong = (below ^ belongs_below) & first_lanes(ends[side] - at);
                    compress(simd, counting(simd, at as u32), wrong)
                        .store_slice(&mut lists[side][listed[side]..][..LANES]);
                    listed[side] += wrong.count_ones() as usize;
                    next[side] += LANES;
                }
            }
            let pairs = listed[0].min(listed[1]);
            let (front, back) = (&lists[0][..pairs], &lists[1][..pairs]);
            for column in &mut self.columns {
                swap_pairs(column, front, back);
            }
            swap_pairs(self.rows, front, back);
            if pairs < SWAPS || round % 64 == 0 && run.should_stop() {
                return;
            }
            for (list, listed) in lists.iter_mut().zip(&mut listed) {
                list.copy_within(pairs..*listed, 0);
                *listed -= pairs;
            }
        }
    }

    /// Puts at `slot` the point that would be there if `slots` were sorted by `axis` and then by
    /// row, with the lesser points before it.
    pub fn select(&mut self, slots: Range<usize>, axis: usize, slot: usize) {
        let (column, rows) = (&*self.columns[axis], &*self.rows);
        let mut order: Vec<u32> = (slots.start as u32..slots.end as u32).collect();
        let value = |slot: u32| column[slot as usize].into() + 0.0;
        order.select_nth_unstable_by(slot - slots.start, |&a, &b| {
            value(a).total_cmp(&value(b)).then_with(|| rows[a as usize].cmp(&rows[b as usize]))
        });
        let middle = order[slot - slots.start];
        // Swapping only the misplaced keeps the result free of the selection's own order.
        let mut is_lesser = vec![false; slots.len()];
        order[..slot - slots.start]
            .iter()
            .for_each(|&lesser| is_lesser[lesser as usize - slots.start] = true);
        is_lesser.swap(middle as usize - slots.start, slot - slots.start);
        self.swap(&[middle], &[slot as u32]);
        let lesser = |at: &u32| is_lesser[*at as usize - slots.start];
        let front: Vec<u32> = (slots.start as u32..slot as u32).filter(|at| !lesser(at)).collect();
        let back: Vec<u32> = (slot as u32..slots.end as u32).filter(lesser).collect();
        self.swap(&front, &back);
    }

    fn swap(&mut self, front: &[u32], back: &[u32]) {
        self.columns.iter_mut().for_each(|column| swap_pairs(column, front, back));
        swap_pairs(self.rows, front, back);
    }
}

#[inline(always)]
fn swap_pairs<V>(values: &mut [V], front: &[u32], back: &[u32]) {
    for (&a, &b) in front.iter().zip(back) {
        values.swap(a as usize, b as usize);
    }
}
