//! A segment: a static tree or scan, with the ids, weights and tombstones of its rows.

use std::sync::Arc;

use super::Structure;
use crate::Result;
use crate::base::memory::{self, Buffer};

/// The ascending ids of the rows.
#[derive(Clone)]
pub enum Ids {
    From(i64),
    Listed(Arc<Buffer<i64>>),
}

impl From<Vec<i64>> for Ids {
    fn from(ids: Vec<i64>) -> Self {
        match ids[..] {
            [first, .., last] if (last - first) as usize >= ids.len() => {
                Self::Listed(Arc::new(ids.into()))
            }
            _ => Self::From(ids.first().copied().unwrap_or(0)),
        }
    }
}

/// Some points of an index. Clones share all its arrays.
#[derive(Clone)]
pub struct Segment {
    pub structure: Arc<Structure>,
    /// The position of row 0.
    pub base: u32,
    /// The number of rows, removed ones included.
    pub len: usize,
    /// The number of rows that have no tombstone.
    pub live: usize,
    pub ids: Ids,
    pub weights: Option<Arc<Buffer<f64>>>,
    /// A bit for each removed row. Empty until there is one.
    pub tombstones: Arc<Vec<u64>>,
}

impl Segment {
    /// A segment of `len` live rows, for [`super::Index::push`] to place.
    pub fn new(structure: Structure, len: usize, ids: Ids, weights: Option<Buffer<f64>>) -> Self {
        Self {
            structure: Arc::new(structure),
            base: 0,
            len,
            live: len,
            ids,
            weights: weights.map(Arc::new),
            tombstones: Arc::default(),
        }
    }

    #[inline]
    pub fn id(&self, row: usize) -> i64 {
        match &self.ids {
            Ids::From(first) => first + row as i64,
            Ids::Listed(ids) => ids[row],
        }
    }

    /// The row of an id, be it live or not.
    pub fn row_of(&self, id: i64) -> Option<usize> {
        match &self.ids {
            Ids::From(first) => {
                usize::try_from(id.checked_sub(*first)?).ok().filter(|&row| row < self.len)
            }
            Ids::Listed(ids) => ids.binary_search(&id).ok(),
        }
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    #[inline]
    pub fn is_live(&self, row: usize) -> bool {
        self.tombstones.get(row / 64).is_none_or(|word| word >> (row % 64) & 1 == 0)
    }

    pub fn live_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.len).filter(|&row| self.is_live(row))
    }

    /// Gives a row a tombstone, unless it has one.
    pub fn remove(&mut self, row: usize) -> Result<()> {
        if self.tombstones.is_empty() || Arc::get_mut(&mut self.tombstones).is_none() {
            let mut own = memory::zeroed(self.len.div_ceil(64))?;
            own[..self.tombstones.len()].copy_from_slice(&self.tombstones);
            self.tombstones = Arc::new(own);
        }
        self.live -= usize::from(self.is_live(row));
        Arc::make_mut(&mut self.tombstones)[row / 64] |= 1 << (row % 64);
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let ids = match &self.ids {
            Ids::From(_) => 0,
            Ids::Listed(ids) => size_of_val(&ids[..]),
        };
        let weights = self.weights.as_ref().map_or(0, |weights| size_of_val(&weights[..]));
        self.structure.bytes() + ids + weights + size_of_val(&self.tombstones[..])
    }
}
