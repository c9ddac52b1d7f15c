//! Screens: cheap, proven lower bounds on the distance from a query to every point of a scan.
//!
//! A point `x` is replaced by a code that stands for a nearby point `x'`, and its error
//! `e_x >= |x - x'|` is kept. A query is coded likewise. By the triangle inequality,
//!
//! ```text
//! |q - x| >= |q' - x'| - e_q - e_x
//! ```
//!
//! and `|q' - x'|` takes only byte or float32 arithmetic. Points whose bound is over the limit are
//! dropped, and the reference distance decides among the rest.
//!
//! Codes are relative to the centre of a [`Cell`], so that neither an offset nor the gaps between
//! clusters use up their precision.

mod cells;
mod code;
mod kernel;

pub use cells::{Cell, Cells, Reader, nearest_cell};
pub use code::{BLOCK, Blocks, Coder, Probe, Tier};
pub use kernel::{Bar, Block, Probes, screen};
