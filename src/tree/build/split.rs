//! Choosing the plane that divides a node.
//!
//! The usual plane is at the mean of the axis on which a sample of the points varies most, as in
//! FLANN (Muja and Lowe, 2009). It needs no sorting, and it keeps identical points together. If the
//! sample misleads, the plane is at the middle of the widest axis.

use std::hint::select_unpredictable;

use super::partition::{Matrix, Plane};
use crate::base::points::Scalar;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, outlined};
use crate::bound::Extent;
use crate::tuning::tree::sampled_points;

/// A division of some rows at a plane, which leaves neither side empty.
#[derive(Clone, Copy)]
pub struct Cut {
    pub plane: Plane,
    /// The number of rows on the first side.
    pub below: usize,
}

impl<T: Scalar> Matrix<'_, T> {
    /// Partitions `rows` at a plane. `None` if their points are all identical.
    #[inline(always)]
    pub fn cut<S: Simd>(self, simd: S, rows: &mut [u32], spare: &mut [u32]) -> Option<Cut> {
        if let Some(plane) = self.mean_of_most_varied(simd, rows)
            && let Some(cut) = self.cut_at(simd, rows, plane, spare)
        {
            return Some(cut);
        }
        outlined!(simd, {
            // Only a look at every point shows that all are identical.
            let (axis, extent) = self.widest_axis(simd, rows)?;
            let threshold = (extent.low + extent.width() / 2.0).max(extent.low.next_up());
            self.cut_at(simd, rows, Plane { axis, threshold }, spare)
        })
    }

    #[inline(always)]
    fn cut_at<S: Simd>(
        self,
        simd: S,
        rows: &mut [u32],
        plane: Plane,
        spare: &mut [u32],
    ) -> Option<Cut> {
        let below = self.partition(simd, rows, plane, spare);
        (0 < below && below < rows.len()).then_some(Cut { plane, below })
    }

    /// The mean of the axis on which a sample of the points varies most, if it varies at all.
    #[inline(always)]
    fn mean_of_most_varied<S: Simd>(self, simd: S, rows: &[u32]) -> Option<Plane> {
        /// 2^32 divided by the golden ratio. Its multiples spread evenly, in step with no period.
        const GOLDEN: u32 = 0x9E37_79B9;
        let count = sampled_points(rows.len());
        let share = 1.0 / count as f64;
        let mut largest_variance = 0.0;
        let mut best = Plane { axis: 0, threshold: 0.0 };
        for first_axis in (0..self.dim).step_by(LANES) {
            // Measuring from one of the points keeps an offset from swamping the variance.
            let origin = self.load(simd, rows[0], first_axis);
            let mut sums = F64s::splat(simd, 0.0);
            let mut squares = sums;
            let mut fraction = 0_u32;
            for _ in 0..count {
                fraction = fraction.wrapping_add(GOLDEN);
                let row = rows[((u64::from(fraction) * rows.len() as u64) >> 32) as usize];
                let gaps = self.load(simd, row, first_axis) - origin;
                sums += gaps;
                squares += gaps * gaps;
            }
            let mean_gaps = sums * share;
            let variances = (squares * share - mean_gaps * mean_gaps).to_array();
            let means = (origin + mean_gaps).to_array();
            for (axis, (variance, mean)) in
                (first_axis..self.dim).zip(variances.into_iter().zip(means))
            {
                let is_better = variance > largest_variance;
                best = select_unpredictable(is_better, Plane { axis, threshold: mean }, best);
                largest_variance = select_unpredictable(is_better, variance, largest_variance);
            }
        }
        (largest_variance > 0.0).then_some(best)
    }

    /// The axis on which the points spread most, and their range on it. `None` if they are
    /// identical.
    #[inline(always)]
    pub fn widest_axis<S: Simd>(self, simd: S, rows: &[u32]) -> Option<(usize, Extent)> {
        let mut widest = None;
        let mut largest_width = 0.0;
        for first_axis in (0..self.dim).step_by(LANES) {
            let mut low = F64s::splat(simd, f64::INFINITY);
            let mut high = F64s::splat(simd, f64::NEG_INFINITY);
            for &row in rows {
                let coordinates = self.load(simd, row, first_axis);
                low = low.min(coordinates);
                high = high.max(coordinates);
            }
            for (lane, axis) in (0..LANES).zip(first_axis..self.dim) {
                let extent = Extent { low: low[lane], high: high[lane] };
                if extent.width() > largest_width {
                    largest_width = extent.width();
                    widest = Some((axis, extent));
                }
            }
        }
        widest
    }
}
