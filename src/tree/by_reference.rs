//! Balls under a metric that no norm bounds, such as Canberra or a callable.
//!
//! The triangle inequality is all that such a metric offers, so every length is a reference
//! distance. A mean may be no valid point, so the centre of a ball is one of its own points.

use super::Node;
use crate::balltree;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{F64s, Simd, SimdBase, one_by_one};
use crate::metric::{Metric, Padded};

/// The relative error of a reference distance. A callable may well work in float32.
const SLACK: f64 = 1e-6;

/// Fits and measures balls by the reference distance.
#[derive(Clone, Copy)]
pub struct ByReference<'a> {
    pub metric: &'a Metric,
    pub run: &'a Run<'a>,
}

impl ByReference<'_> {
    /// Writes a ball that holds a node's points, of which there must be some.
    #[inline(always)]
    pub fn fit<S: Simd>(self, simd: S, node: &Node, rows: &[u32], given: Points, ball: &mut [f64]) {
        let dim = given.dim;
        let middle = node.slots().start + node.slots().len() / 2;
        let centre_row = rows[node.pivot().unwrap_or(middle)];
        let mut centre = Padded::new(dim);
        self.metric.prepare(simd, given, centre_row as usize, &mut centre);

        let mut point = Padded::new(dim);
        let mut radius = 0.0_f64;
        for &row in &rows[node.slots()] {
            self.metric.prepare(simd, given, row as usize, &mut point);
            radius = radius.max(self.metric.between(simd, &centre, &point, self.run));
        }
        ball[..dim].copy_from_slice(&centre[..dim]);
        ball[dim] = radius;
    }

    /// For each of `lanes`, a distance from its prepared query that no point in the ball is under.
    #[inline(always)]
    pub fn near_keys<S: Simd>(
        self,
        simd: S,
        queries: &[Padded],
        lanes: u8,
        ball: &[f64],
    ) -> F64s<S> {
        let dim = self.metric.dim();
        let mut centre = Padded::new(dim);
        centre[..dim].copy_from_slice(&ball[..dim]);
        let to_centre = one_by_one(
            F64s::splat(simd, 0.0),
            lanes,
            #[inline(always)]
            |lane| self.metric.between(simd, &queries[lane], &centre, self.run),
        );
        balltree::nearest_length(to_centre, ball[dim], SLACK)
    }
}
