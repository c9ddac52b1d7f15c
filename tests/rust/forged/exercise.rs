//! Loading any bytes as a file, and putting what comes of them to every use.
//!
//! Errors and wrong answers are allowed. A panic, a hang or a stray read is not.

use knnrs::{
    DbscanOptions, Index, Kernel, Listing, Outline, PerQuery, Points, Reachability, Request, Run,
    Smoothing, format,
};

/// Gives `file` the right size and checksum first, as a forger would.
pub fn load_and_use(mut file: Vec<u8>) {
    const HEADER_SIZE: usize = 24;
    let size = file.len();
    if size < HEADER_SIZE + 4 {
        return;
    }
    file[16..HEADER_SIZE].copy_from_slice(&(size as u64).to_le_bytes());
    let checksum = crc32fast::hash(&file[..size - 4]);
    file[size - 4..].copy_from_slice(&checksum.to_le_bytes());

    let run = Run::new(1);
    let Ok(format::Contents { index: Some(index), .. }) = format::from_bytes(file, None, &run)
    else {
        return;
    };
    // A sparse index may have too many columns for dense queries. These are then refused.
    let columns = index.columns().min(knnrs::MOST_COLUMNS);
    let count = if columns < 1000 { 9 } else { 1 };
    let step = if index.metric().is_packed() { 1.0 } else { 0.2 };
    let values: Vec<f64> = (0..count * columns).map(|at| (at % 7) as f64 * step).collect();
    let queries = Points::new(&values, columns);
    search(&index, queries, &run);
    summarise(&index, queries, &run);
    _ = index.with(queries, None, &run);
    _ = index.without(&index.ids().step_by(2).collect::<Vec<_>>(), &run);
    if let Ok(outline) = Outline::new(&index, &run) {
        for place in 0..outline.len() {
            assert_eq!(outline.node(place).len, outline.ids(place).count());
        }
        _ = outline.trace(Points::new(&values[..columns], columns), 1, &run);
    }
}

fn search(index: &Index, queries: Points, run: &Run) {
    let ids = index.next_id().min(1 << 16);
    let mask: Vec<u8> = (0..ids).map(|id| u8::from(id % 3 > 0)).collect();
    let groups: Vec<i64> = (0..ids).map(|id| id / 8).collect();
    let filtered = Request { points: None, mask: Some(&mask), groups: Some((&groups, None)) };
    let radius = PerQuery::Same(0.7);
    for request in [Request::of(queries), Request::default(), filtered] {
        for k in [1, 3, 40] {
            _ = index.nearest(request, k, PerQuery::UNBOUNDED, run);
        }
        _ = index.count(request, radius, run);
        _ = index.within(request, radius, Listing::default(), run);
        _ = index.within(request, radius, Listing { with_distances: true, sorted: true }, run);
    }
}

fn summarise(index: &Index, queries: Points, run: &Run) {
    let smoothing = Smoothing { kernel: Kernel::Gaussian, bandwidth: 0.3, atol: 0.0, rtol: 1e-8 };
    _ = index.pairs(0.3, run);
    _ = index.histogram(queries, &[0.2, 1.0], [None; 2], run);
    _ = index.log_density(queries, smoothing, run);
    _ = index.dbscan(DbscanOptions { eps: 0.3, min_samples: 3, weights: None }, run);
    _ = index.spanning_tree(Reachability { min_samples: 2, alpha: 1.0 }, run);
}
