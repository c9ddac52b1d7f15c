//! From points and queries to their codes, and to the terms that [`super::bound`] needs.

use zerocopy::{FromBytes, IntoBytes};

use super::bound::{FLOOR, LARGEST_KEY, LONGEST, MARGIN, TINY, rounding};
use super::strip::{Sizes, Strip, accumulate_word, floats, in_lanes};
use super::{Cell, Coding, Embedder, QueryTerms, StripRows, Terms, Tier};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, Scalar};
use crate::base::simd::bytes::ByteRange;
use crate::base::simd::tile::{BLOCK, Line, Lines, STRIP};
use crate::base::simd::{
    F64s, LANES, Select, Simd, SimdBase, SimdFloat, SimdInt, SimdMask, dispatch, each, f32x16,
    i32x16, mask32x16,
};
use crate::metric::Norm;

/// Adding this rounds a small number to an integer, and leaves that plus 128 in the low byte.
const ROUNDER: f32 = (3 << 22) as f32 + 128.0;
/// Errors are enlarged by this factor, so that no rounding of a term that has them can matter.
const ROOM: f32 = 1.0 + 1.0 / 1024.0;

/// Working memory for coding a strip at a time.
pub struct Quantiser {
    coding: Coding,
    strip: Strip,
    /// The codes of a strip of queries.
    lines: Lines,
}

/// The queries of a tile, in `f64` and in the coordinates in which a norm bounds their metric.
#[derive(Clone, Copy)]
pub struct EmbeddedQueries<'a> {
    pub points: Points<'a>,
    /// What the coordinates of each are multiplied by.
    pub units: &'a [f64],
}

/// Some queries of a tile, coded for one cell.
#[derive(Default)]
pub struct CodedQueries {
    pub queries: Vec<u32>,
    pub codes: Vec<i32>,
    pub terms: Vec<QueryTerms>,
    /// The queries that are too far from the cell to get a code.
    pub refused: Vec<u32>,
}

impl CodedQueries {
    fn clear(&mut self) {
        self.queries.clear();
        self.codes.clear();
        self.terms.clear();
        self.refused.clear();
    }
}

/// A strip that has been taken up.
struct Centred<S: Simd> {
    sizes: Sizes<S>,
    /// At least the distance of each point from the centre.
    lengths: f32x16<S>,
    /// The lanes that can be coded. The others have been put at the centre.
    lanes: u16,
}

/// A strip that has been rounded. A code stands for `scales` times its bytes.
struct Rounded<S: Simd> {
    scales: f32x16<S>,
    errors: f32x16<S>,
    /// On a lattice: how far clipping moved each point, and the length of the sum of its bytes.
    clipped: f32x16<S>,
    totals: f32x16<S>,
}

impl Quantiser {
    pub fn new(coding: Coding) -> Result<Self> {
        let lines = Lines::zeroed(coding.dim.div_ceil(4))?;
        Ok(Self { coding, strip: Strip::new(coding.dim)?, lines })
    }

    /// Codes the rows that are present in `terms`, and fills in the rest of `terms`. A row that
    /// cannot be coded is no longer present. Returns how far from the centre the others lie.
    ///
    /// Points that are their own codes leave `block` as it is.
    pub fn code_points(
        &mut self,
        tier: Tier,
        cell: &Cell,
        embedder: &mut Embedder,
        block: &mut [Line],
        terms: &mut Terms,
    ) -> f32 {
        let mut radius = 0.0_f32;
        let words = self.coding.layout(tier).words;
        dispatch!(self.coding.level, simd => for strip in 0..BLOCK / STRIP {
            let rows = terms.rows.as_chunks::<STRIP>().0[strip];
            let lanes = (terms.present >> (strip * STRIP)) as u16;
            let upcoming = terms.rows.get((strip + 1) * STRIP..(strip + 2) * STRIP);
            embedder.prefetch(upcoming.unwrap_or_default());
            let rows = embedder.strip(simd, rows, lanes, self.coding.unit);
            let centred = self.take_up(simd, &rows, &cell.centre);
            let lines = &mut block[strip * words..][..words];
            let rounded = self.round_points(tier, cell, &rows, &centred, lines);
            self.write_terms(tier, &centred, &rounded, terms, strip);
            terms.present ^= u64::from(lanes & !centred.lanes) << (strip * STRIP);
            radius = radius.max(centred.lengths.reduce_max());
        });
        radius
    }

