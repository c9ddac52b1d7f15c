//! The filter: some queries against each block of one cell.

use super::refine::Refiner;
use super::shortlist::Shortlist;
use crate::Result;
use crate::base::pool::ranges;
use crate::base::simd::tile::{BLOCK, Line, Lines, Operands, STRIP, Sums};
use crate::base::simd::{Simd, SimdBase, SimdMask, dispatch, each, ones, outlined};
use crate::scan::screen::{
    Cell, CodedQueries, Codes, EmbeddedQueries, Embedder, Quantiser, Screen, Terms, Test, Tier,
    pack_rows,
};
use crate::tuning::scan as tuning;

const STRIPS: usize = BLOCK / STRIP;

pub struct Sweep<'a> {
    pub refiner: Refiner<'a>,
    screen: &'a Screen,
    queries: EmbeddedQueries<'a>,
    quantiser: Quantiser,
    /// The queries of the present cell, by their places in the tile, and their codes and tests.
    visitors: Vec<u32>,
    coded: CodedQueries,
    tests: Vec<Test>,
    tier: Tier,
    sums: Vec<Sums>,
    /// The coordinates compared since it last asked whether to stop.
    unchecked: usize,
}

/// Room for one block whose codes are not stored.
struct Scratch<'a> {
    embedder: Embedder<'a>,
    lines: Lines,
    terms: Terms,
}

impl<'a> Sweep<'a> {
    pub fn new(
        screen: &'a Screen,
        queries: EmbeddedQueries<'a>,
        quantiser: Quantiser,
        refiner: Refiner<'a>,
    ) -> Result<Self> {
        Ok(Self {
            sums: vec![[0; BLOCK]; refiner.lists.len().min(tuning::QUERY_GROUP)],
            refiner,
            screen,
            queries,
            quantiser,
            visitors: Vec::new(),
            coded: CodedQueries::default(),
            tests: Vec::new(),
            tier: screen.coding.tier,
            unchecked: 0,
        })
    }

    /// Lists the points of a cell that its `visitors` may want.
    pub fn cell(&mut self, cell: &Cell, visitors: &[u32]) -> Result<()> {
        let blocks = self.refiner.tile.share.of(cell.blocks.clone());
        if visitors.is_empty() || blocks.is_empty() {
            return Ok(());
        }
        let dim = self.screen.coding.dim;
        for at in self.code_queries(self.screen.coding.tier, cell, visitors)? {
            let terms = &self.screen.terms[blocks.clone()];
            let rows =
                terms.iter().flat_map(|terms| ones(terms.present).map(|lane| terms.rows[lane]));
            self.refiner.measure_unscreened(at as usize, rows);
        }
        let mut scratch = None;
        let wasted_before = self.refiner.wasted;
        let mut pairs = 0;
        // Stretches are visited out of order, since sorted points would each be the best so far.
        let stretch =
            tuning::BYTES_PER_STRETCH.div_ceil(BLOCK * dim * self.visitors.len().clamp(1, 4));
        for number in scattered(blocks.len().div_ceil(stretch)) {
            let first = blocks.start + number * stretch;
            for block in first..blocks.end.min(first + stretch) {
                self.block(cell, block, &mut scratch)?;
                pairs += BLOCK * self.visitors.len();
                self.unchecked += BLOCK * self.visitors.len() * (dim + tuning::COLUMNS_PER_PAIR);
            }
            if self.unchecked >= tuning::PLAIN_SLOWNESS * tuning::COORDINATES_BETWEEN_CHECKS {
                self.unchecked = 0;
                self.refiner.tile.run.check()?;
            }
            if self.bytes_are_too_coarse(self.refiner.wasted - wasted_before, pairs) {
                let visitors = self.visitors.clone();
                let uncoded = self.code_queries(Tier::Floats(self.tier.norm()), cell, &visitors)?;
                debug_assert!(uncoded.is_empty(), "floats hold whatever bytes do");
                scratch = None;
            }
        }
        Ok(())
    }

    /// Whether measuring the points that bytes let through costs more than floats would.
    fn bytes_are_too_coarse(&self, wasted: usize, pairs: usize) -> bool {
        let dim = self.screen.coding.dim as f64;
        let has_floats = !matches!(self.tier, Tier::InnerProduct | Tier::Floats(_));
        has_floats
            && self.visitors.len() >= tuning::FEWEST_QUERIES_FOR_FLOATS
            && wasted as f64 * tuning::cost_of_measuring(dim)
                > pairs as f64 * tuning::cost_of_floats(dim)
    }

    /// Makes `visitors` the present ones. Returns those that are too far away to be coded.
    fn code_queries(&mut self, tier: Tier, cell: &Cell, visitors: &[u32]) -> Result<Vec<u32>> {
        self.tier = tier;
        self.quantiser.code_queries(tier, cell, self.queries, visitors, &mut self.coded)?;
        self.visitors.clone_from(&self.coded.queries);
        self.tests.clear();
        for (&at, terms) in self.visitors.iter().zip(&self.coded.terms) {
            let limit = self.refiner.lists[at as usize].limit;
            self.tests.push(tier.test(terms, limit, self.screen.coding.rounding()));
        }
        Ok(std::mem::take(&mut self.coded.refused))
    }

