//! Storing only the chosen lanes of a vector, end to end.
//!
//! AVX-512 has an instruction for it. AVX2 permutes each register by a table, and stores the
//! second where the first one's lanes end. That is much quicker than joining them in registers.

use super::{F64s, LANES, Simd, SimdBase, u32x8};
#[cfg(target_arch = "x86_64")]
use super::{SimdMask, mask, mask32x8};

/// Writes the `chosen` lanes to the start of `room`. The rest of its first [`LANES`] is spoilt.
#[inline(always)]
pub fn store_keys<S: Simd>(simd: S, keys: F64s<S>, chosen: u8, room: &mut [f64]) {
    let room = &mut room[..LANES];
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(_) => keys.compress(mask(simd, chosen)).store_slice(room),
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(cpu) => avx2::store_keys(cpu, keys.to_array(), chosen, room),
        _ => store_one_by_one(keys.to_array(), chosen, room),
    }
}

/// As [`store_keys`].
#[inline(always)]
pub fn store_points<S: Simd>(simd: S, points: u32x8<S>, chosen: u8, room: &mut [u32]) {
    let room = &mut room[..LANES];
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(_) => {
            points.compress(mask32x8::from_bitmask(simd, chosen.into())).store_slice(room)
        }
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(cpu) => avx2::store_points(cpu, points.to_array(), chosen, room),
        _ => store_one_by_one(points.to_array(), chosen, room),
    }
}

#[inline(always)]
fn store_one_by_one<T: Copy>(values: [T; LANES], chosen: u8, room: &mut [T]) {
    let mut end = 0;
    for (lane, value) in values.into_iter().enumerate() {
        room[end] = value;
        end += usize::from(chosen >> lane & 1);
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{_mm_cvtsi64_si128, _mm256_cvtepu8_epi32, _mm256_permutevar8x32_epi32};

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, f64x4, kernel, u32x8};

    /// For each choice of lanes that are `words` 32-bit words wide, those words in order.
    const fn permutations<const CHOICES: usize>(words: usize) -> [[u8; 8]; CHOICES] {
        let mut table = [[0; 8]; CHOICES];
        let mut chosen = 0;
        while chosen < CHOICES {
            let mut end = 0;
            let mut word = 0;
            while word < 8 {
                table[chosen][end] = word as u8;
                end += chosen >> (word / words) & 1;
                word += 1;
            }
            chosen += 1;
        }
        table
    }

    static OF_POINTS: [[u8; 8]; 256] = permutations(1);
    static OF_KEYS: [[u8; 8]; 16] = permutations(2);

    kernel!(
        #[inline(always)]
        fn permute(cpu: Avx2, words: u32x8<Avx2>, order: [u8; 8]) -> u32x8<Avx2> {
            let order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(i64::from_le_bytes(order)));
            _mm256_permutevar8x32_epi32(words.into(), order).simd_into(cpu)
        }
    );

    #[inline(always)]
    pub fn store_points(cpu: Avx2, points: [u32; 8], chosen: u8, room: &mut [u32]) {
        permute(cpu, u32x8::load_array(cpu, points), OF_POINTS[chosen as usize]).store_slice(room);
    }

    #[inline(always)]
    pub fn store_keys(cpu: Avx2, keys: [f64; 8], chosen: u8, room: &mut [f64]) {
        let mut end = 0;
        for (half, chosen) in keys.as_chunks::<4>().0.iter().zip([chosen & 15, chosen >> 4]) {
            let words = f64x4::from_slice(cpu, half).bitcast();
            let front: f64x4<Avx2> = permute(cpu, words, OF_KEYS[chosen as usize]).bitcast();
            front.store_slice(&mut room[end..][..4]);
            end += chosen.count_ones() as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::{Level, counting, dispatch, ones};

    #[test]
    fn every_choice_of_lanes_is_stored_in_order() {
        for level in Level::available() {
            for chosen in 0..=u8::MAX {
                let mut keys = [0.0; LANES];
                let mut points = [0; LANES];
                let thirds = std::array::from_fn(|lane| lane as f64 / 3.0);
                dispatch!(level, simd => {
                    store_keys(simd, F64s::load_array(simd, thirds), chosen, &mut keys);
                    store_points(simd, counting(simd, 0), chosen, &mut points);
                });
                for (at, lane) in ones(chosen).enumerate() {
                    assert_eq!((keys[at], points[at]), (lane as f64 / 3.0, lane as u32));
                }
            }
        }
    }
}
