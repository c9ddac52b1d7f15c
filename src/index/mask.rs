//! A mask that keeps few points is met by indexing just those.

use super::Index;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{Simd, SimdBase, SimdMask, dispatch, ones, u8x64};

impl Index {
    /// An index of the points whose byte is not 0, if for this many `queries` that is quicker
    /// than stepping over the others.
    pub(super) fn narrowed(&self, mask: &[u8], queries: usize, run: &Run) -> Result<Option<Self>> {
        let mut kept = 0;
        dispatch!(run.level, simd => for_each_word(simd, mask, #[inline(always)] |_, word| kept += word.count_ones() as usize));
        if !self.is_worth_narrowing(kept as f64, queries as f64) {
            return Ok(None);
        }
        let mut ids = Vec::new();
        memory::reserve(&mut ids, kept)?;
        dispatch!(run.level, simd => for_each_word(simd, mask, #[inline(always)] |first, word| {
            ids.extend(ones(word).map(|at| (first + at) as i64));
        }));
        ids.retain(|&id| self.find(id).is_ok());
        self.subset(&ids, run).map(Some)
    }

    /// By rough times in nanoseconds.
    fn is_worth_narrowing(&self, kept: f64, queries: f64) -> bool {
        let (all, dim) = (self.len() as f64, self.metric.dim() as f64);
        let (per_point, in_tree) = match self.options.shape(&self.metric) {
            Some(_) => (1.0 + dim / 4.0, 100.0 * (dim / 2.0).exp2()),
            None => (0.1 + dim / 100.0, f64::INFINITY),
        };
        // A filtered search goes `all / kept` times as far, and a scan lets as many more through.
        let further = all / kept.max(1.0);
        let stepping = (in_tree * further).min(per_point * all + 300.0 * further);
        kept * (40.0 + 4.0 * dim) < queries * (stepping - in_tree.min(per_point * kept))
    }
}

/// Calls `visit` with the place of each 64 bytes in turn, and a bit for each that is not 0.
#[inline(always)]
fn for_each_word<S: Simd>(simd: S, mask: &[u8], mut visit: impl FnMut(usize, u64)) {
    let ((whole, rest), mut last) = (mask.as_chunks::<64>(), [0; 64]);
    last[..rest.len()].copy_from_slice(rest);
    for (number, &bytes) in whole.iter().chain([&last]).enumerate() {
        visit(64 * number, u8x64::load_array(simd, bytes).simd_ne(0).to_bitmask());
    }
}
