//! All pairs of a tree's own points that are within a radius.
//!
//! Packets are consecutive slots, and each lane looks only at later slots, so that a pair is
//! found once and half the tree is never entered.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::block::present;
use super::order::Homed;
use super::packet::{Found, Packet, Sight};
use super::walk::Visitor;
use super::{BLOCK, Forest, Node, Queries};
use crate::Result;
use crate::base::memory;
use crate::base::pool::{Run, ranges};
use crate::base::simd::rank::{WIDTH, positions};
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, SimdInt, SimdMask, dispatch, each, mask32x16, ones,
};
use crate::metric::{Geometry, Padded, Scale};
use crate::query::charge;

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
        let scale = self.space.map_or(Scale::Linear, |space| space.norm.scale());
        let limit = match self.metric.exact_scale(false) {
            Some(exact) if self.exact => exact.limit(radius),
            _ => {
                let error = queries.errors.iter().copied().fold(0.0, f64::max);
                scale.key(self.radius_bound.with_error(error).reach(radius))
            }
        };
        run.plan(len);
        let lists = run.map(ranges(len, 1 << 10), |slots| {
            let job = Job { queries, radius, limit, most, total: &total };
            Ok(dispatch!(run.level, simd => self.list(simd, slots, job, run)))
        })?;
        Ok((total.into_inner() <= most).then_some(lists))
    }

    /// The pairs whose earlier slot is one of `slots`.
    #[inline(always)]
    fn list<S: Simd>(&self, simd: S, slots: Range<usize>, job: Job, run: &Run) -> Pairs {
        let (mut packet, mut steps) = (Packet::new(simd, self.metric, run), 0);
        let point = (!self.exact).then(|| Padded::new(self.metric.dim()));
        let (limits, pairs) = (F64s::splat(simd, job.limit), Pairs::default());
        let mut lister = Lister { job, limits, point, found: Found::blank(simd), pairs, len: 0 };
        for first in slots.clone().step_by(LANES) {
            if job.total.load(Relaxed) > job.most || run.has_failed() {
                break;
            }
            let group = each!(LANES, lane => Homed { query: (first + lane) as u32, home: 0 });
            packet.load(&job.queries, &group[..LANES.min(slots.end - first)]);
            if !self.exact {
                packet.prepare(&job.queries);
            }
            let before = lister.len;
            self.walk(&packet, &mut lister, &mut steps);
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
    found: [Found<S>; LANES],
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
    fn keep_own_order(&self, _: &Node) -> u8 {
        0
    }

    #[inline(always)]
    fn skips(&self, packet: &Packet<S>, node: &Node) -> bool {
        node.end <= packet.queries[0] + 1
    }

    #[inline(always)]
    fn points<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8) {
        let (simd, packet) = (sight.simd, sight.packet);
        for start in (slots.start.max(packet.queries[0] as usize + 1)..slots.end).step_by(BLOCK) {
            if self.len + BLOCK * LANES > self.pairs.later.len()
                && let Err(error) = self.grow()
            {
                return packet.run.fail(error);
            }
            let block = (start, present(start..slots.end));
            let slots = each!(2, half => positions(simd, start + half * WIDTH).cast_unsigned());
            let (earlier, later, mut len) =
                (&mut *self.pairs.earlier, &mut *self.pairs.later, self.len);
            for lane in ones(sight.keys_of_block(block, (&self.limits, lanes), &mut self.found)) {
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

    #[inline(always)]
    fn copies<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8) {
        self.points(sight, slots, lanes);
    }
}
