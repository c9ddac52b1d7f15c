//! Giving each node of a new tree its region.

use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar};
use crate::base::pool::Run;
use crate::base::simd::{Simd, dispatch};
use crate::bound::{Bound, NodePoints};
use crate::metric::Metric;
use crate::tree::by_reference::ByReference;
use crate::tree::{Node, Shape, with_bound};
use crate::tuning::tree::{BUILT_COORDINATES_PER_CHECK, REGION_FLOATS_PER_TASK};

/// A tree that lacks only its regions.
pub struct Fitter<'a, T> {
    pub shape: Shape,
    pub nodes: &'a [Node],
    pub columns: &'a [&'a [T]],
    pub rows: &'a [u32],
    pub metric: &'a Metric,
    pub given: Option<Points<'a>>,
    pub run: &'a Run<'a>,
}

impl<T: Scalar> Fitter<'_, T> {
    /// The regions of all nodes.
    ///
    /// Children come after their parent, so going backwards finds their regions ready. The few
    /// nodes whose children are another task's wait for a second pass.
    pub fn regions(&self) -> Result<Vec<f64>> {
        let region_len = self.region_len();
        let mut regions = memory::zeroed(self.nodes.len() * region_len)?;
        let step = (REGION_FLOATS_PER_TASK / region_len).max(1);
        let tasks = regions.chunks_mut(step * region_len).enumerate();
        let waiting = self.run.map(tasks, |(task, regions)| {
            Ok(dispatch!(self.run.level, simd => self.fit_those_ready(simd, task * step, regions)))
        })?;
        dispatch!(self.run.level, simd => for &index in waiting.iter().rev().flatten() {
            self.fit(simd, index, &mut regions[index * region_len..]);
        });
        Ok(regions)
    }

    #[inline(always)]
    fn region_len(&self) -> usize {
        self.shape.region_len(self.columns.len())
    }

    /// How many nodes further on the regions are that must be fitted before this node's.
    #[inline(always)]
    fn waits_for(&self, node: &Node) -> Option<usize> {
        node.children(0).filter(|_| with_bound!(self.shape, B => B::FITS_AROUND_CHILDREN))
    }

    /// Fits `regions`, which start at the node `first`. Returns those that must wait, last first.
    #[inline(always)]
    fn fit_those_ready<S: Simd>(&self, simd: S, first: usize, regions: &mut [f64]) -> Vec<usize> {
        let region_len = self.region_len();
        let mut fitted = vec![false; regions.len() / region_len];
        let mut waiting = Vec::new();
        for at in (0..fitted.len()).rev() {
            let both_fitted = |ahead| fitted.get(at + ahead..at + ahead + 2) == Some(&[true; 2]);
            if self.waits_for(&self.nodes[first + at]).is_none_or(both_fitted) {
                self.fit(simd, first + at, &mut regions[at * region_len..]);
                fitted[at] = true;
            } else {
                waiting.push(first + at);
            }
        }
        waiting
    }

    /// Fits one node. `regions` starts at its own.
    #[inline(always)]
    fn fit<S: Simd>(&self, simd: S, index: usize, regions: &mut [f64]) {
        let node = &self.nodes[index];
        let region_len = self.region_len();
        let (region, later) = regions.split_at_mut(region_len);
        let children = match self.waits_for(node) {
            Some(ahead) => &later[(ahead - 1) * region_len..][..2 * region_len],
            None => &[],
        };
        let is_large = node.slots().len() * self.columns.len() > BUILT_COORDINATES_PER_CHECK;
        if children.is_empty() && is_large && self.run.should_stop() {
            return;
        }
        if let Some(space) = self.metric.space() {
            let points = NodePoints {
                columns: self.columns,
                slots: node.slots(),
                pivot: node.pivot(),
                children,
            };
            with_bound!(self.shape, B => B::fit(simd, space, points, region));
        } else if let Some(given) = self.given
            && !node.slots().is_empty()
        {
            let balls = ByReference { metric: self.metric, run: self.run };
            balls.fit(simd, node, self.rows, given, region);
        }
    }
}
