//! Wavelet thresholding that does not depend on where the signal starts.

use crate::{
    samples::median,
    taps::{Tap, weighted_sum},
};
use pipe_api::SettingError;
use pipe_vectors::{sums::energy, vectorised};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::f64::consts::FRAC_1_SQRT_2;

/// The low-pass filter of Daubechies' least asymmetric wavelet with four vanishing moments.
const SYM4: [f64; 8] = [
    -0.075_765_714_789_273_33,
    -0.029_635_527_645_998_51,
    0.497_618_667_632_015_45,
    0.803_738_751_805_916_1,
    0.297_857_795_605_277_36,
    -0.099_219_543_576_847_22,
    -0.012_603_967_262_037_833,
    0.032_223_100_604_042_7,
];
/// The median magnitude of a standard normal variable.
const MEDIAN: f64 = 0.674_489_750_196_081_7;
/// By default the coarsest level has so many independent coefficients to tell its noise from.
const COARSEST: usize = 64;
const SHORTEST: usize = 16;
/// Each end of a signal is its length over this.
const END: usize = 16;
/// A scale whose variance is this many times below the noisiest one's has been filtered.
const EMPTIED: f64 = 4.0;
/// The transients of `bandpass` on Gaussian noise reach an SNR of 10. This lowers that to 2.
const TRANSIENT: f64 = 25.0;

/// What thresholding found in one wavelet scale.
struct Scale {
    /// Of the white noise that would give the scale's noise.
    variance: f64,
    /// The energy kept away from the signal's ends, and near them.
    inner: f64,
    at_ends: f64,
}

/// Gives the norm of what the scales kept, in units of their noise. Noise that was filtered
/// before has false peaks of two kinds, which count for less.
fn recovered_snr(scales: &[Scale]) -> f64 {
    let noisiest = scales.iter().map(|it| it.variance).fold(0.0, f64::max);
    let is_emptied = |it: &Scale| EMPTIED * it.variance < noisiest;
    let is_filtered = scales.iter().any(is_emptied);
    let over = |energy: f64, variance: f64| if energy > 0.0 { energy / variance } else { 0.0 };
    let squared = |it: &Scale| {
        // What a filter leaves of a scale is a narrow band, whose chance peaks last longer.
        let inner = if is_emptied(it) { EMPTIED * it.variance } else { it.variance };
        // At the ends are the filter's transients, and the jump from the last sample to the first.
        let at_ends = if is_filtered { TRANSIENT * noisiest } else { it.variance };
        over(it.inner, inner) + over(it.at_ends, at_ends)
    };
    scales.iter().map(squared).sum::<f64>().sqrt()
}

/// Keeps what stands out of each wavelet scale's noise. Most of a signal must be noise alone.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Denoise {
    /// In standard deviations of the noise.
    threshold: f64,
    /// The number of scales. By default as many as halve the length to 64, and at least 1.
    levels: Option<u32>,
    /// A signal whose recovered signal-to-noise ratio is lower is dropped.
    pub min_snr: f64,
}

impl Default for Denoise {
    fn default() -> Self {
        // At this threshold, 8,192 samples of Gaussian noise recover an SNR of about 1.2, and of 2.7
        // once in a thousand. The rest is a margin for the heavier tails of a detector's noise.
        Self { threshold: 3.5, levels: None, min_snr: 4.0 }
    }
}

impl Denoise {
    pub fn check(&self, at: &str, length: Option<usize>) -> Result<(), SettingError> {
        SettingError::unless(
            self.threshold >= 0.0,
            &format!("{at}.threshold"),
            "must be 0 or more",
        )?;
        SettingError::unless(self.min_snr >= 0.0, &format!("{at}.min_snr"), "must be 0 or more")?;
        let length = length.unwrap_or(usize::MAX);
        let message = format!("it needs signals of at least {SHORTEST} samples");
        SettingError::unless(length >= SHORTEST, at, message)?;
        let most = length.ilog2() - 2;
        let fits = self.levels.is_none_or(|levels| (1..=most).contains(&levels));
        SettingError::unless(fits, &format!("{at}.levels"), format!("expected 1 to {most}"))
    }

