//! The inverted index: for each column, the rows that have it.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::rows::{Entry, SparseRows};
use crate::Result;
use crate::base::memory;

/// A column is also kept whole if one row in this many has it. Adding a whole column in vectors
/// is then quicker than scattering its postings.
const COMMON: usize = 5;

/// A stored coordinate in the list of its column.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Posting {
    row: u32,
    column: u32,
    value: f64,
}

pub struct Postings {
    /// Where each list starts. With more columns than entries, columns share lists.
    starts: Vec<usize>,
    postings: Vec<Posting>,
    /// The common columns, in ascending order.
    common: Vec<(u32, Vec<f64>)>,
}

impl Postings {
    pub fn new(rows: &SparseRows) -> Result<Self> {
        let lists = rows.dim.min(rows.entries.len() + 1).next_power_of_two();
        let list = |entry: &Entry| entry.column as usize & (lists - 1);
        let entries =
            || (0..rows.len()).flat_map(|row| rows.row(row).iter().map(move |entry| (row, entry)));
        // Filling a list moves its start to its end, which is the start of the next.
        let mut starts = memory::zeroed::<usize>(lists + 2)?;
        entries().for_each(|(_, entry)| starts[list(entry) + 2] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut postings = memory::zeroed(starts[lists + 1])?;
        entries().for_each(|(row, entry)| {
            let start = &mut starts[list(entry) + 1];
            postings[*start] =
                Posting { row: row as u32, column: entry.column, value: entry.value };
            *start += 1;
        });
        starts.pop();

        let lists = starts.windows(2).map(|ends| &postings[ends[0]..ends[1]]);
        let common = lists.filter(|list| COMMON * list.len() > rows.len());
        let mut common =
            common.map(|list| whole_column(list, rows.len())).collect::<Result<Vec<_>>>()?;
        common.sort_unstable_by_key(|&(column, _)| column);
        Ok(Self { starts, postings, common })
    }

    /// Adds to the `sums` of the rows a `term` for each column that they share with `query`. A term
    /// must be 0 where the row's value is.
    #[inline(always)]
    pub fn add_terms(&self, query: &[Entry], sums: &mut [f64], term: impl Fn(f64, f64) -> f64) {
        for entry in query {
            if let Ok(at) = self.common.binary_search_by_key(&entry.column, |&(column, _)| column) {
                for (sum, &value) in sums.iter_mut().zip(&self.common[at].1) {
                    *sum += term(entry.value, value);
                }
                continue;
            }
            let list = entry.column as usize & (self.starts.len() - 2);
            for posting in &self.postings[self.starts[list]..self.starts[list + 1]] {
                if posting.column == entry.column {
                    sums[posting.row as usize] += term(entry.value, posting.value);
                }
            }
        }
    }
}

/// One column of a list, with a value for each of `len` rows. Of several columns that share the
/// list, any posting is likeliest to belong to the commonest.
fn whole_column(list: &[Posting], len: usize) -> Result<(u32, Vec<f64>)> {
    let (column, mut values) = (list[list.len() / 2].column, memory::zeroed(len)?);
    for posting in list.iter().filter(|posting| posting.column == column) {
        values[posting.row as usize] = posting.value;
    }
    Ok((column, values))
}
