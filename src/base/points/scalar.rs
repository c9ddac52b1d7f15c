//! The six types in which coordinates are stored.
//!
//! An `f64` holds every value of each of them exactly, and distances are always computed in
//! `f64`. So the type of the points changes the memory that they take, and never an answer.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::{Scalars, Store};
use crate::base::memory::{Buffer, Plain};
use crate::base::simd::{F64s, LANES, Simd, SimdBase, f32x16, float16};

/// The number of lanes in a vector of `f32`.
const F32_LANES: usize = 2 * LANES;

/// A [`Scalar`] type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs)]
pub enum ScalarType {
    F64,
    F32,
    F16,
    Bf16,
    I8,
    U8,
}

impl ScalarType {
    /// Whether it is narrower than `f32`, which holds all its values.
    #[inline]
    pub fn is_narrow(self) -> bool {
        !matches!(self, Self::F64 | Self::F32)
    }

    /// The narrower of `f32` and `f64` that holds all its values.
    pub fn float(self) -> Self {
        if self.is_narrow() { Self::F32 } else { self }
    }
}

/// Evaluates `$body` with `$name` standing for the type that a [`ScalarType`] names.
macro_rules! with_type {
    ($scalar_type:expr, $name:ident => $body:expr) => {
        $crate::base::points::with_type!(
            @match $scalar_type, $name, $body,
            F64 f64, F32 f32, F16 half::f16, Bf16 half::bf16, I8 i8, U8 u8
        )
    };
    (@match $scalar_type:expr, $name:ident, $body:expr, $($variant:ident $type:ty),+) => {
        match $scalar_type {
            $($crate::base::points::ScalarType::$variant => {
                type $name = $type;
                $body
            })+
        }
    };
}
pub(crate) use with_type;

/// The items of [`Scalar`] that link a type to its variant of each enum.
macro_rules! variant {
    ($variant:ident) => {
        const TYPE: ScalarType = ScalarType::$variant;

        fn store(values: Buffer<Self>) -> Store {
            Store::$variant(values)
        }

        #[inline(always)]
        fn scalars(values: &[Self]) -> Scalars<'_> {
            Scalars::$variant(values)
        }

        #[inline(always)]
        fn slice_of(values: Scalars<'_>) -> Option<&[Self]> {
            if let Scalars::$variant(values) = values { Some(values) } else { None }
        }
    };
}

/// A type of coordinate.
pub trait Scalar: Plain + Into<f64> + PartialEq + 'static {
    /// This type, as a value.
    const TYPE: ScalarType;

    /// Erases the type of an owned array.
    fn store(values: Buffer<Self>) -> Store;

    /// Erases the type of a borrowed array.
    fn scalars(values: &[Self]) -> Scalars<'_>;

    /// The array, if it has this type.
    fn slice_of(values: Scalars<'_>) -> Option<&[Self]>;

    /// A value near `value`, and equal to it if this type holds it.
    fn round_from(value: f64) -> Self;

    /// The nearest `f32`, which is the same value unless this is `f64`.
    fn as_f32(self) -> f32;

    /// The same value as an `f64`.
    #[inline(always)]
    fn widened(self) -> f64 {
        self.as_f32().into()
    }

    /// Widens the first [`LANES`] values.
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> F64s<S> {
        let mut wide = [0.0; LANES];
        widen(&values[..LANES], &mut wide);
        F64s::load_array(simd, wide)
    }

    /// As [`Scalar::load`], with zeros past the end of a short slice.
    #[inline(always)]
    fn load_padded<S: Simd>(simd: S, values: &[Self]) -> F64s<S> {
        if values.len() >= LANES {
            return Self::load(simd, values);
        }
        let mut wide = [0.0; LANES];
        for (lane, wide) in wide.iter_mut().enumerate() {
            *wide = values.get(lane).map_or(0.0, |value| value.widened());
        }
        F64s::load_array(simd, wide)
    }

    /// [`Scalar::as_f32`] of the first 16 values.
    #[inline(always)]
    fn load_f32<S: Simd>(simd: S, values: &[Self]) -> f32x16<S> {
        let mut floats = [0.0; F32_LANES];
        for (float, value) in floats.iter_mut().zip(&values[..F32_LANES]) {
            *float = value.as_f32();
        }
        f32x16::load_array(simd, floats)
    }
}

/// Widens each value of `from` into `to`.
#[inline(always)]
pub fn widen<T: Scalar>(from: &[T], to: &mut [f64]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = from.widened();
    }
}

impl Scalar for f64 {
    variant!(F64);

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn as_f32(self) -> f32 {
        self as f32
    }

    #[inline(always)]
    fn widened(self) -> f64 {
        self
    }
}

impl Scalar for f32 {
    variant!(F32);

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn as_f32(self) -> f32 {
        self
    }
}

impl Scalar for f16 {
    variant!(F16);

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        Self::from_f32(value as f32)
    }

    #[inline(always)]
    fn as_f32(self) -> f32 {
        float16::to_f32(self)
    }

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> F64s<S> {
        f32::load(simd, &float16::to_f32s(simd, values))
    }

    #[inline(always)]
    fn load_f32<S: Simd>(simd: S, values: &[Self]) -> f32x16<S> {
        let halves = [float16::to_f32s(simd, values), float16::to_f32s(simd, &values[LANES..])];
        f32x16::from_slice(simd, halves.as_flattened())
    }
}

impl Scalar for bf16 {
    variant!(Bf16);

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        Self::from_f32(value as f32)
    }

    /// A bfloat16 is the upper half of an `f32`.
    #[inline(always)]
    fn as_f32(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

impl Scalar for i8 {
    variant!(I8);

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn as_f32(self) -> f32 {
        self.into()
    }
}

impl Scalar for u8 {
    variant!(U8);

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn as_f32(self) -> f32 {
        self.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::simd::{Level, dispatch};

    /// Holds each way to widen `values` to the type's own conversion.
    fn check_widening<T: Scalar>(values: &[T]) {
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan();
        for level in Level::available() {
            for part in values.as_chunks::<F32_LANES>().0 {
                let floats = dispatch!(level, simd => T::load_f32(simd, part).to_array());
                for (at, &value) in part.iter().enumerate() {
                    let loaded = dispatch!(level, simd => T::load_padded(simd, &part[at..])[0]);
                    let expected: f64 = value.into();
                    assert!(same(value.widened(), expected));
                    assert!(same(loaded, expected));
                    assert!(same(floats[at].into(), expected));
                    assert!(same(T::round_from(expected).widened(), expected));
                }
            }
        }
    }

    #[test]
    fn every_narrow_value_widens_exactly() {
        check_widening(&(0..=u16::MAX).map(f16::from_bits).collect::<Vec<_>>());
        check_widening(&(0..=u16::MAX).map(bf16::from_bits).collect::<Vec<_>>());
        check_widening(&(i8::MIN..=i8::MAX).collect::<Vec<_>>());
        check_widening(&(0..=u8::MAX).collect::<Vec<_>>());
    }
}
