//! What a metric must declare.
//!
//! A [`Declaration`] gives the names and the [`Properties`], a type that implements
//! [`Parameters`] reads and reports the parameters, and a [`Formula`] computes the distance and
//! says which norm bounds it. No field or method here has a default, so a metric that leaves out
//! a part does not compile.

use std::sync::Arc;

use super::bound::NormBound;
use super::domain::Domain;
use super::families::AnyFormula;
use super::{BitMetric, Callback, Statistic};
use crate::Result;
use crate::base::error::ensure;
use crate::base::pool::Run;
use crate::base::simd::Simd;

/// A metric whose parameters have the type `P`, which is `()` if it has none.
pub struct Declaration<P = ()> {
    /// The name that scikit-learn or SciPy gives it.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub properties: fn(&P) -> Properties,
    /// Checks the parameters against a number of coordinates.
    pub formula: fn(&P, usize, &Run) -> Result<AnyFormula>,
}

/// What the rest of the crate may know of a metric.
#[derive(Clone, Copy)]
pub struct Properties {
    pub family: Family,
    pub domain: Domain,
    /// Whether no distance is below 0.
    pub is_length: bool,
    /// `None` if it takes no sparse points.
    pub sparse: Option<SparseSum>,
    /// `None` if counts of bits do not give the distance.
    pub bits: Option<BitMetric>,
}

/// What is known of a metric, which decides how it can be searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// A norm of the difference.
    Minkowski,
    /// Euclidean after a change of coordinates.
    Embedded,
    /// Only the triangle inequality holds.
    Triangle,
    /// Not even that.
    Unstructured,
}

impl Family {
    /// Whether a norm bounds the metrics of this family, so that [`Formula::bound`] gives one.
    pub(crate) fn has_norm(self) -> bool {
        match self {
            Self::Minkowski | Self::Embedded => true,
            Self::Triangle | Self::Unstructured => false,
        }
    }
}

/// The sum over the stored entries of two sparse points from which their distance follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SparseSum {
    /// Of the squares of the gaps.
    Squares,
    /// Of the magnitudes of the gaps.
    Magnitudes,
    /// Of the squares of the gaps, once each point has unit length.
    UnitSquares,
    /// Of the columns in which both points are not 0.
    Counts,
    /// Of the products.
    Products,
}

/// A reference distance, for a fixed number of coordinates.
///
/// Points are padded with zeros to whole vectors. The methods that take `simd` must be
/// `#[inline(always)]`.
pub trait Formula {
    /// The norm that bounds the distance from below, if there is one.
    fn bound(&self) -> Option<NormBound>;

    /// Does the part of the work that needs only one point, in place.
    fn prepare<S: Simd>(&self, simd: S, point: &mut [f64]);

    /// The distances from a prepared query to prepared points. Those whose bit is not set in
    /// `wanted` may have any value.
    fn distances<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; P],
        wanted: u8,
        run: &Run,
    ) -> [f64; P];
}

/// The parameters of a metric. Files hold their fields.
pub trait Parameters: Default {
    /// Takes them from the caller's arguments.
    fn read(arguments: &mut dyn Arguments) -> Result<Self>;

    /// The arguments from which [`Parameters::read`] gives the same again.
    fn report(&self) -> Vec<(&'static str, Value<'_>)>;
}

/// The keyword arguments that came with the name of a metric.
///
/// Each method that takes a `name` uses that argument up, and gives `None` if it is not there.
pub trait Arguments {
    /// True or false.
    fn flag(&mut self, name: &str) -> Result<Option<bool>>;
    /// One number.
    fn number(&mut self, name: &str) -> Result<Option<f64>>;
    /// A list of numbers, or a matrix row by row.
    fn numbers(&mut self, name: &str) -> Result<Option<Vec<f64>>>;
    /// A list of column numbers.
    fn columns(&mut self, name: &str) -> Result<Option<Vec<usize>>>;
    /// The inverse of a square matrix, row by row.
    fn inverse(&mut self, name: &str) -> Result<Option<Vec<f64>>>;
    /// A function of two points, which uses up all other arguments as its own.
    fn function(&mut self, name: &str) -> Result<Arc<dyn Callback>>;
    /// Stands in for an argument that is not there. Fails if there is no training data.
    fn statistic(&mut self, statistic: Statistic) -> Result<Vec<f64>>;
}

/// The value of a parameter.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// True or false.
    Flag(bool),
    /// One number.
    Number(f64),
    /// A number for each column.
    List(&'a [f64]),
    /// A number for each pair of columns, row by row.
    Matrix(&'a [f64]),
    /// Column numbers.
    Columns(&'a [usize]),
}

/// Refuses the parameter called `name` unless it has a value for each of `dim` columns.
pub fn check_one_each(name: &str, values: &[f64], dim: usize) -> Result<()> {
    let len = values.len();
    ensure!(len == dim, "{name} must have one value for each of the {dim} columns, not {len}");
    Ok(())
}

/// Refuses the parameter `w` unless it has a weight for each of `dim` columns.
pub fn check_weights(weights: &[f64], dim: usize) -> Result<()> {
    check_one_each("w", weights, dim)?;
    ensure!(
        weights.iter().all(|weight| (0.0..=super::LARGEST_MAGNITUDE).contains(weight)),
        "w must be finite and cannot contain negative weights"
    );
    Ok(())
}
