//! Making the screen of some points: a sample settles the coding and the cells, each row is given
//! its cell, and the rows of each cell are coded a block at a time.

use super::cells::{Router, Splits, sort_into_lists};
use super::sample::{Sample, copied_rows, copy_of, quantile};
use super::strip::{Strip, in_lanes};
use super::{Cell, Codes, Coding, Embedder, Quantiser, Screen, StripRows, Terms, Tier};
use super::{as_bytes, pack_rows, unit_for};
use crate::Result;
use crate::base::memory;
use crate::base::points::{Points, ScalarType};
use crate::base::pool::{Run, ranges};
use crate::base::simd::bytes::{ByteKernel, ByteRange, Operation};
use crate::base::simd::tile::{BLOCK, Line, Lines, STRIP};
use crate::base::simd::{SimdBase, dispatch, ones};
use crate::metric::{Norm, StoredRows};
use crate::tuning::scan as tuning;

impl Screen {
    /// `None` if nothing bounds the metric, or float32 sums of so many columns say too little.
    pub fn build(stored: StoredRows, given: ScalarType, run: &Run) -> Result<Option<Self>> {
        let tier = match stored.metric.space() {
            Some(space) if space.periods.is_empty() => Tier::bytes_for(space.norm),
            None if stored.metric.is_inner_product() => Tier::InnerProduct,
            Some(_) | None => return Ok(None),
        };
        let len = stored.points.len();
        if len == 0 || stored.metric.embedded_dim() > tuning::MOST_SCREENED_COLUMNS {
            return Ok(None);
        }
        let sample_size = tuning::FIRST_SAMPLE.min(len.div_ceil(8));
        let copied = copied_rows(stored.points, sample_size);
        let sample = Sample::new(stored, sample_size, &copied, run.level)?;
        let mut screen = Self::empty(stored, tier, &sample, run)?;
        screen.divide(stored, &sample, &copied)?;
        let members = screen.assign(stored, &copied, run)?;
        let came_as_bytes = matches!(given, ScalarType::U8 | ScalarType::I8);
        let stores = !came_as_bytes || screen.coding.dim < tuning::FEWEST_COLUMNS_WITHOUT_CODES;
        screen.code_blocks(stored, &members, stores, run)?;
        screen.code_centres()?;
        Ok(Some(screen))
    }

    /// A screen with no cell yet, whose coding suits the sample.
    fn empty(stored: StoredRows, tier: Tier, sample: &Sample, run: &Run) -> Result<Self> {
        let members = sample.members();
        let centre = sample.centre(&members);
        let extent = quantile(&mut sample.distances(Norm::Chebyshev, &centre, &members), 0.9);
        let own_range = own_byte_range(stored, run)?;
        let has_integers = own_range.is_some() && !stored.metric.moves_points();
        let unit = if has_integers { 1.0 } else { unit_for(extent) };

        let operation = if tier.is_scaled() { Operation::Product } else { Operation::Larger };
        let range = own_range.unwrap_or(ByteRange::for_quantising(run.level));
        let mut coding = Coding {
            level: run.level,
            dim: sample.dim,
            unit,
            rotates: false,
            own_bytes: own_range.is_some(),
            tier,
            kernel: ByteKernel::new(run.level, operation, sample.dim.div_ceil(4), range),
        };
        let origin = Cell::new(tier, centre, 1.0, unit);
        if tier.is_scaled() && !coding.own_bytes {
            coding.rotates = rotation_helps(stored, sample, &origin, unit)?;
        }
        Ok(Self {
            coding,
            cells: Vec::new(),
            splits: Splits::none(),
            origin,
            centres: Lines::default(),
            terms: Vec::new(),
            codes: Codes::OnDemand,
            copies: Vec::new(),
            uncoded: Vec::new(),
            error: 0.0,
        })
    }

