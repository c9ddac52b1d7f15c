//! The queries of a large group are answered under a mask.
//!
//! They have to step over most of the points, as if a mask had left those out. But for a mask the
//! other points can be [indexed on their own](super::mask).

use super::{Batch, Index, PointSet, Request};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, spread};
use crate::base::pool::Run;
use crate::query::{Neighbours, PerQuery};
use crate::tuning::index::{FEWEST_QUERIES_OF_A_LARGE_GROUP, LARGE_GROUP_SHARE, SAMPLED_GROUPS};

/// Some queries with their groups, of which a few may be large.
struct Grouped<'a> {
    index: &'a Index,
    request: Request<'a>,
    queries: Points<'a>,
    by_id: &'a [i64],
    by_query: &'a [i64],
    k: usize,
    max_distance: PerQuery<'a>,
}

impl Index {
    /// [`Index::nearest`] for a request that has been checked, or `None` if no group is large.
    pub(super) fn nearest_by_group(
        &self,
        request: Request,
        k: usize,
        max_distance: PerQuery,
        run: &Run,
    ) -> Result<Option<Neighbours>> {
        let Some((by_id, by_query)) = request.groups else { return Ok(None) };
        let large = large_groups(by_id, by_query.unwrap_or(by_id));
        if large.is_empty() || self.is_sparse() {
            return Ok(None);
        }
        let own_points;
        let own_groups;
        let (queries, by_query) = match (request.points, by_query) {
            (Some(PointSet::Dense(queries)), Some(by_query)) => (queries, by_query),
            // A point is in its own group, so it is left out without being told apart.
            (None, None) => {
                own_points = self.data(run)?.into_dense()?;
                own_groups = memory::collect(self.len(), self.ids().map(|id| by_id[id as usize]))?;
                (own_points.points(self.columns()), &own_groups[..])
            }
            _ => return Ok(None),
        };
        max_distance.check("max_distance", queries.len())?;
        let grouped = Grouped { index: self, request, queries, by_id, by_query, k, max_distance };
        grouped.nearest(&large, run).map(Some)
    }
}

/// The groups that hold many of the points, by a sample, and that enough queries are in.
fn large_groups(by_id: &[i64], by_query: &[i64]) -> Vec<i64> {
    let size = SAMPLED_GROUPS.min(by_id.len());
    let mut sample: Vec<i64> = spread(by_id.len(), size).map(|id| by_id[id]).collect();
    sample.sort_unstable();
    let has_enough_queries = |large: &i64| {
        by_query.iter().filter(|&group| group == large).count() >= FEWEST_QUERIES_OF_A_LARGE_GROUP
    };
    sample
        .chunk_by(i64::eq)
        .filter(|members| members.len() as f64 >= LARGE_GROUP_SHARE * size as f64)
        .map(|members| members[0])
        .filter(has_enough_queries)
        .collect()
}

impl Grouped<'_> {
    fn nearest(&self, large: &[i64], run: &Run) -> Result<Neighbours> {
        let mut all = Neighbours::zeroed(self.queries.len(), self.k)?;
        for &group in large {
            let chosen = self.queries_in(|other| other == group)?;
            let mask = self.mask_without(group)?;
            self.answer(
                &chosen,
                Request { mask: Some(&mask), ..Request::default() },
                &mut all,
                run,
            )?;
        }
        let rest = self.queries_in(|group| !large.contains(&group))?;
        let by_query = picked(self.by_query, &rest)?;
        let groups = Some((self.by_id, Some(&by_query[..])));
        self.answer(&rest, Request { groups, ..self.request }, &mut all, run)?;
        Ok(all)
    }

    fn queries_in(&self, is_chosen: impl Fn(i64) -> bool) -> Result<Vec<u32>> {
        let numbers = 0..self.by_query.len() as u32;
        let chosen = numbers.filter(|&query| is_chosen(self.by_query[query as usize]));
        memory::collect(self.by_query.len(), chosen)
    }

    /// The request's mask, less the points of a group.
    fn mask_without(&self, group: i64) -> Result<Vec<u8>> {
        let others = self.by_id.iter().map(|&other| u8::from(other != group));
        let mut mask = memory::collect(self.by_id.len(), others)?;
        for (byte, &kept) in mask.iter_mut().zip(self.request.mask.unwrap_or_default()) {
            *byte &= u8::from(kept != 0);
        }
        Ok(mask)
    }

    /// Writes the answers of the `chosen` queries under the filters of `request`.
    fn answer(
        &self,
        chosen: &[u32],
        request: Request,
        all: &mut Neighbours,
        run: &Run,
    ) -> Result<()> {
        let Self { index, k, .. } = *self;
        let queries = self.queries.select(chosen, run)?;
        let points = Some(queries.points(self.queries.dim).into());
        let radii;
        let max_distance = match self.max_distance {
            PerQuery::Same(radius) => PerQuery::Same(radius),
            PerQuery::Each(each) => {
                radii = picked(each, chosen)?;
                PerQuery::Each(&radii)
            }
        };
        let batch = Batch::new(index, Request { points, ..request }, run)?;
        let found = batch.nearest_ids(k, max_distance, run)?;
        for (at, &query) in chosen.iter().enumerate() {
            let from = at * k..(at + 1) * k;
            let to = query as usize * k;
            all.ids[to..to + k].copy_from_slice(&found.ids[from.clone()]);
            all.distances[to..to + k].copy_from_slice(&found.distances[from]);
        }
        Ok(())
    }
}

fn picked<T: Copy>(by_query: &[T], chosen: &[u32]) -> Result<Vec<T>> {
    memory::collect(chosen.len(), chosen.iter().map(|&query| by_query[query as usize]))
}
