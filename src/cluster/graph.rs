//! What the clustering algorithms need of their points.

use super::gather::AnyGatherer;
use crate::Result;
use crate::base::pool::Run;
use crate::metric::Scale;
use crate::query::Neighbours;

/// Points numbered from 0, with a distance between any two, that can be their own queries.
pub trait Graph: Sync {
    /// The number of points.
    fn len(&self) -> usize;

    /// How the keys that gatherers get relate to distances.
    fn scale(&self) -> Scale;

    /// At least `fewest` of the nearest points of each point, itself included, and as many more
    /// as it pays to list. `None` if lists do not pay.
    fn nearest(&self, fewest: usize, run: &Run) -> Result<Option<Neighbours>>;

    /// Runs a clone of `gatherer` for each query.
    fn search(&self, scope: Scope, gatherer: AnyGatherer, run: &Run) -> Result<()>;
}

/// Which points ask, and which they may be given. By default each is given all, itself included.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The points that ask.
    pub queries: Option<&'a [u32]>,
    /// Points whose byte is 0 are left out.
    pub mask: Option<&'a [u8]>,
    /// The group of each point. A query is given no point of its own group.
    pub groups: Option<&'a [u32]>,
}

impl Scope<'_> {
    pub fn allows(&self, query: usize, point: usize) -> bool {
        self.mask.is_none_or(|mask| mask[point] != 0)
            && self.groups.is_none_or(|groups| groups[point] != groups[query])
    }
}
