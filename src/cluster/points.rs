//! Clustering the points of an index.

use super::gather::{AnyGatherer, Gathering};
use super::graph::{Graph, Scope};
use super::{DbscanLabels, DbscanOptions, Edge, Reachability, dbscan, passes, spanning};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::index::{Batch, Index, Request};
use crate::metric::Scale;
use crate::query::{Filter, Neighbours, PerQuery, Searcher};
use crate::tuning::cluster::{LIST_IN_SCAN, LIST_IN_TREE};

impl Index {
    /// Clusters the live points by DBSCAN. Weights and labels are in the order of [`Index::ids`].
    pub fn dbscan(&self, options: DbscanOptions, run: &Run) -> Result<DbscanLabels> {
        self.metric().require_length("DBSCAN")?;
        let index = self.compacted(run)?;
        dbscan::dbscan(&OwnPoints::new(&index, run)?, options, run)
    }

    /// The edges of the minimum spanning tree of the live points, in order. Their ends are places
    /// in [`Index::ids`].
    pub fn spanning_tree(&self, reachability: Reachability, run: &Run) -> Result<Vec<Edge>> {
        self.metric().require_length("a spanning tree")?;
        let index = self.compacted(run)?;
        spanning::spanning_tree(&OwnPoints::new(&index, run)?, reachability, run)
    }
}

/// An index without tombstones, so that query `i` is the point at position `i`.
struct OwnPoints<'a> {
    batch: Batch<'a>,
}

impl<'a> OwnPoints<'a> {
    fn new(index: &'a Index, run: &Run) -> Result<Self> {
        debug_assert_eq!(index.positions(), index.len());
        Ok(Self { batch: Batch::new(index, Request::default(), run)?.including_own() })
    }
}

impl Graph for OwnPoints<'_> {
    fn len(&self) -> usize {
        self.batch.queries()
    }

    fn scale(&self) -> Scale {
        self.batch.scale()
    }

    fn nearest(&self, fewest: usize, run: &Run) -> Result<Option<Neighbours>> {
        let best = if self.batch.index.is_tree() { LIST_IN_TREE } else { LIST_IN_SCAN };
        self.batch.nearest(best.clamp(fewest, self.len()), PerQuery::UNBOUNDED, run).map(Some)
    }

    fn search(&self, scope: Scope, gatherer: AnyGatherer, run: &Run) -> Result<()> {
        let mut filter = Filter::default();
        if let Some(mask) = scope.mask {
            filter = filter.with_mask(mask);
        }
        let mut widened;
        if let Some(groups) = scope.groups {
            widened = memory::zeroed::<i64>(groups.len())?;
            passes::update(&mut widened, run, |point, group| *group = groups[point].into())?;
            filter = filter.with_groups(&widened, &widened);
        }
        self.batch.search_filtered(filter, scope.queries, &Gathering::new(gatherer), run)
    }
}
