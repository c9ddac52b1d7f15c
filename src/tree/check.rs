//! Checking a tree that came from a file, so that searching it is safe and ends.
//!
//! Wrong coordinates or regions can only give wrong answers, which is the checksum's concern.

use super::{DEEPEST, Node, Tree};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::tuning::tree::FEWEST_POINTS_TO_SHARE_A_CHECK;

impl Tree {
    /// Whether it is a well-formed tree of `len` points.
    pub fn is_sound(&self, len: usize, run: &Run) -> Result<bool> {
        if len < FEWEST_POINTS_TO_SHARE_A_CHECK {
            return Ok(self.has_sound_nodes(len) && self.has_each_row_once(len)?);
        }
        let passed = run.map(0..2, |check| match check {
            0 => Ok(self.has_sound_nodes(len)),
            _ => self.has_each_row_once(len),
        })?;
        Ok(!passed.contains(&false))
    }

    /// Whether the nodes form one shallow tree whose leaves and pivots share out `len` slots.
    fn has_sound_nodes(&self, len: usize) -> bool {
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
        let node = &nodes[index];
        let slots = node.slots();
        let sound = node.start <= node.end
            && (node.axis as usize) < self.dim
            && node.pivot().is_none_or(|pivot| slots.contains(&pivot))
            && (node.copies == 0 || !slots.is_empty());
        let Some(child) = node.children(index) else { return sound.then_some(free) };
        let [first, second] = nodes.get(child..child + 2)? else { return None };
        let between = match node.pivot() {
            Some(pivot) => pivot..pivot + 1,
            None => first.end as usize..first.end as usize,
        };
        let tiled = first.slots() == (slots.start..between.start)
            && second.slots() == (between.end..slots.end);
        if !(sound && tiled && child == free && depth < DEEPEST && !slots.is_empty()) {
            return None;
        }
        let free = self.check_beneath(nodes, child, free + 2, depth + 1)?;
        self.check_beneath(nodes, child + 1, free, depth + 1)
    }

    /// Whether the slots hold each of the rows `0..len` once.
    fn has_each_row_once(&self, len: usize) -> Result<bool> {
        let Some(rows) = self.rows.get(..len) else { return Ok(false) };
        let mut seen = memory::zeroed::<u64>(len.div_ceil(64))?;
        for &row in rows {
            if row as usize >= len {
                return Ok(false);
            }
            seen[row as usize / 64] |= 1 << (row % 64);
        }
        Ok(seen.iter().map(|word| word.count_ones() as usize).sum::<usize>() == len)
    }
}
