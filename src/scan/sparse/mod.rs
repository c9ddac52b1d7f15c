//! The scan of sparse points, through an inverted index.
//!
//! In the Euclidean and the Manhattan norm, the key of `q - x` is `key(q) + key(x)` less an
//! *overlap* to which only the columns that both have contribute. Each of the three sums has a
//! rounding error under `(terms + 4) eps (key(q) + key(x))`. Taking that off gives a lower bound,
//! and the reference distance decides among the points that it leaves.

mod postings;
mod rows;

use postings::Postings;
pub use rows::SparseRows;
use rows::{Entry, Packer};

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{
    F64s, LANES, Simd, SimdBase, bits, counting, dispatch, first_lanes, one_by_one, prefetch,
};
use crate::metric::{MOST_COLUMNS, Metric, MetricKind, Norm, Scale};
use crate::query::answer::{self, Listing, Neighbourhoods, Neighbours, Searcher};
use crate::query::{Collector, Filter, PerQuery, Refiner, Source, search_each};

/// An index of sparse points. It gives the bits that an index of the dense points gives.
pub struct SparseScan {
    metric: Metric,
    norm: Norm,
    rows: SparseRows,
    /// The key of each row, padded to whole vectors.
    keys: Vec<f64>,
    postings: Postings,
    longest_row: usize,
}

impl SparseScan {
    /// The metrics that it takes.
    pub const METRICS: [MetricKind; 4] =
        [MetricKind::Euclidean, MetricKind::Sqeuclidean, MetricKind::Manhattan, MetricKind::Cosine];

    /// Indexes `rows`.
    pub fn build(mut rows: SparseRows, formula: MetricKind, run: &Run) -> Result<Self> {
        ensure!(!rows.is_empty(), "X has no rows, and needs at least 1");
        let metric = Metric::new(formula, rows.dim.min(MOST_COLUMNS))?;
        let name = metric.kind().name();
        ensure!(
            Self::METRICS.iter().any(|formula| formula.name() == name),
            "metric {name} is not valid for sparse input"
        );
        prepare(&metric, &mut rows, run);
        let norm = metric.space().map_or(Norm::Euclidean, |space| space.norm);

        let mut keys = memory::zeroed(rows.len().next_multiple_of(LANES))?;
        (0..rows.len()).for_each(|row| keys[row] = key_of(norm, rows.row(row)));
        let postings = Postings::new(&rows)?;
        let longest_row = (0..rows.len()).map(|row| rows.row(row).len()).max().unwrap_or(0);
        Ok(Self { metric, norm, rows, keys, postings, longest_row })
    }

    /// The number of points.
    #[expect(clippy::len_without_is_empty, reason = "it is never empty")]
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// As [`crate::Index::nearest`]. `None` stands for the stored points.
    pub fn nearest(
        &self,
        queries: Option<SparseRows>,
        k: usize,
        mask: Option<&[u8]>,
        run: &Run,
    ) -> Result<Neighbours> {
        answer::check_k(k, self.len(), queries.is_none())?;
        self.ask(queries, mask, run, |search| answer::nearest(search, k, PerQuery::UNBOUNDED, run))
    }

    /// As [`crate::Index::within`].
    pub fn within(
        &self,
        queries: Option<SparseRows>,
        (radii, listing): (PerQuery, Listing),
        mask: Option<&[u8]>,
        run: &Run,
    ) -> Result<Neighbourhoods> {
        self.ask(queries, mask, run, |search| answer::within(search, radii, listing, run))
    }

    fn ask<R>(
        &self,
        mut queries: Option<SparseRows>,
        mask: Option<&[u8]>,
        run: &Run,
        answer: impl FnOnce(&Search) -> Result<R>,
    ) -> Result<R> {
        if let Some(queries) = &mut queries {
            ensure!(
                queries.dim == self.rows.dim,
                "X has {} columns, but the index has {}",
                queries.dim,
                self.rows.dim
            );
            prepare(&self.metric, queries, run);
        }
        Filter::of_mask(queries.is_none(), mask, self.len(), |filter| {
            answer(&Search { scan: self, queries: queries.as_ref().unwrap_or(&self.rows), filter })
        })
    }
}

fn prepare(metric: &Metric, rows: &mut SparseRows, run: &Run) {
    if matches!(metric.kind(), MetricKind::Cosine) {
        dispatch!(run.level, simd => rows.normalise(simd));
    }
}

fn key_of(norm: Norm, row: &[Entry]) -> f64 {
    row.iter().map(|entry| norm.scale().key(entry.value.abs())).sum()
}

