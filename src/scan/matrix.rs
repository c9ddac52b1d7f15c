//! Searching a matrix of distances that the caller has computed.

use crate::Result;
use crate::base::error::ensure;
use crate::base::points::{Points, Scalar, ScalarType, typed};
use crate::base::pool::Run;
use crate::base::simd::{LANES, Simd, SimdBase, bits, counting, dispatch, first_lanes};
use crate::index::check_rows;
use crate::metric::Scale;
use crate::query::{self, Collector, Filter, Neighbours, PerQuery, Searcher, search_each};

/// Each row is a query, and each column a point.
struct Matrix<'a> {
    distances: Points<'a>,
    filter: Filter<'a>,
}

/// The `k` smallest entries of each row, by (value, column). NaN counts as no entry.
///
/// `mask` has a byte for each column, and leaves out those where it is 0.
pub fn nearest_in_rows(
    distances: Points,
    k: usize,
    skip_diagonal: bool,
    mask: Option<&[u8]>,
    run: &Run,
) -> Result<Neighbours> {
    let columns = distances.dim;
    if distances.scalar_type().is_narrow() {
        let floats = distances.convert(ScalarType::F32, run)?;
        return nearest_in_rows(floats.points(columns), k, skip_diagonal, mask, run);
    }
    check_rows(distances.len().max(columns))?;
    query::check_k(k, columns, skip_diagonal)?;
    let mut filter = Filter::default();
    if skip_diagonal {
        filter = filter.without_own();
    }
    if let Some(mask) = mask {
        ensure!(
            mask.len() == columns,
            "where must have one value for each of the {columns} points, not {}",
            mask.len()
        );
        filter = filter.with_mask(mask);
    }
    query::nearest(&Matrix { distances, filter }, k, PerQuery::UNBOUNDED, run)
}

impl Matrix<'_> {
    #[inline(always)]
    fn answer<S: Simd, T: Scalar>(
        &self,
        simd: S,
        query: usize,
        row: &[T],
        collector: &mut impl Collector,
    ) {
        collector.begin(query);
        for (part, values) in row.chunks(LANES).enumerate() {
            // Adding 0 turns -0, which a key must not be, into 0.
            let keys = T::load_padded(simd, values) + 0.0;
            let wanted = first_lanes(values.len()) & bits(keys.simd_le(collector.limit()));
            if wanted != 0 {
                let columns = counting(simd, (part * LANES) as u32);
                collector.offer(simd, keys, columns, self.filter.of_points(query, columns, wanted));
                collector.settle(simd);
            }
        }
        collector.finish(simd);
    }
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
        let answer = |collector: &mut C, query: usize| {
            let row = self.distances.slice(query..query + 1).values;
            dispatch!(run.level, simd => {
                typed!(row, row => self.answer(simd, query, row, collector));
            });
            Ok(())
        };
        search_each(self.queries(), only, self.positions(), || collector.clone(), run, answer)
    }
}
