//! A static tree or scan over some of an index's points.

use std::sync::Arc;

use super::IndexOptions;
use crate::Result;
use crate::base::memory::Buffer;
use crate::base::points::{Points, Store};
use crate::base::pool::Run;
use crate::metric::{Inspector, Metric};
use crate::scan::build::Scan;
use crate::tree::{BuildOptions, Input, Tree};

pub enum Structure {
    Tree(Tree),
    Scan(Scan),
}

/// The ascending ids of the rows.
pub enum Ids {
    From(i64),
    Listed(Buffer<i64>),
}

impl From<Vec<i64>> for Ids {
    fn from(ids: Vec<i64>) -> Self {
        match ids[..] {
            [first, .., last] if (last - first) as usize >= ids.len() => Self::Listed(ids.into()),
            _ => Self::From(ids.first().copied().unwrap_or(0)),
        }
    }
}

pub struct Segment {
    pub structure: Structure,
    /// The points by row, unless the columns of the tree hold them as they were given.
    pub given: Option<Store>,
    pub len: usize,
    pub ids: Ids,
    pub weights: Option<Buffer<f64>>,
    /// The largest rounding error of a tree's embedded points.
    pub error: f64,
    /// Whether some coordinate is so small that squares may underflow.
    pub tiny: bool,
}

impl Segment {
    pub fn build(
        points: Points,
        (ids, weights): (Ids, Option<Vec<f64>>),
        (metric, options): (&Metric, IndexOptions),
        run: &Run,
    ) -> Result<Self> {
        let inspector = Inspector::new(metric, points, "X", run);
        let inspect = |rows| inspector.inspect(rows);
        let store =
            Self::keeps_given(metric, options).then(|| points.copy(&inspect, run)).transpose()?;
        let given = store.as_ref().map(|store| store.points(points.dim));
        let (own, mut error) = (given.unwrap_or(points), 0.0);
        let structure = match options.shape(metric) {
            None => Structure::Scan(Scan::build(own, metric, run)?),
            Some(shape) => {
                let embedded =
                    metric.moves_points().then(|| metric.embed_all(own, "X", run)).transpose()?;
                let searched = embedded.as_ref().map_or(own, |embedded| {
                    error = embedded.errors.iter().copied().fold(0.0, f64::max);
                    Points::new(&embedded.coordinates, metric.embedded_dim())
                });
                let inspect = |rows| if given.is_none() { inspect(rows) } else { Ok(()) };
                let input = Input { points: searched, inspect: &inspect, given };
                let options =
                    BuildOptions { shape, split: options.split, leaf_size: options.leaf_size() };
                Structure::Tree(Tree::build(input, metric, options, run)?)
            }
        };
        let (weights, tiny) = (weights.map(Buffer::from), inspector.saw_tiny());
        Ok(Self { structure, given: store, len: points.len(), ids, weights, error, tiny })
    }

    /// Whether [`Segment::given`] is there.
    pub fn keeps_given(metric: &Metric, options: IndexOptions) -> bool {
        options.shape(metric).is_none() || metric.moves_points() || metric.space().is_none()
    }

    #[inline]
    pub fn tree(&self) -> Option<&Tree> {
        match &self.structure {
            Structure::Tree(tree) => Some(tree),
            Structure::Scan(_) => None,
        }
    }

    #[inline]
    pub fn id(&self, row: usize) -> i64 {
        match &self.ids {
            Ids::From(first) => first + row as i64,
            Ids::Listed(ids) => ids[row],
        }
    }

    pub fn row_of(&self, id: i64) -> Option<usize> {
        match &self.ids {
            Ids::From(first) => {
                usize::try_from(id.checked_sub(*first)?).ok().filter(|&row| row < self.len)
            }
            Ids::Listed(ids) => ids.binary_search(&id).ok(),
        }
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    fn bytes(&self) -> usize {
        let structure = match &self.structure {
            Structure::Tree(tree) => tree.bytes(),
            Structure::Scan(scan) => scan.bytes(),
        };
        let lists =
            usize::from(matches!(self.ids, Ids::Listed(_))) + usize::from(self.weights.is_some());
        structure
            + self.given.as_ref().map_or(0, |given| given.bytes().len())
            + 8 * lists * self.len
    }
}

/// A segment as one index sees it.
#[derive(Clone)]
pub struct Part {
    pub segment: Arc<Segment>,
    /// A bit for each removed row. Empty until there is one.
    pub removed: Arc<Vec<u64>>,
    pub live: usize,
}

impl Part {
    pub fn new(segment: Segment, removed: Vec<u64>) -> Self {
        let gone: usize = removed.iter().map(|word| word.count_ones() as usize).sum();
        Self { live: segment.len - gone, segment: Arc::new(segment), removed: Arc::new(removed) }
    }

    #[inline]
    pub fn is_live(&self, row: usize) -> bool {
        self.removed.get(row / 64).is_none_or(|word| word >> (row % 64) & 1 == 0)
    }

    pub fn live_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.segment.len).filter(|&row| self.is_live(row))
    }

    /// Marks a row, unless it is marked already.
    pub fn remove(&mut self, row: usize) {
        self.live -= usize::from(self.is_live(row));
        let removed = Arc::make_mut(&mut self.removed);
        removed.resize(self.segment.len.div_ceil(64), 0);
        removed[row / 64] |= 1 << (row % 64);
    }

    pub fn bytes(&self) -> usize {
        self.segment.bytes() + size_of_val(&**self.removed)
    }
}
