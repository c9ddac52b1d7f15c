//! Each kind of query: its arrays and its collector, for anything that can be searched.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::{self, shared};
use crate::base::pool::{Run, lock, ranges};
use crate::base::simd::dispatch;
use crate::metric::Scale;
use crate::query::{
    Collector, Count, Density, Flat, Histogram, Kernel, KernelSum, Lists, Nearest, PerQuery, Sink,
    Table, Tally, Within,
};

/// A batch of queries, and the points that they are put to.
pub trait Searcher {
    /// The number of queries.
    fn queries(&self) -> usize;
    /// The number of positions. It also marks an unfilled place.
    fn positions(&self) -> usize;
    /// How the keys that collectors get relate to distances.
    fn scale(&self) -> Scale;
    /// Runs a collector for every query, or `only` some.
    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()>;
}

/// The k nearest points of each query in turn, by (distance, id).
#[derive(Debug, PartialEq)]
#[expect(missing_docs)]
pub struct Neighbours {
    pub ids: Vec<isize>,
    pub distances: Vec<f64>,
}

/// What to list of the points within a radius.
#[derive(Clone, Copy, Default)]
pub struct Listing {
    /// Whether to give their distances.
    pub with_distances: bool,
    /// Whether to order them by (distance, id).
    pub sorted: bool,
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
    /// Puts each list in the order of its ids. There must be no distances.
    pub fn sort_by_id(&mut self, run: &Run) -> Result<()> {
        let (offsets, mut rest) = (&self.offsets, &mut *self.ids);
        let step = ((offsets.len() - 1) << 14).div_ceil(rest.len().max(1)).max(1);
        let parts = ranges(offsets.len() - 1, step).map(|lists| {
            let ends = &offsets[lists.start..=lists.end];
            (rest.split_off_mut(..ends[lists.len()] - ends[0]).unwrap_or_default(), ends)
        });
        run.for_each(parts, |(ids, ends)| {
            ends.windows(2)
                .for_each(|list| ids[list[0] - ends[0]..list[1] - ends[0]].sort_unstable());
            Ok(())
        })
    }
}

/// A kernel, and the error allowed in a sum of it.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub struct Smoothing {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub atol: f64,
    pub rtol: f64,
}

/// Refuses a `k` that `len` points cannot fill. With `leaves_one_out`, a query is one of them.
#[inline]
pub fn check_k(k: usize, len: usize, leaves_one_out: bool) -> Result<()> {
    ensure!(k > 0, "k must be at least 1, not 0");
    ensure!(
        k <= len,
        "k must be less than or equal to the number of training points, {len}, not {k}"
    );
    ensure!(
        k < len || !leaves_one_out,
        "k must be less than the number of points, {len}, when each leaves itself out"
    );
    Ok(())
}

#[inline]
pub fn nearest(
    searcher: &impl Searcher,
    k: usize,
    max_distance: PerQuery,
    run: &Run,
) -> Result<Neighbours> {
    max_distance.check("max_distance", searcher.queries())?;
    let len = searcher.queries().saturating_mul(k);
    let mut nearest = Neighbours { ids: memory::zeroed(len)?, distances: memory::zeroed(len)? };
    nearest.fill(searcher, None, (k, max_distance), run)?;
    Ok(nearest)
}

impl Neighbours {
    /// Writes the positions and distances of every query, or `only` some.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        searcher: &impl Searcher,
        only: Option<&[u32]>,
        wanted: (usize, PerQuery),
        run: &Run,
    ) -> Result<()> {
        let (missing, arrays) =
            (searcher.positions() as u32, (&mut *self.distances, &mut *self.ids));
        let table = Table::new(wanted, searcher.scale(), missing, arrays);
        searcher.search(only, &Nearest::new(&table, run), run)
    }
}

pub fn count(searcher: &impl Searcher, radii: PerQuery, run: &Run) -> Result<Vec<usize>> {
    radii.check("r", searcher.queries())?;
    let mut counts = memory::zeroed(searcher.queries())?;
    searcher.search(None, &Count::new(radii.limits(searcher.scale()), shared(&mut counts)), run)?;
    Ok(counts)
}