    /// Settles the cells, as yet without points.
    fn divide(&mut self, stored: StoredRows, sample: &Sample, copied: &[u32]) -> Result<()> {
        let Coding { tier, unit, own_bytes, level, dim, .. } = self.coding;
        if own_bytes && !tier.is_scaled() {
            // The lattice is that of the bytes themselves.
            let is_signed = as_bytes(stored.points.values).is_some_and(|(_, signs)| signs != 0);
            let mut centre = vec![if is_signed { 0.0 } else { 128.0 }; dim];
            centre.resize(sample.width(), 0.0);
            self.cells.push(Cell::new(tier, centre, 1.0, unit));
            return Ok(());
        }
        let has_integers = own_bytes && !stored.metric.moves_points();
        let around = |sample: &Sample, members: &[usize]| {
            Cell::around(sample, members, tier, has_integers, unit)
        };
        let len = stored.points.len();
        let members = sample.members();
        let origin: Vec<f64> = self.origin.centre.iter().map(|scaled| scaled / unit).collect();
        let is_clustered = || {
            let radius = quantile(&mut sample.distances(Norm::Euclidean, &origin, &members), 0.5);
            sample.spacing(0.3) < tuning::CLUSTERED_SPACING * radius
        };
        let has_enough = len >= 2 * tuning::POINTS_PER_CELL;
        if tier == Tier::InnerProduct {
            let cell = around(sample, &members);
            if has_enough && !own_bytes {
                self.splits = Splits::shells(sample, &origin, unit);
            }
            self.cells = vec![cell; self.splits.cells()];
            return Ok(());
        }
        if !has_enough || !is_clustered() {
            self.cells.push(around(sample, &members));
            return Ok(());
        }
        let size =
            (len / tuning::POINTS_PER_SAMPLED).clamp(tuning::FIRST_SAMPLE, tuning::SECOND_SAMPLE);
        let sample = Sample::new(stored, size, copied, level)?;
        let (splits, groups) =
            Splits::grow(&sample, &origin, unit, tuning::POINTS_PER_CELL * size / len);
        self.splits = splits;
        self.cells = groups.iter().map(|members| around(&sample, members)).collect();
        Ok(())
    }

    /// The ascending rows of each cell. Copies go to their own lists.
    fn assign(&mut self, stored: StoredRows, copied: &[u32], run: &Run) -> Result<Vec<Vec<u32>>> {
        let len = stored.points.len();
        if self.splits.is_none() && copied.is_empty() {
            return Ok(vec![memory::collect(len, 0..len as u32)?]);
        }
        let cells = self.cells.len();
        let mut lists = memory::zeroed::<u16>(len)?;
        let step = stored.points.rows_per_task().next_multiple_of(STRIP);
        run.for_each(lists.chunks_mut(step).zip(ranges(len, step)), |(lists, rows)| {
            let rows: Vec<u32> = rows.map(|row| row as u32).collect();
            self.find_cells(stored, &rows, lists)?;
            for (list, row) in lists.iter_mut().zip(rows) {
                if let Some(copy) = copy_of(stored.points, copied, row) {
                    *list = (cells + copy) as u16;
                }
            }
            Ok(())
        })?;
        let mut members = sort_into_lists(&lists, cells + copied.len(), |row| row as u32)?;
        self.copies = members.split_off(cells);
        Ok(members)
    }

    /// Writes the number of the cell of each of `rows`, which may be those of queries.
    pub fn find_cells(&self, stored: StoredRows, rows: &[u32], cells: &mut [u16]) -> Result<()> {
        if self.splits.is_none() {
            return Ok(());
        }
        let mut embedder = Embedder::new(stored)?;
        let mut router = Router::new(&self.splits)?;
        dispatch!(self.coding.level, simd => {
            for (rows, cells) in rows.chunks(STRIP).zip(cells.chunks_mut(STRIP)) {
                let (rows, lanes) = in_lanes(rows);
                let strip = embedder.strip(simd, rows, lanes, self.coding.unit);
                let found = router.cells(simd, &strip);
                cells.copy_from_slice(&found[..cells.len()]);
            }
        });
        Ok(())
    }

