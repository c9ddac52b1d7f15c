//! Rearranging the rows of a node while a tree is built.
//!
//! Only row numbers move. The coordinates are read where the caller has them, so a level of the
//! tree costs the same in any number of columns.

use crate::Result;
use crate::base::memory;
use crate::base::points::Scalar;
use crate::base::simd::compact::store_points;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, each, u32x8};
use crate::tuning::tree::VECTORS_PER_PARTITION_PASS;

/// What divides a node: the points below `threshold` on `axis` go to the first child.
#[derive(Clone, Copy)]
pub struct Plane {
    pub axis: usize,
    pub threshold: f64,
}

/// The points of a new tree, row after row.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    pub values: &'a [T],
    pub dim: usize,
}

impl<'a, T: Scalar> Matrix<'a, T> {
    #[inline(always)]
    pub fn point(self, row: u32) -> &'a [T] {
        &self.values[row as usize * self.dim..][..self.dim]
    }

    /// The coordinates of a point from `first_axis` on. Lanes past its last axis mean nothing.
    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, row: u32, first_axis: usize) -> F64s<S> {
        T::load_padded(simd, &self.values[row as usize * self.dim + first_axis..])
    }

    /// Moves the `rows` that are below the plane to the front, and returns their number.
    ///
    /// Each side keeps its order. `spare` is working memory, at least as long as `rows`.
    #[inline(always)]
    pub fn partition<S: Simd>(
        self,
        simd: S,
        rows: &mut [u32],
        plane: Plane,
        spare: &mut [u32],
    ) -> usize {
        let on_axis = &self.values[plane.axis..];
        let coordinate = |row: u32| on_axis[row as usize * self.dim];
        let spare = &mut spare[..rows.len()];
        let whole_vectors = rows.len() / LANES * LANES;
        let mut below = 0;
        // Comparing and moving are separate passes. In one, each load of a coordinate would follow
        // stores whose places depend on the loads before, and some CPUs wait for those.
        let mut sides = [0; VECTORS_PER_PARTITION_PASS];
        for start in (0..whole_vectors).step_by(LANES * sides.len()) {
            let vectors = rows[start..whole_vectors].as_chunks::<LANES>().0;
            for (is_below, some) in sides.iter_mut().zip(vectors) {
                let coordinates = T::load(simd, &each!(LANES, lane => coordinate(some[lane])));
                *is_below = bits(coordinates.simd_lt(plane.threshold));
            }
            // Every row is written to both sides, and only the count of its own side moves on.
            for (&is_below, at) in sides.iter().zip((start..whole_vectors).step_by(LANES)) {
                let some = u32x8::from_slice(simd, &rows[at..][..LANES]);
                store_points(simd, some, is_below, &mut rows[below..]);
                store_points(simd, some, !is_below, &mut spare[at - below..]);
                below += is_below.count_ones() as usize;
            }
        }
        if let Some(last) = rows.len().checked_sub(1).filter(|&last| last >= whole_vectors) {
            // The few rows that are left fill a vector by repeating the last.
            let some = each!(LANES, lane => rows[last.min(whole_vectors + lane)]);
            let coordinates = T::load(simd, &each!(LANES, lane => coordinate(some[lane])));
            let is_below = bits(coordinates.simd_lt(plane.threshold));
            for (lane, &row) in some[..=last - whole_vectors].iter().enumerate() {
                rows[below] = row;
                spare[whole_vectors + lane - below] = row;
                below += usize::from(is_below >> lane & 1);
            }
        }
        let above = &mut rows[below..];
        above.copy_from_slice(&spare[..above.len()]);
        below
    }

    /// Puts at `rank` the row that would be there if `rows` were sorted by `axis` and then by row,
    /// with the lesser ones before it. Each side keeps its order.
    pub fn select(self, rows: &mut [u32], axis: usize, rank: usize) -> Result<()> {
        // Adding zero makes -0 equal to 0.
        let keyed = rows.iter().map(|&row| (self.point(row)[axis].widened() + 0.0, row));
        let keyed = memory::collect(rows.len(), keyed)?;
        let order = |a: &(f64, u32), b: &(f64, u32)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        let mut shuffled = memory::collect(keyed.len(), keyed.iter().copied())?;
        let chosen = *shuffled.select_nth_unstable_by(rank, order).1;

        rows[rank] = chosen.1;
        // The next place of a lesser row, and of a greater one.
        let mut next = [0, rank + 1];
        for entry in keyed.iter().filter(|entry| entry.1 != chosen.1) {
            let place = &mut next[usize::from(order(entry, &chosen).is_gt())];
            rows[*place] = entry.1;
            *place += 1;
        }
        Ok(())
    }
}
