//! Reading points back out of an index.

use super::{Index, PointStore, Segment, Structure};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;

/// Some rows of one segment.
pub struct SegmentRows<'a> {
    pub segment: &'a Segment,
    pub rows: Vec<u32>,
}

/// Some points of an index, in any order. Rows of one segment that follow each other are one part.
pub struct Choice<'a> {
    pub parts: Vec<SegmentRows<'a>>,
}

impl<'a> Choice<'a> {
    /// The live points of `segments`.
    pub fn live(segments: &'a [Segment]) -> Result<Self> {
        let mut parts = Vec::new();
        for segment in segments {
            let rows = memory::collect(segment.live, segment.live_rows().map(|row| row as u32))?;
            parts.push(SegmentRows { segment, rows });
        }
        Ok(Self { parts })
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.rows.len()).sum()
    }

    /// The rows of each part.
    pub fn rows(&self) -> Result<Vec<&[u32]>> {
        memory::collect(self.parts.len(), self.parts.iter().map(|part| &part.rows[..]))
    }

    /// A segment with the ids and weights of the points, which `structure` must hold in order.
    pub fn segment(&self, structure: Structure) -> Result<Segment> {
        let ids = self.each(Segment::id)?;
        let weighted = self.parts.iter().any(|part| part.segment.weights.is_some());
        let weights = weighted.then(|| self.each(Segment::weight)).transpose()?;
        Ok(Segment::new(structure, ids.len(), ids.into(), weights.map(Into::into)))
    }

    fn each<T>(&self, value: impl Fn(&Segment, usize) -> T) -> Result<Vec<T>> {
        let values = self
            .parts
            .iter()
            .flat_map(|part| part.rows.iter().map(|&row| value(part.segment, row as usize)));
        memory::collect(self.len(), values)
    }
}

impl Index {
    /// The live points, in the order of their ids.
    pub fn data(&self, run: &Run) -> Result<PointStore> {
        Structure::read(self, &Choice::live(&self.segments)?, run)
    }

    /// The points with these ids, in this order.
    pub fn take(&self, ids: &[i64], run: &Run) -> Result<PointStore> {
        Structure::read(self, &self.choose(ids)?, run)
    }

    /// The weights of the live points, if any was given.
    pub fn weights(&self) -> Option<impl Iterator<Item = f64>> {
        let weights = self
            .segments
            .iter()
            .flat_map(|segment| segment.live_rows().map(|row| segment.weight(row)));
        self.segments.iter().any(|segment| segment.weights.is_some()).then_some(weights)
    }

    /// The live points with these ids, in this order.
    pub(super) fn choose(&self, ids: &[i64]) -> Result<Choice<'_>> {
        let mut parts: Vec<SegmentRows> = Vec::new();
        let mut previous = None;
        for &id in ids {
            let location = self.find(id)?;
            if previous.replace(location.segment) != Some(location.segment) {
                memory::reserve(&mut parts, 1)?;
                parts.push(SegmentRows { segment: &self.segments[location.segment], rows: vec![] });
            }
            let last = parts.len() - 1;
            memory::reserve(&mut parts[last].rows, 1)?;
            parts[last].rows.push(location.row as u32);
        }
        Ok(Choice { parts })
    }
}
