//! The inner product, as the distance `-x.y`, so that the largest product comes first.
//!
//! It is no length: it can be negative, and a point need not be nearest to itself.

use super::AnyFormula;
use crate::base::pool::Run;
use crate::base::simd::{Simd, each};
use crate::metric::bound::NormBound;
use crate::metric::declaration::{Declaration, Formula, Properties};
use crate::metric::domain::Domain;
use crate::metric::reference::sums;
use crate::metric::{Family, SparseSum};

pub const INNER_PRODUCT: Declaration = Declaration {
    name: "inner_product",
    aliases: &[],
    properties: |()| Properties {
        family: Family::Unstructured,
        domain: Domain::Finite,
        is_length: false,
        sparse: Some(SparseSum::Products),
        bits: None,
    },
    formula: |(), _, _| Ok(AnyFormula::InnerProduct(InnerProduct)),
};

#[derive(Clone)]
pub struct InnerProduct;

impl Formula for InnerProduct {
    fn bound(&self) -> Option<NormBound> {
        None
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, _: &mut [f64]) {}

    #[inline(always)]
    fn distances<S: Simd, const P: usize>(
        &self,
        simd: S,
        query: &[f64],
        points: [&[f64]; P],
        _: u8,
        _: &Run,
    ) -> [f64; P] {
        let [products] = sums(
            simd,
            query,
            points,
            #[inline(always)]
            |x, y, _| [x * y],
        );
        // Unlike a negation, this never gives -0.
        each!(P, i => 0.0 - products[i])
    }
}
