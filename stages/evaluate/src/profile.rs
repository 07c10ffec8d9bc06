//! A few numbers that describe one signal wherever it lies in time: its size, its length and its
//! frequencies.

use crate::sets::map_chunks;
use pipe_api::{Interrupted, Job};
use pipe_fft::{Float, RealToComplex};

/// The shares of the energy that mark a signal's start, middle and end, in time and in frequency.
const SHARES: [f64; 3] = [0.1, 0.5, 0.9];
/// The samples that are worked through between two reports of progress.
const CHUNK: usize = 1 << 22;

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

impl Profile {
    /// Describes signals of one `shape`. An image is read line by line as one series, less its
    /// mean, which would otherwise hold most of its energy.
    pub fn of_each(
        job: &Job,
        rows: &[&[f32]],
        shape: &[usize],
        done: impl Fn(usize) -> Result<(), Interrupted>,
    ) -> Result<Vec<Self>, Interrupted> {
        let size: usize = shape.iter().product();
        let fft = Float::real_forward(size);
        let describe = |at: usize| {
            let mut samples: Vec<f64> = rows[at].iter().copied().map(f64::from).collect();
            if shape.len() > 1 {
                let mean = samples.iter().sum::<f64>() / size as f64;
                samples.iter_mut().for_each(|sample| *sample -= mean);
            }
            Self::of(samples, &*fft)
        };
        map_chunks(job, rows.len(), CHUNK.div_ceil(size), describe, done)
    }

    fn of(samples: Vec<f64>, fft: &dyn RealToComplex<f64>) -> Self {
        let energy: Vec<f64> = samples.iter().map(|sample| sample * sample).collect();
        let power = power_spectrum(samples, fft);
        let most = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let highest = most(&power);
        Self {
            peak: most(&energy).sqrt(),
            root_mean_square: (energy.iter().sum::<f64>() / energy.len() as f64).sqrt(),
            times: quantiles(&energy),
            frequencies: quantiles(&power),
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

/// Where the running sum of `weights` reaches each of the [`SHARES`] of their total. Weight i is
/// spread evenly from i to i + 1.
fn quantiles(weights: &[f64]) -> [f64; 3] {
    let total: f64 = weights.iter().sum();
    SHARES.map(|share| {
        let mut missing = share * total;
        for (at, &weight) in weights.iter().enumerate() {
            if weight > 0.0 && weight >= missing {
                return at as f64 + missing / weight;
            }
            missing -= weight;
        }
        0.0
    })
}
