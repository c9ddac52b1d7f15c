//! Edges, and the one order that makes the spanning tree unique.

use crate::Result;
use crate::base::pool::Run;
use crate::tuning::cluster::{FEWEST_EDGES_TO_SPLIT, MOST_EDGES_PER_SORT};

/// An edge of a spanning tree. Edges are ordered by (weight, low, high).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The distance, or the mutual reachability. It is never negative.
    pub weight: f64,
    /// The lower of the two points.
    pub low: u32,
    /// The higher of the two points.
    pub high: u32,
}

impl Edge {
    fn rank(&self) -> u128 {
        debug_assert!(self.weight.is_sign_positive());
        u128::from(self.weight.to_bits()) << 64 | u128::from(pack_ends(self.low, self.high))
    }

    pub(super) fn from_packed(weight: f64, ends: u64) -> Self {
        Self { weight, low: (ends >> 32) as u32, high: ends as u32 }
    }
}

/// Both ends in one number, which orders edges of equal weight.
pub fn pack_ends(a: u32, b: u32) -> u64 {
    u64::from(a.min(b)) << 32 | u64::from(a.max(b))
}

/// An edge as one of its ends sees it. Among the edges of one point, the order of links is the
/// order of edges.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(C, packed(4))]
pub struct Link {
    pub weight: f64,
    pub to: u32,
}

impl Link {
    /// Stands for no link, and comes after every real one.
    pub const NONE: Self = Self::after(f64::INFINITY);

    /// Comes after every real link of this weight.
    pub const fn after(weight: f64) -> Self {
        Self { weight, to: u32::MAX }
    }

    /// Comes before every real link of this weight, and after every lighter one.
    pub fn before(weight: f64) -> Self {
        Self::after(weight.next_down())
    }

    pub fn is_real(self) -> bool {
        self.to != u32::MAX
    }

    pub fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }
}

/// Puts edges in order: it splits them at medians until each thread has a part, and sorts those.
pub fn sort(edges: &mut [Edge], run: &Run) -> Result<()> {
    let largest =
        edges.len().div_ceil(run.threads).clamp(FEWEST_EDGES_TO_SPLIT, MOST_EDGES_PER_SORT);
    let mut parts = vec![edges];
    while parts.iter().any(|part| part.len() > largest) {
        let halves = run.map(parts.into_iter(), |part| {
            let (lighter, _, heavier) = part.select_nth_unstable_by_key(part.len() / 2, Edge::rank);
            Ok([lighter, heavier])
        })?;
        parts = halves.into_iter().flatten().collect();
    }
    run.for_each(parts.into_iter(), |part| {
        part.sort_unstable_by_key(Edge::rank);
        Ok(())
    })
}
