//! The points within a radius of one query.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::sort::Sorter;
use super::{Candidates, Collector, Group, Limits};
use crate::Result;
use crate::base::memory;
use crate::base::pool::{Run, lock};
use crate::base::simd::{F64s, Simd, outlined, u32x8};

/// Longer lists are counted before they are made, so that a result too large for memory is
/// refused whole.
pub const UNCOUNTED_ENTRIES: usize = 1 << 24;

/// Adds new `entries` of one thread's list to a `total`, in lots that keep threads off its cache line.
#[inline(always)]
pub fn charge(total: &AtomicUsize, entries: Range<usize>) {
    const LOT: usize = 1 << 12;
    let lots = entries.end / LOT - entries.start / LOT;
    if lots > 0 {
        total.fetch_add(lots * LOT, Relaxed);
    }
}

/// What is asked of a search within a radius.
pub struct Lists<'a> {
    pub limits: Limits<'a>,
    pub with_distances: bool,
    pub sorted: bool,
    pub sink: Sink<'a>,
}

/// Where lists go. Their lengths are unknown at first, and may add up to more than memory holds.
pub enum Sink<'a> {
    /// Into batches, until [`UNCOUNTED_ENTRIES`] are `taken`. Later queries are skipped.
    Batches { batches: &'a Mutex<Vec<Batch>>, taken: &'a AtomicUsize, lengths: &'a [AtomicUsize] },
    /// Into their final places, once the lengths are known.
    Flat(&'a Flat<'a>),
}

/// The final arrays. `distances` is empty if they are not wanted.
pub struct Flat<'a> {
    pub offsets: &'a [usize],
    pub positions: &'a [AtomicIsize],
    pub distances: &'a [AtomicU64],
}

impl Flat<'_> {
    /// Stays inside the query's place, even if its array changed since it was counted.
    #[inline(always)]
    fn write(&self, query: usize, positions: &[u32], distances: &[f64]) {
        let place = self.offsets[query]..self.offsets[query + 1];
        for (slot, &position) in self.positions[place.clone()].iter().zip(positions) {
            slot.store(position as isize, Relaxed);
        }
        for (slot, distance) in self.distances.get(place).unwrap_or_default().iter().zip(distances)
        {
            slot.store(distance.to_bits(), Relaxed);
        }
    }
}

/// The lists of some queries, end to end.
#[derive(Clone, Default)]
pub struct Batch {
    /// Each query, and where its list ends.
    ends: Vec<(usize, usize)>,
    positions: Vec<u32>,
    distances: Vec<f64>,
}

impl Batch {
    #[inline(always)]
    pub fn write_to(&self, flat: &Flat) {
        let mut start = 0;
        for &(query, end) in &self.ends {
            flat.write(
                query,
                &self.positions[start..end],
                self.distances.get(start..end).unwrap_or_default(),
            );
            start = end;
        }
    }

    fn clear(&mut self) {
        self.ends.clear();
        self.positions.clear();
        self.distances.clear();
    }
}

#[derive(Clone)]
pub struct Within<'a> {
    lists: &'a Lists<'a>,
    run: &'a Run<'a>,
    /// `None` while a query is skipped.
    query: Option<usize>,
    limit: f64,
    found: Candidates,
    sorter: Sorter,
    batch: Batch,
}

impl<'a> Within<'a> {
    pub fn new(lists: &'a Lists<'a>, run: &'a Run) -> Self {
        let (found, sorter, batch) = Default::default();
        Self { lists, run, query: None, limit: 0.0, found, sorter, batch }
    }

    #[inline(always)]
    fn add_to_batch<S: Simd>(&mut self, simd: S, query: usize) -> Result<()> {
        let (lists, found, batch) = (self.lists, &self.found, &mut self.batch);
        found.intact()?;
        memory::reserve(&mut batch.ends, 1)?;
        memory::reserve(&mut batch.positions, found.len())?;
        memory::reserve(&mut batch.distances, if lists.with_distances { found.len() } else { 0 })?;
        if lists.sorted {
            let sorted = self.sorter.sort(simd, found, lists.limits.scale);
            batch.positions.extend(sorted.entries().map(|(index, _)| found.points()[index]));
            if lists.with_distances {
                batch.distances.extend(sorted.entries().map(|(_, distance)| distance));
            }
        } else {
            batch.positions.extend_from_slice(found.points());
            if lists.with_distances {
                let start = batch.distances.len();
                batch.distances.extend_from_slice(found.keys());
                batch.distances[start..]
                    .iter_mut()
                    .for_each(|key| *key = lists.limits.scale.distance(*key));
            }
        }
        batch.ends.push((query, batch.positions.len()));
        Ok(())
    }
}

impl Collector for Within<'_> {
    const NARROWS: bool = false;
    const ABSORBS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        let skipped = matches!(self.lists.sink, Sink::Batches { taken, .. } if taken.load(Relaxed) > UNCOUNTED_ENTRIES);
        self.query = (!skipped).then_some(query);
        self.limit = if skipped { f64::NAN } else { self.lists.limits.get(query) };
        self.found.clear();
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8) {
        self.found.push(simd, keys, positions, wanted);
    }

    #[inline(always)]
    fn offer_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: &[F64s<S>; N],
        positions: [u32x8<S>; N],
        wanted: [u8; N],
    ) {
        self.found.push_all(
            simd,
            (self.lists.with_distances || self.lists.sorted).then_some(keys),
            positions,
            wanted,
        );
    }

    #[inline(always)]
    fn absorb(&mut self, _near: f64, _far: f64, group: Group) -> bool {
        let needs_keys = self.lists.with_distances || self.lists.sorted;
        if !needs_keys {
            self.found.push_rows(group.rows, group.base);
        }
        !needs_keys
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self) {
        self.query = self.query.and(other.query);
        self.found.append(simd, &other.found);
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S) {
        let Some(query) = self.query else { return };
        outlined!(simd, {
            let before = self.batch.positions.len();
            self.add_to_batch(simd, query).unwrap_or_else(|error| self.run.fail(error));
            match self.lists.sink {
                Sink::Batches { taken, lengths, .. } => {
                    lengths[query].store(self.found.len(), Relaxed);
                    charge(taken, before..self.batch.positions.len());
                }
                Sink::Flat(flat) => {
                    self.batch.write_to(flat);
                    self.batch.clear();
                }
            }
        });
    }
}

impl Drop for Within<'_> {
    fn drop(&mut self) {
        if let (Sink::Batches { batches, .. }, false) =
            (&self.lists.sink, self.batch.ends.is_empty())
        {
            lock(batches).push(std::mem::take(&mut self.batch));
        }
    }
}
