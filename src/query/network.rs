//! The k nearest points of a packet of queries, kept sorted by an insertion network.
//!
//! For one query this is insertion sort without a branch:
//!
//! ```text
//! insert(key):
//!     for rank in 0..=k:
//!         best[rank], key = min(best[rank], key), max(best[rank], key)
//!     limit = best[k - 1]
//! ```
//!
//! Four changes make it fast and keep it exact.
//!
//! 1. **A query in each lane.** The same minima and maxima insert one point for eight queries. A
//!    lane that does not want the point gets an infinite key.
//! 2. **Tagged keys.** Minima move keys, but not the points that they belong to. So each point goes
//!    into a *log* with its exact keys, and the network ranks keys whose lowest bits are replaced
//!    by the point's place in that log.
//! 3. **Batches.** A few ranks stay in registers while a whole batch of points passes them, and
//!    what they displace goes on to the next few.
//! 4. **Ties are settled apart.** Where the first k + 1 tagged keys of a lane differ by more than a
//!    tag can explain, their order is that of the distances. Any other lane has a tie or nearly
//!    one, and a [`Nearest`] decides it from the log. So it does when the log is full.

use super::{Collector, Nearest, Table};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, SimdFloat, bits, each, ones, outlined, u32x8,
};
use crate::metric::SHARED_ROOT;
use crate::tuning::tree::RANKS_IN_REGISTERS;

/// The bits of a tagged key that give its place in the log.
const TAG: u64 = (1 << 11) - 1;
/// Added to the bits of a tagged key. It raises the exponent by one, so that none is subnormal: a
/// CPU may be set to read those as 0.
const RAISE: u64 = 1 << 52;
/// Above every key of coordinates in range, and small enough to be raised.
const LARGEST_KEY: f64 = 2e307;
/// The tagged key of an empty rank, which is above that of any point. Its tag is the log's first
/// place, which stands for no point.
const EMPTY: u64 = 1e308_f64.to_bits() & !TAG;
/// Stands for an infinite key. Once it is raised, it comes after the empty ranks.
const UNWANTED: f64 = 8e307;
/// Tagged keys further apart than this factor come from keys with different roots.
const APART: f64 = 1.0 + 4.0 * TAG as f64 * f64::EPSILON;
/// The most points that are inserted at once.
const BATCH: usize = 32;

/// The nearest points so far of each query of a packet.
pub struct Network<'a, S: Simd> {
    table: &'a Table<'a>,
    run: &'a Run<'a>,
    queries: [u32; LANES],
    lanes: u8,
    /// The largest key that each lane may still want.
    pub limits: F64s<S>,
    /// The lanes that have fewer than k points so far.
    pub unfilled: u8,
    /// At least the k + 1 lowest tagged keys, in order.
    best: Vec<F64s<S>>,
    /// The keys of each point in the log, which are infinite where it was not wanted.
    keys: Vec<F64s<S>>,
    /// The position of each point in the log.
    positions: Vec<u32>,
    /// The length of the log.
    logged: usize,
    /// The tagged keys that a batch has displaced from the ranks that it has passed.
    displaced: [F64s<S>; BATCH],
    /// One for each lane, once any has been needed.
    lists: Vec<Nearest<'a>>,
    /// The lanes that have been handed to their lists.
    listed: u8,
}

/// Room for the points that are inserted next.
pub struct NetworkBatch<'a, S: Simd> {
    /// Each must be within the limit of its lane, or infinite.
    pub keys: &'a mut [F64s<S>],
    pub positions: &'a mut [u32],
}

