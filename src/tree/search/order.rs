//! Ordering queries so that those which follow each other need the same nodes.
//!
//! Each query descends by the nodes' planes to the leaf in whose cell it lies, and the batch is
//! sorted by that leaf.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::Result;
use crate::base::memory;
use crate::base::points::{Float, Points, typed};
use crate::base::pool::Run;
use crate::tree::{Node, Tree};
use crate::tuning::tree::{
    DESCENTS_PER_TASK, FEWEST_NODES_TO_SHARE_A_DESCENT, FEWEST_SLOTS_PER_BUCKET,
    INTERLEAVED_DESCENTS,
};

/// A query, and where it lies in the tree.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Placed {
    pub query: u32,
    /// The first slot of its leaf.
    pub slot: u32,
}

/// Sets the slot of each of `batch`, and returns them sorted by it.
pub fn by_leaf(
    tree: &Tree,
    queries: Points,
    mut batch: Vec<Placed>,
    run: &Run,
) -> Result<Vec<Placed>> {
    let nodes = &*tree.nodes;
    run.for_each(batch.chunks_mut(DESCENTS_PER_TASK), |task| {
        for some in task.chunks_mut(INTERLEAVED_DESCENTS) {
            typed!(queries.values, values => descend(nodes, values, queries.dim, some));
        }
        Ok(())
    })?;
    sorted_by_slot(&batch, tree.len())
}

/// A counting sort, with about as many buckets as there are queries or leaves.
fn sorted_by_slot(batch: &[Placed], slots: usize) -> Result<Vec<Placed>> {
    let shift = (slots / batch.len().max(1)).max(FEWEST_SLOTS_PER_BUCKET).ilog2();
    let bucket = |placed: &Placed| (placed.slot >> shift) as usize;
    let mut starts = memory::zeroed::<u32>((slots >> shift) + 2)?;
    for placed in batch {
        starts[bucket(placed) + 1] += 1;
    }
    for bucket in 1..starts.len() {
        starts[bucket] += starts[bucket - 1];
    }
    let mut sorted = memory::zeroed(batch.len())?;
    for placed in batch {
        let start = &mut starts[bucket(placed)];
        sorted[*start as usize] = *placed;
        *start += 1;
    }
    Ok(sorted)
}

/// Takes `some` queries down to their leaves, a level at a time and without a branch on the side.
fn descend<T: Float>(nodes: &[Node], values: &[T], dim: usize, some: &mut [Placed]) {
    let starts: [usize; INTERLEAVED_DESCENTS] =
        std::array::from_fn(|i| some[i.min(some.len() - 1)].query as usize * dim);
    let shared = match dim {
        _ if nodes.len() < FEWEST_NODES_TO_SHARE_A_DESCENT => 0,
        2 => shared_node::<T, 2>(nodes, values, &starts),
        3 => shared_node::<T, 3>(nodes, values, &starts),
        _ => 0,
    };
    let mut indices = [shared; INTERLEAVED_DESCENTS];
    loop {
        let mut moved = 0;
        for (index, start) in indices.iter_mut().zip(starts) {
            let node = &nodes[*index];
            let second = values[start + node.axis as usize].widened() >= node.threshold;
            *index += node.to_children as usize + usize::from(second & (node.to_children != 0));
            moved |= node.to_children;
        }
        if moved == 0 {
            break;
        }
    }
    for (placed, index) in some.iter_mut().zip(indices) {
        placed.slot = nodes[index].start;
    }
}

/// The deepest node whose cell holds all the queries. In a scan of a surface it is nearly a leaf.
fn shared_node<T: Float, const DIM: usize>(
    nodes: &[Node],
    values: &[T],
    starts: &[usize],
) -> usize {
    let mut low = [f64::INFINITY; DIM];
    let mut high = [f64::NEG_INFINITY; DIM];
    for &start in starts {
        for (axis, value) in values[start..][..DIM].iter().enumerate() {
            // `min` and `max` would spend time on NaN, which no query holds.
            let value = value.widened();
            low[axis] = if low[axis] < value { low[axis] } else { value };
            high[axis] = if high[axis] > value { high[axis] } else { value };
        }
    }
    let mut index = 0;
    while let Some(child) = nodes[index].children(index) {
        let Node { axis, threshold, .. } = nodes[index];
        let all_above = low[axis as usize] >= threshold;
        let any_above = high[axis as usize] >= threshold;
        if all_above != any_above {
            break;
        }
        index = child + usize::from(all_above);
    }
    index
}
