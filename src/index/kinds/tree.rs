//! Segments that are kd-trees or ball trees.

use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::Structure;
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, ScalarType, Store, fill_rows, typed};
use crate::base::pool::Run;
use crate::index::gather::{Choice, SegmentRows};
use crate::index::{Batch, Index, Segment};
use crate::metric::{Embedded, Inspector, Metric, RadiusBound, Scale};
use crate::query::{Collector, Filter, Nearest, Searcher, Table};
use crate::tree::{
    BuildOptions, Forest, Input, Keys, Outliers, Queries, Shape, Trail, Tree, TreeView,
};
use crate::tuning::index::SMALL_READ;

/// A tree, and what its index needs beside it.
pub struct TreeSegment {
    pub tree: Tree,
    /// The points by row, unless the columns of the tree hold them as they were given.
    pub given: Option<Store>,
    /// The largest rounding error of an embedded point.
    pub error: f64,
    /// Whether some coordinate is so small that squares may underflow.
    pub tiny: bool,
    /// The points whose errors are too large for every limit to allow for, if there are any.
    pub outliers: Option<Outliers>,
}

impl TreeSegment {
    /// Checks, copies and indexes `points`.
    pub fn build(index: &Index, shape: Shape, points: Points, run: &Run) -> Result<Self> {
        let metric = index.metric();
        let inspector = Inspector::new(metric, points, "X", run);
        let inspect = |rows| inspector.inspect(rows);
        let store = Self::keeps_given(metric).then(|| points.copy(&inspect, run)).transpose()?;
        let given = store.as_ref().map(|store| store.points(points.dim));

        let mut searched = given.unwrap_or(points);
        let mut error = 0.0;
        let embedded;
        if metric.moves_points() {
            embedded = metric.embed_all(searched, "X", run)?;
            error = embedded.errors.iter().copied().fold(0.0, f64::max);
            searched = Points::new(&embedded.coordinates, metric.embedded_dim());
        }
        let inspect = |rows| if given.is_none() { inspect(rows) } else { Ok(()) };
        let input = Input { points: searched, inspect: &inspect, given };
        let options = BuildOptions {
            shape,
            split: index.options.split,
            leaf_size: index.options.leaf_size(),
        };
        let tree = Tree::build(input, metric, options, run)?;
        let tiny = inspector.saw_tiny();
        Self { tree, given: store, error, tiny, outliers: None }.with_outliers(metric, run)
    }

    /// Finds the outliers, which files do not hold.
    pub fn with_outliers(mut self, metric: &Metric, run: &Run) -> Result<Self> {
        if let Some(given) = self.given_points(metric) {
            self.outliers = Outliers::find(&self.tree, given, self.error, metric, run)?;
        }
        Ok(self)
    }

    /// The largest rounding error of a point that is no outlier.
    #[inline]
    fn common_error(&self) -> f64 {
        self.outliers.as_ref().map_or(self.error, |outliers| outliers.common_error)
    }

    /// Whether [`TreeSegment::given`] is there.
    pub fn keeps_given(metric: &Metric) -> bool {
        metric.moves_points() || metric.space().is_none()
    }

    /// The tree of a segment, whose index must be one of trees.
    #[inline]
    pub fn of(segment: &Segment) -> &Self {
        let Structure::Tree(tree) = &*segment.structure else {
            unreachable!("the segments of an index are of one kind")
        };
        tree
    }

    /// [`TreeSegment::given`], as points under `metric`.
    #[inline]
    pub fn given_points(&self, metric: &Metric) -> Option<Points<'_>> {
        self.given.as_ref().map(|given| given.points(metric.dim()))
    }

    pub fn bytes(&self) -> usize {
        self.tree.bytes()
            + self.outliers.as_ref().map_or(0, Outliers::bytes)
            + self.given.as_ref().map_or(0, |given| given.bytes().len())
    }
}

