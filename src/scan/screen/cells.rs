//! Dividing the points of a scan among a few centres.
//!
//! Any division gives right answers. A good one makes the errors of codes small beside the
//! distances between neighbours, and lets a query skip whole cells. A sample is halved again and
//! again by a step of 2-means, and each point follows the planes between the halves to its cell.
//!
//! Under the inner product, what matters is a point's length, so there the cells are shells.

use std::ops::Range;

use super::sample::{Sample, quantile};
use super::{StripRows, Tier};
use crate::Result;
use crate::base::memory;
use crate::base::simd::tile::STRIP;
use crate::base::simd::{LANES, Simd, SimdBase, SimdFloat, f32x8, ones};
use crate::metric::Norm;
use crate::tuning::scan::{
    CLIPPED_SHARE, DEEPEST_CELL, LATTICE_SAMPLE, LEAST_SPREAD, LEAST_SPREAD_OF_FEW, MOST_CELLS,
    SHELL_SPREAD, SHELLS, SMALL_CELLS_PER_CELL,
};

#[derive(Clone)]
pub struct Cell {
    /// Times the unit, and padded with zeros.
    pub centre: Vec<f64>,
    /// At least the Euclidean length of the centre.
    pub centre_length: f32,
    /// As many zeros under the inner product, whose queries are not centred.
    zeros: Vec<f64>,
    /// The spacing of the lattice, for the tiers that have one.
    pub step: f32,
    /// No coded point of the cell is farther from the centre.
    pub radius: f32,
    pub blocks: Range<usize>,
}

impl Cell {
    /// An empty cell, from a centre and a step that are yet to be multiplied by `unit`.
    pub fn new(tier: Tier, mut centre: Vec<f64>, step: f64, unit: f64) -> Self {
        for coordinate in &mut centre {
            *coordinate *= unit;
        }
        let squares: f64 = centre.iter().map(|coordinate| coordinate * coordinate).sum();
        Self {
            centre_length: (1.001 * squares.sqrt()) as f32,
            zeros: vec![0.0; if tier == Tier::InnerProduct { centre.len() } else { 0 }],
            centre,
            // Within this range, neither a step nor its inverse can overflow a key.
            step: ((step * unit) as f32).clamp(1e-12, 1e12),
            radius: 0.0,
            blocks: 0..0,
        }
    }

    /// An empty cell that suits some members of a sample.
    pub fn around(
        sample: &Sample,
        members: &[usize],
        tier: Tier,
        has_integers: bool,
        unit: f64,
    ) -> Self {
        let mut centre = sample.centre(members);
        let mut step = 1.0;
        if !tier.is_scaled() {
            step = lattice_step(sample, members, &centre, tier.norm());
        }
        // With the centre on the lattice, points and queries of integers get exact codes.
        if (has_integers || !tier.is_scaled()) && step > 0.0 {
            for coordinate in &mut centre {
                *coordinate = (*coordinate / step).round().clamp(-1e300, 1e300) * step;
            }
        }
        Self::new(tier, centre, step, unit)
    }

    #[inline(always)]
    pub fn centre_for_queries(&self, tier: Tier) -> &[f64] {
        if tier == Tier::InnerProduct { &self.zeros } else { &self.centre }
    }
}

/// A step at which bytes hold nearly all coordinates, and every integer is on the lattice.
fn lattice_step(sample: &Sample, members: &[usize], centre: &[f64], norm: Norm) -> f64 {
    let extent = if norm == Norm::Chebyshev {
        1.25 * quantile(&mut sample.distances(norm, centre, members), 0.9)
    } else {
        let mut gaps = Vec::new();
        for &member in members.iter().take(LATTICE_SAMPLE.div_ceil(sample.dim).max(8)) {
            let coordinates = sample.point(member).iter().zip(centre).take(sample.dim);
            gaps.extend(coordinates.map(|(coordinate, centre)| (coordinate - centre).abs()));
        }
        // In sparse data the few coordinates that differ from the centre are all that matters.
        let typical_largest =
            quantile(&mut sample.distances(Norm::Chebyshev, centre, members), 0.5);
        quantile(&mut gaps, 1.0 - CLIPPED_SHARE).max(typical_largest)
    };
    let step = extent / 127.0;
    if (1e-6..1.0).contains(&step) { 1.0 / (1.0 / step).floor() } else { step }
}

/// Where a point goes next.
#[derive(Clone, Copy)]
enum Branch {
    Plane(usize),
    Cell(u16),
}

