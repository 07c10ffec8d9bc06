//! From a stored signal to the strain that is added: taper, resampling, colour and SNR.

use super::psd::{Psd, without_lines};
use crate::{
    preprocess::resample::{Filter, Resample},
    spectrum::Fourier,
};
use anyhow::{Context, Result};
use pipe_vectors::sums::energy;
use std::f64::consts::FRAC_PI_2;

/// The seconds by which an injection reaches beyond each end of its signal.
pub(super) const PADDING: f64 = 1.0;
/// The hertz over which a coloured signal's spectrum rises. A sharp edge would ring for seconds.
const RISE: f64 = 2.0;
/// The resampling filter has fallen to nothing at this multiple of the lower Nyquist frequency.
const STOP_BAND: f64 = 1.2;

/// Rises as sin² from 0 at 0 to 1 at 1.
fn ramp(at: f64) -> f64 {
    (FRAC_PI_2 * at.clamp(0.0, 1.0)).sin().powi(2)
}

/// A window that rises over `fade` samples at its start, and falls likewise at its end.
fn tukey(length: usize, fade: f64) -> Vec<f64> {
    let from_end = |at: usize| at.min(length - 1 - at) as f64;
    (0..length).map(|at| if fade > 0.0 { ramp(from_end(at) / fade) } else { 1.0 }).collect()
}

/// Tapers signals, and brings them to the output's rate.
pub(super) struct Preparation {
    window: Vec<f64>,
    filter: Option<Filter>,
    /// Of a prepared signal.
    pub length: usize,
    /// Above so many hertz there is only what resampling lets through by mistake.
    highest: f64,
}

impl Preparation {
    /// Without a `new_rate`, the signals keep theirs.
    pub fn new(
        length: usize,
        taper: f64,
        rate: Option<f64>,
        new_rate: Option<f64>,
    ) -> Result<Self> {
        let window = tukey(length, taper * length.saturating_sub(1) as f64 / 2.0);
        let Some(new_rate) = new_rate.filter(|&it| Some(it) != rate) else {
            return Ok(Self { window, filter: None, length, highest: f64::INFINITY });
        };
        let (rate, resample) = (known_rate(rate)?, Resample { rate: new_rate });
        let length = resample.check("sample_rate", Some(length), Some(rate))?;
        let length = length.expect("the old length and rate are known");
        let filter = Some(resample.filter(window.len(), rate));
        Ok(Self { window, filter, length, highest: STOP_BAND * rate / 2.0 })
    }

    pub fn apply(&self, signal: &[f32]) -> Vec<f64> {
        let tapered = signal.iter().zip(&self.window).map(|(&it, weight)| f64::from(it) * weight);
        let tapered = Vec::from_iter(tapered);
        self.filter.as_ref().map(|filter| filter.apply(&tapered)).unwrap_or(tapered)
    }

    /// The sum of squares that a prepared signal would have if it lost nothing.
    pub fn whole_energy(&self, signal: &[f32]) -> f64 {
        energy(signal) * self.length as f64 / signal.len() as f64
    }
}

pub(super) fn known_rate(rate: Option<f64>) -> Result<f64> {
    rate.context("the signals have no sample rate; set `load`'s `sample_rate`, in hertz")
}

/// What all injections of a job share, whatever their PSD.
pub(super) struct Shaper {
    preparation: Preparation,
    rate: f64,
    /// In hertz.
    lowest: f64,
    colours: bool,
    /// The samples before a signal, and after it.
    pub padding: usize,
    /// Over the signal and its padding. It fades the padding's outer half.
    window: Vec<f64>,
    fourier: Fourier,
}

/// One PSD, on the bins of a [`Shaper`].
pub(super) struct Response {
    /// The factor on a signal's spectrum.
    gains: Vec<f64>,
    /// What a bin's squared magnitude adds to the squared SNR.
    weights: Vec<f64>,
}

impl Shaper {
    pub fn new(preparation: Preparation, rate: f64, lowest: f64, colours: bool) -> Self {
        let padding = (PADDING * rate).ceil() as usize;
        let window = tukey(preparation.length + 2 * padding, padding as f64 / 2.0);
        let fourier = Fourier::new(window.len().next_power_of_two());
        Self { preparation, rate, lowest, colours, padding, window, fourier }
    }

    /// The samples of a signal, without the padding.
    pub fn length(&self) -> usize {
        self.preparation.length
    }

    pub fn response(&self, psd: &Psd) -> Response {
        let Self { rate, lowest, .. } = *self;
        let size = self.fourier.len();
        let step = rate / size as f64;
        let frequencies = || (0..=size / 2).map(|bin| bin as f64 * step);
        let densities = Vec::from_iter(frequencies().map(|it| psd.at(it.max(lowest))));
        let weight = |(frequency, density): (f64, &f64)| {
            let sides = if frequency == 0.0 || frequency == rate / 2.0 { 1.0 } else { 2.0 };
            if frequency < lowest { 0.0 } else { 2.0 * sides / (density * rate * size as f64) }
        };
        let weights = frequencies().zip(&densities).map(weight).collect();

        let kept = |frequency: f64| if frequency > self.preparation.highest { 0.0 } else { 1.0 };
        let mut gains = Vec::from_iter(frequencies().map(kept));
        if self.colours {
            // This factor would turn white noise of variance 1 into noise of the PSD.
            let smooth = without_lines(&densities, step);
            for (gain, frequency) in gains.iter_mut().zip(frequencies()) {
                let rise = if lowest > 0.0 { ramp((frequency - lowest) / RISE) } else { 1.0 };
                *gain *= rise * (smooth.at(frequency) * rate / 2.0).sqrt();
            }
        }
        Response { gains, weights }
    }

    /// The strain of a signal and its padding, before it is scaled; and the share of the signal's
    /// energy that the taper, the resampling and `low_frequency` have left.
    pub fn shape(&self, signal: &[f32], response: &Response) -> (Vec<f64>, f64) {
        let mut padded = vec![0.0; self.padding];
        padded.extend(self.preparation.apply(signal));
        let mut spectrum = self.fourier.forward(padded);
        let counted = spectrum.iter().zip(&response.gains).filter(|(_, gain)| **gain > 0.0);
        let kept =
            2.0 * counted.map(|(bin, _)| bin.norm_sqr()).sum::<f64>() / self.fourier.len() as f64;
        spectrum.iter_mut().zip(&response.gains).for_each(|(bin, gain)| *bin *= gain);
        let samples = self.fourier.inverse(spectrum);
        let strain = samples.iter().zip(&self.window).map(|(sample, weight)| sample * weight);
        (strain.collect(), kept / self.preparation.whole_energy(signal))
    }

    /// The optimal SNR: the root of 4 ∫ |h(f)|² / PSD(f) df.
    pub fn snr(&self, strain: Vec<f64>, response: &Response) -> f64 {
        let spectrum = self.fourier.forward(strain);
        let terms = spectrum.iter().zip(&response.weights).map(|(bin, it)| bin.norm_sqr() * it);
        terms.sum::<f64>().sqrt()
    }
}
