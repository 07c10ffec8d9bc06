//! Fourier transforms of real series, and Welch's estimate of a PSD with a median. All is in f64:
//! the PSD of strain is of order 1e-46, which f32 cannot hold.

use crate::samples::median;
use pipe_fft::{ComplexToReal, Float, RealToComplex, num_complex::Complex64};
use pipe_vectors::sums::sum;
use rayon::prelude::*;
use std::{f64::consts::PI, sync::Arc};

pub(crate) struct Fourier {
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
}

impl Fourier {
    pub fn new(length: usize) -> Self {
        Self { forward: f64::real_forward(length), inverse: f64::real_inverse(length) }
    }

    pub fn len(&self) -> usize {
        self.forward.len()
    }

    /// Pads with zeros.
    pub fn forward(&self, mut samples: Vec<f64>) -> Vec<Complex64> {
        samples.resize(self.len(), 0.0);
        let mut spectrum = self.forward.make_output_vec();
        self.forward.process(&mut samples, &mut spectrum).expect("the lengths fit");
        spectrum
    }

    pub fn inverse(&self, mut spectrum: Vec<Complex64>) -> Vec<f64> {
        let scale = (self.len() as f64).recip();
        spectrum.iter_mut().for_each(|bin| *bin *= scale);
        let mut samples = self.inverse.make_output_vec();
        self.inverse
            .process(&mut spectrum, &mut samples)
            .expect("the ends of the spectrum are real");
        samples
    }
}

/// Half-overlapping segments under a Hann window.
pub(crate) struct Welch {
    rate: f64,
    pub fourier: Fourier,
    pub window: Vec<f64>,
}

impl Welch {
    /// Each segment has `length` samples, an even number.
    pub fn new(length: usize, rate: f64) -> Self {
        let window = (0..length).map(|at| (PI * at as f64 / length as f64).sin().powi(2)).collect();
        Self { rate, fourier: Fourier::new(length), window }
    }

    /// Each bin but the first and the last also stands for its negative frequency.
    pub fn one_sided_density(&self, power: &[f64]) -> Vec<f64> {
        let sides = |bin: usize| if bin == 0 || bin == power.len() - 1 { 1.0 } else { 2.0 };
        power.iter().enumerate().map(|(bin, power)| sides(bin) * power / self.rate).collect()
    }

    /// The variance that white noise would need to have each bin's power. A glitch moves the median
    /// of the segments little. Call it within `Job::parallel`.
    pub fn power(&self, samples: &[f64]) -> Vec<f64> {
        let length = self.fourier.len();
        let spectrum = |segment: &[f64]| -> Vec<f64> {
            let windowed =
                centred(segment).zip(&self.window).map(|(sample, weight)| sample * weight);
            self.fourier.forward(windowed.collect()).iter().map(Complex64::norm_sqr).collect()
        };
        let spectra: Vec<_> =
            samples.par_windows(length).step_by(length / 2).map(spectrum).collect();
        let count = spectra.len();
        // The median of exponential variables over their mean (Allen et al. 2012, appendix B).
        let terms = 1..=(count - 1) / 2 * 2 + 1;
        let bias: f64 = terms.map(|term| [-1.0, 1.0][term % 2] / term as f64).sum();
        let scale = bias * self.window.iter().map(|weight| weight * weight).sum::<f64>();
        let of_bin = |column: &mut Vec<f64>, bin: usize| {
            column.iter_mut().zip(&spectra).for_each(|(power, spectrum)| *power = spectrum[bin]);
            median(column) / scale
        };
        (0..length / 2 + 1).into_par_iter().map_init(|| vec![0.0; count], of_bin).collect()
    }
}

/// Without their mean.
pub(crate) fn centred(samples: &[f64]) -> impl Iterator<Item = f64> {
    let mean = sum(samples) / samples.len() as f64;
    samples.iter().map(move |sample| sample - mean)
}
