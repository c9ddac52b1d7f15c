//! Clustering on distances that the caller has computed.

use super::dbscan::dbscan_of_rows;
use super::gather::AnyGatherer;
use super::graph::{Graph, Scope};
use super::{DbscanLabels, DbscanOptions, Edge, Reachability, spanning};
use crate::Result;
use crate::base::error::ensure;
use crate::base::points::{Points, Scalar, any_type};
use crate::base::pool::{Run, ranges};
use crate::index::check_rows;
use crate::metric::Scale;
use crate::query::Neighbours;
use crate::tuning::cluster::ENTRIES_PER_TASK;

/// A square matrix of distances, none of them negative or NaN.
pub struct DistanceMatrix<'a> {
    entries: Entries<'a>,
}

enum Entries<'a> {
    Dense(Points<'a>),
    /// In CSR form. Two points without an entry are not neighbours at any distance.
    Sparse {
        offsets: &'a [i64],
        columns: &'a [i64],
        values: &'a [f64],
    },
}

impl<'a> DistanceMatrix<'a> {
    /// From a row of distances for each point.
    pub fn dense(rows: Points<'a>) -> Result<Self> {
        check_rows(rows.len())?;
        ensure!(
            rows.len() == rows.dim,
            "a matrix of distances must be square, not {} by {}",
            rows.len(),
            rows.dim
        );
        Ok(Self { entries: Entries::Dense(rows) })
    }

    /// From the arrays of the CSR form.
    pub fn sparse(offsets: &'a [i64], columns: &'a [i64], values: &'a [f64]) -> Result<Self> {
        let len = offsets.len().saturating_sub(1);
        check_rows(len)?;
        ensure!(
            offsets.first() == Some(&0)
                && offsets.is_sorted()
                && offsets[len] as usize <= columns.len().min(values.len())
                && columns.iter().all(|column| (0..len as i64).contains(column)),
            "the arrays of the sparse matrix do not describe a square matrix"
        );
        Ok(Self { entries: Entries::Sparse { offsets, columns, values } })
    }

    /// As [`crate::Index::dbscan`]. Row `i` holds the distances to the neighbours of point `i`.
    pub fn dbscan(&self, options: DbscanOptions, run: &Run) -> Result<DbscanLabels> {
        dbscan_of_rows(self, options, run)
    }

    /// As [`crate::Index::spanning_tree`]. The matrix must be symmetric, and connect all points.
    pub fn spanning_tree(&self, reachability: Reachability, run: &Run) -> Result<Vec<Edge>> {
        spanning::spanning_tree(self, reachability, run)
    }

    pub(super) fn len(&self) -> usize {
        match self.entries {
            Entries::Dense(rows) => rows.len(),
            Entries::Sparse { offsets, .. } => offsets.len() - 1,
        }
    }

    pub(super) fn rows_per_task(&self) -> usize {
        let entries_per_row = match self.entries {
            Entries::Dense(rows) => rows.dim,
            Entries::Sparse { offsets, values, .. } => values.len() / offsets.len(),
        };
        ENTRIES_PER_TASK.div_ceil(entries_per_row + 1)
    }

    /// Calls `visit` with the column and the distance of each entry of a row.
    pub(super) fn for_each_in_row(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        match self.entries {
            Entries::Dense(rows) => any_type!(rows.values, values => {
                for (column, value) in values[row * rows.dim..][..rows.dim].iter().enumerate() {
                    visit(column, value.widened());
                }
            }),
            Entries::Sparse { offsets, columns, values } => {
                for entry in offsets[row] as usize..offsets[row + 1] as usize {
                    visit(columns[entry] as usize, values[entry]);
                }
            }
        }
    }
}

impl Graph for DistanceMatrix<'_> {
    fn len(&self) -> usize {
        self.len()
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn nearest(&self, _fewest: usize, _run: &Run) -> Result<Option<Neighbours>> {
        Ok(None)
    }

    fn search(&self, scope: Scope, gatherer: AnyGatherer, run: &Run) -> Result<()> {
        let count = scope.queries.map_or(self.len(), <[u32]>::len);
        run.plan(count);
        run.for_each(ranges(count, self.rows_per_task()), |places| {
            let mut gatherer = gatherer.clone();
            let gatherer = gatherer.as_dyn();
            for place in places.clone() {
                let query = scope.queries.map_or(place, |queries| queries[place] as usize);
                gatherer.begin(query);
                let mut limit = gatherer.limit();
                self.for_each_in_row(query, |point, distance| {
                    if distance <= limit && scope.allows(query, point) {
                        gatherer.take(distance, point as u32);
                        limit = gatherer.limit();
                    }
                });
                gatherer.finish();
            }
            run.advance(places.len());
            Ok(())
        })
    }
}
