//! Taking a leaf for all queries of a packet at once, through one insertion network.

use std::ops::Range;

use super::block::present;
use super::packet::Sight;
use super::walk::Visitor;
use super::{BLOCK, Node};
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, bits, mask, ones};
use crate::metric::Geometry;
use crate::query::Network;

impl<S: Simd> Visitor<S> for Network<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn keep_own_order(&self, node: &Node) -> u8 {
        // Once a lane has some limit, or within a few leaves, sharing each visit saves more.
        if node.slots().len() > 4 * BLOCK { self.unfilled } else { 0 }
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8) {
        let (simd, tree) = (sight.simd, sight.tree);
        for start in slots.clone().step_by(BLOCK) {
            let (rows, never) = (&tree.rows[start..][..BLOCK], F64s::splat(simd, f64::INFINITY));
            let limits = mask(simd, lanes).select(self.limits, -never);
            let (room, mut count) = (self.room(simd), 0);
            sight.for_each_near(
                (start, present(start..slots.end)),
                (limits, lanes),
                #[inline(always)]
                |at, keys| {
                    room.0[count % BLOCK] = keys.simd_le(limits).select(keys, never);
                    room.1[count % BLOCK] = tree.base + rows[at % BLOCK];
                    count += 1;
                },
            );
            if count > 0 {
                self.insert(simd, count);
            }
        }
    }

    #[inline(always)]
    fn copies<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, mut lanes: u8) {
        let (simd, never) = (sight.simd, F64s::splat(sight.simd, f64::INFINITY));
        let mut keys = never;
        sight.for_each_near(
            (slots.start, 1),
            (self.limits, lanes),
            #[inline(always)]
            |_, found| keys = found,
        );
        let mut taken = [0; LANES];
        for rows in sight.tree.rows[slots].chunks(self.k().min(BLOCK)) {
            lanes &= bits(keys.simd_le(self.limits));
            if lanes == 0 {
                break;
            }
            let room = self.room(simd);
            for (at, row) in rows.iter().enumerate() {
                (room.0[at], room.1[at]) =
                    (mask(simd, lanes).select(keys, never), sight.tree.base + row);
            }
            let inserted = self.insert(simd, rows.len());
            for lane in ones(lanes) {
                // Later copies have later rows, and would lose to these.
                taken[lane] += inserted.iter().filter(|keys| keys[lane] < f64::INFINITY).count();
            }
            lanes = ones(lanes)
                .filter(|&lane| taken[lane] < self.k())
                .fold(0, |lanes, lane| lanes | 1 << lane);
        }
    }
}
