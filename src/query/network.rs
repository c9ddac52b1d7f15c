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
//! 1. **A query in each lane.** The same minima and maxima insert one point for eight queries.
//! 2. **Tagged keys.** Minima move keys, but not the points that they belong to. So each point goes
//!    into a *log* with its exact keys, and the network ranks 32-bit integers: the leading bits of
//!    a key, followed by the point's place in that log. They are ordered as the keys are, but for
//!    keys that nearly tie, and a CPU compares them several times as fast.
//! 3. **Batches.** A few ranks stay in registers while a whole batch of points passes them, and
//!    what they displace goes on to the next few.
//! 4. **An exact pass at the end.** The first k ranks, and whatever nearly ties with the k-th, are
//!    looked up in the log and go through [`Sorted`]. They come almost in order, so that takes
//!    about one comparison each. A log that is full is emptied in the same way.

use super::Table;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::halves::{floats_of_upper_halves, upper_halves_of};
use crate::base::simd::{
    F64s, LANES, Mask, Select, Simd, SimdBase, SimdMask, bits, each, i32x8, i64x8, mask32x8, ones,
    outlined,
};
use crate::metric::SHARED_ROOT;
use crate::tuning::tree::log_capacity;

/// The tagged key of a point that a lane must not have. It never displaces an empty rank.
const UNWANTED: i32 = i32::MAX;
/// The upper half of a float that is above every key of coordinates in range, and finite.
const ABOVE_ALL_KEYS: i32 = 0x7FD0_0000;
/// The upper half of the smallest normal float. Limits stay above it, since subnormals are slow.
const SMALLEST_NORMAL: i32 = 0x0010_0000;
/// The most points that are inserted at once.
const BATCH: usize = 32;
/// The number of ranks is a multiple of this, and up to three times as many are in registers.
const RANK_STEP: usize = 4;

/// The nearest points so far of each query of a packet.
pub struct Network<'a, S: Simd> {
    simd: S,
    table: &'a Table<'a>,
    run: &'a Run<'a>,
    queries: [u32; LANES],
    lanes: u8,
    /// The largest key that each lane may still want.
    pub limits: F64s<S>,
    /// The lanes that have fewer than k points so far.
    pub unfilled: u8,
    /// The bits of a tagged key that give its place in the log.
    tag_bits: i32,
    /// More than k of the lowest tagged keys, in order.
    best: Vec<i32x8<S>>,
    /// The tagged keys that a batch has displaced from the ranks that it has passed.
    displaced: [i32x8<S>; BATCH],
    log: Log<S>,
    /// Tagged keys that nearly tie with the k-th, but have no rank. Each lane has its own.
    overflow: Vec<[i32; LANES]>,
    sorted: Sorted<S>,
}

/// The points that have been inserted. Place 0 stands for no point.
struct Log<S: Simd> {
    keys: Vec<F64s<S>>,
    tagged: Vec<i32x8<S>>,
    positions: Vec<u32>,
    len: usize,
}

/// Room in the log for the points that are inserted next.
pub struct NetworkBatch<'a, S: Simd> {
    keys: &'a mut [F64s<S>; BATCH],
    tagged: &'a mut [i32x8<S>; BATCH],
    positions: &'a mut [u32; BATCH],
    key_bits: i32x8<S>,
    /// The place in the log of the next point.
    tag: i32x8<S>,
    len: usize,
}

impl<S: Simd> NetworkBatch<'_, S> {
    /// Adds one of up to 32 points, for the lanes that are `allowed` to have it.
    #[inline(always)]
    pub fn push(&mut self, keys: F64s<S>, position: u32, allowed: mask32x8<S>) {
        let at = self.len % BATCH;
        let tagged = upper_halves_of(keys) & self.key_bits | self.tag;
        self.keys[at] = keys;
        self.tagged[at] = allowed.select(tagged, i32x8::splat(keys.simd, UNWANTED));
        self.positions[at] = position;
        self.tag += 1;
        self.len += 1;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }
}

