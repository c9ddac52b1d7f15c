//! The three numbers of a point, and the ways from one to another.
//!
//! Its *id* is what users see, and never changes. Its *row* is its place in its segment. Its
//! *position* is its place among the rows of all segments. All three are in the same order, so
//! a tie that a search settles by position is settled by id.

use super::{Index, Segment};
use crate::base::memory;
use crate::base::pool::Run;
use crate::base::simd::ones;
use crate::query::Directory;
use crate::tuning::index::ENTRIES_PER_TASK;
use crate::{Error, Result};

/// Where a point is stored.
#[derive(Clone, Copy)]
pub struct Location {
    /// The number of its segment.
    pub segment: usize,
    pub row: usize,
}

/// A point that has no tombstone.
pub struct LivePoint {
    pub id: i64,
    pub position: u32,
}

impl Index {
    /// The ids of the live points.
    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.live_points().map(|point| point.id)
    }

    /// Ids ascend and lie under the next one, so if there are as many they are the positions.
    #[inline]
    pub(super) fn ids_are_positions(&self) -> bool {
        self.positions() as i64 == self.next_id
    }

    /// The segment that holds a position, and the row in it.
    #[inline]
    fn locate(&self, position: usize) -> Option<(&Segment, usize)> {
        let holds = |segment: &&Segment| position < segment.base as usize + segment.len;
        let segment = self.segments.iter().find(holds)?;
        Some((segment, position - segment.base as usize))
    }

    /// Where the live point with this id is.
    pub(super) fn find(&self, id: i64) -> Result<Location> {
        for (number, segment) in self.segments.iter().enumerate() {
            if let Some(row) = segment.row_of(id).filter(|&row| segment.is_live(row)) {
                return Ok(Location { segment: number, row });
            }
        }
        Err(Error::UnknownId(id))
    }

    /// The live points, in order.
    pub(super) fn live_points(&self) -> impl Iterator<Item = LivePoint> {
        self.segments.iter().flat_map(|segment| {
            let point =
                |row| LivePoint { id: segment.id(row), position: segment.base + row as u32 };
            segment.live_rows().map(point)
        })
    }

    /// Turns the positions of an answer into ids.
    #[inline]
    pub(crate) fn positions_to_ids(&self, positions: &mut [isize], run: &Run) -> Result<()> {
        if self.ids_are_positions() {
            return Ok(());
        }
        run.for_each(positions.chunks_mut(ENTRIES_PER_TASK), |positions| {
            for position in positions {
                let found = self.locate(*position as usize);
                *position = found.map_or(self.next_id, |(segment, row)| segment.id(row)) as isize;
            }
            Ok(())
        })
    }

    /// `value(segment, row)` for each position.
    pub(super) fn by_position(&self, value: impl Fn(&Segment, usize) -> f64) -> Result<Vec<f64>> {
        let rows = self
            .segments
            .iter()
            .flat_map(|segment| (0..segment.len).map(|row| value(segment, row)));
        memory::collect(self.positions(), rows)
    }
}

impl Directory for Index {
    fn id_at(&self, position: u32) -> usize {
        self.locate(position as usize).map_or(0, |(segment, row)| segment.id(row) as usize)
    }

    fn keeps(&self, position: u32, mask: Option<&[u8]>) -> bool {
        self.locate(position as usize).is_some_and(|(segment, row)| {
            segment.is_live(row) && mask.is_none_or(|mask| mask[segment.id(row) as usize] != 0)
        })
    }

    fn has_tombstones(&self) -> bool {
        self.len() < self.positions()
    }

    fn clear_dropped(&self, bits: &mut [u64], mask: Option<&[u8]>) {
        for segment in &self.segments {
            let mut clear_if = |dropped: bool, row: usize| {
                let position = segment.base as usize + row;
                bits[position / 64] &= !(u64::from(dropped) << (position % 64));
            };
            for (number, &word) in segment.tombstones.iter().enumerate() {
                for bit in ones(word) {
                    clear_if(true, 64 * number + bit);
                }
            }
            if let Some(mask) = mask {
                for row in 0..segment.len {
                    clear_if(mask[segment.id(row) as usize] == 0, row);
                }
            }
        }
    }
}
