//! Sums over codes of bytes, the one job for which each instruction set has its own instruction.
//!
//! All of them share the loop in [`super::tile`]. Most multiply four unsigned bytes by four signed
//! ones and add the products to 32 bits. AVX2 has no such instruction, and it takes three to do
//! the same. It takes only two if the sums stay in 16 bits, so there the words go in short *runs*,
//! and a query must be small enough that no run overflows.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::tile::{self, Layout, Native, Operands};
use super::{Bytes, Level, Simd, SimdBase, SimdIntWiden, outlined};
use crate::tuning::scan::{POINT_RANGE_IN_SHORT_SUMS, WORDS_PER_SHORT_RUN};

/// Turns four bytes with 128 added into signed ones, and back.
pub const SIGN_BITS: i32 = 0x8080_8080_u32 as i32;
/// A 1 in each byte.
const ONES: i32 = 0x0101_0101;

/// An instruction for dot products of bytes that this CPU has, beyond those of its [`Level`].
///
/// Only detection makes one, which is why calling that instruction is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extension(Option<Instruction>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instruction {
    /// `vpdpbusd` on 512 bits, on servers that lack the rest of Ice Lake's AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    /// `vpdpbusd` on 256 bits.
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "aarch64")]
    Sdot,
}

impl Extension {
    pub(super) const NONE: Self = Self(None);

    /// Those that this CPU has, the fastest first, and then [`Extension::NONE`].
    pub(super) fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let instructions = x86::detect();
        #[cfg(target_arch = "aarch64")]
        let instructions = arm::detect();
        instructions.into_iter().flatten().map(|found| Self(Some(found))).chain([Self::NONE])
    }

    /// The name of the level that has it.
    pub(super) fn name(self) -> Option<&'static str> {
        self.0.map(|instruction| match instruction {
            #[cfg(target_arch = "x86_64")]
            Instruction::Avx512Vnni => "avx512vnni",
            #[cfg(target_arch = "x86_64")]
            Instruction::AvxVnni => "avxvnni",
            #[cfg(target_arch = "aarch64")]
            Instruction::Sdot => "neondot",
        })
    }
}

/// What is summed over the bytes of a point and a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// `query * (point - zero)`, for a signed query.
    Product,
    /// The larger of the two.
    Larger,
}

/// The unsigned bytes that the codes of points hold, and the one that stands for 0.
#[derive(Clone, Copy, Debug)]
pub struct ByteRange {
    pub low: i32,
    pub high: i32,
    pub zero: i32,
}

impl ByteRange {
    /// The range to which points are best quantised at this level.
    pub fn for_quantising(level: Level) -> Self {
        let range = if has_short_sums(level) { POINT_RANGE_IN_SHORT_SUMS } else { 127 };
        Self { low: 128 - range, high: 128 + range, zero: 128 }
    }

    fn middle(self) -> i32 {
        (self.low + self.high + 1) / 2
    }

    /// How far a byte can be from the middle.
    fn spread(self) -> i32 {
        (self.middle() - self.low).max(1)
    }
}

fn has_short_sums(level: Level) -> bool {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_, extension) => extension == Extension::NONE,
        _ => false,
    }
}

fn takes_signed_points(level: Level) -> bool {
    matches!(level, Level::Baseline(_, Extension(Some(_))))
}

/// One operation on codes of one length and range.
#[derive(Clone, Copy, Debug)]
pub struct ByteKernel {
    level: Level,
    operation: Operation,
    points: ByteRange,
    pub layout: Layout,
}

impl ByteKernel {
    pub fn new(level: Level, operation: Operation, words: usize, points: ByteRange) -> Self {
        let words_per_run = match operation {
            _ if !has_short_sums(level) => words,
            // A word adds two bytes to each sum.
            Operation::Larger => i16::MAX as usize / (2 * 255),
            // The wider the points' range, the shorter the runs, so that queries keep theirs.
            Operation::Product => {
                WORDS_PER_SHORT_RUN * POINT_RANGE_IN_SHORT_SUMS as usize / points.spread() as usize
            }
        };
        Self { level, operation, points, layout: Layout::new(words, words_per_run) }
    }

