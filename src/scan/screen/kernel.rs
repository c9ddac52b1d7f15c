//! The kernel: a block of points against a few queries, with the bound tested in registers.
//!
//! A point can be within `R` of a query only if `|q' - x'| <= rho + e_x`, where `rho = R + e_q`.
//! Squaring that, and putting in the bound on the key from [`super::code`], gives the test
//!
//! ```text
//! base + gain * scale * sum - 2 rho error <= rho^2 - offset        (Euclidean)
//! base + gain * scale * sum -       error <= rho   - offset        (other norms)
//! ```

use super::code::{BLOCK, MARGIN, Probe, Terms, Tier, WIDTH, accumulate};
use crate::base::simd::{
    Bytes, Simd, SimdBase, SimdFloat, SimdInt, SimdMask, SimdSplit, SimdWiden, bytes, each, f32x16,
    i32x16, outlined, u8x64, u32x16,
};
use crate::metric::Norm;
use crate::query::Refiner;

/// A block of coded points.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub tier: Tier,
    pub words: &'a [[i32; BLOCK]],
    pub terms: &'a Terms,
    /// How many lanes hold a point.
    pub len: usize,
    /// A bit for each point that any query may be given.
    pub kept: u64,
    /// The length of the cell's unit.
    pub unit_length: f64,
}

/// The two numbers of the test that depend on a query's limit.
#[derive(Clone, Copy, Default)]
pub struct Bar {
    slope: f32,
    height: f32,
}

impl Bar {
    /// For a limit in the cell's units.
    #[inline(always)]
    pub fn new(norm: Norm, probe: &Probe, limit: f64) -> Self {
        let rho = (limit as f32 + probe.error) * (1.0 + MARGIN);
        match norm {
            // An infinite slope would make NaN of the empty lanes, which would hide the others.
            Norm::Euclidean => {
                Self { slope: (2.0 * rho).min(f32::MAX), height: rho * rho - probe.offset }
            }
            _ => Self { slope: 1.0, height: rho - probe.offset },
        }
    }
}

/// The queries of a tile. The first three are indexed alike, by the numbers in `active`.
pub struct Probes<'a> {
    pub probes: &'a [Probe],
    pub bars: &'a [Bar],
    pub refiners: &'a mut [Refiner],
    pub active: &'a [usize],
}

/// Gives each query's refiner the points of `block` that pass, with their lower bounds.
/// Returns how many that was.
#[inline(always)]
pub fn screen<S: Simd>(simd: S, block: Block, queries: &mut Probes) -> usize {
    let with = |tier| {
        let mut block = block;
        block.tier = tier;
        block
    };
    match block.tier {
        Tier::Dot | Tier::Max if bytes::signed_range(simd).is_none() => {
            unreachable!("no byte codes at this level")
        }
        Tier::Dot => outlined!(simd, in_groups(simd, with(Tier::Dot), queries)),
        Tier::Max => outlined!(simd, in_groups(simd, with(Tier::Max), queries)),
        Tier::Float(Norm::Euclidean) => {
            outlined!(simd, in_groups(simd, with(Tier::Float(Norm::Euclidean)), queries))
        }
        Tier::Float(Norm::Manhattan) => {
            outlined!(simd, in_groups(simd, with(Tier::Float(Norm::Manhattan)), queries))
        }
        Tier::Float(Norm::Chebyshev) => {
            outlined!(simd, in_groups(simd, with(Tier::Float(Norm::Chebyshev)), queries))
        }
    }
}

/// Takes as many queries at a time as this level has registers for.
#[inline(always)]
fn in_groups<S: Simd>(simd: S, block: Block, queries: &mut Probes) -> usize {
    let (rest, passed) = match S::f32s::LEN {
        16 => groups_of::<S, 4, 6>(simd, block, queries.active, queries),
        8 => groups_of::<S, 1, 5>(simd, block, queries.active, queries),
        _ => groups_of::<S, 1, 3>(simd, block, queries.active, queries),
    };
    passed + groups_of::<S, 4, 1>(simd, block, rest, queries).1
}

