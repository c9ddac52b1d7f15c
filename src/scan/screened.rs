//! The scan that screens points, and measures only those that pass.

use super::{Member, Scans, Tile};
use crate::Result;
use crate::base::pool::Run;
use crate::base::simd::{F64s, Simd, outlined};
use crate::metric::{Metric, Padded, Scale, Space};
use crate::query::{Collector, Refiner, Source};
use crate::scan::screen::{
    BLOCK, Bar, Block, Blocks, Cell, Coder, Probe, Probes, Reader, Tier, screen,
};

/// Float codes are made afresh for each tile, which takes this many queries to repay.
pub const FEWEST_FOR_FLOATS: usize = 6;

/// Filtering every point before it is screened takes this many queries to repay.
const FEWEST_TO_FILTER: usize = 24;

/// One tile's pass over one scan.
struct Pass<'a, 't, C> {
    scans: &'a Scans<'a>,
    member: &'a Member<'a>,
    space: Space<'a>,
    run: &'a Run<'a>,
    tile: &'a mut Tile<'t, C>,
    embedded: Vec<Padded>,
    probes: Vec<Probe>,
    bars: Vec<Bar>,
    refiners: Vec<Refiner>,
    /// The number of pending points at which each query next measures some.
    crowded: Vec<usize>,
    /// The queries that the present cell concerns.
    active: Vec<usize>,
    coder: Coder,
    reader: Reader<'a>,
    /// Room for one block of float codes, once they are in use.
    floats: Option<Blocks>,
}

#[inline(always)]
pub fn scan<S: Simd, C: Collector>(
    simd: S,
    scans: &Scans,
    (member, space): (&Member, Space),
    tile: &mut Tile<C>,
    run: &Run,
) -> Result<()> {
    let (count, radius_bound) = (tile.queries.len(), scans.metric.radius_bound(member.scan.error));
    let mut embedded = vec![Padded::new(space.dim); count];
    let mut refiners = vec![Refiner::new(radius_bound, Scale::Linear); count];
    for at in 0..count {
        let error = scans.metric.embed(simd, &tile.prepared[at], &mut embedded[at]);
        refiners[at].begin(radius_bound.with_error(error), &tile.collectors[at]);
    }

    // For each cell, the least distance that each query can have to its points.
    let mut cells = Vec::new();
    for cell in &member.scan.cells {
        let mut gaps = Vec::with_capacity(count);
        for query in &embedded {
            let gap = space.norm.between(simd, query, &cell.centre) * (1.0 - 1e-6)
                - cell.radius * (1.0 + 1e-6);
            gaps.push(if gap.is_finite() { gap.max(0.0) } else { 0.0 });
        }
        cells.push((gaps.iter().copied().fold(f64::INFINITY, f64::min), cell, gaps));
    }
    cells.sort_by(|a, b| a.0.total_cmp(&b.0));

    let (probes, bars, crowded) =
        (vec![Probe::default(); count], vec![Bar::default(); count], vec![0; count]);
    let (coder, reader) = (Coder::new(space.dim), Reader::new(scans.metric, member.points));
    let mut pass = Pass {
        scans,
        member,
        space,
        run,
        tile,
        embedded,
        probes,
        bars,
        refiners,
        crowded,
        active: vec![],
        coder,
        reader,
        floats: None,
    };
    // Each query sees the cells that it lies in before those that it only might reach.
    for inside in [true, false] {
        for (_, cell, gaps) in &cells {
            let concerned =
                |&at: &usize| (gaps[at] == 0.0) == inside && gaps[at] <= pass.refiners[at].limit;
            pass.active = (0..count).filter(concerned).collect();
            if !pass.active.is_empty() {
                pass.cell(simd, cell)?;
            }
        }
    }
    for at in 0..count {
        pass.refine(simd, at, true);
        pass.refiners[at].intact()?;
    }
    Ok(())
}

