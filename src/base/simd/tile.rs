//! The inner loop of a scan: a block of coded points against a few coded queries.
//!
//! A code is a row of 32-bit *words*, each four bytes or one float. This computes
//!
//! ```text
//! for each query, for each point:
//!     for each word:
//!         sums[query][point] = step(sums[query][point], point[word], query[word])
//! ```
//!
//! in the way of a matrix product (Goto and van de Geijn, 2008). The points lie side by side in
//! the lanes of a vector, and a word of a query is copied to every lane. A small tile of the sums
//! stays in registers, so that each load serves several steps.

use super::{Simd, SimdBase, each};
use crate::Result;
use crate::base::memory;

/// The number of points that lie side by side.
pub const STRIP: usize = 16;
/// The number of points in a block, which is four strips one after another.
pub const BLOCK: usize = 4 * STRIP;

/// One word of each point of a strip, which fills a cache line.
pub type Line = [i32; STRIP];
/// The sums between one query and each point of a block.
pub type Sums = [i32; BLOCK];

/// An array of lines that starts on a cache line. Loads that straddle two take twice as long.
#[derive(Default)]
pub struct Lines {
    /// Has a line to spare.
    words: Vec<i32>,
}

impl Lines {
    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self { words: memory::zeroed((len + 1).saturating_mul(STRIP))? })
    }

    #[inline(always)]
    fn aligned(&self) -> std::ops::Range<usize> {
        let start = self.words.as_ptr().align_offset(size_of::<Line>()).min(STRIP);
        let len = self.words.len().saturating_sub(STRIP);
        if len == 0 { 0..0 } else { start..start + len }
    }
}

impl std::ops::Deref for Lines {
    type Target = [Line];

    #[inline(always)]
    fn deref(&self) -> &[Line] {
        self.words[self.aligned()].as_chunks().0
    }
}

impl std::ops::DerefMut for Lines {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Line] {
        let aligned = self.aligned();
        self.words[aligned].as_chunks_mut().0
    }
}

/// The vector registers of one instruction set, seen as lanes of words.
pub trait Registers: Copy {
    type Vector: Copy;
    const LANES: usize;

    fn load(self, words: &[i32]) -> Self::Vector;
    fn splat(self, word: i32) -> Self::Vector;
    fn store(self, vector: Self::Vector, words: &mut [i32]);
}

/// The registers of a SIMD level.
#[derive(Clone, Copy)]
pub struct Native<S>(pub S);

impl<S: Simd> Registers for Native<S> {
    type Vector = S::i32s;
    const LANES: usize = S::i32s::LEN;

    #[inline(always)]
    fn load(self, words: &[i32]) -> S::i32s {
        S::i32s::from_slice(self.0, &words[..Self::LANES])
    }

    #[inline(always)]
    fn splat(self, word: i32) -> S::i32s {
        S::i32s::splat(self.0, word)
    }

    #[inline(always)]
    fn store(self, vector: S::i32s, words: &mut [i32]) {
        vector.store_slice(&mut words[..Self::LANES]);
    }
}

/// How the code of a query is laid out: its words, the start of its total, then the start of the
/// sums of each run of words.
///
/// Runs are for instructions whose sums have only 16 bits. All others take one run.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub words: usize,
    pub words_per_run: usize,
    /// The number of words that each query takes.
    pub query_len: usize,
}

impl Layout {
    pub fn new(words: usize, words_per_run: usize) -> Self {
        Self { words, words_per_run, query_len: words + 1 + words.div_ceil(words_per_run) }
    }

    #[inline(always)]
    pub fn in_one_run(words: usize) -> Self {
        Self { words, words_per_run: words, query_len: words + 2 }
    }
}

/// A block of points, some queries, and room for the sums of each query.
pub struct Operands<'a> {
    pub layout: Layout,
    pub block: &'a [Line],
    pub queries: &'a [i32],
    pub sums: &'a mut [Sums],
}

