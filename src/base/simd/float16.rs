//! Widening half-precision floats, which is one instruction from AVX2 on.

use half::f16;

use super::{LANES, Simd, each};

/// The same value as an `f32`. It has no branch, so that a loop over it becomes vector code.
#[inline(always)]
pub fn to_f32(value: f16) -> f32 {
    /// An `f32` has this many more bits of mantissa.
    const SHIFT: u32 = f32::MANTISSA_DIGITS - f16::MANTISSA_DIGITS;
    /// The difference of the two exponent biases, in the exponent field of an `f32`.
    const REBIAS: u32 = (127 - 15) << 23;
    let bits = u32::from(value.to_bits());
    let sign = (bits & 0x8000) << 16;
    let magnitude = bits & 0x7FFF;
    let widened = if magnitude < f16::MIN_POSITIVE.to_bits().into() {
        (magnitude as i32 as f32 * f16::MIN_POSITIVE_SUBNORMAL.to_f32_const()).to_bits()
    } else if magnitude < f16::INFINITY.to_bits().into() {
        (magnitude << SHIFT) + REBIAS
    } else {
        magnitude << SHIFT | f32::INFINITY.to_bits()
    };
    f32::from_bits(sign | widened)
}

/// [`to_f32`] of the first [`LANES`] values.
#[inline(always)]
pub fn to_f32s<S: Simd>(simd: S, values: &[f16]) -> [f32; LANES] {
    let values = &values[..LANES];
    #[cfg(target_arch = "x86_64")]
    if let Some(cpu) = simd.level().as_avx2() {
        return x86::to_f32s(cpu, each!(LANES, lane => values[lane].to_bits()));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    each!(LANES, lane => to_f32(values[lane]))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::_mm256_cvtph_ps;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, f32x8, kernel, u16x8};

    kernel!(
        #[inline(always)]
        pub fn to_f32s(cpu: Avx2, bits: [u16; 8]) -> [f32; 8] {
            let floats: f32x8<Avx2> =
                _mm256_cvtph_ps(u16x8::load_array(cpu, bits).into()).simd_into(cpu);
            floats.to_array()
        }
    );
}
