//! Giving each node of a new tree its bound.

use super::{Column, Node, Shape};
use crate::base::memory;
use crate::base::points::{Float, Points};
use crate::base::pool::Run;
use crate::base::simd::{Simd, dispatch};
use crate::metric::{Geometry, Metric, Padded, specialised};
use crate::{Result, balltree, kdtree};

struct Fitter<'a, T> {
    shape: Shape,
    nodes: &'a [Node],
    columns: &'a [Column<'a, T>],
    rows: &'a [u32],
    metric: &'a Metric,
    given: Option<Points<'a>>,
    run: &'a Run<'a>,
}

/// The regions of all nodes.
pub fn regions<T: Float>(
    shape: Shape,
    nodes: &[Node],
    (columns, rows): (&[Column<T>], &[u32]),
    (metric, given): (&Metric, Option<Points>),
    run: &Run,
) -> Result<Vec<f64>> {
    let fitter = Fitter { shape, nodes, columns, rows, metric, given, run };
    let len = shape.region_len(columns.len());
    let mut regions = memory::zeroed(nodes.len() * len)?;
    let step = ((1 << 13) / len).max(1);
    // Children come after their parent, so going backwards finds their boxes ready. The few
    // boxes whose children are in another task's part wait for a second pass.
    let waiting = run.map(regions.chunks_mut(step * len).enumerate(), |(part, regions)| {
        let (first, mut waiting) = (part * step, Vec::new());
        let mut ready = vec![false; regions.len() / len];
        dispatch!(run.level, simd => for at in (0..ready.len()).rev() {
            let children = nodes[first + at].children(at).filter(|_| shape == Shape::Box);
            ready[at] = children.is_none_or(|child| ready.get(child..child + 2) == Some(&[true; 2]));
            if ready[at] {
                fitter.fit(simd, first + at, &mut regions[at * len..]);
            } else {
                waiting.push(first + at);
            }
        });
        Ok(waiting)
    })?;
    dispatch!(run.level, simd => for &index in waiting.iter().rev().flatten() {
        fitter.fit(simd, index, &mut regions[index * len..]);
    });
    Ok(regions)
}

impl<T: Float> Fitter<'_, T> {
    /// `regions` starts at this node's.
    #[inline(always)]
    fn fit<S: Simd>(&self, simd: S, index: usize, regions: &mut [f64]) {
        let (node, len) = (&self.nodes[index], self.shape.region_len(self.columns.len()));
        let (region, later) = regions.split_at_mut(len);
        match (self.shape, node.children(0), self.metric.space(), self.given) {
            (Shape::Box, None, ..) => kdtree::fit(simd, self.columns, node.slots(), &[], region),
            (Shape::Box, Some(child), ..) => {
                let pivot = node.pivot().map_or(0..0, |pivot| pivot..pivot + 1);
                kdtree::fit(
                    simd,
                    self.columns,
                    pivot,
                    &later[(child - 1) * len..][..2 * len],
                    region,
                );
            }
            _ if node.slots().len() > 1 << 12 && self.run.should_stop() => {}
            (Shape::Ball, _, Some(space), _) => {
                let points = (node.slots(), node.pivot());
                specialised!(Some(&space), true, geometry => geometry.run(simd, #[inline(always)] |space| {
                    balltree::fit(simd, space, &self.columns[..space.dim], points.clone(), region)
                }));
            }
            (Shape::Ball, _, None, Some(given)) if !node.slots().is_empty() => {
                self.fit_by_reference(simd, node, given, region)
            }
            _ => {}
        }
    }

    /// Without a norm a mean may be no valid point, so the centre is one of the node's own.
    #[inline(always)]
    fn fit_by_reference<S: Simd>(&self, simd: S, node: &Node, given: Points, region: &mut [f64]) {
        let (mut centre, mut point) = (Padded::new(given.dim), Padded::new(given.dim));
        let slot = node.pivot().unwrap_or(node.slots().start + node.slots().len() / 2);
        self.metric.prepare(simd, given, self.rows[slot] as usize, &mut centre);
        region[..given.dim].copy_from_slice(&centre[..given.dim]);
        for &row in &self.rows[node.slots()] {
            self.metric.prepare(simd, given, row as usize, &mut point);
            region[given.dim] =
                region[given.dim].max(self.metric.between(simd, &centre, &point, self.run));
        }
    }
}
