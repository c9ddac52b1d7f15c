//! The traversal, written once for both trees and every kind of query.
//!
//! For one query it is the textbook branch and bound (Friedman, Bentley and Finkel, 1977):
//!
//! ```text
//! visit(node):
//!     if near_key(query, node) > limit: return
//!     if node is a leaf: offer its points, which may lower the limit
//!     else: visit(the child on the query's side); visit(the other child)
//! ```
//!
//! Four changes make it fast, and none changes the answer.
//!
//! 1. **Packets**, as in ray tracing (Wald and others, 2001). Eight nearby queries walk together,
//!    so one vector operation bounds a node for all of them. A visit carries a bit for each lane
//!    that may still want the node, and ends when no bit is left.
//! 2. **A stack in place of recursion.** The child that waits is pushed with its keys. By the time
//!    it is popped the limits have fallen, and one comparison often drops it.
//! 3. **A vote on the order.** The packet goes first to the side that most of its lanes are on.
//!    But a lane that is led away from its own side gathers poor neighbours and then prunes
//!    little. So a visitor may have outvoted lanes skip the first child, and come back to it.
//! 4. **Identical points** are one node to the walk, however many they are.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::packet::Packet;
use super::view::TreeView;
use crate::base::simd::{F64s, Simd, SimdBase, bits, each, outlined};
use crate::bound::{Bound, Parent};
use crate::metric::Geometry;
use crate::tree::by_reference::ByReference;
use crate::tree::{BLOCK, DEEPEST, Node, with_bound};
use crate::tuning::tree::WALKED_COORDINATES_PER_CHECK;

/// What a walk does with the nodes and the points that it reaches.
///
/// Every method must be `#[inline(always)]`, so that it is compiled for the walk's instructions.
pub trait Visitor<S: Simd> {
    /// The largest key that each lane wants.
    fn limits(&self) -> F64s<S>;

    /// Takes the points of a leaf, for `lanes`.
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8);

    /// As [`Visitor::points`], for identical points whose rows ascend.
    #[inline(always)]
    fn copies<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        self.points(walk, slots, lanes);
    }

    /// Sees each node first, and returns the lanes that go on into it. It may leave out those that
    /// want none of its points, or for which it has taken the node whole.
    #[inline(always)]
    fn enter<G: Geometry>(&mut self, _walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        visit.lanes
    }

    /// The lanes that should see their own side of this node first, even if they are outvoted.
    #[inline(always)]
    fn own_order_lanes(&self, _node: &Node) -> u8 {
        0
    }
}

/// A node to visit with some lanes, unless their limits have fallen under its keys by then.
#[derive(Clone, Copy)]
pub struct Visit<S: Simd> {
    /// For each lane, a key that none of the node's points is under.
    pub keys: F64s<S>,
    /// The index of the node.
    pub index: usize,
    pub lanes: u8,
}

/// Each level of a tree leaves at most two visits.
type Stack<S> = ArrayVec<Visit<S>, { 2 * DEEPEST + 1 }>;

/// The walk of one packet through one tree. It gives the keys from the packet to nodes and blocks.
#[derive(Clone, Copy)]
pub struct Walk<'a, S: Simd, G> {
    pub simd: S,
    pub packet: &'a Packet<'a, S>,
    pub tree: &'a TreeView<'a>,
    /// The packet's coordinates: a vector for each axis.
    pub queries: &'a [F64s<S>],
    pub geometry: G,
}

impl<'a, S: Simd, G: Geometry> Walk<'a, S, G> {
    #[inline(always)]
    pub fn new(packet: &'a Packet<'a, S>, tree: &'a TreeView<'a>, geometry: G) -> Self {
        Self { simd: packet.simd, packet, tree, queries: &packet.coordinates, geometry }
    }

    /// Shows `visitor` the points that it might want. `work` is [`Packet::unchecked_work`].
    #[inline(always)]
    pub fn run(self, visitor: &mut impl Visitor<S>, work: &mut usize) {
        let lanes = self.packet.lanes;
        let [keys] = self.near_keys(0, lanes);
        let mut stack = Stack::new();
        stack.push(Visit { keys, index: 0, lanes });
        while let Some(mut visit) = stack.pop() {
            visit.lanes &= bits(visit.keys.simd_le(visitor.limits()));
            if visit.lanes == 0 {
                continue;
            }
            while visit.lanes != 0 {
                visit = self.step(visitor, visit, &mut stack, work);
            }
            if *work >= WALKED_COORDINATES_PER_CHECK {
                *work = 0;
                if self.packet.run.should_stop() {
                    return;
                }
            }
        }
    }

