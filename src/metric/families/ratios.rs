//! The metrics that divide gaps by the sizes of the coordinates: Canberra and Bray-Curtis.

use super::AnyFormula;
use crate::base::pool::Run;
use crate::base::simd::{Simd, SimdBase, each};
use crate::metric::Family;
use crate::metric::bound::NormBound;
use crate::metric::declaration::{Declaration, Formula, Properties};
use crate::metric::domain::Domain;
use crate::metric::reference::{only, sums};

pub const CANBERRA: Declaration = Declaration {
    name: "canberra",
    aliases: &[],
    properties: |()| properties(Family::Triangle),
    formula: |(), _, _| Ok(AnyFormula::Canberra(Canberra)),
};

pub const BRAYCURTIS: Declaration = Declaration {
    name: "braycurtis",
    aliases: &[],
    properties: |()| properties(Family::Unstructured),
    formula: |(), _, _| Ok(AnyFormula::Braycurtis(Braycurtis)),
};

fn properties(family: Family) -> Properties {
    Properties { family, domain: Domain::Finite, is_length: true, sparse: None, bits: None }
}

#[derive(Clone)]
pub struct Canberra;

impl Formula for Canberra {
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
        let [distances] = sums(
            simd,
            query,
            points,
            #[inline(always)]
            |x, y, _| [only(x.simd_ne(y), (x - y).abs() / (x.abs() + y.abs()))],
        );
        distances
    }
}

#[derive(Clone)]
pub struct Braycurtis;

impl Formula for Braycurtis {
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
        let [gaps, sizes] = sums(
            simd,
            query,
            points,
            #[inline(always)]
            |x, y, _| [(x - y).abs(), x.abs() + y.abs()],
        );
        each!(P, i => if gaps[i] == 0.0 { 0.0 } else { gaps[i] / sizes[i] })
    }
}
