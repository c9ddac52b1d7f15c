//! The screen: cheap, proven bounds on the distance from a query to every point of a scan.
//!
//! This is the *filter* of "filter and refine". Each point is replaced by a *code* of one byte a
//! coordinate, which stands for a point nearby, and the error that this brings is kept. A query is
//! coded likewise. Bytes are compared four times as fast as floats, and the errors say how far the
//! true distance can be from that of the codes.
//!
//! Codes are relative to the centre of a *cell* of points, so that neither an offset nor the gaps
//! between clusters use up their precision. A query also skips the cells that are out of reach.
//!
//! | File | Job |
//! |---|---|
//! | `sample`, `cells` | What the data is like, and its division into cells and copies |
//! | `strip` | Sixteen points side by side, in float32 and relative to a centre |
//! | `quantiser` | From a strip to codes, and their errors |
//! | `build` | Coding all the points |
//! | `compare` | The sums over two codes |
//! | `gaps` | How near a query can be to each cell |
//! | `bound` | From a sum to bounds on a distance, and the proofs |

mod bound;
mod build;
mod cells;
mod compare;
mod gaps;
mod quantiser;
mod sample;
mod strip;
#[cfg(test)]
mod tests;

pub use bound::{Bounds, KeyScale, QueryTerms, Slack, Terms, Tier};
pub use cells::{Cell, sort_into_lists};
pub use compare::pack_rows;
pub use gaps::Gaps;
pub use quantiser::{CodedQueries, EmbeddedQueries, Quantiser};
pub use strip::{Embedder, StripRows};

use crate::base::points::Scalars;
use crate::base::simd::Level;
use crate::base::simd::bytes::ByteKernel;
use crate::base::simd::tile::{BLOCK, Layout, Line, Lines, STRIP};
use crate::metric::Norm;

/// The codes of all the points of a scan. Files leave it out, since it is quick to make.
pub struct Screen {
    pub coding: Coding,
    pub cells: Vec<Cell>,
    /// The way from a point to its cell.
    pub splits: cells::Splits,
    /// The centre of all the points, and the float32 codes of the cells' centres relative to it.
    pub origin: Cell,
    pub centres: Lines,
    /// One for each block.
    pub terms: Vec<Terms>,
    pub codes: Codes,
    /// The ascending rows of each point that is repeated very often. They are in no block.
    pub copies: Vec<Vec<u32>>,
    /// The rows that float32 cannot hold, or that have no direction. Every query measures them.
    pub uncoded: Vec<u32>,
    /// The largest rounding error of an embedded point.
    pub error: f64,
}

/// What is fixed for all the codes of a screen.
#[derive(Clone, Copy)]
pub struct Coding {
    pub level: Level,
    /// The number of coordinates of an embedded point.
    pub dim: usize,
    /// A power of two. Coordinates are multiplied by it, so that float32 holds their squares.
    pub unit: f64,
    /// Whether coordinates are mixed before they are rounded, to spread out the large ones.
    pub rotates: bool,
    /// Whether the stored points are bytes that serve as their own codes.
    pub own_bytes: bool,
    pub tier: Tier,
    pub kernel: ByteKernel,
}

/// Where the codes of a block come from.
pub enum Codes {
    Stored(Lines),
    /// The points are bytes, so a search only has to put them side by side.
    InRows,
    /// A search makes them, since they would double the memory of points that are bytes.
    OnDemand,
}

impl Coding {
    /// The norm in which cells are measured.
    pub fn norm(&self) -> Norm {
        self.tier.norm()
    }

    /// See [`bound::rounding`].
    #[inline(always)]
    pub fn rounding(&self) -> f32 {
        bound::rounding(self.dim)
    }

    #[inline(always)]
    pub fn layout(&self, tier: Tier) -> Layout {
        match tier {
            Tier::Floats(_) => Layout::in_one_run(self.dim),
            Tier::Chebyshev => Layout::in_one_run(self.kernel.layout.words),
            Tier::Euclidean | Tier::InnerProduct | Tier::Manhattan => self.kernel.layout,
        }
    }

    #[inline(always)]
    pub fn lines_per_block(&self, tier: Tier) -> usize {
        self.layout(tier).words * BLOCK / STRIP
    }
}

impl Screen {
    /// The codes of a block, if they are stored.
    #[inline(always)]
    pub fn stored_block(&self, block: usize) -> Option<&[Line]> {
        let Codes::Stored(lines) = &self.codes else { return None };
        let len = self.coding.lines_per_block(self.coding.tier);
        Some(&lines[block * len..][..len])
    }

    pub fn bytes(&self) -> usize {
        let codes = match &self.codes {
            Codes::Stored(lines) => size_of_val(&**lines),
            Codes::InRows | Codes::OnDemand => 0,
        };
        let cells = self.cells.len() * size_of_val(&*self.origin.centre);
        let copies: usize = self.copies.iter().map(|rows| size_of_val(&**rows)).sum();
        let lists = copies + size_of_val(&*self.uncoded);
        codes + size_of_val(&*self.terms) + cells + self.splits.bytes() + lists
    }
}

/// The power of two that brings coordinates of about this size near 1.
pub fn unit_for(size: f64) -> f64 {
    let size = if size.is_normal() { size.clamp(1e-140, 1e150) } else { 1.0 };
    libm::scalbn(1.0, -libm::ilogb(size))
}

/// The values as unsigned bytes, and what to XOR a word of them with to keep their order.
fn as_bytes(values: Scalars<'_>) -> Option<(&[u8], i32)> {
    match values {
        Scalars::U8(bytes) => Some((bytes, 0)),
        Scalars::I8(bytes) => {
            Some((zerocopy::IntoBytes::as_bytes(bytes), crate::base::simd::bytes::SIGN_BITS))
        }
        Scalars::F64(_) | Scalars::F32(_) | Scalars::F16(_) | Scalars::Bf16(_) => None,
    }
}
