//! Rearranging the slots of a tree while it is built.

use std::ops::Range;

use crate::Result;
use crate::base::memory;
use crate::base::points::Float;
use crate::base::pool::Run;
use crate::base::simd::{LANES, Simd, SimdBase, bits, compress, counting, first_lanes};
use crate::tuning::tree::{ROUNDS_PER_CHECK, SWAPS_PER_ROUND};

/// The consecutive slots that one task owns. Its methods count slots from its own start.
pub struct Span<'a, T> {
    /// For each axis, the coordinate in each slot.
    pub columns: Vec<&'a mut [T]>,
    /// The row in each slot.
    pub rows: &'a mut [u32],
    /// The slot of the tree at which it starts.
    pub first: usize,
}

/// What divides a node: the points below `threshold` on `axis` go to the first child.
#[derive(Clone, Copy)]
pub struct Plane {
    pub axis: usize,
    pub threshold: f64,
}

/// Working memory for [`Span::partition`]: the slots on the wrong side, for each of the two sides.
pub struct Misplaced([[u32; SWAPS_PER_ROUND + LANES]; 2]);

impl Misplaced {
    pub fn new() -> Self {
        Self([[0; SWAPS_PER_ROUND + LANES]; 2])
    }
}

impl<'a, T: Float> Span<'a, T> {
    /// All `len` slots of a tree's padded arrays.
    pub fn whole(columns: &'a mut [T], rows: &'a mut [u32], len: usize) -> Result<Self> {
        let padded = columns.chunks_exact_mut(rows.len());
        let columns = memory::collect(padded.len(), padded.map(|column| &mut column[..len]))?;
        Ok(Self { columns, rows: &mut rows[..len], first: 0 })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Takes the first `len` slots away, as a span of their own.
    fn split_off(&mut self, len: usize) -> Result<Self> {
        fn front<'a, V>(values: &mut &'a mut [V], len: usize) -> &'a mut [V] {
            values.split_off_mut(..len).unwrap_or_else(|| unreachable!("a span has these slots"))
        }
        let fronts = self.columns.iter_mut().map(|column| front(column, len));
        let columns = memory::collect(fronts.len(), fronts)?;
        let first = self.first;
        self.first += len;
        Ok(Self { columns, rows: front(&mut self.rows, len), first })
    }

    /// The spans before and after `gap`.
    pub fn around(mut self, gap: Range<usize>) -> Result<[Self; 2]> {
        let before = self.split_off(gap.start)?;
        self.split_off(gap.len())?;
        Ok([before, self])
    }

    /// Cuts it into spans of `step` slots, and a last one of no more.
    pub fn chunks(mut self, step: usize) -> Result<Vec<Self>> {
        let mut chunks = Vec::new();
        memory::reserve(&mut chunks, self.len().div_ceil(step))?;
        while self.len() > step {
            chunks.push(self.split_off(step)?);
        }
        chunks.push(self);
        Ok(chunks)
    }

    /// How many of `slots` are below the plane.
    #[inline(always)]
    pub fn count_below<S: Simd>(&self, simd: S, slots: Range<usize>, plane: Plane) -> usize {
        let column = &*self.columns[plane.axis];
        let mut count = 0;
        let mut vectors = column[slots.clone()].chunks_exact(LANES);
        for values in &mut vectors {
            count += bits(T::load(simd, values).simd_lt(plane.threshold)).count_ones();
        }
        let rest = vectors.remainder().len();
        let last = T::load_padded(simd, &column[slots.end - rest..]);
        count += (bits(last.simd_lt(plane.threshold)) & first_lanes(rest)).count_ones();
        count as usize
    }

    /// Moves the points below the plane into the first of two `sides`, where they just fit.
    ///
    /// As in BlockQuicksort (Edelkamp and Weiss, 2016), it lists misplaced slots without branching
    /// and then swaps them. Here one list serves every column, and points in place never move.
    #[inline(always)]
    pub fn partition<S: Simd>(
        &mut self,
        simd: S,
        mut sides: [Range<usize>; 2],
        plane: Plane,
        Misplaced(lists): &mut Misplaced,
        run: &Run,
    ) {
        let mut listed = [0; 2];
        for round in 1_usize.. {
            let column = &*self.columns[plane.axis];
            for (side, belongs_below) in [(0, u8::MAX), (1, 0)] {
                let unread = &mut sides[side];
                while listed[side] < SWAPS_PER_ROUND && unread.start < unread.end {
                    let values = T::load_padded(simd, &column[unread.start..]);
                    let below = bits(values.simd_lt(plane.threshold));
                    let wrong = (below ^ belongs_below) & first_lanes(unread.end - unread.start);
                    compress(simd, counting(simd, unread.start as u32), wrong)
                        .store_slice(&mut lists[side][listed[side]..][..LANES]);
                    listed[side] += wrong.count_ones() as usize;
                    unread.start += LANES;
                }
            }
            let pairs = listed[0].min(listed[1]);
            self.swap(&lists[0][..pairs], &lists[1][..pairs]);
            if pairs < SWAPS_PER_ROUND || round % ROUNDS_PER_CHECK == 0 && run.should_stop() {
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
    pub fn select(&mut self, slots: Range<usize>, axis: usize, slot: usize) -> Result<()> {
        let rank = slot - slots.start;
        let place = |slot: u32| slot as usize - slots.start;
        let mut order = memory::collect(slots.len(), slots.start as u32..slots.end as u32)?;
        // Adding zero makes -0 equal to 0.
        let value = |slot: u32| self.columns[axis][slot as usize].widened() + 0.0;
        let row = |slot: u32| self.rows[slot as usize];
        order.select_nth_unstable_by(rank, |&a, &b| {
            value(a).total_cmp(&value(b)).then_with(|| row(a).cmp(&row(b)))
        });
        let chosen = order[rank];

        // Swapping only the misplaced keeps the result free of the selection's own order.
        let mut is_lesser = memory::zeroed::<u8>(slots.len())?;
        for &lesser in &order[..rank] {
            is_lesser[place(lesser)] = 1;
        }
        is_lesser.swap(place(chosen), rank);
        self.swap(&[chosen], &[slot as u32]);
        let front = (slots.start as u32..slot as u32).filter(|&at| is_lesser[place(at)] == 0);
        let back = (slot as u32..slots.end as u32).filter(|&at| is_lesser[place(at)] == 1);
        order.clear();
        order.extend(front.chain(back));
        let (front, back) = order.split_at(order.len() / 2);
        self.swap(front, back);
        Ok(())
    }

    /// Swaps the point in each slot of `front` with that in the matching slot of `back`.
    #[inline(always)]
    fn swap(&mut self, front: &[u32], back: &[u32]) {
        for column in &mut self.columns {
            swap_pairs(column, front, back);
        }
        swap_pairs(self.rows, front, back);
    }
}

#[inline(always)]
fn swap_pairs<V>(values: &mut [V], front: &[u32], back: &[u32]) {
    for (&a, &b) in front.iter().zip(back) {
        values.swap(a as usize, b as usize);
    }
}
