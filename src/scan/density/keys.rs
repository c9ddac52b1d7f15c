//! The keys from eight queries to a block of points, computed as a matrix product is.
//!
//! The queries lie side by side in the lanes of a vector, a coordinate of a point is copied to
//! every lane, and the sums for a few points stay in registers.
//!
//! A Euclidean key takes half the work as |q|² + |x|² - 2 q.x, with q and x measured from the
//! middle of the data. That cancels where a point is close to a query, so each such key is checked
//! afterwards, and computed again from differences if it has lost more than a few bits.

use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, spread};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, SimdFloat, SimdMask, each, outlined};
use crate::metric::Norm;
use crate::tuning::metric::{
    DENSITY_CENTRE_SAMPLE, FEWEST_COLUMNS_FOR_PRODUCTS, FEWEST_QUERIES_FOR_PRODUCTS,
};

/// The number of points whose keys are computed at once.
pub const BLOCK: usize = 48;

/// By how much |q|² + |x|² may exceed a key that is computed from them.
const MOST_CANCELLATION: f64 = 8.0;

/// The most that a key differs from the reference's, as a share of it.
pub fn relative_error(dim: usize) -> f64 {
    (2.0 * MOST_CANCELLATION + 1.0) * (dim + 8) as f64 * f64::EPSILON
}

/// Up to [`BLOCK`] points that have some weight, in `f64`.
pub struct Block {
    /// One point after another.
    pub coordinates: Vec<f64>,
    pub weights: [f64; BLOCK],
    pub len: usize,
    /// For products: the points less the centre, and their squared lengths.
    centred: Vec<f64>,
    squares: [f64; BLOCK],
}

impl Block {
    pub fn new(dim: usize) -> Result<Self> {
        Ok(Self {
            coordinates: memory::zeroed(BLOCK * dim)?,
            weights: [0.0; BLOCK],
            len: 0,
            centred: memory::zeroed(BLOCK * dim)?,
            squares: [0.0; BLOCK],
        })
    }
}

/// One coordinate of each of eight queries, on a cache line of its own.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

/// Eight queries, axis by axis. Spare lanes repeat the last.
pub struct Queries {
    coordinates: Vec<Lanes>,
    /// For products: -2 times the queries less the centre, and the squared lengths of those
    /// offsets.
    scaled: Vec<Lanes>,
    squares: [f64; LANES],
    /// The groups of points for which products served, less those for which they did not. Data in
    /// tight clusters soon brings it below 0, and differences are then used from the start.
    credit: isize,
}

impl Queries {
    /// `centre` is empty unless products will be used.
    pub fn new(queries: Points, centre: &[f64]) -> Result<Self> {
        let zeros = |len| memory::collect(len, std::iter::repeat_n(Lanes([0.0; LANES]), len));
        let mut coordinates = zeros(queries.dim)?;
        let mut scaled = zeros(centre.len())?;
        let mut squares = [0.0; LANES];
        let mut query = memory::zeroed(queries.dim)?;
        for lane in 0..LANES {
            queries.read(lane.min(queries.len() - 1), &mut query);
            for (lanes, &value) in coordinates.iter_mut().zip(&query) {
                lanes.0[lane] = value;
            }
            for ((lanes, value), centre) in scaled.iter_mut().zip(&query).zip(centre) {
                let offset = value - centre;
                lanes.0[lane] = -2.0 * offset;
                squares[lane] += offset * offset;
            }
        }
        Ok(Self { coordinates, scaled, squares, credit: BLOCK as isize })
    }

    /// The query in one lane.
    pub fn point(&self, lane: usize) -> Result<Vec<f64>> {
        memory::collect(self.coordinates.len(), self.coordinates.iter().map(|lanes| lanes.0[lane]))
    }
}

/// How keys are computed.
pub enum Method {
    Differences(Norm),
    Products { centre: Vec<f64> },
}

impl Method {
    /// For this many queries among `points`.
    pub fn choose(norm: Norm, points: Points, queries: usize) -> Result<Self> {
        let pays =
            points.dim >= FEWEST_COLUMNS_FOR_PRODUCTS && queries >= FEWEST_QUERIES_FOR_PRODUCTS;
        if norm != Norm::Euclidean || !pays {
            return Ok(Self::Differences(norm));
        }
        let count = points.len().min(DENSITY_CENTRE_SAMPLE);
        let mut centre = memory::zeroed::<f64>(points.dim)?;
        let mut point = memory::zeroed(points.dim)?;
        for row in spread(points.len(), count) {
            points.read(row, &mut point);
            for (mean, value) in centre.iter_mut().zip(&point) {
                *mean += value / count as f64;
            }
        }
        Ok(Self::Products { centre })
    }

    /// From where the coordinates of products are measured. Empty without them.
    pub fn centre(&self) -> &[f64] {
        match self {
            Self::Differences(_) => &[],
            Self::Products { centre } => centre,
        }
    }

