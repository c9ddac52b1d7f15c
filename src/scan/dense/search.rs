//! Answering a batch of queries: cutting it into tiles, and sharing those among threads.

use std::ops::Range;

use super::refine::Answers;
use super::shortlist::Shortlist;
use super::{Scan, pass, plain};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{F64s, LANES, Level, SimdBase, bits, dispatch, each, first_lanes, u32x8};
use crate::metric::{Metric, PreparedQuery, StoredRows};
use crate::query::{Collector, Filter};
use crate::scan::screen::sort_into_lists;
use crate::tuning::scan as tuning;

/// One segment of a search.
pub struct ScanView<'a> {
    pub scan: &'a Scan,
    pub points: Points<'a>,
    /// The position of row 0.
    pub base: u32,
}

/// Segments that are scanned as one. The first is the largest.
pub struct ScanSearch<'a> {
    pub segments: &'a [ScanView<'a>],
    pub metric: &'a Metric,
    pub filter: Filter<'a>,
}

/// One of `count` equal shares of the points.
#[derive(Clone, Copy)]
pub(super) struct Share {
    number: usize,
    count: usize,
}

impl Share {
    pub const WHOLE: Self = Self { number: 0, count: 1 };

    pub fn of(self, range: Range<usize>) -> Range<usize> {
        let edge = |number| range.start + range.len() * number / self.count;
        edge(self.number)..edge(self.number + 1)
    }
}

/// Some queries on their way over one segment.
#[derive(Clone, Copy)]
pub(super) struct Tile<'a> {
    /// The number of each in the batch.
    pub queries: &'a [u32],
    pub prepared: &'a [PreparedQuery],
    pub stored: StoredRows<'a>,
    /// The position of row 0.
    pub base: u32,
    pub share: Share,
    pub filter: &'a Filter<'a>,
    pub run: &'a Run<'a>,
}

impl ScanSearch<'_> {
    /// Answers every query, or `only` some.
    pub fn search<C: Collector>(
        &self,
        queries: Points,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        let batch = self.ordered(queries, only, run)?;
        let threads = self.threads_for(batch.len(), run);
        run.plan(batch.len());
        if threads > 1 && batch.len() < tuning::FEWEST_QUERIES_PER_THREAD * threads.min(4) {
            // So few queries are limited by memory traffic, which sharing the points divides.
            let shares = (0..threads).map(|number| Share { number, count: threads });
            let passes = run.map(shares, |share| {
                let mut workspace = Workspace::default();
                self.pass(queries, &batch, share, collector, &mut workspace, run)?;
                Ok(workspace.collectors)
            })?;
            merge_and_finish(passes, run);
            return run.outcome();
        }
        let size = tile_size(batch.len(), queries.dim, collector.quota(), threads);
        run.for_each_with(batch.chunks(size), Workspace::default, |workspace, tile| {
            self.pass(queries, tile, Share::WHOLE, collector, workspace, run)?;
            finish(&mut workspace.collectors, run);
            Ok(())
        })
    }

    fn threads_for(&self, queries: usize, run: &Run) -> usize {
        let Some(largest) = self.segments.first() else { return 1 };
        let slowness = if largest.scan.screen.is_some() { 1 } else { tuning::PLAIN_SLOWNESS };
        let per_query =
            largest.points.len() * (largest.points.dim + tuning::COLUMNS_PER_PAIR) * slowness;
        (queries.saturating_mul(per_query) / tuning::COORDINATES_PER_THREAD).clamp(1, run.threads)
    }

    /// The numbers of the queries, with those of each cell together.
    fn ordered(&self, queries: Points, only: Option<&[u32]>, run: &Run) -> Result<Vec<u32>> {
        let mut batch = match only {
            Some(only) => memory::collect(only.len(), only.iter().copied())?,
            None => memory::collect(queries.len(), 0..queries.len() as u32)?,
        };
        let screen = self.segments.first().and_then(|largest| largest.scan.screen.as_ref());
        let Some(screen) = screen.filter(|screen| screen.cells.len() > 1 && batch.len() > 1) else {
            return Ok(batch);
        };
        let rows = StoredRows { metric: self.metric, points: queries, lengths: &[] };
        let step = queries.rows_per_task();
        let mut cells = memory::zeroed(batch.len())?;
        run.for_each(cells.chunks_mut(step).zip(ranges(batch.len(), step)), |(cells, part)| {
            screen.find_cells(rows, &batch[part], cells)
        })?;
        let lists = sort_into_lists(&cells, screen.cells.len(), |at| batch[at])?;
        batch.clear();
        batch.extend(lists.into_iter().flatten());
        Ok(batch)
    }

    /// Takes some queries over one share of every segment. It leaves their collectors unfinished.
    fn pass<C: Collector>(
        &self,
        points: Points,
        queries: &[u32],
        share: Share,
        collector: &C,
        workspace: &mut Workspace<C>,
        run: &Run,
    ) -> Result<()> {
        let Workspace { collectors, prepared, lists } = workspace;
        self.metric.prepare_queries(points, queries, run.level, prepared);
        collectors.resize(queries.len(), collector.clone());
        for (collector, &query) in collectors.iter_mut().zip(queries) {
            collector.begin(query as usize);
        }
        for &ScanView { scan, points, base } in self.segments {
            let stored = StoredRows { metric: self.metric, points, lengths: &scan.lengths };
            let tile = Tile { queries, prepared, stored, base, share, filter: &self.filter, run };
            match &scan.screen {
                Some(screen) => {
                    pass::search(
                        screen,
                        tile,
                        lists,
                        &mut Collectors { level: run.level, each: collectors },
                    )?;
                }
                None => dispatch!(run.level, simd => plain::search(simd, tile, collectors)),
            }
        }
        Ok(())
    }
}

