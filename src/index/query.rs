//! The queries that an index answers.

use std::borrow::Cow;

use super::search::Search;
use super::{Algorithm, Index, Request};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::query::PerQuery;
use crate::query::answer::{self, Listing, Neighbourhoods, Neighbours, Smoothing};

impl Index {
    /// The `k` nearest points within `max_distance`. An unfilled place holds an infinite
    /// distance and [`Index::next_id`].
    #[inline]
    pub fn nearest(
        &self,
        request: Request,
        k: usize,
        max_distance: PerQuery,
        run: &Run,
    ) -> Result<Neighbours> {
        let mut search = Search::new(self, request, run)?;
        answer::check_k(k, self.len(), request.points.is_none())?;
        let mut nearest = match (self.metric.ranking_scale(), max_distance) {
            (Some(scale), PerQuery::Same(f64::INFINITY)) if self.is_tree() => {
                search.nearest_by_shortlist(k, scale, run)?
            }
            _ => answer::nearest(&search, k, max_distance, run)?,
        };
        search.index.name(&mut nearest.ids, run)?;
        Ok(nearest)
    }

    /// Whether [`Index::nearest`] should take no more than a few microseconds.
    #[inline]
    pub fn answers_at_once(&self, request: &Request, k: usize) -> bool {
        let plain = request.mask.is_none() && request.groups.is_none();
        let one_point = request.points.is_some_and(|points| points.len() == 1 && points.dim <= 3);
        plain
            && one_point
            && k <= 32
            && self.options.algorithm == Algorithm::KdTree
            && self.options.leaf_size.is_none()
            && self.metric.space().is_some()
    }

    /// The points whose distance is at most the radius.
    pub fn within(
        &self,
        request: Request,
        radii: PerQuery,
        listing: Listing,
        run: &Run,
    ) -> Result<Neighbourhoods> {
        let search = Search::new(self, request, run)?;
        let mut lists = answer::within(&search, radii, listing, run)?;
        search.index.name(&mut lists.ids, run)?;
        Ok(lists)
    }

    /// How many points [`Index::within`] would list.
    pub fn count(&self, request: Request, radii: PerQuery, run: &Run) -> Result<Vec<usize>> {
        let index = self.for_counting(request.points.map_or(self.len(), Points::len), run)?;
        let mut search = Search::new(&index, request, run)?;
        let counts_itself = search.lets_points_count_themselves();
        let mut counts = answer::count(&search, radii, run)?;
        // In a forged file, a point need not lie within its own bounds.
        counts.iter_mut().for_each(|count| *count = count.saturating_sub(counts_itself.into()));
        Ok(counts)
    }

    /// A filter keeps a count from taking nodes whole, so many queries repay a tree that has no
    /// removed point.
    fn for_counting(&self, queries: usize, run: &Run) -> Result<Cow<'_, Self>> {
        let filtered = self.is_tree() && self.positions() > self.len();
        if filtered && 16 * queries >= self.len() {
            self.compacted(run)
        } else {
            Ok(Cow::Borrowed(self))
        }
    }

    /// For each of the ascending `radii`, the pairs of a query and a point that are within it and
    /// not within the one before. A pair counts as the product of its `weights`, which go by
    /// query and by id.
    pub fn histogram(
        &self,
        queries: Points,
        radii: &[f64],
        weights: [Option<&[f64]>; 2],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let index = self.for_counting(queries.len(), run)?;
        let search = Search::new(&index, Request::of(queries), run)?;
        for (weights, len) in weights.iter().zip([queries.len(), self.next_id as usize]) {
            ensure!(
                weights.is_none_or(|weights| weights.len() == len),
                "weights must have one value for each of the {len} points"
            );
        }
        let stored = weights[1]
            .map(|weights| index.by_position(|segment, row| weights[segment.id(row) as usize]))
            .transpose()?;
        answer::histogram(
            &search,
            radii,
            [weights[0].unwrap_or_default(), stored.as_deref().unwrap_or_default()],
            run,
        )
    }

    /// At each query, the logarithm of the weighted sum of a normalised kernel over all points.
    pub fn log_density(
        &self,
        queries: Points,
        smoothing: Smoothing,
        run: &Run,
    ) -> Result<Vec<f64>> {
        self.metric.require_length("a density")?;
        let search = Search::new(self, Request::of(queries), run)?;
        let weights = match &self.parts[..] {
            [only] => Cow::Borrowed(only.segment.weights.as_deref().unwrap_or_default()),
            _ if self.weights().is_none() => Cow::default(),
            _ => Cow::Owned(self.by_position(super::Segment::weight)?),
        };
        let total = if weights.is_empty() { self.len() as f64 } else { weights.iter().sum() };
        answer::log_density(&search, (smoothing, self.metric.dim()), (&weights, total), run)
    }

    fn by_position(&self, value: impl Fn(&super::Segment, usize) -> f64) -> Result<Vec<f64>> {
        let rows = self
            .parts
            .iter()
            .flat_map(|part| (0..part.segment.len).map(|row| value(&part.segment, row)));
        memory::collect(self.positions(), rows)
    }
}
