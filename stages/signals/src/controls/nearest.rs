//! Exact nearest neighbours within one set of signals, by Euclidean distance.
//!
//! A [`Sketch`] gives a lower bound on the distance of every pair, by one matrix product. Only the
//! few pairs that it cannot rule out are measured exactly.

use super::sketch::{BLOCK, Selection, Sketch};
use pipe_api::{Interrupted, Job};
use pipe_format_signals::Signals;
use pipe_vectors::{sums::squared_distance, vectorised};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Signals whose neighbours are sought in one pass over the set, which spares reading it for each.
const GROUP: usize = 256;
/// Bounds that are compared with the farthest neighbour at once.
const RUN: usize = 32;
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
    let (rows, sketch) = (Vec::from_iter(rows.iter().copied()), Sketch::new(signals));
    let (blocks, mut found) = (sketch.blocks(), BTreeMap::new());
    for chunk in rows.chunks(CHUNK * GROUP) {
        let groups = chunk.par_chunks(GROUP);
        let lists: Vec<_> = job.parallel(|| {
            groups.flat_map_iter(|group| search(signals, &sketch, &blocks, group, wanted)).collect()
        });
        found.extend(chunk.iter().copied().zip(lists));
        job.progress(found.len(), rows.len())?;
    }
    Ok(found)
}

fn search(
    signals: &Signals,
    sketch: &Sketch,
    blocks: &[Selection],
    group: &[usize],
    wanted: usize,
) -> Vec<Vec<usize>> {
    let mut lists = Vec::from_iter(group.iter().map(|&row| Nearest::new(row, wanted)));
    let selection = sketch.select(group);
    for (first, others) in (0..).step_by(BLOCK).zip(blocks) {
        let bounds = selection.lower_bounds(others);
        for (nearest, bounds) in lists.iter_mut().zip(bounds.chunks(bounds.len() / group.len())) {
            vectorised!(for (start, run) in (first..).step_by(RUN).zip(bounds.chunks(RUN)) {
                let limit = nearest.limit;
                // Without a way out, this loop is vectorised.
                if run.iter().fold(false, |any, &bound| any | (bound < limit)) {
                    nearest.consider(signals, sketch, start, run);
                }
            });
        }
    }
    lists.iter().map(|nearest| nearest.found.iter().map(|it| it.1).collect()).collect()
}

/// The neighbours of one signal, among those seen so far.
struct Nearest {
    row: usize,
    wanted: usize,
    /// Squared distances and rows, nearest first.
    found: Vec<(f64, usize)>,
    /// A signal whose lower bound is not below this is too far.
    limit: f32,
}

impl Nearest {
    fn new(row: usize, wanted: usize) -> Self {
        Self { row, wanted, found: Vec::new(), limit: f32::INFINITY }
    }

    /// Takes the lower bounds of the signals from row `first` on.
    fn consider(&mut self, signals: &Signals, sketch: &Sketch, first: usize, bounds: &[f32]) {
        for (other, &bound) in (first..).zip(bounds) {
            if bound < self.limit && other != self.row {
                let square = squared_distance(signals.row(self.row), signals.row(other));
                self.found.insert(self.found.partition_point(|it| it.0 <= square), (square, other));
                self.found.truncate(self.wanted);
                if let Some(farthest) = self.found.get(self.wanted - 1) {
                    self.limit = sketch.limit(farthest.0);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[track_caller]
    fn assert_exact(signals: &Signals) {
        let rows = Vec::from_iter((0..signals.count()).step_by(signals.count() / 20));
        let sketch = Sketch::new(signals);
        for (&row, found) in rows.iter().zip(search(signals, &sketch, &sketch.blocks(), &rows, 4)) {
            let distance = |other: usize| -> f64 {
                let pairs = signals.row(row).iter().zip(signals.row(other));
                pairs.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum()
            };
            let mut others = Vec::from_iter((0..signals.count()).filter(|&other| other != row));
            others.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
            assert_eq!(found, others[..4], "row {row}");
        }
    }

    fn noise(count: usize, size: usize, sample: impl Fn(usize, usize, f32) -> f32) -> Signals {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let values =
            (0..count * size).map(|at| sample(at / size, at % size, rng.random_range(-1.0..1.0)));
        Signals { shape: vec![size], values: values.collect() }
    }

    #[test]
    fn the_neighbours_are_exact_at_any_scale() {
        for (count, size, scale) in [(4 * BLOCK + 77, 3, 1.0), (40, 75, 1e-25), (40, 130, 3e38)] {
            assert_exact(&noise(count, size, |_, _, it| scale * it));
        }
    }

    #[test]
    fn the_neighbours_are_exact_where_the_sketch_cannot_tell_signals_apart() {
        // Two tight clusters; one loud signal; one loud sample; few distinct signals; only one.
        assert_exact(&noise(200, 50, |row, _, it| (row % 2) as f32 + 1e-4 * it));
        assert_exact(&noise(200, 50, |row, _, it| if row == 10 { 1e30 * it } else { it }));
        assert_exact(&noise(
            200,
            50,
            |row, at, it| if at == 7 { 1e3 * (row % 3) as f32 } else { it },
        ));
        assert_exact(&noise(200, 4, |_, _, it| it.round()));
        assert_exact(&noise(200, 4, |_, _, _| 2.0));
    }
}
