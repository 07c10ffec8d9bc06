//! Polyphase resampling, with the filter of SciPy's `resample_poly`.

use crate::samples::MAX_LENGTH;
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

pub(crate) struct Filter {
    up: usize,
    down: usize,
    /// From the middle outwards, at `up` times the old rate.
    taps: Vec<f64>,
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

    pub fn filter(&self, old: f64) -> Filter {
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
        Filter { up, down, taps: taps.iter().map(|tap| tap * up as f64 / sum).collect() }
    }
}

/// By its series, which 30 terms exhaust for the arguments here.
fn bessel_i0(x: f64) -> f64 {
    (1..30).rev().fold(1.0, |sum, k| 1.0 + sum * (x / 2.0 / f64::from(k)).powi(2))
}

impl Filter {
    /// The first sample keeps its time. Beyond its ends a signal counts as zero.
    pub fn apply(&self, samples: &[f64]) -> Vec<f64> {
        let (Self { up, down, taps }, reach) = (self, self.taps.len() - 1);
        let output = |index: usize| {
            let at = index * down;
            let near =
                at.saturating_sub(reach).div_ceil(*up)..samples.len().min((at + reach) / up + 1);
            near.map(|input| samples[input] * taps[at.abs_diff(input * up)]).sum()
        };
        (0..(samples.len() * up).div_ceil(*down)).map(output).collect()
    }
}
