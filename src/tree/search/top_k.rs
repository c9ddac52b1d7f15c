//! The visitor that takes a leaf for all queries of a packet at once, through a [`Network`].
//!
//! It finds the points of a block that any lane wants, and inserts each for every lane. That wastes
//! nothing when the queries are close, and has no branch that depends on one of them.

use std::ops::Range;

use super::block::Block;
use super::walk::{Visitor, Walk};
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, bits, each, mask, ones, outlined};
use crate::metric::Geometry;
use crate::query::{Network, NetworkBatch};
use crate::tree::{BLOCK, Node};
use crate::tuning::tree::MOST_POINTS_IN_SHARED_ORDER;

impl<S: Simd> Visitor<S> for Network<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        let Walk { simd, tree, .. } = walk;
        let unwanted = F64s::splat(simd, f64::INFINITY);
        for block in walk.blocks(slots) {
            let rows = &tree.rows[block.start..][..BLOCK];
            let limits = mask(simd, lanes).select(self.limits, -unwanted);
            let batch = self.next_batch(simd);
            let mut places = 0;
            let mut count = 0;
            walk.for_each_near(
                block,
                limits,
                lanes,
                #[inline(always)]
                |place, keys| {
                    batch.keys[count % BLOCK] = keys.simd_le(limits).select(keys, unwanted);
                    batch.positions[count % BLOCK] = tree.base + rows[place % BLOCK];
                    places |= 1 << place;
                    count += 1;
                },
            );
            if count > 0 && walk.packet.is_filtered {
                count =
                    outlined!(simd, keep_allowed(walk, Block { present: places, ..block }, batch));
            }
            if count > 0 {
                self.insert(simd, count);
            }
        }
    }

    #[inline(always)]
    fn most_copies(&self) -> Option<usize> {
        Some(self.k())
    }

    /// A lane needs only the first k copies that it is allowed, since later rows lose a tie.
    #[inline(always)]
    fn copies<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, mut lanes: u8) {
        let Walk { simd, tree, .. } = walk;
        let unwanted = F64s::splat(simd, f64::INFINITY);
        let mut keys = unwanted;
        walk.for_each_near(
            Block::first_of(slots.start..slots.start + 1),
            self.limits,
            lanes,
            #[inline(always)]
            |_, found| keys = found,
        );
        let k = self.k();
        let mut taken = [0; LANES];
        for start in slots.clone().step_by(k.min(BLOCK)) {
            lanes &= bits(keys.simd_le(self.limits));
            if lanes == 0 {
                break;
            }
            let batch = self.next_batch(simd);
            let some = start..slots.end.min(start + k.min(BLOCK));
            for (place, slot) in some.clone().enumerate() {
                let allowed =
                    if walk.packet.is_filtered { walk.allowed_lanes(slot, lanes) } else { lanes };
                batch.keys[place] = mask(simd, allowed).select(keys, unwanted);
                batch.positions[place] = tree.position(slot);
                taken = each!(LANES, lane => taken[lane] + usize::from(allowed >> lane & 1));
            }
            self.insert(simd, some.len());
            lanes = ones(lanes).fold(0, |short, lane| short | u8::from(taken[lane] < k) << lane);
        }
    }

    /// Once a lane has some limit, or within a few leaves, sharing each visit saves more.
    #[inline(always)]
    fn own_order_lanes(&self, node: &Node) -> u8 {
        if node.slots().len() > MOST_POINTS_IN_SHARED_ORDER { self.unfilled } else { 0 }
    }
}

/// Applies the filter to a batch of the points of `block`. Returns how many some lane may have.
#[inline(always)]
fn keep_allowed<S: Simd, G: Geometry>(
    walk: Walk<S, G>,
    block: Block,
    batch: NetworkBatch<S>,
) -> usize {
    let unwanted = F64s::splat(walk.simd, f64::INFINITY);
    let mut kept = 0;
    for (at, place) in ones(block.present).enumerate() {
        let keys = batch.keys[at];
        let allowed = walk.allowed_lanes(block.start + place, bits(keys.simd_lt(unwanted)));
        batch.keys[kept] = mask(walk.simd, allowed).select(keys, unwanted);
        batch.positions[kept] = batch.positions[at];
        kept += usize::from(allowed != 0);
    }
    kept
}
