//! The `inject` stage: its settings, and what its two outputs share.

mod background;
mod columns;
mod estimates;
mod into_strain;
mod into_white_noise;
mod losses;
mod psd;
mod schedule;
mod shaping;
mod strain_file;

pub(crate) use {into_strain::TRUTH, strain_file::STRAIN};

use crate::{
    preprocess::resample::Resample, samples::check_sample_rate,
    simulate::distribution::Distribution,
};
use anyhow::Result;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use psd::PsdSetting;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use twox_hash::XxHash3_128;

/// Adds signals to real strain or to Gaussian noise, at a given signal-to-noise ratio.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inject {
    /// One long series, or each signal in noise of its own.
    #[serde(default)]
    output: Output,
    /// The optimal SNR of each injection.
    snr: Distribution,
    /// The share of each signal, half at each end, that a Tukey window fades.
    #[serde(default = "default_taper")]
    taper: f64,
    /// In hertz; by default that of the signals. Real strain keeps its own.
    sample_rate: Option<f64>,
    /// Draws the SNRs, the jitter and the noise.
    #[serde(default)]
    seed: u64,
    /// An HDF5 file of GWOSC, GWpy or PyCBC. Without it, the noise is Gaussian.
    strain: Option<PathBuf>,
    /// The noise's spectrum. By default it is estimated from `strain`, or else `aligo-design`.
    psd: Option<PsdSetting>,
    /// How the PSD is estimated from `strain`.
    #[serde(default)]
    welch: WelchSettings,
    /// Whitened signals are coloured by the PSD. `false` adds them as the strain that they are.
    #[serde(default = "default_whitened")]
    whitened: bool,
    /// The SNR counts from so many hertz up, and a coloured signal starts there.
    #[serde(default = "default_low_frequency")]
    low_frequency: f64,
    /// How many of the first signals are injected. By default all, or one for each of `times`.
    count: Option<usize>,
    /// Rising GPS times, one for each signal's middle sample.
    times: Option<Vec<f64>>,
    /// In place of `times`, the seconds between injections. By default they fill the data.
    spacing: Option<f64>,
    /// Moves each evenly spaced time by up to so many seconds, either way.
    #[serde(default)]
    jitter: f64,
    /// The seconds of Gaussian noise. By default what holds the injections.
    duration: Option<f64>,
    /// The GPS time at which Gaussian noise starts: 0.
    start: Option<f64>,
    /// The detector that Gaussian noise is named after: H1.
    detector: Option<Detector>,
}

fn default_taper() -> f64 {
    0.1
}

fn default_whitened() -> bool {
    true
}

