//! How near each of some queries can be to the points of each cell.

use super::bound::{LARGEST_KEY, MARGIN};
use super::{CodedQueries, EmbeddedQueries, Quantiser, Screen, Tier};
use crate::Result;
use crate::base::memory;
use crate::base::simd::tile::{BLOCK, Operands};
use crate::metric::Norm;

#[derive(Default)]
pub struct Gaps {
    /// For each cell and each query, a key that no point of the cell is under.
    keys: Vec<f32>,
    /// The cell whose centre is nearest to each query.
    pub homes: Vec<usize>,
}

impl Gaps {
    pub fn to_cell(&self, cell: usize) -> &[f32] {
        &self.keys[cell * self.homes.len()..][..self.homes.len()]
    }
}

impl Screen {
    /// The gaps of the `chosen` queries, which ascend. A screen of one cell needs none.
    pub fn gaps(
        &self,
        quantiser: &mut Quantiser,
        queries: EmbeddedQueries,
        chosen: &[u32],
    ) -> Result<Gaps> {
        if self.cells.len() == 1 {
            return Ok(Gaps::default());
        }
        if self.coding.tier == Tier::InnerProduct {
            return self.gaps_to_shells(quantiser, queries, chosen);
        }
        let norm = self.coding.norm();
        let tier = Tier::Floats(norm);
        let mut coded = CodedQueries::default();
        quantiser.code_queries(tier, &self.origin, queries, chosen, &mut coded)?;
        // A query without a code keeps gaps of 0.
        let place_of = |query: &u32| chosen.partition_point(|other| other < query);
        let places: Vec<usize> = coded.queries.iter().map(place_of).collect();
        let mut keys = memory::zeroed(self.cells.len() * chosen.len())?;
        let mut homes = vec![0; chosen.len()];
        let mut nearest = vec![f32::INFINITY; chosen.len()];
        let mut sums = vec![[0; BLOCK]; places.len()];

        let layout = self.coding.layout(tier);
        let blocks = self.centres.chunks(self.coding.lines_per_block(tier));
        for (number, (block, cells)) in blocks.zip(self.cells.chunks(BLOCK)).enumerate() {
            self.coding
                .compare(tier, Operands { layout, block, queries: &coded.codes, sums: &mut sums });
            for ((&place, terms), sums) in places.iter().zip(&coded.terms).zip(&sums) {
                for (lane, cell) in cells.iter().enumerate() {
                    let key = f32::from_bits(sums[lane].cast_unsigned()) * terms.gain;
                    let to_centre = if norm == Norm::Euclidean { key.sqrt() } else { key };
                    let gap = (to_centre * (1.0 - MARGIN) - terms.error - cell.radius).max(0.0);
                    let cell = number * BLOCK + lane;
                    keys[cell * chosen.len() + place] = norm.scale().key(gap).min(LARGEST_KEY);
                    if key < nearest[place] {
                        nearest[place] = key;
                        homes[place] = cell;
                    }
                }
            }
        }
        Ok(Gaps { keys, homes })
    }

    /// No product with a point of a shell exceeds that with its centre by more than `|q|` times its
    /// radius.
    fn gaps_to_shells(
        &self,
        quantiser: &mut Quantiser,
        queries: EmbeddedQueries,
        chosen: &[u32],
    ) -> Result<Gaps> {
        debug_assert!(!self.coding.own_bytes, "the offset would have a term for the code");
        let mut coded = CodedQueries::default();
        quantiser.code_queries(Tier::InnerProduct, &self.cells[0], queries, chosen, &mut coded)?;
        let mut keys = vec![-LARGEST_KEY; self.cells.len() * chosen.len()];
        for (query, terms) in coded.queries.iter().zip(&coded.terms) {
            let place = chosen.partition_point(|other| other < query);
            for (number, cell) in self.cells.iter().enumerate() {
                keys[number * chosen.len() + place] =
                    terms.offset - terms.length * cell.radius * (1.0 + MARGIN);
            }
        }
        Ok(Gaps { keys, homes: vec![0; chosen.len()] })
    }
}