    /// Visits one node. Returns the child to go on with, which has no lanes if there is none.
    #[inline(always)]
    fn step(
        self,
        visitor: &mut impl Visitor<S>,
        visit: Visit<S>,
        stack: &mut Stack<S>,
        work: &mut usize,
    ) -> Visit<S> {
        let dead_end = Visit { lanes: 0, ..visit };
        let node = &self.tree.nodes[visit.index];
        let lanes = visitor.enter(self, visit);
        if lanes != visit.lanes {
            // Taking a node whole may have meant copying its rows.
            *work += node.slots().len() / BLOCK;
            if lanes == 0 {
                return dead_end;
            }
        }
        let Some(child) = node.children(visit.index).filter(|_| node.copies == 0) else {
            *work += (node.slots().len() + BLOCK) * self.queries.len();
            if node.copies != 0 {
                outlined!(self.simd, visitor.copies(self, node.slots(), lanes));
            } else {
                visitor.points(self, node.slots(), lanes);
            }
            return dead_end;
        };
        if let Some(pivot) = node.pivot() {
            outlined!(self.simd, visitor.copies(self, pivot..pivot + 1, lanes));
        }

        let keys = self.keys_of_children(node, visit.keys, child, lanes);
        let limits = visitor.limits();
        let [low, high] = each!(2, side => Visit {
            keys: keys[side],
            index: child + side,
            lanes: lanes & bits(keys[side].simd_le(limits)),
        });
        if high.lanes == 0 {
            return low;
        }
        if low.lanes == 0 {
            return high;
        }
        self.vote(node, low, high, visitor.own_order_lanes(node), stack)
    }

    /// Returns the child to visit first, and leaves the rest on the stack.
    #[inline(always)]
    fn vote(
        self,
        node: &Node,
        low: Visit<S>,
        high: Visit<S>,
        own_order_lanes: u8,
        stack: &mut Stack<S>,
    ) -> Visit<S> {
        let voters = low.lanes & high.lanes;
        let for_low = voters & bits(self.queries[node.axis as usize].simd_lt(node.threshold));
        let low_wins = 2 * for_low.count_ones() >= voters.count_ones();
        let mut first = if low_wins { low } else { high };
        let second = if low_wins { high } else { low };
        let outvoted = if low_wins { voters & !for_low } else { for_low };
        let returning = outvoted & own_order_lanes;
        if returning != 0 {
            stack.push(Visit { lanes: returning, ..first });
            first.lanes &= !returning;
        }
        stack.push(second);
        first
    }

    /// For `N` nodes from `first` on, a key that none of their points is under.
    #[inline(always)]
    fn near_keys<const N: usize>(self, first: usize, lanes: u8) -> [F64s<S>; N] {
        let Self { simd, tree, queries, geometry, .. } = self;
        if geometry.norm().is_none() {
            return outlined!(simd, each!(N, i => self.near_keys_by_reference(first + i, lanes)));
        }
        geometry.run(
            simd,
            #[inline(always)]
            move |space| {
                with_bound!(tree.shape, B => {
                    let regions = tree.regions(first, B::region_len(space.dim));
                    B::near_keys(space, &queries[..space.dim], regions)
                })
            },
        )
    }

    #[inline(always)]
    fn near_keys_by_reference(self, index: usize, lanes: u8) -> F64s<S> {
        let Packet { metric, run, prepared, .. } = self.packet;
        // An empty node has no centre to measure.
        let lanes = if self.tree.nodes[index].slots().is_empty() { 0 } else { lanes };
        let ball = self.tree.tree.region(index);
        ByReference { metric, run }.near_keys(self.simd, prepared, lanes, ball)
    }

    /// The near keys of the two children of a node, whose own keys are given.
    #[inline(always)]
    fn keys_of_children(self, node: &Node, own: F64s<S>, child: usize, lanes: u8) -> [F64s<S>; 2] {
        let keys = self.near_keys(child, lanes);
        match self.geometry.norm() {
            // A classic tree goes by its regions alone, as the textbooks' do.
            Some(norm) if node.pivot().is_none() => {
                let past_plane = self.queries[node.axis as usize] - node.threshold;
                let parent = Parent { keys: own, past_plane };
                with_bound!(self.tree.shape, B => B::tighten(norm, keys, parent))
            }
            _ => keys,
        }
    }

    /// A key that none of a node's points is over. A norm must bound the metric.
    #[inline(always)]
    pub fn far_keys(self, index: usize) -> F64s<S> {
        let Self { simd, tree, queries, geometry, .. } = self;
        geometry.run(
            simd,
            #[inline(always)]
            move |space| {
                with_bound!(tree.shape, B => {
                    let [region] = tree.regions(index, B::region_len(space.dim));
                    B::far_keys(space, &queries[..space.dim], region)
                })
            },
        )
    }
}
