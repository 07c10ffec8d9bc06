//! Where the points start: at the signals' first two principal components, which keep the
//! large-scale layout, with a little jitter, which parts equal signals.

use super::Position;
use pipe_format_signals::Signals;
use pipe_vectors::{sums::sum_pairs, widest};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

/// The standard deviation of the starting positions.
const START: f32 = 1e-4;
const POWER_ITERATIONS: usize = 30;
/// Signals that one core sums at a time.
const PART: usize = 256;

/// `mean` is the mean signal. It uses rayon.
pub(super) fn positions(mut signals: Signals, mean: &[f32], rng: &mut ChaCha8Rng) -> Vec<Position> {
    signals.values.chunks_exact_mut(mean.len()).for_each(|row| add(row, -1.0, mean));
    let [xs, ys] = components(&signals, rng)
        .map(|direction| Vec::from_iter(signals.rows().map(|row| dot(row, &direction))));
    let spread = (dot(&xs, &xs) / xs.len() as f32).sqrt().max(f32::MIN_POSITIVE);
    let mut place = |value: f32| START * (value / spread + rng.random_range(-0.01..0.01));
    xs.into_iter().zip(ys).map(|(x, y)| [place(x), place(y)]).collect()
}

/// The two directions of most variance, by power iteration on both at once.
fn components(centred: &Signals, rng: &mut ChaCha8Rng) -> [Vec<f32>; 2] {
    let size = centred.size();
    let mut directions =
        [(); 2].map(|()| Vec::from_iter((0..size).map(|_| rng.random_range(-1.0..1.0))));
    for _ in 0..POWER_ITERATIONS {
        let parts = centred.values.par_chunks(PART * size).map(|part| {
            let mut sums = [vec![0.0; size], vec![0.0; size]];
            for row in part.chunks(size) {
                for (sum, direction) in sums.iter_mut().zip(&directions) {
                    add(sum, dot(row, direction), row);
                }
            }
            sums
        });
        let (mut first, mut second) = (vec![0.0; size], vec![0.0; size]);
        for part in parts.collect::<Vec<_>>() {
            add(&mut first, 1.0, &part[0]);
            add(&mut second, 1.0, &part[1]);
        }
        normalise(&mut first);
        let along = dot(&second, &first);
        add(&mut second, -along, &first);
        normalise(&mut second);
        directions = [first, second];
    }
    directions
}

fn normalise(direction: &mut [f32]) {
    let norm = dot(direction, direction).sqrt().max(1e-18);
    direction.iter_mut().for_each(|value| *value /= norm);
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

fn add(sum: &mut [f32], factor: f32, values: &[f32]) {
    widest(
        #[inline(always)]
        || sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value),
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;

    #[test]
    fn the_components_are_the_two_widest_axes() {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let width =
            |axis| [(3, 10.0), (37, 5.0)].iter().find(|it| it.0 == axis).map_or(1.0, |it| it.1);
        let values =
            (0..40 * 900).map(|at| width(at % 40) * rng.random_range(-1.0..1f32)).collect();
        let [first, second] = components(&Signals { shape: vec![40], values }, &mut rng);
        assert!(first[3].abs() > 0.99 && second[37].abs() > 0.99);
    }
}
