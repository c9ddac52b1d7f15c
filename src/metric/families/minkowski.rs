//! The Minkowski metrics: the `p`-th root of a weighted sum of the `p`-th powers of the gaps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::AnyFormula;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, math, sum_in_order};
use crate::metric::bound::{Curve, Embedding, Keys, NormBound};
use crate::metric::declaration::{
    Declaration, Formula, Parameters, Properties, check_one_each, check_weights,
};
use crate::metric::domain::Domain;
use crate::metric::factor::Factor;
use crate::metric::norm::shorter_way;
use crate::metric::reference::{SMALLEST_SUM, one_at_a_time, pad, root_of_sum, vector};
use crate::metric::{Arguments, Family, MetricKind, Norm, Scale, SparseSum, Statistic, Value};
use crate::{Error, Result};

pub const EUCLIDEAN: Declaration = Declaration {
    name: "euclidean",
    aliases: &["l2"],
    properties: |()| properties(Family::Minkowski, Some(SparseSum::Squares)),
    formula: |(), dim, _| Ok(AnyFormula::Minkowski(Minkowski::new(2.0, dim))),
};

pub const SQEUCLIDEAN: Declaration = Declaration {
    name: "sqeuclidean",
    aliases: &[],
    properties: |()| properties(Family::Minkowski, Some(SparseSum::Squares)),
    formula: |(), dim, _| {
        Ok(AnyFormula::Minkowski(Minkowski { is_squared: true, ..Minkowski::new(2.0, dim) }))
    },
};

pub const MANHATTAN: Declaration = Declaration {
    name: "manhattan",
    aliases: &["l1", "cityblock"],
    properties: |()| properties(Family::Minkowski, Some(SparseSum::Magnitudes)),
    formula: |(), dim, _| Ok(AnyFormula::Minkowski(Minkowski::new(1.0, dim))),
};

pub const CHEBYSHEV: Declaration = Declaration {
    name: "chebyshev",
    aliases: &["infinity"],
    properties: |()| properties(Family::Minkowski, None),
    formula: |(), dim, _| Ok(AnyFormula::Minkowski(Minkowski::new(f64::INFINITY, dim))),
};

pub const MINKOWSKI: Declaration<MinkowskiParameters> = Declaration {
    name: "minkowski",
    aliases: &["p"],
    properties: |parameters| {
        let family = if parameters.p < 1.0 { Family::Unstructured } else { Family::Minkowski };
        properties(family, None)
    },
    formula: |parameters, dim, _| parameters.formula(dim).map(AnyFormula::Minkowski),
};

pub const SEUCLIDEAN: Declaration<SeuclideanParameters> = Declaration {
    name: "seuclidean",
    aliases: &[],
    properties: |_| properties(Family::Embedded, None),
    formula: |parameters, dim, _| parameters.formula(dim).map(AnyFormula::Minkowski),
};

fn properties(family: Family, sparse: Option<SparseSum>) -> Properties {
    Properties { family, domain: Domain::Finite, is_length: true, sparse, bits: None }
}

/// The parameters of `minkowski`.
#[derive(Clone, Serialize, Deserialize)]
pub struct MinkowskiParameters {
    /// The power, which is above 0 and may be infinite.
    #[serde(with = "maybe_infinite")]
    pub p: f64,
    /// A weight for each column.
    pub w: Option<Vec<f64>>,
}

impl Default for MinkowskiParameters {
    fn default() -> Self {
        Self { p: 2.0, w: None }
    }
}

impl Parameters for MinkowskiParameters {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        Ok(Self { p: arguments.number("p")?.unwrap_or(2.0), w: arguments.numbers("w")? })
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        let mut arguments = vec![("p", Value::Number(self.p))];
        arguments.extend(self.w.as_deref().map(|w| ("w", Value::List(w))));
        arguments
    }
}

