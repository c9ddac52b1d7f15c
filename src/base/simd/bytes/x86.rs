//! The instructions for bytes on x86-64.
#![expect(unsafe_code)]

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;
use std::marker::PhantomData;

use fearless_simd::Avx2;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Instruction, Operation, compute_by};
use crate::base::simd::tile::{Operands, Registers, STRIP};

pub(super) fn detect() -> [Option<Instruction>; 2] {
    [
        (has!("avx512vnni") && has!("avx512bw")).then_some(Instruction::Avx512Vnni),
        has!("avxvnni").then_some(Instruction::AvxVnni),
    ]
}

/// The instruction must come from an [`super::Extension`], or from the level that includes it.
pub(super) fn compute_with(instruction: Instruction, operation: Operation, operands: Operands) {
    // SAFETY: the instruction has been detected.
    unsafe {
        match instruction {
            Instruction::Avx512Vnni => avx512_vnni(operation, operands),
            Instruction::AvxVnni => avx_vnni(operation, operands),
        }
    }
}

pub(super) fn in_short_sums(_: Avx2, operation: Operation, operands: Operands) {
    // SAFETY: the token proves that the CPU has AVX2.
    unsafe { avx2(operation, operands) }
}

#[target_feature(enable = "avx512vnni,avx512bw")]
fn avx512_vnni(operation: Operation, operands: Operands) {
    compute_by(
        Raw(PhantomData),
        operation,
        operands,
        |sums, unsigned, signed| _mm512_dpbusd_epi32(sums, unsigned, signed),
        |a, b| _mm512_max_epu8(a, b),
        |totals, sums| _mm512_add_epi32(totals, sums),
    );
}

#[target_feature(enable = "avxvnni,avx2")]
fn avx_vnni(operation: Operation, operands: Operands) {
    compute_by(
        Raw(PhantomData),
        operation,
        operands,
        |sums, unsigned, signed| _mm256_dpbusd_avx_epi32(sums, unsigned, signed),
        |a, b| _mm256_max_epu8(a, b),
        |totals, sums| _mm256_add_epi32(totals, sums),
    );
}

#[target_feature(enable = "avx2")]
fn avx2(operation: Operation, operands: Operands) {
    compute_by(
        Raw(PhantomData),
        operation,
        operands,
        |sums, unsigned, signed| _mm256_add_epi16(sums, _mm256_maddubs_epi16(unsigned, signed)),
        |a, b| _mm256_max_epu8(a, b),
        |totals, sums| _mm256_add_epi32(totals, _mm256_madd_epi16(sums, _mm256_set1_epi16(1))),
    );
}

/// Registers of the type `V`, which are moved as plain bytes.
#[derive(Clone, Copy)]
struct Raw<V>(PhantomData<V>);

impl<V: Copy + FromBytes + IntoBytes + Immutable> Registers for Raw<V> {
    type Vector = V;
    const LANES: usize = size_of::<V>() / size_of::<i32>();

    #[inline(always)]
    fn load(self, words: &[i32]) -> V {
        V::read_from_bytes(words[..Self::LANES].as_bytes()).unwrap_or_else(|_| V::new_zeroed())
    }

    #[inline(always)]
    fn splat(self, word: i32) -> V {
        self.load(&[word; STRIP])
    }

    #[inline(always)]
    fn store(self, vector: V, words: &mut [i32]) {
        words[..Self::LANES].as_mut_bytes().copy_from_slice(vector.as_bytes());
    }
}
