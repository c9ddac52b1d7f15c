//! Summing the overlaps of one query with a block of rows, a list at a time.

use std::ops::Range;

use super::bounds::{Cut, Quantiser};
use super::common::{STRIP, Strip};
use super::embed::Term;
use super::postings::Posting;
use super::rows::Row;
use super::{SparseScan, UNTOUCHED};
use crate::Result;
use crate::base::memory;
use crate::base::simd::{Simd, SimdBase, SimdMask, f32x16, outlined, prefetch};
use crate::tuning::sparse::{BLOCK, POSTINGS_FETCHED_AHEAD, ROWS_PER_POSTING_TO_WALK};

/// The strips that one word of marks covers, with a bit each.
pub const STRIPS_PER_WORD: usize = u64::BITS as usize;
/// The rows in those strips.
pub const ROWS_PER_WORD: usize = STRIPS_PER_WORD * STRIP;

/// A sum for each row of a block.
#[repr(align(64))]
struct Sums([f32; BLOCK]);

/// How far a query has come in the list of one of its columns.
struct Cursor<'a> {
    /// The query's quantised value.
    value: f32,
    /// The postings in the current block.
    current: &'a [Posting],
    /// Those in later blocks.
    later: &'a [Posting],
}

/// A query's value in a common column.
struct CommonValue {
    place: usize,
    value: f32,
}

/// Working memory for the overlaps of one query after another.
pub struct Overlaps<'a> {
    term: Term,
    /// Without the common columns. All are [`UNTOUCHED`] between blocks.
    sums: Box<Sums>,
    cursors: Vec<Cursor<'a>>,
    common: Vec<CommonValue>,
    /// The norm of the query's values in the common columns.
    common_norm: f32,
    /// A mark for each strip that has a posting, if the block has few.
    touched: Option<[u64; BLOCK / ROWS_PER_WORD]>,
}

impl<'a> Overlaps<'a> {
    pub fn new(term: Term) -> Self {
        Self {
            term,
            sums: Box::new(Sums([UNTOUCHED; BLOCK])),
            cursors: Vec::new(),
            common: Vec::new(),
            common_norm: 0.0,
            touched: None,
        }
    }

    /// Starts on an embedded query, before the first block of `scan`.
    pub fn begin(&mut self, scan: &'a SparseScan, query: &Row, quantiser: Quantiser) -> Result<()> {
        self.cursors.clear();
        self.common.clear();
        memory::reserve(&mut self.cursors, query.columns.len())?;
        memory::reserve(&mut self.common, query.columns.len())?;
        for (column, value) in query.iter() {
            let Some(list) = scan.postings.list_of(column) else { continue };
            let value = quantiser.quantise(value);
            match scan.common.place_of(list) {
                Some(place) => self.common.push(CommonValue { place, value }),
                None => self.cursors.push(Cursor {
                    value,
                    current: &[],
                    later: scan.postings.list(list),
                }),
            }
        }
        for cursor in &self.cursors {
            prefetch(cursor.later);
        }
        let size = self.common.iter().map(|common| self.term.size(common.value.into())).sum();
        self.common_norm = self.term.norm(size) as f32;
        Ok(())
    }

    /// Adds up the postings of the next block, which has these `rows`. Returns their number.
    #[inline(always)]
    pub fn add_block<S: Simd>(&mut self, simd: S, rows: Range<usize>) -> usize {
        let postings = outlined!(
            simd,
            match self.term {
                Term::Product => self.add_lists(Term::Product, rows.end as u32),
                Term::Minimum => self.add_lists(Term::Minimum, rows.end as u32),
            }
        );
        let are_few = self.common.is_empty() && ROWS_PER_POSTING_TO_WALK * postings <= rows.len();
        self.touched = are_few.then(|| self.mark_touched());
        postings
    }

