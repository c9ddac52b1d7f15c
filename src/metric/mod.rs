//! Metrics: each one's reference distance, and the geometry that rules points out for it.

mod domain;
mod embed;
mod factor;
mod geometry;
mod kind;
mod measure;
mod moments;
mod norm;
mod reference;
mod sphere;
mod unbounded;

pub use domain::{Inspector, LARGEST_MAGNITUDE, check_magnitude};
pub use embed::{Embedded, RadiusBound, UNDERFLOW};
use factor::Factor;
pub(crate) use geometry::specialised;
pub use geometry::{Geometry, Plain};
pub use kind::{Callback, Family, MetricKind};
pub use moments::Moments;
pub use norm::{Norm, SHARED_ROOT, Scale, Space};
use reference::SMALLEST_SUM;
pub use reference::{Padded, normalise};
pub use sphere::side_by_side;

use crate::base::error::ensure;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{LANES, dispatch};
use crate::{Error, Result};

/// The most coordinates that a point may have.
pub const MOST_COLUMNS: usize = 1 << 22;

/// Refuses points of no or too many coordinates.
pub fn check_columns(dim: usize) -> Result<()> {
    ensure!(dim > 0, "X has no columns, and needs at least 1");
    ensure!(dim <= MOST_COLUMNS, "X has {dim} columns, and the limit is {MOST_COLUMNS}");
    Ok(())
}

/// A formula that has been checked against a number of coordinates.
#[derive(Clone)]
pub struct Metric {
    kind: MetricKind,
    dim: usize,
    /// For a periodic box, the length of each axis. Open axes and the padding are infinite.
    periods: Vec<f64>,
    /// What each axis's term is multiplied by, padded with zeros. Empty without weights.
    weights: Vec<f64>,
    /// A smaller sum of weighted powers may have lost digits to underflow.
    smallest_sum: f64,
    /// The linear map after which the metric is a plain norm, if it needs one.
    factor: Option<Factor>,
}

impl Metric {
    /// Checks the parameters of `kind` for points of `dim` coordinates.
    pub fn new(kind: MetricKind, dim: usize) -> Result<Self> {
        check_columns(dim)?;
        let kind = kind.simplified();
        let mut metric = Self {
            kind,
            dim,
            periods: vec![],
            weights: vec![],
            smallest_sum: SMALLEST_SUM,
            factor: None,
        };
        let one_each = |name: &str, values: &[f64]| -> Result<()> {
            let len = values.len();
            ensure!(
                len == dim,
                "{name} must have one value for each of the {dim} columns, not {len}"
            );
            Ok(())
        };
        match &metric.kind {
            MetricKind::Minkowski { p, w } => {
                ensure!(*p > 0.0, "p must be greater than 0, not {p:?}");
                if let Some(w) = w {
                    one_each("w", w)?;
                    ensure!(
                        w.iter().all(|w| (0.0..=LARGEST_MAGNITUDE).contains(w)),
                        "w must be finite and cannot contain negative weights"
                    );
                    metric.weights.clone_from(w);
                }
            }
            MetricKind::Seuclidean { variances } => {
                one_each("V", variances)?;
                if let Some(column) = variances.iter().position(|v| !(v.is_normal() && *v > 0.0)) {
                    let variance = variances[column];
                    return Err(Error::Invalid(format!(
                        "V must be positive and finite, but column {column} has variance {variance:?}"
                    )));
                }
                metric.weights = variances.iter().map(|variance| 1.0 / variance).collect();
            }
            MetricKind::Mahalanobis { inverse_covariance } => {
                metric.factor = Some(Factor::cholesky(inverse_covariance, dim)?);
            }
            MetricKind::Haversine | MetricKind::GreatCircle => {
                let name = metric.kind.name();
                ensure!(
                    dim == 2,
                    "{name} is only valid in 2 dimensions, latitude and longitude, but X has {dim} columns"
                );
            }
            _ => {}
        }
        if let (Some(p), false) = (metric.kind.power(), metric.weights.is_empty()) {
            metric.smallest_sum *= metric.weights.iter().copied().fold(1.0, f64::max);
            metric.weights.resize(dim.next_multiple_of(LANES), 0.0);
            let root = |&w: &f64| if w == 0.0 { 0.0 } else { libm::pow(w, 1.0 / p) };
            metric.factor = Some(Factor::Diagonal(metric.weights.iter().map(root).collect()));
        }
        Ok(metric)
    }

    /// Makes the axes wrap around at these lengths. A length of 0 or infinity leaves one open.
    pub fn periodic(mut self, lengths: &[f64]) -> Result<Self> {
        let (dim, name) = (self.dim, self.kind.name());
        let plain = self.kind.family() == Family::Minkowski && self.factor.is_none();
        ensure!(plain, "boxsize needs a Minkowski metric without weights, not {name}");
        ensure!(
            lengths.len() == dim,
            "boxsize must be a number or one for each of the {dim} columns"
        );
        let open = |length: f64| length == 0.0 || length == f64::INFINITY;
        ensure!(
            lengths.iter().all(|&l| open(l) || (1e-100..=LARGEST_MAGNITUDE).contains(&l)),
            "boxsize must be from 1e-100 to 1e150, or 0 or inf for an open axis"
        );
        self.periods = lengths.iter().map(|&l| if open(l) { f64::INFINITY } else { l }).collect();
        self.periods.resize(dim.next_multiple_of(LANES), f64::INFINITY);
        Ok(self)
    }

    /// The kind, in its simplest form.
    #[inline]
    pub fn kind(&self) -> &MetricKind {
        &self.kind
    }

    /// The number of coordinates of a point.
    #[inline]
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The length of each axis of a periodic box, infinite where it is open.
    #[inline]
    pub fn boxsize(&self) -> Option<&[f64]> {
        self.periods.get(..self.dim)
    }

    /// The reference distance between two points.
    ///
    /// ```
    /// use knnrs::{MetricKind, Metric};
    ///
    /// let metric = Metric::new(MetricKind::Manhattan, 2)?;
    /// assert_eq!(metric.distance(&[1.0, 2.0], &[3.0, 7.0])?, 7.0);
    /// # Ok::<(), knnrs::Error>(())
    /// ```
    pub fn distance(&self, x: &[f64], y: &[f64]) -> Result<f64> {
        let (dim, run) = (self.dim, Run::new(1));
        ensure!(
            x.len() == dim && y.len() == dim,
            "x and y must both have {dim} coordinates, not {} and {}",
            x.len(),
            y.len()
        );
        let [x, y] = [("x", x), ("y", y)].map(|(name, point)| -> Result<Padded> {
            let point = Points::new(point, dim);
            Inspector::new(self, point, name, &run).inspect_all()?;
            let wrapped = self.wrap(point, &run)?;
            let point = wrapped.as_ref().map_or(point, |wrapped| wrapped.points(dim));
            let mut prepared = Padded::new(dim);
            dispatch!(run.level, simd => self.prepare(simd, point, 0, &mut prepared));
            Ok(prepared)
        });
        let (x, y) = (x?, y?);
        let distance = dispatch!(run.level, simd => self.between(simd, &x, &y, &run));
        run.outcome().map(|()| distance)
    }
}
