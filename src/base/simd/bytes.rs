//! Dot products of bytes, the one operation that needs a kernel for each instruction set.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use super::{Simd, i32x16, u8x64};
#[cfg(target_arch = "x86_64")]
use super::{SimdCombine, SimdInto, SimdSplit};

/// The largest magnitude of a signed byte for which [`add_dots`] is exact, where it is fast.
#[inline(always)]
pub fn signed_range<S: Simd>(simd: S) -> Option<i32> {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(_) => Some(127),
        // Two products of 255 and 64 still fit the 16 bits at which `vpmaddubsw` saturates.
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(_) => Some(64),
        _ => None,
    }
}

/// Adds to each lane the dot product of its four unsigned and its four signed bytes.
///
/// Sums wrap around. Only for levels that have a [`signed_range`].
#[inline(always)]
pub fn add_dots<S: Simd>(
    simd: S,
    sums: i32x16<S>,
    unsigned: u8x64<S>,
    signed: u8x64<S>,
) -> i32x16<S> {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(cpu) => {
            let [unsigned, signed]: [u8x64<_>; 2] =
                [(*unsigned).simd_into(cpu), (*signed).simd_into(cpu)];
            (*dots_avx512(cpu, (*sums).simd_into(cpu), unsigned, signed)).simd_into(simd)
        }
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(cpu) => {
            let [unsigned, signed]: [u8x64<_>; 2] =
                [(*unsigned).simd_into(cpu), (*signed).simd_into(cpu)];
            let (unsigned, signed) = (unsigned.split(), signed.split());
            let dots =
                dots_avx2(cpu, unsigned.0, signed.0).combine(dots_avx2(cpu, unsigned.1, signed.1));
            sums + SimdInto::<i32x16<S>, S>::simd_into(*dots, simd)
        }
        _ => unreachable!("no byte kernel for {:?}", (sums, unsigned, signed)),
    }
}

#[cfg(target_arch = "x86_64")]
use fearless_simd::{Avx2, Avx512, i32x8, kernel, u8x32};

#[cfg(target_arch = "x86_64")]
kernel!(
    #[inline(always)]
    fn dots_avx512(
        cpu: Avx512,
        sums: i32x16<Avx512>,
        a: u8x64<Avx512>,
        b: u8x64<Avx512>,
    ) -> i32x16<Avx512> {
        _mm512_dpbusd_epi32(sums.into(), a.into(), b.into()).simd_into(cpu)
    }
);

#[cfg(target_arch = "x86_64")]
kernel!(
    #[inline(always)]
    fn dots_avx2(cpu: Avx2, a: u8x32<Avx2>, b: u8x32<Avx2>) -> i32x8<Avx2> {
        let pairs = _mm256_maddubs_epi16(a.into(), b.into());
        _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)).simd_into(cpu)
    }
);
