//! Ordering queries so that those which follow each other need the same nodes.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::{Node, Tree};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Float, Points, typed};
use crate::base::pool::Run;

/// A query, and the first slot of the leaf in whose cell it lies.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Homed {
    pub query: u32,
    pub home: u32,
}

/// Descents that are interleaved, so that each waits for memory while the others work.
const TOGETHER: usize = 16;

impl Tree {
    /// Sets the home of each of `batch`, and returns them sorted by it.
    pub(super) fn order(
        &self,
        queries: Points,
        mut batch: Vec<Homed>,
        run: &Run,
    ) -> Result<Vec<Homed>> {
        let nodes = &*self.nodes;

        run.for_each(batch.chunks_mut(1 << 12), |part| {
            for group in part.chunks_mut(TOGETHER) {
                typed!(queries.values, values => descend(nodes, values, queries.dim, group));
            }
            Ok(())
        })?;

        // A counting sort, with about as many buckets as there are queries or leaves.
        let shift = (self.len() / batch.len().max(1)).max(8).ilog2();
        let mut starts = memory::zeroed::<u32>((self.len() >> shift) + 2)?;
        batch.iter().for_each(|entry| starts[(entry.home >> shift) as usize + 1] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        let mut sorted = memory::zeroed(batch.len())?;
        for entry in batch {
            let start = &mut starts[(entry.home >> shift) as usize];
            sorted[*start as usize] = entry;
            *start += 1;
        }
        Ok(sorted)
    }
}

fn descend<T: Float>(nodes: &[Node], values: &[T], dim: usize, group: &mut [Homed]) {
    let starts: [usize; TOGETHER] =
        std::array::from_fn(|i| group[i.min(group.len() - 1)].query as usize * dim);
    let shared = match dim {
        // A shallow tree has too few levels to save.
        _ if nodes.len() < 1 << 9 => 0,
        2 => shared_node::<T, 2>(nodes, values, &starts),
        3 => shared_node::<T, 3>(nodes, values, &starts),
        _ => 0,
    };
    let mut indices = [shared; TOGETHER];
    loop {
        let mut moved = 0;
        for (index, start) in indices.iter_mut().zip(starts) {
            let node = &nodes[*index];
            let second = values[start + node.axis as usize].into() >= node.threshold;
            *index += node.to_children as usize + usize::from(second & (node.to_children != 0));
            moved |= node.to_children;
        }
        if moved == 0 {
            return group
                .iter_mut()
                .zip(indices)
                .for_each(|(entry, index)| entry.home = nodes[index].start);
        }
    }
}

/// The deepest node whose cell holds all the queries. In a scan of a surface it is nearly a leaf.
fn shared_node<T: Float, const DIM: usize>(
    nodes: &[Node],
    values: &[T],
    starts: &[usize],
) -> usize {
    let (mut low, mut high) = ([f64::INFINITY; DIM], [f64::NEG_INFINITY; DIM]);
    for &start in starts {
        for (axis, value) in values[start..][..DIM].iter().map(|value| value.widened()).enumerate()
        {
            low[axis] = if low[axis] < value { low[axis] } else { value };
            high[axis] = if high[axis] > value { high[axis] } else { value };
        }
    }
    let mut index = 0;
    while let node = &nodes[index]
        && let Some(child) = node.children(index)
    {
        let [first, last] = [low, high].map(|corner| corner[node.axis as usize] >= node.threshold);
        if first != last {
            break;
        }
        index = child + usize::from(first);
    }
    index
}