impl MinkowskiParameters {
    /// The metric with a name of its own that these parameters give, if any.
    pub(in crate::metric) fn named_metric(&self) -> Option<MetricKind> {
        match self.p {
            _ if self.w.is_some() => None,
            1.0 => Some(MetricKind::Manhattan),
            2.0 => Some(MetricKind::Euclidean),
            f64::INFINITY => Some(MetricKind::Chebyshev),
            _ => None,
        }
    }

    fn formula(&self, dim: usize) -> Result<Minkowski> {
        let p = self.p;
        ensure!(p > 0.0, "p must be greater than 0, not {p:?}");
        let Some(weights) = &self.w else { return Ok(Minkowski::new(p, dim)) };
        check_weights(weights, dim)?;
        Minkowski::weighted(p, dim, |axis| weights[axis])
    }
}

/// The parameters of `seuclidean`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SeuclideanParameters {
    /// What the square of each column's gap is divided by.
    pub variances: Vec<f64>,
}

impl Parameters for SeuclideanParameters {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        let variances = match arguments.numbers("V")? {
            Some(given) => given,
            None => arguments.statistic(Statistic::Variances)?,
        };
        Ok(Self { variances })
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        vec![("V", Value::List(&self.variances))]
    }
}

impl SeuclideanParameters {
    fn formula(&self, dim: usize) -> Result<Minkowski> {
        let variances = &self.variances;
        check_one_each("V", variances, dim)?;
        if let Some(column) = variances.iter().position(|v| !(v.is_normal() && *v > 0.0)) {
            let variance = variances[column];
            return Err(Error::Invalid(format!(
                "V must be positive and finite, but column {column} has variance {variance:?}"
            )));
        }
        Minkowski::weighted(2.0, dim, |axis| 1.0 / variances[axis])
    }
}

#[derive(Clone)]
pub struct Minkowski {
    p: f64,
    dim: usize,
    /// Whether the root is left out, which only `p = 2` may ask for.
    is_squared: bool,
    /// What each axis's power is multiplied by, padded with zeros. Empty without weights.
    weights: Vec<f64>,
    /// Scales each axis by the `p`-th root of its weight.
    scaling: Option<Arc<Factor>>,
    /// A smaller sum of weighted powers may have lost digits to underflow.
    smallest_sum: f64,
    /// The length of each axis of a periodic box, padded with infinity. Empty without one.
    pub periods: Vec<f64>,
}

impl Minkowski {
    fn new(p: f64, dim: usize) -> Self {
        Self {
            p,
            dim,
            is_squared: false,
            weights: Vec::new(),
            scaling: None,
            smallest_sum: SMALLEST_SUM,
            periods: Vec::new(),
        }
    }

    /// `p`, if the distance is the `p`-norm of the difference of the embedded points.
    pub fn power(&self) -> Option<f64> {
        (self.p >= 1.0 && !self.is_squared).then_some(self.p)
    }

