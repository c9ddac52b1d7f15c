//! The metrics for rows with missing values: `nan_euclidean` and Gower's distance.
//!
//! Each is a mean over the columns that both points have, and infinite if there is none. The
//! columns differ from pair to pair, so the triangle inequality fails, and no norm bounds them.
//! `scan::incomplete` has bounds of its own.

use serde::{Deserialize, Serialize};

use super::AnyFormula;
use crate::Result;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::base::simd::{F64s, Select, Simd, SimdBase, SimdFloat, each};
use crate::metric::bound::NormBound;
use crate::metric::declaration::{
    Declaration, Formula, Parameters, Properties, check_one_each, check_weights,
};
use crate::metric::domain::Domain;
use crate::metric::reference::{only, pad, sums, vector};
use crate::metric::{Arguments, Family, Statistic, Value};

pub const NAN_EUCLIDEAN: Declaration<NanEuclideanParameters> = Declaration {
    name: "nan_euclidean",
    aliases: &[],
    properties: |_| PROPERTIES,
    formula: |parameters, dim, _| parameters.formula(dim).map(AnyFormula::NanEuclidean),
};

pub const GOWER: Declaration<GowerParameters> = Declaration {
    name: "gower",
    aliases: &[],
    properties: |_| PROPERTIES,
    formula: |parameters, dim, _| parameters.formula(dim).map(AnyFormula::Gower),
};

const PROPERTIES: Properties = Properties {
    family: Family::Unstructured,
    domain: Domain::FiniteOrMissing,
    is_length: true,
    sparse: None,
    bits: None,
};

/// What a search may know of these metrics: a distance grows with the weighted mean, over the
/// shared columns, of a gap or of its square.
#[derive(Clone, Copy)]
pub enum MeanOfGaps<'a> {
    /// The distance is the root of d times the mean of the squares, and all weights are 1.
    NanEuclidean,
    /// The distance is the mean.
    Gower(&'a Gower),
}

/// The gap between two values of one column.
pub enum ColumnGap {
    /// The size of their difference over `divisor`, which may be infinite.
    Difference { divisor: f64 },
    /// 0 if they are equal, and else 1.
    Mismatch,
}

impl MeanOfGaps<'_> {
    pub fn is_squared(self) -> bool {
        matches!(self, Self::NanEuclidean)
    }

    pub fn weight(self, axis: usize) -> f64 {
        match self {
            Self::NanEuclidean => 1.0,
            Self::Gower(gower) => gower.weights[axis],
        }
    }

    pub fn gap(self, axis: usize) -> ColumnGap {
        match self {
            Self::NanEuclidean => ColumnGap::Difference { divisor: 1.0 },
            Self::Gower(gower) if gower.divisors[axis] == Gower::CATEGORY => ColumnGap::Mismatch,
            Self::Gower(gower) => ColumnGap::Difference { divisor: gower.divisors[axis] },
        }
    }
}

/// The parameters of `nan_euclidean`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct NanEuclideanParameters {
    /// A number that, like NaN, stands for a missing coordinate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_values: Option<f64>,
}

impl Parameters for NanEuclideanParameters {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        Ok(Self { missing_values: arguments.number("missing_values")?.filter(|x| !x.is_nan()) })
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        self.missing_values
            .iter()
            .map(|&marker| ("missing_values", Value::Number(marker)))
            .collect()
    }
}

impl NanEuclideanParameters {
    fn formula(self, dim: usize) -> Result<NanEuclidean> {
        let marker = self.missing_values;
        ensure!(marker.is_none_or(f64::is_finite), "missing_values must be finite or NaN");
        Ok(NanEuclidean { dim, marker })
    }
}

#[derive(Clone)]
pub struct NanEuclidean {
    dim: usize,
    marker: Option<f64>,
}

impl Formula for NanEuclidean {
    fn bound(&self) -> Option<NormBound> {
        None
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, point: &mut [f64]) {
        let Some(marker) = self.marker else { return };
        // A marker such as -999.9 is another number in a float32 array.
        let rounded = f64::from(marker as f32);
        for value in &mut point[..self.dim] {
            if *value == marker || *value == rounded {
                *value = f64::NAN;
            }
        }
    }