    /// Works out the terms of each block, and keeps its codes too if it `stores` them.
    fn code_blocks(
        &mut self,
        stored: StoredRows,
        members: &[Vec<u32>],
        stores: bool,
        run: &Run,
    ) -> Result<()> {
        let coding = self.coding;
        let mut blocks = Vec::new();
        for (number, (cell, rows)) in self.cells.iter_mut().zip(members).enumerate() {
            cell.blocks = blocks.len()..blocks.len() + rows.len().div_ceil(BLOCK);
            memory::reserve(&mut blocks, cell.blocks.len())?;
            blocks.extend(rows.chunks(BLOCK).map(|rows| BlockRows { cell: number, rows }));
        }
        let lines_per_block = if stores { coding.lines_per_block(coding.tier) } else { 0 };
        let mut lines = Lines::zeroed(blocks.len() * lines_per_block)?;
        self.terms = memory::zeroed(blocks.len())?;

        let step =
            tuning::rows_to_fill(blocks.len(), lines_per_block * size_of::<Line>(), run.threads);
        let step = step.max(stored.points.rows_per_task().div_ceil(2 * BLOCK));
        let mut rest = &mut *lines;
        let tasks = blocks.chunks(step).zip(self.terms.chunks_mut(step)).map(|(blocks, terms)| {
            let lines = rest.split_off_mut(..blocks.len() * lines_per_block).unwrap_or_default();
            Task { blocks, terms, lines }
        });
        run.plan(members.iter().map(Vec::len).sum());
        let reports = run.map(tasks, |task| task.code(coding, &self.cells, stored, run))?;

        let radii = reports.iter().flat_map(|report| &report.radii);
        for (block, &radius) in blocks.iter().zip(radii) {
            let cell = &mut self.cells[block.cell];
            cell.radius = cell.radius.max(radius);
        }
        for report in reports {
            self.error = self.error.max(report.error);
            memory::reserve(&mut self.uncoded, report.uncoded.len())?;
            self.uncoded.extend(report.uncoded);
        }
        self.codes = match (stores, coding.own_bytes) {
            (true, _) => Codes::Stored(lines),
            (false, true) => Codes::InRows,
            (false, false) => Codes::OnDemand,
        };
        Ok(())
    }

    /// Codes the centres as floats, so that a query finds its distance to all of them at once.
    fn code_centres(&mut self) -> Result<()> {
        if self.cells.len() == 1 || self.coding.tier == Tier::InnerProduct {
            return Ok(());
        }
        let Coding { dim, level, rotates, .. } = self.coding;
        let mut centres = Vec::new();
        memory::reserve(&mut centres, self.cells.len() * dim)?;
        centres.extend(self.cells.iter().flat_map(|cell| &cell.centre[..dim]));
        let numbers: Vec<u32> = (0..self.cells.len() as u32).collect();
        self.centres = Lines::zeroed(self.cells.len().next_multiple_of(BLOCK) / STRIP * dim)?;
        let mut strip = Strip::new(dim)?;
        for (numbers, lines) in numbers.chunks(STRIP).zip(self.centres.chunks_mut(dim)) {
            let (rows, lanes) = in_lanes(numbers);
            let points = Points::new::<f64>(&centres, dim);
            let rows = StripRows { points, rows, factors: [1.0; STRIP], lanes };
            dispatch!(level, simd => {
                strip.load(simd, &rows, &self.origin.centre);
                if rotates {
                    strip.rotate(simd);
                }
            });
            lines.copy_from_slice(strip.columns());
        }
        Ok(())
    }
}

struct BlockRows<'a> {
    cell: usize,
    rows: &'a [u32],
}

/// Some blocks, and the places of their terms and, if they are stored, their codes.
struct Task<'a> {
    blocks: &'a [BlockRows<'a>],
    terms: &'a mut [Terms],
    lines: &'a mut [Line],
}

