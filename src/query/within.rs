//! The points within a radius of each query.
//!
//! The lists go end to end into one array, but their lengths are not known beforehand and may add
//! up to more than memory holds. So a first pass makes *drafts*, up to a fixed total. The queries
//! that it leaves over are counted. Then the result is allocated once, the drafts are copied into
//! it, and a second pass writes the other lists in place.

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::sort::Sorter;
use super::{Candidates, Collector, Count, Limits, NOTHING, PerQuery, Searcher, WholeNode};
use crate::Result;
use crate::base::memory::{self, shared};
use crate::base::pool::{Run, lock, ranges};
use crate::base::simd::{F64s, Simd, dispatch, outlined, u32x8};
use crate::tuning::index::{ENTRIES_PER_CHARGE, ENTRIES_PER_TASK, UNCOUNTED_ENTRIES};

/// What to list of the points within a radius.
#[derive(Clone, Copy, Default)]
pub struct Listing {
    /// Whether to give their distances.
    pub with_distances: bool,
    /// Whether to order them by (distance, id).
    pub sorted: bool,
}

impl Listing {
    #[inline(always)]
    fn needs_keys(self) -> bool {
        self.with_distances || self.sorted
    }
}

/// The points within the radius of each query, end to end.
#[derive(Debug, PartialEq)]
pub struct Neighbourhoods {
    /// Query `i` has the entries from `offsets[i]` up to `offsets[i + 1]`.
    pub offsets: Vec<usize>,
    /// The points.
    pub ids: Vec<isize>,
    /// Their distances, or nothing if those were not asked for.
    pub distances: Vec<f64>,
}

impl Neighbourhoods {
    /// Room for lists of these `lengths`.
    fn zeroed(lengths: &[usize], listing: Listing) -> Result<Self> {
        let mut offsets = memory::zeroed(lengths.len() + 1)?;
        let mut total = 0_usize;
        for (end, &length) in offsets[1..].iter_mut().zip(lengths) {
            total = total.saturating_add(length);
            *end = total;
        }
        let ids = memory::zeroed(total)?;
        let distances = memory::zeroed(if listing.with_distances { total } else { 0 })?;
        Ok(Self { offsets, ids, distances })
    }

    /// Puts each list in the order of its ids. There must be no distances.
    pub fn sort_by_id(&mut self, run: &Run) -> Result<()> {
        debug_assert!(self.distances.is_empty());
        let lists = self.offsets.len() - 1;
        let mut rest = &mut *self.ids;
        let tasks = ranges(lists, lists_per_task(lists, rest.len())).map(|lists| {
            let offsets = &self.offsets[lists.start..=lists.end];
            let ids = rest.split_off_mut(..offsets[lists.len()] - offsets[0]);
            (ids.unwrap_or_default(), offsets)
        });
        run.for_each(tasks, |(ids, offsets)| {
            for list in offsets.windows(2) {
                ids[list[0] - offsets[0]..list[1] - offsets[0]].sort_unstable();
            }
            Ok(())
        })
    }
}

fn lists_per_task(lists: usize, entries: usize) -> usize {
    (lists * ENTRIES_PER_TASK).div_ceil(entries.max(1)).max(1)
}

/// The positions of the points whose distance is at most the radius.
pub fn within(
    searcher: &impl Searcher,
    radii: PerQuery,
    listing: Listing,
    run: &Run,
) -> Result<Neighbourhoods> {
    /// The length of a list that has no draft.
    const UNKNOWN: usize = usize::MAX;
    radii.check("r", searcher.queries())?;
    let limits = radii.limits(searcher.scale());
    let mut lengths = memory::zeroed(searcher.queries())?;
    lengths.fill(UNKNOWN);

    let drafts = Mutex::default();
    let pass =
        Pass::Draft { drafts: &drafts, total: &AtomicUsize::new(0), lengths: shared(&mut lengths) };
    searcher.search(None, &Within::new(&Job { limits, listing, pass }, run), run)?;

    let unknown = || (0..).zip(&lengths).filter(|&(_, &length)| length == UNKNOWN);
    let left_over = memory::collect(unknown().count(), unknown().map(|(query, _)| query))?;
    searcher.search(Some(&left_over), &Count::new(limits, shared(&mut lengths)), run)?;

    let mut lists = Neighbourhoods::zeroed(&lengths, listing)?;
    let result = SharedResult {
        offsets: &lists.offsets,
        positions: shared(&mut lists.ids),
        distances: shared(&mut lists.distances),
    };
    result.take_drafts(&lock(&drafts), run)?;
    let job = Job { limits, listing, pass: Pass::InPlace(result) };
    searcher.search(Some(&left_over), &Within::new(&job, run), run)?;
    Ok(lists)
}

