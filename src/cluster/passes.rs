//! Passes over arrays that have an entry for each point.

use crate::Result;
use crate::base::memory;
use crate::base::pool::{Run, ranges};
use crate::tuning::cluster::POINTS_PER_TASK;

/// Calls `change` with the place and the value of each entry.
pub fn update<T: Send>(
    values: &mut [T],
    run: &Run,
    change: impl Fn(usize, &mut T) + Sync,
) -> Result<()> {
    run.for_each(values.chunks_mut(POINTS_PER_TASK).enumerate(), |(task, values)| {
        for (offset, value) in values.iter_mut().enumerate() {
            change(task * POINTS_PER_TASK + offset, value);
        }
        Ok(())
    })
}

/// Calls `visit` with each of `0..len`.
pub fn visit(len: usize, run: &Run, visit: impl Fn(usize) + Sync) -> Result<()> {
    run.for_each(ranges(len, POINTS_PER_TASK), |points| {
        for point in points {
            visit(point);
        }
        Ok(())
    })
}

/// The places of the entries that pass a test, in order.
pub fn select<T: Send>(
    values: &mut [T],
    run: &Run,
    passes: impl Fn(usize, &mut T) -> bool + Sync,
) -> Result<Vec<u32>> {
    let parts = run.map(values.chunks_mut(POINTS_PER_TASK).enumerate(), |(task, values)| {
        let mut places = Vec::new();
        for (offset, value) in values.iter_mut().enumerate() {
            let place = task * POINTS_PER_TASK + offset;
            if passes(place, value) {
                memory::reserve(&mut places, 1)?;
                places.push(place as u32);
            }
        }
        Ok(places)
    })?;
    memory::collect(parts.iter().map(Vec::len).sum(), parts.into_iter().flatten())
}

/// Lets a serial loop over the points hear Ctrl-C. Call it with the number of each step.
#[inline]
pub fn heed_stop(step: usize, run: &Run) -> Result<()> {
    if step.is_multiple_of(POINTS_PER_TASK) { run.check() } else { Ok(()) }
}

/// The group that has the most of `points`, if there are any. Each group is under `groups`.
pub fn commonest_group(points: &[u32], group_of: &[u32], groups: usize) -> Result<Option<u32>> {
    let mut counts = memory::zeroed::<u32>(groups)?;
    let mut commonest = None;
    let mut most = 0;
    for &point in points {
        let group = group_of[point as usize];
        counts[group as usize] += 1;
        if counts[group as usize] > most {
            most = counts[group as usize];
            commonest = Some(group);
        }
    }
    Ok(commonest)
}
