//! The top levels of a tree, which are grown on a sample of the points.
//!
//! Dividing the root on all its points would keep every thread but one waiting. So, as in sample
//! sort, a small sample decides the top planes, and all threads then send the points through them
//! into *buckets*. A bucket is small enough to stay in a core's cache while its subtree is built.

use super::partition::Plane;
use super::split::Cut;
use super::subtree::Builder;
use crate::Result;
use crate::base::memory;
use crate::base::points::{Inspect, Scalar, spread};
use crate::base::simd::dispatch;
use crate::tree::Node;
use crate::tuning::tree::{SAMPLED_PER_BUCKET, SPARE_LEVELS, bucket_points, distributed_rows};

/// A node of the top levels.
pub enum Top {
    Fork { plane: Plane, children: Box<[Top; 2]> },
    Bucket,
}

/// All rows, with those of each *chunk* of consecutive rows grouped by bucket.
pub struct Distributed {
    rows: Vec<u32>,
    /// For each chunk, where each bucket starts in `rows` and where the last ends.
    starts: Vec<u32>,
    buckets: usize,
}

impl Distributed {
    /// The rows of a bucket in ascending order, as one slice for each chunk.
    pub fn rows_of(&self, bucket: usize) -> impl Iterator<Item = &[u32]> {
        let chunks = self.starts.chunks_exact(self.buckets + 1);
        chunks.map(move |starts| &self.rows[starts[bucket] as usize..starts[bucket + 1] as usize])
    }

    /// The number of rows in each bucket.
    pub fn lens(&self) -> Vec<usize> {
        let mut lens = vec![0; self.buckets];
        for starts in self.starts.chunks_exact(self.buckets + 1) {
            for (len, ends) in lens.iter_mut().zip(starts.windows(2)) {
                *len += (ends[1] - ends[0]) as usize;
            }
        }
        lens
    }
}

impl Top {
    /// Grows the top on a sample. A classic tree has none, since its rule needs all points.
    pub fn grow<T: Scalar>(builder: &Builder<T>) -> Result<Self> {
        let point_bytes = builder.points.dim * size_of::<T>();
        let most = bucket_points(builder.len, point_bytes, builder.options.leaf_size);
        if builder.is_classic() || builder.len <= most {
            return Ok(Self::Bucket);
        }
        let count = (SAMPLED_PER_BUCKET * builder.len).div_ceil(most);
        let mut sample = memory::collect(count, spread(builder.len, count).map(|row| row as u32))?;
        Ok(Self::of_sample(builder, &mut sample, 0, &mut memory::zeroed(count)?))
    }

    fn of_sample<T: Scalar>(
        builder: &Builder<T>,
        sample: &mut [u32],
        depth: u32,
        spare: &mut [u32],
    ) -> Self {
        if sample.len() <= SAMPLED_PER_BUCKET || depth == SPARE_LEVELS {
            return Self::Bucket;
        }
        let cut = dispatch!(builder.run.level, simd => builder.points.cut(simd, sample, spare));
        let Some(Cut { plane, below }) = cut else { return Self::Bucket };
        let sides = <[_; 2]>::from(sample.split_at_mut(below));
        let children = sides.map(|side| Self::of_sample(builder, side, depth + 1, spare));
        Self::Fork { plane, children: Box::new(children) }
    }

    /// Appends the depth of each bucket, from the first slot to the last.
    pub fn list_depths(&self, depth: u32, depths: &mut Vec<u32>) {
        match self {
            Self::Bucket => depths.push(depth),
            Self::Fork { children, .. } => {
                for child in children.iter() {
                    child.list_depths(depth + 1, depths);
                }
            }
        }
    }

    /// Sends every row to one of the `buckets`, once `inspect` has seen it.
    pub fn distribute<T: Scalar>(
        &self,
        builder: &Builder<T>,
        buckets: usize,
        inspect: Inspect,
    ) -> Result<Distributed> {
        let step = distributed_rows(buckets, builder.points.dim).min(builder.len);
        let mut rows = memory::zeroed(builder.len)?;
        let mut starts = memory::zeroed(builder.len.div_ceil(step) * (buckets + 1))?;
        let chunks = rows.chunks_mut(step).zip(starts.chunks_mut(buckets + 1)).enumerate();
        builder.run.for_each_with(chunks, Vec::new, |spare, (chunk, (rows, starts))| {
            let first = chunk * step;
            inspect(first..first + rows.len())?;
            for (row, number) in rows.iter_mut().zip(first as u32..) {
                *row = number;
            }
            super::lengthen(spare, rows.len())?;
            let mut ends = starts.iter_mut();
            let mut end = first as u32;
            let mut close_bucket = |len: usize| {
                end += len as u32;
                *ends.next().unwrap_or_else(|| unreachable!("each bucket has an end")) = end;
            };
            close_bucket(0);
            self.group(builder, rows, spare, &mut close_bucket);
            Ok(())
        })?;
        Ok(Distributed { rows, starts, buckets })
    }

    /// Groups `rows` by bucket, and tells `close_bucket` the size of each group in turn.
    fn group<T: Scalar>(
        &self,
        builder: &Builder<T>,
        rows: &mut [u32],
        spare: &mut [u32],
        close_bucket: &mut dyn FnMut(usize),
    ) {
        let Self::Fork { plane, children } = self else { return close_bucket(rows.len()) };
        let below = dispatch!(builder.run.level, simd => {
            builder.points.partition(simd, rows, *plane, spare)
        });
        children[0].group(builder, &mut rows[..below], spare, close_bucket);
        children[1].group(builder, &mut rows[below..], spare, close_bucket);
    }

    /// The nodes of the whole tree, given the subtree of each bucket.
    pub fn join(&self, subtrees: &[Vec<Node>]) -> Result<Vec<Node>> {
        let forks = subtrees.len() - 1;
        let mut nodes = Vec::new();
        memory::reserve(&mut nodes, forks + subtrees.iter().map(Vec::len).sum::<usize>())?;
        nodes.push(Node::default());
        self.place(0, 0, &mut subtrees.iter(), &mut nodes);
        Ok(nodes)
    }

    /// Writes this node at `index`, and appends all beneath it. Its first slot is `start`.
    fn place(
        &self,
        index: usize,
        start: u32,
        subtrees: &mut std::slice::Iter<Vec<Node>>,
        nodes: &mut Vec<Node>,
    ) {
        let first_child = nodes.len();
        let to_children = (first_child - index) as u32;
        match self {
            Self::Fork { plane, children } => {
                nodes.extend([Node::default(); 2]);
                children[0].place(first_child, start, subtrees, nodes);
                children[1].place(first_child + 1, nodes[first_child].end, subtrees, nodes);
                nodes[index] = Node {
                    threshold: plane.threshold + 0.0,
                    axis: plane.axis as u32,
                    to_children,
                    start,
                    end: nodes[first_child + 1].end,
                    ..Node::default()
                };
            }
            Self::Bucket => {
                let Some([root, beneath @ ..]) = subtrees.next().map(Vec::as_slice) else {
                    unreachable!("each bucket has a subtree")
                };
                let moved = |node: &Node| Node {
                    start: start + node.start,
                    end: start + node.end,
                    ..*node
                };
                debug_assert!(start == 0 || root.pivot().is_none(), "only slots are moved");
                let to_children = if beneath.is_empty() { 0 } else { to_children };
                nodes[index] = Node { to_children, ..moved(root) };
                nodes.extend(beneath.iter().map(moved));
            }
        }
    }
}
