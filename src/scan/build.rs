//! The scan: points in their given order, and codes that rule most of them out cheaply.

use crate::Result;
use crate::base::points::Points;
use crate::base::pool::Run;
use crate::base::simd::dispatch;
use crate::metric::Metric;
use crate::scan::screen::{BLOCK, Blocks, Cell, Cells, Coder, Reader, Tier};

/// What a scan keeps besides its points. Files leave it out, since it is quick to make.
#[derive(Default)]
pub struct Scan {
    /// Empty if no norm bounds the metric.
    pub cells: Vec<Cell>,
    /// The rows of each block, unless `codes` holds them.
    rows: Vec<u32>,
    pub codes: Option<Blocks>,
    /// The largest rounding error of an embedded point.
    pub error: f64,
}

impl Scan {
    pub fn build(points: Points, metric: &Metric, run: &Run) -> Result<Self> {
        let Some(space) = metric.space() else { return Ok(Self::default()) };
        let Cells { mut cells, rows } = Cells::new(metric, space.norm, points, run)?;
        let tier = dispatch!(run.level, simd => Tier::bytes(simd, space.norm));
        let mut codes =
            tier.map(|tier| Blocks::new(tier, space.dim, rows.len() / BLOCK)).transpose()?;

        let mut places = codes.as_mut().map(Blocks::iter_mut);
        let mut blocks = Vec::with_capacity(rows.len() / BLOCK);
        for (number, cell) in cells.iter().enumerate() {
            for rows in rows[cell.blocks.start * BLOCK..][..cell.len].chunks(BLOCK) {
                blocks.push((number, rows, places.as_mut().and_then(Iterator::next)));
            }
        }
        run.plan(points.len());
        let measures = run.map(blocks.chunks_mut(points.rows_per_task().div_ceil(2 * BLOCK)), |blocks| {
            let (mut reader, mut coder, mut radii) = (Reader::new(metric, points), Coder::new(space.dim), Vec::new());
            dispatch!(run.level, simd => for (number, rows, place) in blocks {
                let (cell, mut radius) = (&cells[*number], 0.0_f32);
                for (lane, &row) in rows.iter().enumerate() {
                    if let Some(&ahead) = rows.get(lane + 4) {
                        points.prefetch(ahead as usize);
                    }
                    let point = reader.read(simd, row as usize);
                    radius = radius.max(match (tier, &mut *place) {
                        (Some(tier), Some((words, terms))) => {
                            terms.rows[lane] = row;
                            coder.code_point(simd, (tier, cell), point, (words, terms, lane))
                        }
                        _ => coder.centre(simd, cell, space.norm, point).map_or(f32::INFINITY, |size| size.1),
                    });
                }
                radii.push((*number, radius));
                run.advance(rows.len());
            });
            Ok((radii, reader.error))
        })?;
        drop((places, blocks));

        let mut error = 0.0_f64;
        for (radii, task_error) in measures {
            error = error.max(task_error);
            for (number, radius) in radii {
                let cell = &mut cells[number];
                cell.radius = cell.radius.max(f64::from(radius) / cell.unit);
            }
        }
        if error.is_infinite() {
            // This finds the row that the metric's parameters make too large, and refuses it.
            metric.embed_all(points, "X", run)?;
        }
        Ok(Self { cells, rows: if codes.is_some() { Vec::new() } else { rows }, codes, error })
    }

    /// The rows of a block, and padding.
    #[inline(always)]
    pub fn rows(&self, block: usize) -> &[u32] {
        match &self.codes {
            Some(codes) => &codes.terms[block].rows,
            None => &self.rows[block * BLOCK..][..BLOCK],
        }
    }

    pub fn bytes(&self) -> usize {
        let centres: usize = self.cells.iter().map(|cell| size_of_val(&*cell.centre)).sum();
        centres + size_of_val(&*self.rows) + self.codes.as_ref().map_or(0, Blocks::bytes)
    }
}
