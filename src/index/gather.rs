//! Reading points back out of an index.

use super::{Index, Part, Segment};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Float, Store, typed};
use crate::base::pool::Run;

/// Some points of an index, in the order of their ids.
#[expect(missing_docs)]
pub struct Rows {
    pub points: Store,
    pub ids: Vec<i64>,
    pub weights: Option<Vec<f64>>,
}

impl Index {
    /// The live points.
    pub fn rows(&self, run: &Run) -> Result<Rows> {
        self.gather(&self.parts, run)
    }

    /// The ids of the live points.
    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.parts.iter().flat_map(|part| part.live_rows().map(|row| part.segment.id(row)))
    }

    /// The weights of the live points, if any was given.
    pub fn weights(&self) -> Option<impl Iterator<Item = f64>> {
        let weights =
            self.parts.iter().flat_map(|part| part.live_rows().map(|row| part.segment.weight(row)));
        self.parts.iter().any(|part| part.segment.weights.is_some()).then_some(weights)
    }

    /// The points with these ids, in this order.
    pub fn take(&self, ids: &[i64], run: &Run) -> Result<Store> {
        let (mut parts, mut rows) = (memory::zeroed(ids.len())?, memory::zeroed(ids.len())?);
        for ((&id, part), row) in ids.iter().zip(&mut parts).zip(&mut rows) {
            (*part, *row) = self.find(id).map(|(part, row)| (part as u32, row as u32))?;
        }
        let mut rest = &rows[..];
        let runs = parts.chunk_by(|a: &u32, b| a == b).map(|same| {
            (
                &*self.parts[same[0] as usize].segment,
                rest.split_off(..same.len()).unwrap_or_default(),
            )
        });
        self.read(&runs.collect::<Vec<_>>(), run)
    }

    /// The live points of `parts`.
    pub(super) fn gather(&self, parts: &[Part], run: &Run) -> Result<Rows> {
        let mut chosen = Vec::new();
        for part in parts {
            chosen.push((
                &*part.segment,
                memory::collect(part.live, part.live_rows().map(|row| row as u32))?,
            ));
        }
        let each = || {
            chosen
                .iter()
                .flat_map(|(segment, rows)| rows.iter().map(|&row| (*segment, row as usize)))
        };
        let len = chosen.iter().map(|(_, rows)| rows.len()).sum();
        let weighted = parts.iter().any(|part| part.segment.weights.is_some());
        Ok(Rows {
            points: self.read(
                &chosen.iter().map(|(segment, rows)| (*segment, &**rows)).collect::<Vec<_>>(),
                run,
            )?,
            ids: memory::collect(len, each().map(|(segment, row)| segment.id(row)))?,
            weights: weighted
                .then(|| memory::collect(len, each().map(|(segment, row)| segment.weight(row))))
                .transpose()?,
        })
    }

    /// Some rows of each of some segments, in this order.
    pub(super) fn read(&self, chosen: &[(&Segment, &[u32])], run: &Run) -> Result<Store> {
        if self.wide { self.read_as::<f64>(chosen, run) } else { self.read_as::<f32>(chosen, run) }
    }

    fn read_as<T: Float>(&self, chosen: &[(&Segment, &[u32])], run: &Run) -> Result<Store> {
        let (dim, len) =
            (self.metric.dim(), chosen.iter().map(|(_, rows)| rows.len()).sum::<usize>());
        let mut points = memory::zeroed::<T>(len.saturating_mul(dim))?;
        let mut rest = &mut points[..];
        for (segment, rows) in chosen {
            let to;
            (to, rest) = rest.split_at_mut(rows.len() * dim);
            // Coordinate `axis` of a row is at `start + axis * axis_step`.
            let (from, slots, axis_step) = match (&segment.given, segment.tree()) {
                (Some(given), _) => (given, None, 1),
                (None, Some(tree)) => (
                    &tree.columns,
                    Some(tree.slots_by_row(rows.len() < segment.len / 4)?),
                    tree.rows.len(),
                ),
                (None, None) => unreachable!("a scan keeps its points"),
            };
            let start = |row: u32| {
                slots.as_ref().map_or(row as usize * dim, |slots| slots[row as usize] as usize)
            };
            let step = ((1 << 15) / dim).max(1);
            run.for_each(to.chunks_mut(step * dim).zip(rows.chunks(step)), |(to, rows)| {
                typed!(from.floats(), from => for (point, &row) in to.chunks_exact_mut(dim).zip(rows) {
                    let from = &from[start(row)..];
                    for (axis, coordinate) in point.iter_mut().enumerate() {
                        *coordinate = T::round_from(from[axis * axis_step].widened());
                    }
                });
                Ok(())
            })?;
        }
        Ok(T::store(points.into()))
    }
}
