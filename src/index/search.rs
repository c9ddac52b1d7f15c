//! Putting a batch of queries to an index: checking them, filtering, and choosing the path.

use std::borrow::Cow;
use std::sync::Mutex;

use smallvec::SmallVec;

use super::{Index, Part, Structure};
use crate::Result;
use crate::base::error::ensure;
use crate::base::points::{Points, Store};
use crate::base::pool::Run;
use crate::metric::{Embedded, Inspector, RadiusBound, Scale};
use crate::query::answer::Searcher;
use crate::query::{Collector, Filter};
use crate::scan::{self, Scans};
use crate::tree::{self, Forest, Keys, Queries, Trail};

/// Some queries, and which points each may be given.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// `None` stands for the live points, each of which leaves itself out.
    pub points: Option<Points<'a>>,
    /// A byte for each id. Points whose byte is 0 are left out.
    pub mask: Option<&'a [u8]>,
    /// A group for each id and for each query. A query is never given a point of its own group.
    /// The live points as queries have their own groups, unless others are given.
    pub groups: Option<(&'a [i64], Option<&'a [i64]>)>,
}

impl<'a> Request<'a> {
    /// These queries, with no filter.
    pub fn of(points: Points<'a>) -> Self {
        Self { points: Some(points), ..Self::default() }
    }
}

pub struct Search<'a> {
    /// The index that was asked, or one of just the points that pass the mask.
    pub index: Cow<'a, Index>,
    request: Request<'a>,
    /// The queries, if they had to be wrapped or read out of the index.
    owned: Option<Store>,
    /// The id of each query, if they are the live points.
    own_ids: Vec<i64>,
    leaves_own_out: bool,
    embedded: Option<Embedded>,
    /// The scale of the keys, if collectors take them as they are: they give the reference
    /// distance, or a shortlist is being made.
    pub exact: Option<Scale>,
    pub trail: Option<&'a Mutex<Trail>>,
}

impl<'a> Search<'a> {
    #[inline]
    pub fn new(index: &'a Index, request: Request<'a>, run: &Run) -> Result<Self> {
        let metric = index.metric();
        let mut tiny = index.parts.iter().any(|part| part.segment.tiny);
        let (owned, own_ids) = match request.points {
            Some(points) => {
                index.check_columns(points)?;
                let wrapped = metric.wrap(points, run)?;
                let points = wrapped.as_ref().map_or(points, |wrapped| wrapped.points(points.dim));
                tiny |= Inspector::new(metric, points, "X", run).inspect_all()?;
                (wrapped, Vec::new())
            }
            None => index.rows(run).map(|rows| (Some(rows.points), rows.ids))?,
        };
        let is_tree = index.is_tree();
        let exact = metric.exact_scale(tiny).filter(|_| is_tree);
        let mut search = Self {
            index: Cow::Borrowed(index),
            request,
            owned,
            own_ids,
            leaves_own_out: request.points.is_none(),
            embedded: None,
            exact,
            trail: None,
        };
        // A scan embeds each query as it goes, but that is too late to refuse one.
        if metric.moves_points() && (is_tree || metric.embeds_prepared()) {
            search.embedded = Some(metric.embed_all(search.points(), "X", run)?);
        }
        if request.mask.is_some() || request.groups.is_some() {
            search.check_filters()?;
        }
        if let Some(mask) = request.mask
            && let Some(narrowed) = index.narrowed(mask, search.queries(), run)?
        {
            (search.index, search.request.mask) = (Cow::Owned(narrowed), None);
        }
        Ok(search)
    }

