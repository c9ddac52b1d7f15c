//! The visitor that lists the pairs of a tree's own points within a radius.
//!
//! Packets are consecutive slots, and each lane looks only at later slots, so that a pair is
//! found once and half the tree is never entered.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::block::{Block, BlockKeys};
use super::measure::{BlockDistances, LaneBlock, Radii};
use super::order::{self, Placed};
use super::packet::Packet;
use super::walk::{Visit, Visitor, Walk};
use super::{Forest, Queries};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::compact::store_points;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, dispatch, ones};
use crate::metric::Geometry;
use crate::query::charge;
use crate::tree::BLOCK;
use crate::tuning::tree::SLOTS_PER_PAIR_TASK;

/// Pairs of positions, side by side.
#[derive(Default)]
pub struct Pairs {
    pub ones: Vec<u32>,
    pub others: Vec<u32>,
}

/// What is asked of a search for pairs, and how many it has found.
struct Job<'a> {
    queries: Queries<'a>,
    radius: f64,
    most: usize,
    found: AtomicUsize,
}

impl Forest<'_> {
    /// The pairs of the one tree, whose rows are the `queries`. `None` if there are more than
    /// `most`.
    pub fn pairs(
        &self,
        queries: Queries,
        radius: f64,
        most: usize,
        run: &Run,
    ) -> Result<Option<Vec<Pairs>>> {
        debug_assert!(self.trees.len() == 1 && self.positions() == queries.given.len());
        let job = Job { queries, radius, most, found: AtomicUsize::new(0) };
        let batch = order::own_rows(&self.trees[0], 0..self.positions())?;
        run.plan(batch.len());
        let lists = run.map(
            batch.chunks(SLOTS_PER_PAIR_TASK),
            |task| dispatch!(run.level, simd => self.list_pairs(simd, task, &job, run)),
        )?;
        Ok((job.found.into_inner() <= most).then_some(lists))
    }

    /// The pairs whose earlier slot is in `task`.
    #[inline(always)]
    fn list_pairs<S: Simd>(&self, simd: S, task: &[Placed], job: &Job, run: &Run) -> Result<Pairs> {
        let mut packet = Packet::new(simd, self, run);
        let mut lister = Lister {
            simd,
            radius: Radii::new(self, std::slice::from_ref(&job.radius))?,
            first_slot: 0,
            found: BlockKeys::for_each_lane(simd),
            distances: BlockDistances::new(self),
            pairs: Pairs::default(),
            len: 0,
        };
        for first in (0..task.len()).step_by(LANES) {
            if job.found.load(Relaxed) > job.most || run.has_failed() {
                break;
            }
            packet.load(&job.queries, &task[first..]);
            lister.radius.adapt(&packet);
            lister.first_slot = task[first].slot as usize;
            let before = lister.len;
            packet.walk(&mut lister);
            charge(&job.found, before..lister.len);
        }
        run.advance(task.len());
        for list in [&mut lister.pairs.ones, &mut lister.pairs.others] {
            list.truncate(lister.len);
            list.shrink_to_fit();
        }
        Ok(lister.pairs)
    }
}

/// The slots of a block that come after `slot`.
#[inline(always)]
pub fn later_than(slot: usize, block: Block) -> u32 {
    u32::MAX.unbounded_shl((slot + 1).saturating_sub(block.start) as u32)
}

struct Lister<'a, S: Simd> {
    simd: S,
    radius: Radii<'a>,
    /// The slot of the packet's first lane.
    first_slot: usize,
    found: [BlockKeys<S>; LANES],
    distances: BlockDistances,
    /// The first `len` are the pairs so far, and the rest is room.
    pairs: Pairs,
    len: usize,
}

impl<S: Simd> Lister<'_, S> {
    /// Makes room for at least the pairs of a packet and a block.
    #[cold]
    fn grow(&mut self) -> Result<()> {
        for list in [&mut self.pairs.ones, &mut self.pairs.others] {
            let more = list.len() + BLOCK * LANES;
            memory::reserve(list, more)?;
            list.resize(list.len() + more, 0);
        }
        Ok(())
    }

    /// Lists the pairs of one lane and a block.
    #[inline(always)]
    fn list<G: Geometry>(&mut self, walk: Walk<S, G>, block: Block, lane: usize) {
        let keys = &self.found[lane];
        let mut wanted = keys.within & later_than(self.first_slot + lane, block);
        if !G::PLAIN {
            self.distances.forget();
            let found = LaneBlock { walk, block, lane, keys };
            wanted = self.distances.within(found, wanted, &self.radius, 0);
        }
        self.pairs.ones[self.len..][..BLOCK].fill(walk.packet.queries[lane]);
        let others = &mut self.pairs.others[self.len..][..BLOCK];
        let mut count = 0;
        let positions = walk.tree.positions(self.simd, block);
        for (positions, wanted) in positions.into_iter().zip(wanted.to_le_bytes()) {
            store_points(self.simd, positions, wanted, &mut others[count..]);
            count += wanted.count_ones() as usize;
        }
        self.len += count;
    }
}

impl<S: Simd> Visitor<S> for Lister<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        F64s::splat(self.simd, self.radius.outer[0])
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        for block in Block::all_of(slots.start.max(self.first_slot + 1)..slots.end) {
            if self.len + BLOCK * LANES > self.pairs.others.len()
                && let Err(error) = self.grow()
            {
                return walk.packet.run.fail(error);
            }
            for lane in ones(walk.block_keys(block, &self.limits(), lanes, &mut self.found)) {
                self.list(walk, block, lane);
            }
        }
    }

    #[inline(always)]
    fn enter<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        let has_later_slots = walk.tree.nodes[visit.index].slots().end > self.first_slot + 1;
        if has_later_slots { visit.lanes } else { 0 }
    }
}
