//! From the radii that callers give to the limits that searches compare keys with.

use crate::Result;
use crate::base::error::ensure;
use crate::metric::Scale;

/// The limit of a query that wants no point. Every key is above it.
pub const NOTHING: f64 = f64::NEG_INFINITY;

/// A number that is the same for all queries, or one for each.
#[derive(Clone, Copy)]
#[expect(missing_docs)]
pub enum PerQuery<'a> {
    Same(f64),
    Each(&'a [f64]),
}

impl<'a> PerQuery<'a> {
    /// No limit on any distance.
    pub const UNBOUNDED: Self = Self::Same(f64::INFINITY);

    /// Refuses the argument called `name` unless it gives a radius for each of `count` queries.
    ///
    /// A radius may be negative, as an inner product's distances are.
    #[inline]
    pub(crate) fn check(&self, name: &str, count: usize) -> Result<()> {
        let radii = match self {
            Self::Same(radius) => std::slice::from_ref(radius),
            Self::Each(radii) => {
                ensure!(
                    radii.len() == count,
                    "{name} must be a number or one for each of the {count} queries, not {}",
                    radii.len()
                );
                radii
            }
        };
        ensure!(!radii.iter().any(|radius| radius.is_nan()), "{name} must be a number, not NaN");
        Ok(())
    }

    /// The largest key within each radius.
    #[inline]
    pub(crate) fn limits(self, scale: Scale) -> Limits<'a> {
        match self {
            Self::Same(radius) => Limits { scale, radii: &[], shared: key_limit(scale, radius) },
            Self::Each(radii) => Limits { scale, radii, shared: NOTHING },
        }
    }
}

/// The largest key whose distance is at most `radius`.
#[inline]
pub fn key_limit(scale: Scale, radius: f64) -> f64 {
    match scale {
        Scale::Linear => radius,
        Scale::Squared if radius < 0.0 => NOTHING,
        Scale::Squared => scale.limit(radius),
    }
}

/// The largest key of interest to each query.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub scale: Scale,
    /// The radius of each query, or nothing if all have the `shared` limit.
    radii: &'a [f64],
    shared: f64,
}

impl Limits<'_> {
    #[inline(always)]
    pub fn get(&self, query: usize) -> f64 {
        self.radii.get(query).map_or(self.shared, |&radius| key_limit(self.scale, radius))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_key_is_within_the_limit_just_if_its_distance_is_within_the_radius(
            radius in -4.0..4.0_f64,
            ulps in -6..6_i64,
        ) {
            let key = f64::from_bits((radius * radius).to_bits().saturating_add_signed(ulps));
            prop_assert_eq!(key <= key_limit(Scale::Squared, radius), key.sqrt() <= radius);
        }
    }
}
