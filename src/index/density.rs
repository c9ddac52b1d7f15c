//! Densities, by a search for the points that count, or by a full sum where most of them do.

use std::borrow::Cow;

use super::kinds::{TreeSearch, dense_rows};
use super::{Batch, Index, Request, Segment};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, spread};
use crate::base::pool::Run;
use crate::base::simd::{F64s, SimdBase, dispatch};
use crate::metric::{Padded, Scale};
use crate::query::{KernelSum, PerQuery, Smoothing};
use crate::scan::density::{FullSum, Rows};
use crate::tuning::metric::{DENSITY_PROBE_POINTS, DENSITY_PROBE_QUERIES, SHARE_FOR_A_FULL_SUM};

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

        let segments = dense_rows(self);
        let mut densities = match self.full_sum(&batch, &job, &segments) {
            Some(full) if self.many_count(batch.points(), &job, &segments[0], run)? => {
                full.log_sums(batch.points(), run)?
            }
            None if self.is_tree() && weights.contains(&0.0) => {
                // As a mask, weights of 0 keep the search out of the regions that have no other.
                let mask = self.has_weight()?;
                let filter = batch.filter().with_mask(&mask);
                job.by_search(&TreeSearch { filter, ..TreeSearch::new(&batch) }, run)?
            }
            Some(_) | None => job.by_search(&batch, run)?,
        };
        for density in &mut densities {
            *density -= job.log_volume;
        }
        for &query in batch.omitted() {
            densities[query as usize] = f64::NAN;
        }
        Ok(densities)
    }

    /// A byte for each id, which is 1 if its point is live and has a weight above 0.
    fn has_weight(&self) -> Result<Vec<u8>> {
        let mut mask = memory::zeroed(self.next_id as usize)?;
        for (id, weight) in self.ids().zip(self.weights().into_iter().flatten()) {
            mask[id as usize] = u8::from(weight > 0.0);
        }
        Ok(mask)
    }

    /// The sum over all points, if they are scanned and the metric is a plain norm.
    fn full_sum<'a>(
        &'a self,
        batch: &'a Batch,
        job: &KernelSum<'a>,
        segments: &'a [Rows],
    ) -> Option<FullSum<'a>> {
        // Squares that underflow lose under 1e-300 in all, which only a tiny bandwidth can tell.
        let squares_matter = job.profile(Scale::Linear).bandwidth < 1e-130;
        let scale = self.metric.exact_scale(squares_matter)?;
        let space = self.metric.space().filter(|space| space.periods.is_empty())?;
        (!segments.is_empty() && !batch.points().is_empty()).then(|| FullSum {
            segments,
            metric: &self.metric,
            norm: space.norm,
            profile: job.profile(scale),
            weights: job.weights,
            filter: batch.filter(),
        })
    }

    /// Whether a search would measure many points, going by a few queries and a sample of `rows`.
    fn many_count(&self, queries: Points, job: &KernelSum, rows: &Rows, run: &Run) -> Result<bool> {
        let count = queries.len().min(DENSITY_PROBE_QUERIES);
        let chosen: Vec<u32> = spread(queries.len(), count).map(|row| row as u32).collect();
        let probes = queries.select(&chosen, run)?;
        let probes = probes.points(queries.dim);
        let reaches = self.reaches(probes, job, run)?;

        let metric = self.metric();
        let sample = rows.points.len().min(DENSITY_PROBE_POINTS);
        let mut query = Padded::new(queries.dim);
        let mut point = Padded::new(queries.dim);
        let mut within = 0;
        dispatch!(run.level, simd => for (number, &reach) in reaches.iter().enumerate() {
            metric.prepare(simd, probes, number, &mut query);
            for row in spread(rows.points.len(), sample) {
                metric.prepare(simd, rows.points, row, &mut point);
                within += usize::from(metric.between(simd, &query, &point, run) <= reach);
            }
        });
        Ok(within as f64 >= SHARE_FOR_A_FULL_SUM * (count * sample) as f64)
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
