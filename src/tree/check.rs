//! Checking a tree that came from a file, so that searching it is safe and ends.
//!
//! Wrong coordinates or bounds can only give wrong answers, which is the checksum's concern.

use super::{DEEPEST, Node, Tree};

impl Tree {
    /// Whether the nodes form one shallow tree whose leaves and pivots share out `len` slots.
    pub fn has_sound_nodes(&self, len: usize) -> bool {
        let nodes = &*self.nodes;
        nodes.first().is_some_and(|root| root.slots() == (0..len))
            && self.check_beneath(nodes, 0, 1, 0) == Some(nodes.len())
    }

    /// Checks a node whose descendants must start at `free`, and returns where they end.
    fn check_beneath(
        &self,
        nodes: &[Node],
        index: usize,
        free: usize,
        depth: usize,
    ) -> Option<usize> {
        let (node, slots) = (&nodes[index], nodes[index].slots());
        let sound = node.start <= node.end
            && (node.axis as usize) < self.dim
            && node.pivot().is_none_or(|pivot| slots.contains(&pivot))
            && (node.copies == 0 || !slots.is_empty());
        let Some(child) = node.children(index) else { return sound.then_some(free) };
        let [first, second] = nodes.get(child..child + 2)? else { return None };
        let gap =
            node.pivot().map_or(first.end as usize..first.end as usize, |pivot| pivot..pivot + 1);
        let tiled =
            first.slots() == (slots.start..gap.start) && second.slots() == (gap.end..slots.end);
        if !(sound && tiled && child == free && depth < DEEPEST && !slots.is_empty()) {
            return None;
        }
        let free = self.check_beneath(nodes, child, free + 2, depth + 1)?;
        self.check_beneath(nodes, child + 1, free, depth + 1)
    }

    /// Whether the slots hold each of the rows `0..len` once.
    pub fn has_each_row_once(&self, len: usize) -> bool {
        let Some(rows) = self.rows.get(..len) else { return false };
        let mut seen = vec![0_u64; len.div_ceil(64)];
        for &row in rows {
            if row as usize >= len {
                return false;
            }
            seen[row as usize / 64] |= 1 << (row % 64);
        }
        seen.iter().map(|word| word.count_ones() as usize).sum::<usize>() == len
    }
}