    /// Codes the `chosen` queries for a cell.
    pub fn code_queries(
        &mut self,
        tier: Tier,
        cell: &Cell,
        queries: EmbeddedQueries,
        chosen: &[u32],
        coded: &mut CodedQueries,
    ) -> Result<()> {
        coded.clear();
        memory::reserve(&mut coded.codes, chosen.len() * self.coding.layout(tier).query_len)?;
        let mut lines = std::mem::take(&mut self.lines);
        dispatch!(self.coding.level, simd => for chosen in chosen.chunks(STRIP) {
            let (rows, lanes) = in_lanes(chosen);
            let factors = each!(STRIP, lane => queries.units[rows[lane] as usize]);
            let rows = StripRows { points: queries.points, rows, factors, lanes };
            let centred = self.take_up(simd, &rows, cell.centre_for_queries(tier));
            let rounded = self.round_queries(tier, cell, &centred, &mut lines);
            let words = if let Tier::Floats(_) = tier { self.strip.columns() } else { &lines };
            for (lane, &query) in chosen.iter().enumerate() {
                let start = coded.codes.len();
                self.append_code(tier, words, lane, &mut coded.codes);
                let mut terms = self.query_terms(tier, cell, &centred, &rounded, lane);
                let code = &coded.codes[start..];
                self.allow_for_centre(simd, tier, cell, queries, query, code, &mut terms);
                let is_in_range = terms.offset.abs() + terms.excess <= LARGEST_KEY / 1024.0;
                if is_in_range && centred.lanes >> lane & 1 == 1 {
                    coded.queries.push(query);
                    coded.terms.push(terms);
                } else {
                    coded.codes.truncate(start);
                    coded.refused.push(query);
                }
            }
        });
        self.lines = lines;
        Ok(())
    }

    /// Appends the code of the query in one lane of a strip.
    #[inline(always)]
    fn append_code(&self, tier: Tier, strip: &[Line], lane: usize, codes: &mut Vec<i32>) {
        let start = codes.len();
        codes.extend(strip.iter().map(|line| line[lane % STRIP]));
        codes.resize(start + self.coding.layout(tier).query_len, 0);
        if matches!(tier, Tier::Euclidean | Tier::InnerProduct | Tier::Manhattan) {
            self.coding.kernel.finish_query(&mut codes[start..]);
        }
    }

    #[inline(always)]
    fn take_up<S: Simd>(&mut self, simd: S, rows: &StripRows, centre: &[f64]) -> Centred<S> {
        let norm = self.coding.norm();
        self.strip.load(simd, rows, centre);
        if self.coding.rotates {
            self.strip.rotate(simd);
        }
        let mut sizes = self.strip.sizes(simd, norm);
        let small = sizes.keys.simd_le(norm.scale().key(LONGEST)).to_bitmask() as u16;
        let lanes = rows.lanes & small;
        if small != u16::MAX {
            self.strip.keep(simd, lanes);
        }
        let zero = f32x16::splat(simd, 0.0);
        let kept = mask32x16::from_bitmask(simd, lanes.into());
        sizes.keys = kept.select(sizes.keys, zero);
        Centred { lengths: self.length(norm, sizes.keys), sizes, lanes }
    }

    /// At least the length of a vector whose key has been summed to this.
    #[inline(always)]
    fn length<S: Simd>(&self, norm: Norm, keys: f32x16<S>) -> f32x16<S> {
        let lengths = if norm == Norm::Euclidean { keys.sqrt() } else { keys };
        lengths.mul_add(1.0 + rounding(self.coding.dim), FLOOR)
    }

