//! The inverted index: for each column, a list of the rows that have it.
//!
//! It is made by a counting sort. Each thread counts the columns of a range of rows, which tells it
//! where its postings go in each list, and then writes them. So rows ascend within a list.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::bounds::Quantiser;
use super::embed::{Embedding, Extent};
use super::rows::{Patience, Row, SparseRows};
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::{Simd, dispatch};
use crate::tuning::sparse::{MOST_COLUMNS_PER_VALUE, VALUES_PER_TASK};
use crate::{Error, Result};

/// A row in the list of one of its columns, and its quantised value there.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(8))]
pub struct Posting {
    pub row: u32,
    pub value: f32,
}

pub struct Postings {
    numbering: Numbering,
    /// Where each list starts, and where the last ends.
    starts: Vec<usize>,
    postings: Vec<Posting>,
    /// The norm of each embedded row.
    pub norms: Vec<f64>,
    pub extent: Extent,
    pub quantiser: Quantiser,
}

/// Which list each column has.
enum Numbering {
    /// That of its own number, under this many.
    Direct(usize),
    /// Far more columns than values. Only those in use have a list.
    Hashed(HashMap<u32, u32>),
}

impl Numbering {
    fn new(rows: &SparseRows, run: &Run) -> Result<Self> {
        if rows.dim() <= MOST_COLUMNS_PER_VALUE * rows.stored() {
            return Ok(Self::Direct(rows.dim()));
        }
        let mut lists = HashMap::new();
        for columns in rows.columns.chunks(VALUES_PER_TASK).take_while(|_| !run.should_stop()) {
            let bytes = size_of::<[u32; 2]>() * (lists.len() + columns.len());
            lists.try_reserve(columns.len()).map_err(|_| Error::OutOfMemory(bytes as u128))?;
            for &column in columns {
                let next = lists.len() as u32;
                lists.entry(column).or_insert(next);
            }
        }
        run.outcome().map(|()| Self::Hashed(lists))
    }

    fn len(&self) -> usize {
        match self {
            Self::Direct(len) => *len,
            Self::Hashed(lists) => lists.len(),
        }
    }

    #[inline(always)]
    fn list(&self, column: u32) -> Option<usize> {
        match self {
            Self::Direct(_) => Some(column as usize),
            Self::Hashed(lists) => lists.get(&column).map(|&list| list as usize),
        }
    }
}

/// The rows that one thread indexes.
struct Part {
    rows: Range<usize>,
    /// For each list, the number of its postings from these rows. Later, where the next one goes.
    cursors: Vec<usize>,
    extent: Extent,
}

/// What both passes of the build read.
struct Builder<'a> {
    rows: &'a SparseRows,
    embedding: &'a Embedding,
    numbering: &'a Numbering,
    run: &'a Run<'a>,
}

impl Postings {
    pub fn build(rows: &SparseRows, embedding: &Embedding, run: &Run) -> Result<Self> {
        let numbering = Numbering::new(rows, run)?;
        let builder = Builder { rows, embedding, numbering: &numbering, run };
        // Each part has a cursor for every list, which must not outweigh its postings.
        let parts = (rows.stored() / numbering.len().max(VALUES_PER_TASK)).clamp(1, run.threads);

        let mut norms = memory::zeroed(rows.len())?;
        let mut rest = &mut norms[..];
        let places = rows.parts(parts).map(|rows| {
            let norms = rest.split_off_mut(..rows.len()).unwrap_or_default();
            (rows, norms)
        });
        let mut parts = run.map(
            places,
            |(rows, norms)| dispatch!(run.level, simd => builder.count(simd, rows, norms)),
        )?;

        let starts = place_cursors(&mut parts, numbering.len())?;
        let extent = parts.iter().fold(Extent::EMPTY, |all, part| all.join(part.extent));
        let quantiser = Quantiser::new(extent.magnitude);
        let mut postings = memory::zeroed(starts[numbering.len()])?;
        let places = memory::shared(&mut postings);
        run.for_each(
            parts.into_iter(),
            |part| dispatch!(run.level, simd => builder.write(simd, part, quantiser, places)),
        )?;
        Ok(Self { numbering, starts, postings, norms, extent, quantiser })
    }

    /// The number of the list of a column, if it has one.
    #[inline(always)]
    pub fn list_of(&self, column: u32) -> Option<usize> {
        self.numbering.list(column)
    }

    pub fn lists(&self) -> usize {
        self.numbering.len()
    }

    #[inline(always)]
    pub fn list(&self, list: usize) -> &[Posting] {
        &self.postings[self.starts[list]..self.starts[list + 1]]
    }

    pub fn bytes(&self) -> usize {
        let numbering = match &self.numbering {
            Numbering::Direct(_) => 0,
            Numbering::Hashed(lists) => lists.capacity() * size_of::<[u32; 2]>(),
        };
        numbering
            + size_of_val(&*self.starts)
            + size_of_val(&*self.postings)
            + size_of_val(&*self.norms)
    }
}

impl Builder<'_> {
    #[inline(always)]
    fn count<S: Simd>(&self, simd: S, rows: Range<usize>, norms: &mut [f64]) -> Result<Part> {
        let mut counts = memory::zeroed::<usize>(self.numbering.len())?;
        let mut all = Extent::EMPTY;
        let mut entries = Row::default();
        let mut patience = Patience::default();
        for (row, norm) in rows.clone().zip(norms) {
            let extent = self.embedding.read(simd, self.rows, row, &mut entries)?;
            *norm = extent.norm;
            all = all.join(extent);
            for &column in &entries.columns {
                counts[self.list(column)] += 1;
            }
            patience.spend(&entries, self.run)?;
        }
        Ok(Part { rows, cursors: counts, extent: all })
    }

    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        mut part: Part,
        quantiser: Quantiser,
        places: &[AtomicU64],
    ) -> Result<()> {
        let mut entries = Row::default();
        let mut patience = Patience::default();
        for row in part.rows {
            self.embedding.read(simd, self.rows, row, &mut entries)?;
            for (column, value) in entries.iter() {
                let posting = Posting { row: row as u32, value: quantiser.quantise(value) };
                let cursor = &mut part.cursors[self.list(column)];
                places[*cursor].store(zerocopy::transmute!(posting), Relaxed);
                *cursor += 1;
            }
            patience.spend(&entries, self.run)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn list(&self, column: u32) -> usize {
        self.numbering.list(column).unwrap_or_else(|| unreachable!("each column in use has a list"))
    }
}

/// Turns each part's counts into the places of its first postings, and returns the lists' starts.
fn place_cursors(parts: &mut [Part], lists: usize) -> Result<Vec<usize>> {
    let mut starts = memory::zeroed(lists + 1)?;
    let mut next = 0;
    for list in 0..lists {
        for part in &mut *parts {
            next += std::mem::replace(&mut part.cursors[list], next);
        }
        starts[list + 1] = next;
    }
    Ok(starts)
}
