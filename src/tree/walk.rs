//! The traversal, written once for both trees and every kind of query.
//!
//! It walks a packet of queries together, one in each lane, and enters a node with the lanes that
//! might want one of its points.

use std::ops::Range;

use super::packet::Packet;
use super::{Member, Node};
use crate::simd::{F64s, Simd, SimdBase, bits};

/// What a walk does with the points that it reaches.
pub trait Visitor<S: Simd> {
    /// Whether [`Visitor::absorb`] is worth asking.
    fn absorbs(&self) -> bool {
        false
    }

    /// The largest key that each lane wants.
    fn limits(&self) -> F64s<S>;

    /// Whether lanes that are outvoted at this node should still see their own child first.
    fn keeps_own_order(&self, node: &Node) -> bool;

    fn points(&mut self, packet: &Packet<S>, tree: &Member, slots: Range<usize>, lanes: u8);

    /// As [`Visitor::points`], for identical points whose rows ascend.
    fn copies(&mut self, packet: &Packet<S>, tree: &Member, slots: Range<usize>, lanes: u8);

    /// Takes a node whole for some of `lanes`, whose limits it lies within, and returns those.
    fn absorb(
        &mut self,
        _tree: &Member,
        _node: &Node,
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

/// Working memory for one walk after another.
pub struct Walker<S: Simd> {
    stack: Vec<Visit<S>>,
    steps: usize,
}

impl<S: Simd> Walker<S> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { stack: Vec::with_capacity(15), steps: 0 }
    }

    #[inline(always)]
    pub fn walk(&mut self, packet: &Packet<S>, tree: &Member, visitor: &mut impl Visitor<S>) {
        let [keys] = packet.near_keys(tree, 0, packet.lanes);
        self.stack.push(Visit { keys, index: 0, lanes: packet.lanes });
        while let Some(mut visit) = self.stack.pop() {
            visit.lanes &= bits(visit.keys.simd_le(visitor.limits()));
            while visit.lanes != 0 {
                visit = enter(packet, tree, visitor, visit, &mut self.stack);
            }
            self.steps += 1;
            if self.steps.is_multiple_of(256) && packet.run.should_stop() {
                self.stack.clear();
            }
        }
    }
}

/// Visits a node. Returns the child to go on with, and leaves any other on the stack.
#[inline(always)]
fn enter<S: Simd>(
    packet: &Packet<S>,
    tree: &Member,
    visitor: &mut impl Visitor<S>,
    visit: Visit<S>,
    stack: &mut Vec<Visit<S>>,
) -> Visit<S> {
    let (Visit { keys, index, mut lanes }, nothing) = (visit, Visit { lanes: 0, ..visit });
    let node = &tree.nodes[index];
    visitor.entered(index);
    if visitor.absorbs() {
        let far = packet.far_keys(tree, index);
        let inside = lanes & bits(far.simd_le(visitor.limits()));
        if inside != 0 {
            lanes &= !visitor.absorb(tree, node, (keys, far), inside);
            if lanes == 0 {
                return nothing;
            }
        }
    }
    if node.copies != 0 {
        crate::simd::outlined!(packet.simd, visitor.copies(packet, tree, node.slots(), lanes));
        return nothing;
    }
    let Some(child) = node.children(index) else {
        visitor.points(packet, tree, node.slots(), lanes);
        return nothing;
    };
    if let Some(pivot) = node.pivot() {
        crate::simd::outlined!(packet.simd, visitor.copies(packet, tree, pivot..pivot + 1, lanes));
    }

    let (keys, limits) = (packet.near_keys::<2>(tree, child, lanes), visitor.limits());
    let [low, high] = crate::simd::each!(2, side => {
        Visit { keys: keys[side], index: child + side, lanes: lanes & bits(keys[side].simd_le(limits)) }
    });
    if high.lanes == 0 {
        return low;
    }
    if low.lanes == 0 {
        return high;
    }
    let torn = low.lanes & high.lanes;
    let for_low = torn & bits(packet.coordinates[node.axis as usize].simd_lt(node.threshold));
    let low_first = 2 * for_low.count_ones() >= torn.count_ones();
    let (mut first, second, outvoted) =
        if low_first { (low, high, torn & !for_low) } else { (high, low, for_low) };
    // A lane that is led away from its own side gathers poor neighbours and prunes little.
    if outvoted != 0 && visitor.keeps_own_order(node) {
        stack.push(Visit { lanes: outvoted, ..first });
        first.lanes &= !outvoted;
    }
    stack.push(second);
    first
}