fn default_low_frequency() -> f64 {
    10.0
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Output {
    /// `strain.hdf5`, and `truth.csv` with a row for each injection.
    #[default]
    Strain,
    /// A set of signals, each in its own stretch of white noise of variance 1.
    Signals,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
enum Detector {
    #[default]
    H1,
    L1,
    V1,
    K1,
    G1,
}

/// How the PSD around an injection is estimated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct WelchSettings {
    /// The seconds of strain that give the PSD, where there are so many.
    segment: f64,
    /// The seconds in each of the half-overlapping FFTs.
    fft: f64,
}

impl Default for WelchSettings {
    fn default() -> Self {
        Self { segment: 256.0, fft: 2.0 }
    }
}

impl Inject {
    /// The random numbers of one item, which are unrelated to those drawn for another `purpose`,
    /// and to those of other stages with the same seed.
    fn rng(&self, purpose: &[u8], index: usize) -> ChaCha8Rng {
        let seed = XxHash3_128::oneshot_with_seed(self.seed, purpose) as u64;
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(index as u64);
        rng
    }

    fn draw_snr(&self, row: usize) -> f64 {
        self.snr.draw(&mut self.rng(b"snr", row))
    }

    fn check_values(&self) -> Result<(), SettingError> {
        self.snr.check_positive("snr")?;
        self.sample_rate.map(check_sample_rate).transpose()?;
        let WelchSettings { segment, fft } = self.welch;
        let rises = |times: &[f64]| !times.is_empty() && times.is_sorted_by(|a, b| a < b);
        let rules = [
            ((0.0..=1.0).contains(&self.taper), "taper", "expected 0 to 1"),
            (fft > 0.0, "welch.fft", "must be above 0"),
            (segment >= 4.0 * fft, "welch.segment", "must be 4 times `fft` or more"),
            (self.low_frequency >= 0.0, "low_frequency", "must be 0 or more"),
            (self.count != Some(0), "count", "must be 1 or more"),
            (self.times.as_deref().is_none_or(rises), "times", "expected a list of rising times"),
            (self.spacing.is_none_or(|it| it > 0.0), "spacing", "must be above 0"),
            (self.jitter >= 0.0, "jitter", "must be 0 or more"),
            (self.duration.is_none_or(|it| it > 0.0), "duration", "must be above 0"),
        ];
        rules.into_iter().try_for_each(|(holds, at, why)| SettingError::unless(holds, at, why))
    }

    /// Refuses a setting that others leave without effect.
    fn check_combination(&self) -> Result<(), SettingError> {
        let refuse = |applies: bool, given: &[(&str, bool)], why: &str| {
            let first = given.iter().find(|(_, is_given)| applies && *is_given);
            first.map_or(Ok(()), |(name, _)| Err(SettingError::new(name, why)))
        };
        let welch = [("welch", self.welch != WelchSettings::default())];
        let of_noise = [
            ("duration", self.duration.is_some()),
            ("start", self.start.is_some()),
            ("detector", self.detector.is_some()),
        ];
        let of_spacing = [
            ("count", self.count.is_some()),
            ("spacing", self.spacing.is_some()),
            ("jitter", self.jitter != 0.0),
        ];
        let of_strain = [
            ("strain", self.strain.is_some()),
            ("psd", self.psd.is_some()),
            ("whitened", !self.whitened),
            ("low_frequency", self.low_frequency != default_low_frequency()),
            ("times", self.times.is_some()),
        ];
        refuse(
            self.output == Output::Signals,
            &[&of_strain[..], &welch, &of_noise, &of_spacing].concat(),
            "it is for `output: strain`; `output: signals` puts whitened signals in white noise",
        )?;
        refuse(
            self.strain.is_some(),
            &[&of_noise[..], &[("sample_rate", self.sample_rate.is_some())]].concat(),
            "the file of `strain` has its own",
        )?;
        refuse(self.times.is_some(), &of_spacing, "`times` says where each injection goes")?;
        refuse(
            self.strain.is_none() || self.psd.is_some(),
            &welch,
            "a PSD is estimated only with `strain` and without `psd`",
        )
    }

    /// How many of the `available` signals go into strain.
    fn injections(&self, available: usize) -> Result<usize, SettingError> {
        let (at, count) = match &self.times {
            Some(times) => ("times", times.len()),
            None => ("count", self.count.unwrap_or(available)),
        };
        let message = format!("it asks for {count} injections, of {available} signals");
        SettingError::unless(count <= available, at, message)?;
        Ok(count)
    }
}

/// The length of a signal of this shape.
fn series_length(shape: &[usize]) -> Result<usize, SettingError> {
    match shape {
        &[length] => Ok(length),
        _ => Err(SettingError::new("output", format!("expected series, not images of {shape:?}"))),
    }
}

impl Stage for Inject {
    const NAME: &'static str = "inject";
    const ABOUT: &'static str = "Adds signals to real strain or to Gaussian noise at a given SNR";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/inject.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["signals"]);

    fn files(&self) -> Vec<&Path> {
        let psd = self.psd.as_ref().and_then(PsdSetting::file);
        self.strain.as_deref().into_iter().chain(psd).collect()
    }

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        self.check_values()?;
        self.check_combination()?;
        let mut input = inputs.get("signals");
        let length = input.shape.as_deref().map(series_length).transpose()?;
        if let Some(rate) = self.sample_rate {
            let old = input.sample_rate.map(Into::into);
            let length = Resample { rate }.check("sample_rate", length, old)?;
            (input.shape, input.sample_rate) = (length.map(|it| vec![it]), Some(rate.into()));
        }
        if self.output == Output::Signals {
            return Ok(input);
        }
        input.count.map(|count| self.injections(count)).transpose()?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        match self.output {
            Output::Strain => into_strain::run(self, job),
            Output::Signals => into_white_noise::run(self, job),
        }
    }
}