impl<'a, S: Simd> Network<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, table: &'a Table<'a>, run: &'a Run) -> Self {
        let infinite = F64s::splat(simd, f64::INFINITY);
        let unwanted = i32x8::splat(simd, UNWANTED);
        // The log starts small, and doubles as it fills.
        let room = 4 * BATCH;
        Self {
            simd,
            table,
            run,
            queries: [0; LANES],
            lanes: 0,
            limits: infinite,
            unfilled: 0,
            tag_bits: log_capacity(table.k) as i32 - 1,
            best: vec![unwanted; (table.k + 1).next_multiple_of(RANK_STEP)],
            displaced: [unwanted; BATCH],
            log: Log {
                keys: vec![infinite; room],
                tagged: vec![unwanted; room],
                positions: vec![table.missing; room],
                len: 1,
            },
            overflow: Vec::new(),
            sorted: Sorted { entries: Vec::with_capacity(table.k), k: table.k },
        }
    }

    #[inline(always)]
    pub fn k(&self) -> usize {
        self.table.k
    }

    /// Starts on the `queries` in `lanes`.
    #[inline(always)]
    pub fn begin(&mut self, queries: [u32; LANES], lanes: u8) {
        self.queries = queries;
        self.lanes = lanes;
        self.unfilled = lanes;
        self.log.len = 1;
        self.sorted.entries.clear();
        self.best.fill(i32x8::splat(self.simd, UNWANTED & !self.tag_bits));
        let limits = each!(LANES, lane => self.table.begin(queries[lane] as usize));
        self.limits = F64s::load_array(self.simd, limits).min(f64::MAX);
    }

    /// Where to put the points for the next [`Network::insert`].
    #[inline(always)]
    pub fn next_batch(&mut self) -> NetworkBatch<'_, S> {
        #[inline(always)]
        fn room<T>(values: &mut [T], start: usize) -> &mut [T; BATCH] {
            values[start..].first_chunk_mut().unwrap_or_else(|| unreachable!("room has been made"))
        }
        if self.log.len + BATCH > self.log.keys.len() {
            self.make_room();
        }
        NetworkBatch {
            keys: room(&mut self.log.keys, self.log.len),
            tagged: room(&mut self.log.tagged, self.log.len),
            positions: room(&mut self.log.positions, self.log.len),
            key_bits: i32x8::splat(self.simd, !self.tag_bits),
            tag: i32x8::splat(self.simd, self.log.len as i32),
            len: 0,
        }
    }

    /// Doubles the log, or empties it if tags could name no more places.
    #[cold]
    fn make_room(&mut self) {
        if self.log.keys.len() <= self.tag_bits as usize {
            self.log.keys.extend_from_within(..);
            self.log.tagged.extend_from_within(..);
            self.log.positions.extend_from_within(..);
            return;
        }
        self.sort_exactly();
        self.log.len = 1;
        outlined!(self.simd, {
            // The ranks still give the limits, but their tags now name no point.
            for best in &mut self.best {
                *best &= !self.tag_bits;
            }
            // The exact k-th distance tells apart keys that the network cannot. The margin
            // covers the rounding of a root and of its square.
            let kth = self.table.scale.key(self.sorted.entries[self.table.k - 1].distances);
            self.limits = self.limits.min(kth * (1.0 + 8.0 * f64::EPSILON) + f64::MIN_POSITIVE);
        });
    }

    /// Inserts the `count` points of the batch.
    #[inline(always)]
    pub fn insert(&mut self, count: usize) {
        outlined!(self.simd, {
            let mut incoming = Some(&self.log.tagged[self.log.len..][..count]);
            let displaced = &mut self.displaced[..count];
            let (groups, rest) = self.best.as_chunks_mut::<{ 3 * RANK_STEP }>();
            for ranks in groups {
                pass(ranks, incoming.take(), displaced);
            }
            if let Some(ranks) = rest.first_chunk_mut::<{ 2 * RANK_STEP }>() {
                pass(ranks, incoming, displaced);
            } else if let Some(ranks) = rest.first_chunk_mut::<RANK_STEP>() {
                pass(ranks, incoming, displaced);
            }
            self.log.len += count;

            let kth = self.best[self.table.k - 1];
            self.unfilled = kth.simd_ge(ABOVE_ALL_KEYS).to_bitmask() as u8;
            // Above every key that has these leading bits, or that shares its root with one.
            let above = (kth.min(ABOVE_ALL_KEYS).max(SMALLEST_NORMAL) | self.tag_bits) + 1;
            self.limits = self.limits.min(floats_of_upper_halves(above, SHARED_ROOT as i32));
        });
    }

    /// Moves the points of the log that may be among the k nearest to the sorted list.
    #[inline(never)]
    fn sort_exactly(&mut self) {
        outlined!(self.simd, {
            let k = self.table.k;
            // No key within the limit has a larger tagged key.
            let kth = self.best[k - 1].min(ABOVE_ALL_KEYS) | self.tag_bits;
            let last_wanted = kth + (self.tag_bits + 1);
            let is_wanted = |tagged: &&i32x8<S>| tagged.simd_le(last_wanted).any_true();
            let ranks = k + self.best[k..].iter().take_while(is_wanted).count();
            let mut overflowed = 0;
            if ranks == self.best.len() {
                overflowed = self.find_overflow(last_wanted).unwrap_or_else(|error| {
                    self.run.fail(error);
                    0
                });
            }
            for rank in 0..ranks + overflowed {
                let tagged = match rank.checked_sub(ranks) {
                    None => self.best[rank].to_array(),
                    Some(beyond) => self.overflow[beyond],
                };
                self.sorted.insert(self.look_up(tagged));
            }
        });
    }

    /// Lists for each lane the tagged keys past the last rank, up to `last_wanted`. Returns the
    /// length of the longest list. The others are padded with tags of no point.
    #[inline(always)]
    fn find_overflow(&mut self, last_wanted: i32x8<S>) -> Result<usize> {
        let last_ranked = self.best[self.best.len() - 1];
        self.overflow.clear();
        memory::reserve(&mut self.overflow, self.log.len)?;
        let mut lens = [0; LANES];
        for tagged in &self.log.tagged[1..self.log.len] {
            let lanes = (tagged.simd_gt(last_ranked) & tagged.simd_le(last_wanted)).to_bitmask();
            for lane in ones(lanes) {
                if lens[lane] == self.overflow.len() {
                    self.overflow.push([0; LANES]);
                }
                self.overflow[lens[lane]][lane] = tagged[lane];
                lens[lane] += 1;
            }
        }
        Ok(self.overflow.len())
    }

    /// The point that each lane's tag names, unless it is beyond the limit.
    #[inline(always)]
    fn look_up(&self, tagged: [i32; LANES]) -> Entry<S> {
        let simd = self.simd;
        let keys = &self.log.keys[..self.log.len];
        let positions = &self.log.positions[..self.log.len];
        let places = each!(LANES, lane => (tagged[lane] & self.tag_bits) as usize);
        let keys = F64s::load_array(simd, each!(LANES, lane => keys[places[lane]][lane]));
        let positions = each!(LANES, lane => i64::from(positions[places[lane]]));
        let within = keys.simd_le(self.limits);
        let missing = i64x8::splat(simd, self.table.missing.into());
        Entry {
            distances: within
                .select(self.table.scale.distances(keys), F64s::splat(simd, f64::INFINITY)),
            positions: within.select(i64x8::load_array(simd, positions), missing),
        }
    }

    /// Writes the answers.
    #[inline(always)]
    pub fn finish(&mut self) {
        self.sort_exactly();
        for lane in ones(self.lanes) {
            let lane = lane % LANES;
            let entries = self.sorted.entries.iter();
            let nearest =
                entries.map(|entry| (entry.distances[lane], entry.positions[lane] as u32));
            self.table.write(self.queries[lane] as usize, nearest);
        }
    }
}

