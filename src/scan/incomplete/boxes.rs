//! The leaves, which hold codes column by column, and the levels of boxes above them.
//!
//! The hierarchy is implicit: the children of node `i` are the nodes from `16 i` on in the level
//! below, and the nodes of level 0 are the leaves. The boxes of such a *group* of sixteen lie side
//! by side, so that one pass over the columns bounds them all.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::code::Coder;
use super::order::Leaves;
use super::{FAN_OUT, LEAF};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::{Simd, SimdBase, SimdFloat, SimdMask, dispatch, each, f32x16};
use crate::metric::{Metric, Padded};
use crate::tuning::metric::TOP_NODE_BYTES;

/// One number for each row of a leaf, or the two edges of each box of a group, in two vectors.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(64))]
pub struct Pair(pub [[f32; FAN_OUT]; 2]);

impl Pair {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> [f32x16<S>; 2] {
        each!(2, half => f32x16::load_array(simd, self.0[half]))
    }
}

/// The boxes of the nodes at one height.
pub struct Level {
    pub nodes: usize,
    /// For each group, the low and high edges in each column. A column that some row lacks has
    /// infinite edges. A last pair holds the range of the rows' weights.
    edges: Vec<Pair>,
}

/// What the scan keeps besides its points. Files leave it out, since it is quick to make.
pub struct BoxTree {
    pub(super) coder: Coder,
    /// For each leaf, the codes in each column, and then the weight of the columns that each row
    /// has. Spare slots repeat the first row.
    codes: Vec<Pair>,
    rows: Vec<[u32; LEAF]>,
    sizes: Vec<u8>,
    /// From the leaves up to the last level whose nodes fit the cache.
    pub(super) levels: Vec<Level>,
}

impl BoxTree {
    /// `None` if the metric is not a mean of gaps.
    pub fn build(points: Points, metric: &Metric, run: &Run) -> Result<Option<Self>> {
        let Some(mean) = metric.mean_of_gaps().filter(|_| !points.is_empty()) else {
            return Ok(None);
        };
        run.plan(points.len());
        let coder = Coder::new(metric, mean, points, run)?;
        let by_row = code_rows(&coder, metric, points, run)?;
        let leaves = Leaves::new(&coder, &by_row, run)?;
        let mut tree = Self {
            codes: memory::zeroed(leaves.len() * (points.dim + 1))?,
            rows: memory::zeroed(leaves.len())?,
            sizes: memory::collect(
                leaves.len(),
                (0..leaves.len()).map(|leaf| leaves.rows(leaf).len() as u8),
            )?,
            levels: Vec::new(),
            coder,
        };
        tree.fill_leaves(&leaves, &by_row, run)?;
        tree.add_levels(run)?;
        Ok(Some(tree))
    }

    /// The memory that its arrays take.
    pub fn bytes(&self) -> usize {
        let boxes: usize = self.levels.iter().map(|level| size_of_val(&*level.edges)).sum();
        boxes + size_of_val(&*self.codes) + size_of_val(&*self.rows) + self.sizes.len()
    }

    /// The number of pairs that a leaf or a group takes.
    #[inline(always)]
    fn stride(&self) -> usize {
        self.coder.columns.len() + 1
    }

    #[inline(always)]
    pub(super) fn leaf(&self, leaf: usize) -> &[Pair] {
        &self.codes[leaf * self.stride()..][..self.stride()]
    }

    #[inline(always)]
    pub(super) fn rows(&self, leaf: usize) -> &[u32] {
        &self.rows[leaf][..self.sizes[leaf].into()]
    }

    #[inline(always)]
    pub(super) fn group(&self, height: usize, group: usize) -> &[Pair] {
        &self.levels[height].edges[group * self.stride()..][..self.stride()]
    }