struct Report {
    /// One for each block.
    radii: Vec<f32>,
    uncoded: Vec<u32>,
    error: f64,
}

impl Task<'_> {
    fn code(self, coding: Coding, cells: &[Cell], stored: StoredRows, run: &Run) -> Result<Report> {
        let lines_per_block = coding.lines_per_block(coding.tier);
        let mut quantiser = Quantiser::new(coding)?;
        let mut embedder = Embedder::new(stored)?;
        let mut unstored = Lines::zeroed(if self.lines.is_empty() { lines_per_block } else { 0 })?;
        let mut places = self.lines.chunks_exact_mut(lines_per_block);
        let mut radii = Vec::new();
        let mut uncoded = Vec::new();
        for (&BlockRows { cell, rows }, terms) in self.blocks.iter().zip(self.terms) {
            let all = u64::MAX >> (BLOCK - rows.len());
            terms.rows.fill(rows[0]);
            terms.rows[..rows.len()].copy_from_slice(rows);
            terms.present = all;
            let place = places.next();
            let is_stored = place.is_some();
            let block = place.unwrap_or(&mut unstored);
            radii.push(quantiser.code_points(
                coding.tier,
                &cells[cell],
                &mut embedder,
                block,
                terms,
            ));
            if coding.own_bytes && is_stored {
                pack_rows(&coding, stored.points, terms, block);
            }
            uncoded.extend(ones(all & !terms.present).map(|lane| rows[lane]));
            run.advance(rows.len());
        }
        Ok(Report { radii, uncoded, error: embedder.error })
    }
}

/// The range of the stored bytes, if they can serve as their own codes.
fn own_byte_range(stored: StoredRows, run: &Run) -> Result<Option<ByteRange>> {
    let Some((bytes, sign_bits)) = as_bytes(stored.points.values) else { return Ok(None) };
    if !Embedder::only_scales(stored) {
        return Ok(None);
    }
    let zero = sign_bits as u8;
    let extremes = run.map(bytes.chunks(tuning::BYTES_PER_TASK), |bytes| {
        Ok(dispatch!(run.level, _simd => {
            let mut low = u8::MAX;
            let mut high = u8::MIN;
            for byte in bytes {
                low = low.min(byte ^ zero);
                high = high.max(byte ^ zero);
            }
            [low, high]
        }))
    })?;
    Ok(Some(ByteRange {
        low: extremes.iter().map(|[low, _]| i32::from(*low)).min().unwrap_or(0),
        high: extremes.iter().map(|[_, high]| i32::from(*high)).max().unwrap_or(0),
        zero: zero.into(),
    }))
}

/// Whether mixing the coordinates shrinks the largest of each point, which sets its code's step.
fn rotation_helps(stored: StoredRows, sample: &Sample, origin: &Cell, unit: f64) -> Result<bool> {
    if sample.rows.is_empty() {
        return Ok(false);
    }
    let count = STRIP.min(sample.rows.len());
    let drawn: Vec<u32> = sample.rows.iter().step_by(sample.rows.len() / count).copied().collect();
    let (rows, lanes) = in_lanes(&drawn[..count]);
    let mut embedder = Embedder::new(stored)?;
    let mut strip = Strip::new(sample.dim)?;
    let shrinkage = dispatch!(sample.level, simd => {
        strip.load(simd, &embedder.strip(simd, rows, lanes, unit), &origin.centre);
        let before = strip.sizes(simd, Norm::Euclidean).largest;
        strip.rotate(simd);
        (strip.sizes(simd, Norm::Euclidean).largest / before).to_array()
    });
    let mut shrinkage: Vec<f64> = shrinkage[..count].iter().map(|&ratio| ratio.into()).collect();
    Ok(quantile(&mut shrinkage, 0.5) < tuning::WORTHWHILE_ROTATION)
}
