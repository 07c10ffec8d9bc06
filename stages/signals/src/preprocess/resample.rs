//! Polyphase resampling, with the filter of SciPy's `resample_poly`.

use crate::{
    samples::MAX_LENGTH,
    taps::{SHORT_BLOCK, Tap, weighted_sum},
};
use pipe_api::SettingError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::f64::consts::PI;

/// The largest term of the ratio of the rates.
const MAX_TERM: usize = 100_000;
/// Zero crossings of the filter on each side.
const LOBES: usize = 10;
const KAISER_BETA: f64 = 5.0;

/// Changes the sample rate, and removes what the lower rate cannot hold.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Resample {
    /// The new rate, in hertz.
    pub rate: f64,
}

/// For signals of one length.
///
/// Outputs that are `up` apart have the same weights, on inputs that are `down` apart. So the input
/// is first dealt out to `down` rows, in which those inputs are neighbours.
pub(crate) struct Filter {
    up: usize,
    down: usize,
    new_length: usize,
    /// The zeros before the first sample.
    padding: usize,
    row_length: usize,
    /// For each of the first `up` outputs, its taps on those rows.
    phases: Vec<Vec<Tap>>,
}

impl Resample {
    /// The new rate over the old, in its lowest terms.
    fn ratio(&self, old: f64) -> Option<(usize, usize)> {
        (1..=MAX_TERM).find_map(|down| {
            let up = self.rate / old * down as f64;
            let fits = (up - up.round()).abs() < 1e-12 * up && up < MAX_TERM as f64 + 0.5;
            fits.then_some((up.round() as usize, down))
        })
    }

    /// Gives the new length, if it can be told. `at` is the setting that holds the new rate.
    pub fn check(
        &self,
        at: &str,
        length: Option<usize>,
        old: Option<f64>,
    ) -> Result<Option<usize>, SettingError> {
        SettingError::unless(self.rate > 0.0, at, "expected hertz, above 0")?;
        let Some(old) = old else { return Ok(None) };
        let message =
            format!("{} Hz over {old} Hz is no ratio of numbers up to {MAX_TERM}", self.rate);
        let (up, down) = self.ratio(old).ok_or_else(|| SettingError::new(at, message))?;
        let Some(length) = length.map(|length| (length * up).div_ceil(down)) else {
            return Ok(None);
        };
        let message = format!("a signal would have {length} samples; expected 2 to {MAX_LENGTH}");
        SettingError::unless((2..=MAX_LENGTH).contains(&length), at, message)?;
        Ok(Some(length))
    }

    /// For signals of `length` samples at the `old` rate.
    pub fn filter(&self, length: usize, old: f64) -> Filter {
        let (up, down) = self.ratio(old).expect("the ratio was checked");
        let period = up.max(down);
        let tap = |at: usize| {
            let (phase, edge) =
                (PI * at as f64 / period as f64, at as f64 / (LOBES * period) as f64);
            let sinc = if at == 0 { 1.0 } else { phase.sin() / phase };
            sinc * bessel_i0(KAISER_BETA * (1.0 - edge * edge).sqrt())
        };
        let taps: Vec<f64> = (0..=LOBES * period).map(tap).collect();
        let sum = 2.0 * taps.iter().sum::<f64>() - taps[0];
        let taps = Vec::from_iter(taps.iter().map(|tap| tap * up as f64 / sum));
        Filter::new(&taps, up, down, length)
    }
}

/// By its series, which 30 terms exhaust for the arguments here.
fn bessel_i0(x: f64) -> f64 {
    (1..30).rev().fold(1.0, |sum, k| 1.0 + sum * (x / 2.0 / f64::from(k)).powi(2))
}

impl Filter {
    /// The `weights` run from the filter's middle outwards, at `up` times the old rate.
    fn new(weights: &[f64], up: usize, down: usize, length: usize) -> Self {
        let (reach, new_length) = (weights.len() - 1, (length * up).div_ceil(down));
        let padding = reach / up;
        let row_length = (length + 2 * padding + 1).div_ceil(down);
        let phase = |output: usize| {
            // In steps of the filter, from the start of the padding.
            let middle = padding * up + output * down;
            let near = middle.saturating_sub(reach).div_ceil(up)..=(middle + reach) / up;
            let tap = |input: usize| Tap {
                offset: input % down * row_length + input / down,
                weight: weights[middle.abs_diff(input * up)],
            };
            near.map(tap).collect()
        };
        let phases = (0..up.min(new_length)).map(phase).collect();
        Self { up, down, new_length, padding, row_length, phases }
    }

    /// The first sample keeps its time. Beyond its ends a signal counts as zero.
    pub fn apply(&self, samples: &[f64]) -> Vec<f64> {
        let Self { up, down, new_length, padding, row_length, .. } = *self;
        // Each phase is computed in whole blocks, whose spare outputs read past a row's end.
        let mut phase = vec![0.0; new_length.div_ceil(up).next_multiple_of(SHORT_BLOCK)];
        let mut rows = vec![0.0; down * row_length + SHORT_BLOCK];
        for first in 0..down.min(samples.len()) {
            let start = (padding + first) % down * row_length + (padding + first) / down;
            let dealt = samples[first..].iter().step_by(down);
            rows[start..].iter_mut().zip(dealt).for_each(|(place, sample)| *place = *sample);
        }
        let mut output = vec![0.0; new_length];
        for (first, taps) in self.phases.iter().enumerate() {
            weighted_sum(&mut phase, taps, &rows);
            let places = output[first..].iter_mut().step_by(up);
            places.zip(&phase).for_each(|(place, sample)| *place = *sample);
        }
        output
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn the_phases_add_up_to_a_plain_convolution() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for _ in 0..2000 {
            let [up, down, length] = [12, 40, 150].map(|most: usize| rng.random_range(1..=most));
            let mut draw = |count| Vec::from_iter((0..count).map(|_| rng.random_range(-1.0..1.0)));
            let (weights, samples) = (draw(LOBES * up.max(down) + 1), draw(length));
            let plain = |output: usize| {
                let weight = |input: usize| weights.get((output * down).abs_diff(input * up));
                (0..length).filter_map(|input| Some(samples[input] * weight(input)?)).sum::<f64>()
            };
            let expected = Vec::from_iter((0..(length * up).div_ceil(down)).map(plain));
            let ours = Filter::new(&weights, up, down, length).apply(&samples);
            assert_eq!(ours, expected, "{length} samples times {up} / {down}");
        }
    }
}
