//! Dividing the points of a scan among a few centres.
//!
//! Any division gives right answers. A good one makes the errors of codes small beside the
//! distances between neighbours, and lets a query skip whole cells.

use std::ops::Range;

use super::BLOCK;
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::pool::{Run, ranges};
use crate::base::simd::{Simd, dispatch};
use crate::metric::{Metric, Norm, Padded};

const SAMPLE: usize = 512;
/// With more clusters than this, each is so small a share that measuring it all is cheap.
const MOST_CELLS: usize = 64;
const FEWEST_POINTS_TO_DIVIDE: usize = 4096;

pub struct Cell {
    pub centre: Padded,
    /// A power of two. Differences from the centre are multiplied by it, to suit float32.
    pub unit: f64,
    /// In those units, the step of byte codes that share one scale.
    pub step: f32,
    /// No point of the cell is farther from the centre.
    pub radius: f64,
    pub blocks: Range<usize>,
    pub len: usize,
}

pub struct Cells {
    pub cells: Vec<Cell>,
    /// The rows of each cell in turn, each cell padded to whole blocks.
    pub rows: Vec<u32>,
}

/// Reads points in the embedded coordinates.
pub struct Reader<'a> {
    metric: &'a Metric,
    points: Points<'a>,
    pub prepared: Padded,
    embedded: Padded,
    /// The largest rounding error of any point read.
    pub error: f64,
}

impl<'a> Reader<'a> {
    pub fn new(metric: &'a Metric, points: Points<'a>) -> Self {
        Self {
            metric,
            points,
            prepared: Padded::new(metric.dim()),
            embedded: Padded::new(metric.embedded_dim()),
            error: 0.0,
        }
    }

    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, row: usize) -> &Padded {
        self.metric.prepare(simd, self.points, row, &mut self.prepared);
        if !self.metric.embeds_prepared() {
            return &self.prepared;
        }
        self.error = self.error.max(self.metric.embed(simd, &self.prepared, &mut self.embedded));
        &self.embedded
    }
}

impl Cells {
    /// The radii are left at 0.
    pub fn new(metric: &Metric, norm: Norm, points: Points, run: &Run) -> Result<Self> {
        let len = points.len();
        let mut cells = dispatch!(run.level, simd => {
            let mut reader = Reader::new(metric, points);
            let count = SAMPLE.min(len.div_ceil(8));
            let sample: Vec<Padded> = crate::base::points::spread(len, count).map(|row| reader.read(simd, row).clone()).collect();
            let groups = if len < FEWEST_POINTS_TO_DIVIDE { vec![sample.iter().collect()] } else { clusters(simd, norm, &sample) };
            let mut cells = Vec::new();
            for members in groups {
                cells.push(Cell::around(simd, norm, members, metric.embedded_dim()));
            }
            cells
        });

        let mut homes = memory::zeroed::<u8>(len)?;
        if cells.len() > 1 {
            let step = points.rows_per_task().div_ceil(8);
            run.for_each(homes.chunks_mut(step).zip(ranges(len, step)), |(homes, rows)| {
                let mut reader = Reader::new(metric, points);
                dispatch!(run.level, simd => for (row, home) in rows.zip(homes) {
                    *home = nearest_cell(simd, norm, &cells, reader.read(simd, row));
                });
                Ok(())
            })?;
        }
        homes.iter().for_each(|&home| cells[home as usize].len += 1);
        let mut blocks = 0;
        for cell in &mut cells {
            cell.blocks = blocks..blocks + cell.len.div_ceil(BLOCK);
            blocks = cell.blocks.end;
        }
        let mut next: Vec<usize> = cells.iter().map(|cell| cell.blocks.start * BLOCK).collect();
        let mut rows = memory::zeroed(blocks * BLOCK)?;
        for (row, &home) in homes.iter().enumerate() {
            rows[next[home as usize]] = row as u32;
            next[home as usize] += 1;
        }
        cells.retain(|cell| cell.len > 0);
        Ok(Self { cells, rows })
    }
}

/// The value that nine in ten of `values` do not exceed.
fn typical(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() * 9 / 10, f64::total_cmp).1
}

/// Groups a sample around seeds, each the farthest from those before it (Gonzalez's method),
/// if that makes the groups much tighter than the whole.
#[inline(always)]
fn clusters<S: Simd>(simd: S, norm: Norm, sample: &[Padded]) -> Vec<Vec<&Padded>> {
    let (mut gaps, mut homes) = (vec![f64::INFINITY; sample.len()], vec![0; sample.len()]);
    let (mut seed, mut stages) = (0, Vec::new());
    for number in 0..MOST_CELLS {
        for ((point, gap), home) in sample.iter().zip(&mut gaps).zip(&mut homes) {
            let distance = norm.between(simd, point, &sample[seed]);
            if distance < *gap {
                (*gap, *home) = (distance, number);
            }
        }
        stages.push((typical(&gaps), gaps.iter().sum::<f64>(), homes.clone()));
        seed = (0..gaps.len()).max_by(|&a, &b| gaps[a].total_cmp(&gaps[b])).unwrap_or(0);
    }
    let (whole, finest) = (&stages[0], &stages[MOST_CELLS - 1]);
    let enough = |stage: &&(f64, f64, _)| finest.0 * 3.0 >= whole.0 || stage.1 <= 1.5 * finest.1;
    let homes = &stages.iter().find(enough).unwrap_or(finest).2;
    let mut groups = vec![Vec::new(); MOST_CELLS];
    sample.iter().zip(homes).for_each(|(point, &home)| groups[home].push(point));
    groups.retain(|group| !group.is_empty());
    groups
}

/// The number of the cell whose centre is nearest to an embedded point.
#[inline(always)]
pub fn nearest_cell<S: Simd>(simd: S, norm: Norm, cells: &[Cell], point: &Padded) -> u8 {
    let mut nearest = (f64::INFINITY, 0);
    for (number, cell) in cells.iter().enumerate() {
        let distance = norm.between(simd, point, &cell.centre);
        if distance < nearest.0 {
            nearest = (distance, number as u8);
        }
    }
    nearest.1
}

impl Cell {
    /// An empty cell whose centre and units suit `members`, whatever outliers they hold.
    #[inline(always)]
    fn around<S: Simd>(simd: S, norm: Norm, mut members: Vec<&Padded>, dim: usize) -> Self {
        let mean = |members: &[&Padded]| {
            let (mut mean, share) = (Padded::new(dim), 1.0 / members.len().max(1) as f64);
            for member in members {
                mean.iter_mut().zip(member.iter()).for_each(|(mean, x)| *mean += x * share);
            }
            mean
        };
        let gaps_from = |norm: Norm, centre: &Padded, members: &[&Padded]| {
            crate::base::simd::outlined!(simd, {
                let mut gaps = Vec::with_capacity(members.len());
                for member in members {
                    gaps.push(norm.between(simd, member, centre));
                }
                gaps
            })
        };
        let gaps = gaps_from(norm, &mean(&members), &members);
        let (reach, mut gaps) = (typical(&gaps), gaps.into_iter());
        members.retain(|_| gaps.next().is_none_or(|gap| gap.total_cmp(&reach).is_le()));
        let centre = mean(&members);
        let extent = typical(&gaps_from(Norm::Chebyshev, &centre, &members));
        let extent = if extent.is_normal() { extent.clamp(1e-140, 1e150) } else { 1.0 };
        let unit = libm::scalbn(1.0, -libm::ilogb(extent));
        Self {
            centre,
            unit,
            step: (1.25 * extent * unit / 127.0) as f32,
            radius: 0.0,
            blocks: 0..0,
            len: 0,
        }
    }
}
