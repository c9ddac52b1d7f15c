//! Every threshold and cost model, with its unit and its reason.
//!
//! None of them can change an answer, only the time and the memory that it takes.

pub mod auto;
pub mod bits;
pub mod calls;
pub mod cluster;
pub mod index;
pub mod metric;
pub mod scan;
pub mod sparse;
pub mod tree;
