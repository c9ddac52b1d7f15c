//! x
#![allow(dead_code, unused_imports)]
mod balltree;
mod brute;
mod collect;
mod error;
mod kdtree;
mod memory;
mod metric;
mod points;
mod pool;
mod scan;
mod screen;
mod simd;
mod tree;
pub use error::{Error, Result};
pub(crate) fn knob(_: usize, d: usize) -> usize { d }
