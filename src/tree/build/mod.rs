//! Building a tree, in four steps.
//!
//! 1. A sample of the points decides the planes of the [`top`] levels.
//! 2. In parallel, all rows are sent through those planes into buckets.
//! 3. In parallel, each bucket is divided into a [`subtree`], and its points are copied into the
//!    columns while they are in the cache.
//! 4. In parallel, [`fit`] gives each node its region.
//!
//! The tree depends on neither the number of threads nor the instruction set.

mod fit;
mod partition;
mod split;
mod subtree;
mod top;

use fit::Fitter;
use partition::Matrix;
use subtree::Builder;
use top::Top;

use super::{Node, Shape, Split, Tree, stride};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Inspect, Points, Scalar, typed};
use crate::base::pool::Run;
use crate::base::simd::{LANES, each, prefetch_all};
use crate::metric::Metric;
use crate::tuning::tree::{ROWS_FETCHED_AHEAD, repays_gathering};

/// The points of a new tree.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// In the coordinates that are searched.
    pub points: Points<'a>,
    /// Sees each range of rows before it is used, and may refuse it.
    pub inspect: Inspect<'a>,
    /// The same rows as the caller gave them, where those differ or no norm bounds the metric.
    pub given: Option<Points<'a>>,
}

/// What kind of tree to build.
#[derive(Clone, Copy)]
pub struct BuildOptions {
    pub shape: Shape,
    pub split: Split,
    /// The most points in a leaf.
    pub leaf_size: usize,
}

impl Tree {
    /// Builds a tree on at least one point.
    pub fn build(input: Input, metric: &Metric, options: BuildOptions, run: &Run) -> Result<Self> {
        typed!(input.points.values, values => build(values, input, metric, options, run))
    }
}

fn build<T: Scalar>(
    values: &[T],
    input: Input,
    metric: &Metric,
    options: BuildOptions,
    run: &Run,
) -> Result<Tree> {
    let len = input.points.len();
    let dim = input.points.dim;
    let mut rows = memory::zeroed(stride(len))?;
    let mut columns = memory::zeroed(dim * stride(len))?;
    let builder = Builder { points: Matrix { values, dim }, len, options, run };
    let mut nodes = arrange(&builder, input.inspect, &mut rows, &mut columns)?;
    if let Some(given) = input.given {
        confirm_copies(&mut nodes, &rows, given);
    }

    let fitter = Fitter {
        shape: options.shape,
        nodes: &nodes,
        columns: &memory::collect(dim, columns.chunks_exact(stride(len)))?,
        rows: &rows,
        metric,
        given: input.given,
        run,
    };
    let regions = fitter.regions()?;
    Ok(Tree {
        shape: options.shape,
        dim,
        nodes: nodes.into(),
        regions: regions.into(),
        rows: rows.into(),
        columns: T::store(columns.into()),
        slots: None.into(),
    })
}

/// Fills the slots of a tree's padded arrays, and returns its nodes.
fn arrange<T: Scalar>(
    builder: &Builder<T>,
    inspect: Inspect,
    rows: &mut [u32],
    columns: &mut [T],
) -> Result<Vec<Node>> {
    builder.run.plan(builder.len);
    let top = Top::grow(builder)?;
    let mut depths = Vec::new();
    top.list_depths(0, &mut depths);
    let distributed = top.distribute(builder, depths.len(), inspect)?;

    let columns = memory::collect(builder.points.dim, columns.chunks_exact_mut(rows.len()))?;
    let mut unassigned = Slots { rows, columns };
    let mut subtrees = vec![Vec::new(); depths.len()];
    let buckets = distributed.lens().into_iter().map(|len| unassigned.split_off(len));
    let tasks = buckets.zip(&mut subtrees).enumerate();
    builder.run.for_each_with(tasks, Workspace::new, |workspace, (bucket, (slots, nodes))| {
        let slots = slots?;
        let mut filled = 0;
        for rows in distributed.rows_of(bucket) {
            slots.rows[filled..][..rows.len()].copy_from_slice(rows);
            filled += rows.len();
        }
        *nodes = workspace.fill(builder, slots, depths[bucket])?;
        Ok(())
    })?;
    top.join(&subtrees)
}

/// What a thread keeps from bucket to bucket.
struct Workspace<T> {
    spare: Vec<u32>,
    /// The rows of a bucket, and their points side by side.
    rows: Vec<u32>,
    points: Vec<T>,
}

