//! An index of dense points.
//!
//! An [`Index`] never changes: adding or removing points gives another, which shares all that it
//! can. It is a short list of static segments, each several times smaller than the one before,
//! and a mark for each removed point.

mod auto;
mod change;
mod gather;
mod mask;
mod outline;
mod pairs;
mod query;
mod search;
mod segment;
mod shortlist;

use std::sync::Arc;

pub use gather::Rows;
pub use outline::{NodeView, Outline, Region, Trace};
pub use search::Request;
pub(crate) use segment::{Ids, Part, Segment, Structure};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::ensure;
use crate::base::points::{Points, Scalars};
use crate::base::pool::Run;
use crate::metric::{Family, Metric};
use crate::tree::{Shape, Split};

/// The most points that an index holds, and the most queries in a call.
pub const MOST_ROWS: usize = (1 << 31) - 256;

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

/// How to build an index. Answers do not depend on it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IndexOptions {
    /// A tree or the scan.
    #[serde(rename = "kind")]
    pub algorithm: Algorithm,
    /// How a tree divides its points.
    pub split: Split,
    /// The most points in a leaf, or `None` for the fastest.
    pub leaf_size: Option<usize>,
}

impl IndexOptions {
    /// The fastest index of this kind.
    pub fn of(algorithm: Algorithm) -> Self {
        Self { algorithm, split: Split::Auto, leaf_size: None }
    }

    /// The most points in a leaf.
    pub fn leaf_size(&self) -> usize {
        self.leaf_size.unwrap_or(crate::tuning::tree::LEAF_SIZE)
    }

    /// The shape of the tree's nodes, or `None` if the points are scanned.
    pub(crate) fn shape(&self, metric: &Metric) -> Option<Shape> {
        match self.algorithm {
            _ if metric.kind().family() == Family::Unstructured => None,
            Algorithm::KdTree => Some(Shape::Box),
            Algorithm::BallTree => Some(Shape::Ball),
            Algorithm::Scan => None,
        }
    }

    pub(crate) fn check(&self, metric: &Metric) -> Result<()> {
        let (formula, kind) = (metric.kind(), self.algorithm);
        ensure!(self.leaf_size != Some(0), "leaf_size must be at least 1, not 0");
        ensure!(
            matches!(
                (self.split, kind),
                (Split::Auto, _)
                    | (Split::Median, Algorithm::KdTree)
                    | (Split::Pivot, Algorithm::BallTree)
            ),
            "split must be \"auto\", or \"median\" for a KDTree, or \"pivot\" for a BallTree"
        );
        let name = formula.name();
        ensure!(
            kind.accepts(formula.family()),
            "metric {name} is not valid for KDTree; use BallTree or BruteForce"
        );
        if kind != Algorithm::Scan {
            metric.check_for_trees()?;
        }
        ensure!(metric.boxsize().is_none() || kind == Algorithm::KdTree, "boxsize needs a KDTree");
        Ok(())
    }
}

/// Points with ids, ready to be searched. Cloning it copies no point.
#[derive(Clone)]
pub struct Index {
    pub(crate) metric: Arc<Metric>,
    pub(crate) options: IndexOptions,
    /// In the order of their ids. Each has a live point.
    pub(crate) parts: Vec<Part>,
    pub(crate) next_id: i64,
    /// Whether the index has been given a point that needs `f64`.
    pub(crate) wide: bool,
}

impl Index {
    /// Copies and indexes `points`, whose ids are their row numbers. Densities use the `weights`.
    pub fn build(
        points: Points,
        weights: Option<&[f64]>,
        metric: Metric,
        options: IndexOptions,
        run: &Run,
    ) -> Result<Self> {
        ensure!(!points.is_empty(), "X has no rows, and needs at least 1");
        options.check(&metric)?;
        let wide = matches!(points.values, Scalars::F64(_));
        Self { metric: Arc::new(metric), options, parts: Vec::new(), next_id: 0, wide }
            .with(points, weights, run)
    }

    /// The same kd-tree under another Minkowski `p`, for which its boxes serve as well.
    pub fn with_power(&self, p: f64) -> Result<Self> {
        let plain = self.metric.kind().family() == Family::Minkowski && !self.metric.moves_points();
        ensure!(
            plain && self.options.algorithm == Algorithm::KdTree,
            "p can change only in a Minkowski KDTree without weights"
        );
        let metric = self.metric.with_power(p)?;
        self.options.check(&metric)?;
        Ok(Self { metric: Arc::new(metric), ..self.clone() })
    }

    /// The metric.
    #[inline]
    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    /// How it was built.
    pub fn options(&self) -> IndexOptions {
        self.options
    }

    /// The number of live points.
    #[inline]
    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.live).sum()
    }

    /// Whether every point has been removed.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The id that the next point will get. It also marks an unfilled place in an answer.
    pub fn next_id(&self) -> i64 {
        self.next_id
    }

    /// The memory that its arrays take, mapped ones included.
    pub fn bytes(&self) -> usize {
        self.parts.iter().map(Part::bytes).sum()
    }

    #[inline]
    fn is_tree(&self) -> bool {
        self.options.shape(&self.metric).is_some()
    }

    /// The number of stored points, removed ones included.
    #[inline]
    fn positions(&self) -> usize {
        self.parts.iter().map(|part| part.segment.len).sum()
    }

    /// The part that holds a position, and the row in it.
    #[inline]
    fn locate(&self, mut position: usize) -> Option<(&Part, usize)> {
        for part in &self.parts {
            match position.checked_sub(part.segment.len) {
                Some(rest) => position = rest,
                None => return Some((part, position)),
            }
        }
        None
    }

    /// The number of the part that holds a live id, and the row in it.
    fn find(&self, id: i64) -> Result<(usize, usize)> {
        let mut parts = self.parts.iter().enumerate();
        let live_row = |part: &Part| part.segment.row_of(id).filter(|&row| part.is_live(row));
        parts
            .find_map(|(number, part)| Some((number, live_row(part)?)))
            .ok_or(crate::Error::UnknownId(id))
    }

    /// Turns the positions of an answer into ids.
    #[inline]
    fn name(&self, positions: &mut [isize], run: &Run) -> Result<()> {
        // Ids ascend and lie under the next one, so if none has gone they are the positions.
        if self.positions() as i64 == self.next_id {
            return Ok(());
        }
        run.for_each(positions.chunks_mut(1 << 16), |positions| {
            for position in positions {
                *position = self
                    .locate(*position as usize)
                    .map_or(self.next_id, |(part, row)| part.segment.id(row))
                    as isize;
            }
            Ok(())
        })
    }

    #[inline]
    fn check_columns(&self, points: Points) -> Result<()> {
        let (given, stored) = (points.dim, self.metric.dim());
        ensure!(
            given == stored,
            "X has {given} columns, but the dimension of the index is {stored}"
        );
        check_rows(points.len())
    }
}

/// Refuses more rows than positions can number.
#[inline]
pub fn check_rows(rows: usize) -> Result<()> {
    ensure!(rows <= MOST_ROWS, "X would make {rows} rows, and the limit is {MOST_ROWS}");
    Ok(())
}
