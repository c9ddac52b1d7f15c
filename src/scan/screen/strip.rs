//! Sixteen points side by side, in float32 and relative to a centre.
//!
//! With one point in each lane, everything that is worked out for each point is a vector
//! operation, however few its coordinates.

use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar, any_type};
use crate::base::simd::tile::{Line, Lines, STRIP};
use crate::base::simd::{
    Bytes, F64s, LANES, Select, Simd, SimdBase, SimdFloat, SimdMask, SimdNarrow, SimdSplit, each,
    f32x16, first_lanes, mask, mask32x16, outlined, transpose,
};
use crate::metric::{Norm, Padded, StoredRows};

/// Up to a strip of rows. Their embedded coordinates are those of `points` times their factors.
#[derive(Clone, Copy)]
pub struct StripRows<'a> {
    pub points: Points<'a>,
    /// Spare lanes may hold any row.
    pub rows: [u32; STRIP],
    pub factors: [f64; STRIP],
    /// A bit for each lane that has a point with coordinates.
    pub lanes: u16,
}

/// Gives the stored points in the coordinates in which a norm bounds their metric.
pub struct Embedder<'a> {
    stored: StoredRows<'a>,
    prepared: Padded,
    embedded: Padded,
    /// A strip of embedded points, if they differ from the stored ones by more than a factor.
    moved: Vec<f64>,
    /// The largest rounding error of any point so far.
    pub error: f64,
}

impl<'a> Embedder<'a> {
    pub fn new(stored: StoredRows<'a>) -> Result<Self> {
        let metric = stored.metric;
        let dim = if Self::only_scales(stored) { 0 } else { metric.embedded_dim() };
        Ok(Self {
            stored,
            prepared: Padded::new(dim.min(1) * metric.dim()),
            embedded: Padded::new(dim),
            moved: memory::zeroed(STRIP * dim)?,
            // Multiplying by the inverse of a length is not quite dividing by it.
            error: if stored.lengths.is_empty() { 0.0 } else { 4.0 * f64::EPSILON },
        })
    }

    /// Whether each embedded point is a multiple of the stored one.
    pub fn only_scales(stored: StoredRows) -> bool {
        !stored.metric.moves_points() || !stored.lengths.is_empty()
    }

    /// Starts to fetch some rows.
    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        for &row in rows {
            self.stored.points.prefetch(row as usize);
        }
    }

    /// Those of `rows` that are among `lanes`, times `unit`.
    #[inline(always)]
    pub fn strip<S: Simd>(
        &mut self,
        simd: S,
        rows: [u32; STRIP],
        mut lanes: u16,
        unit: f64,
    ) -> StripRows<'_> {
        let StoredRows { metric, points, lengths } = self.stored;
        let mut factors = [unit; STRIP];
        if Self::only_scales(self.stored) {
            for lane in 0..if lengths.is_empty() { 0 } else { STRIP } {
                let length = lengths[rows[lane] as usize];
                factors[lane] = if length > 0.0 { unit / length } else { 0.0 };
                lanes &= !(u16::from(factors[lane] == 0.0) << lane);
            }
            return StripRows { points, rows, factors, lanes };
        }
        let dim = metric.embedded_dim();
        for lane in crate::base::simd::ones(lanes) {
            metric.prepare(simd, points, rows[lane] as usize, &mut self.prepared);
            self.error = self.error.max(metric.embed(simd, &self.prepared, &mut self.embedded));
            self.moved[lane * dim..][..dim].copy_from_slice(&self.embedded[..dim]);
            lanes &= !(u16::from(metric.is_equally_far_from_all(&self.prepared)) << lane);
        }
        let rows = each!(STRIP, lane => lane as u32);
        StripRows { points: Points::new(&self.moved, dim), rows, factors, lanes }
    }
}

/// Some rows in the lanes of a strip, and a bit for each.
#[inline(always)]
pub fn in_lanes(rows: &[u32]) -> ([u32; STRIP], u16) {
    let lanes = u16::MAX >> (STRIP - rows.len());
    (each!(STRIP, lane => rows[lane.min(rows.len() - 1)]), lanes)
}

/// The largest coordinate of each point of a strip, and its key in a norm.
pub struct Sizes<S: Simd> {
    pub largest: f32x16<S>,
    pub keys: f32x16<S>,
}

pub struct Strip {
    dim: usize,
    /// The bits of each coordinate of the points, then zeros up to a whole vector of coordinates.
    columns: Lines,
}

#[inline(always)]
pub fn floats<S: Simd>(simd: S, line: &Line) -> f32x16<S> {
    crate::base::simd::i32x16::load_array(simd, *line).bitcast()
}

#[inline(always)]
fn line_of<S: Simd>(values: f32x16<S>) -> Line {
    values.bitcast::<crate::base::simd::i32x16<S>>().to_array()
}

/// Adds a gap to a key.
#[inline(always)]
pub fn accumulate<S: Simd, V: SimdFloat<S>>(norm: Norm, keys: V, gaps: V) -> V {
    match norm {
        Norm::Euclidean => gaps.mul_add(gaps, keys),
        Norm::Manhattan => keys + gaps.abs(),
        Norm::Chebyshev => keys.max(gaps.abs()),
    }
}

/// Adds the four gaps of a word to a key. They are joined first, which keeps the rounding small
/// and the additions independent.
#[inline(always)]
pub fn accumulate_word<S: Simd>(norm: Norm, keys: f32x16<S>, gaps: [f32x16<S>; 4]) -> f32x16<S> {
    let mut word = if norm == Norm::Euclidean { gaps[0] * gaps[0] } else { gaps[0].abs() };
    for &gap in &gaps[1..] {
        word = accumulate(norm, word, gap);
    }
    if norm == Norm::Chebyshev { keys.max(word) } else { keys + word }
}

