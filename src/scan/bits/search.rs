//! Answering a batch of queries from bit-sliced blocks.
//!
//! A tile of queries passes over the blocks together, so that each is fetched once for all of them.
//! In each block a query finds its threshold, counts, and computes the distances of the few points
//! that reach the threshold. Those are the reference distances, so nothing needs refining.

use super::BitScan;
use super::hits::Hits;
use super::query::{Queries, Query};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, dispatch, first_lanes, u32x8};
use crate::metric::{BitMetric, Metric};
use crate::query::{Collector, Filter};
use crate::tuning::bits::{
    FEWEST_QUERIES_PER_THREAD, LARGEST_TILE, SLICES_PER_STOP_CHECK, SLICES_PER_VISIT,
    SLICES_WORTH_A_THREAD, TILES_PER_THREAD,
};

/// One scan of a search.
#[derive(Clone, Copy)]
pub struct BitSegment<'a> {
    pub scan: &'a BitScan,
    /// The position of row 0.
    pub base: u32,
}

/// Scans of bits that are searched as one.
pub struct BitSearch<'a> {
    pub segments: &'a [BitSegment<'a>],
    pub metric: &'a Metric,
    pub filter: Filter<'a>,
}

/// One of `count` equal shares of each segment's blocks.
#[derive(Clone, Copy)]
struct Share {
    number: usize,
    count: usize,
}

/// The queries of a batch in the order in which they are answered, and how threads divide the work.
struct Plan<'a> {
    queries: Queries<'a>,
    metric: BitMetric,
    order: Vec<u32>,
    /// The queries in a tile.
    tile: usize,
    /// If this is more than 1 there is a single tile, and each thread takes a share of the blocks.
    shares: usize,
}

impl BitSearch<'_> {
    /// Answers every query, or `only` some. Keys are distances.
    ///
    /// The `queries` are packed bytes if the metric is packed, and otherwise have any values.
    pub fn search<C: Collector>(
        &self,
        queries: Points,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        let plan = self.plan(queries, only, run)?;
        run.plan(plan.order.len());
        if plan.shares > 1 {
            let shares = (0..plan.shares).map(|number| Share { number, count: plan.shares });
            let passes =
                run.map(shares, |share| self.pass(&plan, &plan.order, share, collector, run))?;
            finish(passes, run);
            return run.outcome();
        }
        run.for_each(plan.order.chunks(plan.tile), |tile| {
            let whole = Share { number: 0, count: 1 };
            finish(vec![self.pass(&plan, tile, whole, collector, run)?], run);
            Ok(())
        })
    }

    fn plan<'a>(&self, points: Points<'a>, only: Option<&[u32]>, run: &Run) -> Result<Plan<'a>> {
        let Some(metric) = self.metric.bits() else { unreachable!("only bit metrics store bits") };
        let queries = Queries::new(points, self.metric, metric, run)?;
        let mut order = match only {
            Some(only) => memory::collect(only.len(), only.iter().copied())?,
            None => memory::collect(points.len(), 0..points.len() as u32)?,
        };
        let blocks: usize = self.segments.iter().map(|segment| segment.scan.summaries.len()).sum();
        let columns = order.first().map_or(0, |&query| queries.count_ones(query) as usize);
        let slices = order.len().saturating_mul(blocks * (columns + SLICES_PER_VISIT));
        let threads = (slices / SLICES_WORTH_A_THREAD).clamp(1, run.threads);
        if order.len() < FEWEST_QUERIES_PER_THREAD * threads {
            return Ok(Plan { queries, metric, tile: order.len().max(1), order, shares: threads });
        }

        let tiles = if threads == 1 { 1 } else { TILES_PER_THREAD * threads };
        let tile = order.len().div_ceil(tiles).clamp(FEWEST_QUERIES_PER_THREAD, LARGEST_TILE);
        // Queries with like numbers of ones want the same blocks, and loop equally long in them.
        run.for_each(order.chunks_mut(LARGEST_TILE * tile), |part| {
            dispatch!(run.level, _simd => {
                part.sort_by_cached_key(|&query| queries.count_ones(query));
            });
            Ok(())
        })?;
        Ok(Plan { queries, metric, order, tile, shares: 1 })
    }

    /// Takes a tile of queries over a share of the blocks, and returns the collector of each.
    fn pass<C: Collector>(
        &self,
        plan: &Plan,
        tile: &[u32],
        share: Share,
        collector: &C,
        run: &Run,
    ) -> Result<Vec<C>> {
        let mut queries =
            tile.iter().map(|&query| plan.queries.get(query)).collect::<Result<Vec<_>>>()?;
        let mut collectors = vec![collector.clone(); tile.len()];
        for (query, collector) in queries.iter().zip(&mut collectors) {
            collector.begin(query.number);
        }
        let most_columns = queries.iter().map(|query| query.columns.len()).max().unwrap_or(0);
        let usual_columns = queries.get(tile.len() / 2).map_or(0, |query| query.columns.len());
        let check_every =
            SLICES_PER_STOP_CHECK.div_ceil(tile.len() * (most_columns + SLICES_PER_VISIT));

        dispatch!(run.level, simd => {
            let mut hits = Hits::new(simd, plan.metric, most_columns)?;
            for &segment in self.segments {
                for (visited, block) in segment.scan.route(usual_columns, share).enumerate() {
                    if (visited + 1) % check_every == 0 && run.should_stop() {
                        break;
                    }
                    visit(&mut hits, segment, block, &self.filter, &mut queries, &mut collectors);
                }
            }
            Ok(collectors)
        })
    }
}