    #[inline]
    pub fn points(&self) -> Points<'_> {
        match (&self.owned, self.request.points) {
            (Some(owned), _) => owned.points(self.index.metric.dim()),
            (None, Some(points)) => points,
            (None, None) => unreachable!("the live points have been read out"),
        }
    }

    #[inline]
    pub fn queries_in_trees(&self) -> Queries<'_> {
        let given = self.points();
        match &self.embedded {
            Some(Embedded { coordinates, errors }) => {
                let embedded = Points::new(coordinates, self.index.metric.embedded_dim());
                Queries { given, embedded, errors }
            }
            None => Queries { given, embedded: given, errors: &[] },
        }
    }

    /// The metric's radius_bound, allowing for the rounding of the trees' points.
    #[inline]
    pub fn radius_bound(&self) -> RadiusBound {
        let error = self.index.parts.iter().map(|part| part.segment.error).fold(0.0, f64::max);
        self.index.metric.radius_bound(error)
    }

    #[inline]
    pub fn forest<'b>(&'b self, members: &'b [tree::TreeView], filter: Filter<'b>) -> Forest<'b> {
        let keys = match self.exact {
            Some(_) => Keys::Exact,
            None => Keys::Bounds(self.radius_bound()),
        };
        Forest { trees: members, metric: self.index.metric(), keys, filter, trail: self.trail }
    }

    /// Lifts the rule that the live points leave themselves out, if that is the only filter and
    /// each is sure to be within any radius of itself. Returns whether it did.
    pub fn lets_points_count_themselves(&mut self) -> bool {
        let unfiltered = self.request.mask.is_none() && self.request.groups.is_none();
        let narrowed = matches!(self.index, Cow::Owned(_));
        let lifts = self.leaves_own_out && unfiltered && !narrowed && self.exact.is_some();
        self.leaves_own_out &= !lifts;
        lifts
    }

    fn check_filters(&self) -> Result<()> {
        let (ids, queries) = (self.index.next_id as usize, self.queries());
        if let Some(mask) = self.request.mask {
            ensure!(
                mask.len() == ids,
                "where must have one value for each of the {ids} ids, not {}",
                mask.len()
            );
        }
        if let Some((stored, asked)) = self.request.groups {
            ensure!(
                stored.len() == ids,
                "groups must have one stored group for each of the {ids} ids, not {}",
                stored.len()
            );
            let fits = asked.map_or(self.request.points.is_none(), |asked| asked.len() == queries);
            ensure!(fits, "groups must have one query group for each of the {queries} queries");
        }
        Ok(())
    }

    /// Whether a position is live and passes the mask.
    #[inline]
    fn keeps(&self, position: u32) -> bool {
        self.index.locate(position as usize).is_some_and(|(part, row)| {
            part.is_live(row)
                && self.request.mask.is_none_or(|mask| mask[part.segment.id(row) as usize] != 0)
        })
    }

    /// Whether a position is neither the query itself nor of its group.
    #[inline]
    fn allows(&self, query: usize, position: u32) -> bool {
        let Some((part, row)) = self.index.locate(position as usize) else { return false };
        let id = part.segment.id(row);
        let own_group = |(stored, asked): (&[i64], Option<&[i64]>)| {
            stored[id as usize]
                == asked.map_or_else(|| stored[self.own_ids[query] as usize], |asked| asked[query])
        };
        self.own_ids.get(query) != Some(&id) && !self.request.groups.is_some_and(own_group)
    }

    /// Calls `search` with the filter.
    #[inline]
    fn filtered(&self, search: impl FnOnce(Filter) -> Result<()>) -> Result<()> {
        let (positions, Request { mask, groups, .. }) = (self.positions(), self.request);
        let (keeps, allows) =
            (|position| self.keeps(position), |query, position| self.allows(query, position));
        let all_live = self.index.len() == positions;
        let own_in_place = self.leaves_own_out && all_live && self.own_ids.len() == positions;
        search(Filter {
            excludes_own: own_in_place,
            keeps: (mask.is_some() || !all_live).then_some(&keeps),
            allows: (groups.is_some() || self.leaves_own_out && !own_in_place).then_some(&allows),
        })
    }

    /// Each part's structure, its first position and its points as given.
    #[inline]
    pub fn members(&self) -> impl Iterator<Item = (&Structure, u32, Option<Points<'_>>)> {
        self.index.parts.iter().scan(0, |next, Part { segment, .. }| {
            let base = std::mem::replace(next, *next + segment.len as u32);
            Some((
                &segment.structure,
                base,
                segment.given.as_ref().map(|given| given.points(self.index.metric.dim())),
            ))
        })
    }
}

impl Searcher for Search<'_> {
    #[inline]
    fn queries(&self) -> usize {
        self.points().len()
    }

    #[inline]
    fn positions(&self) -> usize {
        self.index.positions()
    }

    #[inline]
    fn scale(&self) -> Scale {
        self.exact.unwrap_or(Scale::Linear)
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let (metric, given) = (self.index.metric(), self.points());
        if only.map_or(given.len(), <[u32]>::len) == 0 {
            return Ok(());
        }
        let (mut trees, mut scans) = (SmallVec::<[_; 2]>::new(), Vec::new());
        for (structure, base, given) in self.members() {
            match (structure, given) {
                (Structure::Tree(tree), _) => {
                    trees.push(tree::TreeView::new(tree, base, given, collector.wants_memos()))
                }
                (Structure::Scan(scan), Some(points)) => {
                    scans.push(scan::Member { scan, points, base })
                }
                (Structure::Scan(_), None) => unreachable!("a scan keeps its points"),
            }
        }
        self.filtered(|filter| {
            if trees.is_empty() {
                return Scans { members: &scans, metric, filter }
                    .search(given, only, collector, run);
            }
            let forest = self.forest(&trees, filter);
            match collector.table() {
                Some(table) => forest.nearest(self.queries_in_trees(), only, table, run),
                None => forest.search(self.queries_in_trees(), only, collector, run),
            }
        })
    }
}
