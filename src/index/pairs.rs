//! Listing the close pairs among an index's own points.

use super::search::Search;
use super::{Index, Part, Request};
use crate::base::memory;
use crate::base::pool::Run;
use crate::query::answer;
use crate::query::{Filter, PerQuery, UNCOUNTED_ENTRIES};
use crate::tree::{Pairs, TreeView};
use crate::{Error, Result};

impl Index {
    /// Each two ids of a tree that are within `radius` of each other, the lower first, end to end.
    pub fn pairs(&self, radius: f64, run: &Run) -> Result<Vec<isize>> {
        PerQuery::Same(radius).check("r", 0)?;
        let (index, dim) = (self.compacted(run)?, self.metric.dim());
        let Some(Part { segment, .. }) = index.parts.first() else { return Ok(Vec::new()) };
        let (Some(tree), Some(_)) = (segment.tree(), self.metric.space()) else {
            return Err(Error::Invalid("pairs need a tree and a metric that a norm bounds".into()));
        };
        let rows = &tree.rows[..segment.len];
        let by_slot = index.read(&[(segment, rows)], run)?;
        let search = Search::new(&index, Request::of(by_slot.points(dim)), run)?;
        let members = [TreeView::new(tree, 0, None, false)];
        let forest = search.forest(&members, Filter::default());
        let list = |most| forest.pairs(search.queries_in_trees(), (radius, most), run);

        let mut lists = list(UNCOUNTED_ENTRIES)?;
        if lists.is_none() {
            let both_ways: usize =
                answer::count(&search, PerQuery::Same(radius), run)?.iter().sum();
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
        index.name(&mut pairs, run)?;
        Ok(pairs)
    }
}