    /// Does the work on a block that all queries share.
    #[inline(always)]
    pub fn prepare<S: Simd>(&self, simd: S, block: &mut Block) {
        let Self::Products { centre } = self else { return };
        let points = block.coordinates.chunks_exact(centre.len());
        let centred = block.centred.chunks_exact_mut(centre.len());
        for ((point, centred), square) in points.zip(centred).zip(&mut block.squares) {
            for ((offset, value), centre) in centred.iter_mut().zip(point).zip(centre) {
                *offset = value - centre;
            }
            let (vectors, rest) = centred.as_chunks::<LANES>();
            let mut sums = F64s::splat(simd, 0.0);
            for &offsets in vectors {
                let offsets = F64s::load_array(simd, offsets);
                sums = offsets.mul_add(offsets, sums);
            }
            *square = sums.reduce_sum() + rest.iter().map(|offset| offset * offset).sum::<f64>();
        }
    }

    /// Writes the keys to each point of `block`, and anything to the places after those.
    #[inline(always)]
    pub fn keys<S: Simd>(
        &self,
        simd: S,
        queries: &mut Queries,
        block: &Block,
        keys: &mut [F64s<S>; BLOCK],
    ) {
        // The sums of a group take as many registers as a step leaves free.
        outlined!(
            simd,
            if const { S::f64s::LEN == 8 } {
                self.keys_in_groups::<S, 12>(queries, block, keys);
            } else if const { S::f64s::LEN == 4 || cfg!(target_arch = "aarch64") } {
                self.keys_in_groups::<S, 6>(queries, block, keys);
            } else {
                self.keys_in_groups::<S, 2>(queries, block, keys);
            }
        );
    }

    #[inline(always)]
    fn keys_in_groups<S: Simd, const P: usize>(
        &self,
        queries: &mut Queries,
        block: &Block,
        keys: &mut [F64s<S>; BLOCK],
    ) {
        let simd = keys[0].simd;
        let groups = keys.as_chunks_mut::<P>().0.iter_mut();
        for (first, keys) in (0..block.len).step_by(P).zip(groups) {
            let norm = match self {
                Self::Differences(norm) => *norm,
                Self::Products { .. } if queries.credit < 0 => Norm::Euclidean,
                Self::Products { .. } => {
                    if outlined!(simd, by_products(queries, block, first, keys)) {
                        queries.credit += 1;
                        continue;
                    }
                    queries.credit -= 1;
                    Norm::Euclidean
                }
            };
            *keys = match norm {
                Norm::Euclidean => by_differences(simd, Norm::Euclidean, queries, block, first),
                Norm::Manhattan => by_differences(simd, Norm::Manhattan, queries, block, first),
                Norm::Chebyshev => by_differences(simd, Norm::Chebyshev, queries, block, first),
            };
        }
    }
}

/// The keys to the `P` points from `first` on.
#[inline(always)]
fn by_differences<S: Simd, const P: usize>(
    simd: S,
    norm: Norm,
    queries: &Queries,
    block: &Block,
    first: usize,
) -> [F64s<S>; P] {
    let sums = [F64s::splat(simd, 0.0); P];
    fold_axes(
        sums,
        &queries.coordinates,
        &block.coordinates,
        first,
        #[inline(always)]
        |sum, queries, point| norm.add_roughly(sum, queries - point),
    )
}

/// Writes the Euclidean keys to the `P` points from `first` on, and says whether all are accurate.
#[inline(always)]
fn by_products<S: Simd, const P: usize>(
    queries: &Queries,
    block: &Block,
    first: usize,
    keys: &mut [F64s<S>; P],
) -> bool {
    let simd = keys[0].simd;
    *keys = fold_axes(
        [F64s::splat(simd, 0.0); P],
        &queries.scaled,
        &block.centred,
        first,
        #[inline(always)]
        |sum, queries, point| queries.mul_add(point, sum),
    );
    let mut spare = F64s::splat(simd, 0.0);
    for (key, &square) in keys.iter_mut().zip(&block.squares[first..][..P]) {
        let squares = F64s::load_array(simd, queries.squares) + square;
        *key += squares;
        spare = spare.min(squares.mul_add(-1.0 / MOST_CANCELLATION, *key));
    }
    spare.simd_ge(0.0).all_true()
}

/// Takes each axis of the `queries` and of the `P` `points` from `first` on into the `sums`.
#[inline(always)]
fn fold_axes<S: Simd, const P: usize>(
    mut sums: [F64s<S>; P],
    queries: &[Lanes],
    points: &[f64],
    first: usize,
    step: impl Fn(F64s<S>, F64s<S>, f64) -> F64s<S>,
) -> [F64s<S>; P] {
    let dim = queries.len();
    let points = each!(P, i => &points[(first + i) * dim..][..dim]);
    for axis in 0..dim {
        let queries = F64s::load_array(sums[0].simd, queries[axis].0);
        sums = each!(P, i => step(sums[i], queries, points[i][axis]));
    }
    sums
}