impl<'a, S: Simd> Network<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, table: &'a Table<'a>, run: &'a Run) -> Self {
        let infinite = F64s::splat(simd, f64::INFINITY);
        let ranks = match table.k {
            1 => 2,
            k => (k + 1).next_multiple_of(RANKS_IN_REGISTERS),
        };
        Self {
            table,
            run,
            queries: [0; LANES],
            lanes: 0,
            limits: infinite,
            unfilled: 0,
            best: vec![infinite; ranks],
            keys: vec![infinite; 4 * BATCH],
            positions: vec![table.missing; 4 * BATCH],
            logged: 1,
            displaced: [infinite; BATCH],
            lists: Vec::new(),
            listed: 0,
        }
    }

    #[inline(always)]
    pub fn k(&self) -> usize {
        self.table.k
    }

    /// Starts on the `queries` in `lanes`.
    #[inline(always)]
    pub fn begin(&mut self, simd: S, queries: [u32; LANES], lanes: u8) {
        self.queries = queries;
        self.lanes = lanes;
        self.unfilled = lanes;
        self.logged = 1;
        self.listed = 0;
        let limits = each!(LANES, lane => self.table.begin(queries[lane] as usize));
        self.limits = F64s::load_array(simd, limits).min(LARGEST_KEY);
        // Empty ranks are set apart, or they would look like ties.
        for (rank, best) in (0..).zip(&mut self.best) {
            *best = F64s::splat(simd, f64::from_bits(EMPTY + (rank << 32)));
        }
    }

    /// Where to put the points for the next [`Network::insert`].
    #[inline(always)]
    pub fn next_batch(&mut self, simd: S) -> NetworkBatch<'_, S> {
        if self.logged + BATCH + LANES > self.keys.len() {
            outlined!(simd, self.make_room(simd));
        }
        NetworkBatch {
            keys: &mut self.keys[self.logged..][..BATCH],
            positions: &mut self.positions[self.logged..][..BATCH],
        }
    }

    /// Doubles the log, or empties it if tags could name no more places.
    #[inline(always)]
    fn make_room(&mut self, simd: S) {
        if self.keys.len() <= TAG as usize {
            self.keys.extend_from_within(..);
            self.positions.extend_from_within(..);
        } else {
            self.hand_to_lists(simd, self.lanes);
        }
    }

    /// Inserts the first `count` points of the batch.
    #[inline(always)]
    pub fn insert(&mut self, simd: S, count: usize) {
        debug_assert!(count <= BATCH);
        outlined!(simd, {
            self.rank(count);
            let kth = self.best[self.table.k - 1];
            self.unfilled = bits(kth.simd_ge(f64::from_bits(EMPTY)));
            // The largest key that can have given this tagged key, or can share its root.
            let limits = F64s::from_bits((kth.to_bits() | TAG) - (RAISE - SHARED_ROOT));
            self.limits = self.limits.min(limits);
        });
        self.logged += count;
    }

    /// Passes the batch through all ranks.
    #[inline(always)]
    fn rank(&mut self, count: usize) {
        let keys = &self.keys[self.logged..][..count];
        let first_place = self.logged as u64;
        let displaced = &mut self.displaced[..count];
        let tagged = {
            #[inline(always)]
            |at: usize, _| tag(keys[at], first_place + at as u64)
        };
        match self.best.as_chunks_mut::<RANKS_IN_REGISTERS>() {
            ([lowest, higher @ ..], _) => {
                pass(lowest, displaced, tagged);
                for ranks in higher {
                    pass(
                        ranks,
                        displaced,
                        #[inline(always)]
                        |_, displaced| displaced,
                    );
                }
            }
            ([], two_ranks) => pass(&mut two_ranks.as_chunks_mut::<2>().0[0], displaced, tagged),
        }
    }

    /// Empties the log into the lists of `lanes`. From then on `best` still gives the limits, but
    /// its tags mean nothing.
    #[inline(always)]
    fn hand_to_lists(&mut self, simd: S, lanes: u8) {
        outlined!(simd, {
            let len = self.keep_those_within_limits(simd, lanes);
            let keys = self.keys[..len].as_chunks::<LANES>().0;
            let positions = self.positions.as_chunks::<LANES>().0;
            self.lists.resize_with(LANES, || Nearest::new(self.table, self.run));
            for lane in ones(lanes) {
                let list = &mut self.lists[lane];
                if self.listed >> lane & 1 == 0 {
                    list.begin(self.queries[lane] as usize);
                }
                for (keys, &positions) in keys.iter().zip(positions) {
                    let keys = F64s::load_array(simd, each!(LANES, at => keys[at][lane]));
                    let wanted = bits(keys.simd_le(self.limits[lane]));
                    list.offer(simd, keys, u32x8::load_array(simd, positions), wanted);
                }
                if self.listed != 0 {
                    list.settle(simd);
                }
            }
            self.listed |= lanes;
            self.logged = 1;
        });
    }

    /// Drops from the log what none of `lanes` wants, and pads it to whole vectors. Returns its length.
    #[inline(always)]
    fn keep_those_within_limits(&mut self, simd: S, lanes: u8) -> usize {
        let mut kept = 1;
        for place in 1..self.logged {
            let keys = self.keys[place];
            self.keys[kept] = keys;
            self.positions[kept] = self.positions[place];
            kept += usize::from(bits(keys.simd_le(self.limits)) & lanes != 0);
        }
        let len = kept.next_multiple_of(LANES);
        self.keys[kept..len].fill(F64s::splat(simd, f64::INFINITY));
        len
    }

    /// Writes the answers.
    #[inline(always)]
    pub fn finish(&mut self, simd: S) {
        let mut undecided = self.listed;
        for pair in self.best[..=self.table.k].windows(2) {
            undecided |= self.lanes & bits(pair[1].simd_le(pair[0] * APART));
        }
        if undecided != self.lanes {
            self.write(simd, self.lanes & !undecided);
        }
        if undecided != 0 {
            self.hand_to_lists(simd, undecided);
            for lane in ones(undecided) {
                self.lists[lane].finish(simd);
            }
        }
    }

    /// Writes the answers of `lanes` from their tags.
    #[inline(always)]
    fn write(&self, simd: S, lanes: u8) {
        let rows = each!(LANES, lane => self.table.row(self.queries[lane] as usize));
        for (rank, best) in self.best[..self.table.k].iter().enumerate() {
            let places = (best.to_bits() & TAG).to_array();
            let keys = each!(LANES, lane => self.keys[places[lane] as usize][lane]);
            let distances = self.table.scale.distances(F64s::load_array(simd, keys)).to_array();
            for lane in (0..LANES).filter(|lane| lanes >> lane & 1 != 0) {
                rows[lane].set(rank, distances[lane], self.positions[places[lane] as usize]);
            }
        }
    }
}

/// Inserts one tagged key for each of `displaced` among the sorted `ranks`, and leaves there the
/// one that drops out. `incoming` gives the key from its number and from what `displaced` held.
#[inline(always)]
fn pass<S: Simd, const N: usize>(
    ranks: &mut [F64s<S>; N],
    displaced: &mut [F64s<S>],
    incoming: impl Fn(usize, F64s<S>) -> F64s<S>,
) {
    let mut held = *ranks;
    for (at, displaced) in displaced.iter_mut().enumerate() {
        let new = incoming(at, *displaced);
        let mut carried = new;
        for rank in &mut held {
            // The ranks are in order, so what moves on is the larger of this rank and the new key.
            // It does not depend on what was carried, so the ranks do not wait for each other.
            let larger = rank.max(new);
            *rank = rank.min(carried);
            carried = larger;
        }
        *displaced = carried;
    }
    *ranks = held;
}

#[inline(always)]
fn tag<S: Simd>(keys: F64s<S>, place: u64) -> F64s<S> {
    F64s::from_bits((keys.min(UNWANTED).to_bits() & !TAG) + (RAISE + place))
}
