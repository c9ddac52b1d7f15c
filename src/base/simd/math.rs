//! Elementary functions of vectors.
//!
//! All but [`exp_fused`] use no fused multiply-add, so every level gives the same bits.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, LOG2_E, PI, SQRT_2};

use super::{F64s, Select, Simd, SimdBase, SimdFloat};

/// A vector of `f64` of any width.
pub trait Reals<S: Simd>: SimdFloat<S, Element = f64> {}
impl<S: Simd, V: SimdFloat<S, Element = f64>> Reals<S> for V {}

/// `ln 2` in two parts. The first is short, so its product with any exponent is exact.
const LN_2_HEAD: f64 = 0.693_145_751_953_125;
const LN_2_TAIL: f64 = 1.428_606_820_309_417_3e-6;
/// Adding this rounds a small number to an integer, and leaves that in the low bits.
pub const ROUNDER: f64 = (3_u64 << 51) as f64;
const MANTISSA_BITS: u32 = 52;
const EXPONENT_BIAS: u64 = 1023;

/// Bits whose lowest are those of a small integer. Unlike a cast, this becomes vector code.
#[inline(always)]
pub fn low_bits_of(integer: f64) -> u64 {
    (integer + ROUNDER).to_bits()
}

#[inline(always)]
fn polynomial<S: Simd, V: Reals<S>, const N: usize>(x: V, coefficients: [f64; N]) -> V {
    let mut sum = x * coefficients[N - 1] + coefficients[N - 2];
    for &coefficient in coefficients[..N - 2].iter().rev() {
        sum = sum * x + coefficient;
    }
    sum
}