/// What a thread keeps from tile to tile, so that a query allocates next to nothing.
struct Workspace<C> {
    collectors: Vec<C>,
    prepared: Vec<PreparedQuery>,
    lists: Vec<Shortlist>,
}

impl<C> Default for Workspace<C> {
    fn default() -> Self {
        Self { collectors: Vec::new(), prepared: Vec::new(), lists: Vec::new() }
    }
}

/// As many queries as the cache holds, in tiles that share out evenly among the threads.
fn tile_size(queries: usize, dim: usize, quota: usize, threads: usize) -> usize {
    let k = if quota == usize::MAX { 0 } else { quota };
    let fitting = tuning::TILE_BYTES / (dim + tuning::BYTES_PER_NEIGHBOUR.saturating_mul(k));
    let largest = fitting.clamp(tuning::FEWEST_QUERIES_PER_THREAD, tuning::LARGEST_TILE);
    let tiles = queries.div_ceil(largest).next_multiple_of(threads).max(1);
    let size = queries.div_ceil(tiles).max(1);
    if size > 4 * tuning::QUERY_GROUP {
        size / tuning::QUERY_GROUP * tuning::QUERY_GROUP
    } else {
        size
    }
}

/// Writes the answers of one tile, from its passes over each share of the points.
fn merge_and_finish<C: Collector>(mut passes: Vec<Vec<C>>, run: &Run) {
    let Some((first, rest)) = passes.split_first_mut() else { return };
    dispatch!(run.level, simd => for other in rest {
        for (collector, other) in first.iter_mut().zip(other) {
            collector.merge(simd, other);
        }
    });
    finish(first, run);
}

fn finish<C: Collector>(collectors: &mut [C], run: &Run) {
    dispatch!(run.level, simd => for collector in &mut *collectors {
        collector.finish(simd);
    });
    run.advance(collectors.len());
}

/// A collector for each query of a tile.
struct Collectors<'a, C> {
    level: Level,
    each: &'a mut [C],
}

impl<C: Collector> Answers for Collectors<'_, C> {
    fn quota(&self) -> usize {
        self.each.first().map_or(0, C::quota)
    }

    fn limit(&self, at: usize) -> f64 {
        self.each[at].limit()
    }

    fn offer(&mut self, at: usize, distances: &[[f64; LANES]], rows: &[u32], base: u32) -> usize {
        let collector = &mut self.each[at];
        let mut taken = 0;
        dispatch!(self.level, simd => {
            for (&distances, rows) in distances.iter().zip(rows.chunks(LANES)) {
                let distances = F64s::load_array(simd, distances);
                let wanted = first_lanes(rows.len()) & bits(distances.simd_le(collector.limit()));
                let rows = each!(LANES, lane => rows[lane.min(rows.len() - 1)]);
                collector.offer(simd, distances, u32x8::load_array(simd, rows) + base, wanted);
                taken += wanted.count_ones() as usize;
            }
            collector.settle(simd);
        });
        taken
    }
}
