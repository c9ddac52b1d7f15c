//! Keeping floats as bytes, where bytes hold them all.
//!
//! Pixels, counts and one-hot columns usually arrive as floats. As bytes they take a quarter or an
//! eighth of the memory, and of the time to copy and to read.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use zerocopy::IntoBytes;

use super::{Points, Scalar, ScalarType, Store, any_type, spread};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::base::simd::math::ROUNDER;
use crate::tuning::scan::{ROWS_TO_TRY_BYTES, rows_to_fill};

impl Points<'_> {
    /// A copy in `u8` or else `i8`, if the points are wider and that holds every bit of them.
    pub(crate) fn in_bytes(self, run: &Run) -> Result<Option<Store>> {
        if matches!(self.scalar_type(), ScalarType::U8 | ScalarType::I8) || self.is_empty() {
            return Ok(None);
        }
        match self.in_bytes_from::<u8>(u8::MIN.into(), run)? {
            Some(store) => Ok(Some(store)),
            None => self.in_bytes_from::<i8>(i8::MIN.into(), run),
        }
    }

    /// For the type `B` of the 256 integers from `lowest` on.
    fn in_bytes_from<B: Scalar>(self, lowest: f64, run: &Run) -> Result<Option<Store>> {
        let write = |first_row: usize, bytes: &mut [u8]| {
            dispatch!(run.level, _simd => any_type!(self.values, values => {
                write_bytes(&values[first_row * self.dim..], lowest, bytes)
            }))
        };
        let mut row = memory::zeroed(self.dim)?;
        let mut sample = spread(self.len, self.len.min(ROWS_TO_TRY_BYTES));
        if !sample.all(|sampled| write(sampled, &mut row)) {
            return Ok(None);
        }
        let mut bytes = memory::zeroed::<B>(self.len * self.dim)?;
        let step = rows_to_fill(self.len, self.dim, run.threads).max(self.rows_per_task());
        let is_exact = AtomicBool::new(true);
        run.for_each(
            bytes.as_mut_bytes().chunks_mut(step * self.dim).enumerate(),
            |(task, bytes)| {
                if is_exact.load(Relaxed) && !write(task * step, bytes) {
                    is_exact.store(false, Relaxed);
                }
                Ok(())
            },
        )?;
        Ok(is_exact.into_inner().then(|| B::store(bytes.into())))
    }
}

/// Fills `bytes` from the start of `values`, and says whether they stand for the same bits.
#[inline(always)]
fn write_bytes<T: Scalar>(values: &[T], lowest: f64, bytes: &mut [u8]) -> bool {
    let highest = lowest + 255.0;
    let mut differences = 0;
    for (byte, value) in bytes.iter_mut().zip(values) {
        let value = value.widened();
        let above = if value > lowest { value } else { lowest };
        let shifted = ROUNDER + if above < highest { above } else { highest };
        differences |= (shifted - ROUNDER).to_bits() ^ value.to_bits();
        *byte = shifted.to_bits() as u8;
    }
    differences == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_in_bytes(odd_one: f32) -> Option<ScalarType> {
        let mut values: Vec<f32> = (0..9000).map(|at| (at % 100) as f32).collect();
        values[4321] = odd_one;
        let store = Points::new(&values, 3).in_bytes(&Run::new(2)).unwrap()?;
        let mut row = [0.0; 3];
        store.points(3).read(4321 / 3, &mut row);
        assert_eq!(row, [20.0, odd_one.into(), 22.0]);
        Some(store.scalar_type())
    }

    #[test]
    fn one_value_anywhere_decides_the_type() {
        assert_eq!(type_in_bytes(255.0), Some(ScalarType::U8));
        assert_eq!(type_in_bytes(-128.0), Some(ScalarType::I8));
        for unfit in [256.0, -129.0, 0.5, -0.0, 1e-30, f32::NAN, f32::INFINITY] {
            assert_eq!(type_in_bytes(unfit), None);
        }
    }
}
