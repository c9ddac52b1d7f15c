//! From the sums between a block and a group of queries to the queries' shortlists.
//!
//! Which pairs are hits is as good as random, and a mispredicted branch costs as much as testing a
//! whole block. So the queries that have any hit are found first, then the hits of each, and only
//! then does a branch depend on them.

use super::refine::Refiner;
use crate::base::simd::tile::{BLOCK, STRIP, Sums};
use crate::base::simd::{Bytes, Simd, SimdBase, SimdMask, each, f32x16, i32x16, ones, outlined};
use crate::scan::screen::{QueryTerms, Slack, Terms, Tier};
use crate::tuning::scan::QUERY_GROUP;

const STRIPS: usize = BLOCK / STRIP;

/// Some queries that have just been compared with a block. Each slice has an entry for each.
pub struct Group<'a> {
    pub tier: Tier,
    pub rounding: f32,
    /// Their places in the tile.
    pub visitors: &'a [u32],
    pub queries: &'a [QueryTerms],
    pub slacks: &'a mut [Slack],
    /// For a query with hits, these become the bits of its estimates.
    pub sums: &'a mut [Sums],
}

impl Group<'_> {
    /// Lists those of the `kept` points that a query may want, and updates its slack.
    #[inline(always)]
    pub fn list_hits<S: Simd>(mut self, simd: S, terms: &Terms, kept: u64, refiner: &mut Refiner) {
        let in_floats = matches!(self.tier, Tier::Floats(_));
        // Each call is compiled without the test of its constant.
        let members = if in_floats {
            self.with_hits(simd, true, terms)
        } else {
            self.with_hits(simd, false, terms)
        };
        if members == 0 {
            return;
        }
        outlined!(simd, {
            let mut hits = [0; QUERY_GROUP];
            for member in ones(members) {
                let slack = &self.slacks[member];
                let sums = &mut self.sums[member];
                let estimates =
                    each!(STRIPS, strip => slack.estimates(simd, in_floats, terms, sums, strip));
                hits[member] = kept & under(&estimates, slack.ceiling(terms));
                for (place, estimates) in sums.as_chunks_mut().0.iter_mut().zip(&estimates) {
                    *place = estimates.bitcast::<i32x16<S>>().to_array();
                }
            }
            for member in ones(members) {
                self.list(simd, member, hits[member], terms, refiner);
            }
            for member in ones(members) {
                self.update_slack(member, refiner);
            }
        });
    }

    /// A bit for each query for which some estimate is under the ceiling.
    #[inline(always)]
    fn with_hits<S: Simd>(&self, simd: S, in_floats: bool, terms: &Terms) -> u64 {
        let mut members = 0;
        for (slack, sums) in self.slacks.iter().zip(&*self.sums).rev() {
            let estimates =
                each!(STRIPS, strip => slack.estimates(simd, in_floats, terms, sums, strip));
            let lowest = estimates[0].min(estimates[1]).min(estimates[2].min(estimates[3]));
            members = 2 * members + u64::from(lowest.simd_le(slack.ceiling(terms)).any_true());
        }
        members
    }

    #[inline(always)]
    fn list<S: Simd>(
        &mut self,
        simd: S,
        member: usize,
        mut hits: u64,
        terms: &Terms,
        refiner: &mut Refiner,
    ) {
        let at = self.visitors[member] as usize;
        while hits != 0 {
            // Where nearly all are hits, a few of them lower the limit enough to drop most others.
            let later =
                if refiner.lists[at].is_flooded_by(hits) { after_first_strip(hits) } else { 0 };
            let allowed = refiner.allowed_lanes(at, hits ^ later, &terms.rows);
            let estimates: &[f32; BLOCK] = zerocopy::transmute_ref!(&self.sums[member]);
            let slack = self.slacks[member];
            let bounds = |lane: usize| slack.bounds(terms, lane, estimates[lane]);
            refiner.lists[at].add(simd, allowed, &terms.rows, bounds, &mut refiner.uppers);
            if later == 0 {
                return;
            }
            let estimates = each!(STRIPS, strip => {
                f32x16::from_slice(simd, &estimates[strip * STRIP..][..STRIP])
            });
            self.update_slack(member, refiner);
            hits = later & under(&estimates, self.slacks[member].ceiling(terms));
        }
    }

    #[inline(always)]
    fn update_slack(&mut self, member: usize, refiner: &mut Refiner) {
        let limit = refiner.settled_limit(self.visitors[member] as usize);
        self.slacks[member] = self.tier.slack(&self.queries[member], limit, self.rounding);
    }
}

/// A bit for each estimate that is not above the ceiling.
#[inline(always)]
fn under<S: Simd>(estimates: &[f32x16<S>; STRIPS], ceiling: f32) -> u64 {
    let mut lanes = 0;
    for (strip, estimates) in estimates.iter().enumerate() {
        lanes |= estimates.simd_le(ceiling).to_bitmask() << (strip * STRIP);
    }
    lanes
}

/// The lanes beyond the first strip that has any.
#[inline(always)]
fn after_first_strip(lanes: u64) -> u64 {
    let first_strip = lanes.trailing_zeros() / STRIP as u32;
    lanes & u64::MAX.unbounded_shl((first_strip + 1) * STRIP as u32)
}
