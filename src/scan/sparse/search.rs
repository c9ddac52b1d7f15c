//! Answering a batch of sparse queries, one at a time.
//!
//! ```text
//! for each block of rows:
//!     add up the postings of the query's columns, but for the common ones
//!     for each strip that has a posting, or else that could pass the cut:
//!         add the common columns, and shortlist the rows whose lower bound is within the limit
//! measure the rows that are left on the shortlist
//! ```

use std::ops::Range;

use super::SparseScan;
use super::bounds::{Bounds, Cut};
use super::common::STRIP;
use super::embed::Term;
use super::measure::Measurer;
use super::overlaps::{Overlaps, ROWS_PER_WORD, load};
use super::rows::{Row, SparseRows};
use super::shortlist::{Demand, Shortlist, Sink};
use crate::Result;
use crate::base::points::Scalar;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{
    LANES, Simd, SimdBase, SimdMask, bits, counting, dispatch, f32x16, first_lanes, ones,
};
use crate::metric::{Metric, Scale};
use crate::query::{Candidates, Collector, Filter, NOTHING, search_each};
use crate::tuning::sparse::{BLOCK, CANDIDATES_FETCHED_AHEAD, STEPS_PER_STOP_CHECK};

/// One scan of a search.
#[derive(Clone, Copy)]
pub struct SparseSegment<'a> {
    pub scan: &'a SparseScan,
    /// The position of row 0.
    pub base: u32,
}

/// Sparse scans that are searched as one, in the order of their positions.
pub struct SparseSearch<'a> {
    pub segments: &'a [SparseSegment<'a>],
    pub metric: &'a Metric,
    pub filter: Filter<'a>,
}

impl SparseSearch<'_> {
    /// Answers every query, or `only` some. Keys are distances.
    pub fn search<C: Collector>(
        &self,
        queries: &SparseRows,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        let rows = self.segments.iter().map(|segment| segment.scan.rows.len()).sum::<usize>();
        let workspace = || (collector.clone(), Worker::new(self, Demand::of(collector), run));
        search_each(
            queries.len(),
            only,
            rows + BLOCK,
            workspace,
            run,
            |(collector, worker), query| {
                collector.begin(query);
                if collector.limit() != NOTHING {
                    worker.answer(queries, query, Demand::of(collector), collector)?;
                }
                dispatch!(run.level, simd => collector.finish(simd));
                Ok(())
            },
        )
    }
}

/// The working memory of one thread.
pub(super) struct Worker<'a> {
    search: &'a SparseSearch<'a>,
    run: &'a Run<'a>,
    query: usize,
    /// The query, as the current segment embeds it.
    embedded: Row,
    overlaps: Overlaps<'a>,
    shortlist: Shortlist,
    /// The rows that are being measured.
    taken: Candidates,
    measurer: Measurer,
    pub(super) work: Work,
    /// The steps of work at which to look for Ctrl-C next.
    next_check: usize,
}

/// What a worker has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub postings: usize,
    /// Rows whose sums were screened.
    pub screened: usize,
    /// Rows whose common columns were added.
    pub completed: usize,
    /// Rows whose reference distances were computed.
    pub measured: usize,
}

impl<'a> Worker<'a> {
    pub(super) fn new(search: &'a SparseSearch<'a>, demand: Demand, run: &'a Run) -> Self {
        Self {
            search,
            run,
            query: 0,
            embedded: Row::default(),
            overlaps: Overlaps::new(Term::of(super::sum_of(search.metric))),
            shortlist: Shortlist::new(run.level, demand),
            taken: Candidates::default(),
            measurer: Measurer::default(),
            work: Work::default(),
            next_check: STEPS_PER_STOP_CHECK,
        }
    }

    /// Gives `sink` every row that may be in the answer to a query.
    pub(super) fn answer(
        &mut self,
        queries: &SparseRows,
        query: usize,
        demand: Demand,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.query = query;
        self.shortlist.begin(demand);
        let metric = self.search.metric;
        let scale = metric.exact_scale(false).unwrap_or(Scale::Linear);
        dispatch!(self.run.level, simd => {
            self.measurer.begin(simd, metric, queries, query)?;
            for &segment in self.search.segments {
                let scan = segment.scan;
                let extent = scan.embedding.read(simd, queries, query, &mut self.embedded)?;
                let bounds = Bounds::new(scan.embedding.sum, scale, extent, &scan.postings);
                self.overlaps.begin(scan, &self.embedded, bounds.quantiser)?;
                let cut = bounds.cut(f64::INFINITY);
                let mut pass = Pass { segment, bounds, cut, cut_limit: f64::INFINITY };
                for rows in ranges(scan.rows.len(), BLOCK) {
                    self.scan_block(simd, &mut pass, rows, sink)?;
                }
            }
            self.measure(simd, sink)
        })
    }

