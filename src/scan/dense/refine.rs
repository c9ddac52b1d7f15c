//! Measuring the points that the screen has left, as few of them as will do.

use super::search::Tile;
use super::shortlist::{Candidate, Shortlist, ordered};
use crate::base::simd::tile::{BLOCK, STRIP};
use crate::base::simd::{LANES, ones};
use crate::metric::Padded;
use crate::tuning::scan::{ROWS_PER_MEASURING, likeliest_candidates};

/// The collectors of a tile, behind one interface so that the scan is compiled only once.
pub trait Answers {
    /// The most points that a query wants.
    fn quota(&self) -> usize;

    /// The largest distance that query `at` of the tile still wants.
    fn limit(&self, at: usize) -> f64;

    /// Offers some rows, and returns how many were within the limit.
    fn offer(&mut self, at: usize, distances: &[[f64; LANES]], rows: &[u32], base: u32) -> usize;
}

/// Stands between the screen and the collectors of a tile.
pub struct Refiner<'a> {
    pub tile: Tile<'a>,
    /// One for each query.
    pub lists: &'a mut [Shortlist],
    /// Working memory for [`Shortlist::add`].
    pub uppers: [f32; BLOCK],
    /// How many points have been measured only to prove too far.
    pub wasted: usize,
    answers: &'a mut dyn Answers,
    /// Rows that have been taken off a list, and those of them that are being measured.
    taken: Vec<u32>,
    rows: Vec<u32>,
    distances: Vec<[f64; LANES]>,
    point: Padded,
}

impl<'a> Refiner<'a> {
    pub fn new(tile: Tile<'a>, lists: &'a mut [Shortlist], answers: &'a mut dyn Answers) -> Self {
        for (at, list) in lists.iter_mut().enumerate() {
            list.follow(answers.limit(at));
        }
        let point = Padded::new(tile.stored.metric.dim());
        Self {
            tile,
            lists,
            uppers: [0.0; BLOCK],
            wasted: 0,
            answers,
            taken: Vec::new(),
            rows: Vec::new(),
            distances: Vec::new(),
            point,
        }
    }

    /// Those of some lanes of a block whose rows a query may be given.
    #[inline(always)]
    pub fn allowed_lanes(&self, at: usize, mut lanes: u64, rows: &[u32; BLOCK]) -> u64 {
        let Tile { filter, queries, base, .. } = &self.tile;
        if !filter.is_open() {
            for lane in ones(lanes) {
                lanes ^= u64::from(!filter.allows(queries[at] as usize, base + rows[lane])) << lane;
            }
        }
        lanes
    }

    /// The limit of a query, once its list has room for another block.
    #[inline(always)]
    pub fn settled_limit(&mut self, at: usize) -> f32 {
        if self.lists[at].candidates.len() >= self.lists[at].capacity {
            self.make_room(at);
        }
        self.lists[at].limit
    }

    fn make_room(&mut self, at: usize) {
        let Shortlist { capacity, most_kept, .. } = self.lists[at];
        if self.prune(at) > capacity / 2 && self.measure_likeliest(at) > most_kept {
            self.measure_last(at, self.lists[at].candidates.len());
        }
        let list = &mut self.lists[at];
        list.capacity = capacity.max(2 * list.candidates.len() + STRIP).min(2 * most_kept + STRIP);
    }

    /// Drops the candidates of a query that its limit rules out. Returns how many are left.
    fn prune(&mut self, at: usize) -> usize {
        let list = &mut self.lists[at];
        list.select();
        list.prune();
        list.candidates.len()
    }

    /// Measures about k candidates, those with the lowest bounds, since their true distances give
    /// a lower limit than upper bounds do. Returns how many are left.
    fn measure_likeliest(&mut self, at: usize) -> usize {
        let quota = self.quota();
        let candidates = &mut self.lists[at].candidates;
        let len = candidates.len();
        let count = if quota < len {
            likeliest_candidates(quota).next_multiple_of(LANES).min(len)
        } else {
            len
        };
        if count < len {
            let by_falling_bound = |candidate: &Candidate| !ordered(candidate.lower);
            candidates.select_nth_unstable_by_key(len - count, by_falling_bound);
        }
        self.measure_last(at, count);
        self.prune(at)
    }

