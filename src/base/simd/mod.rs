//! Vector types, and the choice of an instruction set at run time.
//!
//! Kernels are generic over [`Simd`] and use vectors of one fixed width, which narrower CPUs
//! hold in several registers. So each is written once and gives the same bits everywhere.

pub mod bytes;
pub mod compact;
pub mod float16;
pub mod halves;
pub mod math;
pub mod popcount;
pub mod rank;
pub mod tile;

use std::sync::LazyLock;

use bytes::Extension;
pub use fearless_simd::prelude::*;
pub use fearless_simd::{
    f32x8, f32x16, f64x2, i16x16, i32x8, i32x16, i64x8, mask32x8, mask32x16, u8x32, u8x64, u32x8,
    u32x16,
};

/// The number of lanes in [`F64s`].
pub const LANES: usize = 8;
/// The vector in which distances are computed.
pub type F64s<S> = fearless_simd::f64x8<S>;
/// The result of comparing two [`F64s`].
pub type Mask<S> = fearless_simd::mask64x8<S>;

#[cfg(target_arch = "x86_64")]
type Baseline = fearless_simd::Sse2;
#[cfg(target_arch = "aarch64")]
type Baseline = fearless_simd::Neon;

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2, Extension),
    Baseline(Baseline, Extension),
}

impl Level {
    /// Every level that this CPU runs, the fastest first.
    pub fn available() -> Vec<Self> {
        let cpu = fearless_simd::Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels = std::iter::once(cpu.as_avx512().map(Self::Avx512))
            .chain(Extension::available().map(|bytes| Some(Self::Avx2(cpu.as_avx2()?, bytes))))
            .chain([cpu.as_sse2().map(|cpu| Self::Baseline(cpu, Extension::NONE))]);
        #[cfg(target_arch = "aarch64")]
        let levels =
            Extension::available().map(|bytes| Some(Self::Baseline(cpu.as_neon()?, bytes)));
        levels.flatten().collect()
    }

    /// The fastest level that the environment variable `KNNRS_SIMD` allows.
    #[inline]
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
            let levels = Level::available();
            let cap = std::env::var("KNNRS_SIMD").unwrap_or_default().to_lowercase();
            *levels.iter().find(|level| level.name() == cap).unwrap_or(&levels[0])
        });
        *CHOSEN
    }

    /// The name by which `KNNRS_SIMD` knows the level.
    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_, bytes) => bytes.name().unwrap_or("avx2"),
            Self::Baseline(_, bytes) if cfg!(target_arch = "aarch64") => {
                bytes.name().unwrap_or("neon")
            }
            Self::Baseline(..) => "baseline",
        }
    }
}

/// Evaluates `$body`, compiled for `$level`, with `$simd` bound to that level's token.
macro_rules! dispatch {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::base::simd::Level::Avx512($simd) => $crate::base::simd::outlined!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::base::simd::Level::Avx2($simd, _) => {
                $crate::base::simd::outlined!($simd, $body)
            }
            $crate::base::simd::Level::Baseline($simd, _) => {
                $crate::base::simd::outlined!($simd, $body)
            }
        }
    };
}
pub(crate) use dispatch;

/// Compiles `$body` as a function of its own for the level of `$simd`.
///
/// Vector code must be `#[inline(always)]` all the way up to one of these.
macro_rules! outlined {
    ($simd:expr, $body:expr) => {{
        // One for each use, so that the compiler spreads them over its threads by module.
        #[inline(never)]
        fn outlined<S: $crate::base::simd::Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
            simd.vectorize(body)
        }
        outlined(
            $simd,
            #[inline(always)]
            || $body,
        )
    }};
}
pub(crate) use outlined;

/// `[f(0), f(1), ..]`, always inlined, which `std::array::from_fn` does not promise.
macro_rules! each {
    ($count:expr, $index:ident => $value:expr) => {{
        let $index = 0;
        let mut values = [$value; $count];
        for ($index, value) in values.iter_mut().enumerate().skip(1) {
            *value = $value;
        }
        values
    }};
}
pub(crate) use each;

/// One bit for each lane.
#[inline(always)]
pub fn bits<S: Simd>(mask: Mask<S>) -> u8 {
    mask.to_bitmask() as u8
}

/// The inverse of [`bits`].
#[inline(always)]
pub fn mask<S: Simd>(simd: S, bits: u8) -> Mask<S> {
    Mask::from_bitmask(simd, bits.into())
}

/// The bits of the first `count` lanes, or of all when there are fewer.
#[inline(always)]
pub fn first_lanes(count: usize) -> u8 {
    ((1_u32 << count.min(LANES)) - 1) as u8
}

/// The positions of the set bits, in ascending order.
#[inline(always)]
pub fn ones(bits: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut rest: u64 = bits.into();
    std::iter::from_fn(move || {
        let position = (rest != 0).then_some(rest.trailing_zeros() as usize);
        rest &= rest.wrapping_sub(1);
        position
    })
}

/// `values`, with each of the `wanted` lanes replaced by what `lane_value` gives for it.
#[inline(always)]
pub fn one_by_one<S: Simd>(
    mut values: F64s<S>,
    wanted: u8,
    mut lane_value: impl FnMut(usize) -> f64,
) -> F64s<S> {
    for lane in ones(wanted) {
        values[lane] = lane_value(lane);
    }
    values
}

/// `first`, `first + 1` and so on.
#[inline(always)]
pub fn counting<S: Simd>(simd: S, first: u32) -> u32x8<S> {
    u32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + first
}

/// Lane `j` of vector `i` becomes lane `i` of vector `j`.
#[inline(always)]
pub fn transpose<S: Simd>(mut vectors: [i32x8<S>; LANES]) -> [i32x8<S>; LANES] {
    for _ in 0..LANES.ilog2() {
        let pairs = each!(LANES / 2, i => vectors[i].interleave(vectors[i + LANES / 2]));
        vectors = each!(LANES, i => if i % 2 == 0 { pairs[i / 2].0 } else { pairs[i / 2].1 });
    }
    vectors
}

/// The sum of the lanes from left to right, an order that `reduce_sum` does not promise.
#[inline(always)]
pub fn sum_in_order<S: Simd>(values: F64s<S>) -> f64 {
    values.to_array().iter().sum()
}

/// The sum of the lanes in another fixed order, which is quicker.
#[inline(always)]
pub fn sum_in_pairs<S: Simd>(values: F64s<S>) -> f64 {
    let (low, high) = values.split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

/// Starts to fetch the first few cache lines of `values`.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    const MOST_BYTES: usize = 512;
    prefetch_all(&values[..values.len().min(MOST_BYTES / size_of::<T>())]);
}

/// Starts to fetch all of `values`.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub fn prefetch_all<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(values)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has this instruction, and it reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().cast::<i8>().wrapping_add(offset)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = values;
}