    /// The stationary transform with periodic ends, which is a tight frame at any length: its
    /// transpose inverts it. Gives the recovered SNR: the norm of what is kept, with each scale
    /// measured against its own noise.
    pub fn apply(&self, samples: &mut [f64]) -> f64 {
        let length = samples.len();
        let levels = self.levels.unwrap_or((length / COARSEST).max(2).ilog2());
        let low = SYM4.map(|tap| tap * FRAC_1_SQRT_2);
        let high: [f64; 8] = std::array::from_fn(|at| low[7 - at] * [1.0, -1.0][at % 2]);
        // The filters of a level have their taps 2^level samples apart.
        let reach = |level: u32| (SYM4.len() - 1) << level;
        let (mut details, mut scales, mut source) = (Vec::new(), Vec::new(), Vec::new());
        for level in 0..levels {
            source.clear();
            extend_periodically(&mut source, samples, length - reach(level) % length, reach(level));
            let looking_back = |weights: [f64; 8]| taps(weights, |at| reach(level) - (at << level));
            let mut detail = vec![0.0; length];
            weighted_sum(&mut detail, &looking_back(high), &source);
            weighted_sum(samples, &looking_back(low), &source);
            scales.push(self.shrink(&mut detail, level + 1));
            details.push(detail);
        }
        scales.push(self.shrink(samples, levels));
        for (level, detail) in (0..levels).zip(details).rev() {
            source.clear();
            extend_periodically(&mut source, samples, 0, reach(level));
            let of_detail = taps(high, |at| source.len() + (at << level));
            extend_periodically(&mut source, &detail, 0, reach(level));
            weighted_sum(samples, [taps(low, |at| at << level), of_detail].as_flattened(), &source);
        }
        recovered_snr(&scales)
    }

    /// The non-negative garrote, which unlike soft thresholding leaves loud coefficients whole.
    /// The scale's band was halved `halvings` times.
    fn shrink(&self, coefficients: &mut [f64], halvings: u32) -> Scale {
        let mut sizes: Vec<f64> = coefficients.iter().map(|value| value.abs()).collect();
        let noise = median(&mut sizes) / MEDIAN;
        let limit = self.threshold * noise;
        // Each halving of the band halves the variance that white noise leaves in it.
        let variance = noise * noise * f64::from(halvings).exp2();
        let values = &mut *coefficients;
        vectorised!(for value in values {
            *value = if value.abs() > limit { *value - limit * (limit / *value) } else { 0.0 };
        });
        // A coefficient depends on this many samples before it.
        let reach = (SYM4.len() - 1) * ((1 << halvings) - 1);
        let end = coefficients.len() / END;
        let (rest, at_end) = coefficients.split_at(coefficients.len() - end);
        let (at_start, inner) = rest.split_at(rest.len().min(end + reach));
        Scale { variance, inner: energy(inner), at_ends: energy(at_start) + energy(at_end) }
    }
}

fn taps(weights: [f64; 8], offset: impl Fn(usize) -> usize) -> [Tap; 8] {
    std::array::from_fn(|at| Tap { offset: offset(at), weight: weights[at] })
}

/// Appends the `period` from sample `first` on, round and round, for its length and `extra` samples.
fn extend_periodically(series: &mut Vec<f64>, period: &[f64], mut first: usize, extra: usize) {
    let end = series.len() + period.len() + extra;
    while series.len() < end {
        let part = &period[std::mem::take(&mut first)..];
        series.extend_from_slice(&part[..part.len().min(end - series.len())]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn without_a_threshold_any_signal_comes_back() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for length in [16, 17, 100, 938, 1025] {
            let signal: Vec<f64> = (0..length).map(|_| rng.random_range(-1.0..1.0)).collect();
            let mut copy = signal.clone();
            let levels = Some(usize::ilog2(length) - 2);
            Denoise { threshold: 0.0, levels, min_snr: 0.0 }.apply(&mut copy);
            assert!(signal.iter().zip(copy).all(|(a, b)| (a - b).abs() < 1e-10), "{length}");
        }
    }
}
