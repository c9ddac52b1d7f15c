//! The k nearest points of each query.
//!
//! A heap would mispredict a branch for every point. So points are appended to a list, a vector
//! at a time. When the list has grown by a fraction of k, a bound on its k-th key becomes the
//! limit, and what lies beyond is dropped. Only the final list is sorted.

use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};

use super::sort::Sorter;
use super::{Candidates, Collector, Kth, Limits, NOTHING, PerQuery, Searcher};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{F64s, Simd, each, outlined, prefetch, u32x8};
use crate::metric::{SHARED_ROOT, Scale};
use crate::tuning::index::{growth_between_selections, most_tied_candidates};

/// The k nearest points of each query in turn, by (distance, id).
#[derive(Debug, PartialEq)]
#[expect(missing_docs)]
pub struct Neighbours {
    pub ids: Vec<isize>,
    pub distances: Vec<f64>,
}

/// Refuses a `k` that `len` points cannot fill. With `leaves_one_out`, a query is one of them.
#[inline]
pub fn check_k(k: usize, len: usize, leaves_one_out: bool) -> Result<()> {
    ensure!(k > 0, "k must be at least 1, not 0");
    ensure!(
        k <= len,
        "k must be less than or equal to the number of training points, {len}, not {k}"
    );
    ensure!(
        k < len || !leaves_one_out,
        "k must be less than the number of points, {len}, when each leaves itself out"
    );
    Ok(())
}

/// The positions and the distances of the `k` nearest points within `max_distance`.
#[inline]
pub fn nearest(
    searcher: &impl Searcher,
    k: usize,
    max_distance: PerQuery,
    run: &Run,
) -> Result<Neighbours> {
    max_distance.check("max_distance", searcher.queries())?;
    let mut nearest = Neighbours::zeroed(searcher.queries(), k)?;
    searcher.search_nearest(None, &nearest.table(searcher, k, max_distance), run)?;
    Ok(nearest)
}

impl Neighbours {
    /// Room for `k` neighbours of each query.
    #[inline]
    pub(crate) fn zeroed(queries: usize, k: usize) -> Result<Self> {
        let len = queries.saturating_mul(k);
        Ok(Self { ids: memory::zeroed(len)?, distances: memory::zeroed(len)? })
    }

    /// These arrays, for the threads of `searcher` to write positions and distances to.
    #[inline]
    pub(crate) fn table<'a>(
        &'a mut self,
        searcher: &impl Searcher,
        k: usize,
        max_distance: PerQuery<'a>,
    ) -> Table<'a> {
        Table {
            k,
            scale: searcher.scale(),
            limits: max_distance.limits(searcher.scale()),
            missing: searcher.positions() as u32,
            distances: memory::shared(&mut self.distances),
            positions: memory::shared(&mut self.ids),
        }
    }
}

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
    /// The largest key that `query` may be given. Answers will be written soon, so it also
    /// fetches their places.
    #[inline(always)]
    pub fn begin(&self, query: usize) -> f64 {
        let places = self.row(query);
        prefetch(places.distances);
        prefetch(places.positions);
        self.limits.get(query)
    }

    /// Where the answer to `query` goes.
    #[inline(always)]
    pub fn row(&self, query: usize) -> Places<'a> {
        let start = query * self.k;
        Places {
            distances: &self.distances[start..][..self.k],
            positions: &self.positions[start..][..self.k],
        }
    }

    /// Writes the first k of the (distance, position) in `nearest`, and marks any places left.
    #[inline(always)]
    pub fn write(&self, query: usize, mut nearest: impl Iterator<Item = (f64, u32)>) {
        let places = self.row(query);
        for rank in 0..self.k {
            let (distance, position) = nearest.next().unwrap_or((f64::INFINITY, self.missing));
            places.set(rank, distance, position);
        }
    }
}

/// The k places of one query's answer.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    distances: &'a [AtomicU64],
    positions: &'a [AtomicIsize],
}

