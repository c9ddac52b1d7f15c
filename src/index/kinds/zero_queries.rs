//! Queries that have no direction, under a metric of angles.
//!
//! Such a query is equally far from every point, so a tree could rule out none of them. It is
//! offered them in the order of their positions instead, as if they were copies.

use super::TreeSearch;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::metric::Padded;
use crate::query::{Collector, Searcher, WholeNode, offer_copies};
use crate::tuning::index::ZERO_QUERIES_PER_TASK;

impl TreeSearch<'_> {
    /// Answers the zero vectors among all queries, or `only` some, and has `search` do the others.
    #[inline]
    pub(super) fn set_zeros_apart<C: Collector>(
        &self,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
        search: impl FnOnce(Option<&[u32]>) -> Result<()>,
    ) -> Result<()> {
        let Some(embedded) = &self.batch.embedded else { return search(only) };
        let metric = self.batch.index.metric();
        let dim = metric.embedded_dim();
        let is_zero = |query: &u32| {
            metric.is_equally_far_from_all(&embedded.coordinates[*query as usize * dim..][..dim])
        };
        let count = only.map_or(self.queries(), <[u32]>::len);
        let asked = || (0..count).map(|at| only.map_or(at as u32, |only| only[at]));
        let zeros = asked().filter(is_zero).count();
        if zeros == 0 {
            return search(only);
        }
        self.offer_all_points(&memory::collect(zeros, asked().filter(is_zero))?, collector, run)?;
        let others = memory::collect(count - zeros, asked().filter(|query| !is_zero(query)))?;
        if others.is_empty() { Ok(()) } else { search(Some(&others)) }
    }

    fn offer_all_points<C: Collector>(
        &self,
        zeros: &[u32],
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        let metric = self.batch.index.metric();
        let origin = Padded::new(metric.dim());
        let distance = dispatch!(run.level, simd => metric.between(simd, &origin, &origin, run));
        let key = self.scale().key(distance);
        let positions = memory::collect(self.positions(), 0..self.positions() as u32)?;
        let all = WholeNode { rows: &positions, base: 0 };
        run.for_each(zeros.chunks(ZERO_QUERIES_PER_TASK), |task| {
            let mut collector = collector.clone();
            dispatch!(run.level, simd => for &query in task {
                collector.begin(query as usize);
                offer_copies(simd, &mut collector, key, all, &self.filter, query as usize);
                collector.finish(simd);
            });
            Ok(())
        })
    }
}
