//! What every other module stands on: errors, memory, arrays of points, threads and vectors.

pub mod error;
pub mod headroom;
pub mod memory;
pub mod points;
pub mod pool;
#[cfg(test)]
pub mod samples;
pub mod simd;
