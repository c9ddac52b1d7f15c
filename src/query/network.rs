//! The k nearest points of a vector of queries, kept sorted by an insertion network.
//!
//! One pass of minima and maxima inserts a point for every lane at once. Each point goes into a
//! log, and the network ranks *tickets*: keys whose lowest bits are replaced by their place in
//! that log. Where the first k + 1 tickets of a lane are clearly apart, their order is that of the
//! distances. Any other lane has a tie or nearly one, and a [`Nearest`] decides it from the log.

use super::{Collector, Filter, Nearest, Table};
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, SimdFloat, bits, each, mask, ones, outlined, u32x8,
};
use crate::metric::SHARED_ROOT;

/// The bits of a ticket that give its place in the log.
const PLACE: u64 = (1 << 11) - 1;
/// Raises the exponent of a ticket, so that none is subnormal: a CPU may be set to read those as 0.
const LIFT: u64 = 1 << 52;
/// Above every key of coordinates in range, and small enough to be lifted.
const LARGEST_KEY: f64 = 2e307;
/// A ticket above that of any key. Its place is the log's first, which stands for no point.
const BLANK: u64 = 1e308_f64.to_bits() & !PLACE;
/// Stands for an infinite key. Its tickets come after the blanks.
const UNWANTED: f64 = 8e307;
/// Tickets further apart than this factor come from keys with different roots.
const APART: f64 = 1.0 + 4.0 * PLACE as f64 * f64::EPSILON;

/// The most points that are inserted at once.
const BATCH: usize = 32;
/// The number of tickets that are held in registers while a batch passes them.
const HELD: usize = 6;

pub struct Network<'a, S: Simd> {
    table: &'a Table<'a>,
    filter: Filter<'a>,
    run: &'a Run<'a>,
    queries: [u32; LANES],
    lanes: u8,
    /// The largest key that each lane may still want.
    pub limits: F64s<S>,
    /// The lanes that have fewer than k points so far.
    pub unfilled: u8,
    /// At least the k + 1 lowest, in order.
    tickets: Vec<F64s<S>>,
    /// The log: each point's keys, which are infinite where it was not wanted, and its position.
    keys: Vec<F64s<S>>,
    positions: Vec<u32>,
    logged: usize,
    /// The tickets of a batch, and then those that it has displaced.
    moving: [F64s<S>; BATCH],
    /// One for each lane, once any has been needed.
    lists: Vec<Nearest<'a>>,
    /// The lanes that have been handed to their lists.
    listed: u8,
}

