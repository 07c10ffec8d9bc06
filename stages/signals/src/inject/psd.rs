//! The spectrum of the noise: analytic, from a user's file, or estimated.

use crate::{
    input::text::{Rows, number},
    noise_curve::aligo_design,
    samples::{MAX_COUNT, median},
};
use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The least hertz to each side in the running median that takes narrow lines out.
const MEDIAN_REACH: f64 = 4.0;
/// A file must reach this share of the Nyquist frequency.
const COVERED: f64 = 0.8;

/// A built-in spectrum, or a text file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected `aligo-design`, `white`, {file: PATH, holds: psd} or {file: PATH, holds: asd}"
)]
pub(super) enum PsdSetting {
    Named(Named),
    File {
        /// Two columns: frequencies in hertz, and a one-sided density.
        file: PathBuf,
        holds: Density,
    },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Named {
    /// An analytic fit to Advanced LIGO's design noise.
    AligoDesign,
    /// Noise of variance 1.
    White,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Density {
    /// Power, per hertz.
    Psd,
    /// Amplitude, per root hertz.
    Asd,
}

/// A one-sided power spectral density.
pub(super) enum Psd {
    AligoDesign,
    Flat(f64),
    /// Rising frequencies above 0, each with its density.
    Table(Vec<(f64, f64)>),
}

impl PsdSetting {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File { file, .. } => Some(file),
            Self::Named(_) => None,
        }
    }

    /// For strain of this `rate`, from `lowest` hertz up.
    pub fn load(&self, root: &Path, rate: f64, lowest: f64) -> Result<Psd> {
        match self {
            Self::Named(Named::AligoDesign) => {
                ensure!(lowest >= 1.0, "`aligo-design` needs a `low_frequency` of 1 Hz or more");
                Ok(Psd::AligoDesign)
            }
            Self::Named(Named::White) => Ok(Psd::Flat(2.0 / rate)),
            Self::File { file, holds } => read(&root.join(file), *holds, rate, lowest)
                .with_context(|| format!("cannot use {}", file.display())),
        }
    }
}

fn read(path: &Path, holds: Density, rate: f64, lowest: f64) -> Result<Psd> {
    let mut points: Vec<(f64, f64)> = Vec::new();
    for row in Rows::open(path)? {
        let row = row?;
        let is_header = points.is_empty() && row.cells.iter().all(|cell| number(cell).is_none());
        if row.comment || is_header {
            continue;
        }
        let (line, numbers) = (row.line, Vec::from_iter(row.cells.iter().map(|it| number(it))));
        let [Some(frequency), Some(density)] = numbers[..] else {
            bail!("line {line} is not two numbers, a frequency and a density");
        };
        let rises = frequency.is_finite() && points.last().is_none_or(|it| it.0 < frequency);
        ensure!(rises, "the frequencies do not rise at line {line}");
        ensure!(points.len() < MAX_COUNT, "it has more than {MAX_COUNT} rows");
        points.push((frequency, density));
    }
    // PyCBC and Bilby write zero or infinity outside the band.
    let is_usable = |point: &(f64, f64)| point.0 > 0.0 && point.1 > 0.0 && point.1.is_finite();
    let first = points.iter().position(is_usable).context("it has no density above 0")?;
    let points = &points[first..=points.iter().rposition(is_usable).unwrap_or(first)];
    if let Some((frequency, density)) = points.iter().find(|it| !is_usable(it)) {
        bail!("the density at {frequency} Hz is {density}; expected a number above 0");
    }
    let (from, to, needed) = (points[0].0, points[points.len() - 1].0, COVERED * rate / 2.0);
    ensure!(from <= lowest, "it starts at {from} Hz; raise `low_frequency` from {lowest} to that");
    ensure!(to >= needed, "it ends at {to} Hz, and a sample rate of {rate} Hz needs {needed} Hz");

    // The ASD of a ground-based detector is near 1e-23 at its best, and its PSD near 1e-46.
    let least = points.iter().map(|it| it.1).fold(f64::INFINITY, f64::min);
    let (power, is_mistaken, other) = match holds {
        Density::Psd => (1, (1e-28..1e-17).contains(&least), "asd"),
        Density::Asd => (2, least < 1e-34, "psd"),
    };
    ensure!(
        !is_mistaken,
        "its least value is {least:e}, as in the {} of strain; write `holds: {other}`",
        other.to_uppercase()
    );
    Ok(Psd::Table(points.iter().map(|&(frequency, it)| (frequency, it.powi(power))).collect()))
}

impl Psd {
    /// From densities in even steps, from 0 Hz to half the sample rate. The first and last bins,
    /// which have half the power of their neighbours, are left out.
    pub fn from_bins(bins: &[f64], rate: f64) -> Self {
        let last = bins.len() - 1;
        let point = |bin: usize| (bin as f64 * rate / 2.0 / last as f64, bins[bin]);
        Self::Table((1..last).map(point).collect())
    }

    pub fn at(&self, frequency: f64) -> f64 {
        let points = match self {
            Self::AligoDesign => return 1e-48 * aligo_design(frequency),
            Self::Flat(density) => return *density,
            Self::Table(points) => points,
        };
        let above = points.partition_point(|point| point.0 < frequency);
        if above == 0 || above == points.len() {
            return points[above.saturating_sub(1)].1;
        }
        let ((f0, p0), (f1, p1)) = (points[above - 1], points[above]);
        p0 * (p1 / p0).powf((frequency / f0).ln() / (f1 / f0).ln())
    }
}

/// The running median of densities that are `step` hertz apart, from 0 Hz up. It keeps slopes, and
/// drops lines. The window widens with frequency, as the clusters of violin modes do.
pub(super) fn without_lines(densities: &[f64], step: f64) -> Psd {
    let reach = |bin: usize| ((MEDIAN_REACH / step) as usize).max(bin / 4);
    let around = |bin: usize| {
        let reach = reach(bin).min(bin).min(densities.len() - 1 - bin);
        (bin as f64 * step, median(&mut densities[bin - reach..=bin + reach].to_vec()))
    };
    let last = densities.len() - 1;
    let next = |&bin: &usize| (bin < last).then(|| last.min(bin + 1 + reach(bin) / 8));
    Psd::Table(std::iter::successors(Some(1), next).map(around).collect())
}
