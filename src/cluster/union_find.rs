//! Disjoint sets that many threads may join at once.
//!
//! It is the lock-free union-find of Anderson and Woll, with path halving. A parent is always
//! lower than its child, so no cycle can form, and the root of a set is its lowest member
//! whatever the order of the unions.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Result;
use crate::base::memory;

/// A partition of the numbers under some length.
pub struct UnionFind {
    parents: Vec<AtomicU32>,
}

impl UnionFind {
    /// Each of `0..len` in a set of its own.
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { parents: memory::collect(len, (0..len as u32).map(AtomicU32::new))? })
    }

    /// The lowest member of the set.
    #[inline]
    pub fn find(&self, mut member: u32) -> u32 {
        loop {
            let parent = self.parent(member);
            let grandparent = self.parent(parent);
            debug_assert!(grandparent <= parent && parent <= member);
            if grandparent == parent {
                return parent;
            }
            // A race can only put another ancestor here, which serves as well.
            self.parents[member as usize].store(grandparent, Relaxed);
            member = grandparent;
        }
    }

    /// Joins two sets. Returns false if they were one already.
    #[inline]
    pub fn union(&self, mut a: u32, mut b: u32) -> bool {
        loop {
            a = self.find(a);
            b = self.find(b);
            if a == b {
                return false;
            }
            let high = a.max(b);
            if self.parents[high as usize]
                .compare_exchange(high, a.min(b), Relaxed, Relaxed)
                .is_ok()
            {
                return true;
            }
        }
    }

    #[inline]
    fn parent(&self, member: u32) -> u32 {
        self.parents[member as usize].load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use proptest::prelude::*;

    use super::*;
    use crate::Run;

    const LEN: u32 = 300;

    proptest! {
        #[test]
        fn threads_agree_with_relabelling(
            pairs in prop::collection::vec((0..LEN, 0..LEN), 0..400),
        ) {
            let mut lowest: Vec<u32> = (0..LEN).collect();
            for &(a, b) in &pairs {
                let old = lowest[a as usize].max(lowest[b as usize]);
                let new = lowest[a as usize].min(lowest[b as usize]);
                lowest = lowest.iter().map(|&root| if root == old { new } else { root }).collect();
            }

            let sets = UnionFind::new(LEN as usize)?;
            let joined = AtomicUsize::new(0);
            Run::new(4).for_each(pairs.iter(), |&(a, b)| {
                joined.fetch_add(sets.union(a, b).into(), Relaxed);
                Ok(())
            })?;

            let roots: Vec<u32> = (0..LEN).map(|member| sets.find(member)).collect();
            prop_assert_eq!(&roots, &lowest);
            let others = (0..LEN).filter(|&member| roots[member as usize] != member).count();
            prop_assert_eq!(joined.into_inner(), others);
        }
    }
}
