//! A sparse scan that is searched on its own, outside an index.

use super::{SparseRows, SparseScan, SparseSearch, SparseSegment};
use crate::Result;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::metric::{MOST_COLUMNS, Metric, MetricKind, Scale};
use crate::query::{
    self, Collector, Filter, Listing, Neighbourhoods, Neighbours, PerQuery, Searcher,
};

/// An index of sparse points. It gives the bits that an index of the dense points gives.
pub struct LoneScan {
    metric: Metric,
    scan: SparseScan,
}

impl LoneScan {
    /// The metrics that it takes.
    pub const METRICS: [MetricKind; 4] =
        [MetricKind::Euclidean, MetricKind::Sqeuclidean, MetricKind::Manhattan, MetricKind::Cosine];

    /// Indexes `rows`.
    pub fn build(rows: SparseRows, kind: MetricKind, run: &Run) -> Result<Self> {
        ensure!(!rows.is_empty(), "X has no rows, and needs at least 1");
        let metric = Metric::new(kind, rows.dim().min(MOST_COLUMNS))?;
        Ok(Self { scan: SparseScan::build(rows, &metric, run)?, metric })
    }

    /// The number of points.
    #[expect(clippy::len_without_is_empty, reason = "it is never empty")]
    pub fn len(&self) -> usize {
        self.scan.rows().len()
    }

    /// As [`crate::Index::nearest`]. `None` stands for the stored points.
    pub fn nearest(
        &self,
        queries: Option<SparseRows>,
        k: usize,
        mask: Option<&[u8]>,
        run: &Run,
    ) -> Result<Neighbours> {
        query::check_k(k, self.len(), queries.is_none())?;
        query::nearest(&self.batch(queries.as_ref(), mask)?, k, PerQuery::UNBOUNDED, run)
    }

    /// As [`crate::Index::within`].
    pub fn within(
        &self,
        queries: Option<SparseRows>,
        (radii, listing): (PerQuery, Listing),
        mask: Option<&[u8]>,
        run: &Run,
    ) -> Result<Neighbourhoods> {
        query::within(&self.batch(queries.as_ref(), mask)?, radii, listing, run)
    }

    fn batch<'a>(
        &'a self,
        queries: Option<&'a SparseRows>,
        mask: Option<&'a [u8]>,
    ) -> Result<Batch<'a>> {
        let mut filter = Filter::default();
        if queries.is_none() {
            filter = filter.without_own();
        }
        if let Some(mask) = mask {
            ensure!(mask.len() == self.len(), "where must have one value for each point");
            filter = filter.with_mask(mask);
        }
        let queries = queries.unwrap_or(self.scan.rows());
        let dim = self.scan.rows().dim();
        ensure!(queries.dim() == dim, "X has {} columns, but the index has {dim}", queries.dim());
        Ok(Batch { index: self, queries, filter })
    }
}

struct Batch<'a> {
    index: &'a LoneScan,
    queries: &'a SparseRows,
    filter: Filter<'a>,
}

impl Searcher for Batch<'_> {
    fn queries(&self) -> usize {
        self.queries.len()
    }

    fn positions(&self) -> usize {
        self.index.len()
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let segments = &[SparseSegment { scan: &self.index.scan, base: 0 }];
        let search = SparseSearch { segments, metric: &self.index.metric, filter: self.filter };
        search.search(self.queries, only, collector, run)
    }
}
