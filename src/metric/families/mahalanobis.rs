//! The Mahalanobis metric: Euclidean after the linear map `L` for which `L L' = VI`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::AnyFormula;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::base::simd::{F64s, LANES, Simd, SimdBase, sum_in_order};
use crate::metric::bound::{Curve, Embedding, Keys, NormBound};
use crate::metric::declaration::{Declaration, Formula, Parameters, Properties};
use crate::metric::domain::Domain;
use crate::metric::factor::Factor;
use crate::metric::matrix::cholesky;
use crate::metric::reference::{SMALLEST_SUM, one_at_a_time, root_of_sum};
use crate::metric::{Arguments, Family, Norm, Statistic, Value};
use crate::{Error, Result};

pub const MAHALANOBIS: Declaration<MahalanobisParameters> = Declaration {
    name: "mahalanobis",
    aliases: &[],
    properties: |_| Properties {
        family: Family::Embedded,
        domain: Domain::Finite,
        is_length: true,
        sparse: None,
        bits: None,
    },
    formula: |parameters, dim, run| parameters.formula(dim, run).map(AnyFormula::Mahalanobis),
};

/// The parameters of `mahalanobis`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MahalanobisParameters {
    inverse_covariance: Vec<f64>,
    /// Whether the caller gave `V`, which errors should then name.
    #[serde(skip)]
    was_inverted: bool,
}

impl Parameters for MahalanobisParameters {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        if let Some(given) = arguments.numbers("VI")? {
            // As in scikit-learn, V is then accepted and not used.
            arguments.numbers("V")?;
            return Ok(Self::new(given));
        }
        match arguments.inverse("V")? {
            Some(inverse_covariance) => Ok(Self { inverse_covariance, was_inverted: true }),
            None => arguments.statistic(Statistic::InverseCovariance).map(Self::new),
        }
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        vec![("VI", Value::Matrix(&self.inverse_covariance))]
    }
}

impl MahalanobisParameters {
    /// From `VI`, row by row.
    pub fn new(inverse_covariance: Vec<f64>) -> Self {
        Self { inverse_covariance, was_inverted: false }
    }

    fn formula(&self, dim: usize, run: &Run) -> Result<Mahalanobis> {
        let matrix = &self.inverse_covariance;
        let name = if self.was_inverted { "V" } else { "VI" };
        ensure!(matrix.len() == dim * dim, "{name} must have the shape ({dim}, {dim})");
        ensure!(matrix.iter().all(|value| value.is_finite()), "{name} must be finite");
        let Some(factor) = cholesky(matrix, dim, run)? else {
            let message = if self.was_inverted {
                "V must be positive definite, as the covariance matrix of independent columns is"
            } else {
                "VI must be positive semi-definite, as the inverse of a covariance matrix is"
            };
            return Err(Error::Invalid(message.into()));
        };
        Ok(Mahalanobis { factor: Arc::new(factor) })
    }
}

#[derive(Clone)]
pub struct Mahalanobis {
    factor: Arc<Factor>,
}

impl Mahalanobis {
    /// The Euclidean length of the image of `x - y`.
    #[inline(always)]
    fn between<S: Simd>(&self, simd: S, x: &[f64], y: &[f64]) -> f64 {
        let parts = x.len() / LANES;
        let mut sums = F64s::splat(simd, 0.0);
        for part in 0..parts {
            sums += Norm::Euclidean.term(self.factor.image(simd, x, Some(y), part));
        }
        root_of_sum(
            simd,
            2.0,
            sum_in_order(sums),
            SMALLEST_SUM,
            parts,
            #[inline(always)]
            |part| self.factor.image(simd, x, Some(y), part),
        )
    }
}

impl Formula for Mahalanobis {
    fn bound(&self) -> Option<NormBound> {
        Some(NormBound {
            embedding: Embedding::Linear(self.factor.clone()),
            norm: Norm::Euclidean,
            curve: Curve::Line,
            least: 1.0,
            most: 1.0,
            keys: Keys::Ranking,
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::MetricKind;
    use crate::metric::bound::checks::assert_bound_holds;

    #[test]
    fn mapped_points_bound_it_up_to_a_singular_matrix() {
        for dim in [1, 4_usize, 19] {
            for correlation in [0.0, -0.6, 0.999_999, 1.0_f64] {
                let entry = |at: usize| correlation.powi((at / dim).abs_diff(at % dim) as i32);
                let parameters = MahalanobisParameters::new((0..dim * dim).map(entry).collect());
                assert_bound_holds(MetricKind::Mahalanobis(parameters), dim);
            }
        }
    }
}
