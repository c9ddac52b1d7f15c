//! What a sample says about the points of a scan. No answer depends on it, only the speed.

use super::strip::{Embedder, in_lanes};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, any_type, spread};
use crate::base::simd::tile::STRIP;
use crate::base::simd::{LANES, Level, dispatch, ones};
use crate::metric::{Norm, StoredRows};
use crate::tuning::scan::{FEWEST_COPIES_IN_SAMPLE, MOST_COPIED_POINTS, SPACING_PROBES};

/// Some embedded points.
pub struct Sample {
    pub level: Level,
    pub dim: usize,
    /// The stored row of each.
    pub rows: Vec<u32>,
    /// Each is padded with zeros to whole vectors.
    coordinates: Vec<f64>,
}

/// The value that a `share` of the values do not exceed, or 0 if there are none.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let rank = ((values.len() as f64 * share) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The bytes of a row, by which copies are told.
#[inline]
pub fn bytes_of(points: Points<'_>, row: u32) -> &[u8] {
    any_type!(points.values, values => {
        zerocopy::IntoBytes::as_bytes(&values[row as usize * points.dim..][..points.dim])
    })
}

/// A row of each point that is repeated often among `count` sampled rows, the commonest first.
pub fn copied_rows(points: Points, count: usize) -> Vec<u32> {
    let mut rows: Vec<u32> = spread(points.len(), count).map(|row| row as u32).collect();
    rows.sort_by_key(|&row| bytes_of(points, row));
    let mut groups: Vec<&[u32]> = rows
        .chunk_by(|&a, &b| bytes_of(points, a) == bytes_of(points, b))
        .filter(|group| group.len() >= FEWEST_COPIES_IN_SAMPLE)
        .collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.iter().take(MOST_COPIED_POINTS).map(|group| group[0]).collect()
}

/// Which of the `copied` rows this one is a copy of, if any.
#[inline]
pub fn copy_of(points: Points, copied: &[u32], row: u32) -> Option<usize> {
    copied.iter().position(|&other| bytes_of(points, other) == bytes_of(points, row))
}

impl Sample {
    /// Up to `count` points, none of them a copy of one of the `copied` rows.
    pub fn new(stored: StoredRows, count: usize, copied: &[u32], level: Level) -> Result<Self> {
        let dim = stored.metric.embedded_dim();
        let width = dim.next_multiple_of(LANES);
        let drawn: Vec<u32> = spread(stored.points.len(), count)
            .map(|row| row as u32)
            .filter(|&row| copy_of(stored.points, copied, row).is_none())
            .collect();
        let mut coordinates = memory::zeroed::<f64>(drawn.len() * width)?;
        let mut places = coordinates.chunks_exact_mut(width);
        let mut rows = Vec::new();
        let mut embedder = Embedder::new(stored)?;
        dispatch!(level, simd => for drawn in drawn.chunks(STRIP) {
            let (strip_rows, lanes) = in_lanes(drawn);
            let strip = embedder.strip(simd, strip_rows, lanes, 1.0);
            for (lane, place) in ones(strip.lanes).zip(&mut places) {
                strip.points.read(strip.rows[lane] as usize, place);
                for coordinate in place {
                    *coordinate *= strip.factors[lane];
                }
                rows.push(drawn[lane]);
            }
        });
        Ok(Self { level, dim, rows, coordinates })
    }

    pub fn width(&self) -> usize {
        self.dim.next_multiple_of(LANES)
    }

    /// The numbers of all its points.
    pub fn members(&self) -> Vec<usize> {
        (0..self.rows.len()).collect()
    }

    #[inline(always)]
    pub fn point(&self, member: usize) -> &[f64] {
        &self.coordinates[member * self.width()..][..self.width()]
    }

    /// The distance from `centre` to each of the `members`.
    pub fn distances(&self, norm: Norm, centre: &[f64], members: &[usize]) -> Vec<f64> {
        let mut distances = vec![0.0; members.len()];
        dispatch!(self.level, simd => for (distance, &member) in distances.iter_mut().zip(members) {
            *distance = norm.between(simd, centre, self.point(member));
        });
        distances
    }

    pub fn mean(&self, members: &[usize]) -> Vec<f64> {
        let mut mean = vec![0.0; self.width()];
        let share = 1.0 / members.len().max(1) as f64;
        dispatch!(self.level, _simd => for &member in members {
            for (mean, coordinate) in mean.iter_mut().zip(self.point(member)) {
                *mean += coordinate * share;
            }
        });
        mean
    }

    /// The mean of the members without the farthest tenth, which no outlier can drag away.
    pub fn centre(&self, members: &[usize]) -> Vec<f64> {
        let distances = self.distances(Norm::Euclidean, &self.mean(members), members);
        let reach = quantile(&mut distances.clone(), 0.89);
        let near = members.iter().zip(distances).filter(|(_, distance)| *distance <= reach);
        self.mean(&near.map(|(&member, _)| member).collect::<Vec<_>>())
    }

    /// The distance from a member to the nearest other, which a `share` of them do not exceed.
    pub fn spacing(&self, share: f64) -> f64 {
        let members = self.members();
        let mut spacings = Vec::new();
        for probe in spread(members.len(), SPACING_PROBES.min(members.len())) {
            let mut distances = self.distances(Norm::Euclidean, self.point(probe), &members);
            distances[probe] = f64::INFINITY;
            spacings.push(distances.into_iter().fold(f64::INFINITY, f64::min));
        }
        quantile(&mut spacings, share)
    }
}
