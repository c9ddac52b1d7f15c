//! A distance that the caller computes.

use std::any::Any;
use std::sync::Arc;

use super::AnyFormula;
use crate::base::pool::Run;
use crate::base::simd::Simd;
use crate::metric::bound::NormBound;
use crate::metric::declaration::{Declaration, Formula, Parameters, Properties};
use crate::metric::domain::Domain;
use crate::metric::reference::one_at_a_time;
use crate::metric::{Arguments, Family, Value};
use crate::{Error, Result};

/// How far below 0 rounding may have put a distance. `1 - cos` in float32 gives about -1e-7.
const ROUNDING_BELOW_ZERO: f64 = 1e-6;

pub const CALLABLE: Declaration<Function> = Declaration {
    name: "pyfunc",
    aliases: &[],
    properties: |_| Properties {
        // Whoever asks for a ball tree vouches for the triangle inequality.
        family: Family::Triangle,
        domain: Domain::Finite,
        is_length: true,
        sparse: None,
        bits: None,
    },
    formula: |function, dim, _| match function.clone() {
        Some(callback) => Ok(AnyFormula::Callable(Callable { callback, dim })),
        None => Err(Error::Invalid("the metric pyfunc needs a callable func".into())),
    },
};

/// A distance that the caller computes.
pub trait Callback: Any + Send + Sync {
    /// The distance from a query to a stored point.
    fn distance(&self, query: &[f64], point: &[f64]) -> Result<f64>;
}

/// The parameter of `pyfunc`. A file records only that there was one.
pub type Function = Option<Arc<dyn Callback>>;

impl Parameters for Function {
    fn read(arguments: &mut dyn Arguments) -> Result<Self> {
        arguments.function("func").map(Some)
    }

    fn report(&self) -> Vec<(&'static str, Value<'_>)> {
        Vec::new()
    }
}

#[derive(Clone)]
pub struct Callable {
    callback: Arc<dyn Callback>,
    dim: usize,
}

impl Callable {
    /// If the callback fails, so does `run`, and the result is NaN, which nothing collects.
    #[inline(never)]
    fn call(&self, query: &[f64], point: &[f64], run: &Run) -> f64 {
        // A callback can be so slow that no search would ask often enough.
        if run.should_stop() {
            return f64::NAN;
        }
        let result = self.callback.distance(&query[..self.dim], &point[..self.dim]);
        result.and_then(as_length).unwrap_or_else(|error| {
            run.fail(error);
            f64::NAN
        })
    }
}

fn as_length(distance: f64) -> Result<f64> {
    if distance > 0.0 {
        Ok(distance)
    } else if distance >= -ROUNDING_BELOW_ZERO {
        Ok(0.0)
    } else {
        Err(Error::Invalid(format!(
            "metric must return a distance of at least 0, not {distance:?}"
        )))
    }
}

impl Formula for Callable {
    fn bound(&self) -> Option<NormBound> {
        None
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, _: &mut [f64]) {}

    #[inline(always)]
    fn distances<S: Simd, const P: usize>(
        &self,
        _: S,
        query: &[f64],
        points: [&[f64]; P],
        wanted: u8,
        run: &Run,
    ) -> [f64; P] {
        one_at_a_time(points, wanted, |point| self.call(query, point, run))
    }
}
