//! How an index maps to a manifest and arrays.
//!
//! Arrays have no headers. The writer and the reader go through them in the same order, and the
//! manifest gives their types and lengths.

mod manifest;
mod read;
mod version1;
mod write;

pub use read::read;
pub use write::write;
