//! All pairs of a tree's own points that are within a radius.
//!
//! Packets are consecutive slots, and each lane looks only at later slots, so that a pair is
//! found once and half the tree is never entered.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::block::{Block, BlockKeys};
use super::order::Placed;
use super::packet::Packet;
use super::walk::{Visit, Visitor, Walk};
use super::{Forest, Keys, Queries};
use crate::Result;
use crate::base::memory;
use crate::base::pool::{Run, ranges};
use crate::base::simd::rank::{WIDTH, positions};
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, SimdInt, SimdMask, dispatch, each, mask32x16, ones,
};
use crate::metric::{Geometry, Padded, Scale};
use crate::query::charge;
use crate::tree::BLOCK;
use crate::tuning::tree::SLOTS_PER_PAIR_TASK;

/// Pairs of slots, side by side.
#[derive(Default)]
pub struct Pairs {
    pub earlier: Vec<u32>,
    pub later: Vec<u32>,
}

impl Forest<'_> {
    /// The pairs of the one tree, whose slots in order are the `queries`. `None` if there are
    /// more than `most`.
    pub fn pairs(
        &self,
        queries: Queries,
        (radius, most): (f64, usize),
        run: &Run,
    ) -> Result<Option<Vec<Pairs>>> {
        let (len, total) = (queries.given.len(), AtomicUsize::new(0));
        let scale = self.metric.space().map_or(Scale::Linear, |space| space.norm.scale());
        let limit = match self.keys {
            Keys::Exact => self.metric.exact_scale(false).unwrap_or(scale).limit(radius),
            Keys::Bounds(bound) => {
                let error = queries.errors.iter().copied().fold(0.0, f64::max);
                scale.key(bound.with_error(error).reach(radius))
            }
        };
        run.plan(len);
        let lists = run.map(ranges(len, SLOTS_PER_PAIR_TASK), |slots| {
            let job = Job { queries, radius, limit, most, total: &total };
            Ok(dispatch!(run.level, simd => self.list(simd, slots, job, run)))
        })?;
        Ok((total.into_inner() <= most).then_some(lists))
    }

    /// The pairs whose earlier slot is one of `slots`.
    #[inline(always)]
    fn list<S: Simd>(&self, simd: S, slots: Range<usize>, job: Job, run: &Run) -> Pairs {
        let mut packet = Packet::new(simd, self.metric, run);
        let measures = matches!(self.keys, Keys::Bounds(_));
        let point = measures.then(|| Padded::new(self.metric.dim()));
        let (limits, pairs) = (F64s::splat(simd, job.limit), Pairs::default());
        let mut lister =
            Lister { job, limits, point, found: BlockKeys::for_each_lane(simd), pairs, len: 0 };
        for first in slots.clone().step_by(LANES) {
            if job.total.load(Relaxed) > job.most || run.has_failed() {
                break;
            }
            let group = each!(LANES, lane => Placed { query: (first + lane) as u32, slot: 0 });
            packet.load(&job.queries, &group[..LANES.min(slots.end - first)]);
            if measures {
                packet.prepare(&job.queries);
            }
            let before = lister.len;
            self.walk(&mut packet, &mut lister);
            charge(job.total, before..lister.len);
        }
        run.advance(slots.len());
        for list in [&mut lister.pairs.earlier, &mut lister.pairs.later] {
            list.truncate(lister.len);
            list.shrink_to_fit();
        }
        lister.pairs
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    queries: Queries<'a>,
    radius: f64,
    /// The largest key that a pair can have.
    limit: f64,
    most: usize,
    total: &'a AtomicUsize,
}

struct Lister<'a, S: Simd> {
    limits: F64s<S>,
    job: Job<'a>,
    /// Room for a point, if keys are only bounds.
    point: Option<Padded>,
    found: [BlockKeys<S>; LANES],
    pairs: Pairs,
    len: usize,
}

impl<S: Simd> Lister<'_, S> {
    #[cold]
    fn grow(&mut self) -> Result<()> {
        for list in [&mut self.pairs.earlier, &mut self.pairs.later] {
            let more = list.len() + BLOCK * LANES;
            memory::reserve(list, more)?;
            list.resize(list.len() + more, 0);
        }
        Ok(())
    }
}

impl<S: Simd> Visitor<S> for Lister<'_, S> {
    #[inline(always)]
    fn limits(&self) -> F64s<S> {
        self.limits
    }

    #[inline(always)]
    fn enter<G: Geometry>(&mut self, walk: Walk<S, G>, visit: Visit<S>) -> u8 {
        let has_later_slots = walk.tree.nodes[visit.index].end > walk.packet.queries[0] + 1;
        if has_later_slots { visit.lanes } else { 0 }
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, walk: Walk<S, G>, slots: Range<usize>, lanes: u8) {
        let Walk { simd, packet, .. } = walk;
        for start in (slots.start.max(packet.queries[0] as usize + 1)..slots.end).step_by(BLOCK) {
            if self.len + BLOCK * LANES > self.pairs.later.len()
                && let Err(error) = self.grow()
            {
                return packet.run.fail(error);
            }
            let block = Block::first_of(start..slots.end);
            let slots = each!(2, half => positions(simd, start + half * WIDTH).cast_unsigned());
            let (earlier, later, mut len) =
                (&mut *self.pairs.earlier, &mut *self.pairs.later, self.len);
            for lane in ones(walk.block_keys(block, &self.limits, lanes, &mut self.found)) {
                let own = packet.queries[lane];
                let mut wanted = self.found[lane].within
                    & u32::MAX.unbounded_shl((own + 1).saturating_sub(start as u32));
                if !G::PLAIN
                    && let Some(point) = &mut self.point
                {
                    for at in ones(wanted) {
                        packet.metric.prepare(simd, self.job.queries.given, start + at, point);
                        let distance =
                            packet.metric.between(simd, &packet.prepared[lane], point, packet.run);
                        wanted ^= u32::from(distance > self.job.radius) << at;
                    }
                }
                earlier[len..][..BLOCK].fill(own);
                for (half, slots) in slots.into_iter().enumerate() {
                    let wanted = (wanted >> (half * WIDTH)) as u16;
                    slots
                        .compress(mask32x16::from_bitmask(simd, wanted.into()))
                        .store_slice(&mut later[len..][..WIDTH]);
                    len += wanted.count_ones() as usize;
                }
            }
            self.len = len;
        }
    }
}