/// Screens `V` vectors of points against `Q` queries at a time. Returns the queries left over.
#[inline(always)]
fn groups_of<'a, S: Simd, const V: usize, const Q: usize>(
    simd: S,
    block: Block,
    active: &'a [usize],
    queries: &mut Probes,
) -> (&'a [usize], usize) {
    let ((groups, rest), mut passed) = (active.as_chunks::<Q>(), 0);
    for group in groups {
        let probes = each!(Q, q => &queries.probes[group[q]]);
        for first in (0..block.len.min(BLOCK)).step_by(V * WIDTH) {
            let first = first.min(BLOCK - V * WIDTH);
            let sums = sums::<S, V, Q>(simd, block, first, probes);
            let [base, scale, error] = each!(3, i => {
                let values = [&block.terms.base, &block.terms.scale, &block.terms.error][i];
                each!(V, v => f32x16::from_slice(simd, &values[first + v * WIDTH..][..WIDTH]))
            });
            let keys = each!(Q, q => each!(V, v => match block.tier {
                Tier::Float(_) => sums[q][v].bitcast::<f32x16<S>>().mul_add(probes[q].gain, base[v]),
                _ => (sums[q][v].to_float::<f32x16<S>>() * scale[v]).mul_add(probes[q].gain, base[v]),
            }));
            let (mut passing, mut any) = ([0_u64; Q], 0);
            for q in 0..Q {
                let bar = queries.bars[group[q]];
                let tests = each!(V, v => error[v].mul_add(-bar.slope, keys[q][v]));
                let mut lowest = tests[0];
                for test in &tests[1..] {
                    lowest = lowest.min(*test);
                }
                passing[q] = lowest.simd_le(bar.height).to_bitmask();
                any |= u32::from(passing[q] != 0) << q;
            }
            for q in crate::base::simd::ones(any) {
                let query = group[q];
                let probe = (probes[q], queries.bars[query]);
                passed += admit(simd, &block, first, &keys[q], probe, &mut queries.refiners[query]);
            }
        }
    }
    (rest, passed)
}

#[inline(always)]
fn sums<S: Simd, const V: usize, const Q: usize>(
    simd: S,
    block: Block,
    first: usize,
    probes: [&Probe; Q],
) -> [[i32x16<S>; V]; Q] {
    let codes = each!(Q, q => &probes[q].words[..block.words.len()]);
    let mut sums = each!(Q, q => [i32x16::splat(simd, probes[q].start); V]);
    for (word, words) in block.words.iter().enumerate() {
        let points = each!(V, v => i32x16::from_slice(simd, &words[first + v * WIDTH..][..WIDTH]));
        for q in 0..Q {
            let query = i32x16::splat(simd, codes[q][word]);
            for v in 0..V {
                sums[q][v] = step(simd, block.tier, sums[q][v], points[v], query);
            }
        }
    }
    sums
}

/// Adds one word of each point and of the query to the sums.
#[inline(always)]
fn step<S: Simd>(
    simd: S,
    tier: Tier,
    sums: i32x16<S>,
    points: i32x16<S>,
    query: i32x16<S>,
) -> i32x16<S> {
    match tier {
        Tier::Dot => bytes::add_dots(simd, sums, points.to_bytes(), query.to_bytes()),
        Tier::Max => bytes::add_dots(
            simd,
            sums,
            points.to_bytes().max(query.to_bytes()),
            u8x64::splat(simd, 1),
        ),
        Tier::Float(norm) => accumulate(
            norm,
            sums.bitcast(),
            points.bitcast::<f32x16<S>>() - query.bitcast::<f32x16<S>>(),
        )
        .bitcast(),
    }
}

/// Works out the lower bounds of the points that pass, and hands them on.
#[inline(always)]
fn admit<S: Simd>(
    simd: S,
    block: &Block,
    first: usize,
    keys: &[f32x16<S>],
    (probe, bar): (&Probe, Bar),
    refiner: &mut Refiner,
) -> usize {
    let errors = |v: usize| &block.terms.error[first + v * WIDTH..][..WIDTH];
    let mut passing = 0;
    for (v, &keys) in keys.iter().enumerate() {
        let tests = f32x16::from_slice(simd, errors(v)).mul_add(-bar.slope, keys);
        passing |= tests.simd_le(bar.height).to_bitmask() << (v * WIDTH);
    }
    passing &= block.kept >> first;
    let count = passing.count_ones() as usize;
    while passing != 0 {
        let v = passing.trailing_zeros() as usize / WIDTH;
        let wanted = (passing >> (v * WIDTH)) as u16;
        passing ^= u64::from(wanted) << (v * WIDTH);
        let (error, key) = (f32x16::from_slice(simd, errors(v)), keys[v] + probe.offset);
        let length = if block.tier.norm() == Norm::Euclidean {
            error.mul_add(error, key).max(0.0).sqrt()
        } else {
            key
        };
        let (low, high) = (length * (1.0 - MARGIN) - (error + probe.error)).max(0.0).widen();
        let rows =
            u32x16::from_slice(simd, &block.terms.rows[first + v * WIDTH..][..WIDTH]).split();
        refiner.pending.push(simd, low * block.unit_length, rows.0, wanted as u8);
        refiner.pending.push(simd, high * block.unit_length, rows.1, (wanted >> 8) as u8);
    }
    count
}
