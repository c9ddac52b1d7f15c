//! Loads any bytes as an index file with a right size and checksum, then uses what it gets.
#![no_main]

#[path = "../../tests/rust/forged/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| exercise::load_and_use(bytes.to_vec()));
