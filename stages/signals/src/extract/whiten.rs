//! Whitening by a short filter, from a median-averaged PSD. All is in f64: the PSD of strain is of
//! order 1e-46, which f32 cannot hold.

use super::{FEWEST_FFTS, Skip, Whitening};
use crate::samples::median;
use anyhow::{Result, ensure};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex64;
use std::{f64::consts::PI, ops::Range, sync::Arc};

struct Fourier {
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

impl Fourier {
    fn new(length: usize) -> Self {
        let mut planner = RealFftPlanner::new();
        Self {
            forward: planner.plan_fft_forward(length),
            inverse: planner.plan_fft_inverse(length),
        }
    }

    fn len(&self) -> usize {
        self.forward.len()
    }

    /// Pads with zeros.
    fn forward(&self, mut samples: Vec<f64>) -> Vec<Complex64> {
        samples.resize(self.len(), 0.0);
        let mut spectrum = self.forward.make_output_vec();
        self.forward.process(&mut samples, &mut spectrum).expect("the lengths fit");
        spectrum
    }

    fn inverse(&self, spectrum: impl Iterator<Item = Complex64>) -> Vec<f64> {
        let mut spectrum: Vec<_> = spectrum.map(|bin| bin / self.len() as f64).collect();
        let mut samples = self.inverse.make_output_vec();
        self.inverse
            .process(&mut spectrum, &mut samples)
            .expect("the ends of the spectrum are real");
        samples
    }
}

pub struct Whitened {
    pub samples: Vec<f64>,
    /// The one-sided PSD of the strain around them, per hertz, from 0 Hz to half the sample rate.
    pub psd: Vec<f64>,
}

pub struct Whitener {
    rate: f64,
    /// For the PSD, and for the convolution.
    welch: Fourier,
    product: Fourier,
    window: Vec<f64>,
    reach: usize,
    /// The PSD's bins that are removed.
    removed: usize,
}

impl Whitener {
    pub fn new(settings: &Whitening, rate: f64, length: usize) -> Result<Self> {
        // A filter shorter than the FFT would blunt its notches, and let the spectral lines through.
        let reach = (settings.fft * rate / 2.0).round() as usize;
        let fft = 2 * reach;
        ensure!(reach >= 4, "at {rate} Hz, `whitening.fft` has under 8 samples");
        ensure!(
            settings.highpass < rate / 2.0,
            "`whitening.highpass` is not below half of {rate} Hz"
        );
        Ok(Self {
            rate,
            welch: Fourier::new(fft),
            product: Fourier::new((length + 2 * reach).next_power_of_two()),
            window: (0..fft).map(|at| (PI * at as f64 / fft as f64).sin().powi(2)).collect(),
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
        let is_gap = |sample: &f64| !sample.is_finite();
        if stretch[needed.clone()].iter().any(is_gap) {
            return Err(Skip::Gap);
        }
        let low = stretch[..needed.start].iter().rposition(is_gap).map_or(0, |at| at + 1);
        let high = stretch[needed.end..]
            .iter()
            .position(is_gap)
            .map_or(stretch.len(), |at| needed.end + at);
        if ((high - low) as f64) < FEWEST_FFTS * self.welch.len() as f64 {
            return Err(Skip::Short);
        }
        let power = self.power(&stretch[low..high]);
        if !power[self.removed..].iter().all(|power| power.is_normal()) {
            return Err(Skip::Flat);
        }
        let gain = |(bin, power): (usize, &f64)| {
            if bin < self.removed { 0.0 } else { power.sqrt().recip() }
        };
        let response = self.welch.inverse(power.iter().enumerate().map(gain).map(Complex64::from));

        // Symmetric about its tap number `reach`.
        let tap = |at: usize| response[at.abs_diff(self.reach)] * self.window[at];
        let filter = self.product.forward((0..2 * self.reach).map(tap).collect());
        let spectrum = self.product.forward(centred(&stretch[needed.clone()]).collect());
        let whitened = self.product.inverse(spectrum.iter().zip(filter).map(|(a, b)| a * b));
        let samples = whitened[2 * self.reach..needed.len()].to_vec();
        Ok(Whitened { samples, psd: self.one_sided_density(&power) })
    }

    /// Each bin but the first and the last also stands for its negative frequency.
    fn one_sided_density(&self, power: &[f64]) -> Vec<f64> {
        let sides = |bin: usize| if bin == 0 || bin == power.len() - 1 { 1.0 } else { 2.0 };
        power.iter().enumerate().map(|(bin, power)| sides(bin) * power / self.rate).collect()
    }

    /// The variance that white noise would need to have each bin's power. A glitch moves the median
    /// of the segments little.
    fn power(&self, samples: &[f64]) -> Vec<f64> {
        let length = self.welch.len();
        let spectrum = |segment: &[f64]| -> Vec<f64> {
            let windowed =
                centred(segment).zip(&self.window).map(|(sample, weight)| sample * weight);
            self.welch.forward(windowed.collect()).iter().map(Complex64::norm_sqr).collect()
        };
        let spectra: Vec<_> = samples.windows(length).step_by(length / 2).map(spectrum).collect();
        let count = spectra.len();
        // The median of exponential variables over their mean (Allen et al. 2012, appendix B).
        let terms = 1..=(count - 1) / 2 * 2 + 1;
        let bias: f64 = terms.map(|term| [-1.0, 1.0][term % 2] / term as f64).sum();
        let scale = bias * self.window.iter().map(|weight| weight * weight).sum::<f64>();
        let mut column = vec![0.0; count];
        let of_bin = |bin: usize| {
            column.iter_mut().zip(&spectra).for_each(|(power, spectrum)| *power = spectrum[bin]);
            median(&mut column) / scale
        };
        (0..=length / 2).map(of_bin).collect()
    }
}

fn centred(samples: &[f64]) -> impl Iterator<Item = f64> {
    let mean = samples.iter().sum::<f64>() / samples.len() as f64;
    samples.iter().map(move |sample| sample - mean)
}