/// Inserts a batch of tagged keys among the sorted `ranks`, and leaves in `displaced` the key that
/// drops out for each. The batch is `incoming`, or else what `displaced` held.
#[inline(always)]
fn pass<S: Simd, const N: usize>(
    ranks: &mut [i32x8<S>; N],
    incoming: Option<&[i32x8<S>]>,
    displaced: &mut [i32x8<S>],
) {
    let mut held = *ranks;
    for (at, displaced) in displaced.iter_mut().enumerate() {
        let new = *incoming.map_or(&*displaced, |incoming| &incoming[at]);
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

/// A point for each lane.
#[derive(Clone, Copy)]
struct Entry<S: Simd> {
    distances: F64s<S>,
    positions: i64x8<S>,
}

impl<S: Simd> Entry<S> {
    /// The lanes in which it comes before `other`, by (distance, position).
    #[inline(always)]
    fn is_before(self, other: Self) -> Mask<S> {
        let wins_tie =
            self.distances.simd_eq(other.distances) & self.positions.simd_lt(other.positions);
        self.distances.simd_lt(other.distances) | wins_tie
    }

    /// This entry in the `chosen` lanes, and `other` in the rest.
    #[inline(always)]
    fn or(self, chosen: Mask<S>, other: Self) -> Self {
        Self {
            distances: chosen.select(self.distances, other.distances),
            positions: chosen.select(self.positions, other.positions),
        }
    }
}

/// The first k points of each lane, by (distance, position).
struct Sorted<S: Simd> {
    entries: Vec<Entry<S>>,
    k: usize,
}

impl<S: Simd> Sorted<S> {
    /// Insertion sort from the far end, which stops as soon as no lane has further to go.
    #[inline(always)]
    fn insert(&mut self, mut new: Entry<S>) {
        let mut place = self.entries.len();
        if place < self.k {
            self.entries.push(new);
        }
        while place > 0 {
            let previous = self.entries[place - 1];
            let moves_on = new.is_before(previous);
            if bits(moves_on) == 0 {
                break;
            }
            if let Some(entry) = self.entries.get_mut(place) {
                *entry = previous.or(moves_on, new);
            }
            new = new.or(moves_on, previous);
            place -= 1;
            self.entries[place] = new;
        }
    }
}
