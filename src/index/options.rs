//! How an index is to be built.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::ensure;
use crate::metric::{Family, Metric};
use crate::tree::{Shape, Split};
use crate::tuning::tree::LEAF_SIZE;

/// How an index is searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs)]
pub enum Algorithm {
    KdTree,
    BallTree,
    Scan,
}

impl Algorithm {
    /// Whether it takes the metrics of this family. A tree scans those that nothing bounds.
    pub fn accepts(self, family: Family) -> bool {
        self != Self::KdTree || family != Family::Triangle
    }
}

/// What becomes of a row that holds infinity, or a NaN that the metric does not take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NanPolicy {
    /// It is refused.
    #[default]
    Raise,
    /// As a point it uses up its id, as if it had been removed. As a query it finds nothing.
    Omit,
}

/// How to build an index.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IndexOptions {
    /// A tree or the scan. Answers do not depend on it, nor on the next two.
    pub algorithm: Algorithm,
    /// How a tree divides its points.
    pub split: Split,
    /// The most points in a leaf, or `None` for the default.
    pub leaf_size: Option<usize>,
    /// What becomes of rows that are not finite.
    pub nan_policy: NanPolicy,
}

impl IndexOptions {
    /// The fastest index of this kind.
    pub fn of(algorithm: Algorithm) -> Self {
        Self { algorithm, split: Split::Auto, leaf_size: None, nan_policy: NanPolicy::Raise }
    }

    /// The most points in a leaf.
    pub fn leaf_size(&self) -> usize {
        self.leaf_size.unwrap_or(LEAF_SIZE)
    }

    /// The shape of the tree's nodes, or `None` if the points are scanned.
    pub(crate) fn shape(&self, metric: &Metric) -> Option<Shape> {
        match self.algorithm {
            _ if metric.family() == Family::Unstructured => None,
            Algorithm::KdTree => Some(Shape::Box),
            Algorithm::BallTree => Some(Shape::Ball),
            Algorithm::Scan => None,
        }
    }

    pub(crate) fn check(&self, metric: &Metric) -> Result<()> {
        let algorithm = self.algorithm;
        ensure!(self.leaf_size != Some(0), "leaf_size must be at least 1, not 0");
        let split_suits = match self.split {
            Split::Auto => true,
            Split::Median => algorithm == Algorithm::KdTree,
            Split::Pivot => algorithm == Algorithm::BallTree,
        };
        ensure!(
            split_suits,
            "split must be \"auto\", or \"median\" for a KDTree, or \"pivot\" for a BallTree"
        );
        ensure!(
            algorithm.accepts(metric.family()),
            "metric {} is not valid for KDTree; use BallTree or BruteForce",
            metric.name()
        );
        if algorithm != Algorithm::Scan {
            metric.check_for_trees()?;
        }
        ensure!(
            metric.boxsize().is_none() || algorithm == Algorithm::KdTree,
            "boxsize needs a KDTree"
        );
        Ok(())
    }
}
