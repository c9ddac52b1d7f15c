//! The metrics by name.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;

/// A distance that the caller computes.
pub trait Callback: Any + Send + Sync {
    /// The distance from a query to a stored point.
    fn distance(&self, query: &[f64], point: &[f64]) -> Result<f64>;
}

/// A metric and its parameters. The manual's page on metrics gives each definition.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
#[expect(missing_docs)]
pub enum MetricKind {
    Euclidean,
    Sqeuclidean,
    Manhattan,
    Chebyshev,
    Minkowski {
        #[serde(with = "maybe_infinite")]
        p: f64,
        w: Option<Vec<f64>>,
    },
    Cosine,
    Correlation,
    Seuclidean {
        variances: Vec<f64>,
    },
    Mahalanobis {
        inverse_covariance: Vec<f64>,
    },
    Haversine,
    GreatCircle,
    Hamming,
    Jaccard,
    Canberra,
    Rogerstanimoto,
    Sokalmichener,
    Sokalsneath,
    /// The caller's own. A file records only that there was one.
    Callable(#[serde(skip)] Option<Arc<dyn Callback>>),
    Braycurtis,
    Dice,
    Russellrao,
    Yule,
    NanEuclidean,
}

/// What is known of a metric, which decides how it can be searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// A norm of the difference.
    Minkowski,
    /// Euclidean after a change of coordinates.
    Embedded,
    /// Only the triangle inequality holds.
    Triangle,
    /// Not even that.
    Unstructured,
}

impl MetricKind {
    /// Every formula that takes no parameter.
    pub const PLAIN: [Self; 19] = [
        Self::Euclidean,
        Self::Sqeuclidean,
        Self::Manhattan,
        Self::Chebyshev,
        Self::Cosine,
        Self::Correlation,
        Self::Haversine,
        Self::GreatCircle,
        Self::Hamming,
        Self::Jaccard,
        Self::Canberra,
        Self::Rogerstanimoto,
        Self::Sokalmichener,
        Self::Sokalsneath,
        Self::Braycurtis,
        Self::Dice,
        Self::Russellrao,
        Self::Yule,
        Self::NanEuclidean,
    ];

    /// The name that scikit-learn or SciPy gives it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Euclidean => "euclidean",
            Self::Sqeuclidean => "sqeuclidean",
            Self::Manhattan => "manhattan",
            Self::Chebyshev => "chebyshev",
            Self::Minkowski { .. } => "minkowski",
            Self::Cosine => "cosine",
            Self::Correlation => "correlation",
            Self::Seuclidean { .. } => "seuclidean",
            Self::Mahalanobis { .. } => "mahalanobis",
            Self::Haversine => "haversine",
            Self::GreatCircle => "great_circle",
            Self::Hamming => "hamming",
            Self::Jaccard => "jaccard",
            Self::Canberra => "canberra",
            Self::Rogerstanimoto => "rogerstanimoto",
            Self::Sokalmichener => "sokalmichener",
            Self::Sokalsneath => "sokalsneath",
            Self::Callable(_) => "pyfunc",
            Self::Braycurtis => "braycurtis",
            Self::Dice => "dice",
            Self::Russellrao => "russellrao",
            Self::Yule => "yule",
            Self::NanEuclidean => "nan_euclidean",
        }
    }

    /// What is known of it.
    #[inline]
    pub fn family(&self) -> Family {
        use MetricKind::*;
        match self {
            Minkowski { p, .. } if *p < 1.0 => Family::Unstructured,
            Euclidean | Sqeuclidean | Manhattan | Chebyshev | Minkowski { .. } => Family::Minkowski,
            Cosine
            | Correlation
            | Seuclidean { .. }
            | Mahalanobis { .. }
            | Haversine
            | GreatCircle => Family::Embedded,
            Hamming | Jaccard | Canberra | Rogerstanimoto | Sokalmichener | Sokalsneath
            | Callable(_) => Family::Triangle,
            Braycurtis | Dice | Russellrao | Yule | NanEuclidean => Family::Unstructured,
        }
    }

    /// `p`, if the distance is the `p`-th root of a weighted sum of `p`-th powers of the gaps.
    #[inline]
    pub(crate) fn power(&self) -> Option<f64> {
        match self {
            Self::Euclidean | Self::Seuclidean { .. } => Some(2.0),
            Self::Manhattan => Some(1.0),
            Self::Chebyshev => Some(f64::INFINITY),
            Self::Minkowski { p, .. } => Some(*p),
            _ => None,
        }
    }

    pub(super) fn simplified(self) -> Self {
        match self {
            Self::Minkowski { p: 1.0, w: None } => Self::Manhattan,
            Self::Minkowski { p: 2.0, w: None } => Self::Euclidean,
            Self::Minkowski { p: f64::INFINITY, w: None } => Self::Chebyshev,
            other => other,
        }
    }
}

/// JSON has no infinity, so `null` stands for it.
mod maybe_infinite {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        value.is_finite().then_some(value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or(f64::INFINITY))
    }
}
