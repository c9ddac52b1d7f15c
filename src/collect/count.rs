//! Counting points within a radius, for each query or over many radii at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Collector, PerQuery};
use crate::metric::Scale;
use crate::simd::{F64s, Select, Simd, SimdBase, bits, mask, u32x8};

/// The number of points within each query's radius.
#[derive(Clone)]
pub struct Count<'a> {
    radii: PerQuery<'a>,
    scale: Scale,
    counts: &'a [AtomicUsize],
    query: usize,
    limit: f64,
    count: usize,
}

impl<'a> Count<'a> {
    pub fn new(radii: PerQuery<'a>, scale: Scale, counts: &'a [AtomicUsize]) -> Self {
        Self { radii, scale, counts, query: 0, limit: 0.0, count: 0 }
    }
}

impl Collector for Count<'_> {
    const NARROWS: bool = false;
    const ABSORBS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        (self.query, self.limit, self.count) = (query, self.scale.limit(self.radii.get(query)), 0);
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
    fn absorb(&mut self, _near: f64, _far: f64, rows: &[u32], _base: u32) -> bool {
        self.count += rows.len();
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

/// A histogram of the keys of all pairs of a query and a point.
#[derive(Clone)]
pub struct Tally<'a> {
    /// The largest key of each bin, ascending. There is at least one.
    edges: &'a [f64],
    totals: &'a [AtomicUsize],
    bins: Vec<usize>,
}

impl<'a> Tally<'a> {
    pub fn new(edges: &'a [f64], totals: &'a [AtomicUsize]) -> Self {
        Self { edges, totals, bins: vec![0; edges.len()] }
    }

    #[inline(always)]
    fn bin(&self, key: f64) -> usize {
        self.edges.partition_point(|&edge| edge < key)
    }
}

impl Collector for Tally<'_> {
    const NARROWS: bool = false;
    const ABSORBS: bool = true;

    fn begin(&mut self, _query: usize) {}

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.edges[self.edges.len() - 1]
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, _: u32x8<S>, mut wanted: u8) {
        if wanted == 0 {
            return;
        }
        let first = self.bin(mask(simd, wanted).select(keys, F64s::splat(simd, f64::INFINITY)).reduce_min());
        for (bin, &edge) in self.bins[first..].iter_mut().zip(&self.edges[first..]) {
            let inside = wanted & bits(keys.simd_le(edge));
            *bin += inside.count_ones() as usize;
            wanted &= !inside;
            if wanted == 0 {
                break;
            }
        }
    }

    #[inline(always)]
    fn absorb(&mut self, near: f64, far: f64, rows: &[u32], _base: u32) -> bool {
        let bin = self.bin(near);
        let fits = self.edges.get(bin).is_some_and(|&edge| far <= edge);
        if fits {
            self.bins[bin] += rows.len();
        }
        fits
    }

    // Each clone adds its own bins to the totals when it is dropped.
    fn merge<S: Simd>(&mut self, _: S, _: &mut Self) {}

    fn finish<S: Simd>(&mut self, _: S) {}
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        for (total, &count) in self.totals.iter().zip(&self.bins) {
            total.fetch_add(count, Relaxed);
        }
    }
}
