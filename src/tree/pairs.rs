//! All pairs of a tree's own points that are within a radius.
//!
//! Packets are consecutive slots, and each lane looks only at later slots, so that a pair is
//! found once and half the tree is never entered.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::order::Homed;
use super::packet::{Packet, Sight};
use super::walk::Visitor;
use super::{BLOCK, Forest, Node, Queries};
use crate::metric::{Geometry, Padded, Scale};
use crate::pool::{Run, ranges};
use crate::simd::{
    F64s, LANES, Simd, SimdBase, SimdMask, bits, compress, dispatch, each, one_by_one, u32x8,
};
use crate::{Result, memory};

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
        let scale = self.metric.exact_scale(false).filter(|_| self.exact);
        let limit = match (scale, self.space) {
            (Some(scale), _) => scale.limit(radius),
            (None, space) => {
                let error = queries.errors.iter().copied().fold(0.0, f64::max);
                space
                    .map_or(Scale::Linear, |space| space.norm.scale())
                    .key(self.gauge.with_error(error).reach(radius))
            }
        };
        run.plan(len);
        let lists = run.map(ranges(len, 1 << 10), |task| dispatch!(run.level, simd => {
            let (mut packet, mut steps) = (Packet::new(simd, self.metric, run), 0);
            let doubt = (!self.exact).then(|| (radius, Padded::new(self.metric.dim())));
            let mut lister = Lister { limits: F64s::splat(simd, limit), queries, doubt, pairs: Pairs::default(), len: 0 };
            for first in task.clone().step_by(LANES).take_while(|_| total.load(Relaxed) <= most && !run.has_failed()) {
                let group = each!(LANES, lane => Homed { query: (first + lane) as u32, home: 0 });
                packet.load(&queries, &group[..LANES.min(len - first)]);
                if !self.exact {
                    packet.prepare(&queries);
                }
                let before = lister.len;
                self.walk(&packet, &mut lister, &mut steps);
                // Small lists are not worth the traffic on the counter.
                if lister.len >> 12 > before >> 12 {
                    total.fetch_add(((lister.len >> 12) - (before >> 12)) << 12, Relaxed);
                }
            }
            run.advance(task.len());
            lister.pairs.earlier.truncate(lister.len);
            lister.pairs.later.truncate(lister.len);
            Ok(lister.pairs)
        }))?;
        Ok((total.into_inner() <= most).then_some(lists))
    }
}

struct Lister<'a, S: Simd> {
    limits: F64s<S>,
    queries: Queries<'a>,
    /// The radius and room for a point, if keys are only bounds.
    doubt: Option<(f64, Padded)>,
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
        let (simd, packet, limits) = (sight.simd, sight.packet, self.limits);
        let own = u32x8::load_array(simd, packet.queries);
        for start in (slots.start.max(own[0] as usize + 1)..slots.end).step_by(BLOCK) {
            if self.len + BLOCK * LANES > self.pairs.later.len()
                && let Err(error) = self.grow()
            {
                return packet.run.fail(error);
            }
            let present = u32::MAX >> BLOCK.saturating_sub(slots.end - start);
            let (earlier, later, mut len) =
                (&mut *self.pairs.earlier, &mut *self.pairs.later, self.len);
            sight.for_each_near(
                (start, present),
                (limits, lanes),
                #[inline(always)]
                |at, keys| {
                    let slot = u32x8::splat(simd, (start + at) as u32);
                    let mut wanted =
                        lanes & bits(keys.simd_le(limits)) & own.simd_lt(slot).to_bitmask() as u8;
                    if !G::PLAIN
                        && let Some((radius, point)) = &mut self.doubt
                    {
                        packet.metric.prepare(simd, self.queries.given, start + at, point);
                        let distances = one_by_one(
                            keys,
                            wanted,
                            #[inline(always)]
                            |lane| {
                                packet.metric.between(
                                    simd,
                                    &packet.prepared[lane],
                                    point,
                                    packet.run,
                                )
                            },
                        );
                        wanted &= bits(distances.simd_le(*radius));
                    }
                    compress(simd, own, wanted).store_slice(&mut earlier[len..][..LANES]);
                    slot.store_slice(&mut later[len..][..LANES]);
                    len += wanted.count_ones() as usize;
                },
            );
            self.len = len;
        }
    }

    #[inline(always)]
    fn copies<G: Geometry>(&mut self, sight: Sight<S, G>, slots: Range<usize>, lanes: u8) {
        self.points(sight, slots, lanes);
    }
}
