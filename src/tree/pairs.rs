//! All pairs of a tree's own points that are within a radius.
//!
//! Packets are consecutive slots, and each lane looks only at later slots, so that a pair is
//! found once and half the tree is never entered.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::order::Homed;
use super::packet::{Found, Packet, Sight};
use super::walk::Visitor;
use super::{BLOCK, Forest, Node, Queries};
use crate::metric::{Geometry, Padded, Scale};
use crate::pool::{Run, ranges};
use crate::simd::rank::{WIDTH, positions};
use crate::simd::{
    F64s, LANES, Simd, SimdBase, SimdInt, SimdMask, dispatch, each, mask32x16, ones,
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
            let mut lister = Lister { limits: F64s::splat(simd, limit), queries, doubt, found: Found::blank(simd), pairs: Pairs::default(), len: 0 };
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
            let block = (start, u32::MAX >> BLOCK.saturating_sub(slots.end - start));
            let slots = each!(2, half => positions(simd, start + half * WIDTH).cast_unsigned());
            let (earlier, later, mut len) =
                (&mut *self.pairs.earlier, &mut *self.pairs.later, self.len);
            for lane in ones(sight.keys_of_block(block, (&self.limits, lanes), &mut self.found)) {
                let own = packet.queries[lane];
                let mut wanted = self.found[lane].within
                    & u32::MAX.unbounded_shl((own + 1).saturating_sub(start as u32));
                if !G::PLAIN
                    && let Some((radius, point)) = &mut self.doubt
                {
                    for at in ones(wanted) {
                        packet.metric.prepare(simd, self.queries.given, start + at, point);
                        let distance =
                            packet.metric.between(simd, &packet.prepared[lane], point, packet.run);
                        wanted ^= u32::from(distance > *radius) << at;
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
