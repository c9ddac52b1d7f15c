//! Made-up numbers for tests.

/// A number from -1 to 1 that depends only on `seed`.
pub fn noise(seed: usize) -> f64 {
    let mixed = (0..3)
        .fold(seed as u64 + 1, |bits, _| (bits ^ bits >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    (mixed >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
}