    #[inline(always)]
    fn round_points<S: Simd>(
        &self,
        tier: Tier,
        cell: &Cell,
        rows: &StripRows,
        centred: &Centred<S>,
        lines: &mut [Line],
    ) -> Rounded<S> {
        let simd = centred.lengths.simd;
        match tier {
            Tier::Euclidean | Tier::InnerProduct if self.coding.own_bytes => {
                let scales =
                    f32x16::load_array(simd, each!(STRIP, lane => rows.factors[lane] as f32));
                Rounded::exactly(scales)
            }
            Tier::Euclidean | Tier::InnerProduct => {
                let range = ByteRange::for_quantising(self.coding.level);
                let range = f32x16::splat(simd, (range.high - range.zero) as f32);
                self.round_scaled(centred, range / centred.sizes.largest.max(FLOOR), lines)
            }
            Tier::Manhattan => self.round_to_lattice(Norm::Manhattan, cell, centred, lines),
            Tier::Chebyshev => self.round_to_lattice(Norm::Chebyshev, cell, centred, lines),
            Tier::Floats(_) => {
                lines.copy_from_slice(self.strip.columns());
                Rounded::exactly(f32x16::splat(simd, 1.0))
            }
        }
    }

    #[inline(always)]
    fn round_queries<S: Simd>(
        &self,
        tier: Tier,
        cell: &Cell,
        centred: &Centred<S>,
        lines: &mut [Line],
    ) -> Rounded<S> {
        match tier {
            Tier::Euclidean | Tier::InnerProduct => {
                self.round_scaled(centred, self.query_multipliers(tier, centred), lines)
            }
            Tier::Manhattan => self.round_to_lattice(Norm::Manhattan, cell, centred, lines),
            Tier::Chebyshev => self.round_to_lattice(Norm::Chebyshev, cell, centred, lines),
            // Rounding moves a point by a share of its length, which is at most the query's plus
            // their distance. So the query's error and a share of the distance cover both.
            Tier::Floats(_) => Rounded {
                errors: centred.lengths * MARGIN + FLOOR,
                ..Rounded::exactly(f32x16::splat(centred.lengths.simd, 1.0))
            },
        }
    }

    /// The most that each query can be multiplied by, and then rounded, to suit the kernel.
    #[inline(always)]
    fn query_multipliers<S: Simd>(&self, tier: Tier, centred: &Centred<S>) -> f32x16<S> {
        let simd = centred.lengths.simd;
        let kernel = &self.coding.kernel;
        let range = f32x16::splat(simd, kernel.query_range() as f32);
        let mut multipliers = range / centred.sizes.largest.max(FLOOR);
        if let Some(budget) = kernel.run_budget() {
            let mut heaviest = f32x16::splat(simd, FLOOR);
            for run in self.strip.words().chunks(kernel.layout.words_per_run) {
                let mut halves = [f32x16::splat(simd, 0.0); 2];
                for word in run {
                    let sizes = each!(4, i => floats(simd, &word[i]).abs());
                    halves = [halves[0] + (sizes[0] + sizes[1]), halves[1] + (sizes[2] + sizes[3])];
                }
                heaviest = heaviest.max(halves[0].max(halves[1]));
            }
            // Rounding adds up to a half to each of the two bytes that a word has in a sum.
            let budget = (budget - kernel.layout.words_per_run as i32) as f32 / ROOM;
            multipliers = multipliers.min(f32x16::splat(simd, budget) / heaviest);
        }
        if self.coding.own_bytes && tier == Tier::Euclidean {
            // A whole number of levels to each integer leaves a query of integers as it is.
            let whole = (multipliers * self.coding.unit as f32).floor();
            multipliers = whole.simd_ge(1.0).select(whole / self.coding.unit as f32, multipliers);
        }
        multipliers
    }

    /// Rounds each point times its multiplier, and scales its code so that the error is
    /// perpendicular to the point.
    #[inline(always)]
    fn round_scaled<S: Simd>(
        &self,
        centred: &Centred<S>,
        multipliers: f32x16<S>,
        lines: &mut [Line],
    ) -> Rounded<S> {
        let simd = multipliers.simd;
        let zero = f32x16::splat(simd, 0.0);
        let mut products = zero;
        let mut squared_misses = zero;
        for (word, line) in self.strip.words().iter().zip(lines) {
            let values = each!(4, i => floats(simd, &word[i]) * multipliers);
            let shifted = each!(4, i => values[i] + ROUNDER);
            let levels = each!(4, i => shifted[i] - ROUNDER);
            let misses = each!(4, i => values[i] - levels[i]);
            squared_misses = accumulate_word(Norm::Euclidean, squared_misses, misses);
            let low = values[0].mul_add(levels[0], values[1] * levels[1]);
            products += low + values[2].mul_add(levels[2], values[3] * levels[3]);
            *line = low_bytes(shifted);
        }
        let steps = f32x16::splat(simd, 1.0) / multipliers;
        let scales =
            products.simd_gt(0.0).select(centred.sizes.keys * multipliers / products, zero);
        // The first term is the error with `steps` as the scale, and the second what changing
        // the scale can add.
        let misses = self.length(Norm::Euclidean, squared_misses);
        let code_lengths = centred.lengths.mul_add(multipliers, misses);
        let errors = steps * misses + (scales - steps).abs() * code_lengths;
        Rounded { errors: with_room(errors, centred), ..Rounded::exactly(scales) }
    }

