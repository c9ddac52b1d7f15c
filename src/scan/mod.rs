//! Answering a batch of queries by scanning.
//!
//! A *tile* of queries passes over the points together, so that each block is fetched once for
//! all of them. Working memory grows with the tile, never with queries times points.

pub mod bits;
pub mod build;
pub mod density;
pub mod incomplete;
pub mod matrix;
mod plain;
pub mod screen;
mod screened;
pub mod sparse;

use crate::Result;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{Simd, dispatch};
use crate::metric::{Metric, Padded};
use crate::query::{Collector, Filter};
use crate::scan::build::Scan;
use crate::scan::screen::Reader;

/// One scan of a search.
pub struct Member<'a> {
    pub scan: &'a Scan,
    pub points: Points<'a>,
    /// The position of row 0.
    pub base: u32,
}

/// Scans that are searched as one. The first is the largest.
pub struct Scans<'a> {
    pub members: &'a [Member<'a>],
    pub metric: &'a Metric,
    pub filter: Filter<'a>,
}

/// One of `count` equal shares of the points.
#[derive(Clone, Copy)]
struct Share {
    number: usize,
    count: usize,
}

impl Share {
    fn of(self, range: std::ops::Range<usize>) -> std::ops::Range<usize> {
        let edge = |number| range.start + range.len() * number / self.count;
        edge(self.number)..edge(self.number + 1)
    }
}

/// Some queries, and what is known of each.
struct Tile<'a, C> {
    queries: &'a [u32],
    prepared: Vec<Padded>,
    collectors: Vec<C>,
    share: Share,
}

impl Scans<'_> {
    /// Answers every query, or `only` some.
    pub fn search<C: Collector>(
        &self,
        queries: Points,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        /// Fills whole groups of the kernel at every level.
        const GROUP: usize = 30;
        const LARGEST_TILE: usize = 8 * GROUP;
        /// Coordinates to compare that are worth waking a thread for.
        const WORTH_A_THREAD: usize = 1 << 21;

        let mut batch = only.map_or_else(|| (0..queries.len() as u32).collect(), <[u32]>::to_vec);
        let screened = self.metric.space().is_some();
        let per_query = self.members.first().map_or(0, |first| first.points.len())
            * (queries.dim + 16)
            * if screened { 1 } else { 16 };
        let threads =
            (batch.len().saturating_mul(per_query) / WORTH_A_THREAD).clamp(1, run.threads);
        run.plan(batch.len());
        if threads > 1 && batch.len() < GROUP.min(6 * threads) {
            // So few queries are limited by memory traffic, which sharing the points divides.
            let shares = (0..threads).map(|number| Share { number, count: threads });
            let tiles =
                run.map(shares, |share| Ok(self.pass(queries, &batch, share, collector, run)))?;
            self.finish(tiles, run);
            return run.outcome();
        }

        self.order(queries, &mut batch, run)?;
        let wanted = collector.table().map_or(0, |table| table.k);
        let fits_cache = ((1 << 19) / (queries.dim + 32 * wanted)).clamp(6, LARGEST_TILE);
        let tiles = batch.len().div_ceil(fits_cache).next_multiple_of(threads).max(1);
        let size = batch.len().div_ceil(tiles).max(1);
        let size = if size > 2 * GROUP { size / GROUP * GROUP } else { size };
        run.for_each(batch.chunks(size), |tile| {
            self.finish(
                vec![self.pass(queries, tile, Share { number: 0, count: 1 }, collector, run)],
                run,
            );
            Ok(())
        })
    }

    /// Puts the queries of each cell together.
    fn order(&self, queries: Points, batch: &mut [u32], run: &Run) -> Result<()> {
        let cells = self.members.first().map_or(&[][..], |first| &first.scan.cells);
        let Some(space) = self.metric.space().filter(|_| cells.len() > 1) else { return Ok(()) };
        run.for_each(batch.chunks_mut(1 << 12), |part| {
            let mut reader = Reader::new(self.metric, queries);
            part.sort_by_cached_key(|&query| {
                dispatch!(run.level, simd => crate::scan::screen::nearest_cell(simd, space.norm, cells, reader.read(simd, query as usize)))
            });
            Ok(())
        })
    }

    fn pass<'a, C: Collector>(
        &self,
        points: Points,
        queries: &'a [u32],
        share: Share,
        collector: &C,
        run: &Run,
    ) -> Tile<'a, C> {
        let prepared = vec![Padded::new(points.dim); queries.len()];
        let mut tile =
            Tile { queries, prepared, collectors: vec![collector.clone(); queries.len()], share };
        dispatch!(run.level, simd => {
            for ((&query, prepared), collector) in queries.iter().zip(&mut tile.prepared).zip(&mut tile.collectors) {
                self.metric.prepare(simd, points, query as usize, prepared);
                collector.begin(query as usize);
            }
            for member in self.members {
                self.scan(simd, member, &mut tile, run);
            }
        });
        tile
    }

    #[inline(always)]
    fn scan<S: Simd, C: Collector>(&self, simd: S, member: &Member, tile: &mut Tile<C>, run: &Run) {
        let can_screen =
            member.scan.codes.is_some() || tile.queries.len() >= screened::FEWEST_FOR_FLOATS;
        match self.metric.space().filter(|space| can_screen && space.periods.is_empty()) {
            Some(space) => screened::scan(simd, self, (member, space), tile, run)
                .unwrap_or_else(|error| run.fail(error)),
            None => plain::scan(simd, self, member, tile, run),
        }
    }

    /// Writes the answers of one tile, from its passes over each share of the points.
    fn finish<C: Collector>(&self, mut passes: Vec<Tile<C>>, run: &Run) {
        let Some((first, rest)) = passes.split_first_mut() else { return };
        dispatch!(run.level, simd => for (at, collector) in first.collectors.iter_mut().enumerate() {
            for other in &mut *rest {
                collector.merge(simd, &mut other.collectors[at]);
            }
            collector.finish(simd);
        });
        run.advance(first.queries.len());
    }
}
