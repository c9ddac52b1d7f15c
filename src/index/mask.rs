//! A mask that keeps few points is met by indexing just those.

use super::Index;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{Simd, SimdBase, SimdMask, dispatch, ones, u8x64};
use crate::tuning::tree::is_worth_narrowing;

impl Index {
    /// An index of the points whose byte is not 0, if for this many `queries` that is quicker
    /// than stepping over the others.
    pub(super) fn narrowed(&self, mask: &[u8], queries: usize, run: &Run) -> Result<Option<Self>> {
        let mut kept = 0;
        dispatch!(run.level, simd => for bytes in mask.chunks(64) {
            kept += nonzero(simd, bytes).count_ones() as usize;
        });
        let all = self.len() as f64;
        let dim = self.metric.dim() as f64;
        if !is_worth_narrowing(self.is_tree(), all, kept as f64, dim, queries as f64) {
            return Ok(None);
        }
        let mut ids = Vec::new();
        memory::reserve(&mut ids, kept)?;
        dispatch!(run.level, simd => for (number, bytes) in mask.chunks(64).enumerate() {
            ids.extend(ones(nonzero(simd, bytes)).map(|at| (64 * number + at) as i64));
        });
        if self.len() as i64 != self.next_id {
            ids.retain(|&id| self.find(id).is_ok());
        }
        self.subset(&ids, run).map(Some)
    }
}

/// A bit for each of up to 64 bytes that is not 0.
#[inline(always)]
fn nonzero<S: Simd>(simd: S, bytes: &[u8]) -> u64 {
    let whole = bytes.try_into().unwrap_or_else(|_| {
        let mut padded = [0; 64];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    });
    u8x64::load_array(simd, whole).simd_ne(0).to_bitmask()
}