impl Places<'_> {
    #[inline(always)]
    pub fn set(&self, rank: usize, distance: f64, position: u32) {
        self.distances[rank].store(distance.to_bits(), Relaxed);
        self.positions[rank].store(position as isize, Relaxed);
    }
}

/// The collector of the k nearest points.
#[derive(Clone)]
pub struct Nearest<'a> {
    table: &'a Table<'a>,
    run: &'a Run<'a>,
    query: usize,
    limit: f64,
    kth: Kth,
    /// Holds the k nearest of the points so far, among others.
    found: Candidates,
    /// The length of `found` at which to select again.
    select_at: usize,
    sorter: Sorter,
}

impl<'a> Nearest<'a> {
    pub fn new(table: &'a Table<'a>, run: &'a Run) -> Self {
        Self {
            table,
            run,
            query: 0,
            limit: NOTHING,
            kth: Kth::UNKNOWN,
            found: Candidates::default(),
            select_at: 0,
            sorter: Sorter::default(),
        }
    }

    /// Lowers the limit to about the k-th key, and drops the points beyond it.
    #[inline(always)]
    fn select<S: Simd>(&mut self, simd: S) {
        let k = self.table.k;
        let bound = self.found.bound_of_smallest(simd, k);
        self.lower_limit(bound);
        self.found.retain(simd, self.limit);
        if self.found.len() > most_tied_candidates(k) {
            self.break_ties();
        }
        self.select_at = k.max(self.found.len()) + growth_between_selections(k);
    }

    /// Takes note that k points have keys of at most `bound`.
    #[inline(always)]
    fn lower_limit(&mut self, mut bound: f64) {
        if self.table.scale == Scale::Squared {
            // A slightly larger key may have the same root, and win by its position.
            bound = f64::from_bits(bound.to_bits() + SHARED_ROOT);
        }
        if bound < self.limit {
            self.limit = bound;
        }
    }

    /// Keeps exactly k points, and from now on turns away those that tie and come later.
    fn break_ties(&mut self) {
        match self.sorter.keep_nearest(&mut self.found, self.table.k, self.table.scale) {
            Ok(kth) => {
                self.kth = kth;
                self.lower_limit(kth.key);
            }
            Err(error) => {
                self.run.fail(error);
                self.limit = NOTHING;
            }
        }
    }

    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S) -> Result<()> {
        self.found.intact()?;
        let scale = self.table.scale;
        let positions = self.found.points();
        if let (&[key], &[position]) = (self.found.keys(), positions) {
            self.table.write(self.query, std::iter::once((scale.distance(key), position)));
            return Ok(());
        }
        let sorted = self.sorter.sort(simd, &self.found, scale)?;
        let nearest = sorted.entries().map(|(index, distance)| (distance, positions[index]));
        self.table.write(self.query, nearest);
        Ok(())
    }
}

impl Collector for Nearest<'_> {
    const NARROWS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        self.query = query;
        self.limit = self.table.begin(query);
        self.kth = Kth::UNKNOWN;
        self.select_at = self.table.k;
        self.found.clear();
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, mut wanted: u8) {
        if self.kth.is_known() {
            wanted &= !self.kth.beaten(keys, positions);
            if wanted == 0 {
                return;
            }
        }
        self.found.push(simd, keys, positions, wanted);
    }

    #[inline(always)]
    fn offer_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: &[F64s<S>; N],
        positions: [u32x8<S>; N],
        mut wanted: [u8; N],
    ) {
        if self.kth.is_known() {
            wanted = each!(N, i => wanted[i] & !self.kth.beaten(keys[i], positions[i]));
        }
        self.found.push_all(simd, Some(keys), positions, wanted);
    }

    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S) {
        if self.found.len() >= self.select_at {
            outlined!(simd, self.select(simd));
        }
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self) {
        self.found.append(simd, &other.found);
        self.settle(simd);
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S) {
        outlined!(simd, self.write(simd).unwrap_or_else(|error| self.run.fail(error)));
    }

    #[inline(always)]
    fn quota(&self) -> usize {
        self.table.k
    }

    #[inline(always)]
    fn kth(&self) -> Kth {
        self.kth
    }
}
