//! Finding the pairs of a query and a point of one block whose estimate is under the ceiling.
//!
//! Which pairs do is as good as random, and a mispredicted branch costs as much as testing a whole
//! block. So this goes in steps, each of which hands the next a list and takes no such branch.

use crate::base::simd::tile::{BLOCK, STRIP, Sums};
use crate::base::simd::{Bytes, Simd, SimdBase, SimdMask, each, i32x16, ones};
use crate::scan::screen::{Slack, Terms};
use crate::tuning::scan::QUERY_GROUP;

const STRIPS: usize = BLOCK / STRIP;
/// Hits are written so many at a time, whether or not there are as many.
const LOT: usize = 4;

pub struct Hit {
    /// The place of the query in its group.
    pub member: usize,
    pub lane: usize,
    pub estimate: f32,
}

/// The hits of a group of queries.
pub struct Hits {
    /// `member * BLOCK + lane` for each, then padding.
    pairs: Vec<u16>,
    len: usize,
}

impl Hits {
    pub fn new(members: usize) -> Self {
        Self { pairs: vec![0; members * BLOCK + LOT], len: 0 }
    }

    /// Finds the hits among the `kept` points. Returns a bit for each query that may have any,
    /// whose `sums` then hold the bits of its estimates.
    #[inline(always)]
    pub fn find<S: Simd>(
        &mut self,
        simd: S,
        in_floats: bool,
        slacks: &[Slack],
        sums: &mut [Sums],
        terms: &Terms,
        kept: u64,
    ) -> u64 {
        let mut members = 0;
        for (slack, sums) in slacks.iter().zip(&*sums).rev() {
            let estimates =
                each!(STRIPS, strip => slack.estimates(simd, in_floats, terms, sums, strip));
            let lowest = estimates[0].min(estimates[1]).min(estimates[2].min(estimates[3]));
            members = 2 * members + u64::from(lowest.simd_le(slack.ceiling(terms)).any_true());
        }
        if members == 0 {
            return 0;
        }
        let mut lanes = [0; QUERY_GROUP];
        for member in ones(members) {
            let ceiling = slacks[member].ceiling(terms);
            for strip in 0..STRIPS {
                let estimates =
                    slacks[member].estimates(simd, in_floats, terms, &sums[member], strip);
                lanes[member] |= estimates.simd_le(ceiling).to_bitmask() << (strip * STRIP);
                estimates
                    .bitcast::<i32x16<S>>()
                    .store_slice(&mut sums[member][strip * STRIP..][..STRIP]);
            }
        }
        self.len = 0;
        for member in ones(members) {
            self.append(member, lanes[member] & kept);
        }
        members
    }

    #[inline(always)]
    fn append(&mut self, member: usize, mut lanes: u64) {
        let mut end = self.len;
        self.len += lanes.count_ones() as usize;
        loop {
            for pair in &mut self.pairs[end..][..LOT] {
                *pair = (member * BLOCK) as u16 + lanes.trailing_zeros() as u16;
                lanes &= lanes.wrapping_sub(1);
            }
            end += LOT;
            if lanes == 0 {
                return;
            }
        }
    }

    /// The hits that were last found, from the sums that this left.
    #[inline(always)]
    pub fn iter(&self, sums: &[Sums]) -> impl Iterator<Item = Hit> {
        self.pairs[..self.len].iter().map(|&pair| {
            let pair = pair as usize;
            let estimate = f32::from_bits(sums.as_flattened()[pair].cast_unsigned());
            Hit { member: pair / BLOCK, lane: pair % BLOCK, estimate }
        })
    }
}