impl BitScan {
    /// A share of the blocks. Those with about so many `ones` come first, as the likeliest to hold
    /// near points. Within a number of ones, rows ascend, so that ties lose early.
    fn route(&self, ones: usize, share: Share) -> impl Iterator<Item = usize> {
        let len = self.summaries.len();
        let home = self.summaries.partition_point(|block| (block.most_ones as usize) < ones);
        let steps = (share.number..len).step_by(share.count);
        steps.map(move |step| (home + step) % len)
    }
}

/// Writes the answers of one tile, from its passes over each share of the blocks.
fn finish<C: Collector>(mut passes: Vec<Vec<C>>, run: &Run) {
    let Some((first, rest)) = passes.split_first_mut() else { return };
    dispatch!(run.level, simd => {
        for (at, collector) in first.iter_mut().enumerate() {
            for others in &mut *rest {
                collector.merge(simd, &mut others[at]);
            }
            collector.finish(simd);
        }
    });
    run.advance(first.len());
}

/// Puts a tile of queries to one block.
#[inline(always)]
fn visit<S: Simd, C: Collector>(
    hits: &mut Hits<S>,
    BitSegment { scan, base }: BitSegment,
    block: usize,
    filter: &Filter,
    queries: &mut [Query],
    collectors: &mut [C],
) {
    let simd = hits.simd;
    let first_position = base + scan.summaries[block].first_row;
    for (query, collector) in queries.iter_mut().zip(collectors) {
        let limit = collector.kth().limit_from(first_position, collector.limit());
        let len = hits.find(scan, block, query, limit);
        for at in (0..len).step_by(LANES) {
            let distances = F64s::from_slice(simd, &hits.distances[at..][..LANES]);
            let near = bits(distances.simd_le(collector.limit())) & first_lanes(len - at);
            if near != 0 {
                let positions = u32x8::from_slice(simd, &hits.rows[at..][..LANES]) + base;
                let unbeaten = near & !collector.kth().beaten(distances, positions);
                let wanted = filter.of_points(query.number, positions, unbeaten);
                collector.offer(simd, distances, positions, wanted);
                collector.settle(simd);
            }
        }
    }
}