/// Adds the new `entries` of one thread's list to a shared `total`.
///
/// It adds them in lots, so that threads seldom fight over the cache line.
#[inline(always)]
pub fn charge(total: &AtomicUsize, entries: Range<usize>) {
    let lots = entries.end / ENTRIES_PER_CHARGE - entries.start / ENTRIES_PER_CHARGE;
    if lots > 0 {
        total.fetch_add(lots * ENTRIES_PER_CHARGE, Relaxed);
    }
}

/// What is asked of one pass over the queries.
struct Job<'a> {
    limits: Limits<'a>,
    listing: Listing,
    pass: Pass<'a>,
}

enum Pass<'a> {
    /// Each collector adds a draft of its own to `drafts`. Once these hold a `total` of
    /// [`UNCOUNTED_ENTRIES`], later queries are left over.
    Draft {
        drafts: &'a Mutex<Vec<SharedDraft>>,
        total: &'a AtomicUsize,
        lengths: &'a [AtomicUsize],
    },
    /// Each list goes straight to its final place.
    InPlace(SharedResult<'a>),
}

/// The arrays of [`Neighbourhoods`], for many threads to write to.
#[derive(Clone, Copy)]
struct SharedResult<'a> {
    offsets: &'a [usize],
    positions: &'a [AtomicIsize],
    distances: &'a [AtomicU64],
}

impl SharedResult<'_> {
    /// Copies the drafts to their places, and frees each as it goes.
    fn take_drafts(&self, drafts: &[SharedDraft], run: &Run) -> Result<()> {
        let step = lists_per_task(drafts.len(), self.positions.len());
        run.for_each(drafts.chunks(step), |drafts| {
            for draft in drafts {
                let draft = std::mem::take(&mut *lock(draft));
                dispatch!(run.level, _simd => self.write(&draft));
            }
            Ok(())
        })
    }

    /// Stays inside each query's place, even if the caller's array changed since it was counted.
    #[inline(always)]
    fn write(&self, draft: &Draft) {
        for (query, entries) in &draft.lists {
            let place = self.offsets[*query]..self.offsets[query + 1];
            let positions = &draft.positions[entries.clone()];
            for (to, &position) in self.positions[place.clone()].iter().zip(positions) {
                to.store(position as isize, Relaxed);
            }
            let distances = draft.distances.get(entries.clone()).unwrap_or_default();
            for (to, distance) in
                self.distances.get(place).unwrap_or_default().iter().zip(distances)
            {
                to.store(distance.to_bits(), Relaxed);
            }
        }
    }
}

/// The lists of some queries, end to end.
#[derive(Clone, Default)]
struct Draft {
    /// Each query, and where its list lies.
    lists: Vec<(usize, Range<usize>)>,
    positions: Vec<u32>,
    distances: Vec<f64>,
}

/// Only its collector locks it during the search, so the lock is never contended.
type SharedDraft = Arc<Mutex<Draft>>;

impl Draft {
    /// Appends the list of a query, and returns where it lies.
    #[inline(always)]
    fn push<S: Simd>(
        &mut self,
        simd: S,
        query: usize,
        found: &Candidates,
        sorter: &mut Sorter,
        job: &Job,
    ) -> Result<Range<usize>> {
        let scale = job.limits.scale;
        let with_distances = job.listing.with_distances;
        found.intact()?;
        memory::reserve(&mut self.lists, 1)?;
        memory::reserve(&mut self.positions, found.len())?;
        memory::reserve(&mut self.distances, if with_distances { found.len() } else { 0 })?;
        let entries = self.positions.len()..self.positions.len() + found.len();
        if job.listing.sorted {
            let sorted = sorter.sort(simd, found, scale)?;
            self.positions.extend(sorted.entries().map(|(index, _)| found.points()[index]));
            if with_distances {
                self.distances.extend(sorted.entries().map(|(_, distance)| distance));
            }
        } else {
            self.positions.extend_from_slice(found.points());
            if with_distances {
                self.distances.extend_from_slice(found.keys());
                for key in &mut self.distances[entries.clone()] {
                    *key = scale.distance(*key);
                }
            }
        }
        self.lists.push((query, entries.clone()));
        Ok(entries)
    }

