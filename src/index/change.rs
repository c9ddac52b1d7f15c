//! Adding and removing points, and the merges that keep the segments few.

use std::borrow::Cow;

use super::gather::Choice;
use super::input::Omission;
use super::{Ids, Index, PointSet, Segment, SegmentKind, Structure, check_rows};
use crate::Result;
use crate::base::error::ensure;
use crate::base::memory;
use crate::base::points::{Points, ScalarType};
use crate::base::pool::Run;
use crate::metric::LARGEST_MAGNITUDE;
use crate::tuning::index::{MOST_TOMBSTONES, SEGMENT_RATIO, SMALLEST_SEGMENT};

impl Index {
    /// This index with more points, whose ids count up from [`Index::next_id`].
    pub fn with<'a>(
        &self,
        points: impl Into<PointSet<'a>>,
        weights: Option<&[f64]>,
        run: &Run,
    ) -> Result<Self> {
        let points = points.into();
        self.check_shape(points)?;
        check_rows(self.positions() + points.len())?;
        if let Some(weights) = weights {
            ensure!(
                weights.len() == points.len(),
                "sample_weight must have one value for each of the {} rows, not {}",
                points.len(),
                weights.len()
            );
        }
        let mut next = self.clone();
        if let PointSet::Dense(points) = points
            && let Some(omission) = self.omission(points, run)?
        {
            next.append_kept(points, weights, &omission, run)?;
        } else {
            let copy = |weights: &[f64]| memory::collect(weights.len(), weights.iter().copied());
            next.append(points, Ids::From(self.next_id), weights.map(copy).transpose()?, run)?;
        }
        next.next_id += points.len() as i64;
        next.balanced(run)
    }

    fn append_kept(
        &mut self,
        points: Points,
        weights: Option<&[f64]>,
        omission: &Omission,
        run: &Run,
    ) -> Result<()> {
        let kept = points.select(&omission.kept, run)?;
        let ids = omission.of_kept(|row| self.next_id + row as i64)?;
        let weights = weights.map(|weights| omission.of_kept(|row| weights[row])).transpose()?;
        self.append(kept.points(points.dim).into(), ids.into(), weights, run)
            .map_err(|error| omission.renumber(error))
    }

    /// Appends a segment of new points.
    fn append(
        &mut self,
        points: PointSet,
        ids: Ids,
        weights: Option<Vec<f64>>,
        run: &Run,
    ) -> Result<()> {
        ensure!(
            weights.iter().flatten().all(|weight| (0.0..=LARGEST_MAGNITUDE).contains(weight)),
            "sample_weight must be finite and cannot be negative"
        );
        if points.is_empty() {
            return Ok(());
        }
        let structure = match points {
            PointSet::Dense(points) => self.widen_and_build(points, run)?,
            PointSet::Sparse(_) => Structure::build(self, points, run)?,
        };
        self.push(Segment::new(structure, points.len(), ids, weights.map(Into::into)));
        Ok(())
    }

    /// Indexes new points in the index's own kind and type, which widen first if they have to.
    fn widen_and_build(&mut self, points: Points, run: &Run) -> Result<Structure> {
        let normal = self.normal_form(points, run)?;
        let points = normal.as_ref().map_or(points, |normal| normal.points(points.dim));
        if !self.kind.holds(points, &self.metric, run)? {
            *self = self.with_numbers(run)?;
        }
        if self.kind == SegmentKind::Bits {
            return Structure::build(self, points.into(), run);
        }
        let narrowest_first = [self.scalar_type, self.scalar_type.float()];
        let fitting = narrowest_first.into_iter().find(|&scalar_type| points.fits(scalar_type));
        self.scalar_type = fitting.unwrap_or(ScalarType::F64);

        let stored = match self.scalar_type {
            // Widening these would gain nothing.
            ScalarType::F64 => self.kind.stored_type(points.scalar_type()),
            narrower => narrower,
        };
        if stored == points.scalar_type() {
            return Structure::build(self, points.into(), run);
        }
        Structure::build(self, points.convert(stored, run)?.points(points.dim).into(), run)
    }

    /// The same index of bits, with a number for each coordinate.
    fn with_numbers(&self, run: &Run) -> Result<Self> {
        let kind = SegmentKind::dense(&self.metric, self.options);
        let scalar_type = kind.stored_type(self.scalar_type);
        let mut dense = Self { kind, scalar_type, segments: Vec::new(), ..self.clone() };
        if !self.is_empty() {
            let choice = Choice::live(&self.segments)?;
            let points = Structure::read(&Self { scalar_type, ..self.clone() }, &choice, run)?;
            let structure = Structure::build(&dense, points.point_set(self.dim), run)?;
            dense.push(choice.segment(structure)?);
        }
        Ok(dense)
    }

    /// This index as the tree that it was asked to be, if it scans bits instead.
    pub(super) fn as_asked(&self, run: &Run) -> Result<Cow<'_, Self>> {
        let could_be_tree = self.options.shape(&self.metric).is_some() && !self.metric.is_packed();
        if self.kind == SegmentKind::Bits && could_be_tree {
            return self.with_numbers(run).map(Cow::Owned);
        }
        Ok(Cow::Borrowed(self))
    }

    /// This index without these ids, all of which must be live.
    pub fn without(&self, ids: &[i64], run: &Run) -> Result<Self> {
        let mut next = self.clone();
        for &id in ids {
            let location = self.find(id)?;
            next.segments[location.segment].remove(location.row)?;
        }
        for segment in std::mem::take(&mut next.segments) {
            if segment.live > 0 {
                next.push(segment);
            }
        }
        next.balanced(run)
    }

    /// This index as at most one segment, with no tombstone.
    pub(crate) fn compacted(&self, run: &Run) -> Result<Cow<'_, Self>> {
        if self.segments.len() <= 1 && self.positions() == self.len() {
            return Ok(Cow::Borrowed(self));
        }
        self.merged_from(0, run).map(Cow::Owned)
    }

    /// An index of just the points with these `ids`, which must be live and ascend.
    pub(super) fn subset(&self, ids: &[i64], run: &Run) -> Result<Self> {
        self.rebuilt(0, &self.choose(ids)?, run)
    }

    /// Merges from the first segment that is not much larger than all after it, or that has too
    /// many tombstones. So each point is rebuilt a logarithmic number of times.
    fn balanced(self, run: &Run) -> Result<Self> {
        let mut later = 0;
        let mut first = None;
        for (number, segment) in self.segments.iter().enumerate().rev() {
            let outgrown = later > 0 && segment.live < SMALLEST_SEGMENT.max(SEGMENT_RATIO * later);
            let tombstones = segment.len - segment.live;
            if outgrown || tombstones as f64 > MOST_TOMBSTONES * segment.len as f64 {
                first = Some(number);
            }
            later += segment.live;
        }
        match first {
            Some(first) => self.merged_from(first, run),
            None => Ok(self),
        }
    }

    fn merged_from(&self, first: usize, run: &Run) -> Result<Self> {
        self.rebuilt(first, &Choice::live(&self.segments[first..])?, run)
    }

    /// The first `kept` segments, and a new one of the chosen rows.
    fn rebuilt(&self, kept: usize, choice: &Choice, run: &Run) -> Result<Self> {
        let mut next = self.clone();
        next.segments.truncate(kept);
        if choice.len() > 0 {
            next.push(choice.segment(Structure::rebuild(self, choice, run)?)?);
        }
        Ok(next)
    }
}
