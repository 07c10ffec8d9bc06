//! Whitening by a short filter, from a median-averaged PSD.

use super::{FEWEST_FFTS, Skip, Whitening};
use crate::spectrum::{Fourier, Welch, centred};
use anyhow::{Result, ensure};
use pipe_fft::num_complex::Complex64;
use std::ops::Range;

pub struct Whitened {
    pub samples: Vec<f64>,
    /// The one-sided PSD of the strain around them, per hertz, from 0 Hz to half the sample rate.
    pub psd: Vec<f64>,
}

pub struct Whitener {
    welch: Welch,
    /// For the convolution.
    product: Fourier,
    reach: usize,
    /// The PSD's bins that are removed.
    removed: usize,
}

impl Whitener {
    pub(super) fn new(settings: &Whitening, rate: f64, length: usize) -> Result<Self> {
        // A filter shorter than the FFT would blunt its notches, and let the spectral lines through.
        let reach = (settings.fft * rate / 2.0).round() as usize;
        let fft = 2 * reach;
        ensure!(reach >= 4, "at {rate} Hz, `whitening.fft` has under 8 samples");
        ensure!(
            settings.highpass < rate / 2.0,
            "`whitening.highpass` is not below half of {rate} Hz"
        );
        Ok(Self {
            welch: Welch::new(fft, rate),
            product: Fourier::new((length + 2 * reach).next_power_of_two()),
            reach,
            removed: ((settings.highpass * fft as f64 / rate).ceil() as usize).max(1),
        })
    }

    /// How many samples to each side a whitened sample depends on.
    pub fn reach(&self) -> usize {
        self.reach
    }

    /// Whitens the `needed` part of a stretch, and loses the reach at each end. White noise of any
    /// scale comes out with a variance of 1.
    pub fn whiten(&self, stretch: &[f64], needed: Range<usize>) -> Result<Whitened, Skip> {
        let power = power_around(&self.welch, stretch, needed.clone(), self.removed)?;
        let gain = |(bin, power): (usize, &f64)| {
            if bin < self.removed { 0.0 } else { power.sqrt().recip() }
        };
        let response = self
            .welch
            .fourier
            .inverse(power.iter().enumerate().map(gain).map(Complex64::from).collect());

        // Symmetric about its tap number `reach`.
        let tap = |at: usize| response[at.abs_diff(self.reach)] * self.welch.window[at];
        let filter = self.product.forward((0..2 * self.reach).map(tap).collect());
        let spectrum = self.product.forward(centred(&stretch[needed.clone()]).collect());
        let whitened =
            self.product.inverse(spectrum.iter().zip(filter).map(|(a, b)| a * b).collect());
        let samples = whitened[2 * self.reach..needed.len()].to_vec();
        Ok(Whitened { samples, psd: self.welch.one_sided_density(&power) })
    }
}

/// The [`Welch::power`] of as much of a stretch as has no gap, around its `needed` part. From bin
/// number `first` up there must be noise. Call it within `Job::parallel`.
pub fn power_around(
    welch: &Welch,
    stretch: &[f64],
    needed: Range<usize>,
    first: usize,
) -> Result<Vec<f64>, Skip> {
    let is_gap = |sample: &f64| !sample.is_finite();
    if stretch[needed.clone()].iter().any(is_gap) {
        return Err(Skip::Gap);
    }
    let low = stretch[..needed.start].iter().rposition(is_gap).map_or(0, |at| at + 1);
    let high =
        stretch[needed.end..].iter().position(is_gap).map_or(stretch.len(), |at| needed.end + at);
    if ((high - low) as f64) < FEWEST_FFTS * welch.fourier.len() as f64 {
        return Err(Skip::Short);
    }
    let power = welch.power(&stretch[low..high]);
    if !power[first..].iter().all(|power| power.is_normal()) {
        return Err(Skip::Flat);
    }
    Ok(power)
}
