//! Adding and removing points.

use std::borrow::Cow;

use super::{Ids, Index, Part, Rows, Segment, check_rows};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Points, Scalars};
use crate::base::pool::Run;
use crate::metric::LARGEST_MAGNITUDE;

/// A segment this small is merged with any that follows it.
const SMALLEST: usize = 256;
/// Each segment is at least this many times as large as all after it. A larger ratio means fewer
/// segments to search, and more rebuilding.
const RATIO: usize = 8;

impl Index {
    /// This index with more points, whose ids count up from [`Index::next_id`].
    pub fn with(&self, points: Points, weights: Option<&[f64]>, run: &Run) -> Result<Self> {
        let (len, dim) = (points.len(), points.dim);
        self.check_columns(points)?;
        check_rows(self.positions() + len)?;
        if let Some(weights) = weights {
            ensure!(
                weights.len() == len,
                "sample_weight must have one value for each of the {len} rows, not {}",
                weights.len()
            );
            let valid = weights.iter().all(|weight| (0.0..=LARGEST_MAGNITUDE).contains(weight));
            ensure!(valid, "sample_weight must be finite and cannot be negative");
        }
        let mut next = self.clone();
        if len == 0 {
            return Ok(next);
        }
        let wrapped = self.metric.wrap(points, run)?;
        let points = wrapped.as_ref().map_or(points, |wrapped| wrapped.points(dim));
        let narrowed = match points.values {
            Scalars::F64(values)
                if !self.wide && values.iter().all(|&x| f64::from(x as f32) == x || x.is_nan()) =>
            {
                Some(memory::collect(values.len(), values.iter().map(|&x| x as f32))?)
            }
            _ => None,
        };
        let points = narrowed.as_ref().map_or(points, |narrowed| Points::new(narrowed, dim));
        let labels = (Ids::From(self.next_id), weights.map(<[f64]>::to_vec));
        let segment = Segment::build(points, labels, (&self.metric, self.options), run)?;
        next.parts.push(Part::new(segment, Vec::new()));
        next.next_id += len as i64;
        next.wide |= matches!(points.values, Scalars::F64(_));
        next.balanced(run)
    }

    /// This index without these ids, all of which must be live.
    pub fn without(&self, ids: &[i64], run: &Run) -> Result<Self> {
        let mut next = self.clone();
        for &id in ids {
            let (part, row) = self.find(id)?;
            next.parts[part].remove(row);
        }
        next.parts.retain(|part| part.live > 0);
        next.balanced(run)
    }

    /// This index as one segment with no removed point.
    pub(super) fn compacted(&self, run: &Run) -> Result<Cow<'_, Self>> {
        if self.parts.len() <= 1 && self.positions() == self.len() {
            return Ok(Cow::Borrowed(self));
        }
        self.clone().merged_from(0, run).map(Cow::Owned)
    }

    /// Merges from the first segment that is not much larger than all after it, or that has lost
    /// a quarter of its points. So each point is rebuilt a logarithmic number of times.
    fn balanced(self, run: &Run) -> Result<Self> {
        let (mut later, mut first) = (0, None);
        for (number, part) in self.parts.iter().enumerate().rev() {
            let outgrown = later > 0 && part.live < SMALLEST.max(RATIO * later);
            if outgrown || 4 * part.live < 3 * part.segment.len {
                first = Some(number);
            }
            later += part.live;
        }
        match first {
            Some(first) => self.merged_from(first, run),
            None => Ok(self),
        }
    }

    fn merged_from(mut self, first: usize, run: &Run) -> Result<Self> {
        let rows = self.gather(&self.parts[first..], run)?;
        self.parts.truncate(first);
        self.extended(rows, run)
    }

    /// Appends a segment of rows that keep their ids.
    pub(super) fn extended(
        mut self,
        Rows { points, ids, weights }: Rows,
        run: &Run,
    ) -> Result<Self> {
        if !ids.is_empty() {
            let points = points.points(self.metric.dim());
            let segment =
                Segment::build(points, (ids.into(), weights), (&self.metric, self.options), run)?;
            self.parts.push(Part::new(segment, Vec::new()));
        }
        Ok(self)
    }
}
