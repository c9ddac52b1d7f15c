//! Building an index from the arguments that the constructors share.

use pyo3::prelude::*;

use super::Object;
use super::arguments::{self, one_each};
use super::call::Call;
use super::coordinates::{Coordinates, Missing};
use super::index::Index;
use super::metrics::{GivenMetric, Params};
use super::pickles::State;
use super::sparse::GivenPoints;
use crate::base::error::ensure;
use crate::{Algorithm, IndexOptions, NanPolicy, PointSet};

/// An index that is already built, which a constructor takes in place of `X`.
///
/// Only `__new__` can make an object of a user's subclass, so copies go through it.
#[pyclass(frozen, module = "knnrs._knnrs")]
pub struct Prebuilt(pub Index);

/// The arguments of a build that are still Python objects.
pub struct BuildArguments<'a, 'py> {
    pub X: &'a Object<'py>,
    pub metric: Option<&'a Object<'py>>,
    pub metric_params: Option<&'a Params<'py>>,
    pub sample_weight: Option<&'a Object<'py>>,
    pub boxsize: Option<&'a Object<'py>>,
    pub n_jobs: Option<isize>,
}

/// Who chooses between the trees and the scan.
#[derive(Clone, Copy)]
pub enum Choice {
    /// The caller, in the options.
    AsGiven,
    /// The core, for queries of about `k` neighbours.
    Fastest { k: usize },
}

impl BuildArguments<'_, '_> {
    pub fn build(self, mut options: IndexOptions, choice: Choice) -> PyResult<Index> {
        let py = self.X.py();
        if let Ok(prebuilt) = self.X.cast_exact::<Prebuilt>() {
            let Prebuilt(index) = prebuilt.get();
            return Ok(index.sibling(py, index.snapshot(), index.n_jobs));
        }
        if let Some(state) = State::from_argument(self.X)? {
            let index = state.restore()?;
            let is_ours = index.snapshot().options().algorithm == options.algorithm;
            ensure!(is_ours, "X is the pickled state of another class of index");
            return Ok(index);
        }
        let given = GivenMetric::new(py, self.metric, self.metric_params)?;
        let missing = Missing::under(options.nan_policy, given.takes_nan());
        let call = Call::new(py, "build", self.n_jobs);
        let takes_sparse = options.algorithm == Algorithm::Scan;
        let matrix = GivenPoints::matrix(self.X, missing, takes_sparse, call)?;
        let points = matrix.point_set();
        let mut metric = match points {
            PointSet::Dense(points) => given.for_points(call, points, options.nan_policy)?,
            PointSet::Sparse(rows) => {
                ensure!(
                    options.nan_policy == NanPolicy::Raise,
                    "nan_policy must be \"raise\" for sparse input"
                );
                given.for_sparse_points(rows.dim())?
            }
        };
        ensure!(
            !(metric.is_packed() && matches!(matrix, GivenPoints::Dense(Coordinates::Bool(_)))),
            "with packed=True, X must hold bytes, not booleans; pass np.packbits(X, axis=1)"
        );
        if let Some(boxsize) = self.boxsize {
            let lengths = arguments::boxsize(boxsize, metric.dim())?;
            metric = metric.periodic(&lengths)?;
        }
        let weights = one_each(self.sample_weight, "sample_weight", points.len())?;

        let index = call.under(&metric).run(|run| {
            if let (Choice::Fastest { k }, PointSet::Dense(points)) = (choice, points) {
                options.algorithm = Algorithm::fastest(points, &metric, k, run);
            }
            crate::Index::build(points, weights.as_deref(), metric, options, run)
        })?;
        Index::new(py, index, self.n_jobs)
    }
}
