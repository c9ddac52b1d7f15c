//! What a search asks of each kind of query.
//!
//! For one query, a search does this, a vector of points at a time:
//!
//! ```text
//! collector.begin(query)
//! for each point that no bound puts beyond collector.limit():
//!     if key(point) <= collector.limit() and the filter allows the point:
//!         collector.offer(key(point), position(point))
//!         collector.settle()
//! collector.finish()
//! ```

use super::Filter;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, SimdMask, bits, each, first_lanes, u32x8};

/// Gathers the answer to one query at a time. Each task of a search works with clones.
///
/// Keys may be negative. They are never NaN, nor -0, which would rank before an equal 0.
pub trait Collector: Clone + Send + Sync {
    /// Whether [`Collector::limit`] falls as points arrive, so that near ones should come first.
    const NARROWS: bool;
    /// Whether [`Collector::absorb`] can succeed.
    const ABSORBS: bool = false;

    /// Starts on a query.
    fn begin(&mut self, query: usize);

    /// The largest key that is still of interest, or [`super::NOTHING`].
    fn limit(&self) -> f64;

    /// Takes the `wanted` lanes, whose keys were within the limit when it was last asked for.
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8);

    /// As [`Collector::offer`], for several vectors.
    #[inline(always)]
    fn offer_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: &[F64s<S>; N],
        positions: [u32x8<S>; N],
        wanted: [u8; N],
    ) {
        for i in 0..N {
            self.offer(simd, keys[i], positions[i], wanted[i]);
        }
    }

    /// Brings the limit up to date after some offers.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, _simd: S) {}

    /// Takes a node without its keys, if it is enough to know that those lie between `near` and
    /// `far`, which is within the limit.
    #[inline(always)]
    fn absorb(&mut self, _near: f64, _far: f64, _node: WholeNode) -> bool {
        false
    }

    /// As [`Collector::absorb`], for a node of which the filter allows only this many points.
    #[inline(always)]
    fn absorb_count(&mut self, _count: usize) -> bool {
        false
    }

    /// Takes what a clone has gathered for the same query from other points.
    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self);

    /// Writes the answer.
    fn finish<S: Simd>(&mut self, simd: S);

    /// The most points that an answer can hold. Of equal keys, the lowest positions are kept.
    #[inline(always)]
    fn quota(&self) -> usize {
        usize::MAX
    }

    /// What a point has to beat, once so many have tied that this says more than the limit.
    #[inline(always)]
    fn kth(&self) -> Kth {
        Kth::UNKNOWN
    }
}

/// The last of a full quota of points, by (distance, position).
///
/// The limit cannot rule out a point that ties with it. This can, by the point's position, so a
/// search that knows a key to be no smaller need not even measure the point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kth {
    pub key: f64,
    pub position: u32,
}

impl Kth {
    /// Beats no point.
    pub const UNKNOWN: Self = Self { key: f64::INFINITY, position: u32::MAX };

    /// Whether it can beat any point.
    #[inline(always)]
    pub fn is_known(self) -> bool {
        self.position != Self::UNKNOWN.position
    }

    /// Whether a point at `position`, whose key is at least `key`, has lost.
    #[inline(always)]
    pub fn beats(self, key: f64, position: u32) -> bool {
        key >= self.key && position > self.position
    }

    /// `limit`, lowered to what a point at `position` or later has to be within.
    #[inline(always)]
    pub fn limit_from(self, position: u32, limit: f64) -> f64 {
        if position > self.position { limit.min(self.key.next_down()) } else { limit }
    }

    /// The lanes that it [beats](Kth::beats).
    #[inline(always)]
    pub fn beaten<S: Simd>(self, keys: F64s<S>, positions: u32x8<S>) -> u8 {
        bits(keys.simd_ge(self.key)) & positions.simd_gt(self.position).to_bitmask() as u8
    }
}

/// Some points of a tree that are taken together, such as all of a node.
///
/// Their positions are `base + row`.
#[derive(Clone, Copy)]
pub struct WholeNode<'a> {
    pub rows: &'a [u32],
    pub base: u32,
}

/// The weight at each position, or `None` if there are no `weights`.
#[inline(always)]
pub fn weights_at<S: Simd>(simd: S, weights: &[f64], positions: u32x8<S>) -> Option<F64s<S>> {
    if weights.is_empty() {
        return None;
    }
    // A lane that is not wanted may hold any position.
    let weight = |position: u32| weights.get(position as usize).copied().unwrap_or(0.0);
    Some(F64s::load_array(simd, each!(LANES, lane => weight(positions[lane]))))
}

/// Offers identical points, whose rows ascend, without looking at more than can be kept.
#[inline(always)]
pub fn offer_copies<S: Simd, C: Collector>(
    simd: S,
    collector: &mut C,
    key: f64,
    copies: WholeNode,
    filter: &Filter,
    query: usize,
) {
    let within = key <= collector.limit();
    if !within || filter.is_open() && collector.absorb(key, key, copies) {
        return;
    }
    let mut offered = 0;
    for rows in copies.rows.chunks(LANES) {
        if collector.kth().beats(key, copies.base + rows[0]) {
            break;
        }
        let mut positions = u32x8::splat(simd, 0);
        for (position, row) in positions.iter_mut().zip(rows) {
            *position = copies.base + row;
        }
        let wanted = filter.of_points(query, positions, first_lanes(rows.len()));
        collector.offer(simd, F64s::splat(simd, key), positions, wanted);
        offered += wanted.count_ones() as usize;
        if offered >= collector.quota() {
            break;
        }
    }
    collector.settle(simd);
}