    /// The largest magnitude that a byte of a query may have in a product.
    pub fn query_range(&self) -> i32 {
        let within_32_bits = i32::MAX / (4 * 255) / self.layout.words as i32;
        // `vpmaddubsw` saturates the sum of two products.
        let saturation = i32::from(i16::MAX) / 2 / self.points.high.max(1);
        within_32_bits.min(if has_short_sums(self.level) { saturation.min(127) } else { 127 })
    }

    /// If the sums are short: the most that the magnitudes of a query's bytes may add up to in a
    /// product, over the first or the last two bytes of each word of a run.
    pub fn run_budget(&self) -> Option<i32> {
        has_short_sums(self.level).then(|| i32::from(i16::MAX) / self.points.spread())
    }

    /// Completes a query whose words are in place, as unsigned bytes. For a product they have 128
    /// added.
    #[inline(always)]
    pub fn finish_query(&self, query: &mut [i32]) {
        let (words, starts) = query.split_at_mut(self.layout.words);
        // What a step takes off each byte of a point is put back by the start of the total.
        let mut taken_off = if takes_signed_points(self.level) { 128 } else { 0 };
        starts.fill(0);
        if self.operation == Operation::Larger {
            starts[0] = taken_off * 4 * words.len() as i32;
            return;
        }
        let mut total = 0;
        for (run, start) in words.chunks_mut(self.layout.words_per_run).zip(&mut starts[1..]) {
            // The sums of the first and of the last two bytes of each word, as signed bytes.
            let mut halves = [-2 * 128 * run.len() as i32; 2];
            for word in run {
                let pairs = (*word & 0x00FF_00FF) + (*word >> 8 & 0x00FF_00FF);
                halves[0] += pairs & 0xFFFF;
                halves[1] += pairs >> 16;
                *word ^= SIGN_BITS;
            }
            total += halves[0] + halves[1];
            if has_short_sums(self.level) {
                // Short sums may wrap around on the way, since they end up in range.
                taken_off = self.points.middle();
                *start = (-taken_off * halves[0]) & 0xFFFF | (-taken_off * halves[1]) << 16;
            }
        }
        starts[0] = (taken_off - self.points.zero) * total;
    }

    /// Fills in the sums.
    pub fn compute(&self, operands: Operands) {
        match self.level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => {
                x86::compute_with(Instruction::Avx512Vnni, self.operation, operands);
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_, Extension(Some(instruction))) => {
                x86::compute_with(instruction, self.operation, operands);
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(cpu, Extension(None)) => x86::in_short_sums(cpu, self.operation, operands),
            #[cfg(target_arch = "aarch64")]
            Level::Baseline(cpu, Extension(Some(Instruction::Sdot))) => {
                arm::compute(cpu, self.operation, operands);
            }
            Level::Baseline(cpu, _) => outlined!(cpu, portable(cpu, self.operation, operands)),
        }
    }
}

/// Runs the loop with `add_dots(sums, unsigned, signed)`, and `larger` for the larger bytes.
#[inline(always)]
fn compute_by<R: tile::Registers>(
    registers: R,
    operation: Operation,
    operands: Operands,
    add_dots: impl Fn(R::Vector, R::Vector, R::Vector) -> R::Vector + Copy,
    larger: impl Fn(R::Vector, R::Vector) -> R::Vector + Copy,
    end_run: impl Fn(R::Vector, R::Vector) -> R::Vector + Copy,
) {
    let ones = registers.splat(ONES);
    match operation {
        Operation::Product => tile::compute(registers, operands, add_dots, end_run),
        Operation::Larger => tile::compute(
            registers,
            operands,
            #[inline(always)]
            move |sums, points, query| add_dots(sums, larger(points, query), ones),
            end_run,
        ),
    }
}

/// The larger of each two unsigned bytes.
#[inline(always)]
fn larger_bytes<S: Simd>(a: S::i32s, b: S::i32s) -> S::i32s {
    a.bitcast::<S::u8s>().max(b.bitcast::<S::u8s>()).bitcast()
}

