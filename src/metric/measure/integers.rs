//! Keys between rows of bytes, in integer arithmetic.

use super::PreparedQuery;
use crate::base::simd::math::low_bits_of;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, SimdIntWiden, SimdWiden, each, i16x16, i32x8,
};
use crate::metric::Norm;

/// The number of integers that are compared at once.
pub const INTEGERS: usize = 16;

impl PreparedQuery {
    /// Keeps the coordinates as integers too, if all are whole and in the range of a byte.
    #[inline(always)]
    pub(super) fn find_integers(&mut self) {
        let is_small = |value: f64| value.clamp(-128.0, 255.0).round_ties_even() == value;
        let are_small =
            |values: &[f64]| values.iter().fold(true, |all, &value| all & is_small(value));
        if !self.point.chunks(4 * LANES).all(are_small) {
            return;
        }
        self.integers.resize(self.point.len().div_ceil(INTEGERS), [0; INTEGERS]);
        for (integer, &value) in self.integers.as_flattened_mut().iter_mut().zip(&*self.point) {
            *integer = low_bits_of(value) as i16;
        }
    }
}

/// The keys from a query of integers to up to [`LANES`] rows.
#[inline(always)]
pub fn integer_keys<S: Simd, T: Copy + Into<i16>>(
    simd: S,
    norm: Norm,
    query: &[[i16; INTEGERS]],
    values: &[T],
    dim: usize,
    rows: &[u32],
) -> F64s<S> {
    let (whole, rest) = query.split_at(dim / INTEGERS);
    let inside = i16x16::load_array(simd, each!(INTEGERS, at => -i16::from(at < dim % INTEGERS)));
    let gaps = |query: &[i16; INTEGERS], point: &[T; INTEGERS]| {
        i16x16::load_array(simd, each!(INTEGERS, at => query[at] - point[at].into()))
    };
    let mut keys = [0.0; LANES];
    for (key, &row) in keys.iter_mut().zip(rows) {
        let point = &values[row as usize * dim..];
        let mut sums = i32x8::splat(simd, 0);
        for (query, point) in whole.iter().zip(point.as_chunks().0) {
            sums = add_integer_gaps(norm, sums, gaps(query, point));
        }
        if let Some(query) = rest.first() {
            let point = &point[whole.len() * INTEGERS..];
            let point = match point.first_chunk() {
                Some(&point) => point,
                None => each!(INTEGERS, at => point[at.min(point.len() - 1)]),
            };
            sums = add_integer_gaps(norm, sums, gaps(query, &point) & inside);
        }
        let (low, high) = sums.widen();
        *key = if norm == Norm::Chebyshev {
            sums.reduce_max().into()
        } else {
            (low + high).reduce_sum() as f64
        };
    }
    F64s::load_array(simd, keys)
}

#[inline(always)]
fn add_integer_gaps<S: Simd>(norm: Norm, sums: i32x8<S>, gaps: i16x16<S>) -> i32x8<S> {
    match norm {
        Norm::Euclidean => sums + gaps.pairwise_dot_product(gaps),
        Norm::Manhattan => sums + gaps.abs().pairwise_dot_product(1),
        Norm::Chebyshev => {
            let (low, high) = gaps.abs().widen();
            sums.max(low.max(high))
        }
    }
}
