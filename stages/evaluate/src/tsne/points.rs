//! The signals as points in their own space: nearest neighbours and principal components.

use super::Position;
use pipe_format_signals::Signals;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// Points whose neighbours are sought together, in one pass over all others.
pub(super) const BLOCK: usize = 8;
const LANES: usize = 16;
/// The standard deviation of the starting positions.
const START: f32 = 1e-4;

pub(super) struct Points(Signals);

impl Points {
    /// Scales all signals by one factor, which t-SNE does not notice, and drops what is too small
    /// to matter. Then no square overflows, vanishes or is a slow denormal.
    pub fn new(mut signals: Signals) -> Self {
        let peak = signals.peak();
        for value in &mut signals.values {
            *value = if value.abs() > 1e-9 * peak { *value / peak } else { 0.0 };
        }
        Self(signals)
    }

    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// For each point of a block, its `wanted` nearest others and their squared distances.
    pub fn nearest(&self, block: usize, wanted: usize) -> Vec<Vec<(u32, f32)>> {
        let own = block * BLOCK..self.count().min((block + 1) * BLOCK);
        let mut lists = vec![Vec::with_capacity(self.count()); own.len()];
        for (other, row) in self.0.rows().enumerate() {
            for (point, list) in own.clone().zip(&mut lists).filter(|(point, _)| *point != other) {
                list.push((other as u32, sum(self.0.row(point), row, |a, b| (a - b) * (a - b))));
            }
        }
        let nearest = |mut list: Vec<(u32, f32)>| {
            list.select_nth_unstable_by_key(wanted - 1, |&(other, square)| {
                (square.to_bits(), other)
            });
            list[..wanted].to_vec()
        };
        lists.into_iter().map(nearest).collect()
    }

    /// The first two principal components, which keep the large-scale layout, and a little jitter,
    /// which parts equal signals.
    pub fn start(mut self, rng: &mut ChaCha8Rng) -> Vec<Position> {
        let (count, size) = (self.count(), self.0.size());
        let mean = self.combine(&vec![1.0 / count as f32; count]);
        self.0.values.chunks_exact_mut(size).for_each(|row| add(row, -1.0, &mean));
        let first = self.component(&vec![0.0; size], rng);
        let second = self.component(&first, rng);
        let (xs, ys) = (self.project(&first), self.project(&second));
        let spread = (dot(&xs, &xs) / count as f32).sqrt().max(f32::MIN_POSITIVE);
        let mut place = |value: f32| START * (value / spread + rng.random_range(-0.01..0.01));
        xs.into_iter().zip(ys).map(|(x, y)| [place(x), place(y)]).collect()
    }

    /// The direction of most variance at right angles to `other`, by power iteration.
    fn component(&self, other: &[f32], rng: &mut ChaCha8Rng) -> Vec<f32> {
        let mut direction: Vec<f32> = other.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
        for _ in 0..30 {
            direction = self.combine(&self.project(&direction));
            let along = dot(&direction, other);
            add(&mut direction, -along, other);
            let norm = dot(&direction, &direction).sqrt().max(1e-18);
            direction.iter_mut().for_each(|value| *value /= norm);
        }
        direction
    }

    fn project(&self, direction: &[f32]) -> Vec<f32> {
        self.0.rows().map(|row| dot(row, direction)).collect()
    }

    fn combine(&self, weights: &[f32]) -> Vec<f32> {
        let mut sum = vec![0.0; self.0.size()];
        self.0.rows().zip(weights).for_each(|(row, &weight)| add(&mut sum, weight, row));
        sum
    }
}

/// Σ term(a, b), in independent lanes so that it vectorises.
fn sum(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b))).sum()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum(a, b, |a, b| a * b)
}

fn add(sum: &mut [f32], factor: f32, values: &[f32]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
