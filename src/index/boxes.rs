//! The points of a kd-tree inside boxes.
//!
//! A box is put to the usual queries as a radius of 0, within which its points lie.

use super::kinds::TreeSearch;
use super::{Algorithm, Batch, Index, Request};
use crate::base::error::ensure;
use crate::base::points::{Points, Scalar, any_type};
use crate::base::pool::Run;
use crate::metric::Scale;
use crate::query::{self, Collector, Listing, Neighbourhoods, PerQuery, Searcher};
use crate::tree::Corners;
use crate::{Error, Result};

/// Closed boxes, and which points they may be given.
#[derive(Clone, Copy)]
pub struct BoxRequest<'a> {
    /// The lower corner of each box. It may hold infinities.
    pub lower: Points<'a>,
    /// The upper corner of each box. A box with `lower > upper` on some axis is empty.
    pub upper: Points<'a>,
    /// A byte for each id. Points whose byte is 0 are left out.
    pub mask: Option<&'a [u8]>,
}

impl Index {
    /// The points inside each box.
    pub fn within_boxes(&self, request: BoxRequest, run: &Run) -> Result<Neighbourhoods> {
        let search = BoxSearcher::new(self, request, run)?;
        let mut lists = query::within(&search, PerQuery::Same(0.0), Listing::default(), run)?;
        search.batch.index.positions_to_ids(&mut lists.ids, run)?;
        Ok(lists)
    }

    /// How many points [`Index::within_boxes`] would list.
    pub fn count_in_boxes(&self, request: BoxRequest, run: &Run) -> Result<Vec<usize>> {
        query::count(&BoxSearcher::new(self, request, run)?, PerQuery::Same(0.0), run)
    }
}

struct BoxSearcher<'a> {
    /// It has no queries, and serves for its trees and its filter.
    batch: Batch<'a>,
    corners: Corners<'a>,
}

impl<'a> BoxSearcher<'a> {
    fn new(index: &'a Index, request: BoxRequest<'a>, run: &Run) -> Result<Self> {
        let BoxRequest { lower, upper, mask } = request;
        let name = index.metric.name();
        ensure!(index.options.algorithm == Algorithm::KdTree, "boxes need a KDTree");
        ensure!(
            index.is_tree(),
            "this index scans its points under the metric {name}, \
             and has no nodes to search boxes in"
        );
        ensure!(index.metric.boxsize().is_none(), "a periodic tree cannot be searched by boxes");
        ensure!(lower.len() == upper.len(), "lower and upper must have the same shape");
        super::check_rows(lower.len())?;
        check_corners(lower, "lower", index.metric.dim())?;
        check_corners(upper, "upper", index.metric.dim())?;
        let request = Request { mask, ..Request::of(lower.slice(0..0)) };
        Ok(Self { batch: Batch::new(index, request, run)?, corners: Corners { lower, upper } })
    }
}

fn check_corners(corners: Points, argument: &'static str, dim: usize) -> Result<()> {
    ensure!(
        corners.dim == dim,
        "{argument} has {} columns, but the dimension of the index is {dim}",
        corners.dim
    );
    let first_nan = any_type!(corners.values, values => {
        values.iter().position(|&value| value.widened().is_nan())
    });
    let Some(at) = first_nan else { return Ok(()) };
    Err(Error::BadRow {
        argument,
        row: at / dim,
        problem: "contains NaN".into(),
        advice: "; for an open side, use infinity",
    })
}

impl Searcher for BoxSearcher<'_> {
    fn queries(&self) -> usize {
        self.corners.lower.len()
    }

    fn positions(&self) -> usize {
        self.batch.positions()
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let search = TreeSearch::new(&self.batch);
        search.with_forest(|forest| forest.search_boxes(self.corners, only, collector, run))
    }
}
