//! Counting points within a radius, for each query or over many radii at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Collector, Limits, PerQuery, Searcher, WholeNode, key_limit};
use crate::Result;
use crate::base::memory::{self, shared};
use crate::base::pool::Run;
use crate::base::simd::{F64s, Simd, ones, u32x8};

/// The number of points within each query's radius.
pub fn count(searcher: &impl Searcher, radii: PerQuery, run: &Run) -> Result<Vec<usize>> {
    radii.check("r", searcher.queries())?;
    let mut counts = memory::zeroed(searcher.queries())?;
    searcher.search(None, &Count::new(radii.limits(searcher.scale()), shared(&mut counts)), run)?;
    Ok(counts)
}

/// The collector of [`count`].
#[derive(Clone)]
pub struct Count<'a> {
    limits: Limits<'a>,
    counts: &'a [AtomicUsize],
    query: usize,
    limit: f64,
    count: usize,
}

impl<'a> Count<'a> {
    pub fn new(limits: Limits<'a>, counts: &'a [AtomicUsize]) -> Self {
        Self { limits, counts, query: 0, limit: 0.0, count: 0 }
    }
}

impl Collector for Count<'_> {
    const NARROWS: bool = false;
    const ABSORBS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        self.query = query;
        self.limit = self.limits.get(query);
        self.count = 0;
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, _: S, _: F64s<S>, _: u32x8<S>, wanted: u8) {
        self.count += wanted.count_ones() as usize;
    }

    #[inline(always)]
    fn absorb(&mut self, _near: f64, _far: f64, node: WholeNode) -> bool {
        self.absorb_count(node.rows.len())
    }

    #[inline(always)]
    fn absorb_count(&mut self, count: usize) -> bool {
        self.count += count;
        true
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, _: S, other: &mut Self) {
        self.count += other.count;
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, _: S) {
        self.counts[self.query].store(self.count, Relaxed);
    }
}

/// For each of the ascending `radii`, the pairs of a query and a point that are within it and not
/// within the one before. There must be at least one radius.
///
/// This measures every pair within the largest. A tree has a quicker way of its own.
pub fn histogram(searcher: &impl Searcher, radii: &[f64], run: &Run) -> Result<Vec<usize>> {
    let limits = radii.iter().map(|&radius| key_limit(searcher.scale(), radius));
    let limits = memory::collect(radii.len(), limits)?;
    let mut totals = memory::zeroed(radii.len())?;
    let collector =
        Histogram { limits: &limits, totals: shared(&mut totals), bins: Vec::new(), run };
    searcher.search(None, &collector, run)?;
    Ok(totals)
}

/// The collector of [`histogram`].
#[derive(Clone)]
struct Histogram<'a> {
    /// The largest key of each bin.
    limits: &'a [f64],
    totals: &'a [AtomicUsize],
    /// The counts of the present query. Empty until the first.
    bins: Vec<usize>,
    run: &'a Run<'a>,
}

impl Collector for Histogram<'_> {
    const NARROWS: bool = false;

    fn begin(&mut self, _query: usize) {
        self.bins.fill(0);
        if self.bins.is_empty() {
            match memory::zeroed(self.limits.len()) {
                Ok(bins) => self.bins = bins,
                Err(error) => self.run.fail(error),
            }
        }
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limits[self.limits.len() - 1]
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, _: S, keys: F64s<S>, _: u32x8<S>, wanted: u8) {
        for lane in ones(wanted) {
            let bin = self.limits.partition_point(|&limit| limit < keys[lane]);
            if let Some(count) = self.bins.get_mut(bin) {
                *count += 1;
            }
        }
    }

    fn merge<S: Simd>(&mut self, _: S, other: &mut Self) {
        for (count, other) in self.bins.iter_mut().zip(&other.bins) {
            *count += other;
        }
    }

    fn finish<S: Simd>(&mut self, _: S) {
        for (total, &count) in self.totals.iter().zip(&self.bins) {
            if count > 0 {
                total.fetch_add(count, Relaxed);
            }
        }
    }
}