    #[inline(always)]
    fn scan_block<S: Simd>(
        &mut self,
        simd: S,
        pass: &mut Pass,
        block: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let SparseSegment { scan, base } = pass.segment;
        self.work.postings += self.overlaps.add_block(simd, block.clone());
        let of_untouched = pass.bounds.of_untouched(simd, scan.smallest_norms[block.start / BLOCK]);
        for start in block.clone().step_by(ROWS_PER_WORD) {
            let rows = start..block.end.min(start + ROWS_PER_WORD);
            let limit = self.shortlist.limit_from(base + start as u32);
            let marks = match self.overlaps.touched(&rows) {
                Some(marks) if of_untouched > limit => marks,
                _ => {
                    self.work.screened += rows.len();
                    self.overlaps.screen(simd, scan, &rows, pass.cut(limit))
                }
            };
            let mut strips = ones(marks).map(|mark| start / STRIP + mark).peekable();
            while let Some(strip) = strips.next() {
                if let Some(&next) = strips.peek() {
                    self.overlaps.prefetch(scan, next);
                }
                self.scan_strip(simd, pass, strip, sink);
            }
        }
        self.overlaps.end_block(block.len());
        if self.shortlist.is_long() {
            self.measure(simd, sink)?;
        }
        self.listen()
    }

    #[inline(always)]
    fn scan_strip<S: Simd>(&mut self, simd: S, pass: &mut Pass, strip: usize, sink: &mut dyn Sink) {
        let SparseSegment { scan, base } = pass.segment;
        self.work.completed += STRIP;
        let overlaps = self.overlaps.of_strip(simd, scan, strip);
        let limit = self.shortlist.limit_from(base + (strip * STRIP) as u32);
        let sizes = scan.sizes.get(strip).map_or(
            f32x16::splat(simd, 0.0),
            #[inline(always)]
            |sizes| load(simd, sizes),
        );
        let passed = overlaps.simd_ge(pass.cut(limit).needed(sizes)).to_bitmask();
        if passed == 0 {
            return;
        }
        for (half, overlaps) in overlaps.as_slice().as_chunks::<LANES>().0.iter().enumerate() {
            let first = strip * STRIP + half * LANES;
            let present = first_lanes(scan.rows.len().saturating_sub(first));
            let passed = (passed >> (half * LANES)) as u8 & present;
            if passed == 0 {
                continue;
            }
            let norms = f64::load_padded(simd, &scan.postings.norms[first..]);
            let interval = pass.bounds.interval(simd, overlaps, norms);
            let positions = counting(simd, base + first as u32);
            let near =
                passed & bits(interval.lower.simd_le(self.shortlist.limit_from(positions[0])));
            let wanted = self.search.filter.of_points(self.query, positions, near);
            self.shortlist.add(simd, &interval, positions, wanted, sink);
        }
    }

    /// Measures the rows on the shortlist, and offers those that are within the limit.
    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, sink: &mut dyn Sink) -> Result<()> {
        self.shortlist.take_waiting(simd, &mut self.taken)?;
        let waiting = self.taken.points();
        for part in ranges(waiting.len(), LANES) {
            let mut distances = [0.0; LANES];
            let mut positions = [0; LANES];
            let mut wanted = 0;
            for (lane, at) in part.enumerate() {
                if let Some(&ahead) = waiting.get(at + CANDIDATES_FETCHED_AHEAD) {
                    let (rows, row) = self.search.locate(ahead);
                    rows.prefetch(row);
                }
                positions[lane] = waiting[at];
                let limit = self.shortlist.limit_from(waiting[at]);
                if self.taken.keys()[at] <= limit {
                    let (rows, row) = self.search.locate(waiting[at]);
                    distances[lane] =
                        self.measurer.distance(simd, self.search.metric, rows, row, self.run)?;
                    wanted |= u8::from(distances[lane] <= limit) << lane;
                    self.work.measured += 1;
                }
            }
            self.shortlist.offer(distances, positions, wanted, sink);
        }
        Ok(())
    }

    /// Fails if the call is to stop. It asks only after some work.
    #[inline(always)]
    fn listen(&mut self) -> Result<()> {
        let steps = self.work.postings
            + self.work.completed
            + self.work.measured * self.embedded.columns.len();
        if steps < self.next_check {
            return Ok(());
        }
        self.next_check = steps + STEPS_PER_STOP_CHECK;
        self.run.check()
    }
}

impl SparseSearch<'_> {
    /// The rows that hold a position, and its row in them.
    #[inline(always)]
    fn locate(&self, position: u32) -> (&SparseRows, usize) {
        let number = self.segments.partition_point(|segment| segment.base <= position) - 1;
        let segment = self.segments[number];
        (&segment.scan.rows, (position - segment.base) as usize)
    }
}

/// One query's pass over one segment.
struct Pass<'a> {
    segment: SparseSegment<'a>,
    bounds: Bounds,
    cut: Cut,
    /// The limit for which `cut` was made.
    cut_limit: f64,
}

impl Pass<'_> {
    #[inline(always)]
    fn cut(&mut self, limit: f64) -> Cut {
        if limit != self.cut_limit {
            self.cut = self.bounds.cut(limit);
            self.cut_limit = limit;
        }
        self.cut
    }
}
