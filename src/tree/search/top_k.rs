//! The visitor that takes a leaf for all queries of a packet at once, through a [`Network`].
//!
//! It finds the points of a block that any lane wants, and inserts each for every lane. That wastes
//! nothing when the queries are close, and has no branch that depends on one of them.

use std::ops::Range;

use super::block::Block;
use super::walk::{Visitor, Walk};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, SimdMask, bits, each, mask32x8, ones};
use crate::metric::Geometry;
use crate::query::Network;
use crate::tree::{BLOCK, Node};
use crate::tuning::tree::MOST_POINTS_IN_SHARED_ORDER;

impl<S: Simd> Visitor<S> for Network<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        let Walk { simd, tree, packet, .. } = walk;
        let active = mask32x8::from_bitmask(simd, lanes.into());
        for block in walk.blocks(slots) {
            let rows = &tree.rows[block.start..][..BLOCK];
            let limits = self.limits;
            let mut batch = self.next_batch();
            walk.for_each_near(
                block,
                limits,
                lanes,
                #[inline(always)]
                |place, keys| {
                    let position = tree.base + rows[place % BLOCK];
                    if !packet.is_filtered {
                        return batch.push(keys, position, active);
                    }
                    let allowed =
                        walk.allowed_lanes(block.start + place, lanes & bits(keys.simd_le(limits)));
                    if allowed != 0 {
                        batch.push(keys, position, mask32x8::from_bitmask(simd, allowed.into()));
                    }
                },
            );
            let count = batch.len();
            if count > 0 {
                self.insert(count);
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
        let mut keys = F64s::splat(simd, f64::INFINITY);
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
            let mut batch = self.next_batch();
            let some = start..slots.end.min(start + k.min(BLOCK));
            for slot in some.clone() {
                let allowed =
                    if walk.packet.is_filtered { walk.allowed_lanes(slot, lanes) } else { lanes };
                batch.push(keys, tree.position(slot), mask32x8::from_bitmask(simd, allowed.into()));
                taken = each!(LANES, lane => taken[lane] + usize::from(allowed >> lane & 1));
            }
            self.insert(some.len());
            lanes = ones(lanes).fold(0, |short, lane| short | u8::from(taken[lane] < k) << lane);
        }
    }

    /// Once a lane has some limit, or within a few leaves, sharing each visit saves more.
    #[inline(always)]
    fn own_order_lanes(&self, node: &Node) -> u8 {
        if node.slots().len() > MOST_POINTS_IN_SHARED_ORDER { self.unfilled } else { 0 }
    }
}
