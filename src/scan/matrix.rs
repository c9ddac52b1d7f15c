//! Searching a matrix of distances that the caller has computed.

use crate::Result;
use crate::base::points::{Float, Points, any_type};
use crate::base::pool::Run;
use crate::base::simd::{LANES, SimdBase, bits, counting, dispatch, first_lanes};
use crate::index::check_rows;
use crate::metric::Scale;
use crate::query::answer::{self, Neighbours, Searcher};
use crate::query::{Collector, Filter, PerQuery, search_each};

struct Matrix<'a> {
    distances: Points<'a>,
    filter: Filter<'a>,
}

/// The `k` smallest entries of each row, by (value, column). They must not be negative.
///
/// `mask` has a byte for each column, and leaves out those where it is 0.
pub fn nearest_in_rows(
    distances: Points,
    k: usize,
    skip_diagonal: bool,
    mask: Option<&[u8]>,
    run: &Run,
) -> Result<Neighbours> {
    check_rows(distances.len().max(distances.dim))?;
    answer::check_k(k, distances.dim, skip_diagonal)?;
    Filter::of_mask(skip_diagonal, mask, distances.dim, |filter| {
        answer::nearest(&Matrix { distances, filter }, k, PerQuery::UNBOUNDED, run)
    })
}

impl Searcher for Matrix<'_> {
    fn queries(&self) -> usize {
        self.distances.len()
    }

    fn positions(&self) -> usize {
        self.distances.dim
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let len = self.positions();
        search_each(
            (self.queries(), only),
            len,
            || collector.clone(),
            run,
            |collector, query| {
                dispatch!(run.level, simd => {
                    collector.begin(query);
                    any_type!(self.distances.values, values => for (part, values) in values[query * len..][..len].chunks(LANES).enumerate() {
                        // Ranking reads the bits of a key, which -0 would upset.
                        let keys = Float::load_padded(simd, values).abs();
                        let wanted = first_lanes(values.len()) & bits(keys.simd_le(collector.limit()));
                        if wanted != 0 {
                            let columns = counting(simd, (part * LANES) as u32);
                            collector.offer(simd, keys, columns, self.filter.of_points(query, columns, wanted));
                            collector.settle(simd);
                        }
                    });
                    collector.finish(simd);
                });
                Ok(())
            },
        )
    }
}