    #[inline(always)]
    fn add_lists(&mut self, term: Term, end: u32) -> usize {
        let sums = &mut self.sums.0;
        let mut postings = 0;
        for cursor in &mut self.cursors {
            let value = cursor.value;
            let mut add = |posting: &Posting| {
                sums[posting.row as usize % BLOCK] += term.between(value, posting.value);
            };
            let mut later = cursor.later;
            // Rows ascend, so one test serves for four postings.
            while let Some((four, rest)) = later.split_first_chunk::<4>()
                && four[3].row < end
            {
                prefetch(
                    rest.get(POSTINGS_FETCHED_AHEAD..=POSTINGS_FETCHED_AHEAD).unwrap_or_default(),
                );
                for posting in four {
                    add(posting);
                }
                later = rest;
            }
            while let Some((posting, rest)) = later.split_first()
                && posting.row < end
            {
                add(posting);
                later = rest;
            }
            cursor.current = &cursor.later[..cursor.later.len() - later.len()];
            cursor.later = later;
            postings += cursor.current.len();
        }
        postings
    }

    fn mark_touched(&self) -> [u64; BLOCK / ROWS_PER_WORD] {
        let mut marks = [0; BLOCK / ROWS_PER_WORD];
        for posting in self.cursors.iter().flat_map(|cursor| cursor.current) {
            let strip = posting.row as usize % BLOCK / STRIP;
            marks[strip / STRIPS_PER_WORD] |= 1 << (strip % STRIPS_PER_WORD);
        }
        marks
    }

    /// Marks the strips of a word of `rows` that share a column with the query, if that is known.
    #[inline(always)]
    pub fn touched(&self, rows: &Range<usize>) -> Option<u64> {
        self.touched.as_ref().map(|marks| marks[rows.start % BLOCK / ROWS_PER_WORD])
    }

    /// Marks the strips of a word of `rows` in which some row could pass the `cut`, whatever its
    /// common columns add.
    #[inline(always)]
    pub fn screen<S: Simd>(
        &self,
        simd: S,
        scan: &SparseScan,
        rows: &Range<usize>,
        cut: Cut,
    ) -> u64 {
        outlined!(simd, {
            let strips = rows.start / STRIP..rows.end.div_ceil(STRIP);
            let sums = &self.sums.0[rows.start % BLOCK..].as_chunks::<STRIP>().0[..strips.len()];
            let sizes = scan.sizes.get(strips.clone());
            let common_norms = scan.common.norms.get(strips).filter(|_| !self.common.is_empty());
            let mut marks = 0;
            for (strip, sums) in sums.iter().enumerate().rev() {
                let mut most = f32x16::load_array_ref(simd, sums);
                if let Some(norms) = common_norms {
                    most = self.term.add(most, self.common_norm, load(simd, &norms[strip]));
                }
                let needed = match sizes {
                    Some(sizes) => cut.needed(load(simd, &sizes[strip])),
                    None => f32x16::splat(simd, cut.intercept),
                };
                marks = 2 * marks + u64::from(most.simd_ge(needed).any_true());
            }
            marks
        })
    }

    /// Starts to fetch what [`Overlaps::of_strip`] reads.
    #[inline(always)]
    pub fn prefetch(&self, scan: &SparseScan, strip: usize) {
        for common in &self.common {
            prefetch(&scan.common.strip(strip)[common.place].0);
        }
    }

    /// The whole overlaps of a strip of the current block.
    #[inline(always)]
    pub fn of_strip<S: Simd>(&self, simd: S, scan: &SparseScan, strip: usize) -> f32x16<S> {
        let mut sums = f32x16::from_slice(simd, &self.sums.0[strip * STRIP % BLOCK..][..STRIP]);
        let columns = scan.common.strip(strip);
        for common in &self.common {
            sums = self.term.add(sums, common.value, load(simd, &columns[common.place]));
        }
        sums
    }

    /// Clears the sums of the current block, which has `len` rows.
    #[inline(always)]
    pub fn end_block(&mut self, len: usize) {
        if self.touched.is_none() {
            return self.sums.0[..len].fill(UNTOUCHED);
        }
        for posting in self.cursors.iter().flat_map(|cursor| cursor.current) {
            self.sums.0[posting.row as usize % BLOCK] = UNTOUCHED;
        }
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, strip: &Strip) -> f32x16<S> {
    f32x16::load_array_ref(simd, &strip.0)
}
