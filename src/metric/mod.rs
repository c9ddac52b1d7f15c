//! Metrics: each one's reference distance, and the geometry that rules points out for it.
//!
//! A metric is declared in one file of `families`, and listed in `kind`. The rest of the crate
//! never asks which metric it has, only what that metric has declared (`properties`).
//!
//! | Module | Job |
//! |---|---|
//! | `declaration`, `families`, `kind` | What a metric must declare, the declarations, their list |
//! | `reference`, `measure` | What reference distances share, and measuring stored rows |
//! | `norm`, `geometry` | The three norms in which trees and screens work |
//! | `bound`, `embed`, `factor`, `matrix` | How a norm bounds a metric, in which coordinates |
//! | `domain`, `periodic` | Which coordinates are accepted, and how they wrap around |
//! | `statistics` | The parameters that come from the training data |

// A catch-all arm would give a new metric the behaviour of another without a word.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod bound;
mod declaration;
mod domain;
mod embed;
mod factor;
// A metric that is missing from the list of kinds is dead code.
#[deny(dead_code)]
mod families;
mod geometry;
mod kind;
mod matrix;
mod measure;
mod norm;
mod periodic;
mod properties;
mod reference;
mod statistics;

use std::sync::Arc;

use bound::NormBound;
pub use bound::{RadiusBound, UNDERFLOW};
use declaration::Properties;
pub use declaration::{Arguments, Family, SparseSum, Value};
pub use domain::{Inspector, LARGEST_MAGNITUDE, check_magnitude};
pub use embed::Embedded;
use families::AnyFormula;
pub use families::angular::normalise;
pub use families::boolean::{BitMetric, BitParameters, Counts};
pub use families::callable::Callback;
pub use families::incomplete::{ColumnGap, GowerParameters, MeanOfGaps, NanEuclideanParameters};
pub use families::mahalanobis::MahalanobisParameters;
pub use families::minkowski::{MinkowskiParameters, SeuclideanParameters};
pub use families::sphere::{Sphere, side_by_side};
pub(crate) use geometry::specialised;
pub use geometry::{Geometry, Plain};
pub use kind::MetricKind;
pub use measure::{PreparedQuery, StoredRows};
pub use norm::{Norm, SHARED_ROOT, Scale, Space};
pub use reference::Padded;
pub use statistics::{Moments, Statistic};

use crate::Result;
use crate::base::error::ensure;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::dispatch;

/// The most coordinates that a point may have.
pub const MOST_COLUMNS: usize = 1 << 22;

/// Refuses points of no or too many coordinates.
pub fn check_columns(dim: usize) -> Result<()> {
    ensure!(dim > 0, "X has no columns, and needs at least 1");
    ensure!(dim <= MOST_COLUMNS, "X has {dim} columns, and the limit is {MOST_COLUMNS}");
    Ok(())
}

/// A metric whose parameters have been checked against a number of coordinates.
#[derive(Clone)]
pub struct Metric {
    kind: Arc<MetricKind>,
    dim: usize,
    properties: Properties,
    formula: AnyFormula,
    /// `None` if no norm bounds the metric.
    bound: Option<NormBound>,
    /// For a periodic box, the length of each axis. Open axes and the padding are infinite.
    periods: Vec<f64>,
}

impl Metric {
    /// Checks the parameters of `kind` for points of `dim` coordinates.
    pub fn new(kind: MetricKind, dim: usize) -> Result<Self> {
        Self::build(kind, dim, &Run::new(1))
    }

    /// As [`Metric::new`], as a part of `run`, since factoring a large matrix takes seconds.
    pub fn build(kind: MetricKind, dim: usize, run: &Run) -> Result<Self> {
        check_columns(dim)?;
        let kind = kind.simplified();
        let properties = kind.properties();
        let formula = kind.formula(dim, run)?;
        let bound = formula.bound();
        debug_assert_eq!(bound.is_some(), properties.family.has_norm(), "{}", kind.name());
        Ok(Self { kind: Arc::new(kind), dim, properties, formula, bound, periods: Vec::new() })
    }

    /// The name and the parameters, in their simplest form.
    #[inline]
    pub fn kind(&self) -> &MetricKind {
        &self.kind
    }

    /// The number of coordinates of a point. Packed points have eight in each byte.
    #[inline]
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The reference distance between two points.
    ///
    /// ```
    /// use knnrs::{Metric, MetricKind};
    ///
    /// let metric = Metric::new(MetricKind::Manhattan, 2)?;
    /// assert_eq!(metric.distance(&[1.0, 2.0], &[3.0, 7.0])?, 7.0);
    /// # Ok::<(), knnrs::Error>(())
    /// ```
    pub fn distance(&self, x: &[f64], y: &[f64]) -> Result<f64> {
        let dim = self.dim;
        ensure!(
            x.len() == dim && y.len() == dim,
            "x and y must both have {dim} coordinates, not {} and {}",
            x.len(),
            y.len()
        );
        let run = Run::new(1);
        let x = self.check_and_prepare(x, "x", &run)?;
        let y = self.check_and_prepare(y, "y", &run)?;
        let distance = dispatch!(run.level, simd => self.between(simd, &x, &y, &run));
        run.outcome().map(|()| distance)
    }

    fn check_and_prepare(&self, point: &[f64], name: &'static str, run: &Run) -> Result<Padded> {
        let point = Points::new(point, self.dim);
        Inspector::new(self, point, name, run).inspect_all()?;
        let wrapped = self.wrap(point, run)?;
        let point = wrapped.as_ref().map_or(point, |wrapped| wrapped.points(self.dim));
        let mut prepared = Padded::new(self.dim);
        dispatch!(run.level, simd => self.prepare(simd, point, 0, &mut prepared));
        Ok(prepared)
    }
}
