//! The visitor that takes a leaf for all queries of a packet at once, through a [`Network`].
//!
//! It finds the points of a block that any lane wants, and inserts each for every lane. That wastes
//! nothing when the queries are close, and has no branch that depends on one of them.

use std::ops::Range;

use super::block::Block;
use super::walk::{Visitor, Walk};
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, bits, mask, ones};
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
        let Walk { simd, tree, .. } = walk;
        let unwanted = F64s::splat(simd, f64::INFINITY);
        for block in Block::all_of(slots) {
            let rows = &tree.rows[block.start..][..BLOCK];
            let limits = mask(simd, lanes).select(self.limits, -unwanted);
            let batch = self.next_batch(simd);
            let mut count = 0;
            walk.for_each_near(
                block,
                limits,
                lanes,
                #[inline(always)]
                |place, keys| {
                    batch.keys[count % BLOCK] = keys.simd_le(limits).select(keys, unwanted);
                    batch.positions[count % BLOCK] = tree.base + rows[place % BLOCK];
                    count += 1;
                },
            );
            if count > 0 {
                self.insert(simd, count);
            }
        }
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
        let mut taken = [0; LANES];
        for rows in tree.rows[slots].chunks(self.k().min(BLOCK)) {
            lanes &= bits(keys.simd_le(self.limits));
            if lanes == 0 {
                break;
            }
            let batch = self.next_batch(simd);
            for (place, row) in rows.iter().enumerate() {
                batch.keys[place] = mask(simd, lanes).select(keys, unwanted);
                batch.positions[place] = tree.base + row;
            }
            let k = self.k();
            let inserted = self.insert(simd, rows.len());
            for lane in ones(lanes) {
                taken[lane] += inserted.iter().filter(|keys| keys[lane] < f64::INFINITY).count();
                lanes ^= u8::from(taken[lane] >= k) << lane;
            }
        }
    }

    /// Once a lane has some limit, or within a few leaves, sharing each visit saves more.
    #[inline(always)]
    fn own_order_lanes(&self, node: &Node) -> u8 {
        if node.slots().len() > MOST_POINTS_IN_SHARED_ORDER { self.unfilled } else { 0 }
    }
}
