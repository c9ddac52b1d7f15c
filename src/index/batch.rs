//! A batch of queries, checked against an index and ready to be searched.

use std::borrow::Cow;

use super::gather::Choice;
use super::input::Omission;
use super::kinds::TreeSearch;
use super::{Index, PointSet, PointStore, Structure};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Points, ScalarType, Store};
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::metric::{Embedded, Inspector, Scale};
use crate::query::{Collector, Filter, Nearest, Searcher, Table};
use crate::scan::sparse::SparseRows;

/// Some queries, and which points each may be given.
#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// `None` stands for the live points, each of which leaves itself out.
    pub points: Option<PointSet<'a>>,
    /// A byte for each id. Points whose byte is 0 are left out.
    pub mask: Option<&'a [u8]>,
    /// A group for each id and for each query. A query is never given a point of its own group.
    /// The live points as queries have their own groups, unless others are given.
    pub groups: Option<(&'a [i64], Option<&'a [i64]>)>,
}

impl<'a> Request<'a> {
    /// These queries, with no filter.
    pub fn of(points: impl Into<PointSet<'a>>) -> Self {
        Self { points: Some(points.into()), ..Self::default() }
    }
}

/// The queries as the caller gave them, or a copy that suits the index.
enum Queries<'a> {
    Given(PointSet<'a>),
    Copied(PointStore),
}

/// Which stored point each query leaves out as itself.
enum Own {
    None,
    /// The one whose position is the query's number.
    InOrder,
    /// The one at this position, which lies past the end if the mask has dropped the point.
    At(Vec<u32>),
}

/// A [`Request`] that has been checked. It is the [`Searcher`] of every kind of index.
pub struct Batch<'a> {
    /// The index that was asked, or one of just the points that pass the mask.
    pub index: Cow<'a, Index>,
    queries: Queries<'a>,
    /// The queries that find nothing, by the index's [`super::NanPolicy`].
    omission: Option<Omission>,
    /// The queries in the coordinates of the trees, where those differ.
    pub(super) embedded: Option<Embedded>,
    /// Whether some coordinate of a query is so small that squares may underflow.
    pub(super) tiny: bool,
    mask: Option<&'a [u8]>,
    /// By id and by query.
    groups: Option<(&'a [i64], Cow<'a, [i64]>)>,
    own: Own,
}

impl<'a> Batch<'a> {
    #[inline]
    pub fn new(index: &'a Index, request: Request<'a>, run: &Run) -> Result<Self> {
        let queries = match request.points {
            Some(points) => Queries::Given(points),
            None => Queries::Copied(Structure::read_queries(
                index,
                &Choice::live(&index.segments)?,
                run,
            )?),
        };
        let mut batch = Self {
            index: Cow::Borrowed(index),
            queries,
            omission: None,
            embedded: None,
            tiny: false,
            mask: None,
            groups: None,
            own: Own::None,
        };
        if request.points.is_some() {
            batch.check_queries(run)?;
        }
        batch.embed_queries(run)?;
        if let Some(mask) = request.mask {
            batch.apply_mask(index, mask, run)?;
        }
        if let Some((by_id, by_query)) = request.groups {
            batch.apply_groups(index, by_id, by_query, request.points.is_none())?;
        }
        if request.points.is_none() {
            batch.own = batch.find_own(index)?;
        }
        Ok(batch)
    }

    /// Refuses queries that the metric cannot measure, and copies those that need a change.
    #[inline]
    fn check_queries(&mut self, run: &Run) -> Result<()> {
        self.index.check_shape(self.point_set())?;
        if matches!(self.point_set(), PointSet::Sparse(_)) {
            return Ok(());
        }
        self.omission = self.index.omission(self.points(), run)?;
        if let Some(omission) = &self.omission {
            self.replace_queries(omission.blanked(self.points())?);
        }
        if self.index.is_tree() && self.points().scalar_type().is_narrow() {
            self.replace_queries(self.points().convert(ScalarType::F32, run)?);
        }
        if let Some(normal) = self.index.normal_form(self.points(), run)? {
            self.replace_queries(normal);
        }
        if self.index.is_sparse() {
            let rows = SparseRows::from_dense(self.points(), run)?;
            self.queries = Queries::Copied(PointStore::Sparse(rows));
        } else {
            self.tiny =
                Inspector::new(&self.index.metric, self.points(), "X", run).inspect_all()?;
        }
        Ok(())
    }

    fn replace_queries(&mut self, copy: Store) {
        self.queries = Queries::Copied(PointStore::Dense(copy));
    }

    #[inline]
    fn embed_queries(&mut self, run: &Run) -> Result<()> {
        let metric = self.index.metric();
        // A scan embeds each query as it goes, but that is too late to refuse one.
        if metric.moves_points() && (self.index.is_tree() || metric.embeds_prepared()) {
            self.embedded = Some(metric.embed_all(self.points(), "X", run)?);
        }
        Ok(())
    }

    fn apply_mask(&mut self, index: &Index, mask: &'a [u8], run: &Run) -> Result<()> {
        ensure!(
            mask.len() as i64 == index.next_id,
            "where must have one value for each of the {} ids, not {}",
            index.next_id,
            mask.len()
        );
        match index.narrowed(mask, self.queries(), run)? {
            Some(narrowed) => self.index = Cow::Owned(narrowed),
            None => self.mask = Some(mask),
        }
        Ok(())
    }