    /// Rounds each coordinate to a multiple of the cell's step, of those that a byte holds.
    #[inline(always)]
    fn round_to_lattice<S: Simd>(
        &self,
        norm: Norm,
        cell: &Cell,
        centred: &Centred<S>,
        lines: &mut [Line],
    ) -> Rounded<S> {
        let simd = centred.lengths.simd;
        let multiplier = 1.0 / cell.step;
        let [mut misses, mut clipped] = [f32x16::splat(simd, 0.0); 2];
        let mut totals = i32x16::splat(simd, 128 * 4 * lines.len() as i32);
        for (word, line) in self.strip.words().iter().zip(lines) {
            let values = each!(4, i => floats(simd, &word[i]) * multiplier);
            let inside = each!(4, i => values[i].max(-128.0).min(127.0));
            let shifted = each!(4, i => inside[i] + ROUNDER);
            let levels = each!(4, i => shifted[i] - ROUNDER);
            misses = accumulate_word(norm, misses, each!(4, i => inside[i] - levels[i]));
            clipped = accumulate_word(norm, clipped, each!(4, i => values[i] - inside[i]));
            totals += ((levels[0] + levels[1]) + (levels[2] + levels[3])).to_int::<i32x16<S>>();
            *line = low_bytes(shifted);
        }
        Rounded {
            scales: f32x16::splat(simd, cell.step),
            errors: with_room(self.length(norm, misses) * cell.step, centred),
            clipped: self.length(norm, clipped) * cell.step,
            totals: totals.to_float::<f32x16<S>>() * cell.step,
        }
    }

    #[inline(always)]
    fn write_terms<S: Simd>(
        &self,
        tier: Tier,
        centred: &Centred<S>,
        rounded: &Rounded<S>,
        terms: &mut Terms,
        strip: usize,
    ) {
        let simd = centred.lengths.simd;
        let zero = f32x16::splat(simd, 0.0);
        let base = match tier {
            Tier::Euclidean => centred.sizes.keys * (1.0 - rounding(self.coding.dim)),
            Tier::Manhattan => rounded.totals * -(1.0 + MARGIN),
            Tier::InnerProduct | Tier::Chebyshev | Tier::Floats(_) => zero,
        };
        let excess = match tier {
            Tier::Euclidean => {
                let for_rounding = centred.lengths * centred.lengths * rounding(self.coding.dim);
                rounded.errors.mul_add(rounded.errors, for_rounding) * 2.0
            }
            _ => rounded.excess(),
        };
        let present = mask32x16::from_bitmask(simd, centred.lanes.into());
        let error = present.select(rounded.errors, zero);
        let length = present.select(centred.lengths, zero);

        let place = strip * STRIP..(strip + 1) * STRIP;
        present.select(base, zero + f32::INFINITY).store_slice(&mut terms.base[place.clone()]);
        present.select(rounded.scales, zero).store_slice(&mut terms.scale[place.clone()]);
        error.store_slice(&mut terms.error[place.clone()]);
        length.store_slice(&mut terms.length[place.clone()]);
        excess.store_slice(&mut terms.excess[place]);
        if strip == 0 {
            terms.largest_error = 0.0;
            terms.largest_length = 0.0;
        }
        terms.largest_error = terms.largest_error.max(error.reduce_max());
        terms.largest_length = terms.largest_length.max(length.reduce_max());
    }

