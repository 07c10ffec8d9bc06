//! The Savitzky-Golay filter, with the edges of SciPy's `mode="interp"`.

use crate::taps::{Tap, weighted_sum};
use pipe_api::SettingError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_ORDER: usize = 20;

/// Replaces each sample by the value of a polynomial fitted to the samples around it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Savgol {
    /// How many samples each polynomial is fitted to; odd.
    window: usize,
    /// The polynomial's degree.
    order: usize,
}

impl Savgol {
    /// `at` is the path of these settings, and `length` that of a signal, if it is known.
    pub fn check(&self, at: &str, length: Option<usize>) -> Result<(), SettingError> {
        let Self { window, order } = *self;
        let (at_window, at_order) = (format!("{at}.window"), format!("{at}.order"));
        let message = format!("a window of {window} has no middle sample; make it odd");
        SettingError::unless(window % 2 == 1, &at_window, message)?;
        let message = format!("the order must be below the window of {window}");
        SettingError::unless(order < window, &at_order, message)?;
        let message = format!("the order can be at most {MAX_ORDER}");
        SettingError::unless(order <= MAX_ORDER, &at_order, message)?;
        let Some(length) = length else { return Ok(()) };
        let message = format!("{window} is more than a signal's {length} samples");
        SettingError::unless(window <= length, &at_window, message)
    }

    pub fn filter(&self) -> Filter {
        // Each polynomial is x times the last, less its part along the others. Starting from the
        // powers of x instead would lose all precision at high orders.
        let middle = self.window / 2;
        let mut basis = vec![vec![(self.window as f64).sqrt().recip(); self.window]];
        for degree in 0..self.order {
            let times_x = |(at, value): (usize, &f64)| (at as f64 - middle as f64) * value;
            let mut next: Vec<f64> = basis[degree].iter().enumerate().map(times_x).collect();
            for earlier in &basis {
                let part = dot(&next, earlier);
                add(&mut next, -part, earlier);
            }
            let norm = dot(&next, &next).sqrt();
            basis.push(next.iter().map(|value| value / norm).collect());
        }
        let mut weights = vec![0.0; self.window];
        basis.iter().for_each(|polynomial| add(&mut weights, polynomial[middle], polynomial));
        let taps = weights.into_iter().enumerate().map(|(offset, weight)| Tap { offset, weight });
        Filter { basis, taps: taps.collect() }
    }
}

pub(super) struct Filter {
    /// Polynomials of rising degree that are orthonormal over the window.
    basis: Vec<Vec<f64>>,
    /// The weights of a window's samples in the fit's value at its middle.
    taps: Vec<Tap>,
}

impl Filter {
    /// Within half a window of an end, the samples follow the fit to the window at that end.
    pub fn apply(&self, source: &[f64]) -> Vec<f64> {
        let (length, window) = (source.len(), self.taps.len());
        let half = window / 2;
        let mut samples = vec![0.0; length];
        weighted_sum(&mut samples[half..length - half], &self.taps, source);
        samples[..half].copy_from_slice(&self.fit(&source[..window])[..half]);
        samples[length - half..].copy_from_slice(&self.fit(&source[length - window..])[half + 1..]);
        samples
    }

    fn fit(&self, window: &[f64]) -> Vec<f64> {
        let mut fit = vec![0.0; window.len()];
        self.basis.iter().for_each(|polynomial| add(&mut fit, dot(window, polynomial), polynomial));
        fit
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn a_polynomial_of_the_order_passes_unchanged() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..200 {
            let window = 2 * rng.random_range(0..30usize) + 1;
            let order = rng.random_range(0..window.min(MAX_ORDER + 1));
            let length = window + rng.random_range(0..20usize);
            let terms: Vec<f64> = (0..=order).map(|_| rng.random_range(-1.0..1.0)).collect();
            let value = |x: f64| terms.iter().fold(0.0, |sum, term| sum * x + term);
            let given: Vec<f64> =
                (0..length).map(|at| value(2.0 * at as f64 / length as f64 - 1.0)).collect();
            let filtered = Savgol { window, order }.filter().apply(&given);
            let close = given.iter().zip(&filtered).all(|(a, b)| (a - b).abs() < 1e-9);
            assert!(close, "window {window}, order {order}, length {length}");
        }
    }
}
