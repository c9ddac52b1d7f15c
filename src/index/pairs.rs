//! Listing the close pairs among an index's own points.

use super::gather::{Choice, SegmentRows};
use super::kinds::TreeSearch;
use super::{Batch, Index, Request, Structure, TreeSegment};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::query::{self, PerQuery, UNCOUNTED_ENTRIES};
use crate::tree::Pairs;

impl Index {
    /// Each two ids of a tree that are within `radius` of each other, the lower first, end to end.
    pub fn pairs(&self, radius: f64, run: &Run) -> Result<Vec<isize>> {
        PerQuery::Same(radius).check("r", 0)?;
        let (index, dim) = (self.compacted(run)?, self.metric.dim());
        ensure!(
            self.is_tree() && self.metric.space().is_some(),
            "pairs need a tree and a metric that a norm bounds"
        );
        let Some(segment) = index.segments.first().filter(|_| radius >= 0.0) else {
            return Ok(Vec::new());
        };
        let rows = &TreeSegment::of(segment).tree.rows[..segment.len];
        let in_slots =
            SegmentRows { segment, rows: memory::collect(rows.len(), rows.iter().copied())? };
        let by_slot = Structure::read(&index, &Choice { parts: vec![in_slots] }, run)?;
        let batch = Batch::new(&index, Request::of(by_slot.point_set(dim)), run)?;
        let search = TreeSearch::new(&batch);
        let list = |most| {
            search.with_forest(false, |forest| {
                forest.pairs(search.queries_in_trees(), (radius, most), run)
            })
        };

        let mut lists = list(UNCOUNTED_ENTRIES)?;
        if lists.is_none() {
            let both_ways: usize = query::count(&batch, PerQuery::Same(radius), run)?.iter().sum();
            // Only an array that is seen to be used is sure to be asked for.
            std::hint::black_box(memory::zeroed::<isize>(both_ways)?);
            lists = list(usize::MAX)?;
        }
        let lists = lists.unwrap_or_default();
        let mut pairs =
            memory::zeroed::<isize>(lists.iter().map(|list| 2 * list.later.len()).sum())?;
        let mut rest = pairs.as_chunks_mut::<2>().0;
        let parts = lists.into_iter().map(|list| (rest.split_off_mut(..list.later.len()), list));
        run.for_each(parts, |(pairs, Pairs { earlier, later })| {
            for (pair, (&a, &b)) in pairs.into_iter().flatten().zip(earlier.iter().zip(&later)) {
                let (a, b) = (rows[a as usize], rows[b as usize]);
                *pair = [a.min(b) as isize, a.max(b) as isize];
            }
            Ok(())
        })?;
        index.positions_to_ids(&mut pairs, run)?;
        Ok(pairs)
    }
}
