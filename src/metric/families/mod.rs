//! The declarations of the metrics, with a file for each family of formulas.

pub mod angular;
pub mod boolean;
pub mod callable;
pub mod incomplete;
pub mod mahalanobis;
pub mod minkowski;
pub mod product;
pub mod ratios;
pub mod sphere;

use super::bound::NormBound;
use super::declaration::Formula;
use crate::base::pool::Run;
use crate::base::simd::Simd;

/// Makes [`AnyFormula`] from the list, with methods that pass each call on.
macro_rules! formulas {
    ($($variant:ident($formula:ty),)*) => {
        /// One of the formulas. A trait object would not do, since kernels are generic over the
        /// instruction set.
        #[derive(Clone)]
        pub enum AnyFormula {
            $($variant($formula),)*
        }

        impl AnyFormula {
            pub fn bound(&self) -> Option<NormBound> {
                match self {
                    $(Self::$variant(formula) => formula.bound(),)*
                }
            }

            #[inline(always)]
            pub fn prepare<S: Simd>(&self, simd: S, point: &mut [f64]) {
                match self {
                    $(Self::$variant(formula) => formula.prepare(simd, point),)*
                }
            }

            #[inline(always)]
            pub fn distances<S: Simd, const P: usize>(
                &self,
                simd: S,
                query: &[f64],
                points: [&[f64]; P],
                wanted: u8,
                run: &Run,
            ) -> [f64; P] {
                match self {
                    $(Self::$variant(formula) => {
                        formula.distances(simd, query, points, wanted, run)
                    })*
                }
            }
        }
    };
}

formulas! {
    Minkowski(minkowski::Minkowski),
    Angular(angular::Angular),
    Mahalanobis(mahalanobis::Mahalanobis),
    Sphere(sphere::Sphere),
    Canberra(ratios::Canberra),
    Braycurtis(ratios::Braycurtis),
    InnerProduct(product::InnerProduct),
    NanEuclidean(incomplete::NanEuclidean),
    Gower(incomplete::Gower),
    Boolean(boolean::Boolean),
    Callable(callable::Callable),
}
