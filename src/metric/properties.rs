//! The questions that the rest of the crate may ask about a metric.

use super::domain::Domain;
use super::families::AnyFormula;
use super::{
    BitMetric, Callback, Family, MeanOfGaps, Metric, MetricKind, MinkowskiParameters, SparseSum,
};
use crate::Result;
use crate::base::error::ensure;

impl Metric {
    /// The name that scikit-learn or SciPy gives it.
    pub fn name(&self) -> &'static str {
        self.kind.name()
    }

    /// What is known of it, which decides how it can be searched.
    #[inline]
    pub fn family(&self) -> Family {
        self.properties.family
    }

    /// Whether no distance is below 0.
    #[inline]
    pub fn is_length(&self) -> bool {
        self.properties.is_length
    }

    /// Refuses the metric for `purpose`, such as "a density", unless its distances are lengths.
    pub fn require_length(&self, purpose: &str) -> Result<()> {
        ensure!(
            self.is_length(),
            "metric {} is not valid for {purpose}, which needs distances of at least 0",
            self.name()
        );
        Ok(())
    }

    /// Whether NaN stands for a missing coordinate.
    #[inline]
    pub fn takes_nan(&self) -> bool {
        matches!(self.properties.domain, Domain::FiniteOrMissing)
    }

    /// Whether its points come as bytes of eight coordinates each.
    #[inline]
    pub fn is_packed(&self) -> bool {
        matches!(self.properties.domain, Domain::PackedBits)
    }

    /// How counts of bits give its distance, if they do.
    #[inline]
    pub fn bits(&self) -> Option<BitMetric> {
        self.properties.bits
    }

    /// Whether all that matters of a coordinate is whether it is 0.
    #[inline]
    pub fn is_boolean(&self) -> bool {
        self.bits().is_some_and(BitMetric::takes_any_value)
    }

    /// How sparse points give its distance, if it takes them.
    #[inline]
    pub fn sparse(&self) -> Option<SparseSum> {
        self.properties.sparse
    }

    /// Whether the distance is minus the dot product.
    #[inline]
    pub fn is_inner_product(&self) -> bool {
        matches!(self.formula, AnyFormula::InnerProduct(_))
    }

    /// Whether the distance depends only on the angle between the points as they are given.
    #[inline]
    pub fn is_cosine(&self) -> bool {
        matches!(&self.formula, AnyFormula::Angular(angular) if !angular.centres)
    }

    /// Its columns, if the distance is a mean over those that two rows share.
    #[inline]
    pub(crate) fn mean_of_gaps(&self) -> Option<MeanOfGaps<'_>> {
        if let AnyFormula::Gower(gower) = &self.formula {
            return Some(MeanOfGaps::Gower(gower));
        }
        matches!(self.formula, AnyFormula::NanEuclidean(_)).then_some(MeanOfGaps::NanEuclidean)
    }

    /// Whether the caller computes the distance, and so nothing about it is proven.
    #[inline]
    pub fn is_callable(&self) -> bool {
        matches!(self.formula, AnyFormula::Callable(_))
    }

    /// The caller's function, if that computes the distance.
    pub fn callback(&self) -> Option<&dyn Callback> {
        let MetricKind::Callable(function) = self.kind() else { return None };
        function.as_deref()
    }

    /// `p`, for a Minkowski metric that is the `p`-norm of the difference of the embedded points.
    pub fn power(&self) -> Option<f64> {
        let AnyFormula::Minkowski(formula) = &self.formula else { return None };
        formula.power()
    }

    /// The Minkowski metric of power `p`, on the same axes and in the same periodic box.
    pub fn with_power(&self, p: f64) -> Result<Self> {
        let kind = MetricKind::Minkowski(MinkowskiParameters { p, w: None });
        let metric = Self::new(kind, self.dim)?;
        match self.boxsize() {
            Some(lengths) => metric.periodic(lengths),
            None => Ok(metric),
        }
    }

    /// Refuses parameters with which a metric that trees otherwise prune would have to be scanned.
    pub fn check_for_trees(&self) -> Result<()> {
        if let MetricKind::Minkowski(MinkowskiParameters { p, .. }) = self.kind() {
            ensure!(*p >= 1.0, "p must be at least 1 for a tree, not {p:?}; use BruteForce");
        }
        Ok(())
    }
}
