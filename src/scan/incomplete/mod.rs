//! The scan for rows with missing values: `nan_euclidean` and Gower's distance.
//!
//! Both are a mean of gaps over the columns that two rows share. No norm bounds that, so neither
//! the trees nor the dense screen can serve. But the mean over a group of rows has a lower bound:
//! the gaps to the group's box, in the columns that none of its rows lacks, divided by the most
//! weight that a row can share with the query. So this is a hierarchy of boxes, like a packed
//! R-tree (Leutenegger, Lopez and Edgington, 1997), whose order keeps the rows that lack a column
//! together. In few columns it prunes. In many it is a plain screen in float32.
//!
//! | Module | Job |
//! |---|---|
//! | `code` | Rows in float32, and the allowance for that rounding |
//! | `order`, `boxes` | Which rows share a leaf, and the leaves and their boxes |
//! | `bound` | The kernels: a query against the rows of a leaf, or against sixteen boxes |
//! | `search`, `walk`, `refine` | Tiles of queries, their walk, and measuring the rows that pass |

mod bound;
mod boxes;
mod code;
mod order;
mod refine;
mod search;
#[cfg(test)]
mod tests;
mod walk;

pub use boxes::BoxTree;
pub use search::{Search, Segment};

/// The number of boxes that are tested at once, and so of the children of a node.
const FAN_OUT: usize = 16;
/// The most rows in a leaf, which are two vectors.
const LEAF: usize = 2 * FAN_OUT;
