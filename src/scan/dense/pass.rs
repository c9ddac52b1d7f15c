//! One tile's pass over one screen: which queries visit which cells, and in what order.

use super::refine::{Answers, Refiner};
use super::search::Tile;
use super::shortlist::Shortlist;
use super::sweep::{Limits, Sweep};
use crate::Result;
use crate::base::memory;
use crate::base::points::Points;
use crate::base::simd::dispatch;
use crate::metric::Padded;
use crate::scan::screen::{EmbeddedQueries, Gaps, KeyScale, Quantiser, Screen, Tier, unit_for};

/// Offers each query of the tile the points of a screen that it may want.
///
/// `lists` is working memory.
pub fn search<'a>(
    screen: &'a Screen,
    tile: Tile<'a>,
    lists: &'a mut Vec<Shortlist>,
    answers: &'a mut dyn Answers,
) -> Result<()> {
    let embedding = Embedding::new(screen, tile)?;
    let queries = EmbeddedQueries {
        points: Points::new(&embedding.coordinates, screen.coding.dim),
        units: &embedding.units,
    };
    let keys_rank = tile.stored.metric.keys_rank();
    let quota = answers.quota();
    let len = tile.stored.points.len();
    let mut old_lists = std::mem::take(lists);
    for &scale in &embedding.scales {
        lists.push(Shortlist::new(old_lists.pop(), scale, quota, len, keys_rank)?);
    }
    let mut refiner = Refiner::new(tile, lists, answers);

    let mut screened = Vec::new();
    for at in 0..tile.queries.len() {
        if take_rows_without_codes(screen, &mut refiner, at) {
            screened.push(at as u32);
        }
    }
    let mut quantiser = Quantiser::new(screen.coding)?;
    let gaps = screen.gaps(&mut quantiser, queries, &screened)?;
    let mut sweep = Sweep::new(screen, queries, quantiser, refiner);
    if screen.cells.len() == 1 {
        sweep.cell(&screen.cells[0], &screened, Limits::Guessed)?;
        let failed = sweep.refiner.restart_failed_guesses();
        sweep.cell(&screen.cells[0], &failed, Limits::Proven)?;
    } else {
        visit_cells(screen, &mut sweep, &screened, &gaps)?;
    }
    sweep.refiner.finish();
    Ok(())
}

/// Gives a query the points that are in no block. Returns whether it needs the others too.
fn take_rows_without_codes(screen: &Screen, refiner: &mut Refiner, at: usize) -> bool {
    let Tile { stored, prepared, share, .. } = refiner.tile;
    if refiner.lists[at].limit == f32::NEG_INFINITY {
        return false;
    }
    if stored.metric.is_equally_far_from_all(&prepared[at].point) {
        refiner.offer_tied(at, share.of(0..stored.points.len()).map(|row| row as u32));
        return false;
    }
    for copies in &screen.copies {
        refiner.offer_tied(at, copies[share.of(0..copies.len())].iter().copied());
    }
    if !screen.uncoded.is_empty() {
        let rows = &screen.uncoded[share.of(0..screen.uncoded.len())];
        refiner.measure_unscreened(at, rows.iter().copied());
    }
    true
}

/// Each query starts with the cell whose centre is nearest, and then those that it lies in. That
/// leaves it a limit which rules out most of the others.
fn visit_cells(screen: &Screen, sweep: &mut Sweep, queries: &[u32], gaps: &Gaps) -> Result<()> {
    let mut visitors = Vec::new();
    for round in [Round::Home, Round::Inside, Round::Outside] {
        for (number, cell) in screen.cells.iter().enumerate() {
            visitors.clear();
            for ((&at, &gap), &home) in queries.iter().zip(gaps.to_cell(number)).zip(&gaps.homes) {
                let is_in_reach = gap <= sweep.refiner.lists[at as usize].limit;
                if is_in_reach && Round::of(home == number, gap) == round {
                    visitors.push(at);
                }
            }
            sweep.cell(cell, &visitors, Limits::Proven)?;
        }
        for &at in queries {
            sweep.refiner.lists[at as usize].select();
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Home,
    Inside,
    Outside,
}

impl Round {
    fn of(is_home: bool, gap: f32) -> Self {
        match gap {
            _ if is_home => Self::Home,
            0.0 => Self::Inside,
            _ => Self::Outside,
        }
    }
}

/// The queries of a tile in the coordinates of a screen.
struct Embedding {
    coordinates: Vec<f64>,
    /// What each query's coordinates are multiplied by.
    units: Vec<f64>,
    scales: Vec<KeyScale>,
}

impl Embedding {
    fn new(screen: &Screen, tile: Tile) -> Result<Self> {
        let coding = screen.coding;
        let metric = tile.stored.metric;
        let mut coordinates = memory::zeroed(tile.queries.len() * coding.dim)?;
        let mut units = Vec::new();
        let mut scales = Vec::new();
        let mut embedded = Padded::new(coding.dim);
        for (query, place) in tile.prepared.iter().zip(coordinates.chunks_exact_mut(coding.dim)) {
            let error =
                dispatch!(coding.level, simd => metric.embed(simd, &query.point, &mut embedded));
            place.copy_from_slice(&embedded[..coding.dim]);
            if coding.tier == Tier::InnerProduct {
                // The size of a query has nothing to do with that of the points.
                let largest = place.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
                let unit = unit_for(f64::from_bits(largest));
                units.push(unit);
                scales.push(KeyScale::Product(unit * coding.unit));
            } else {
                let radius = metric.radius_bound(screen.error).with_error(error);
                units.push(coding.unit);
                scales.push(KeyScale::Norm { norm: coding.norm(), radius, unit: coding.unit });
            }
        }
        Ok(Self { coordinates, units, scales })
    }
}
