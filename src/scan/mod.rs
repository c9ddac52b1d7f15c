//! Scans, which look at every point, and so serve data that no tree can prune.
//!
//! | Module | Job |
//! |---|---|
//! | `dense` | The scan of dense points, by filter and refine |
//! | `screen` | Its filter: codes of one byte a coordinate, and their bounds |
//! | `density` | Kernel densities in many columns, where every point counts |
//! | `incomplete` | Points with missing values, and Gower's distance |
//! | `bits` | Points of one bit a column |
//! | `sparse` | The scan of sparse points, through an inverted index |
//! | `matrix` | Distances that the caller has computed |

pub mod bits;
pub mod dense;
pub mod density;
pub mod incomplete;
pub mod matrix;
mod screen;
pub mod sparse;
