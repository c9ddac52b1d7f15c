//! The queries that an index answers.
//!
//! Each makes a [`Batch`], hands it to its function in [`crate::query`], and turns the positions
//! of the answer into ids.

use super::{Algorithm, Batch, Index, PointSet, Request};
use crate::Result;
use crate::base::pool::Run;
use crate::query::{self, Listing, Neighbourhoods, Neighbours, PerQuery};
use crate::tuning::index::{MOST_COLUMNS_AT_ONCE, MOST_NEIGHBOURS_AT_ONCE};

impl Batch<'_> {
    /// The positions of the `k` nearest points within `max_distance`, by the quickest way.
    #[inline]
    pub fn nearest(&self, k: usize, max_distance: PerQuery, run: &Run) -> Result<Neighbours> {
        let has_trees = self.index.is_tree() && !self.index.is_empty();
        match (self.index.metric.ranking_scale(), max_distance) {
            (Some(scale), PerQuery::Same(f64::INFINITY)) if has_trees => {
                self.nearest_by_shortlist(k, scale, run)
            }
            _ => query::nearest(self, k, max_distance, run),
        }
    }

    /// As [`Batch::nearest`], with ids in the place of positions.
    #[inline]
    pub(super) fn nearest_ids(
        &self,
        k: usize,
        max_distance: PerQuery,
        run: &Run,
    ) -> Result<Neighbours> {
        let mut nearest = self.nearest(k, max_distance, run)?;
        self.index.positions_to_ids(&mut nearest.ids, run)?;
        Ok(nearest)
    }
}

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
        let batch = Batch::new(self, request, run)?;
        query::check_k(k, self.len(), request.points.is_none())?;
        match self.nearest_by_group(request, k, max_distance, run)? {
            Some(nearest) => Ok(nearest),
            None => batch.nearest_ids(k, max_distance, run),
        }
    }

    /// Whether [`Index::nearest`] should take no more than a few microseconds.
    #[inline]
    pub fn answers_at_once(&self, request: &Request, k: usize) -> bool {
        let Some(PointSet::Dense(queries)) = request.points else { return false };
        let unfiltered = request.mask.is_none() && request.groups.is_none();
        let small = queries.dim <= MOST_COLUMNS_AT_ONCE && k <= MOST_NEIGHBOURS_AT_ONCE;
        let usual_kd_tree = self.options.algorithm == Algorithm::KdTree
            && self.options.leaf_size.is_none()
            && self.metric.space().is_some();
        queries.len() == 1 && unfiltered && small && usual_kd_tree
    }

    /// The points whose distance is at most the radius.
    pub fn within(
        &self,
        request: Request,
        radii: PerQuery,
        listing: Listing,
        run: &Run,
    ) -> Result<Neighbourhoods> {
        let batch = Batch::new(self, request, run)?;
        let mut lists = query::within(&batch, radii, listing, run)?;
        batch.index.positions_to_ids(&mut lists.ids, run)?;
        Ok(lists)
    }

    /// How many points [`Index::within`] would list.
    pub fn count(&self, request: Request, radii: PerQuery, run: &Run) -> Result<Vec<usize>> {
        let mut batch = Batch::new(self, request, run)?;
        let counts_itself = batch.let_points_count_themselves();
        let mut counts = query::count(&batch, radii, run)?;
        if counts_itself {
            for count in &mut counts {
                // A negative radius does not even hold the point itself.
                *count = count.saturating_sub(1);
            }
        }
        Ok(counts)
    }
}