    #[inline(always)]
    fn query_terms<S: Simd>(
        &self,
        tier: Tier,
        cell: &Cell,
        centred: &Centred<S>,
        rounded: &Rounded<S>,
        lane: usize,
    ) -> QueryTerms {
        let rounding = rounding(self.coding.dim);
        let scale = rounded.scales[lane];
        let length = centred.lengths[lane];
        let terms = QueryTerms { error: rounded.errors[lane], length, ..QueryTerms::default() };
        match tier {
            Tier::Euclidean => QueryTerms {
                gain: -2.0 * scale,
                offset: centred.sizes.keys[lane] * (1.0 - rounding) - TINY,
                excess: 2.0 * (rounding * length * length + terms.error * terms.error + TINY),
                ..terms
            },
            Tier::InnerProduct => {
                QueryTerms { gain: -scale, offset: -TINY, excess: 2.0 * TINY, ..terms }
            }
            Tier::Manhattan => QueryTerms {
                gain: 2.0 * (1.0 - MARGIN),
                offset: rounded.totals[lane] * -(1.0 + MARGIN),
                excess: rounded.excess()[lane],
                ..terms
            },
            Tier::Chebyshev => QueryTerms {
                gain: 1.0 - MARGIN,
                excess: rounded.clipped[lane] + 512.0 * MARGIN * cell.step,
                ..terms
            },
            // The sum has a term for each coordinate, not for each four.
            Tier::Floats(_) => QueryTerms { gain: 1.0 - rounding, ..terms },
        }
    }

    /// Adds what the centre contributes where a side of a product is not centred: the query under
    /// the inner product, and points that are their own codes.
    #[inline(always)]
    #[expect(clippy::too_many_arguments)]
    fn allow_for_centre<S: Simd>(
        &self,
        simd: S,
        tier: Tier,
        cell: &Cell,
        queries: EmbeddedQueries,
        query: u32,
        code: &[i32],
        terms: &mut QueryTerms,
    ) {
        let mut shift = 0.0;
        if tier == Tier::InnerProduct {
            let dim = self.coding.dim;
            let coordinates = f64::slice_of(queries.points.values).unwrap_or_default();
            let coordinates = &coordinates[query as usize * dim..][..dim];
            shift -= dot(simd, coordinates, &cell.centre) * queries.units[query as usize];
        } else if tier != Tier::Euclidean || !self.coding.own_bytes {
            return;
        }
        if self.coding.own_bytes {
            let bytes = <[i8]>::ref_from_bytes(code.as_bytes()).unwrap_or_default();
            shift -= f64::from(terms.gain) * dot(simd, &bytes[..self.coding.dim], &cell.centre);
        }
        let margin = 2.0 * MARGIN * (terms.length + terms.error) * cell.centre_length;
        terms.offset += shift as f32 - margin;
        terms.excess += 2.0 * margin;
    }
}

impl<S: Simd> Rounded<S> {
    #[inline(always)]
    fn exactly(scales: f32x16<S>) -> Self {
        let zero = f32x16::splat(scales.simd, 0.0);
        Self { scales, errors: zero, clipped: zero, totals: zero }
    }

    /// On a lattice, what an upper bound adds: the clipping, and the margins of the estimate.
    #[inline(always)]
    fn excess(&self) -> f32x16<S> {
        self.totals.mul_add(4.0 * MARGIN, self.clipped)
    }
}

/// Adds to some errors what rounding to float32 has done to the points.
#[inline(always)]
fn with_room<S: Simd>(errors: f32x16<S>, centred: &Centred<S>) -> f32x16<S> {
    centred.lengths.mul_add(MARGIN, errors) * ROOM
}

/// A word of the low byte of each of four floats.
#[inline(always)]
fn low_bytes<S: Simd>(floats: [f32x16<S>; 4]) -> Line {
    let bits = each!(4, i => floats[i].to_bits().cast_signed());
    ((bits[0] & 0xFF) | (bits[1] & 0xFF) << 8 | (bits[2] << 16) | (bits[3] << 24)).to_array()
}

/// The dot product with a padded centre.
#[inline(always)]
fn dot<S: Simd, T: Scalar>(simd: S, values: &[T], centre: &[f64]) -> f64 {
    let mut sums = F64s::splat(simd, 0.0);
    for (values, centre) in values.chunks(LANES).zip(centre.as_chunks::<LANES>().0) {
        sums = T::load_padded(simd, values).mul_add(F64s::load_array(simd, *centre), sums);
    }
    sums.reduce_sum()
}
