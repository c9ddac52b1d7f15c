//! The k nearest points of one query: a list, a threshold and an occasional selection.

use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};

use super::sort::Sorter;
use super::{Candidates, Collector, Limits, PerQuery};
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{F64s, Simd, outlined, prefetch, u32x8};
use crate::metric::{SHARED_ROOT, Scale};

/// What is asked of a search for the k nearest, and the arrays that take its answers.
pub struct Table<'a> {
    pub k: usize,
    pub scale: Scale,
    limits: Limits<'a>,
    /// The position that marks an unfilled place.
    pub missing: u32,
    distances: &'a [AtomicU64],
    positions: &'a [AtomicIsize],
}

impl<'a> Table<'a> {
    pub fn new(
        (k, max_distance): (usize, PerQuery<'a>),
        scale: Scale,
        missing: u32,
        (distances, positions): (&'a mut [f64], &'a mut [isize]),
    ) -> Self {
        let (distances, positions) = (memory::shared(distances), memory::shared(positions));
        Self { k, scale, limits: max_distance.limits(scale), missing, distances, positions }
    }

    /// The largest key that `query` may be given. Answers will be written soon, so it also
    /// fetches their place.
    #[inline(always)]
    pub fn begin(&self, query: usize) -> f64 {
        let Row { distances, positions } = self.row(query);
        prefetch(distances);
        prefetch(positions);
        self.limits.get(query)
    }

    #[inline(always)]
    pub fn row(&self, query: usize) -> Row<'a> {
        let (start, k) = (query * self.k, self.k);
        Row { distances: &self.distances[start..][..k], positions: &self.positions[start..][..k] }
    }

    /// Writes the first k of `nearest`, and marks any places that are left.
    #[inline(always)]
    pub fn write(&self, query: usize, mut nearest: impl Iterator<Item = (f64, u32)>) {
        let row = self.row(query);
        for rank in 0..self.k {
            let (distance, position) = nearest.next().unwrap_or((f64::INFINITY, self.missing));
            row.set(rank, distance, position);
        }
    }
}

/// The k places of one query's answer.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    distances: &'a [AtomicU64],
    positions: &'a [AtomicIsize],
}

impl Row<'_> {
    #[inline(always)]
    pub fn set(&self, rank: usize, distance: f64, position: u32) {
        self.distances[rank].store(distance.to_bits(), Relaxed);
        self.positions[rank].store(position as isize, Relaxed);
    }
}

#[derive(Clone)]
pub struct Nearest<'a> {
    table: &'a Table<'a>,
    run: &'a Run<'a>,
    query: usize,
    limit: f64,
    found: Candidates,
    /// The length of `found` at which to select again.
    crowded: usize,
    sorter: Sorter,
}

impl<'a> Nearest<'a> {
    pub fn new(table: &'a Table<'a>, run: &'a Run) -> Self {
        let (found, sorter) = Default::default();
        Self { table, run, query: 0, limit: 0.0, found, crowded: 0, sorter }
    }

    #[inline(always)]
    fn narrow<S: Simd>(&mut self, simd: S) {
        let k = self.table.k;
        let bound = f64::from_bits(
            self.found.bound_of_smallest(simd, k).to_bits().wrapping_add(SHARED_ROOT),
        );
        if bound < self.limit {
            self.limit = bound;
        }
        self.found.retain(simd, self.limit);
        if self.found.len() > 2 * k + 16 {
            outlined!(simd, self.break_ties(simd));
        }
        self.crowded = self.found.len() + 1 + k / 4;
    }

    #[inline(always)]
    fn break_ties<S: Simd>(&mut self, simd: S) {
        let sorted = self.sorter.sort(simd, &self.found, self.table.scale);
        self.found.keep(sorted.entries().take(self.table.k).map(|(index, _)| index));
    }
}

impl Collector for Nearest<'_> {
    const NARROWS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        (self.query, self.limit, self.crowded) = (query, self.table.begin(query), self.table.k);
        self.found.clear();
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8) {
        self.found.push(simd, keys, positions, wanted);
    }

    #[inline(always)]
    fn offer_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: &[F64s<S>; N],
        positions: [u32x8<S>; N],
        wanted: [u8; N],
    ) {
        self.found.push_all(simd, Some(keys), positions, wanted);
    }

    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S) {
        if self.found.len() >= self.crowded {
            outlined!(simd, self.narrow(simd));
        }
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self) {
        self.found.append(simd, &other.found);
        self.settle(simd);
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S) {
        outlined!(simd, {
            self.found.intact().unwrap_or_else(|error| self.run.fail(error));
            let (table, positions) = (self.table, self.found.points());
            if let ([key], [position]) = (self.found.keys(), positions) {
                return table
                    .write(self.query, [(table.scale.distance(*key), *position)].into_iter());
            }
            let sorted = self.sorter.sort(simd, &self.found, table.scale);
            table.write(
                self.query,
                sorted.entries().map(|(index, distance)| (distance, positions[index])),
            );
        });
    }

    #[inline(always)]
    fn table(&self) -> Option<&Table<'_>> {
        Some(self.table)
    }
}
