//! Loads any bytes as an index file with a right size and checksum, then uses what it gets.
#![no_main]

use knnrs::{Index, Kernel, Listing, Outline, PerQuery, Request, Run, Smoothing, format};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut file, run) = (bytes.to_vec(), Run::new(1));
    let Some(checksum_at) = file.len().checked_sub(4).filter(|&end| end >= 24) else { return };
    file[16..24].copy_from_slice(&(bytes.len() as u64).to_le_bytes());
    let checksum = crc32fast::hash(&file[..checksum_at]);
    file[checksum_at..].copy_from_slice(&checksum.to_le_bytes());
    if let Ok(format::Contents { index: Some(index), .. }) = format::from_bytes(file, None, &run) {
        exercise(&index, &run);
    }
});

/// Errors are allowed. A panic, a hang or a stray read is not.
fn exercise(index: &Index, run: &Run) {
    let (dim, radius) = (index.metric().dim(), PerQuery::Same(0.7));
    let values: Vec<f64> =
        (0..dim * if dim < 1000 { 9 } else { 1 }).map(|at| (at % 7) as f64 / 5.0).collect();
    let queries = knnrs::Points::new(&values, dim);
    for request in [Request::of(queries), Request::default()] {
        for k in [1, 3, 40] {
            _ = index.nearest(request, k, PerQuery::UNBOUNDED, run);
        }
        _ = index.count(request, radius, run);
        _ = index.within(request, radius, Listing::default(), run);
        _ = index.within(request, radius, Listing { with_distances: true, sorted: true }, run);
    }
    _ = index.pairs(0.3, run);
    _ = index.histogram(queries, &[0.2, 1.0], [None; 2], run);
    _ = index.log_density(
        queries,
        Smoothing { kernel: Kernel::Gaussian, bandwidth: 0.3, atol: 0.0, rtol: 1e-8 },
        run,
    );
    _ = index.with(queries, None, run);
    _ = index.without(&index.ids().step_by(2).collect::<Vec<_>>(), run);
    if let Ok(outline) = Outline::new(index, run) {
        (0..outline.len())
            .for_each(|place| assert_eq!(outline.node(place).len, outline.ids(place).count()));
        _ = outline.trace(knnrs::Points::new(&values[..dim], dim), 1, run);
    }
}