/// Where the points of a tree can be read by row.
enum RowSource<'a> {
    Given(Points<'a>),
    /// The columns of the tree, and the slot of each row.
    Columns(&'a Tree, Arc<Vec<u32>>),
}

impl<'a> RowSource<'a> {
    fn new(part: &SegmentRows<'a>, metric: &Metric) -> Result<Self> {
        let own = TreeSegment::of(part.segment);
        if let Some(given) = own.given_points(metric) {
            return Ok(Self::Given(given));
        }
        let is_small = (part.rows.len() as f64) < SMALL_READ * part.segment.len as f64;
        Ok(Self::Columns(&own.tree, own.tree.slots_by_row(is_small)?))
    }

    fn read<T: Scalar>(&self, rows: &[u32], to: &mut [T]) {
        match self {
            Self::Given(points) => points.read_rows(rows, to),
            Self::Columns(tree, slots) => {
                typed!(tree.columns.floats(), columns => {
                    read_columns(tree, columns, slots, rows, to);
                });
            }
        }
    }
}

fn read_columns<F: Scalar, T: Scalar>(
    tree: &Tree,
    columns: &[F],
    slots: &[u32],
    rows: &[u32],
    to: &mut [T],
) {
    let stride = tree.rows.len();
    for (point, &row) in to.chunks_exact_mut(tree.dim).zip(rows) {
        let from = &columns[slots[row as usize] as usize..];
        for (axis, coordinate) in point.iter_mut().enumerate() {
            *coordinate = T::round_from(from[axis * stride].widened());
        }
    }
}

pub fn read(index: &Index, choice: &Choice, run: &Run) -> Result<Store> {
    let mut sources = Vec::new();
    memory::reserve(&mut sources, choice.parts.len())?;
    for part in &choice.parts {
        sources.push(RowSource::new(part, index.metric())?);
    }
    let rows = choice.rows()?;
    let dim = index.metric.dim();
    if index.scalar_type == ScalarType::F64 {
        fill_rows::<f64>(&rows, dim, run, &|part, rows, to| sources[part].read(rows, to))
    } else {
        fill_rows::<f32>(&rows, dim, run, &|part, rows, to| sources[part].read(rows, to))
    }
}

/// A batch, put to the trees of its index in one way. It takes no notice of omitted queries.
#[derive(Clone, Copy)]
pub struct TreeSearch<'a> {
    pub batch: &'a Batch<'a>,
    pub filter: Filter<'a>,
    /// The scale of the trees' keys, if collectors get those. If not, the keys only rule points
    /// out, and collectors get reference distances.
    pub exact_scale: Option<Scale>,
    /// Where to record the work that is done.
    pub trail: Option<&'a Mutex<Trail>>,
}

impl<'a> TreeSearch<'a> {
    /// The way that gives reference distances soonest.
    #[inline]
    pub fn new(batch: &'a Batch<'a>) -> Self {
        let index = &batch.index;
        let tiny = batch.tiny || index.segments.iter().any(|segment| TreeSegment::of(segment).tiny);
        Self {
            batch,
            filter: batch.filter(),
            exact_scale: index.metric.exact_scale(tiny),
            trail: None,
        }
    }

    /// The queries as given, and in the coordinates of the trees.
    #[inline]
    pub fn queries_in_trees(&self) -> Queries<'a> {
        let given = self.batch.points();
        match &self.batch.embedded {
            Some(Embedded { coordinates, errors }) => {
                let embedded = Points::new(coordinates, self.batch.index.metric.embedded_dim());
                Queries { given, embedded, errors }
            }
            None => Queries { given, embedded: given, errors: &[] },
        }
    }

    /// The metric's bound on radii, allowing for the rounding of the trees' points but outliers.
    #[inline]
    pub fn radius_bound(&self) -> RadiusBound {
        let index = &self.batch.index;
        let errors = index.segments.iter().map(|segment| TreeSegment::of(segment).common_error());
        index.metric.radius_bound(errors.fold(0.0, f64::max))
    }

    /// Calls `search` with all the trees as one forest.
    #[inline]
    pub fn with_forest<R>(&self, search: impl FnOnce(&Forest) -> R) -> R {
        let metric = self.batch.index.metric();
        let mut trees = SmallVec::<_, 2>::new();
        for segment in &self.batch.index.segments {
            let own = TreeSegment::of(segment);
            trees.push(TreeView::new(
                &own.tree,
                segment.base,
                own.given_points(metric),
                own.outliers.as_ref(),
            ));
        }
        let keys = match self.exact_scale {
            Some(_) => Keys::Exact,
            None => Keys::Bounds(self.radius_bound()),
        };
        search(&Forest {
            trees: &trees,
            metric,
            keys,
            filter: self.filter,
            trail: self.trail,
            points_read: 0.into(),
        })
    }
}

impl Searcher for TreeSearch<'_> {
    #[inline]
    fn queries(&self) -> usize {
        self.batch.queries()
    }

    #[inline]
    fn positions(&self) -> usize {
        self.batch.positions()
    }

    #[inline]
    fn scale(&self) -> Scale {
        self.exact_scale.unwrap_or(Scale::Linear)
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        self.set_zeros_apart(only, collector, run, |only| {
            self.with_forest(|forest| forest.search(self.queries_in_trees(), only, collector, run))
        })
    }

    #[inline]
    fn search_nearest(&self, only: Option<&[u32]>, table: &Table, run: &Run) -> Result<()> {
        self.set_zeros_apart(only, &Nearest::new(table, run), run, |only| {
            self.with_forest(|forest| forest.nearest(self.queries_in_trees(), only, table, run))
        })
    }
}
