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

use super::Keys;
use super::block::Block;
use super::marks::Marks;
use super::packet::Packet;
use super::view::TreeView;
use crate::base::pool::lock;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, bits, each, ones, outlined};
use crate::bound::{Bound, Lengths, Parent};
use crate::metric::Geometry;
use crate::tree::by_reference::ByReference;
use crate::tree::{BLOCK, DEEPEST, Node, with_bound};
use crate::tuning::tree::WALKED_COORDINATES_PER_CHECK;

/// The record of the work of a search.
#[derive(Default)]
pub struct Trail {
    /// The index of each node that was entered.
    pub entered: Vec<usize>,
    /// The number of keys or distances that were computed from a query to a point.
    pub points: usize,
}

/// What a walk does with the nodes and the points that it reaches.
///
/// Every method must be `#[inline(always)]`, so that it is compiled for the walk's instructions.
pub trait Visitor<S: Simd> {
    /// The largest key that each lane wants.
    fn limits(&self) -> F64s<S>;

    /// Takes the points of a leaf, for `lanes`.
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8);

    /// The most of some identical points that a lane can want, if it has a quicker way to take
    /// them.
    #[inline(always)]
    fn most_copies(&self) -> Option<usize> {
        None
    }

    /// That quicker way: as [`Visitor::points`], for identical points whose rows ascend.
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

    /// Shows `visitor` the points that it might want. `points_read` counts on from walk to walk.
    #[inline(always)]
    pub fn run(self, visitor: &mut impl Visitor<S>, points_read: &mut usize) {
        let [keys] = self.near_keys(0, self.packet.lanes);
        let mut stack = Stack::new();
        stack.push(self.visit_of(0, keys, self.packet.lanes));
        while let Some(mut visit) = stack.pop() {
            visit.lanes &= bits(visit.keys.simd_le(visitor.limits()));
            if visit.lanes == 0 {
                continue;
            }
            while visit.lanes != 0 {
                visit = self.step(visitor, visit, &mut stack, points_read);
            }
            if *points_read * self.queries.len() >= WALKED_COORDINATES_PER_CHECK
                && self.packet.forest.should_stop(std::mem::take(points_read), self.packet.run)
            {
                return;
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
        points_read: &mut usize,
    ) -> Visit<S> {
        let dead_end = Visit { lanes: 0, ..visit };
        let node = &self.tree.nodes[visit.index];
        if let Some(trail) = self.packet.forest.trail {
            lock(trail).entered.push(visit.index);
        }
        let lanes = visitor.enter(self, visit);
        if lanes != visit.lanes {
            // Taking a node whole may have meant copying its rows, a block at a time.
            *points_read += node.slots().len() / BLOCK;
            if lanes == 0 {
                return dead_end;
            }
        }
        if node.copies != 0
            && let Some(most) = visitor.most_copies()
        {
            *points_read += node.slots().len();
            self.show_copies(visitor, visit.index, lanes, most);
            return dead_end;
        }
        let Some(child) = node.children(visit.index) else {
            *points_read += node.slots().len() + BLOCK;
            self.record(node.slots().len(), lanes);
            visitor.points(self, node.slots(), lanes);
            return dead_end;
        };
        if let Some(pivot) = node.pivot() {
            self.show_run_of_copies(visitor, pivot..pivot + 1, lanes);
        }

        let keys = self.keys_of_children(node, visit.keys, child, lanes);
        let limits = visitor.limits();
        let [low, high] = each!(2, side => {
            let visit = self.visit_of(child + side, keys[side], lanes);
            Visit { lanes: visit.lanes & bits(visit.keys.simd_le(limits)), ..visit }
        });
        if high.lanes == 0 {
            return low;
        }
        if low.lanes == 0 {
            return high;
        }
        self.vote(node, low, high, visitor.own_order_lanes(node), stack)
    }

    /// The visit of a node by those of `lanes` that the marks let in. `keys` are its region's.
    #[inline(always)]
    fn visit_of(self, index: usize, mut keys: F64s<S>, mut lanes: u8) -> Visit<S> {
        if let Some(marks) = self.tree.marks.get() {
            lanes &= marks.lanes_wanting(index, self.packet.groups);
        }
        if let Some(error) = self.outlier_error(index) {
            let scale = self.packet.scale();
            keys = scale.key((scale.distances(keys) - error).max(0.0));
        }
        Visit { keys, index, lanes }
    }

    /// The largest error of an outlier beneath a node, if there is any.
    #[inline(always)]
    fn outlier_error(self, index: usize) -> Option<f64> {
        let outliers = self.tree.outliers.filter(|_| !G::PLAIN)?;
        Some(outliers.errors[index]).filter(|&error| error > 0.0)
    }

    /// Shows `visitor` a node of identical points, of which each lane wants at `most` so many.
    #[inline(always)]
    fn show_copies(self, visitor: &mut impl Visitor<S>, index: usize, lanes: u8, most: usize) {
        let nodes = self.tree.nodes;
        let Some(marks) = self.tree.marks.get().filter(|_| most < usize::MAX) else {
            return self.show_run_of_copies(visitor, nodes[index].slots(), lanes);
        };
        // The first that the filter allows may be far in, so marks lead to them leaf by leaf.
        let mut shown = [0; LANES];
        let mut show = |slots: Range<usize>, lanes: u8| {
            self.show_run_of_copies(visitor, slots.clone(), lanes);
            outlined!(self.simd, self.count_allowed(slots, lanes, &mut shown));
            ones(lanes).fold(0, |full, lane| full | u8::from(shown[lane] >= most) << lane)
        };
        self.for_each_run(marks, index, lanes, &mut show);
    }

    #[inline(always)]
    fn count_allowed(self, slots: Range<usize>, lanes: u8, counts: &mut [usize; LANES]) {
        for block in Block::all_of(slots) {
            for lane in ones(lanes) {
                counts[lane] +=
                    self.allowed_slots(block, lane, block.present).count_ones() as usize;
            }
        }
    }

    /// Calls `show` for the leaves and pivots beneath a node in the order of their slots, with the
    /// lanes that may want them. Like `show`, it returns the lanes that have had enough.
    fn for_each_run(
        self,
        marks: &Marks,
        index: usize,
        lanes: u8,
        show: &mut dyn FnMut(Range<usize>, u8) -> u8,
    ) -> u8 {
        let lanes = lanes & outlined!(self.simd, marks.lanes_wanting(index, self.packet.groups));
        let node = &self.tree.nodes[index];
        if lanes == 0 {
            return 0;
        }
        let Some(child) = node.children(index) else { return show(node.slots(), lanes) };
        let mut full = self.for_each_run(marks, child, lanes, show);
        if let Some(pivot) = node.pivot() {
            full |= show(pivot..pivot + 1, lanes & !full);
        }
        full | self.for_each_run(marks, child + 1, lanes & !full, show)
    }

    /// A function of its own, so that the visitor's code for copies is compiled once.
    fn show_run_of_copies(self, visitor: &mut impl Visitor<S>, slots: Range<usize>, lanes: u8) {
        self.record(1, lanes);
        outlined!(self.simd, visitor.copies(self, slots, lanes));
    }

    #[inline(always)]
    fn record(self, points: usize, lanes: u8) {
        if let Some(trail) = self.packet.forest.trail {
            lock(trail).points += points * lanes.count_ones() as usize;
        }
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
        let Packet { forest, run, prepared, .. } = self.packet;
        // An empty node has no centre to measure.
        let lanes = if self.tree.nodes[index].slots().is_empty() { 0 } else { lanes };
        let ball = self.tree.tree.region(index);
        ByReference { metric: forest.metric, run }.near_keys(self.simd, prepared, lanes, ball)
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
        if self.outlier_error(index).is_some() {
            return F64s::splat(simd, f64::INFINITY);
        }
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

    /// The range of the distances to a node's points, where that is much tighter than its keys:
    /// under a Minkowski metric whose power is not the norm's.
    #[inline(always)]
    pub fn distances_to_node(self, index: usize) -> Option<Lengths<S>> {
        let Packet { forest, space, errors, .. } = *self.packet;
        let Keys::Bounds(bound) = forest.keys else { return None };
        let p = forest.metric.power().filter(|p| ![1.0, 2.0, f64::INFINITY].contains(p))?;
        outlined!(self.simd, {
            let region = self.tree.tree.region(index);
            let lengths =
                with_bound!(self.tree.shape, B => B::lengths(space?, self.queries, region, p))?;
            let slack = errors + bound.reach(0.0);
            Some(Lengths { near: lengths.near - slack, far: lengths.far + slack })
        })
    }
}