impl<'a, S: Simd> Network<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, table: &'a Table<'a>, filter: Filter<'a>, run: &'a Run) -> Self {
        let (never, room) = (F64s::splat(simd, f64::INFINITY), 4 * BATCH);
        Self {
            table,
            filter,
            run,
            queries: [0; LANES],
            lanes: 0,
            limits: never,
            unfilled: 0,
            tickets: vec![
                never;
                if table.k == 1 { 2 } else { (table.k + 1).next_multiple_of(HELD) }
            ],
            keys: vec![never; room],
            positions: vec![table.missing; room],
            logged: 1,
            moving: [never; BATCH],
            lists: Vec::new(),
            listed: 0,
        }
    }

    #[inline(always)]
    pub fn k(&self) -> usize {
        self.table.k
    }

    #[inline(always)]
    pub fn begin(&mut self, simd: S, queries: [u32; LANES], lanes: u8) {
        (self.queries, self.lanes, self.unfilled) = (queries, lanes, lanes);
        (self.logged, self.listed) = (1, 0);
        let limits = each!(LANES, lane => self.table.begin(queries[lane] as usize));
        self.limits = F64s::load_array(simd, limits).min(LARGEST_KEY);
        // Blanks are set apart, or unfilled places would look like ties.
        for (rank, ticket) in (0..).zip(&mut self.tickets) {
            *ticket = F64s::splat(simd, f64::from_bits(BLANK + (rank << 32)));
        }
    }

    /// Where to put the keys and the positions of the next batch. A key must be within the limit
    /// of its lane, or infinite.
    #[inline(always)]
    pub fn room(&mut self, simd: S) -> (&mut [F64s<S>], &mut [u32]) {
        if self.logged + BATCH + LANES > self.keys.len() {
            outlined!(
                simd,
                if self.keys.len() <= PLACE as usize {
                    self.keys.extend_from_within(..);
                    self.positions.extend_from_within(..);
                } else {
                    self.hand_over(simd, self.lanes);
                }
            );
        }
        (&mut self.keys[self.logged..][..BATCH], &mut self.positions[self.logged..][..BATCH])
    }

    /// Inserts the first `count` points of the batch, and returns their keys where the filter
    /// allowed them.
    #[inline(always)]
    pub fn insert(&mut self, simd: S, count: usize) -> &[F64s<S>] {
        let (batch, never) = (self.logged..self.logged + count, F64s::splat(simd, f64::INFINITY));
        outlined!(simd, {
            let (keys, moving) = (&mut self.keys[batch.clone()], &mut self.moving[..count]);
            if !self.filter.is_open() {
                let queries = u32x8::load_array(simd, self.queries);
                for (keys, &position) in keys.iter_mut().zip(&self.positions[batch.clone()]) {
                    let wanted = bits(keys.simd_lt(never));
                    *keys = mask(simd, self.filter.of_queries(queries, position, wanted))
                        .select(*keys, never);
                }
            }
            let (keys, first) = (&*keys, LIFT + self.logged as u64);
            match self.tickets.as_chunks_mut::<HELD>() {
                ([lowest, rest @ ..], _) => {
                    pass(
                        lowest,
                        moving,
                        #[inline(always)]
                        |at, _| ticket(keys[at], first + at as u64),
                    );
                    for tickets in rest {
                        pass(
                            tickets,
                            moving,
                            #[inline(always)]
                            |_, displaced| displaced,
                        );
                    }
                }
                ([], pair) => pass(
                    &mut pair.as_chunks_mut::<2>().0[0],
                    moving,
                    #[inline(always)]
                    |at, _| ticket(keys[at], first + at as u64),
                ),
            }
            let kth = self.tickets[self.table.k - 1];
            self.unfilled = bits(kth.simd_ge(f64::from_bits(BLANK)));
            self.limits =
                self.limits.min(F64s::from_bits((kth.to_bits() | PLACE) - (LIFT - SHARED_ROOT)));
        });
        self.logged = batch.end;
        &self.keys[batch]
    }

    /// Empties the log into the lists of `lanes`. Tickets still give limits, but no more places.
    #[inline(always)]
    fn hand_over(&mut self, simd: S, lanes: u8) {
        outlined!(simd, {
            let mut kept = 1;
            for at in 1..self.logged {
                let keys = self.keys[at];
                (self.keys[kept], self.positions[kept]) = (keys, self.positions[at]);
                kept += usize::from(bits(keys.simd_le(self.limits)) & lanes != 0);
            }
            let end = kept.next_multiple_of(LANES);
            self.keys[kept..end].fill(F64s::splat(simd, f64::INFINITY));

            self.lists.resize_with(LANES, || Nearest::new(self.table, self.run));
            for lane in ones(lanes) {
                let (list, limit) = (&mut self.lists[lane], self.limits[lane]);
                if self.listed >> lane & 1 == 0 {
                    list.begin(self.queries[lane] as usize);
                }
                let positions = self.positions.as_chunks::<LANES>().0;
                for (keys, &positions) in
                    self.keys[..end].as_chunks::<LANES>().0.iter().zip(positions)
                {
                    let keys = F64s::load_array(simd, each!(LANES, at => keys[at][lane]));
                    let wanted = bits(keys.simd_le(limit));
                    list.offer(simd, keys, u32x8::load_array(simd, positions), wanted);
                }
                if self.listed != 0 {
                    list.settle(simd);
                }
            }
            (self.listed, self.logged) = (self.listed | lanes, 1);
        });
    }

    /// Writes the answers.
    #[inline(always)]
    pub fn finish(&mut self, simd: S) {
        let mut undecided = self.listed;
        for pair in self.tickets[..=self.table.k].windows(2) {
            undecided |= self.lanes & bits(pair[1].simd_le(pair[0] * APART));
        }
        if undecided != self.lanes {
            self.write(simd, self.lanes & !undecided);
        }
        if undecided != 0 {
            self.hand_over(simd, undecided);
            for lane in ones(undecided) {
                self.lists[lane].finish(simd);
            }
        }
    }

    #[inline(always)]
    fn write(&self, simd: S, lanes: u8) {
        let rows = each!(LANES, lane => self.table.row(self.queries[lane] as usize));
        for (rank, tickets) in self.tickets[..self.table.k].iter().enumerate() {
            let places = (tickets.to_bits() & PLACE).to_array();
            let keys = each!(LANES, lane => self.keys[places[lane] as usize][lane]);
            let distances = self.table.scale.distances(F64s::load_array(simd, keys)).to_array();
            for lane in (0..LANES).filter(|lane| lanes >> lane & 1 != 0) {
                rows[lane].set(rank, distances[lane], self.positions[places[lane] as usize]);
            }
        }
    }
}

/// Inserts a ticket for each of `moving` among the sorted `tickets`, and leaves there the one
/// that drops out. `next` gives the ticket from its number and from what `moving` held.
#[inline(always)]
fn pass<S: Simd, const N: usize>(
    tickets: &mut [F64s<S>; N],
    moving: &mut [F64s<S>],
    mut next: impl FnMut(usize, F64s<S>) -> F64s<S>,
) {
    let mut held = *tickets;
    for (at, moving) in moving.iter_mut().enumerate() {
        let new = next(at, *moving);
        *moving = new;
        // The tickets are in order, so what moves on is the larger of each and the new one.
        for ticket in &mut held {
            (*ticket, *moving) = (ticket.min(*moving), ticket.max(new));
        }
    }
    *tickets = held;
}

#[inline(always)]
fn ticket<S: Simd>(keys: F64s<S>, lifted_place: u64) -> F64s<S> {
    F64s::from_bits((keys.min(UNWANTED).to_bits() & !PLACE) + lifted_place)
}