    fn apply_groups(
        &mut self,
        index: &Index,
        by_id: &'a [i64],
        by_query: Option<&'a [i64]>,
        queries_are_live_points: bool,
    ) -> Result<()> {
        ensure!(
            by_id.len() as i64 == index.next_id,
            "groups must have one stored group for each of the {} ids, not {}",
            index.next_id,
            by_id.len()
        );
        let queries = self.queries();
        ensure!(
            by_query.map_or(queries_are_live_points, |groups| groups.len() == queries),
            "groups must have one query group for each of the {queries} queries"
        );
        let by_query = match by_query {
            Some(groups) => groups.into(),
            None => memory::collect(queries, index.ids().map(|id| by_id[id as usize]))?.into(),
        };
        self.groups = Some((by_id, by_query));
        Ok(())
    }

    /// Where the live points of the index that was `asked` lie in the one that is searched.
    fn find_own(&self, asked: &Index) -> Result<Own> {
        if self.index.len() == asked.len() && self.index.positions() == asked.len() {
            return Ok(Own::InOrder);
        }
        let mut positions = memory::zeroed(asked.len())?;
        let mut stored = self.index.live_points().peekable();
        for (position, id) in positions.iter_mut().zip(asked.ids()) {
            *position =
                stored.next_if(|point| point.id == id).map_or(u32::MAX, |point| point.position);
        }
        Ok(Own::At(positions))
    }

    /// The queries.
    #[inline]
    pub fn point_set(&self) -> PointSet<'_> {
        match &self.queries {
            Queries::Given(points) => *points,
            Queries::Copied(store) => store.point_set(self.index.columns()),
        }
    }

    /// The queries, unless the index is sparse.
    #[inline]
    pub fn points(&self) -> Points<'_> {
        match self.point_set() {
            PointSet::Dense(points) => points,
            PointSet::Sparse(_) => unreachable!("only a sparse index takes sparse queries"),
        }
    }

    /// The queries that find nothing because they are not finite.
    pub fn omitted(&self) -> &[u32] {
        self.omission.as_ref().map_or(&[], |omission| &omission.omitted)
    }

    /// Which points each query may be given.
    #[inline]
    pub fn filter(&self) -> Filter<'_> {
        let mut filter = match &self.own {
            Own::None => Filter::default(),
            Own::InOrder => Filter::default().without_own(),
            Own::At(positions) => Filter::default().without_positions(positions),
        };
        if self.index.len() as i64 != self.index.next_id {
            filter = filter.with_directory(&*self.index);
        }
        if let Some(mask) = self.mask {
            filter = filter.with_mask(mask);
        }
        if let Some((by_id, by_query)) = &self.groups {
            filter = filter.with_groups(by_id, by_query);
        }
        filter
    }

    /// The same batch, but the live points no longer leave themselves out.
    pub fn including_own(self) -> Self {
        Self { own: Own::None, ..self }
    }

    /// Lifts the rule that the live points leave themselves out, if that is the only filter and
    /// each is sure to be at distance 0 from itself. Returns whether it did.
    pub fn let_points_count_themselves(&mut self) -> bool {
        let unfiltered = self.mask.is_none() && self.groups.is_none();
        let whole = matches!(self.index, Cow::Borrowed(_));
        let exact = self.index.is_tree() && TreeSearch::new(self).exact_scale.is_some();
        let lifts = !matches!(self.own, Own::None) && unfiltered && whole && exact;
        if lifts {
            self.own = Own::None;
        }
        lifts
    }

    /// As [`Searcher::search`], under another `filter` than the request's.
    pub fn search_filtered<C: Collector>(
        &self,
        filter: Filter,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
    ) -> Result<()> {
        self.search_or_skip(only, collector, run, |only| {
            Structure::search(self, filter, only, collector, run)
        })
    }

    /// Calls `search` for the queries that can find a point, and gives the others empty answers.
    #[inline]
    fn search_or_skip<C: Collector>(
        &self,
        only: Option<&[u32]>,
        collector: &C,
        run: &Run,
        search: impl FnOnce(Option<&[u32]>) -> Result<()>,
    ) -> Result<()> {
        let count = only.map_or(self.queries(), <[u32]>::len);
        if count == 0 {
            return Ok(());
        }
        if self.omission.is_none() && !self.index.is_empty() {
            return search(only);
        }
        let mut searched = Vec::new();
        memory::reserve(&mut searched, count)?;
        let mut collector = collector.clone();
        for query in (0..count).map(|at| only.map_or(at as u32, |only| only[at])) {
            if self.index.is_empty() || self.omitted().binary_search(&query).is_ok() {
                collector.begin(query as usize);
                dispatch!(run.level, simd => collector.finish(simd));
            } else {
                searched.push(query);
            }
        }
        if searched.is_empty() { run.outcome() } else { search(Some(&searched)) }
    }
}

impl Searcher for Batch<'_> {
    #[inline]
    fn queries(&self) -> usize {
        self.point_set().len()
    }

    #[inline]
    fn positions(&self) -> usize {
        self.index.positions()
    }

    #[inline]
    fn scale(&self) -> Scale {
        if self.index.is_tree() { TreeSearch::new(self).scale() } else { Scale::Linear }
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        self.search_filtered(self.filter(), only, collector, run)
    }

    #[inline]
    fn search_nearest(&self, only: Option<&[u32]>, table: &Table, run: &Run) -> Result<()> {
        self.search_or_skip(only, &Nearest::new(table, run), run, |only| {
            Structure::search_nearest(self, only, table, run)
        })
    }
}
