//! Cosine distances to stored rows, which are made unit vectors as they are read.

use super::rows::{Rows, Term};
use crate::base::points::{Scalar, ScalarType};
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, SimdFloat, bits, each, mask, ones, prefetch_all,
};
use crate::metric::Norm;
use crate::metric::families::angular::angular_distance;

/// The cosine distances from a unit query to the `wanted` rows, whose `lengths` are known.
///
/// The reference goes by the chord where the product is over a half, and by the product elsewhere.
/// Near the query, each row is first tried by the chord, which then shows that it was the one.
#[inline(always)]
pub fn angles<S: Simd, T: Scalar>(
    simd: S,
    query: &[f64],
    rows: Rows<T>,
    lengths: F64s<S>,
    wanted: u8,
    expects_near: bool,
) -> F64s<S> {
    /// A product over a half means a squared chord under 1. The margin is far more than rounding.
    const SURELY_NEAR: f64 = 0.999;
    let chord = Term::Gap(Norm::Euclidean);
    let mut chords = F64s::splat(simd, 0.0);
    let mut dots = F64s::splat(simd, 1.0);
    let mut need_dots = wanted;
    if expects_near {
        chords = rows.fold_unit(simd, chord, query, lengths, wanted);
        need_dots &= !bits(chords.simd_lt(SURELY_NEAR));
    }
    if need_dots != 0 {
        let products = rows.fold_unit(simd, Term::Product, query, lengths, need_dots);
        dots = mask(simd, need_dots).select(products, dots);
    }
    let need_chords = wanted & bits(dots.simd_gt(0.5));
    if !expects_near && need_chords != 0 {
        chords = rows.fold_unit(simd, chord, query, lengths, need_chords);
    }
    F64s::load_array(simd, each!(LANES, lane => angular_distance(dots[lane], chords[lane])))
}

impl<T: Scalar> Rows<'_, T> {
    /// As [`Rows::fold`], with each row divided by its length.
    #[inline(always)]
    fn fold_unit<S: Simd>(
        &self,
        simd: S,
        term: Term,
        query: &[f64],
        lengths: F64s<S>,
        wanted: u8,
    ) -> F64s<S> {
        let zero = F64s::splat(simd, 0.0);
        let (query, query_rest) = query.as_chunks::<LANES>().0.split_at(self.dim / LANES);
        let inverses = (zero + 1.0) / lengths;
        let mut sums = [zero; LANES];
        for lane in ones(wanted).map(|lane| lane % LANES) {
            let divisor = Divisor { value: zero + lengths[lane], inverse: zero + inverses[lane] };
            let upcoming = self.vectors((lane + 1).min(LANES - 1));
            let mut sum = zero;
            for ((&query, point), upcoming) in query.iter().zip(self.vectors(lane)).zip(upcoming) {
                prefetch_all(&upcoming[..1]);
                sum = term.add(
                    sum,
                    F64s::load_array(simd, query),
                    divisor.divide::<T>(T::load(simd, point)),
                );
            }
            if let Some(&query) = query_rest.first() {
                sum = term.add(
                    sum,
                    F64s::load_array(simd, query),
                    divisor.divide::<T>(self.rest(simd, lane)),
                );
            }
            sums[lane] = sum;
        }
        term.norm().join_lanes_of_each(sums)
    }
}

/// A number and its rounded inverse.
#[derive(Clone, Copy)]
struct Divisor<S: Simd> {
    value: F64s<S>,
    inverse: F64s<S>,
}

impl<S: Simd> Divisor<S> {
    /// The correctly rounded quotients of coordinates of the type `T`.
    ///
    /// A product with the inverse, corrected once by its remainder, has the bits of the quotient
    /// (Brisebarre, Muller and Raina, 2004). That needs a fused multiply-add, and a remainder that
    /// does not underflow, as that of an `f64` can.
    #[inline(always)]
    fn divide<T: Scalar>(self, values: F64s<S>) -> F64s<S> {
        let has_fused = S::f64s::LEN > 2 || cfg!(target_arch = "aarch64");
        if T::TYPE == ScalarType::F64 || !has_fused {
            return values / self.value;
        }
        let rough = values * self.inverse;
        rough.mul_add_precise(-self.value, values).mul_add_precise(self.inverse, rough)
    }
}

#[cfg(test)]
mod tests {
    use proptest::num::f32::{NORMAL, SUBNORMAL};
    use proptest::prelude::*;

    use super::*;
    use crate::base::simd::{Level, dispatch};

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4000,
            rng_seed: prop::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_corrected_product_has_the_bits_of_the_quotient(
            coordinates in prop::array::uniform8(NORMAL | SUBNORMAL),
            length in (1.0..2.0_f64, -149..140)
                .prop_map(|(mantissa, power)| mantissa * 2_f64.powi(power)),
        ) {
            let coordinates = coordinates.map(f64::from);
            for level in Level::available() {
                let quotients = dispatch!(level, simd => {
                    let value = F64s::splat(simd, length);
                    let divisor = Divisor { value, inverse: F64s::splat(simd, 1.0 / length) };
                    divisor.divide::<f32>(F64s::load_array(simd, coordinates)).to_array()
                });
                prop_assert_eq!(quotients, coordinates.map(|coordinate| coordinate / length));
            }
        }
    }
}
