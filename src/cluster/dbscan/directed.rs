//! DBSCAN on distances that the caller has computed.
//!
//! Those need not be symmetric: a graph of the k nearest is not. So clusters grow as they do in
//! the original algorithm, from each core point in turn, along the rows of the matrix.

use super::{DbscanLabels, DbscanOptions};
use crate::Result;
use crate::base::memory;
use crate::base::pool::Run;
use crate::cluster::{DistanceMatrix, NOISE};

pub fn dbscan_of_rows(
    matrix: &DistanceMatrix,
    options: DbscanOptions,
    run: &Run,
) -> Result<DbscanLabels> {
    let is_core = find_cores(matrix, options, run)?;
    let mut labels = memory::collect(matrix.len(), (0..matrix.len()).map(|_| NOISE))?;
    // A point is labelled as it is pushed, so it is pushed once at most.
    let mut stack = Vec::new();
    memory::reserve(&mut stack, matrix.len())?;
    let mut label = 0;
    let mut expanded = 0;
    for seed in 0..matrix.len() {
        if is_core[seed] == 0 || labels[seed] != NOISE {
            continue;
        }
        labels[seed] = label;
        stack.push(seed);
        while let Some(core) = stack.pop() {
            matrix.for_each_in_row(core, |column, distance| {
                if distance <= options.eps && labels[column] == NOISE {
                    labels[column] = label;
                    if is_core[column] != 0 {
                        stack.push(column);
                    }
                }
            });
            expanded += 1;
            if expanded % matrix.rows_per_task() == 0 {
                run.check()?;
            }
        }
        label += 1;
    }
    Ok(DbscanLabels { labels, is_core })
}

fn find_cores(matrix: &DistanceMatrix, options: DbscanOptions, run: &Run) -> Result<Vec<u8>> {
    let threshold = options.threshold(matrix.len())?;
    let mut is_core = memory::zeroed(matrix.len())?;
    let step = matrix.rows_per_task();
    run.plan(matrix.len());
    run.for_each(is_core.chunks_mut(step).enumerate(), |(task, flags)| {
        for (row, flag) in (task * step..).zip(&mut *flags) {
            let mut sum = 0;
            let mut has_diagonal = false;
            matrix.for_each_in_row(row, |column, distance| {
                has_diagonal |= column == row;
                if distance <= options.eps {
                    sum += threshold.weight(column as u32);
                }
            });
            // A sparse matrix may leave out that a point is its own neighbour.
            if !has_diagonal {
                sum += threshold.weight(row as u32);
            }
            *flag = threshold.is_met(sum).into();
        }
        run.advance(flags.len());
        Ok(())
    })?;
    Ok(is_core)
}
