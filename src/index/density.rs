//! Densities, by a search for the points that count, or by a full sum where most of them do.

use std::borrow::Cow;
use std::sync::Mutex;

use super::kinds::{TreeSearch, dense_rows};
use super::{Batch, Index, Request, Segment};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, spread};
use crate::base::pool::{Run, lock};
use crate::base::simd::{F64s, SimdBase, dispatch};
use crate::metric::{Padded, Scale};
use crate::query::{Filter, KernelSum, PerQuery, Smoothing};
use crate::scan::density::{FullSum, Rows};
use crate::tree::Trail;
use crate::tuning::metric::{
    DENSITY_PROBE_POINTS, DENSITY_PROBE_QUERIES, FEWEST_TO_LEAVE_A_TREE, SHARE_FOR_A_FULL_SUM,
    SHARE_TO_LEAVE_A_TREE,
};

impl Index {
    /// At each query, the logarithm of the weighted sum of a normalised kernel over all points.
    /// It is NaN at an omitted query.
    pub fn log_density(
        &self,
        queries: Points,
        smoothing: Smoothing,
        run: &Run,
    ) -> Result<Vec<f64>> {
        self.metric.require_length("a density")?;
        let batch = Batch::new(self, Request::of(queries), run)?;
        let weights = match &self.segments[..] {
            _ if self.weights().is_none() => Cow::default(),
            [Segment { weights: Some(weights), .. }] => Cow::Borrowed(&weights[..]),
            _ => Cow::Owned(self.by_position(Segment::weight)?),
        };
        let total = if weights.is_empty() { self.len() as f64 } else { weights.iter().sum() };
        let job = KernelSum::new(smoothing, self.metric.dim(), &weights, total)?;

        let mut densities = match self.full_sum(&batch, &job, run)? {
            Some(log_sums) => log_sums,
            None if self.is_tree() && !self.is_empty() => {
                self.sum_in_trees(TreeSearch::new(&batch), &job, run)?
            }
            None => job.by_search(&batch, run)?,
        };
        for density in &mut densities {
            *density -= job.log_volume;
        }
        for &query in batch.omitted() {
            densities[query as usize] = f64::NAN;
        }
        Ok(densities)
    }

    /// The logarithms of the sums over the points that count, by a search of the trees.
    pub(super) fn sum_in_trees(
        &self,
        search: TreeSearch,
        job: &KernelSum,
        run: &Run,
    ) -> Result<Vec<f64>> {
        if !job.weights.contains(&0.0) {
            return job.by_search(&search, run);
        }
        // As a mask, weights of 0 keep the search out of the regions that have no other.
        let mask = self.has_weight()?;
        job.by_search(&TreeSearch { filter: search.filter.with_mask(&mask), ..search }, run)
    }

    /// A byte for each id, which is 1 if its point is live and has a weight above 0.
    fn has_weight(&self) -> Result<Vec<u8>> {
        let mut mask = memory::zeroed(self.next_id as usize)?;
        for (id, weight) in self.ids().zip(self.weights().into_iter().flatten()) {
            mask[id as usize] = u8::from(weight > 0.0);
        }
        Ok(mask)
    }

    /// The logarithms of the sums over all points, if the metric is a plain norm and a search
    /// would skip too few points to be quicker.
    fn full_sum(&self, batch: &Batch, job: &KernelSum, run: &Run) -> Result<Option<Vec<f64>>> {
        let scanned = dense_rows(self);
        if scanned.is_empty() && !self.is_tree() {
            return Ok(None);
        }
        let queries = batch.points();
        // Squares that underflow lose under 1e-300 in all, which only a tiny bandwidth can tell.
        let squares_matter = job.profile(Scale::Linear).bandwidth < 1e-130;
        let Some(scale) = self.metric.exact_scale(squares_matter) else { return Ok(None) };
        let Some(space) = self.metric.space() else { return Ok(None) };
        let fewest = if self.is_tree() { FEWEST_TO_LEAVE_A_TREE } else { 1 };
        if !space.periods.is_empty() || self.is_empty() || queries.len() < fewest {
            return Ok(None);
        }

        let probes = spread(queries.len(), queries.len().min(DENSITY_PROBE_QUERIES));
        let probes = queries.select(&probes.map(|row| row as u32).collect::<Vec<_>>(), run)?;
        let probes = probes.points(queries.dim);
        let sum = FullSum {
            segments: &scanned,
            metric: &self.metric,
            norm: space.norm,
            profile: job.profile(scale),
            weights: job.weights,
            filter: batch.filter(),
        };
        if let [largest, ..] = sum.segments {
            let pays = self.share_that_counts(probes, job, largest, run)? >= SHARE_FOR_A_FULL_SUM;
            return pays.then(|| sum.log_sums(queries, run)).transpose();
        }
        if self.share_visited(probes, job, run)? < SHARE_TO_LEAVE_A_TREE {
            return Ok(None);
        }
        // A tree holds its points by column, so the live ones are copied out.
        let live = self.data(run)?.into_dense()?;
        let weights = self.weights().map(|all| memory::collect(self.len(), all)).transpose()?;
        let sum = FullSum {
            segments: &[Rows { points: live.points(queries.dim), base: 0 }],
            weights: weights.as_deref().unwrap_or_default(),
            filter: Filter::default(),
            ..sum
        };
        sum.log_sums(queries, run).map(Some)
    }

    /// The share of their points that the trees visit for these queries.
    fn share_visited(&self, probes: Points, job: &KernelSum, run: &Run) -> Result<f64> {
        let trail = Mutex::new(Trail::default());
        let batch = Batch::new(self, Request::of(probes), run)?;
        job.by_search(&TreeSearch { trail: Some(&trail), ..TreeSearch::new(&batch) }, run)?;
        Ok(lock(&trail).points as f64 / (probes.len() * self.len()) as f64)
    }

    /// The share of a sample of `rows` that a screen would have to pass for these queries.
    fn share_that_counts(
        &self,
        probes: Points,
        job: &KernelSum,
        rows: &Rows,
        run: &Run,
    ) -> Result<f64> {
        let reaches = self.reaches(probes, job, run)?;
        let metric = self.metric();
        let sample = rows.points.len().min(DENSITY_PROBE_POINTS);
        let mut query = Padded::new(probes.dim);
        let mut point = Padded::new(probes.dim);
        let mut within = 0;
        dispatch!(run.level, simd => for (number, &reach) in reaches.iter().enumerate() {
            metric.prepare(simd, probes, number, &mut query);
            for row in spread(rows.points.len(), sample) {
                metric.prepare(simd, rows.points, row, &mut point);
                within += usize::from(metric.between(simd, &query, &point, run) <= reach);
            }
        });
        Ok(within as f64 / (probes.len() * sample) as f64)
    }

    /// About how far from each query the points count.
    fn reaches(&self, queries: Points, job: &KernelSum, run: &Run) -> Result<Vec<f64>> {
        let profile = job.profile(Scale::Linear);
        if !profile.kernel.has_tails() {
            return Ok(vec![profile.bandwidth; queries.len()]);
        }
        // In many columns the nearest point makes most of the sum.
        let nearest = self.nearest(Request::of(queries), 1, PerQuery::UNBOUNDED, run)?;
        let log_mean_weight = job.log_total_weight - libm::log(self.len() as f64);
        let reach = |distance: f64| {
            let exponent =
                dispatch!(run.level, simd => profile.exponents(F64s::splat(simd, distance))[0]);
            profile.distance_at(job.last_exponent(log_mean_weight - exponent))
        };
        Ok(nearest.distances.into_iter().map(reach).collect())
    }
}