impl Strip {
    pub fn new(dim: usize) -> Result<Self> {
        Ok(Self { dim, columns: Lines::zeroed(dim.next_multiple_of(LANES))? })
    }

    #[inline(always)]
    pub fn columns(&self) -> &[Line] {
        &self.columns[..self.dim]
    }

    /// The columns by fours, each four of which make a word of bytes.
    #[inline(always)]
    pub fn words(&self) -> &[[Line; 4]] {
        &self.columns.as_chunks().0[..self.dim.div_ceil(4)]
    }

    /// Takes up some points less a `centre`, which is padded with zeros.
    #[inline(always)]
    pub fn load<S: Simd>(&mut self, simd: S, rows: &StripRows, centre: &[f64]) {
        any_type!(rows.points.values, values => {
            outlined!(simd, self.load_typed(simd, values, rows, centre));
        });
    }

    #[inline(always)]
    fn load_typed<S: Simd, T: Scalar>(
        &mut self,
        simd: S,
        values: &[T],
        rows: &StripRows,
        centre: &[f64],
    ) {
        let dim = self.dim;
        let whole = dim / LANES;
        let squares = self.columns.as_chunks_mut::<LANES>().0;
        let centre = centre.as_chunks::<LANES>().0;
        for first in (0..STRIP).step_by(LANES).filter(|first| rows.lanes >> first != 0) {
            let points = each!(LANES, i => &values[rows.rows[first + i] as usize * dim..]);
            let factors = each!(LANES, i => rows.factors[first + i]);
            let parts = each!(LANES, i => &points[i].as_chunks::<LANES>().0[..whole]);
            for (part, square) in squares[..whole].iter_mut().enumerate() {
                let less = -F64s::load_array(simd, centre[part]);
                let residuals =
                    each!(LANES, i => T::load(simd, &parts[i][part]).mul_add(factors[i], less));
                write_across(residuals, square, first);
            }
            if let Some(square) = squares.get_mut(whole) {
                let less = -F64s::load_array(simd, centre[whole]);
                let present = mask(simd, first_lanes(dim - whole * LANES));
                let residuals = each!(LANES, i => {
                    let rest = T::load_padded(simd, &points[i][whole * LANES..]);
                    present.select(rest.mul_add(factors[i], less), F64s::splat(simd, 0.0))
                });
                write_across(residuals, square, first);
            }
        }
    }

    /// Mixes up to 256 coordinates by a Hadamard matrix, which changes no length or product.
    ///
    /// Each of the four passes rounds twice, which [`super::bound::MARGIN`] covers.
    #[inline(always)]
    pub fn rotate<S: Simd>(&mut self, simd: S) {
        let columns = &mut self.columns[..self.dim];
        for step in [1, 4, 16, 64] {
            for group in columns.chunks_exact_mut(4 * step) {
                for first in 0..step {
                    mix_four(simd, group, first, step);
                }
            }
        }
    }

    #[inline(always)]
    pub fn sizes<S: Simd>(&self, simd: S, norm: Norm) -> Sizes<S> {
        match norm {
            Norm::Euclidean => self.sizes_in(simd, Norm::Euclidean),
            Norm::Manhattan | Norm::Chebyshev => {
                let sizes = self.sizes_in(simd, Norm::Manhattan);
                Sizes {
                    keys: if norm == Norm::Manhattan { sizes.keys } else { sizes.largest },
                    ..sizes
                }
            }
        }
    }

    #[inline(always)]
    fn sizes_in<S: Simd>(&self, simd: S, norm: Norm) -> Sizes<S> {
        let mut largest = f32x16::splat(simd, 0.0);
        let mut keys = largest;
        for word in self.words() {
            let values = each!(4, i => floats(simd, &word[i]));
            largest = accumulate_word(Norm::Chebyshev, largest, values);
            keys = accumulate_word(norm, keys, values);
        }
        Sizes { largest, keys }
    }

    /// Puts the points of all other lanes at the centre.
    #[inline(always)]
    pub fn keep<S: Simd>(&mut self, simd: S, lanes: u16) {
        let kept = mask32x16::from_bitmask(simd, lanes.into());
        for column in self.columns.iter_mut() {
            *column = line_of(kept.select(floats(simd, column), f32x16::splat(simd, 0.0)));
        }
    }
}

/// Writes eight coordinates of each of eight points into the lanes from `first` on.
#[inline(always)]
fn write_across<S: Simd>(points: [F64s<S>; LANES], columns: &mut [Line; LANES], first: usize) {
    let narrowed = each!(LANES, i => {
        let (low, high) = points[i].split();
        low.narrow(high).bitcast()
    });
    let transposed = transpose(narrowed);
    for column in 0..LANES {
        transposed[column].store_slice(&mut columns[column][first..][..LANES]);
    }
}

#[inline(always)]
fn mix_four<S: Simd>(simd: S, columns: &mut [Line], first: usize, step: usize) {
    let a = floats(simd, &columns[first]) * 0.5;
    let b = floats(simd, &columns[first + step]) * 0.5;
    let c = floats(simd, &columns[first + 2 * step]) * 0.5;
    let d = floats(simd, &columns[first + 3 * step]) * 0.5;
    columns[first] = line_of((a + b) + (c + d));
    columns[first + step] = line_of((a - b) + (c - d));
    columns[first + 2 * step] = line_of((a + b) - (c + d));
    columns[first + 3 * step] = line_of((a - b) - (c - d));
}
