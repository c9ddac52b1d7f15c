//! The kinds of query, each in one file and each written once for every kind of index.
//!
//! A query is answered by two parties. A [`Searcher`] finds the points that might be wanted and
//! computes their keys. A [`Collector`] keeps what the answer needs of them, and tells the searcher
//! how far it still has to look. A new kind of query is a new collector, and a function that
//! makes its arrays and hands it to a searcher.
//!
//! Here a point is known by its *position*: its place among all stored points, which ascends with
//! its id.
//!
//! | Files | Job |
//! |---|---|
//! | `nearest`, `within`, `count`, `density` | The kinds of query |
//! | `collector`, `limits`, `filter` | What they have in common |
//! | `candidates`, `sort`, `network` | Lists of points, and ranking them |
//! | `refine` | From lower bounds to reference distances |

mod candidates;
mod collector;
mod count;
mod density;
mod filter;
mod limits;
mod nearest;
mod network;
mod refine;
mod sort;
#[cfg(test)]
mod tests;
mod within;

pub use candidates::Candidates;
use collector::weights_at;
pub use collector::{Collector, Kth, WholeNode, offer_copies};
pub use count::{Count, count, histogram};
pub use density::{Kernel, KernelSum, Profile, Smoothing};
pub use filter::{Directory, Filter};
pub use limits::{Limits, NOTHING, PerQuery, key_limit};
pub use nearest::{Nearest, Neighbours, Table, check_k, nearest};
pub use network::Network;
pub use refine::{Measurer, Refiner};
pub use within::{Listing, Neighbourhoods, charge, within};

pub use crate::tuning::index::UNCOUNTED_ENTRIES;

use crate::Result;
use crate::base::pool::{Run, ranges};
use crate::metric::Scale;
use crate::tuning::index::STEPS_PER_TASK;

/// A batch of queries, and the points that they are put to.
pub trait Searcher {
    /// The number of queries.
    fn queries(&self) -> usize;

    /// The number of positions. It also marks an unfilled place.
    fn positions(&self) -> usize;

    /// How the keys that collectors get relate to distances.
    fn scale(&self) -> Scale;

    /// Runs a clone of `collector` for every query, or `only` some.
    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()>;

    /// Fills `table` for every query, or `only` some. The trees have a quicker way of their own.
    #[inline]
    fn search_nearest(&self, only: Option<&[u32]>, table: &Table, run: &Run) -> Result<()> {
        self.search(only, &Nearest::new(table, run), run)
    }
}

/// Calls `search` for each of `count` queries, or `only` some, each of which takes about `steps`.
pub fn search_each<W>(
    count: usize,
    only: Option<&[u32]>,
    steps: usize,
    workspace: impl Fn() -> W + Sync,
    run: &Run,
    search: impl Fn(&mut W, usize) -> Result<()> + Sync,
) -> Result<()> {
    let count = only.map_or(count, <[u32]>::len);
    let tasks = ranges(count, STEPS_PER_TASK.div_ceil(steps.max(1)));
    run.plan(count);
    run.for_each_with(tasks, workspace, |workspace, task| {
        run.advance(task.len());
        for at in task {
            search(workspace, only.map_or(at, |only| only[at] as usize))?;
        }
        Ok(())
    })
}