/// A point goes to the second side if its product with the normal is above the threshold.
struct Plane {
    /// Without one, the product is with the point itself, and the plane is really a sphere.
    normal: Option<Vec<f32>>,
    threshold: f32,
    sides: [Branch; 2],
}

/// A binary tree of planes, whose leaves are the cells.
pub struct Splits {
    /// Times the unit. Planes are relative to it, so that float32 serves whatever the offset.
    origin: Vec<f64>,
    planes: Vec<Plane>,
}

/// The members of a sample that have reached one branch.
struct Pending {
    members: Vec<usize>,
    depth: usize,
    /// The plane that leads here, and on which side.
    parent: Option<(usize, usize)>,
}

impl Splits {
    /// All points in one cell.
    pub fn none() -> Self {
        Self { origin: Vec::new(), planes: Vec::new() }
    }

    /// Halves the sample until each part is tight. One of at most `fewest` members is halved only
    /// if it spans a wide gap. Returns the members of each cell too.
    pub fn grow(
        sample: &Sample,
        origin: &[f64],
        unit: f64,
        fewest: usize,
    ) -> (Self, Vec<Vec<usize>>) {
        let spacing = sample.spacing(0.5);
        let mut planes: Vec<Plane> = Vec::new();
        let mut cells = Vec::new();
        // The shallowest go first, so that running out of cells leaves no part huge.
        let root = Pending { members: sample.members(), depth: 0, parent: None };
        let mut queue = std::collections::VecDeque::from([root]);
        while let Some(Pending { members, depth, parent }) = queue.pop_front() {
            let has_room = planes.len() + 1 < MOST_CELLS && depth < DEEPEST_CELL;
            let spread = if members.len() > fewest { LEAST_SPREAD } else { LEAST_SPREAD_OF_FEW };
            let halves = (has_room && members.len() > fewest / SMALL_CELLS_PER_CELL)
                .then(|| Halves::of(sample, &members, spread * spacing))
                .flatten();
            let branch = if let Some(halves) = halves {
                let number = planes.len();
                planes.push(halves.plane(origin, unit));
                for (side, members) in halves.members.into_iter().enumerate() {
                    queue.push_back(Pending {
                        members,
                        depth: depth + 1,
                        parent: Some((number, side)),
                    });
                }
                Branch::Plane(number)
            } else {
                cells.push(members);
                Branch::Cell(cells.len() as u16 - 1)
            };
            if let Some((plane, side)) = parent {
                planes[plane].sides[side] = branch;
            }
        }
        let origin = origin.iter().map(|coordinate| coordinate * unit).collect();
        (Self { origin, planes }, cells)
    }

    /// Shells around `origin`, the outermost first, unless all points are about equally far from
    /// it.
    pub fn shells(sample: &Sample, origin: &[f64], unit: f64) -> Self {
        let mut lengths = sample.distances(Norm::Euclidean, origin, &sample.members());
        if quantile(&mut lengths, 0.9) <= SHELL_SPREAD * quantile(&mut lengths, 0.1) {
            return Self::none();
        }
        let mut planes = Vec::new();
        for inner in 1..SHELLS {
            let radius = quantile(&mut lengths, 1.0 - inner as f64 / SHELLS as f64) * unit;
            let inside =
                if inner + 1 < SHELLS { Branch::Plane(inner) } else { Branch::Cell(inner as u16) };
            let sides = [inside, Branch::Cell(inner as u16 - 1)];
            planes.push(Plane { normal: None, threshold: (radius * radius) as f32, sides });
        }
        Self { origin: origin.iter().map(|coordinate| coordinate * unit).collect(), planes }
    }

    pub fn cells(&self) -> usize {
        self.planes.len() + 1
    }

    pub fn is_none(&self) -> bool {
        self.planes.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.planes.len() * self.origin.len() * size_of::<f32>()
    }
}

/// Two parts of a sample, and the two means to which they are nearer.
struct Halves {
    members: [Vec<usize>; 2],
    means: [Vec<f64>; 2],
}

