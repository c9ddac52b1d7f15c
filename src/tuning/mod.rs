//! Every threshold and cost model, with its unit and its reason.
//!
//! They change the time and the memory that an answer takes, but not which points are in it. Only
//! a density or a sum of weights can differ, by its rounding or within its tolerance.

pub mod auto;
pub mod bits;
pub mod calls;
pub mod cluster;
pub mod index;
pub mod metric;
pub mod scan;
pub mod sparse;
pub mod tree;
