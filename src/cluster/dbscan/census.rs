//! Weighing the neighbourhood of a point, only until it is known to be dense.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrayvec::ArrayVec;

use super::threshold::Threshold;
use crate::Result;
use crate::base::memory;
use crate::cluster::gather::Gatherer;
use crate::query::NOTHING;
use crate::tuning::cluster::WITNESSES;

/// The words of one point's record: flags, the number of witnesses, and the witnesses.
const RECORD: usize = 2 + WITNESSES;
/// The flag of a point whose neighbours met the threshold.
const DENSE: u32 = 1;
/// The flag of a point that may have neighbours other than its witnesses.
const PARTIAL: u32 = 2;

/// What the last census of each point found. Its *witnesses* are a few of its neighbours.
pub struct Records {
    words: Vec<u32>,
}

impl Records {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { words: memory::zeroed(len * RECORD)? })
    }

    pub fn is_dense(&self, point: usize) -> bool {
        self.words[point * RECORD] & DENSE != 0
    }

    /// Whether the witnesses are all the neighbours.
    pub fn is_complete(&self, point: usize) -> bool {
        self.words[point * RECORD] & PARTIAL == 0
    }

    pub fn witnesses(&self, point: usize) -> &[u32] {
        let record = &self.words[point * RECORD..][..RECORD];
        &record[2..][..record[1] as usize]
    }
}

/// Adds up the weights of the points within a limit, and writes the query's record.
#[derive(Clone)]
pub struct Census<'a> {
    threshold: &'a Threshold,
    /// The largest key within the radius.
    within: f64,
    words: &'a [AtomicU32],
    query: usize,
    sum: i128,
    witnesses: ArrayVec<u32, WITNESSES>,
    overflowed: bool,
}

impl<'a> Census<'a> {
    pub fn new(threshold: &'a Threshold, within: f64, records: &'a mut Records) -> Self {
        Self {
            threshold,
            within,
            words: memory::shared(&mut records.words),
            query: 0,
            sum: 0,
            witnesses: ArrayVec::new(),
            overflowed: false,
        }
    }

    fn note(&mut self, witness: u32) {
        self.overflowed |= self.witnesses.try_push(witness).is_err();
    }

    pub fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.overflowed |= other.overflowed || self.threshold.is_certain(other.sum);
        for &witness in &other.witnesses {
            self.note(witness);
        }
    }
}

impl Gatherer for Census<'_> {
    fn begin(&mut self, query: usize) {
        self.query = query;
        self.sum = 0;
        self.witnesses.clear();
        self.overflowed = false;
    }

    fn limit(&self) -> f64 {
        if self.threshold.is_certain(self.sum) { NOTHING } else { self.within }
    }

    fn take(&mut self, _key: f64, point: u32) {
        self.sum += self.threshold.weight(point);
        if point as usize != self.query {
            self.note(point);
        }
    }

    fn finish(&mut self) {
        let dense = self.threshold.is_met(self.sum);
        let partial = self.overflowed || dense;
        let flags = u32::from(dense) * DENSE + u32::from(partial) * PARTIAL;
        let record = &self.words[self.query * RECORD..][..RECORD];
        record[0].store(flags, Relaxed);
        record[1].store(self.witnesses.len() as u32, Relaxed);
        for (word, &witness) in record[2..].iter().zip(&self.witnesses) {
            word.store(witness, Relaxed);
        }
    }
}