struct Search<'a> {
    scan: &'a SparseScan,
    queries: &'a SparseRows,
    filter: Filter<'a>,
}

impl Searcher for Search<'_> {
    fn queries(&self) -> usize {
        self.queries.len()
    }

    fn positions(&self) -> usize {
        self.scan.len()
    }

    fn scale(&self) -> Scale {
        Scale::Linear
    }

    fn search<C: Collector>(&self, only: Option<&[u32]>, collector: &C, run: &Run) -> Result<()> {
        let (scan, radius_bound) = (self.scan, self.scan.metric.radius_bound(0.0));
        let workspace = || Workspace {
            collector: collector.clone(),
            refiner: Refiner::new(radius_bound, scan.norm.scale()),
            overlaps: vec![0.0; scan.keys.len()],
            packer: Packer::default(),
        };
        let steps = 4 * scan.len() + scan.rows.entries.len() / 8;
        search_each((self.queries(), only), steps, workspace, run, |workspace, query| {
            dispatch!(run.level, simd => self.answer(simd, query, workspace, run));
            workspace.refiner.intact()
        })
    }
}

struct Workspace<C> {
    collector: C,
    refiner: Refiner,
    /// One for each row. They are 0 between queries.
    overlaps: Vec<f64>,
    packer: Packer,
}

impl Search<'_> {
    #[inline(always)]
    fn answer<S: Simd, C: Collector>(
        &self,
        simd: S,
        query: usize,
        workspace: &mut Workspace<C>,
        run: &Run,
    ) {
        /// The most points that wait to be measured.
        const HOARD: usize = 1 << 12;
        let Workspace { collector, refiner, overlaps, packer } = workspace;
        let (scan, entries) = (self.scan, self.queries.row(query));
        match scan.norm {
            Norm::Euclidean => scan.postings.add_terms(entries, overlaps, |a, b| 2.0 * a * b),
            _ => {
                scan.postings.add_terms(entries, overlaps, |a, b| a.abs() + b.abs() - (a - b).abs())
            }
        }
        let share = 1.0 - (4 * (entries.len() + scan.longest_row) + 32) as f64 * f64::EPSILON;
        let own_key = key_of(scan.norm, entries);
        let (mut source, open) =
            (Measured { scan, query: entries, packer, run }, Filter::default());
        collector.begin(query);
        refiner.begin(scan.metric.radius_bound(0.0), collector);
        let mut crowded = collector.quota().min(HOARD);
        let parts = scan.keys.chunks_exact(LANES).zip(overlaps.chunks_exact_mut(LANES));
        for (part, (keys, overlaps)) in parts.enumerate() {
            let apart = (F64s::from_slice(simd, keys) + own_key) * share;
            let bounds = (apart - F64s::from_slice(simd, overlaps)).max(0.0);
            overlaps.fill(0.0);
            let wanted = bits(bounds.simd_le(refiner.limit));
            if wanted != 0 {
                let (rows, present) =
                    (counting(simd, (part * LANES) as u32), first_lanes(scan.len() - part * LANES));
                refiner.pending.push(
                    simd,
                    bounds,
                    rows,
                    self.filter.of_points(query, rows, wanted & present),
                );
                if refiner.pending.len() >= crowded {
                    refiner.drain(simd, collector, &mut source, (&open, query));
                    crowded = crowded.saturating_mul(8).min(HOARD);
                }
            }
        }
        refiner.drain(simd, collector, &mut source, (&open, query));
        collector.finish(simd);
    }
}

/// The stored rows as one query sees them.
struct Measured<'a> {
    scan: &'a SparseScan,
    query: &'a [Entry],
    packer: &'a mut Packer,
    run: &'a Run<'a>,
}

impl Source for Measured<'_> {
    #[inline(always)]
    fn position(&self, row: u32) -> u32 {
        row
    }

    #[inline(always)]
    fn prefetch(&self, row: u32) {
        prefetch(self.scan.rows.row(row as usize));
    }

    #[inline(always)]
    fn distances<S: Simd>(&mut self, simd: S, rows: &[u32], wanted: u8) -> F64s<S> {
        one_by_one(
            F64s::splat(simd, 0.0),
            wanted,
            #[inline(always)]
            |lane| {
                let (query, point) =
                    self.packer.pack(self.query, self.scan.rows.row(rows[lane] as usize));
                self.scan.metric.between(simd, query, point, self.run)
            },
        )
    }
}
