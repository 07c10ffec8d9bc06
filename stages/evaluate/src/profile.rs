//! A few numbers that describe one signal wherever it lies in time: its size, its length and its
//! frequencies.

use crate::sets::map_chunks;
use pipe_api::{Interrupted, Job};
use pipe_fft::{Float, RealToComplex};
use pipe_vectors::sums::largest;
use std::sync::Arc;

/// The shares of the energy that mark a signal's start, middle and end, in time and in frequency.
const SHARES: [f64; 3] = [0.1, 0.5, 0.9];
/// The samples that are worked through between two reports of progress.
const CHUNK: usize = 1 << 22;

/// Weights that the search for a quantile passes over at once.
const STRIDE: usize = 32;

/// All of a silent signal's numbers are 0.
pub(crate) struct Profile {
    /// The largest magnitude.
    pub peak: f64,
    pub root_mean_square: f64,
    /// When 10%, 50% and 90% of the energy have passed, in samples.
    pub times: [f64; 3],
    /// Below which 10%, 50% and 90% of the power spectrum lie, in frequency bins.
    pub frequencies: [f64; 3],
    /// The frequency bin with the most power. Of equal ones it is the lowest.
    pub peak_frequency: usize,
}

/// Describes signals of one shape. An image is read line by line as one series, less its mean,
/// which would otherwise hold most of its energy.
pub(crate) struct Profiler {
    fft: Arc<dyn RealToComplex<f64>>,
    is_image: bool,
}

impl Profiler {
    pub fn new(shape: &[usize]) -> Self {
        Self { fft: Float::real_forward(shape.iter().product()), is_image: shape.len() > 1 }
    }

    pub fn describe(
        &self,
        job: &Job,
        rows: &[&[f32]],
        done: impl Fn(usize) -> Result<(), Interrupted>,
    ) -> Result<Vec<Profile>, Interrupted> {
        let size = self.fft.len();
        let describe = |at: usize| {
            let mut samples: Vec<f64> = rows[at].iter().copied().map(f64::from).collect();
            if self.is_image {
                let mean = samples.iter().sum::<f64>() / size as f64;
                samples.iter_mut().for_each(|sample| *sample -= mean);
            }
            Profile::of(samples, &*self.fft)
        };
        map_chunks(job, rows.len(), CHUNK.div_ceil(size), describe, done)
    }
}

impl Profile {
    fn of(samples: Vec<f64>, fft: &dyn RealToComplex<f64>) -> Self {
        let energy: Vec<f64> = samples.iter().map(|sample| sample * sample).collect();
        let power = power_spectrum(samples, fft);
        let highest = largest(&power, |bin| bin);
        let (total, times) = quantiles(&energy);
        Self {
            peak: largest(&energy, |sample| sample).sqrt(),
            root_mean_square: (total / energy.len() as f64).sqrt(),
            times,
            frequencies: quantiles(&power).1,
            peak_frequency: power.iter().position(|&bin| bin == highest).unwrap_or(0),
        }
    }
}

/// The squared magnitude of each bin from 0 Hz to the Nyquist frequency, with no window.
pub(crate) fn power_spectrum(mut samples: Vec<f64>, fft: &dyn RealToComplex<f64>) -> Vec<f64> {
    let mut spectrum = fft.make_output_vec();
    fft.process(&mut samples, &mut spectrum).expect("the lengths fit");
    spectrum.iter().map(|bin| bin.norm_sqr()).collect()
}

/// The total of `weights`, and where their running sum reaches each of the [`SHARES`] of it.
/// Weight i is spread evenly from i to i + 1.
fn quantiles(weights: &[f64]) -> (f64, [f64; 3]) {
    let sums: Vec<f64> = weights.chunks(STRIDE).map(|part| part.iter().sum()).collect();
    let total: f64 = sums.iter().sum();
    let places = SHARES.map(|share| {
        let (mut missing, mut start) = (share * total, 0);
        for &sum in &sums {
            if sum >= missing {
                break;
            }
            (missing, start) = (missing - sum, start + STRIDE);
        }
        // Rounding may leave a trace missing after the last weight of this part.
        let mut end = 0.0;
        for (at, &weight) in weights.iter().enumerate().skip(start).take(STRIDE) {
            if weight > 0.0 {
                if weight >= missing {
                    return at as f64 + missing / weight;
                }
                (missing, end) = (missing - weight, at as f64 + 1.0);
            }
        }
        end
    });
    (total, places)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn each_quantile_has_its_share_of_the_weight_below_it() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for length in 1..200 {
            let weight = |_| f64::from(rng.random_range(-9..4).max(0)) / 10.0;
            let weights = Vec::from_iter((0..length).map(weight));
            let (total, places) = quantiles(&weights);
            for (share, place) in SHARES.into_iter().zip(places) {
                let parts = (0..)
                    .zip(&weights)
                    .map(|(at, it)| it * (place - f64::from(at)).clamp(0.0, 1.0));
                assert!((parts.sum::<f64>() - share * total).abs() < 1e-12, "{weights:?}");
            }
        }
    }
}
