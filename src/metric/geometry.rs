//! Compiling the kernels of a tree for the kind of space that it is in.
//!
//! The commonest spaces get a search of their own, with every loop over axes unrolled. The rest
//! share one search, which calls a function for each kernel.

use super::{Norm, Space};
use crate::base::simd::{Simd, outlined};

/// As much of a space as is known when the code is compiled.
pub trait Geometry: Copy {
    /// Whether searches are sure to be exact, so that no reference distance is needed.
    const PLAIN: bool;

    /// The norm that bounds the metric. Without one, no kernel may be run.
    fn norm(self) -> Option<Norm>;

    fn run<S: Simd, R>(self, simd: S, kernel: impl FnMut(Space) -> R) -> R;
}

/// Euclidean space of `DIM` open axes.
#[derive(Clone, Copy)]
pub struct Plain<const DIM: usize>;

impl<const DIM: usize> Geometry for Plain<DIM> {
    const PLAIN: bool = true;

    #[inline(always)]
    fn norm(self) -> Option<Norm> {
        Some(Norm::Euclidean)
    }

    #[inline(always)]
    fn run<S: Simd, R>(self, _: S, mut kernel: impl FnMut(Space) -> R) -> R {
        kernel(Space { norm: Norm::Euclidean, dim: DIM, periods: &[] })
    }
}

impl Geometry for Option<&Space<'_>> {
    const PLAIN: bool = false;

    #[inline(always)]
    fn norm(self) -> Option<Norm> {
        self.map(|space| space.norm)
    }

    #[inline(always)]
    fn run<S: Simd, R>(self, simd: S, mut kernel: impl FnMut(Space) -> R) -> R {
        let Some(space) = self else { unreachable!("kernels need a norm") };
        let open = |norm| Space { norm, dim: space.dim, periods: &[] };
        match (space.norm, space.periods) {
            (Norm::Euclidean, []) => outlined!(simd, kernel(open(Norm::Euclidean))),
            (Norm::Manhattan, []) => outlined!(simd, kernel(open(Norm::Manhattan))),
            (Norm::Chebyshev, []) => outlined!(simd, kernel(open(Norm::Chebyshev))),
            (Norm::Euclidean, &[x, y, z, ..]) if space.dim == 3 => {
                outlined!(
                    simd,
                    kernel(Space { norm: Norm::Euclidean, dim: 3, periods: &[x, y, z] })
                )
            }
            _ => outlined!(simd, kernel(*space)),
        }
    }
}

/// Evaluates `$body` with `$geometry` bound to the most special one that fits `$space`. Only if
/// `$exact` may that be a [`Plain`].
macro_rules! specialised {
    ($space:expr, $exact:expr, $geometry:ident => $body:expr) => {{
        use $crate::metric::{Norm::Euclidean, Plain, Space};
        match $space {
            Some(Space { norm: Euclidean, dim: 2, periods: [] }) if $exact => {
                let $geometry = Plain::<2>;
                $body
            }
            Some(Space { norm: Euclidean, dim: 3, periods: [] }) if $exact => {
                let $geometry = Plain::<3>;
                $body
            }
            $geometry => $body,
        }
    }};
}
pub(crate) use specialised;
