//! Queries about pairs: listing the close ones among an index's own points, and counting those
//! between queries and points.
//!
//! A tree whose metric a norm bounds has a visitor for each. Any other index answers by a search
//! within the radius.

use super::kinds::TreeSearch;
use super::{Batch, Index, Request};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::query::{self, Listing, Neighbourhoods, PerQuery, UNCOUNTED_ENTRIES};
use crate::tree::{PairCounts, Pairs};

impl Index {
    /// Each two ids that are within `radius` of each other, the lower first, end to end.
    pub fn pairs(&self, radius: f64, run: &Run) -> Result<Vec<isize>> {
        PerQuery::Same(radius).check("r", 0)?;
        if !self.has_trees_in_a_norm() {
            return self.pairs_by_search(radius, run);
        }
        let index = self.compacted(run)?;
        let batch = Batch::new(&index, Request::default(), run)?;
        let search = TreeSearch::new(&batch);
        let queries = search.queries_in_trees();
        let list = |most| search.with_forest(|forest| forest.pairs(queries, radius, most, run));

        let mut lists = list(UNCOUNTED_ENTRIES)?;
        if lists.is_none() {
            // A result that is too large for memory is refused before it has filled that.
            let asked = PairCounts { radii: &[radius], query_weights: &[], point_weights: &[] };
            let both_ways = search.count_pairs(asked, run)?[0] as usize;
            // Only an array that is seen to be used is sure to be asked for.
            std::hint::black_box(memory::zeroed::<isize>(both_ways)?);
            lists = list(usize::MAX)?;
        }
        let mut pairs = end_to_end(lists.unwrap_or_default(), run)?;
        index.positions_to_ids(&mut pairs, run)?;
        Ok(pairs)
    }

    fn pairs_by_search(&self, radius: f64, run: &Run) -> Result<Vec<isize>> {
        let Neighbourhoods { offsets, ids, .. } =
            self.within(Request::default(), PerQuery::Same(radius), Listing::default(), run)?;
        let pairs = || {
            self.ids().zip(offsets.windows(2)).flat_map(|(id, ends)| {
                let id = id as isize;
                let later = ids[ends[0]..ends[1]].iter().filter(move |&&other| other > id);
                later.map(move |&other| [id, other])
            })
        };
        Ok(memory::collect(pairs().count(), pairs())?.into_flattened())
    }

    /// For each of the ascending `radii`, the pairs of a query and a point that are within it and
    /// not within the one before.
    ///
    /// A pair counts as the product of its `weights`, which go by query and by id and need a tree.
    /// The sums have the same bits on every call.
    pub fn histogram(
        &self,
        queries: Points,
        radii: &[f64],
        weights: [Option<&[f64]>; 2],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let batch = Batch::new(self, Request::of(queries), run)?;
        PerQuery::Each(radii).check("r", radii.len())?;
        ensure!(radii.is_sorted(), "r must be in ascending order");
        for (weights, len) in weights.iter().zip([queries.len(), self.next_id as usize]) {
            ensure!(
                weights.is_none_or(|weights| weights.len() == len),
                "weights must have one value for each of the {len} points"
            );
        }
        if radii.is_empty() || self.is_empty() {
            return memory::zeroed(radii.len());
        }
        if !self.has_trees_in_a_norm() {
            ensure!(weights == [None; 2], "weights need a tree and a metric that a norm bounds");
            let counts = query::histogram(&batch, radii, run)?;
            return memory::collect(radii.len(), counts.into_iter().map(|count| count as f64));
        }
        let [by_query, by_id] = weights;
        let point_weights = &match by_id {
            Some(by_id) => self.by_position(|segment, row| by_id[segment.id(row) as usize])?,
            None => Vec::new(),
        };
        let asked =
            PairCounts { radii, query_weights: by_query.unwrap_or_default(), point_weights };
        TreeSearch::new(&batch).count_pairs(asked, run)
    }

    fn has_trees_in_a_norm(&self) -> bool {
        self.is_tree() && self.metric.space().is_some() && !self.is_empty()
    }
}

impl TreeSearch<'_> {
    /// [`Index::histogram`] in the trees. An omitted query is in no pair.
    pub(super) fn count_pairs(&self, asked: PairCounts, run: &Run) -> Result<Vec<f64>> {
        let queries = self.queries_in_trees();
        let omitted = self.batch.omitted();
        let len = queries.given.len();
        let searched = (0..len as u32).filter(|query| omitted.binary_search(query).is_err());
        let only = (!omitted.is_empty()).then(|| memory::collect(len, searched)).transpose()?;
        self.with_forest(|forest| forest.count_pairs(queries, only.as_deref(), asked, run))
    }
}

/// Joins lists of pairs into one array, with the lower of each pair first.
fn end_to_end(lists: Vec<Pairs>, run: &Run) -> Result<Vec<isize>> {
    let mut ends = memory::zeroed::<isize>(lists.iter().map(|list| 2 * list.ones.len()).sum())?;
    let mut rest = ends.as_chunks_mut::<2>().0;
    let tasks = lists.into_iter().map(|list| (rest.split_off_mut(..list.ones.len()), list));
    run.for_each(tasks, |(pairs, list)| {
        let found = list.ones.iter().zip(&list.others);
        for (pair, (&one, &other)) in pairs.into_iter().flatten().zip(found) {
            *pair = [one.min(other) as isize, one.max(other) as isize];
        }
        Ok(())
    })?;
    Ok(ends)
}
