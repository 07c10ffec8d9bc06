//! Quick lower bounds on the distances between signals.
//!
//! The sketch of a signal has only the samples in which the set varies, less their mean, and scaled
//! to at most 1. Two sketches are no farther apart than their signals, and |a − b|² is
//! |a|² + |b|² − 2 a·b, which a matrix product gives for many pairs at once. That is done in f32, so
//! each bound is lowered by the most that rounding can have raised it.

use pipe_format_signals::Signals;
use pipe_vectors::{
    products::Matrix,
    sums::{energy, peak},
    vectorised,
};

/// The share of the set's variance that is in the samples that are kept.
const KEPT_VARIANCE: f64 = 0.99;
/// Smaller values of a sketch become 0, since their products would be slow denormals.
const NEGLIGIBLE: f32 = 1e-15;

/// The signals that are candidates in one matrix product.
pub(super) const BLOCK: usize = 256;

pub(super) struct Sketch<'a> {
    signals: &'a Signals,
    /// The samples that are kept of each signal, with their means.
    kept: Vec<(usize, f64)>,
    /// The factor on them.
    scale: f64,
}

/// The sketches of some signals.
pub(super) struct Selection {
    values: Matrix,
    /// Each one's sum of squares, less its part of the allowance for rounding.
    squares: Vec<f32>,
}

impl<'a> Sketch<'a> {
    pub fn new(signals: &'a Signals) -> Self {
        let (means, variances) = means_and_variances(signals);
        let kept = most_varied(&variances).into_iter().map(|at| (at, means[at])).collect();
        // No sample is farther from its mean than this.
        let farthest = (signals.count() as f64 * peak(&variances)).sqrt();
        Self { signals, kept, scale: if farthest > 0.0 { farthest.recip() } else { 1.0 } }
    }

    pub fn select(&self, rows: &[usize]) -> Selection {
        let width = self.kept.len();
        // Rounding moves 2 a·b by about width · ε / 2 of |a|² + |b|² at most, and the few other
        // steps by under 8 ε of it. Zeroing moves each of the squared differences by under 9 times
        // `NEGLIGIBLE`. The allowances are about twice those.
        let relative = (width + 16) as f64 * f64::from(f32::EPSILON);
        let absolute = 9.0 * width as f64 * f64::from(NEGLIGIBLE);
        let (mut values, mut sketch) = (Matrix::new(rows.len(), width), vec![0.0; width]);
        let squares = Vec::from_iter(rows.iter().map(|&row| {
            let signal = self.signals.row(row);
            for (value, &(at, mean)) in sketch.iter_mut().zip(&self.kept) {
                let scaled = ((f64::from(signal[at]) - mean) * self.scale) as f32;
                *value = if scaled.abs() < NEGLIGIBLE { 0.0 } else { scaled };
            }
            values.push(&sketch);
            (energy(&sketch) * (1.0 - relative) - absolute) as f32
        }));
        Selection { values, squares }
    }

    /// The sketches of all signals, [`BLOCK`] at a time.
    pub fn blocks(&self) -> Vec<Selection> {
        let rows = Vec::from_iter(0..self.signals.count());
        rows.chunks(BLOCK).map(|rows| self.select(rows)).collect()
    }

    /// A pair whose squared distance is below `square` has a bound below this.
    pub fn limit(&self, square: f64) -> f32 {
        if square > 0.0 { ((square * self.scale * self.scale) as f32).next_up() } else { f32::MIN }
    }
}

impl Selection {
    /// A row for each of these signals, and in it a bound for each of the `others`.
    pub fn lower_bounds(&self, others: &Self) -> Vec<f32> {
        let mut bounds = self.values.products(&others.values);
        for (bounds, &our_square) in bounds.chunks_mut(others.squares.len()).zip(&self.squares) {
            vectorised!(for (bound, their_square) in bounds.iter_mut().zip(&others.squares) {
                *bound = our_square + their_square - 2.0 * *bound;
            });
        }
        bounds
    }
}

/// Of each sample, over the signals.
fn means_and_variances(signals: &Signals) -> (Vec<f64>, Vec<f64>) {
    let count = signals.count() as f64;
    let (mut means, mut variances) = (vec![0.0; signals.size()], vec![0.0; signals.size()]);
    for signal in signals.rows() {
        means.iter_mut().zip(signal).for_each(|(sum, &sample)| *sum += f64::from(sample));
    }
    means.iter_mut().for_each(|sum| *sum /= count);
    for signal in signals.rows() {
        for (sum, (&sample, mean)) in variances.iter_mut().zip(signal.iter().zip(&means)) {
            *sum += (f64::from(sample) - mean).powi(2);
        }
    }
    variances.iter_mut().for_each(|sum| *sum /= count);
    (means, variances)
}

/// The fewest samples that hold [`KEPT_VARIANCE`], in rising order. There is at least one.
fn most_varied(variances: &[f64]) -> Vec<usize> {
    let mut samples = Vec::from_iter(0..variances.len());
    samples.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    let mut lacking = KEPT_VARIANCE * variances.iter().sum::<f64>();
    let last = samples.iter().position(|&at| {
        lacking -= variances[at];
        lacking <= 0.0
    });
    samples.truncate(last.map_or(samples.len(), |last| last + 1));
    samples.sort_unstable();
    samples
}