impl<T: Scalar> Workspace<T> {
    fn new() -> Self {
        Self { spare: Vec::new(), rows: Vec::new(), points: Vec::new() }
    }

    /// Orders the rows of a bucket and copies in their points. Returns the bucket's subtree.
    fn fill(&mut self, builder: &Builder<T>, mut slots: Slots<T>, depth: u32) -> Result<Vec<Node>> {
        let len = slots.rows.len();
        let dim = builder.points.dim;
        lengthen(&mut self.spare, len)?;
        if !repays_gathering(len, builder.len, dim * size_of::<T>()) {
            let nodes = builder.subtree(slots.rows, depth, &mut self.spare)?;
            slots.fill_columns(builder.points);
            return Ok(nodes);
        }
        lengthen(&mut self.rows, len)?;
        lengthen(&mut self.points, len * dim)?;
        self.rows[..len].copy_from_slice(slots.rows);
        let places = self.points.chunks_exact_mut(dim).zip(&mut *slots.rows);
        for (number, (place, row)) in places.enumerate() {
            if let Some(&upcoming) = self.rows.get(number + ROWS_FETCHED_AHEAD) {
                prefetch_all(builder.points.point(upcoming));
            }
            for (to, &from) in place.iter_mut().zip(builder.points.point(*row)) {
                *to = from;
            }
            *row = number as u32;
        }
        // The copies are in the order of their rows, so they give the same subtree.
        let gathered = Builder { points: Matrix { values: &self.points, dim }, ..*builder };
        let nodes = gathered.subtree(slots.rows, depth, &mut self.spare)?;
        slots.fill_columns(gathered.points);
        for row in slots.rows {
            *row = self.rows[*row as usize];
        }
        Ok(nodes)
    }
}

/// Makes working memory at least `len` long.
fn lengthen<V: memory::Plain>(spare: &mut Vec<V>, len: usize) -> Result<()> {
    if spare.len() < len {
        *spare = memory::zeroed(len)?;
    }
    Ok(())
}

/// The consecutive slots that one task fills.
struct Slots<'a, T> {
    rows: &'a mut [u32],
    /// For each axis, the coordinate in each slot.
    columns: Vec<&'a mut [T]>,
}

impl<T: Scalar> Slots<'_, T> {
    /// Takes the first `len` slots away.
    fn split_off(&mut self, len: usize) -> Result<Self> {
        fn front<'a, V>(values: &mut &'a mut [V], len: usize) -> &'a mut [V] {
            values.split_off_mut(..len).unwrap_or_else(|| unreachable!("each row has a slot"))
        }
        let fronts = self.columns.iter_mut().map(|column| front(column, len));
        let columns = memory::collect(fronts.len(), fronts)?;
        Ok(Self { rows: front(&mut self.rows, len), columns })
    }

    /// Copies in the point of each slot's row, several slots at a time so that stores are vectors.
    fn fill_columns(&mut self, points: Matrix<T>) {
        let columns = &mut self.columns[..points.dim];
        let (groups, rest) = self.rows.as_chunks::<LANES>();
        for (number, rows) in groups.iter().enumerate() {
            let group = each!(LANES, lane => points.point(rows[lane]));
            for (axis, column) in columns.iter_mut().enumerate() {
                let coordinates = each!(LANES, lane => group[lane][axis]);
                column[number * LANES..][..LANES].copy_from_slice(&coordinates);
            }
        }
        for (slot, &row) in (groups.len() * LANES..).zip(rest) {
            for (column, &coordinate) in columns.iter_mut().zip(points.point(row)) {
                column[slot] = coordinate;
            }
        }
    }
}

/// Different points can have the same embedding, and then they are no copies.
fn confirm_copies(nodes: &mut [Node], rows: &[u32], given: Points) {
    let mut confirmed = 0..0;
    for node in nodes.iter_mut().filter(|node| node.copies != 0) {
        let slots = node.slots();
        if confirmed.contains(&slots.start) && slots.end <= confirmed.end {
            continue;
        }
        let first = rows[slots.start] as usize;
        if rows[node.slots()].iter().all(|&row| given.rows_equal(row as usize, first)) {
            confirmed = slots;
        } else {
            node.copies = 0;
        }
    }
}