/// Fills in the sums.
///
/// `step(sums, points, query)` takes in one word. `end_run(totals, sums)` gives the totals after
/// a run. A tile has as many registers as there are, less those that a step needs.
#[inline(always)]
pub fn compute<R: Registers>(
    registers: R,
    operands: Operands,
    step: impl Fn(R::Vector, R::Vector, R::Vector) -> R::Vector + Copy,
    end_run: impl Fn(R::Vector, R::Vector) -> R::Vector + Copy,
) {
    let kernel = Kernel { registers, layout: operands.layout, step, end_run };
    if const { R::LANES == 16 } {
        let rest = kernel.in_tiles::<4, 6>(operands);
        kernel.in_tiles::<4, 1>(rest);
    } else if const { R::LANES == 8 } {
        let rest = kernel.in_tiles::<2, 5>(operands);
        kernel.in_tiles::<8, 1>(rest);
    } else if const { cfg!(target_arch = "aarch64") } {
        let rest = kernel.in_tiles::<4, 5>(operands);
        kernel.in_tiles::<8, 1>(rest);
    } else {
        kernel.in_tiles::<8, 1>(operands);
    }
}

struct Kernel<R, Step, EndRun> {
    registers: R,
    layout: Layout,
    step: Step,
    end_run: EndRun,
}

impl<R, Step, EndRun> Kernel<R, Step, EndRun>
where
    R: Registers,
    Step: Fn(R::Vector, R::Vector, R::Vector) -> R::Vector,
    EndRun: Fn(R::Vector, R::Vector) -> R::Vector,
{
    /// Takes `V` vectors of points and `Q` queries at a time. Returns the queries left over.
    #[inline(always)]
    fn in_tiles<'a, const V: usize, const Q: usize>(&self, operands: Operands<'a>) -> Operands<'a> {
        let Operands { layout, block, mut queries, sums } = operands;
        let query_len = layout.query_len;
        let (groups, sums_left) = sums.as_chunks_mut::<Q>();
        for group in groups {
            let codes = each!(Q, q => &queries[q * query_len..][..query_len]);
            for part in 0..BLOCK / (V * R::LANES) {
                self.tile::<V, Q>(block, part * V * R::LANES, codes, group);
            }
            queries = &queries[Q * query_len..];
        }
        Operands { layout, block, queries, sums: sums_left }
    }

    /// The sums of the points from `first` on, which is the start of a strip.
    #[inline(always)]
    fn tile<const V: usize, const Q: usize>(
        &self,
        block: &[Line],
        first: usize,
        queries: [&[i32]; Q],
        totals: &mut [Sums; Q],
    ) {
        let registers = self.registers;
        let Layout { words, words_per_run, .. } = self.layout;
        let strips = each!(V, v => &block[(first + v * R::LANES) / STRIP * words..][..words]);
        let mut next_start = words + 1;
        let mut run_start = 0;
        while run_start < words {
            let len = words_per_run.min(words - run_start);
            let strips = each!(V, v => &strips[v][run_start..][..len]);
            let codes = each!(Q, q => &queries[q][..words][run_start..][..len]);
            let mut sums = each!(Q, q => [registers.splat(queries[q][next_start]); V]);
            self.run(&mut sums, strips, codes, len);
            if run_start == 0 {
                let start = |q: usize, _: &[i32]| registers.splat(queries[q][words]);
                self.add_run(sums, first, totals, start);
            } else {
                self.add_run(sums, first, totals, |_, so_far| registers.load(so_far));
            }
            run_start += len;
            next_start += 1;
        }
    }

    #[inline(always)]
    fn run<const V: usize, const Q: usize>(
        &self,
        sums: &mut [[R::Vector; V]; Q],
        strips: [&[Line]; V],
        codes: [&[i32]; Q],
        len: usize,
    ) {
        for word in 0..len {
            let points =
                each!(V, v => self.registers.load(&strips[v][word][v * R::LANES % STRIP..]));
            for q in 0..Q {
                let query = self.registers.splat(codes[q][word]);
                for v in 0..V {
                    sums[q][v] = (self.step)(sums[q][v], points[v], query);
                }
            }
        }
    }

    /// Adds the sums of a run to what the totals were `before`.
    #[inline(always)]
    fn add_run<const V: usize, const Q: usize>(
        &self,
        sums: [[R::Vector; V]; Q],
        first: usize,
        totals: &mut [Sums; Q],
        before: impl Fn(usize, &[i32]) -> R::Vector,
    ) {
        for q in 0..Q {
            for v in 0..V {
                let place = &mut totals[q][first + v * R::LANES..];
                self.registers.store((self.end_run)(before(q, place), sums[q][v]), place);
            }
        }
    }
}