    fn weighted(p: f64, dim: usize, weight: impl Fn(usize) -> f64) -> Result<Self> {
        let weights = pad(dim, 0.0, weight)?;
        let root = |weight: f64| if weight == 0.0 { 0.0 } else { libm::pow(weight, 1.0 / p) };
        let roots = pad(dim, 0.0, |axis| root(weights[axis]))?;
        Ok(Self {
            smallest_sum: SMALLEST_SUM * weights.iter().copied().fold(1.0, f64::max),
            scaling: Some(Arc::new(Factor::Diagonal(roots))),
            weights,
            ..Self::new(p, dim)
        })
    }

    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], part: usize) -> F64s<S> {
        let difference = vector(simd, x, part) - vector(simd, y, part);
        if self.periods.is_empty() {
            return difference.abs();
        }
        shorter_way(difference, vector(simd, &self.periods, part))
    }

    /// The weighted sum of the `p`-th powers of the gaps.
    #[inline(always)]
    fn plain_sum<S: Simd>(&self, simd: S, x: &[f64], y: &[f64], p: f64) -> f64 {
        let mut sums = F64s::splat(simd, 0.0);
        for part in 0..x.len() / LANES {
            let gaps = self.gaps(simd, x, y, part);
            let mut terms = match p {
                1.0 => gaps,
                2.0 => gaps * gaps,
                _ => math::pow(gaps, p),
            };
            if !self.weights.is_empty() {
                terms *= vector(simd, &self.weights, part);
            }
            sums += terms;
        }
        sum_in_order(sums)
    }

    #[inline(always)]
    fn between<S: Simd>(&self, simd: S, x: &[f64], y: &[f64]) -> f64 {
        // The commonest powers get loops of their own.
        let plain_sum = match self.p {
            1.0 => self.plain_sum(simd, x, y, 1.0),
            2.0 => self.plain_sum(simd, x, y, 2.0),
            f64::INFINITY => 0.0,
            p => self.plain_sum(simd, x, y, p),
        };
        if self.is_squared {
            return plain_sum;
        }
        root_of_sum(
            simd,
            self.p,
            plain_sum,
            self.smallest_sum,
            x.len() / LANES,
            #[inline(always)]
            |part| match &self.scaling {
                Some(scaling) => scaling.image(simd, x, Some(y), part),
                None => self.gaps(simd, x, y, part),
            },
        )
    }
}

impl Formula for Minkowski {
    fn bound(&self) -> Option<NormBound> {
        // Of the three, the norm whose unit ball is nearest in shape to the p-norm's.
        let norm = match self.p {
            p if p < 1.0 => return None,
            p if p < 4.0 / 3.0 => Norm::Manhattan,
            p if p <= 4.0 => Norm::Euclidean,
            _ => Norm::Chebyshev,
        };
        let keys = if norm.power() != self.p {
            Keys::Loose
        } else if self.scaling.is_some() {
            Keys::Ranking
        } else if self.is_squared {
            Keys::Exact(Scale::Linear)
        } else {
            Keys::Exact(norm.scale())
        };
        // By Hölder's inequality, |x|_q lies between |x|_p and d^(1/q - 1/p) |x|_p.
        let holder = libm::pow(self.dim as f64, 1.0 / norm.power() - 1.0 / self.p);
        Some(NormBound {
            embedding: self.scaling.clone().map_or(Embedding::Given, Embedding::Linear),
            norm,
            curve: if self.is_squared { Curve::Root } else { Curve::Line },
            least: holder.min(1.0),
            most: holder.max(1.0),
            keys,
        })
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, _: &mut [f64]) {}

    #[inline(always)]
    fn distances<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; P],
        wanted: u8,
        _: &Run,
    ) -> [f64; P] {
        one_at_a_time(
            points,
            wanted,
            #[inline(always)]
            |point| self.between(simd, query, point),
        )
    }
}

/// JSON has no infinity, so `null` stands for it.
mod maybe_infinite {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        value.is_finite().then_some(value).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or(f64::INFINITY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::bound::checks::assert_bound_holds;

    #[test]
    fn the_nearest_norm_bounds_each_power_with_and_without_weights() {
        for dim in [1, 3, 20] {
            let weights: Vec<f64> = (0..dim).map(|axis| [30.0, 0.0, 1e-6][axis % 3]).collect();
            for p in [1.0, 1.3, 1.5, 2.0, 3.3, 4.5, 50.0, f64::INFINITY] {
                for w in [None, Some(weights.clone())] {
                    assert_bound_holds(MetricKind::Minkowski(MinkowskiParameters { p, w }), dim);
                }
            }
        }
    }

    #[test]
    fn scaled_axes_bound_seuclidean() {
        let variances = vec![1e-12, 1.0, 3.0, 1e20];
        assert_bound_holds(MetricKind::Seuclidean(SeuclideanParameters { variances }), 4);
    }
}