    fn fill_leaves(&mut self, leaves: &Leaves, by_row: &[f32], run: &Run) -> Result<()> {
        let stride = self.stride();
        let coder = &self.coder;
        let groups = self.codes.chunks_mut(FAN_OUT * stride).zip(self.rows.chunks_mut(FAN_OUT));
        run.for_each(groups.enumerate(), |(group, (codes, rows))| {
            for (child, (codes, rows)) in codes.chunks_exact_mut(stride).zip(rows).enumerate() {
                let members = leaves.rows(group * FAN_OUT + child);
                let size = members.len();
                for (slot, row) in rows.iter_mut().zip(members) {
                    *slot = row;
                }
                let first = rows[0];
                rows[size..].fill(first);
                dispatch!(run.level, _simd => fill_leaf(coder, by_row, rows, codes));
                run.advance(size);
            }
            Ok(())
        })
    }

    fn add_levels(&mut self, run: &Run) -> Result<()> {
        let stride = self.stride();
        let mut nodes = self.rows.len();
        let mut node_bytes = stride * size_of::<Pair>();
        loop {
            let below = self.levels.last().map_or(&self.codes, |level| &level.edges);
            let mut edges: Vec<Pair> = memory::zeroed(nodes.div_ceil(FAN_OUT) * stride)?;
            let groups = edges.chunks_exact_mut(stride).zip(below.chunks(FAN_OUT * stride));
            run.for_each(groups, |(edges, children)| {
                dispatch!(run.level, simd => fit_boxes(simd, children, edges));
                Ok(())
            })?;
            self.levels.push(Level { nodes, edges });
            node_bytes *= FAN_OUT;
            if nodes <= FAN_OUT || node_bytes > TOP_NODE_BYTES {
                return Ok(());
            }
            nodes = nodes.div_ceil(FAN_OUT);
        }
    }
}

/// The codes of all rows, one row after another.
fn code_rows(coder: &Coder, metric: &Metric, points: Points, run: &Run) -> Result<Vec<f32>> {
    let dim = points.dim;
    let step = points.rows_per_task();
    let mut codes = memory::zeroed(points.len() * dim)?;
    run.for_each(codes.chunks_mut(step * dim).enumerate(), |(part, codes)| {
        let mut point = Padded::new(dim);
        dispatch!(run.level, simd => {
            for (offset, codes) in codes.chunks_exact_mut(dim).enumerate() {
                metric.prepare(simd, points, part * step + offset, &mut point);
                coder.code(&point, codes);
            }
        });
        Ok(())
    })?;
    Ok(codes)
}

#[inline(always)]
fn fill_leaf(coder: &Coder, by_row: &[f32], rows: &[u32; LEAF], leaf: &mut [Pair]) {
    let dim = coder.columns.len();
    for (slot, &row) in rows.iter().enumerate() {
        for (codes, &code) in leaf.iter_mut().zip(&by_row[row as usize * dim..][..dim]) {
            codes.0.as_flattened_mut()[slot] = code;
        }
    }
    let mut weights = [0.0; LEAF];
    for (codes, column) in leaf.iter().zip(&coder.columns) {
        for (weight, code) in weights.iter_mut().zip(codes.0.as_flattened()) {
            *weight += if code.is_nan() { 0.0 } else { column.weight };
        }
    }
    for (bound, weight) in leaf[dim].0.as_flattened_mut().iter_mut().zip(weights) {
        *bound = coder.weight_bound(weight);
    }
}

/// Fits the boxes of a group around its nodes' `children`: leaves, or groups of the level below.
/// Either way a box spans all the numbers of a pair. Spare lanes repeat the last box.
#[inline(always)]
fn fit_boxes<S: Simd>(simd: S, children: &[Pair], edges: &mut [Pair]) {
    let stride = edges.len();
    let last = children.len() / stride - 1;
    for lane in 0..FAN_OUT {
        for (edges, numbers) in edges.iter_mut().zip(&children[lane.min(last) * stride..]) {
            let [first, second] = numbers.load(simd);
            let lacks_one = (first.is_nan() | second.is_nan()).any_true();
            edges.0[0][lane] =
                if lacks_one { f32::NEG_INFINITY } else { first.min(second).reduce_min() };
            edges.0[1][lane] =
                if lacks_one { f32::INFINITY } else { first.max(second).reduce_max() };
        }
    }
}
