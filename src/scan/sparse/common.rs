//! The columns that many rows have, kept whole.
//!
//! Their lists would be most of a query's work, though they seldom decide its answer. So, as in
//! MaxScore (Turtle and Flood, "Query evaluation: strategies and optimizations", 1995), a query
//! skips them at first and assumes the most that they could add: the term of its own norm over
//! these columns and the row's. They are read only for the rows that could still be near.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::UNTOUCHED;
use super::embed::Term;
use super::postings::Postings;
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::tuning::sparse::{ROWS_PER_COMMON_POSTING, VALUES_PER_TASK};

/// The rows in a strip.
pub const STRIP: usize = 16;

/// A number for each of some consecutive rows. It is one vector, and one cache line.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(64))]
pub struct Strip(pub [f32; STRIP]);

#[derive(Default)]
pub struct CommonColumns {
    /// The numbers of their lists, in ascending order.
    lists: Vec<usize>,
    /// The quantised values of the first strip in each column, then those of the next strip.
    values: Vec<Strip>,
    /// The norm of each row's quantised values in these columns.
    pub norms: Vec<Strip>,
}

impl CommonColumns {
    pub fn build(postings: &Postings, len: usize, term: Term, run: &Run) -> Result<Self> {
        let is_common = |&list: &usize| ROWS_PER_COMMON_POSTING * postings.list(list).len() > len;
        let common = (0..postings.lists()).filter(is_common);
        let lists = memory::collect(common.clone().count(), common)?;
        if lists.is_empty() {
            return Ok(Self::default());
        }
        let mut values = memory::zeroed::<Strip>(len.div_ceil(STRIP) * lists.len())?;
        let mut norms = memory::zeroed::<Strip>(len.div_ceil(STRIP))?;
        let step = VALUES_PER_TASK.div_ceil(STRIP * lists.len());
        let parts = values.chunks_mut(step * lists.len()).zip(norms.chunks_mut(step));
        run.for_each(parts.enumerate(), |(part, (values, norms))| {
            let first = part * step * STRIP;
            scatter(postings, &lists, first..first + norms.len() * STRIP, values);
            for (norms, columns) in norms.iter_mut().zip(values.chunks_exact(lists.len())) {
                *norms = norms_of(columns, term);
            }
            Ok(())
        })?;
        Ok(Self { lists, values, norms })
    }

    /// The place of a list among the common columns, if it is one.
    #[inline(always)]
    pub fn place_of(&self, list: usize) -> Option<usize> {
        self.lists.binary_search(&list).ok()
    }

    /// The values of one strip of rows, by the place of their column.
    #[inline(always)]
    pub fn strip(&self, strip: usize) -> &[Strip] {
        &self.values[strip * self.lists.len()..][..self.lists.len()]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.lists) + size_of_val(&*self.values) + size_of_val(&*self.norms)
    }
}

/// Writes the `values` of some whole strips of `rows`.
fn scatter(
    postings: &Postings,
    lists: &[usize],
    rows: std::ops::Range<usize>,
    values: &mut [Strip],
) {
    values.fill(Strip([UNTOUCHED; STRIP]));
    for (place, &list) in lists.iter().enumerate() {
        let list = postings.list(list);
        let start = list.partition_point(|posting| (posting.row as usize) < rows.start);
        for posting in list[start..].iter().take_while(|posting| (posting.row as usize) < rows.end)
        {
            let row = posting.row as usize - rows.start;
            values[row / STRIP * lists.len() + place].0[row % STRIP] = posting.value;
        }
    }
}

fn norms_of(columns: &[Strip], term: Term) -> Strip {
    let mut sizes = [0.0; STRIP];
    for column in columns {
        for (size, value) in sizes.iter_mut().zip(column.0) {
            *size += term.size(value.into());
        }
    }
    Strip(sizes.map(|size| term.norm(size) as f32))
}
