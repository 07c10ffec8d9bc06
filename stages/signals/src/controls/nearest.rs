//! Exact nearest neighbours within one set of signals, by Euclidean distance.
//!
//! A squared distance is summed stretch by stretch, starting where the signals vary most, and is
//! abandoned once it is too large to be among the nearest. Most pairs need only a stretch or two.

use pipe_api::{Interrupted, Job};
use pipe_format_signals::Signals;
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

/// The samples that are summed between two looks at the total.
const STRETCH: usize = 32;
/// Signals whose neighbours are sought in one pass over the set, which spares reading it for each.
const GROUP: usize = 16;
/// Groups between two reports of progress.
const CHUNK: usize = 16;

/// For each of `rows`, the rows of its `wanted` nearest other signals, nearest first. Of equally
/// near ones the earlier wins.
pub(super) fn neighbours(
    job: &Job,
    signals: &Signals,
    rows: &BTreeSet<usize>,
    wanted: usize,
) -> Result<BTreeMap<usize, Vec<usize>>, Interrupted> {
    let (rows, stretches) = (Vec::from_iter(rows.iter().copied()), stretches_by_variance(signals));
    let mut found = BTreeMap::new();
    for chunk in rows.chunks(CHUNK * GROUP) {
        let groups = chunk.par_chunks(GROUP);
        let lists: Vec<_> = job.parallel(|| {
            groups.flat_map_iter(|group| search(signals, &stretches, group, wanted)).collect()
        });
        found.extend(chunk.iter().copied().zip(lists));
        job.progress(found.len(), rows.len())?;
    }
    Ok(found)
}

/// Cuts the samples into stretches, and puts first those in which successive signals differ most.
fn stretches_by_variance(signals: &Signals) -> Vec<Range<usize>> {
    let size = signals.size();
    let stretches = (0..size).step_by(STRETCH).map(|start| start..size.min(start + STRETCH));
    let mut stretches: Vec<_> = stretches.map(|stretch| (0.0, stretch)).collect();
    for (a, b) in signals.rows().zip(signals.rows().skip(1)) {
        for (variance, stretch) in &mut stretches {
            *variance += squared_distance(&a[stretch.clone()], &b[stretch.clone()]);
        }
    }
    stretches.sort_by(|a, b| f64::total_cmp(&b.0, &a.0));
    stretches.into_iter().map(|(_, stretch)| stretch).collect()
}

fn search(
    signals: &Signals,
    stretches: &[Range<usize>],
    group: &[usize],
    wanted: usize,
) -> Vec<Vec<usize>> {
    let mut lists: Vec<Vec<(f64, usize)>> = vec![Vec::new(); group.len()];
    for (other, theirs) in signals.rows().enumerate() {
        for (&row, nearest) in group.iter().zip(&mut lists).filter(|(row, _)| **row != other) {
            let limit = nearest.get(wanted - 1).map_or(f64::INFINITY, |farthest| farthest.0);
            let ours = signals.row(row);
            let square = stretches.iter().try_fold(0.0, |sum, stretch| {
                let sum = sum + squared_distance(&ours[stretch.clone()], &theirs[stretch.clone()]);
                (sum < limit).then_some(sum)
            });
            if let Some(square) = square {
                nearest.insert(nearest.partition_point(|it| it.0 <= square), (square, other));
                nearest.truncate(wanted);
            }
        }
    }
    lists.iter().map(|nearest| nearest.iter().map(|it| it.1).collect()).collect()
}

/// In float64, since squares of strain are too small for float32. Four sums run side by side so
/// that the loop is vectorised.
fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    let square = |a: f32, b: f32| (f64::from(a) - f64::from(b)).powi(2);
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        (0..4).for_each(|at| sums[at] += square(a[at], b[at]));
    }
    let tail: f64 = a_tail.iter().zip(b_tail).map(|(&a, &b)| square(a, b)).sum();
    sums.iter().sum::<f64>() + tail
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn abandoning_distances_finds_what_summing_all_of_them_does() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for (size, scale) in [(3, 1.0), (75, 1e-25), (130, 1e30)] {
            let values = (0..40 * size).map(|_| scale * rng.random_range(-1.0..1.0)).collect();
            let signals = Signals { shape: vec![size], values };
            let rows: Vec<usize> = (0..40).collect();
            let found = search(&signals, &stretches_by_variance(&signals), &rows, 4);
            for (row, found) in found.iter().enumerate() {
                let distance = |other: usize| -> f64 {
                    let pairs = signals.row(row).iter().zip(signals.row(other));
                    pairs.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
                };
                let mut others = rows.clone();
                others.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
                assert_eq!(found, &others[1..5]);
            }
        }
    }
}
