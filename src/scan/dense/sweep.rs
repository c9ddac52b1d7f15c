//! The filter: some queries against each block of one cell.

use super::block::Group;
use super::refine::Refiner;
use crate::Result;
use crate::base::simd::tile::{BLOCK, Line, Lines, Operands, Sums};
use crate::base::simd::{dispatch, ones};
use crate::scan::screen::{
    Cell, CodedQueries, Codes, EmbeddedQueries, Embedder, Quantiser, Screen, Slack, Terms, Tier,
    pack_rows,
};
use crate::tuning::scan as tuning;

pub struct Sweep<'a> {
    pub refiner: Refiner<'a>,
    screen: &'a Screen,
    queries: EmbeddedQueries<'a>,
    quantiser: Quantiser,
    /// The queries of the present cell, by their places in the tile, and their codes and slack.
    visitors: Vec<u32>,
    coded: CodedQueries,
    slacks: Vec<Slack>,
    tier: Tier,
    sums: Vec<Sums>,
    /// The coordinates compared since it last asked whether to stop.
    unchecked: usize,
}

/// Where the limits of a sweep come from. See [`super::shortlist`].
#[derive(Clone, Copy, PartialEq)]
pub enum Limits {
    Proven,
    /// Only for a cell that holds all the points, since a guess goes by the share of them seen.
    Guessed,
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
    ) -> Self {
        let group = refiner.lists.len().min(tuning::QUERY_GROUP);
        Self {
            sums: vec![[0; BLOCK]; group],
            refiner,
            screen,
            queries,
            quantiser,
            visitors: Vec::new(),
            coded: CodedQueries::default(),
            slacks: Vec::new(),
            tier: screen.coding.tier,
            unchecked: 0,
        }
    }

    /// Lists the points of a cell that its `visitors` may want.
    pub fn cell(&mut self, cell: &Cell, visitors: &[u32], limits: Limits) -> Result<()> {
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
        let mut seen = 0;
        // Stretches are visited out of order. That makes those so far a fair sample, where sorted
        // points would each be the best so far.
        let stretch = tuning::BYTES_PER_STRETCH.div_ceil(BLOCK * dim * visitors.len());
        for (done, number) in (1_usize..).zip(scattered(blocks.len().div_ceil(stretch))) {
            let first = blocks.start + number * stretch;
            for block in first..blocks.end.min(first + stretch) {
                self.block(cell, block, &mut scratch)?;
                seen += 1;
            }
            self.count_work(stretch * BLOCK * visitors.len())?;
            if limits == Limits::Guessed && done.is_power_of_two() {
                self.guess(seen as f64 / blocks.len() as f64);
            }
            if self.bytes_are_too_coarse(
                self.refiner.wasted - wasted_before,
                seen * BLOCK * visitors.len(),
            ) {
                let visitors = self.visitors.clone();
                let uncoded = self.code_queries(Tier::Floats(self.tier.norm()), cell, &visitors)?;
                debug_assert!(uncoded.is_empty(), "floats hold whatever bytes do");
                scratch = None;
            }
        }
        Ok(())
    }

    /// Asks now and then whether to stop.
    fn count_work(&mut self, pairs: usize) -> Result<()> {
        self.unchecked += pairs * (self.screen.coding.dim + tuning::COLUMNS_PER_PAIR);
        if self.unchecked < tuning::PLAIN_SLOWNESS * tuning::COORDINATES_BETWEEN_CHECKS {
            return Ok(());
        }
        self.unchecked = 0;
        self.refiner.tile.run.check()
    }

    /// Guesses the limits, now that this share of the points has been seen.
    fn guess(&mut self, share: f64) {
        let Some(rank) = tuning::rank_to_guess(self.refiner.quota(), share) else { return };
        for &at in &self.visitors {
            self.refiner.lists[at as usize].guess(rank);
        }
        self.update_slacks();
    }

    fn update_slacks(&mut self) {
        self.slacks.clear();
        for (&at, terms) in self.visitors.iter().zip(&self.coded.terms) {
            let limit = self.refiner.lists[at as usize].limit;
            self.slacks.push(self.tier.slack(terms, limit, self.screen.coding.rounding()));
        }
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
        self.update_slacks();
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
        if let Some(next) = screen.terms.get(block + 1) {
            next.prefetch();
        }
        let kept = self.kept(terms);
        if kept == 0 {
            return Ok(());
        }
        let in_bytes = self.tier == screen.coding.tier;
        if let Some(lines) = screen.stored_block(block).filter(|_| in_bytes) {
            self.filter(lines, terms, kept);
            return Ok(());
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
            self.filter(&scratch.lines, terms, kept);
            return Ok(());
        }
        scratch.terms.rows = terms.rows;
        scratch.terms.present = terms.present;
        let Scratch { embedder, lines, terms } = scratch;
        self.quantiser.code_points(self.tier, cell, embedder, lines, terms);
        self.filter(lines, terms, kept);
        Ok(())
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
    fn filter(&mut self, block: &[Line], terms: &Terms, kept: u64) {
        let coding = &self.screen.coding;
        let layout = coding.layout(self.tier);
        for first in (0..self.visitors.len()).step_by(tuning::QUERY_GROUP) {
            let members = first..self.visitors.len().min(first + tuning::QUERY_GROUP);
            let queries = &self.coded.codes[members.start * layout.query_len..];
            let sums = &mut self.sums[..members.len()];
            coding.compare(self.tier, Operands { layout, block, queries, sums });
            let group = Group {
                tier: self.tier,
                rounding: coding.rounding(),
                visitors: &self.visitors[members.clone()],
                queries: &self.coded.terms[members.clone()],
                slacks: &mut self.slacks[members],
                sums,
            };
            dispatch!(coding.level, simd => group.list_hits(simd, terms, kept, &mut self.refiner));
        }
    }
}

/// Each of `0..count` once, in an order that soon covers the range evenly.
fn scattered(count: usize) -> impl Iterator<Item = usize> {
    let span = count.next_power_of_two();
    let reversed =
        move |number: usize| number.reverse_bits().unbounded_shr(usize::BITS - span.ilog2());
    (0..span).map(reversed).filter(move |&number| number < count)
}
