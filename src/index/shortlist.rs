//! The k nearest under a metric that a tree's norm ranks alike, but for rounding.
//!
//! The tree lists the k + 1 nearest in its own coordinates, at the speed of an exact norm, and
//! the first k are measured. If the runner-up is beyond the reach of the farthest of those, so is
//! every other point, and the list is the answer. Any other query is searched again with care.

use super::kinds::TreeSearch;
use super::{Batch, TreeSegment};
use crate::Result;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Select, Simd, SimdBase, dispatch, mask};
use crate::metric::{Padded, Scale, side_by_side};
use crate::query::{self, Neighbours, PerQuery, Searcher};

/// The answers of some consecutive queries, and the points that positions stand for.
struct Task<'a> {
    first: usize,
    k: usize,
    positions: &'a mut [isize],
    distances: &'a mut [f64],
    /// The points of each part, as they were given.
    parts: &'a [Points<'a>],
}

impl Batch<'_> {
    /// The `k` nearest, from a search on keys of this `scale`.
    pub fn nearest_by_shortlist(&self, k: usize, scale: Scale, run: &Run) -> Result<Neighbours> {
        let search = TreeSearch { exact_scale: Some(scale), ..TreeSearch::new(self) };
        let shortlists = query::nearest(&search, k + 1, PerQuery::UNBOUNDED, run)?;

        let metric = self.index.metric();
        let mut nearest = Neighbours::zeroed(self.queries(), k)?;
        let trees = self.index.segments.iter().map(TreeSegment::of);
        let parts: Vec<_> = trees.filter_map(|tree| tree.given_points(metric)).collect();
        let (queries, radius_bound) = (search.queries_in_trees(), search.radius_bound());
        let step = ((1 << 13) / (k * metric.dim())).max(1);
        let answers = nearest.ids.chunks_mut(step * k).zip(nearest.distances.chunks_mut(step * k));
        let doubtful = run.map(answers.enumerate(), |(number, (positions, distances))| {
            let first = number * step;
            let listed = shortlists.ids[first * (k + 1)..].chunks_exact(k + 1);
            positions
                .chunks_exact_mut(k)
                .zip(listed)
                .for_each(|(to, from)| to.copy_from_slice(&from[..k]));
            let mut task = Task { first, k, positions, distances, parts: &parts };
            dispatch!(run.level, simd => task.measure(simd, self, run));
            task.sort();
            let in_doubt = |&(query, distances): &(usize, &[f64])| {
                let runner_up = shortlists.distances[query * (k + 1) + k];
                runner_up <= radius_bound.with_error(queries.errors[query]).reach(distances[k - 1])
                    && runner_up.is_finite()
            };
            let lists = (first..).zip(task.distances.chunks_exact(k));
            Ok(lists.filter(in_doubt).map(|(query, _)| query as u32).collect::<Vec<_>>())
        })?;
        drop(shortlists);
        let table = nearest.table(self, k, PerQuery::UNBOUNDED);
        let mut again = doubtful.concat();
        again.extend(self.omitted());
        self.search_nearest(Some(&again), &table, run)?;
        Ok(nearest)
    }
}

/// The points that hold a position, and its row. `None` for an unfilled place.
#[inline(always)]
fn locate<'a>(parts: &[Points<'a>], position: isize) -> Option<(Points<'a>, usize)> {
    let mut row = position as usize;
    for &points in parts {
        match row.checked_sub(points.len()) {
            Some(rest) => row = rest,
            None => return Some((points, row)),
        }
    }
    None
}

impl Task<'_> {
    #[inline(always)]
    fn measure<S: Simd>(&mut self, simd: S, batch: &Batch, run: &Run) {
        let (metric, queries, k) = (batch.index.metric(), batch.points(), self.k);
        let entries = |at: usize| locate(self.parts, *self.positions.get(at)?);
        if let Some(sphere) = metric.sphere() {
            let mut owners = (self.first..).flat_map(|query| std::iter::repeat_n(query, k));
            for (part, distances) in self.distances.chunks_mut(LANES).enumerate() {
                let (mut from, mut to, mut filled) = ([[0.0; 2]; LANES], [[0.0; 2]; LANES], 0);
                for (lane, query) in (0..distances.len()).zip(&mut owners) {
                    if let Some((points, row)) = entries(part * LANES + lane) {
                        (from[lane], to[lane]) = (queries.place(query), points.place(row));
                        filled |= 1 << lane;
                    }
                }
                let measured = sphere.between(side_by_side(simd, from), side_by_side(simd, to));
                let measured =
                    mask(simd, filled).select(measured, F64s::splat(simd, f64::INFINITY));
                distances.iter_mut().zip(measured.to_array()).for_each(|(to, from)| *to = from);
            }
            return;
        }
        let (mut query, mut point) = (Padded::new(metric.dim()), Padded::new(metric.dim()));
        for (number, distances) in self.distances.chunks_exact_mut(k).enumerate() {
            metric.prepare(simd, queries, self.first + number, &mut query);
            for (at, distance) in (number * k..).zip(distances) {
                entries(at + LANES).inspect(|(points, row)| points.prefetch(*row));
                *distance = f64::INFINITY;
                if let Some((points, row)) = entries(at) {
                    metric.prepare(simd, points, row, &mut point);
                    *distance = metric.between(simd, &query, &point, run);
                }
            }
        }
    }

    /// Puts each list in order, which most already are.
    fn sort(&mut self) {
        let lists =
            self.distances.chunks_exact_mut(self.k).zip(self.positions.chunks_exact_mut(self.k));
        for (distances, positions) in
            lists.filter(|(distances, _)| !distances.is_sorted_by(|a, b| a < b))
        {
            let mut entries: Vec<_> =
                distances.iter().map(|d| d.to_bits()).zip(positions.iter().copied()).collect();
            entries.sort_unstable();
            for (rank, (distance, position)) in entries.into_iter().enumerate() {
                (distances[rank], positions[rank]) = (f64::from_bits(distance), position);
            }
        }
    }
}