/// `1 / first!`, `1 / (first + step)!` and so on.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let mut terms = [1.0; N];
    let mut factorial = 1.0;
    let mut n = 1;
    while n < first + step * N {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

/// `e^x` within a few ulps. Results under 1e-307 become 0, and those over 1e307 infinite.
#[inline(always)]
pub fn exp<S: Simd>(x: F64s<S>) -> F64s<S> {
    let within = x.max(-708.0).min(708.0);
    let shifted = within * LOG2_E + ROUNDER;
    let exponent = shifted - ROUNDER;
    let rest = (within - exponent * LN_2_HEAD) - exponent * LN_2_TAIL;
    let power = F64s::from_bits((shifted.to_bits() + EXPONENT_BIAS) << MANTISSA_BITS);
    let result = polynomial(rest, const { inverse_factorials::<14>(0, 1) }) * power;
    let extreme =
        x.simd_gt(0.0).select(F64s::splat(x.simd, f64::INFINITY), F64s::splat(x.simd, 0.0));
    x.simd_eq(within).select(result, extreme)
}

/// `e^x` within a few ulps for `x` up to 700, and 0 from about -708 down.
///
/// It is twice as quick as [`exp`], but its last digits depend on the level, so it serves
/// densities and never a distance.
#[inline(always)]
pub fn exp_fused<S: Simd>(x: F64s<S>) -> F64s<S> {
    const TERMS: [f64; 13] = inverse_factorials(0, 1);
    // At this lowest value the biased exponent is 0, which makes the power 0.
    let x = x.max(-709.0);
    let shifted = x.mul_add(LOG2_E, ROUNDER + EXPONENT_BIAS as f64);
    let exponent = shifted - (ROUNDER + EXPONENT_BIAS as f64);
    let rest = exponent.mul_add(-LN_2_TAIL, exponent.mul_add(-LN_2_HEAD, x));
    // The even and the odd terms apart make two short chains in place of one long one.
    let square = rest * rest;
    let mut even = square.mul_add(TERMS[12], TERMS[10]);
    let mut odd = F64s::splat(x.simd, TERMS[11]);
    for degree in [8, 6, 4, 2, 0] {
        even = even.mul_add(square, TERMS[degree]);
        odd = odd.mul_add(square, TERMS[degree + 1]);
    }
    odd.mul_add(rest, even) * F64s::from_bits(shifted.to_bits() << MANTISSA_BITS)
}

/// `ln x` within a few ulps, for a finite, normal `x > 0`.
#[inline(always)]
fn ln<S: Simd>(x: F64s<S>) -> F64s<S> {
    const ODD_RECIPROCALS: [f64; 11] = {
        let mut terms = [0.0; 11];
        let mut i = 0;
        while i < terms.len() {
            terms[i] = 2.0 / (2 * i + 1) as f64;
            i += 1;
        }
        terms
    };
    // x = mantissa * 2^exponent, with the mantissa within a factor of sqrt 2 of 1.
    let biased = (x * SQRT_2).to_bits() >> MANTISSA_BITS;
    let exponent = F64s::from_bits(biased + (ROUNDER.to_bits() - EXPONENT_BIAS)) - ROUNDER;
    let mantissa = F64s::from_bits(x.to_bits() - ((biased - EXPONENT_BIAS) << MANTISSA_BITS));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = ratio * polynomial(ratio * ratio, ODD_RECIPROCALS);
    exponent * LN_2_HEAD + (series + exponent * LN_2_TAIL)
}

/// `x^p` for a finite `x >= 0` and `p > 0`, with a relative error under `1e-15 * (1 + |ln x^p|)`.
#[inline(always)]
pub fn pow<S: Simd>(x: F64s<S>, p: f64) -> F64s<S> {
    let halves = (2.0 * p) as u32;
    if f64::from(halves) == 2.0 * p && halves <= 64 {
        // Exact on small integers, so that points of a lattice tie where they should.
        let mut result = if halves % 2 == 1 { x.sqrt() } else { F64s::splat(x.simd, 1.0) };
        let mut square = x;
        let mut rest = halves / 2;
        while rest != 0 {
            if rest % 2 == 1 {
                result *= square;
            }
            square = square * square;
            rest /= 2;
        }
        return result;
    }
    /// Makes any subnormal a normal number, as [`ln`] needs.
    const LIFT: f64 = (1_u64 << 60) as f64;
    let subnormal = x.simd_lt(f64::MIN_POSITIVE);
    let log = ln(subnormal.select(x * LIFT, x));
    let log = subnormal.select(log - 60.0 * std::f64::consts::LN_2, log);
    x.simd_eq(0.0).select(x, exp(log * p))
}

/// `sin x` within a few ulps, plus an error of `|x| eps` once `|x|` is over 1e6.
#[inline(always)]
pub fn sin<S: Simd, V: Reals<S>>(x: V) -> V {
    /// `pi` in three parts. The first two are short, so their products with `turns` are exact.
    const PI_HEAD: f64 = f64::from_bits(PI.to_bits() & u64::MAX << 24);
    const PI_PARTS: [f64; 3] = [PI_HEAD, PI - PI_HEAD, 1.224_646_799_147_353_2e-16];
    let turns = (x * FRAC_1_PI + ROUNDER) - ROUNDER;
    let rest = x - turns * PI_PARTS[0] - turns * PI_PARTS[1] - turns * PI_PARTS[2];
    // The sign is -1 after an odd number of half turns, and otherwise 1.
    let sign = (turns - ((turns * 0.5 + ROUNDER) - ROUNDER) * 2.0).abs().min(1.0) * -2.0 + 1.0;
    // The series is good to a little past pi/2, and only a huge `x` leaves more than that.
    let rest = (rest * sign).max(-1.6).min(1.6);
    rest * polynomial(-(rest * rest), const { inverse_factorials::<11>(1, 2) })
}

/// `asin(sqrt(x))` within a few ulps, for `x` from 0 to 1.
#[inline(always)]
pub fn asin_of_root<S: Simd, V: Reals<S>>(x: V) -> V {
    const TAYLOR: [f64; 18] = {
        let mut terms = [1.0; 18];
        let mut product = 1.0;
        let mut i = 1;
        while i < terms.len() {
            product *= (2 * i - 1) as f64 / (2 * i) as f64;
            terms[i] = product / (2 * i + 1) as f64;
            i += 1;
        }
        terms
    };
    // The complement keeps the angle under pi/4, and halving that lets the series converge soon.
    let lesser = x.min(-x + 1.0);
    let halved = lesser / ((-lesser + 1.0).sqrt() * 2.0 + 2.0);
    let angle = halved.sqrt() * polynomial(halved, TAYLOR) * 2.0;
    x.simd_le(0.5).select(angle, -angle + FRAC_PI_2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::{Level, dispatch};

    #[test]
    fn the_fused_exponential_is_within_a_few_ulps_and_ends_in_zero() {
        for level in Level::available() {
            let exp = |x: f64| dispatch!(level, simd => exp_fused(F64s::splat(simd, x))[0]);
            for x in (-3000..2900).map(|step| f64::from(step) * 0.2345) {
                assert!((exp(x) / libm::exp(x) - 1.0).abs() <= 1e-15, "at {x}");
            }
            assert_eq!([0.0, -710.0, f64::NEG_INFINITY].map(exp), [1.0, 0.0, 0.0]);
        }
    }

    #[test]
    fn functions_match_libm_with_the_same_bits_at_every_level() {
        for step in -3000..3000 {
            let x = f64::from(step) * 0.2345;
            let (base, share) = (libm::exp(x * 0.3), libm::pow((x / 704.0).abs(), 3.0));
            let right = [
                libm::exp(x),
                libm::pow(base, 1.7),
                libm::pow(base, 2.5),
                libm::sin(x),
                libm::atan2(share.sqrt(), (1.0 - share).sqrt()),
            ];
            let results: Vec<_> = (Level::available().into_iter())
                .map(|level| {
                    dispatch!(level, simd => {
                        let [x, base, share] = [x, base, share].map(|v| F64s::splat(simd, v));
                        [exp(x), pow(base, 1.7), pow(base, 2.5), sin(x), asin_of_root(share)]
                            .map(|v| v[0])
                    })
                })
                .collect();
            assert!(results.iter().all(|result| *result == results[0]));
            let tolerances = [1e-15, 1e-15 * (1.0 + 0.51 * x.abs()), 1e-15, 1e-15, 1e-15];
            for ((got, right), tolerance) in results[0].iter().zip(right).zip(tolerances) {
                assert!((got - right).abs() <= tolerance * right.abs(), "{got} {right} at {x}");
            }
        }
    }
}
