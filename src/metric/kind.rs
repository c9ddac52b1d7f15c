//! The list of the metrics: a line for each, which points to its declaration.

use serde::{Deserialize, Serialize};

use super::declaration::{Arguments, Family, Parameters, Properties, Value};
use super::domain::Domain;
use super::families::{
    AnyFormula, angular, boolean, callable, incomplete, mahalanobis, minkowski, product, ratios,
    sphere,
};
use crate::Result;
use crate::base::pool::Run;

/// Makes [`MetricKind`] from the list, and the methods that look up a variant's declaration.
macro_rules! metrics {
    (
        without parameters { $($plain:ident => $of_plain:path,)* }
        with parameters { $($kind:ident($(#[$serde:meta])? $parameters:ty) => $of_kind:path,)* }
    ) => {
        /// A metric and its parameters. The manual's page on metrics gives each definition.
        #[derive(Clone, Serialize, Deserialize)]
        #[serde(tag = "name", rename_all = "snake_case")]
        #[expect(missing_docs)]
        pub enum MetricKind {
            $($plain,)*
            $($kind($(#[$serde])? $parameters),)*
        }

        impl MetricKind {
            /// Every metric, with placeholders for its parameters.
            pub fn all() -> Vec<Self> {
                vec![$(Self::$plain,)* $(Self::$kind(Default::default()),)*]
            }

            /// The name that scikit-learn or SciPy gives it.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$plain => $of_plain.name,)*
                    $(Self::$kind(_) => $of_kind.name,)*
                }
            }

            /// Its other names.
            pub fn aliases(&self) -> &'static [&'static str] {
                match self {
                    $(Self::$plain => $of_plain.aliases,)*
                    $(Self::$kind(_) => $of_kind.aliases,)*
                }
            }

            /// The same metric, with the parameters that `arguments` give.
            pub fn with_arguments(&self, arguments: &mut dyn Arguments) -> Result<Self> {
                match self {
                    $(Self::$plain => Ok(Self::$plain),)*
                    $(Self::$kind(_) => Parameters::read(arguments).map(Self::$kind),)*
                }
            }

            /// The arguments that give the same parameters again.
            pub fn arguments(&self) -> Vec<(&'static str, Value<'_>)> {
                match self {
                    $(Self::$plain => Vec::new(),)*
                    $(Self::$kind(parameters) => parameters.report(),)*
                }
            }

            pub(super) fn properties(&self) -> Properties {
                match self {
                    $(Self::$plain => ($of_plain.properties)(&()),)*
                    $(Self::$kind(parameters) => ($of_kind.properties)(parameters),)*
                }
            }

            pub(super) fn formula(&self, dim: usize, run: &Run) -> Result<AnyFormula> {
                match self {
                    $(Self::$plain => ($of_plain.formula)(&(), dim, run),)*
                    $(Self::$kind(parameters) => ($of_kind.formula)(parameters, dim, run),)*
                }
            }
        }
    };
}

// Files name a metric by its variant, in snake case.
metrics! {
    without parameters {
        Euclidean => minkowski::EUCLIDEAN,
        Sqeuclidean => minkowski::SQEUCLIDEAN,
        Manhattan => minkowski::MANHATTAN,
        Chebyshev => minkowski::CHEBYSHEV,
        Cosine => angular::COSINE,
        Correlation => angular::CORRELATION,
        Haversine => sphere::HAVERSINE,
        GreatCircle => sphere::GREAT_CIRCLE,
        Canberra => ratios::CANBERRA,
        Braycurtis => ratios::BRAYCURTIS,
        InnerProduct => product::INNER_PRODUCT,
    }
    with parameters {
        Minkowski(minkowski::MinkowskiParameters) => minkowski::MINKOWSKI,
        Seuclidean(minkowski::SeuclideanParameters) => minkowski::SEUCLIDEAN,
        Mahalanobis(mahalanobis::MahalanobisParameters) => mahalanobis::MAHALANOBIS,
        NanEuclidean(incomplete::NanEuclideanParameters) => incomplete::NAN_EUCLIDEAN,
        Gower(incomplete::GowerParameters) => incomplete::GOWER,
        Hamming(boolean::BitParameters) => boolean::HAMMING,
        Jaccard(boolean::BitParameters) => boolean::JACCARD,
        Dice(boolean::BitParameters) => boolean::DICE,
        Rogerstanimoto(boolean::BitParameters) => boolean::ROGERSTANIMOTO,
        Sokalmichener(boolean::BitParameters) => boolean::SOKALMICHENER,
        Sokalsneath(boolean::BitParameters) => boolean::SOKALSNEATH,
        Russellrao(boolean::BitParameters) => boolean::RUSSELLRAO,
        Yule(boolean::BitParameters) => boolean::YULE,
        Callable(#[serde(skip)] callable::Function) => callable::CALLABLE,
    }
}

impl MetricKind {
    /// The metric of this name or alias, with placeholders for its parameters.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|kind| kind.name() == name || kind.aliases().contains(&name))
    }

    /// What is known of it.
    pub fn family(&self) -> Family {
        self.properties().family
    }

    /// Whether its points come as bytes of eight coordinates each.
    pub fn is_packed(&self) -> bool {
        matches!(self.properties().domain, Domain::PackedBits)
    }

    /// Whether NaN stands for a missing coordinate.
    pub fn takes_nan(&self) -> bool {
        matches!(self.properties().domain, Domain::FiniteOrMissing)
    }

    /// Whether it takes sparse points.
    pub fn takes_sparse(&self) -> bool {
        self.properties().sparse.is_some()
    }

    /// The metric with a name of its own that has the same distances, if there is one.
    pub(super) fn simplified(self) -> Self {
        let Self::Minkowski(parameters) = &self else { return self };
        parameters.named_metric().unwrap_or(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_and_alias_finds_its_own_metric() {
        for kind in MetricKind::all() {
            for name in kind.aliases().iter().chain([&kind.name()]) {
                assert_eq!(MetricKind::named(name).map(|found| found.name()), Some(kind.name()));
            }
        }
    }

    #[test]
    fn each_metric_comes_back_from_a_manifest() {
        for kind in MetricKind::all() {
            let json = serde_json::to_string(&kind).unwrap();
            assert_eq!(serde_json::from_str::<MetricKind>(&json).unwrap().name(), kind.name());
        }
    }
}
