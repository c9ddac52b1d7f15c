//! The metrics that count columns: Hamming's, and the boolean ones, for which all but 0 is true.
//!
//! On bits each is a function of a few counts, [`BitMetric::distance`], so points that are stored
//! as bits get the same distances as points that are stored as numbers.

use std::ops::{Add, Div, Mul, Sub};

use serde::{Deserialize, Serialize};

use super::AnyFormula;
use crate::Result;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::base::simd::{F64s, Select, Simd, SimdBase, each};
use crate::metric::bound::NormBound;
use crate::metric::declaration::{Declaration, Formula, Parameters, Properties};
use crate::metric::domain::Domain;
use crate::metric::reference::{only, sums};
use crate::metric::{Arguments, Family, SparseSum, Value};

pub const HAMMING: Declaration<BitParameters> = Declaration {
    name: "hamming",
    aliases: &[],
    properties: |bits| bits.properties(BitMetric::Hamming, Family::Triangle, None),
    formula: |bits, dim, _| bits.formula(BitMetric::Hamming, dim),
};

pub const JACCARD: Declaration<BitParameters> = Declaration {
    name: "jaccard",
    aliases: &["tanimoto"],
    properties: |bits| {
        bits.properties(BitMetric::Jaccard, Family::Triangle, Some(SparseSum::Counts))
    },
    formula: |bits, dim, _| bits.formula(BitMetric::Jaccard, dim),
};

pub const DICE: Declaration<BitParameters> = Declaration {
    name: "dice",
    aliases: &[],
    properties: |bits| bits.properties(BitMetric::Dice, Family::Unstructured, None),
    formula: |bits, dim, _| bits.formula(BitMetric::Dice, dim),
};

pub const ROGERSTANIMOTO: Declaration<BitParameters> = Declaration {
    name: "rogerstanimoto",
    aliases: &[],
    properties: |bits| bits.properties(BitMetric::Rogerstanimoto, Family::Triangle, None),
    formula: |bits, dim, _| bits.formula(BitMetric::Rogerstanimoto, dim),
};

/// The same distance, but an index reports the name that it was given.
pub const SOKALMICHENER: Declaration<BitParameters> =
    Declaration { name: "sokalmichener", ..ROGERSTANIMOTO };

pub const SOKALSNEATH: Declaration<BitParameters> = Declaration {
    name: "sokalsneath",
    aliases: &[],
    properties: |bits| bits.properties(BitMetric::Sokalsneath, Family::Triangle, None),
    formula: |bits, dim, _| bits.formula(BitMetric::Sokalsneath, dim),
};

pub const RUSSELLRAO: Declaration<BitParameters> = Declaration {
    name: "russellrao",
    aliases: &[],
    properties: |bits| bits.properties(BitMetric::Russellrao, Family::Unstructured, None),
    formula: |bits, dim, _| bits.formula(BitMetric::Russellrao, dim),
};

pub const YULE: Declaration<BitParameters> = Declaration {
    name: "yule",
    aliases: &[],
    properties: |bits| bits.properties(BitMetric::Yule, Family::Unstructured, None),
    formula: |bits, dim, _| bits.formula(BitMetric::Yule, dim),
};

/// The parameters of `hamming` and the boolean metrics.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BitParameters {
    /// Whether points come as bytes of eight coordinates each, as `np.packbits` makes them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub packed: bool,
}

impl Parameters for BitParameters {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        Ok(Self { packed: arguments.flag("packed")?.unwrap_or(false) })
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        if self.packed { vec![("packed", Value::Flag(true))] } else { Vec::new() }
    }
}

impl BitParameters {
    fn properties(self, bits: BitMetric, family: Family, sparse: Option<SparseSum>) -> Properties {
        Properties {
            family,
            domain: if self.packed { Domain::PackedBits } else { Domain::Finite },
            is_length: true,
            sparse: sparse.filter(|_| !self.packed),
            bits: Some(bits),
        }
    }

    fn formula(self, metric: BitMetric, dim: usize) -> Result<AnyFormula> {
        ensure!(!self.packed || dim.is_multiple_of(8), "{dim} bits do not fill whole bytes");
        Ok(AnyFormula::Boolean(Boolean { metric, dim }))
    }
}

/// A function of the [`Counts`] of two rows of bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum BitMetric {
    Hamming,
    Jaccard,
    Dice,
    Rogerstanimoto,
    Sokalsneath,
    Russellrao,
    Yule,
}

/// Numbers of columns, for one pair of points or for a vector of pairs.
#[derive(Clone, Copy)]
pub struct Counts<T> {
    /// Those that are true in both points.
    pub both: T,
    /// Those that are true in the query.
    pub in_query: T,
    /// Those that are true in the stored point.
    pub in_point: T,
    /// All of them.
    pub dim: T,
}

/// One count, or a vector of them.
pub trait Count:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// A quotient that is 0 when the numerator is.
    fn over(self, denominator: Self) -> Self;
}

impl Count for f64 {
    #[inline(always)]
    fn over(self, denominator: Self) -> Self {
        if self == 0.0 { 0.0 } else { self / denominator }
    }
}

impl<S: Simd> Count for F64s<S> {
    #[inline(always)]
    fn over(self, denominator: Self) -> Self {
        self.simd_eq(0.0).select(self, self / denominator)
    }
}

impl BitMetric {
    /// Whether any value counts as a bit. Hamming's distance also tells 1 from 2.
    #[inline]
    pub fn takes_any_value(self) -> bool {
        self != Self::Hamming
    }

    /// The reference distance. All is exact but the one division.
    #[inline(always)]
    pub fn distance<T: Count>(self, counts: Counts<T>) -> T {
        let Counts { both, in_query, in_point, dim } = counts;
        let only_query = in_query - both;
        let only_point = in_point - both;
        let unequal = only_query + only_point;
        match self {
            Self::Hamming => unequal / dim,
            Self::Jaccard => unequal.over(both + unequal),
            Self::Dice => unequal.over(both + both + unequal),
            Self::Rogerstanimoto => (unequal + unequal) / (dim + unequal),
            Self::Sokalsneath => (unequal + unequal).over(both + unequal + unequal),
            Self::Russellrao => (dim - both) / dim,
            Self::Yule => {
                let crossed = only_query * only_point;
                let neither = dim - both - unequal;
                (crossed + crossed).over(both * neither + crossed)
            }
        }
    }
}

/// The formula for points that are held as numbers.
#[derive(Clone)]
pub struct Boolean {
    metric: BitMetric,
    dim: usize,
}

impl Formula for Boolean {
    fn bound(&self) -> Option<NormBound> {
        None
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, point: &mut [f64]) {
        if self.metric.takes_any_value() {
            for value in point {
                *value = f64::from(*value != 0.0);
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
        if !self.metric.takes_any_value() {
            let [unequal] = sums(
                simd,
                query,
                points,
                #[inline(always)]
                |x, y, _| [only(x.simd_ne(y), F64s::splat(simd, 1.0))],
            );
            return each!(P, i => unequal[i] / dim);
        }
        let [both, in_query, in_point] = sums(
            simd,
            query,
            points,
            #[inline(always)]
            |x, y, _| [x * y, x, y],
        );
        each!(P, i => {
            let counts =
                Counts { both: both[i], in_query: in_query[i], in_point: in_point[i], dim };
            self.metric.distance(counts)
        })
    }
}
