//! Sparse points, and their reference distances.

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Float, Floats, typed};
use crate::base::simd::{LANES, Simd};
use crate::index::check_rows;
use crate::metric::{MOST_COLUMNS, check_magnitude, normalise};

/// One stored coordinate.
#[derive(Clone, Copy)]
pub struct Entry {
    pub column: u32,
    pub value: f64,
}

/// A checked copy of a matrix in compressed sparse rows.
pub struct SparseRows {
    pub(super) dim: usize,
    offsets: Vec<usize>,
    pub(super) entries: Vec<Entry>,
}

impl SparseRows {
    /// Row `i` has the entries from `offsets[i]` up to `offsets[i + 1]`, whose columns ascend.
    pub fn new(offsets: &[i64], columns: &[i64], values: Floats, dim: usize) -> Result<Self> {
        const MALFORMED: &str = "X is not a valid CSR matrix with sorted indices";
        ensure!(
            (1..=u32::MAX as usize).contains(&dim),
            "X must have from 1 to {} columns, not {dim}",
            u32::MAX
        );
        check_rows(offsets.len().saturating_sub(1))?;
        let entry =
            |column: i64, value| Entry { column: u32::try_from(column).unwrap_or(u32::MAX), value };
        let entries = typed!(values, values => {
            memory::collect(columns.len(), columns.iter().zip(values).map(|(&column, value)| entry(column, value.widened())))?
        });
        let offsets =
            memory::collect(offsets.len(), offsets.iter().map(|&offset| offset as usize))?;
        ensure!(
            offsets.is_sorted() && offsets.last().is_some_and(|&end| end <= entries.len()),
            "{MALFORMED}"
        );
        let rows = Self { dim, offsets, entries };
        for row in 0..rows.len() {
            let entries = rows.row(row);
            let inside = entries.last().is_none_or(|last| (last.column as usize) < dim);
            ensure!(inside && entries.is_sorted_by(|a, b| a.column < b.column), "{MALFORMED}");
            ensure!(
                entries.len() <= MOST_COLUMNS,
                "X stores more than {MOST_COLUMNS} values in row {row}"
            );
            entries.iter().try_for_each(|entry| check_magnitude(entry.value, "X", row))?;
        }
        Ok(rows)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.offsets[row]..self.offsets[row + 1]]
    }

    /// Scales each row to unit length.
    #[inline(always)]
    pub(super) fn normalise<S: Simd>(&mut self, simd: S) {
        let mut packer = Packer::default();
        for row in 0..self.len() {
            let (packed, _) = packer.pack(self.row(row), &[]);
            normalise(simd, packed);
            let mut places = Places::default();
            for entry in &mut self.entries[self.offsets[row]..self.offsets[row + 1]] {
                entry.value = packed[places.next(entry.column)];
            }
        }
    }
}

/// Hands out the places of a packed point. A column stays in its lane, and in order there.
#[derive(Default)]
struct Places([usize; LANES]);

impl Places {
    #[inline(always)]
    fn next(&mut self, column: u32) -> usize {
        let lane = column as usize % LANES;
        self.0[lane] += 1;
        (self.0[lane] - 1) * LANES + lane
    }
}

/// Drops the columns in which two points are both zero, in a way that changes no bit of any sum
/// over their columns. So the dense reference distance serves for sparse points too.
#[derive(Default)]
pub struct Packer {
    packed: [Vec<f64>; 2],
    used: usize,
}

impl Packer {
    #[inline(always)]
    pub fn pack(&mut self, x: &[Entry], y: &[Entry]) -> (&mut [f64], &mut [f64]) {
        for packed in &mut self.packed {
            packed[..self.used].fill(0.0);
            packed.resize(packed.len().max((x.len() + y.len()) * LANES), 0.0);
        }
        let ([packed_x, packed_y], mut places, (mut i, mut j)) =
            (&mut self.packed, Places::default(), (0, 0));
        let at = |entries: &[Entry], index| {
            entries.get(index).copied().unwrap_or(Entry { column: u32::MAX, value: 0.0 })
        };
        while i < x.len() || j < y.len() {
            let (a, b) = (at(x, i), at(y, j));
            let (place, in_x, in_y) =
                (places.next(a.column.min(b.column)), a.column <= b.column, b.column <= a.column);
            packed_x[place] = std::hint::select_unpredictable(in_x, a.value, 0.0);
            packed_y[place] = std::hint::select_unpredictable(in_y, b.value, 0.0);
            (i, j) = (i + usize::from(in_x), j + usize::from(in_y));
        }
        self.used = places.0.into_iter().max().unwrap_or(0) * LANES;
        (&mut packed_x[..self.used], &mut packed_y[..self.used])
    }
}
