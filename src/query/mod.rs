//! Collectors: what a search keeps of the points that it meets.
//!
//! Every index drives the same collectors, so a new kind of query is a new collector. They know
//! points by *position*: the place among all stored points, which ascends with the id.

pub mod answer;
mod candidates;
mod count;
mod density;
mod filter;
mod nearest;
mod network;
mod refine;
mod sort;
mod within;

pub use candidates::Candidates;
pub use count::{Count, Histogram, Tally};
pub use density::{Density, Kernel, KernelSum};
pub use filter::Filter;
pub use nearest::{Nearest, Table};
pub use network::Network;
pub use refine::{Refiner, Source};
pub use within::{Flat, Lists, Sink, UNCOUNTED_ENTRIES, Within, charge};

use std::sync::atomic::AtomicU64;

use crate::Result;
use crate::base::error::ensure;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, each, first_lanes, u32x8};
use crate::metric::Scale;

/// Gathers the answer to one query at a time. Each task of a search works with clones.
pub trait Collector: Clone + Send + Sync {
    /// Whether [`Collector::limit`] falls as points arrive, so that near ones should come first.
    const NARROWS: bool;
    /// Whether [`Collector::absorb`] can succeed.
    const ABSORBS: bool = false;

    /// Starts on a query.
    fn begin(&mut self, query: usize);

    /// The largest key that is still of interest.
    fn limit(&self) -> f64;

    /// Takes the `wanted` lanes, whose keys were within the limit when it was last asked for.
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8);

    /// As [`Collector::offer`], for several vectors.
    #[inline(always)]
    fn offer_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: &[F64s<S>; N],
        positions: [u32x8<S>; N],
        wanted: [u8; N],
    ) {
        for i in 0..N {
            self.offer(simd, keys[i], positions[i], wanted[i]);
        }
    }

    /// Brings the limit up to date after some offers.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, _simd: S) {}

    /// Takes a group without its keys, if it is enough to know that those lie between `near` and
    /// `far`, which is within the limit.
    #[inline(always)]
    fn absorb(&mut self, _near: f64, _far: f64, _group: Group) -> bool {
        false
    }

    /// Whether it has use for [`Group::memo`].
    #[inline(always)]
    fn wants_memos(&self) -> bool {
        false
    }

    /// Takes what a clone has gathered for the same query from other points.
    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self);

    /// Writes the answer.
    fn finish<S: Simd>(&mut self, simd: S);

    /// Where the answers go, if they are the k nearest points.
    fn table(&self) -> Option<&Table<'_>> {
        None
    }

    /// The most points that an answer can hold.
    #[inline(always)]
    fn quota(&self) -> usize {
        self.table().map_or(usize::MAX, |table| table.k)
    }
}

/// The points at `base + row`.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub rows: &'a [u32],
    pub base: u32,
    /// Starts as 0, and is the same whenever a search meets this group.
    pub memo: Option<&'a AtomicU64>,
}

/// A number that is the same for all queries, or one for each.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum PerQuery<'a> {
    Same(f64),
    Each(&'a [f64]),
}

impl<'a> PerQuery<'a> {
    /// No limit on any distance.
    pub const UNBOUNDED: Self = Self::Same(f64::INFINITY);

    /// Refuses the argument called `name` unless it gives a distance for each of `count` queries.
    #[inline]
    pub(crate) fn check(&self, name: &str, count: usize) -> Result<()> {
        let values = match self {
            Self::Same(value) => std::slice::from_ref(value),
            Self::Each(values) => {
                ensure!(
                    values.len() == count,
                    "{name} must be a number or one for each of the {count} queries, not {}",
                    values.len()
                );
                values
            }
        };
        for value in values {
            ensure!(*value >= 0.0, "{name} must be at least 0, not {value:?}");
        }
        Ok(())
    }

    /// The largest key within each distance.
    #[inline]
    pub(crate) fn limits(self, scale: Scale) -> Limits<'a> {
        match self {
            Self::Same(f64::INFINITY) => Limits { scale, each: &[], same: f64::INFINITY },
            Self::Same(distance) => Limits { scale, each: &[], same: scale.limit(distance) },
            Self::Each(each) => Limits { scale, each, same: 0.0 },
        }
    }
}

/// The largest key of interest to each query.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub scale: Scale,
    /// The distance of each query, or nothing if all have the `same` limit.
    each: &'a [f64],
    same: f64,
}

impl Limits<'_> {
    #[inline(always)]
    fn get(&self, query: usize) -> f64 {
        self.each.get(query).map_or(self.same, |&distance| self.scale.limit(distance))
    }
}

/// The weight at each position, or `None` if there are no `weights`.
#[inline(always)]
fn weights_at<S: Simd>(simd: S, weights: &[f64], positions: u32x8<S>) -> Option<F64s<S>> {
    if weights.is_empty() {
        return None;
    }
    Some(F64s::load_array(
        simd,
        each!(LANES, lane => weights.get(positions[lane] as usize).copied().unwrap_or(0.0)),
    ))
}

/// Offers identical points, whose rows ascend, without looking at more than can be kept.
#[inline(always)]
pub fn offer_copies<S: Simd, C: Collector>(
    simd: S,
    collector: &mut C,
    key: f64,
    group: Group,
    (filter, query): (&Filter, usize),
) {
    let within = key <= collector.limit();
    if !within || filter.is_open() && collector.absorb(key, key, group) {
        return;
    }
    let mut offered = 0;
    for part in group.rows.chunks(LANES) {
        let mut positions = u32x8::splat(simd, 0);
        positions.iter_mut().zip(part).for_each(|(position, row)| *position = group.base + row);
        let wanted = filter.of_points(query, positions, first_lanes(part.len()));
        collector.offer(simd, F64s::splat(simd, key), positions, wanted);
        offered += wanted.count_ones() as usize;
        if offered >= collector.quota() {
            break;
        }
    }
    collector.settle(simd);
}

/// Calls `search` for each of `count` queries, or `only` some, each of which takes about `steps`.
pub fn search_each<W>(
    (count, only): (usize, Option<&[u32]>),
    steps: usize,
    workspace: impl Fn() -> W + Sync,
    run: &Run,
    search: impl Fn(&mut W, usize) -> Result<()> + Sync,
) -> Result<()> {
    const STEPS_PER_TASK: usize = 1 << 18;
    let count = only.map_or(count, <[u32]>::len);
    run.plan(count);
    run.for_each_with(
        ranges(count, STEPS_PER_TASK.div_ceil(steps)),
        workspace,
        |workspace, mut task| {
            run.advance(task.len());
            task.try_for_each(|at| search(workspace, only.map_or(at, |only| only[at] as usize)))
        },
    )
}
