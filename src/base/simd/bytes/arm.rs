//! The instruction for bytes on ARM.
#![expect(unsafe_code)]

use std::arch::aarch64::vdotq_s32;

use fearless_simd::{Neon, i8x16, i32x4};

use super::{Instruction, Operation, SIGN_BITS, compute_by, larger_bytes};
use crate::base::simd::tile::{Native, Operands};
use crate::base::simd::{Bytes, SimdInto};

pub(super) fn detect() -> [Option<Instruction>; 1] {
    [std::arch::is_aarch64_feature_detected!("dotprod").then_some(Instruction::Sdot)]
}

/// Only for a level whose [`super::Extension`] is `sdot`.
pub(super) fn compute(cpu: Neon, operation: Operation, operands: Operands) {
    // SAFETY: the instruction has been detected.
    unsafe { with_sdot(cpu, operation, operands) }
}

/// `sdot` takes two signed operands, so 128 is taken off each byte of a point.
#[target_feature(enable = "neon,dotprod")]
fn with_sdot(cpu: Neon, operation: Operation, operands: Operands) {
    compute_by(
        Native(cpu),
        operation,
        operands,
        |sums: i32x4<Neon>, unsigned, signed| {
            let points: i8x16<Neon> = (unsigned ^ SIGN_BITS).bitcast();
            let query: i8x16<Neon> = signed.bitcast();
            vdotq_s32(sums.into(), points.into(), query.into()).simd_into(cpu)
        },
        |a, b| larger_bytes::<Neon>(a, b),
        |totals, sums| totals + sums,
    );
}