/// A large result is written in place once it is counted, and so is never held twice.
pub fn within(
    searcher: &impl Searcher,
    radii: PerQuery,
    listing: Listing,
    run: &Run,
) -> Result<Neighbourhoods> {
    const UNKNOWN: usize = usize::MAX;
    radii.check("r", searcher.queries())?;
    let (limits, Listing { with_distances, sorted }) = (radii.limits(searcher.scale()), listing);
    let list = |only, sink| {
        searcher.search(
            only,
            &Within::new(&Lists { limits, with_distances, sorted, sink }, run),
            run,
        )
    };

    let mut lengths = memory::zeroed(searcher.queries())?;
    lengths.fill(UNKNOWN);
    let (batches, taken) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    let counts = shared(&mut lengths);
    list(None, Sink::Batches { batches: &batches, taken: &taken, lengths: counts })?;
    let length = |query: u32| counts[query as usize].load(std::sync::atomic::Ordering::Relaxed);
    let skipped: Vec<u32> =
        (0..counts.len() as u32).filter(|&query| length(query) == UNKNOWN).collect();
    searcher.search(Some(&skipped), &Count::new(limits, counts), run)?;

    let mut offsets = memory::zeroed(counts.len() + 1)?;
    (0..counts.len()).for_each(|query| offsets[query + 1] = offsets[query] + length(query as u32));
    let total = offsets[counts.len()];
    let (mut ids, mut distances) =
        (memory::zeroed(total)?, memory::zeroed(if with_distances { total } else { 0 })?);
    let flat =
        Flat { offsets: &offsets, positions: shared(&mut ids), distances: shared(&mut distances) };
    let mut batches = std::mem::take(&mut *lock(&batches));
    let step = (batches.len() << 14).div_ceil(total.max(1)).max(1);
    run.for_each(batches.chunks_mut(step), |batches| {
        dispatch!(run.level, _simd => for batch in batches {
            std::mem::take(batch).write_to(&flat);
        });
        Ok(())
    })?;
    list(Some(&skipped), Sink::Flat(&flat))?;
    Ok(Neighbourhoods { offsets, ids, distances })
}

/// For each of the ascending `radii`, the weight of the pairs within it and not within the last.
///
/// Weights go by query and by position, and are empty if all are 1.
pub fn histogram(
    searcher: &impl Searcher,
    radii: &[f64],
    weights: [&[f64]; 2],
    run: &Run,
) -> Result<Vec<f64>> {
    PerQuery::Each(radii).check("r", radii.len())?;
    ensure!(radii.is_sorted(), "r must be in ascending order");
    let edges = radii.iter().map(|&radius| searcher.scale().limit(radius)).collect();
    let histogram = Histogram { edges, weights, totals: Mutex::new(vec![0.0; radii.len()]) };
    if !radii.is_empty() {
        searcher.search(None, &Tally::new(&histogram), run)?;
    }
    Ok(std::mem::take(&mut lock(&histogram.totals)))
}

/// The logarithm of the sum of the normalised kernel over all points, whose weights go by
/// position and add up to at most `total_weight`.
pub fn log_density(
    searcher: &impl Searcher,
    (smoothing, dim): (Smoothing, usize),
    (weights, total_weight): (&[f64], f64),
    run: &Run,
) -> Result<Vec<f64>> {
    let Smoothing { kernel, bandwidth, atol, rtol } = smoothing;
    ensure!(
        (1e-150..=1e150).contains(&bandwidth),
        "h must be positive, from 1e-150 to 1e150, not {bandwidth:?}"
    );
    ensure!(
        atol >= 0.0 && rtol >= 0.0,
        "atol and rtol must be at least 0, not {atol:?} and {rtol:?}"
    );
    let (log_volume, mut log_sums) =
        (kernel.log_volume(dim, bandwidth), memory::zeroed::<f64>(searcher.queries())?);
    let job = KernelSum {
        kernel,
        bandwidth,
        scale: searcher.scale(),
        weights,
        log_total_weight: libm::log(total_weight),
        // What is under half an ulp of the sum would be lost to rounding anyway.
        log_tolerances: (libm::log(atol) + log_volume, libm::log(rtol.max(f64::EPSILON / 4.0))),
        log_sums: shared(&mut log_sums),
    };
    searcher.search(None, &Density::new(&job), run)?;
    log_sums.iter_mut().for_each(|log_sum| *log_sum -= log_volume);
    Ok(log_sums)
}