    /// Measures the last `count` candidates of a query, and takes them off its list.
    fn measure_last(&mut self, at: usize, count: usize) {
        let mut rows = std::mem::take(&mut self.taken);
        match self.lists[at].take_last(count, &mut rows) {
            Ok(()) => self.measure(at, rows.drain(..)),
            Err(error) => self.tile.run.fail(error),
        }
        self.taken = rows;
    }

    /// The queries whose guesses have failed, with their lists made ready for another scan.
    pub fn restart_failed_guesses(&mut self) -> Vec<u32> {
        let mut failed = Vec::new();
        for (at, list) in self.lists.iter_mut().enumerate() {
            list.select();
            if list.is_in_doubt() {
                list.start_again();
                list.follow(self.answers.limit(at));
                failed.push(at as u32);
            }
        }
        failed
    }

    /// The most points that a query wants.
    pub fn quota(&self) -> usize {
        self.answers.quota()
    }

    /// Measures rows that the screen has not seen, where the filter allows them.
    pub fn measure_unscreened(&mut self, at: usize, rows: impl Iterator<Item = u32>) {
        self.measure(at, allowed(self.tile, at, rows));
    }

    fn measure(&mut self, at: usize, mut rows: impl Iterator<Item = u32>) {
        let Tile { stored, prepared, base, run, .. } = self.tile;
        while self.take_next(&mut rows) {
            stored.measure(&prepared[at], &self.rows, &mut self.distances, &mut self.point, run);
            self.wasted +=
                self.rows.len() - self.answers.offer(at, &self.distances, &self.rows, base);
        }
        self.lists[at].follow(self.answers.limit(at));
    }

    /// Offers ascending rows that are all equally far. It measures only one, and looks at no more
    /// than the query can keep.
    pub fn offer_tied(&mut self, at: usize, rows: impl Iterator<Item = u32> + Clone) {
        let Tile { stored, prepared, base, run, .. } = self.tile;
        let Some(first) = rows.clone().next() else { return };
        let mut measured = [[0.0; LANES]];
        stored.measure(&prepared[at], &[first], &mut measured, &mut self.point, run);
        let distance = measured[0][0];
        if distance > self.answers.limit(at) {
            return;
        }
        let mut rows = allowed(self.tile, at, rows).take(self.answers.quota());
        while self.take_next(&mut rows) {
            self.distances.fill([distance; LANES]);
            self.answers.offer(at, &self.distances, &self.rows, base);
        }
        self.lists[at].follow(self.answers.limit(at));
    }

    /// Takes up the next few rows, with room for their distances. False if there is none, or if
    /// the call is to stop.
    fn take_next(&mut self, rows: &mut impl Iterator<Item = u32>) -> bool {
        self.rows.clear();
        self.rows.extend(rows.take(ROWS_PER_MEASURING));
        self.distances.resize(self.rows.len().div_ceil(LANES), [0.0; LANES]);
        let is_long = self.rows.len() == ROWS_PER_MEASURING;
        !(self.rows.is_empty() || is_long && self.tile.run.should_stop())
    }

    /// Measures whatever may still be wanted.
    pub fn finish(mut self) {
        for at in 0..self.lists.len() {
            if self.prune(at) > 0 && self.measure_likeliest(at) > 0 {
                self.measure_last(at, self.lists[at].candidates.len());
            }
        }
    }
}

/// The rows that query `at` of a tile may be given.
fn allowed(tile: Tile, at: usize, rows: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
    let query = tile.queries[at] as usize;
    rows.filter(move |&row| tile.filter.allows(query, tile.base + row))
}
