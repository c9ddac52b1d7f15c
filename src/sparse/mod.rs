//! The scan of sparse points, through an inverted index.
//!
//! In the Euclidean and the Manhattan norm, the key of `q - x` is `key(q) + key(x)` less an
//! *overlap* to which only the columns that both have contribute. Each of the three sums has a
//! rounding error under `(terms + 4) eps (key(q) + key(x))`. Taking that off gives a lower bound,
//! and the reference distance decides among the points that it leaves.

mod rows;

pub use rows::SparseRows;
use rows::{Entry, Packer};

use crate::answer::{self, Listing, Neighbourhoods, Neighbours, Searcher};
use crate::collect::{Collector, Filter, PerQuery, Refiner, Source, search_each};
use crate::error::ensure;
use crate::metric::{Formula, MOST_COLUMNS, Metric, Norm, Scale};
use crate::pool::Run;
use crate::simd::{
    F64s, LANES, Simd, SimdBase, bits, counting, dispatch, first_lanes, one_by_one, prefetch,
};
use crate::{Result, memory};

/// A stored coordinate in the list of its column.
#[derive(
    Clone,
    Copy,
    zerocopy::FromBytes,
    zerocopy::IntoBytes,
    zerocopy::Immutable,
    zerocopy::KnownLayout,
)]
#[repr(C)]
struct Posting {
    row: u32,
    column: u32,
    value: f64,
}

/// An index of sparse points. It gives the bits that an index of the dense points gives.
pub struct SparseScan {
    metric: Metric,
    norm: Norm,
    rows: SparseRows,
    /// The key of each row, padded to whole vectors.
    keys: Vec<f64>,
    /// Where each list starts. With more columns than entries, columns share lists.
    starts: Vec<usize>,
    postings: Vec<Posting>,
    /// The columns that so many rows have that they are also kept whole, in ascending order.
    common: Vec<(u32, Vec<f64>)>,
    longest_row: usize,
}

impl SparseScan {
    /// The metrics that it takes.
    pub const FORMULAS: [Formula; 4] =
        [Formula::Euclidean, Formula::Sqeuclidean, Formula::Manhattan, Formula::Cosine];

    /// Indexes `rows`.
    pub fn build(mut rows: SparseRows, formula: Formula, run: &Run) -> Result<Self> {
        ensure!(!rows.is_empty(), "X has no rows, and needs at least 1");
        let metric = Metric::new(formula, rows.dim.min(MOST_COLUMNS))?;
        let name = metric.formula().name();
        ensure!(
            Self::FORMULAS.iter().any(|formula| formula.name() == name),
            "metric {name} is not valid for sparse input"
        );
        prepare(&metric, &mut rows, run);
        let norm = metric.space().map_or(Norm::Euclidean, |space| space.norm);

        let lists = rows.dim.min(rows.entries.len() + 1).next_power_of_two();
        let list = |entry: &Entry| entry.column as usize & (lists - 1);
        // Filling a list moves its start to its end, which is the start of the next.
        let mut starts = memory::zeroed::<usize>(lists + 2)?;
        (0..rows.len())
            .flat_map(|row| rows.row(row))
            .for_each(|entry| starts[list(entry) + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let (mut postings, mut keys) = (
            memory::zeroed(starts[lists + 1])?,
            memory::zeroed(rows.len().next_multiple_of(LANES))?,
        );
        for (row, key) in keys.iter_mut().enumerate().take(rows.len()) {
            *key = key_of(norm, rows.row(row));
            for entry in rows.row(row) {
                let start = &mut starts[list(entry) + 1];
                postings[*start] =
                    Posting { row: row as u32, column: entry.column, value: entry.value };
                *start += 1;
            }
        }
        starts.pop();
        let mut common = Vec::new();
        for list in starts.windows(2).map(|ends| &postings[ends[0]..ends[1]]) {
            if let Some(&Posting { column, .. }) =
                list.get(list.len() / 2).filter(|_| 5 * list.len() > keys.len())
            {
                let mut values = memory::zeroed(keys.len())?;
                list.iter()
                    .filter(|posting| posting.column == column)
                    .for_each(|posting| values[posting.row as usize] = posting.value);
                common.push((column, values));
            }
        }
        common.sort_unstable_by_key(|&(column, _)| column);
        let longest_row = (0..rows.len()).map(|row| rows.row(row).len()).max().unwrap_or(0);
        Ok(Self { metric, norm, rows, keys, starts, postings, common, longest_row })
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

    /// Adds the overlap of `query` with each row to `overlaps`.
    #[inline(always)]
    fn overlap(&self, query: &[Entry], overlaps: &mut [f64], term: impl Fn(f64, f64) -> f64) {
        for entry in query {
            if let Ok(at) = self.common.binary_search_by_key(&entry.column, |&(column, _)| column) {
                for (overlap, &value) in overlaps.iter_mut().zip(&self.common[at].1) {
                    *overlap += term(entry.value, value);
                }
                continue;
            }
            let list = entry.column as usize & (self.starts.len() - 2);
            for posting in &self.postings[self.starts[list]..self.starts[list + 1]] {
                if posting.column == entry.column {
                    overlaps[posting.row as usize] += term(entry.value, posting.value);
                }
            }
        }
    }
}

fn prepare(metric: &Metric, rows: &mut SparseRows, run: &Run) {
    if matches!(metric.formula(), Formula::Cosine) {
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
        let (scan, gauge) = (self.scan, self.scan.metric.gauge());
        let workspace = || {
            (
                collector.clone(),
                Refiner::new(gauge, scan.norm.scale()),
                vec![0.0; scan.keys.len()],
                Packer::default(),
            )
        };
        search_each(
            (self.queries(), only),
            4 * scan.len(),
            workspace,
            run,
            |(collector, refiner, overlaps, packer), query| {
                let entries = self.queries.row(query);
                dispatch!(run.level, _simd => match scan.norm {
                    Norm::Euclidean => scan.overlap(entries, overlaps, |a, b| 2.0 * a * b),
                    _ => scan.overlap(entries, overlaps, |a, b| a.abs() + b.abs() - (a - b).abs()),
                });
                let share =
                    1.0 - (4 * (entries.len() + scan.longest_row) + 32) as f64 * f64::EPSILON;
                let (own_key, mut source) =
                    (key_of(scan.norm, entries), Measured { scan, query: entries, packer, run });
                collector.begin(query);
                refiner.begin(gauge, collector);
                dispatch!(run.level, simd => {
                    let mut crowded = collector.quota().min(1 << 12);
                    for (part, (keys, overlaps)) in scan.keys.chunks_exact(LANES).zip(overlaps.chunks_exact_mut(LANES)).enumerate() {
                        let bounds = ((F64s::from_slice(simd, keys) + own_key) * share - F64s::from_slice(simd, overlaps)).max(0.0);
                        overlaps.fill(0.0);
                        let wanted = bits(bounds.simd_le(refiner.limit));
                        if wanted != 0 {
                            let rows = counting(simd, (part * LANES) as u32);
                            let wanted = self.filter.of_points(query, rows, wanted & first_lanes(scan.len() - part * LANES));
                            refiner.pending.push(simd, bounds, rows, wanted);
                            if refiner.pending.len() >= crowded {
                                refiner.drain(simd, collector, &mut source, (&Filter::default(), query));
                                crowded = crowded.saturating_mul(8).min(1 << 12);
                            }
                        }
                    }
                    refiner.drain(simd, collector, &mut source, (&Filter::default(), query));
                    collector.finish(simd);
                });
                refiner.intact()
            },
        )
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
