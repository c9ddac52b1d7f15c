//! Ordering queries so that those which follow each other need the same nodes.
//!
//! Each query descends by the nodes' planes to the leaf in whose cell it lies, and the batch is
//! sorted by that leaf. A tree's own points need neither step: their order is that of its slots.

use std::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::{Queries, TreeView};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, spread, typed};
use crate::base::pool::{Run, ranges};
use crate::tree::{Node, Tree};
use crate::tuning::tree::{
    DESCENTS_PER_TASK, FEWEST_NODES_TO_SHARE_A_DESCENT, FEWEST_SLOTS_PER_BUCKET,
    INTERLEAVED_DESCENTS, SAMPLED_OWN_POINTS, SLOTS_PER_DESCENT, SLOTS_PER_MARKING_TASK,
};

/// A query, and where it lies in the tree.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Placed {
    pub query: u32,
    /// The first slot of its leaf, or its own slot.
    pub slot: u32,
}

/// A `part` of the queries, or of `only` some, in the order of the leaves of a tree.
pub fn by_leaf(
    tree: &TreeView,
    queries: Points,
    only: Option<&[u32]>,
    part: Range<usize>,
    run: &Run,
) -> Result<Vec<Placed>> {
    if seem_to_be_own_points(tree.tree, queries) {
        match only {
            None => return own_rows(tree, part),
            Some(only) if part.len() * SLOTS_PER_DESCENT > queries.len() => {
                return some_own_rows(tree, &only[part]);
            }
            Some(_) => {}
        }
    }
    let unplaced = |at: usize| Placed { query: only.map_or(at as u32, |only| only[at]), slot: 0 };
    let mut batch = memory::collect(part.len(), part.map(unplaced))?;
    let nodes = tree.nodes;
    run.for_each(batch.chunks_mut(DESCENTS_PER_TASK), |task| {
        for some in task.chunks_mut(INTERLEAVED_DESCENTS) {
            typed!(queries.values, values => descend(nodes, values, queries.dim, some));
        }
        Ok(())
    })?;
    sorted_by_slot(&batch, tree.tree.len())
}

/// The rows in some `slots` of a tree, as queries.
pub fn own_rows(tree: &TreeView, slots: Range<usize>) -> Result<Vec<Placed>> {
    let rows = tree.rows[slots.clone()].iter().zip(slots.start as u32..);
    memory::collect(slots.len(), rows.map(|(&query, slot)| Placed { query, slot }))
}

/// The `chosen` rows of a tree as queries, in the order of their slots.
fn some_own_rows(tree: &TreeView, chosen: &[u32]) -> Result<Vec<Placed>> {
    let rows = &tree.rows[..tree.tree.len()];
    let mut is_chosen = memory::zeroed::<u8>(rows.len())?;
    for &row in chosen {
        is_chosen[row as usize] = 1;
    }
    let mut batch = memory::zeroed(chosen.len() + 1)?;
    let mut len = 0;
    for (&query, slot) in rows.iter().zip(0..) {
        batch[len] = Placed { query, slot };
        len += usize::from(is_chosen[query as usize]);
    }
    batch.truncate(len);
    Ok(batch)
}

/// Whether a sample says that query `i` is row `i` of the tree. An error costs only time.
fn seem_to_be_own_points(tree: &Tree, queries: Points) -> bool {
    let mut sample = spread(tree.len(), SAMPLED_OWN_POINTS.min(tree.len()));
    queries.len() == tree.len() && sample.all(|slot| holds_query(tree, slot, queries))
}

/// Whether query `i` is row `i` of the tree, for every row.
pub fn are_own_points(tree: &TreeView, queries: Queries, run: &Run) -> Result<bool> {
    if !seem_to_be_own_points(tree.tree, queries.embedded) {
        return Ok(false);
    }
    if let Some(given) = tree.given {
        return Ok(typed!(given.values, stored => typed!(queries.given.values, asked => {
            stored.iter().zip(asked).all(|(a, b)| a.widened() == b.widened())
        })));
    }
    let alike = run.map(ranges(tree.tree.len(), SLOTS_PER_MARKING_TASK), |mut slots| {
        Ok(slots.all(|slot| holds_query(tree.tree, slot, queries.embedded)))
    })?;
    Ok(!alike.contains(&false))
}

/// Whether the point in `slot` equals the query whose number is its row.
fn holds_query(tree: &Tree, slot: usize, queries: Points) -> bool {
    let start = tree.rows[slot] as usize * tree.dim;
    typed!(tree.columns.floats(), columns => typed!(queries.values, values => {
        let stored = columns[slot..].iter().step_by(tree.rows.len());
        stored.zip(&values[start..]).all(|(a, b)| a.widened() == b.widened())
    }))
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
fn descend<T: Scalar>(nodes: &[Node], values: &[T], dim: usize, some: &mut [Placed]) {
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
fn shared_node<T: Scalar, const DIM: usize>(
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
