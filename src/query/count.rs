//! Counting points within a radius, for each query or over many radii at once.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Collector, Limits, PerQuery, Searcher, WholeNode, key_limit, weights_at};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::{self, shared};
use crate::base::pool::{Run, lock};
use crate::base::simd::{F64s, Select, Simd, SimdBase, bits, mask, u32x8};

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
        (self.query, self.limit, self.count) = (query, self.limits.get(query), 0);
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
    fn absorb(&mut self, _near: f64, _far: f64, group: WholeNode) -> bool {
        self.count += group.rows.len();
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

/// For each of the ascending `radii`, the weight of the pairs within it and not within the last.
///
/// Weights go by query and by position, and are empty if all are 1.
pub fn histogram(
    searcher: &impl Searcher,
    radii: &[f64],
    weights: [&[f64]; 2],
    run: &Run,
) -> Result<Vec<f64>> {
    PerQuery::Each(radii).check("r", radii.len())?;
    ensure!(radii.is_sorted(), "r must be in ascending order");
    let edges = radii.iter().map(|&radius| key_limit(searcher.scale(), radius)).collect();
    let histogram = Histogram { edges, weights, totals: Mutex::new(vec![0.0; radii.len()]) };
    if !radii.is_empty() {
        searcher.search(None, &Tally::new(&histogram), run)?;
    }
    Ok(std::mem::take(&mut lock(&histogram.totals)))
}

/// What is asked of a histogram of the keys of all pairs of a query and a point.
pub struct Histogram<'a> {
    /// The largest key of each bin, ascending. There is at least one.
    pub edges: Vec<f64>,
    /// By query and by position. Empty if all are 1.
    pub weights: [&'a [f64]; 2],
    pub totals: Mutex<Vec<f64>>,
}

#[derive(Clone)]
pub struct Tally<'a> {
    histogram: &'a Histogram<'a>,
    query_weight: f64,
    bins: Vec<f64>,
}

impl<'a> Tally<'a> {
    pub fn new(histogram: &'a Histogram<'a>) -> Self {
        Self { histogram, query_weight: 1.0, bins: vec![0.0; histogram.edges.len()] }
    }

    #[inline(always)]
    fn weight_of(&self, WholeNode { rows, base, memo }: WholeNode) -> f64 {
        let weights = self.histogram.weights[1];
        // A memo holds the inverted bits, so that a weight of 0 is remembered too.
        match memo.map_or(0, |memo| memo.load(Relaxed)) {
            _ if weights.is_empty() => rows.len() as f64,
            0 => {
                let weight: f64 = rows.iter().map(|row| weights[(base + row) as usize]).sum();
                memo.inspect(|memo| memo.store(!weight.to_bits(), Relaxed));
                weight
            }
            remembered => f64::from_bits(!remembered),
        }
    }

    #[inline(always)]
    fn bin(&self, key: f64) -> usize {
        self.histogram.edges.partition_point(|&edge| edge < key)
    }
}

impl Collector for Tally<'_> {
    const NARROWS: bool = false;
    const ABSORBS: bool = true;

    fn begin(&mut self, query: usize) {
        self.query_weight = self.histogram.weights[0].get(query).copied().unwrap_or(1.0);
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.histogram.edges[self.bins.len() - 1]
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, mut wanted: u8) {
        if wanted == 0 {
            return;
        }
        let (weights, zero) =
            (weights_at(simd, self.histogram.weights[1], positions), F64s::splat(simd, 0.0));
        let first = self.bin(mask(simd, wanted).select(keys, zero + f64::INFINITY).reduce_min());
        for (bin, &edge) in self.bins[first..].iter_mut().zip(&self.histogram.edges[first..]) {
            let inside = wanted & bits(keys.simd_le(edge));
            *bin += self.query_weight
                * match weights {
                    Some(weights) => mask(simd, inside).select(weights, zero).reduce_sum(),
                    None => inside.count_ones().into(),
                };
            wanted &= !inside;
            if wanted == 0 {
                break;
            }
        }
    }

    #[inline(always)]
    fn absorb(&mut self, near: f64, far: f64, group: WholeNode) -> bool {
        let bin = self.bin(near);
        let fits = self.histogram.edges.get(bin).is_some_and(|&edge| far <= edge);
        if fits {
            self.bins[bin] += self.query_weight * self.weight_of(group);
        }
        fits
    }

    fn wants_memos(&self) -> bool {
        !self.histogram.weights[1].is_empty()
    }

    // Each clone adds its own bins to the totals when it is dropped.
    fn merge<S: Simd>(&mut self, _: S, _: &mut Self) {}

    fn finish<S: Simd>(&mut self, _: S) {}
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        lock(&self.histogram.totals)
            .iter_mut()
            .zip(&self.bins)
            .for_each(|(total, bin)| *total += bin);
    }
}
