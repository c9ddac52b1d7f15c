//! The traversal, written once for both trees and every kind of query.
//!
//! It walks a packet of queries together, one in each lane, and enters a node with the lanes that
//! might want one of its points.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::packet::{Packet, Sight};
use super::{BLOCK, DEEPEST, Member, Node};
use crate::base::simd::{F64s, Simd, SimdBase, bits, each, outlined};
use crate::metric::Geometry;

/// What a walk does with the points that it reaches.
pub trait Visitor<S: Simd> {
    /// Whether [`Visitor::absorb`] is worth asking.
    fn absorbs(&self) -> bool {
        false
    }

    /// The largest key that each lane wants.
    fn limits(&self) -> F64s<S>;

    /// The lanes that should see their own child of this node first, even if they are outvoted.
    fn keep_own_order(&self, node: &Node) -> u8;

    /// Whether no lane wants a point of this node, however near.
    #[inline(always)]
    fn skips(&self, _packet: &Packet<S>, _node: &Node) -> bool {
        false
    }

    fn points<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8);

    /// As [`Visitor::points`], for identical points whose rows ascend.
    fn copies<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8);

    /// Takes a node whole for some of `lanes`, whose limits it lies within, and returns those.
    fn absorb(
        &mut self,
        _tree: &Member,
        _index: usize,
        _keys: (F64s<S>, F64s<S>),
        _lanes: u8,
    ) -> u8 {
        0
    }

    fn entered(&mut self, _index: usize) {}
}

/// A node to visit with some lanes, unless their limits have fallen under its keys by then.
#[derive(Clone, Copy)]
struct Visit<S: Simd> {
    keys: F64s<S>,
    index: usize,
    lanes: u8,
}

/// The record of a search for one query.
#[derive(Default)]
pub struct Trail {
    /// The index of each node that was entered.
    pub entered: Vec<usize>,
    /// The number of points whose key or distance was computed.
    pub points: usize,
}

/// How many coordinates a walk looks at before it asks whether to stop.
const STEPS_BETWEEN_CHECKS: usize = 1 << 18;

/// Each level of a tree leaves at most two visits.
type Stack<S> = ArrayVec<Visit<S>, { 2 * DEEPEST + 1 }>;

/// Shows `visitor` the points that it might want. `steps` counts on from one walk to the next.
#[inline(always)]
pub fn walk<S: Simd, G: Geometry>(
    sight: Sight<S, G>,
    visitor: &mut impl Visitor<S>,
    steps: &mut usize,
) {
    let (mut stack, lanes) = (Stack::new(), sight.packet.lanes);
    let [keys] = sight.near_keys(0, lanes);
    stack.push(Visit { keys, index: 0, lanes });
    while let Some(mut visit) = stack.pop() {
        visit.lanes &= bits(visit.keys.simd_le(visitor.limits()));
        if visit.lanes == 0 {
            continue;
        }
        while visit.lanes != 0 {
            visit = enter(sight, visitor, visit, &mut stack, steps);
        }
        if *steps >= STEPS_BETWEEN_CHECKS {
            *steps = 0;
            if sight.packet.run.should_stop() {
                return;
            }
        }
    }
}

/// Visits a node. Returns the child to go on with, and leaves any other on the stack.
#[inline(always)]
fn enter<S: Simd, G: Geometry>(
    sight: Sight<S, G>,
    visitor: &mut impl Visitor<S>,
    visit: Visit<S>,
    stack: &mut Stack<S>,
    steps: &mut usize,
) -> Visit<S> {
    let (Visit { keys, index, mut lanes }, nothing) = (visit, Visit { lanes: 0, ..visit });
    let node = &sight.tree.nodes[index];
    if visitor.skips(sight.packet, node) {
        return nothing;
    }
    visitor.entered(index);
    if visitor.absorbs() {
        let far = sight.far_keys(index);
        let inside = lanes & bits(far.simd_le(visitor.limits()));
        if inside != 0 {
            *steps += node.slots().len() / BLOCK;
            lanes &= !visitor.absorb(sight.tree, index, (keys, far), inside);
            if lanes == 0 {
                return nothing;
            }
        }
    }
    if node.copies != 0 || node.children(index).is_none() {
        *steps += (node.slots().len() + BLOCK) * sight.queries.len();
    }
    if node.copies != 0 {
        outlined!(sight.simd, visitor.copies(sight, node.slots(), lanes));
        return nothing;
    }
    let Some(child) = node.children(index) else {
        visitor.points(sight, node.slots(), lanes);
        return nothing;
    };
    if let Some(pivot) = node.pivot() {
        outlined!(sight.simd, visitor.copies(sight, pivot..pivot + 1, lanes));
    }

    let (keys, limits) = (sight.keys_of_children((node, keys), child, lanes), visitor.limits());
    let [low, high] = each!(2, side => {
        let lanes = lanes & bits(keys[side].simd_le(limits));
        Visit { keys: keys[side], index: child + side, lanes }
    });
    if high.lanes == 0 {
        return low;
    }
    if low.lanes == 0 {
        return high;
    }
    let torn = low.lanes & high.lanes;
    let for_low = torn & bits(sight.queries[node.axis as usize].simd_lt(node.threshold));
    let low_first = 2 * for_low.count_ones() >= torn.count_ones();
    let (mut first, second, outvoted) =
        if low_first { (low, high, torn & !for_low) } else { (high, low, for_low) };
    // A lane that is led away from its own side gathers poor neighbours and prunes little.
    let apart = outvoted & visitor.keep_own_order(node);
    if apart != 0 {
        stack.push(Visit { lanes: apart, ..first });
        first.lanes &= !apart;
    }
    stack.push(second);
    first
}