    fn clear(&mut self) {
        self.lists.clear();
        self.positions.clear();
        self.distances.clear();
    }
}

/// The collector of the points within a radius.
#[derive(Clone)]
struct Within<'a> {
    job: &'a Job<'a>,
    run: &'a Run<'a>,
    /// `None` for a query that is left over.
    query: Option<usize>,
    limit: f64,
    found: Candidates,
    sorter: Sorter,
    /// Made when the first list is finished.
    draft: Option<SharedDraft>,
}

impl<'a> Within<'a> {
    fn new(job: &'a Job<'a>, run: &'a Run) -> Self {
        Self {
            job,
            run,
            query: None,
            limit: NOTHING,
            found: Candidates::default(),
            sorter: Sorter::default(),
            draft: None,
        }
    }

    #[inline(always)]
    fn write<S: Simd>(&mut self, simd: S, query: usize) -> Result<()> {
        let is_new = self.draft.is_none();
        let draft = self.draft.get_or_insert_default();
        if is_new && let Pass::Draft { drafts, .. } = self.job.pass {
            let mut drafts = lock(drafts);
            memory::reserve(&mut drafts, 1)?;
            drafts.push(draft.clone());
        }
        let mut draft = lock(draft);
        let entries = draft.push(simd, query, &self.found, &mut self.sorter, self.job)?;
        match self.job.pass {
            Pass::Draft { total, lengths, .. } => {
                lengths[query].store(entries.len(), Relaxed);
                if is_new {
                    // A collector may make too few entries for a lot, and there may be many.
                    total.fetch_add(entries.len(), Relaxed);
                } else {
                    charge(total, entries);
                }
            }
            Pass::InPlace(result) => {
                result.write(&draft);
                draft.clear();
            }
        }
        Ok(())
    }
}

impl Collector for Within<'_> {
    const NARROWS: bool = false;
    const ABSORBS: bool = true;

    #[inline(always)]
    fn begin(&mut self, query: usize) {
        let is_left_over = match self.job.pass {
            Pass::Draft { total, .. } => total.load(Relaxed) > UNCOUNTED_ENTRIES,
            Pass::InPlace(_) => false,
        };
        self.query = (!is_left_over).then_some(query);
        self.limit = if is_left_over { NOTHING } else { self.job.limits.get(query) };
        self.found.clear();
    }

    #[inline(always)]
    fn limit(&self) -> f64 {
        self.limit
    }

    #[inline(always)]
    fn offer<S: Simd>(&mut self, simd: S, keys: F64s<S>, positions: u32x8<S>, wanted: u8) {
        self.found.push(simd, keys, positions, wanted);
    }

    #[inline(always)]
    fn offer_all<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        keys: &[F64s<S>; N],
        positions: [u32x8<S>; N],
        wanted: [u8; N],
    ) {
        let keys = self.job.listing.needs_keys().then_some(keys);
        self.found.push_all(simd, keys, positions, wanted);
    }

    #[inline(always)]
    fn absorb(&mut self, _near: f64, _far: f64, node: WholeNode) -> bool {
        if self.job.listing.needs_keys() {
            return false;
        }
        self.found.push_rows(node.rows, node.base);
        true
    }

    #[inline(always)]
    fn merge<S: Simd>(&mut self, simd: S, other: &mut Self) {
        self.query = self.query.and(other.query);
        self.found.append(simd, &other.found);
    }

    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S) {
        if let Some(query) = self.query {
            outlined!(simd, self.write(simd, query).unwrap_or_else(|error| self.run.fail(error)));
        }
    }
}
