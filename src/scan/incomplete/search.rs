//! Answering a batch: its queries are cut into tiles, and each tile walks each segment in turn.

use super::BoxTree;
use super::refine::Query;
use super::walk::{Walk, Workspace};
use crate::Result;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::dispatch;
use crate::metric::Metric;
use crate::query::{Collector, Filter};
use crate::tuning::metric::QUERIES_PER_TILE;

/// One segment of a search.
pub struct Segment<'a> {
    pub tree: &'a BoxTree,
    pub points: Points<'a>,
    /// The position of row 0.
    pub base: u32,
}

/// A batch of queries, and the segments that it is put to.
pub struct Search<'a> {
    pub segments: &'a [Segment<'a>],
    pub metric: &'a Metric,
    pub filter: Filter<'a>,
    pub queries: Points<'a>,
}

impl Search<'_> {
    /// Answers every query, or `only` some. Keys are reference distances.
    pub fn run<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let count = only.map_or(self.queries.len(), <[u32]>::len);
        let size = count.div_ceil(run.threads).clamp(1, QUERIES_PER_TILE);
        run.plan(count);
        run.for_each_with(
            ranges(count, size),
            || (vec![collector.clone(); size], Workspace::default()),
            |(collectors, workspace), tile| {
                let numbers = tile.map(|at| only.map_or(at, |only| only[at] as usize));
                let mut queries: Vec<Query> = numbers
                    .zip(collectors)
                    .map(|(number, collector)| Query::begin(self, number, collector, run))
                    .collect();
                self.answer(&mut queries, workspace, run)
            },
        )
    }

    fn answer(&self, queries: &mut [Query], workspace: &mut Workspace, run: &Run) -> Result<()> {
        for segment in self.segments {
            let mut walk = Walk::new(self, segment, run);
            dispatch!(run.level, simd => walk.tile(simd, queries, workspace))?;
        }
        for query in &mut *queries {
            query.finish(run);
        }
        run.advance(queries.len());
        Ok(())
    }
}