impl Halves {
    /// `None` if no member is farther than `least_width` from the middle one.
    fn of(sample: &Sample, members: &[usize], least_width: f64) -> Option<Self> {
        let first = sample.point(members[members.len() / 2]);
        let distances = sample.distances(Norm::Euclidean, first, members);
        // An outlier is a poor seed, unless all the rest are one cluster.
        let seed_distance = [0.75, 1.0]
            .map(|share| quantile(&mut distances.clone(), share))
            .into_iter()
            .find(|&distance| distance > least_width)?;
        let second = sample.point(members[distances.iter().position(|&d| d == seed_distance)?]);
        let seeded = nearer(sample, members, &distances, second);
        let means = seeded.map(|side| sample.mean(&side));
        let distances = sample.distances(Norm::Euclidean, &means[0], members);
        let members = nearer(sample, members, &distances, &means[1]);
        members.iter().all(|side| !side.is_empty()).then_some(Self { members, means })
    }

    fn plane(&self, origin: &[f64], unit: f64) -> Plane {
        let mut normal = Vec::new();
        let mut threshold = 0.0;
        for ((first, second), origin) in self.means[0].iter().zip(&self.means[1]).zip(origin) {
            let coordinate = ((second - first) * unit) as f32;
            threshold += f64::from(coordinate) * (first.midpoint(*second) - origin) * unit;
            normal.push(coordinate);
        }
        Plane { normal: Some(normal), threshold: threshold as f32, sides: [Branch::Cell(0); 2] }
    }
}

/// The members that are no nearer to `other` than their given `distances`, and then the rest.
fn nearer(sample: &Sample, members: &[usize], distances: &[f64], other: &[f64]) -> [Vec<usize>; 2] {
    let to_other = sample.distances(Norm::Euclidean, other, members);
    let mut sides = [Vec::new(), Vec::new()];
    for ((&member, distance), to_other) in members.iter().zip(distances).zip(to_other) {
        sides[usize::from(to_other < *distance)].push(member);
    }
    sides
}

/// `count` lists. Each place of `numbers` adds its `item` to the list that it names.
pub fn sort_into_lists(
    numbers: &[u16],
    count: usize,
    item: impl Fn(usize) -> u32,
) -> Result<Vec<Vec<u32>>> {
    let mut lengths = vec![0; count];
    for &number in numbers {
        lengths[number as usize] += 1;
    }
    let mut lists = vec![Vec::new(); count];
    for (list, length) in lists.iter_mut().zip(lengths) {
        memory::reserve(list, length)?;
    }
    for (place, &number) in numbers.iter().enumerate() {
        lists[number as usize].push(item(place));
    }
    Ok(lists)
}

/// Working memory for finding the cells of points.
pub struct Router<'a> {
    splits: &'a Splits,
    point: Vec<f64>,
    /// A strip of points less the origin, one after another.
    residuals: Vec<f32>,
}

impl<'a> Router<'a> {
    pub fn new(splits: &'a Splits) -> Result<Self> {
        let width = splits.origin.len();
        Ok(Self {
            splits,
            point: memory::zeroed(width)?,
            residuals: memory::zeroed(STRIP * width)?,
        })
    }

    /// The cell of each point.
    #[inline(always)]
    pub fn cells<S: Simd>(&mut self, simd: S, rows: &StripRows) -> [u16; STRIP] {
        let Splits { origin, planes } = self.splits;
        let mut cells = [0; STRIP];
        if planes.is_empty() {
            return cells;
        }
        for lane in ones(rows.lanes) {
            rows.points.read(rows.rows[lane] as usize, &mut self.point);
            let residual = &mut self.residuals[lane * origin.len()..][..origin.len()];
            for ((residual, coordinate), origin) in residual.iter_mut().zip(&self.point).zip(origin)
            {
                *residual = (coordinate * rows.factors[lane] - origin) as f32;
            }
        }
        // The points descend together, so that no product waits for the one before it.
        let mut reached = [0; STRIP];
        let mut descending = rows.lanes;
        while descending != 0 {
            for lane in ones(descending) {
                let plane = &planes[reached[lane]];
                let residual = &self.residuals[lane * origin.len()..][..origin.len()];
                let product = dot(simd, residual, plane.normal.as_deref().unwrap_or(residual));
                match plane.sides[usize::from(product > plane.threshold)] {
                    Branch::Plane(next) => reached[lane] = next,
                    Branch::Cell(cell) => {
                        cells[lane] = cell;
                        descending ^= 1 << lane;
                    }
                }
            }
        }
        cells
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [f32x8::splat(simd, 0.0); 2];
    for (&a, &b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        // Taking the two sums in turn halves the wait for each addition.
        sums = [sums[1], f32x8::load_array(simd, a).mul_add(f32x8::load_array(simd, b), sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}
