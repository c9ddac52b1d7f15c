//! Building a tree, in three steps that each run in parallel.
//!
//! 1. The points are copied into columns, in their given order.
//! 2. [`grow`] divides them from the root down by the rule in [`split`], which moves them to their
//!    final slots.
//! 3. [`fit`] gives each node its region.
//!
//! The tree depends on neither the number of threads nor the instruction set.

mod fit;
mod grow;
mod partition;
mod split;

use fit::Fitter;
use partition::Span;
use split::Rule;

use super::{Node, Shape, Split, Tree, stride};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Float, Inspect, Points, typed};
use crate::base::pool::Run;
use crate::metric::Metric;
use crate::tuning::tree::FEWEST_ROWS_TO_TRANSPOSE;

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

fn build<T: Float>(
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
    transpose(values, input, Span::whole(&mut columns, &mut rows, len)?, run)?;

    let rule = Rule { options, len, run };
    let mut nodes = grow::nodes(Span::whole(&mut columns, &mut rows, len)?, rule)?;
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
        columns: Float::store(columns.into()),
        slots: None.into(),
    })
}

/// Fills the slots with the points in their given order.
fn transpose<T: Float>(values: &[T], input: Input, whole: Span<T>, run: &Run) -> Result<()> {
    let dim = input.points.dim;
    let tasks = whole.chunks(input.points.rows_per_task().max(FEWEST_ROWS_TO_TRANSPOSE))?;
    run.for_each(tasks.into_iter(), |mut span| {
        let rows = span.first..span.first + span.len();
        (input.inspect)(rows.clone())?;
        let values = &values[rows.start * dim..rows.end * dim];
        for (slot, row) in span.rows.iter_mut().zip(rows) {
            *slot = row as u32;
        }
        for (axis, column) in span.columns.iter_mut().enumerate() {
            for (slot, point) in column.iter_mut().zip(values.chunks_exact(dim)) {
                *slot = point[axis];
            }
        }
        Ok(())
    })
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