    fn block(
        &mut self,
        cell: &Cell,
        block: usize,
        scratch: &mut Option<Scratch<'a>>,
    ) -> Result<()> {
        let screen = self.screen;
        let terms = &screen.terms[block];
        let kept = self.kept(terms);
        if kept == 0 {
            return Ok(());
        }
        let in_bytes = self.tier == screen.coding.tier;
        if let Some(lines) = screen.stored_block(block).filter(|_| in_bytes) {
            return self.filter(lines, terms, kept);
        }
        let stored = self.refiner.tile.stored;
        let scratch = match scratch {
            Some(scratch) => scratch,
            None => scratch.insert(Scratch {
                embedder: Embedder::new(stored)?,
                lines: Lines::zeroed(screen.coding.lines_per_block(self.tier))?,
                terms: *terms,
            }),
        };
        if in_bytes && matches!(screen.codes, Codes::InRows) {
            pack_rows(&screen.coding, stored.points, terms, &mut scratch.lines);
            return self.filter(&scratch.lines, terms, kept);
        }
        scratch.terms.rows = terms.rows;
        scratch.terms.present = terms.present;
        let Scratch { embedder, lines, terms } = scratch;
        self.quantiser.code_points(self.tier, cell, embedder, lines, terms);
        self.filter(lines, terms, kept)
    }

    /// A bit for each point of a block that some query may be given.
    fn kept(&self, terms: &Terms) -> u64 {
        let tile = &self.refiner.tile;
        let mut kept = terms.present;
        if !tile.filter.keeps_all() && self.visitors.len() >= tuning::FEWEST_QUERIES_TO_MASK_BLOCKS
        {
            for lane in ones(terms.present) {
                kept ^= u64::from(!tile.filter.keeps(tile.base + terms.rows[lane])) << lane;
            }
        }
        kept
    }

    /// Compares a block with a group of queries at a time, whose sums stay in the first cache.
    fn filter(&mut self, block: &[Line], terms: &Terms, kept: u64) -> Result<()> {
        let coding = &self.screen.coding;
        let layout = coding.layout(self.tier);
        for group in ranges(self.visitors.len(), tuning::QUERY_GROUP) {
            let queries = &self.coded.codes[group.start * layout.query_len()..];
            let sums = &mut self.sums[..group.len()];
            coding.compare(self.tier, Operands { layout, block, queries, sums });
            dispatch!(coding.level, simd => {
                let tests = &self.tests[group.clone()];
                let passing = match self.tier {
                    Tier::Floats(_) => queries_that_pass(simd, true, tests, &self.sums, terms),
                    _ => queries_that_pass(simd, false, tests, &self.sums, terms),
                };
                if passing != 0 {
                    outlined!(simd, self.admit_all(simd, group.start, passing, terms, kept))?;
                }
                Ok::<_, crate::Error>(())
            })?;
        }
        Ok(())
    }

    /// Lists the points that pass, for those of the group from visitor `first` on that have any.
    #[inline(always)]
    fn admit_all<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        passing: u64,
        terms: &Terms,
        kept: u64,
    ) -> Result<()> {
        let rounding = self.screen.coding.rounding();
        for member in ones(passing) {
            let visitor = first + member;
            let at = self.visitors[visitor] as usize;
            self.admit(simd, visitor, member, terms, kept)?;
            let Shortlist { candidates, capacity, .. } = &self.refiner.lists[at];
            if candidates.len() >= *capacity {
                self.refiner.shorten(at, capacity / 2);
            }
            let limit = self.refiner.lists[at].limit;
            self.tests[visitor] = self.tier.test(&self.coded.terms[visitor], limit, rounding);
        }
        Ok(())
    }

    #[inline(always)]
    fn admit<S: Simd>(
        &mut self,
        simd: S,
        visitor: usize,
        member: usize,
        terms: &Terms,
        kept: u64,
    ) -> Result<()> {
        let tile = &self.refiner.tile;
        let at = self.visitors[visitor] as usize;
        let list = &mut self.refiner.lists[at];
        let test = &self.tests[visitor];
        let in_floats = matches!(self.tier, Tier::Floats(_));
        let values =
            each!(STRIPS, strip => test.values(simd, in_floats, terms, &self.sums[member], strip));
        let ceiling = test.ceiling(terms);
        let mut passing = 0;
        for (strip, values) in values.iter().enumerate() {
            passing |= values.simd_le(ceiling).to_bitmask() << (strip * STRIP);
        }
        passing &= kept;
        while passing != 0 {
            let strip = passing.trailing_zeros() as usize / STRIP % STRIPS;
            let mut lanes = (passing >> (strip * STRIP)) as u16;
            passing ^= u64::from(lanes) << (strip * STRIP);
            let query = &self.coded.terms[visitor];
            let bounds =
                self.tier.bounds(query, terms, strip, values[strip], self.screen.coding.rounding());
            let rows = &terms.rows.as_chunks::<STRIP>().0[strip];
            lanes &= bounds.lower.simd_le(list.limit).to_bitmask() as u16;
            if !tile.filter.is_open() {
                for lane in ones(lanes) {
                    let allowed =
                        tile.filter.allows(tile.queries[at] as usize, tile.base + rows[lane]);
                    lanes ^= u16::from(!allowed) << lane;
                }
            }
            list.add(bounds.lower, bounds.upper, rows, lanes)?;
        }
        Ok(())
    }
}

/// A bit for each test that some point of the block passes.
#[inline(always)]
fn queries_that_pass<S: Simd>(
    simd: S,
    in_floats: bool,
    tests: &[Test],
    sums: &[Sums],
    terms: &Terms,
) -> u64 {
    let mut passing = 0;
    for (test, sums) in tests.iter().zip(sums).rev() {
        let [a, b, c, d] = each!(STRIPS, strip => test.values(simd, in_floats, terms, sums, strip));
        let lowest = a.min(b).min(c.min(d));
        passing = 2 * passing + u64::from(lowest.simd_le(test.ceiling(terms)).any_true());
    }
    passing
}

/// Each of `0..count` once, in an order that soon covers the range evenly.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let span = count.next_power_of_two();
    let reversed =
        move |number: usize| number.reverse_bits().unbounded_shr(usize::BITS - span.ilog2());
    (0..span).map(reversed).filter(move |&number| number < count)
}