impl<C: Collector> Pass<'_, '_, C> {
    #[inline(always)]
    fn cell<S: Simd>(&mut self, simd: S, cell: &Cell) -> Result<()> {
        let (blocks, dim) = (self.tile.share.of(cell.blocks.clone()), self.space.dim);
        let mut tier = self
            .member
            .scan
            .codes
            .as_ref()
            .map_or(Tier::Float(self.space.norm), |codes| codes.tier);
        self.code_queries(simd, tier, cell);
        // Stretches are visited out of order, since sorted points would each be the best so far.
        let stretch = ((1 << 10) / dim).clamp(2, 32) * if self.active.len() == 1 { 4 } else { 1 };
        let stretches = blocks.len().div_ceil(stretch);
        let (mut seen, mut needless) = (0, 0.0_f64);
        for number in scattered(stretches) {
            if self.run.should_stop() {
                break;
            }
            let first = blocks.start + number * stretch;
            for block in first..blocks.end.min(first + stretch) {
                let Some(passed) = self.block(simd, tier, cell, block)? else { continue };
                seen += BLOCK;
                if passed > 0 {
                    self.relieve(simd, cell);
                }
                // Even a perfect screen passes a few times k of the points seen so far.
                let unavoidable = 8.0
                    * self.tile.collectors[0].table().map_or(0, |table| table.k) as f64
                    / seen as f64;
                let break_even = dim as f64 / (2000.0 + 16.0 * dim as f64);
                let share = passed as f64 / (BLOCK * self.active.len()) as f64;
                needless = (needless + share - unavoidable - break_even).max(0.0);
            }
            if needless > 0.5
                && self.active.len() >= FEWEST_FOR_FLOATS
                && !matches!(tier, Tier::Float(_))
            {
                tier = Tier::Float(self.space.norm);
                self.code_queries(simd, tier, cell);
            }
        }
        if self.member.scan.cells.len() > 1 {
            for at in 0..self.active.len() {
                self.refine(simd, self.active[at], false);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn code_queries<S: Simd>(&mut self, simd: S, tier: Tier, cell: &Cell) {
        for &at in &self.active {
            self.coder.code_query(simd, (tier, cell), &self.embedded[at], &mut self.probes[at]);
            self.bars[at] =
                Bar::new(self.space.norm, &self.probes[at], self.refiners[at].limit * cell.unit);
        }
    }

    /// Returns how many points passed, unless the filter leaves none to try.
    #[inline(always)]
    fn block<S: Simd>(
        &mut self,
        simd: S,
        tier: Tier,
        cell: &Cell,
        block: usize,
    ) -> Result<Option<usize>> {
        let len = BLOCK.min(cell.len - (block - cell.blocks.start) * BLOCK);
        let mut kept = u64::MAX >> (BLOCK - len);
        if !self.scans.filter.keeps_all() && self.active.len() >= FEWEST_TO_FILTER {
            for (lane, row) in self.member.scan.rows(block)[..len].iter().enumerate() {
                kept ^= u64::from(!self.scans.filter.keeps(self.member.base + row)) << lane;
            }
        }
        if kept == 0 {
            return Ok(None);
        }
        let (words, terms) = match &self.member.scan.codes {
            Some(codes) if codes.tier == tier => codes.block(block),
            _ => {
                let floats = match &mut self.floats {
                    Some(floats) => floats,
                    empty => empty.insert(Blocks::new(tier, self.space.dim, 1)?),
                };
                for (words, terms) in floats.iter_mut() {
                    terms.rows.copy_from_slice(self.member.scan.rows(block));
                    for lane in 0..len {
                        let point = self.reader.read(simd, terms.rows[lane] as usize);
                        self.coder.code_point(simd, (tier, cell), point, (words, terms, lane));
                    }
                }
                floats.block(0)
            }
        };
        let mut probes = Probes {
            probes: &self.probes,
            bars: &self.bars,
            refiners: &mut self.refiners,
            active: &self.active,
        };
        Ok(Some(screen(
            simd,
            Block { tier, words, terms, len, kept, unit_length: 1.0 / cell.unit },
            &mut probes,
        )))
    }

    /// Measures some points of each query that has many pending, which lowers its bar.
    #[inline(always)]
    fn relieve<S: Simd>(&mut self, simd: S, cell: &Cell) {
        /// A query with more pending points than this measures them all.
        const HOARD: usize = 2048;
        let quota = self.tile.collectors[0].table().map_or(0, |table| table.k);
        for index in 0..self.active.len() {
            let at = self.active[index];
            let pending = self.refiners[at].pending.len();
            if pending > self.crowded[at].max(quota.saturating_sub(1)) {
                self.refine(simd, at, quota == 0 || pending > HOARD + 8 * quota);
                self.crowded[at] = 2 * self.refiners[at].pending.len() + 2 * quota + 8;
                self.bars[at] = Bar::new(
                    self.space.norm,
                    &self.probes[at],
                    self.refiners[at].limit * cell.unit,
                );
            }
        }
    }

    /// Measures the likeliest of a query's pending points, or `all` that it takes to leave none.
    #[inline(always)]
    fn refine<S: Simd>(&mut self, simd: S, at: usize, all: bool) {
        outlined!(simd, {
            let (refiner, collector) = (&mut self.refiners[at], &mut self.tile.collectors[at]);
            let (query, point) = (&self.tile.prepared[at], &mut self.reader.prepared);
            let mut rows = Rows {
                member: self.member,
                metric: self.scans.metric,
                run: self.run,
                query,
                point,
            };
            let filter = (&self.scans.filter, self.tile.queries[at] as usize);
            if all {
                refiner.drain(simd, collector, &mut rows, filter);
            } else {
                refiner.measure_likeliest(simd, collector.quota(), collector, &mut rows, filter);
            }
        });
    }
}

/// Each of `0..count` once, in an order that soon covers the range evenly.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let span = count.next_power_of_two();
    let reversed = move |number: usize| {
        number.reverse_bits().checked_shr(usize::BITS - span.ilog2()).unwrap_or(0)
    };
    (0..span).map(reversed).filter(move |&number| number < count)
}

/// The points of a scan by row, as one query sees them.
struct Rows<'a> {
    member: &'a Member<'a>,
    metric: &'a Metric,
    run: &'a Run<'a>,
    query: &'a Padded,
    point: &'a mut Padded,
}

impl Source for Rows<'_> {
    #[inline(always)]
    fn position(&self, row: u32) -> u32 {
        self.member.base + row
    }

    #[inline(always)]
    fn prefetch(&self, row: u32) {
        self.member.points.prefetch(row as usize);
    }

    #[inline(always)]
    fn distances<S: Simd>(&mut self, simd: S, rows: &[u32], wanted: u8) -> F64s<S> {
        self.metric.to_rows(
            simd,
            self.query,
            (self.member.points, rows, wanted),
            self.point,
            self.run,
        )
    }
}