/// Without an instruction for bytes, the even and the odd ones are multiplied in 16 bits.
#[inline(always)]
fn portable<S: Simd>(simd: S, operation: Operation, operands: Operands) {
    compute_by(
        Native(simd),
        operation,
        operands,
        #[inline(always)]
        |sums, unsigned, signed| {
            let unsigned: S::i16s = unsigned.bitcast();
            let signed: S::i16s = signed.bitcast();
            let even = (unsigned & 0xFF).pairwise_dot_product((signed << 8) >> 8);
            let odd = ((unsigned >> 8) & 0xFF).pairwise_dot_product(signed >> 8);
            sums + even + odd
        },
        #[inline(always)]
        |a, b| larger_bytes::<S>(a, b),
        #[inline(always)]
        |totals, sums| totals + sums,
    );
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::simd::tile::{BLOCK, STRIP};

    const QUERIES: usize = 7;

    /// Shrinks signed bytes until they keep to the kernel's limits.
    fn within_limits(kernel: &ByteKernel, query: &mut [i32]) {
        for run in query.chunks_mut(4 * kernel.layout.words_per_run) {
            let mut left = [kernel.run_budget().unwrap_or(i32::MAX); 2];
            for (at, byte) in run.iter_mut().enumerate() {
                let range = kernel.query_range().min(left[at / 2 % 2]);
                *byte = (*byte).clamp(-range, range);
                left[at / 2 % 2] -= byte.abs();
            }
        }
    }

    fn word(bytes: &[i32]) -> i32 {
        i32::from_le_bytes([0, 1, 2, 3].map(|at| bytes[at] as u8))
    }

    fn check(kernel: ByteKernel, points: &[Vec<i32>], mut queries: Vec<Vec<i32>>) {
        let layout = kernel.layout;
        let mut block = vec![[0; STRIP]; BLOCK / STRIP * layout.words];
        for (number, point) in points.iter().enumerate() {
            for (at, bytes) in point.chunks(4).enumerate() {
                block[number / STRIP * layout.words + at][number % STRIP] = word(bytes);
            }
        }
        let mut codes = vec![0; QUERIES * layout.query_len];
        for (query, code) in queries.iter_mut().zip(codes.chunks_mut(layout.query_len)) {
            if kernel.operation == Operation::Product {
                within_limits(&kernel, query);
            }
            for (to, bytes) in code.iter_mut().zip(query.chunks(4)) {
                *to = word(bytes) ^ SIGN_BITS;
            }
            kernel.finish_query(code);
        }
        let mut sums = [[0; BLOCK]; QUERIES];
        kernel.compute(Operands { layout, block: &block, queries: &codes, sums: &mut sums });

        for (query, sums) in queries.iter().zip(sums) {
            for (point, sum) in points.iter().zip(sums) {
                let terms = query.iter().zip(point).map(|(&q, &x)| match kernel.operation {
                    Operation::Product => q * (x - kernel.points.zero),
                    Operation::Larger => x.max(q + 128),
                });
                assert_eq!(sum, terms.sum::<i32>(), "{kernel:?}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: prop::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        /// Points are at the ends of their range, where sums are likeliest to overflow.
        #[test]
        fn every_level_gives_the_exact_sums(
            words in 1..90_usize,
            (low, high) in prop::sample::select(vec![(0, 255), (38, 218), (0, 15), (200, 201)]),
            zero in prop::sample::select(vec![0, 128]),
            seed in any::<u64>(),
        ) {
            let mut state = seed | 1;
            let mut random = |below: i32| {
                state = state.wrapping_mul(0xD134_2543_DE82_EF95).wrapping_add(1);
                (state >> 33) as i32 % below
            };
            let mut row = |value: &dyn Fn(i32) -> i32| -> Vec<i32> {
                (0..4 * words).map(|_| value(random(256))).collect()
            };
            let points: Vec<_> = (0..BLOCK as i32)
                .map(|number| row(&|draw| if draw < 4 * number + 4 { high } else { low }))
                .collect();
            let queries: Vec<_> = (0..QUERIES as i32)
                .map(|number| row(&|draw| (draw - 128 + 80 * (number - 3)).clamp(-127, 127)))
                .collect();
            let range = ByteRange { low, high, zero };
            for level in Level::available() {
                for operation in [Operation::Product, Operation::Larger] {
                    let kernel = ByteKernel::new(level, operation, words, range);
                    check(kernel, &points, queries.clone());
                }
            }
        }
    }
}
