//! The k nearest under a metric that a tree's norm ranks alike, but for rounding.
//!
//! The tree lists the k + 1 nearest in its own coordinates, at the speed of an exact norm, and
//! the first k are measured. If the runner-up is beyond the reach of the farthest of those, so is
//! every other point, and the list is the answer. Any other query is searched again with care.

use super::kinds::TreeSearch;
use super::{Batch, TreeSegment};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, dispatch, mask};
use crate::metric::{Metric, Padded, Scale, Sphere, side_by_side};
use crate::query::{self, Neighbours, PerQuery, Searcher};
use crate::tuning::tree::SHORTLISTED_COORDINATES_PER_TASK;

impl Batch<'_> {
    /// The `k` nearest, from a search on keys of this `scale`.
    pub fn nearest_by_shortlist(&self, k: usize, scale: Scale, run: &Run) -> Result<Neighbours> {
        let trees = || self.index.segments.iter().map(TreeSegment::of);
        // An outlier may be near a query however far it is in the tree's coordinates.
        if trees().any(|tree| tree.outliers.is_some()) {
            return query::nearest(self, k, PerQuery::UNBOUNDED, run);
        }
        let search = TreeSearch { exact_scale: Some(scale), ..TreeSearch::new(self) };
        let metric = self.index.metric();
        let shortlists = Shortlists {
            found: query::nearest(&search, k + 1, PerQuery::UNBOUNDED, run)?,
            k,
            search,
            metric,
            segments: trees().filter_map(|tree| tree.given_points(metric)).collect(),
            run,
        };

        let mut nearest = Neighbours::zeroed(self.queries(), k)?;
        let step = (SHORTLISTED_COORDINATES_PER_TASK / (k * metric.dim())).max(1);
        let answers = nearest.ids.chunks_mut(step * k).zip(nearest.distances.chunks_mut(step * k));
        let doubtful = run.map(answers.enumerate(), |(task, (positions, distances))| {
            shortlists.confirm(Answers { first_query: task * step, positions, distances })
        })?;
        drop(shortlists);

        let count = doubtful.iter().map(Vec::len).sum::<usize>() + self.omitted().len();
        let again =
            memory::collect(count, doubtful.iter().flatten().chain(self.omitted()).copied())?;
        self.search_nearest(Some(&again), &nearest.table(self, k, PerQuery::UNBOUNDED), run)?;
        Ok(nearest)
    }
}

/// The k + 1 nearest of each query in the coordinates of the trees, and what it takes to check
/// them.
struct Shortlists<'a> {
    found: Neighbours,
    k: usize,
    search: TreeSearch<'a>,
    metric: &'a Metric,
    /// The points of each segment, as they were given.
    segments: Vec<Points<'a>>,
    run: &'a Run<'a>,
}

/// The k places of each of some consecutive queries.
struct Answers<'a> {
    first_query: usize,
    positions: &'a mut [isize],
    distances: &'a mut [f64],
}

impl Shortlists<'_> {
    /// Fills `answers` from the shortlists, and returns the queries whose answer is in doubt.
    fn confirm(&self, mut answers: Answers) -> Result<Vec<u32>> {
        let k = self.k;
        let listed = self.found.ids[answers.first_query * (k + 1)..].chunks_exact(k + 1);
        for (positions, listed) in answers.positions.chunks_exact_mut(k).zip(listed) {
            positions.copy_from_slice(&listed[..k]);
        }
        dispatch!(self.run.level, simd => match self.metric.sphere() {
            Some(sphere) => self.measure_on_sphere(simd, sphere, &mut answers),
            None => self.measure(simd, &mut answers),
        });

        let errors = self.search.queries_in_trees().errors;
        let bound = self.search.radius_bound();
        let mut doubtful = Vec::new();
        let lists =
            answers.distances.chunks_exact_mut(k).zip(answers.positions.chunks_exact_mut(k));
        for (query, (distances, positions)) in (answers.first_query..).zip(lists) {
            sort(distances, positions)?;
            let runner_up = self.found.distances[query * (k + 1) + k];
            let reach = bound.with_error(errors[query]).reach(distances[k - 1]);
            let is_omitted = || self.search.batch.omitted().binary_search(&(query as u32)).is_ok();
            if runner_up.is_finite() && runner_up <= reach && !is_omitted() {
                doubtful.push(query as u32);
            }
        }
        Ok(doubtful)
    }

    /// The points that hold a position, and its row among them. `None` for an unfilled place.
    #[inline(always)]
    fn locate(&self, position: isize) -> Option<(Points<'_>, usize)> {
        let mut row = position as usize;
        for &points in &self.segments {
            match row.checked_sub(points.len()) {
                Some(rest) => row = rest,
                None => return Some((points, row)),
            }
        }
        None
    }

    /// Writes the reference distance to each position.
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, answers: &mut Answers) {
        let metric = self.metric;
        let mut query = Padded::new(metric.dim());
        let mut point = Padded::new(metric.dim());
        for (number, distances) in answers.distances.chunks_exact_mut(self.k).enumerate() {
            metric.prepare(
                simd,
                self.search.batch.points(),
                answers.first_query + number,
                &mut query,
            );
            for (at, distance) in (number * self.k..).zip(distances) {
                let upcoming = answers.positions.get(at + LANES);
                if let Some((points, row)) = upcoming.and_then(|&position| self.locate(position)) {
                    points.prefetch(row);
                }
                *distance = f64::INFINITY;
                if let Some((points, row)) = self.locate(answers.positions[at]) {
                    metric.prepare(simd, points, row, &mut point);
                    *distance = metric.between(simd, &query, &point, self.run);
                }
            }
        }
    }

    /// As [`Shortlists::measure`], with a pair of a query and a point in each lane.
    #[inline(always)]
    fn measure_on_sphere<S: Simd>(&self, simd: S, sphere: Sphere, answers: &mut Answers) {
        let queries = self.search.batch.points();
        let mut owners =
            (answers.first_query..).flat_map(|query| std::iter::repeat_n(query, self.k));
        let vectors = answers.distances.chunks_mut(LANES).zip(answers.positions.chunks(LANES));
        for (distances, positions) in vectors {
            let mut from = [[0.0; 2]; LANES];
            let mut to = [[0.0; 2]; LANES];
            let mut filled = 0;
            for (lane, (&position, query)) in positions.iter().zip(&mut owners).enumerate() {
                if let Some((points, row)) = self.locate(position) {
                    from[lane] = queries.place(query);
                    to[lane] = points.place(row);
                    filled |= 1 << lane;
                }
            }
            let measured = sphere.between(side_by_side(simd, from), side_by_side(simd, to));
            let measured = mask(simd, filled).select(measured, F64s::splat(simd, f64::INFINITY));
            for (distance, measured) in distances.iter_mut().zip(measured.to_array()) {
                *distance = measured;
            }
        }
    }
}

/// Puts one answer in the order of (distance, position), which most already are.
fn sort(distances: &mut [f64], positions: &mut [isize]) -> Result<()> {
    if distances.is_sorted_by(|a, b| a < b) {
        return Ok(());
    }
    // Distances are at least 0, so they are ordered as their bits are.
    let entries =
        distances.iter().map(|distance| distance.to_bits()).zip(positions.iter().copied());
    let mut entries = memory::collect(distances.len(), entries)?;
    entries.sort_unstable();
    for (rank, (bits, position)) in entries.into_iter().enumerate() {
        distances[rank] = f64::from_bits(bits);
        positions[rank] = position;
    }
    Ok(())
}