    #[inline(always)]
    fn distances<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; P],
        _: u8,
        _: &Run,
    ) -> [f64; P] {
        let dim = self.dim as f64;
        let [squares, missing] = sums(
            simd,
            query,
            points,
            #[inline(always)]
            |x, y, _| {
                let gap = x - y;
                [only(!gap.is_nan(), gap * gap), only(gap.is_nan(), F64s::splat(simd, 1.0))]
            },
        );
        let scaled = each!(P, i => (squares[i] * (dim / (dim - missing[i]))).sqrt());
        each!(P, i => if missing[i] == dim { f64::INFINITY } else { scaled[i] })
    }
}

/// The parameters of `gower`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GowerParameters {
    /// What the gap in each column of numbers is divided by. Where it is 0, the gap is 0.
    pub ranges: Vec<f64>,
    /// The columns whose gap is 0 between equal values, and else 1. Their ranges are not used.
    pub categorical: Vec<usize>,
    /// A weight for each column.
    pub w: Option<Vec<f64>>,
}

impl Parameters for GowerParameters {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        let categorical = arguments.columns("categorical")?.unwrap_or_default();
        let w = arguments.numbers("w")?;
        let ranges = match arguments.numbers("ranges")? {
            Some(given) => given,
            None => arguments.statistic(Statistic::Ranges)?,
        };
        Ok(Self { ranges, categorical, w })
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        let mut arguments = vec![
            ("ranges", Value::List(&self.ranges)),
            ("categorical", Value::Columns(&self.categorical)),
        ];
        arguments.extend(self.w.as_deref().map(|w| ("w", Value::List(w))));
        arguments
    }
}

impl GowerParameters {
    fn formula(&self, dim: usize) -> Result<Gower> {
        check_one_each("ranges", &self.ranges, dim)?;
        ensure!(
            self.ranges.iter().all(|range| (0.0..f64::INFINITY).contains(range)),
            "ranges must be finite and at least 0"
        );
        if let Some(weights) = &self.w {
            check_weights(weights, dim)?;
            ensure!(weights.iter().any(|&weight| weight > 0.0), "w must have a weight above 0");
        }
        let weights = pad(dim, 0.0, |axis| self.w.as_ref().map_or(1.0, |weights| weights[axis]))?;
        // Dividing by infinity gives a gap of 0. Under a weight of 0 it also keeps a gap from
        // overflowing, which would make their product NaN.
        let mut divisors = pad(dim, f64::INFINITY, |axis| {
            let is_void = self.ranges[axis] == 0.0 || weights[axis] == 0.0;
            if is_void { f64::INFINITY } else { self.ranges[axis] }
        })?;
        for &column in &self.categorical {
            ensure!(column < dim, "categorical names column {column}, but X has {dim} columns");
            divisors[column] = Gower::CATEGORY;
        }
        Ok(Gower { weights, divisors })
    }
}

#[derive(Clone)]
pub struct Gower {
    /// Padded with zeros.
    weights: Vec<f64>,
    /// What each gap is divided by, or [`Gower::CATEGORY`].
    divisors: Vec<f64>,
}

impl Gower {
    /// Marks a column of categories among the divisors.
    const CATEGORY: f64 = -1.0;
}

impl Formula for Gower {
    fn bound(&self) -> Option<NormBound> {
        None
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, _: &mut [f64]) {}

    #[inline(always)]
    fn distances<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; P],
        _: u8,
        _: &Run,
    ) -> [f64; P] {
        let [gaps, weights] = sums(
            simd,
            query,
            points,
            #[inline(always)]
            |x, y, part| {
                let weights = vector(simd, &self.weights, part);
                let divisors = vector(simd, &self.divisors, part);
                let mismatches = only(x.simd_ne(y), F64s::splat(simd, 1.0));
                let gaps =
                    divisors.simd_eq(Self::CATEGORY).select(mismatches, (x - y).abs() / divisors);
                let present = !(x - y).is_nan();
                [only(present, gaps * weights), only(present, weights)]
            },
        );
        each!(P, i => if weights[i] == 0.0 { f64::INFINITY } else { gaps[i] / weights[i] })
    }
}
