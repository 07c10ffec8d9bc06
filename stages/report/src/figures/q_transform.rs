//! The constant-Q transform of Chatterji et al. (2004), with a bisquare window in frequency.
//!
//! Frequencies are in cycles a sample. Beyond its ends a signal counts as zero.

use pipe_fft::{Fft, Float, num_complex::Complex32};
use std::sync::Arc;

/// The Q that are tried.
pub const PLANES: [f64; 4] = [5.66, 11.3, 22.6, 45.3];

pub struct QTransform {
    length: usize,
    spectrum: Vec<Complex32>,
    inverse: Arc<dyn Fft<f32>>,
}

impl QTransform {
    pub fn new(signal: &[f32]) -> Self {
        let padded = (2 * signal.len()).next_power_of_two();
        // Scaled, since the square of raw strain is no f32.
        let peak = signal.iter().fold(f32::MIN_POSITIVE, |peak, it| it.abs().max(peak));
        let mut spectrum: Vec<Complex32> = signal.iter().map(|it| (it / peak).into()).collect();
        spectrum.resize(padded, Complex32::ZERO);
        Float::forward(padded).process(&mut spectrum);
        Self { length: signal.len(), spectrum, inverse: Float::inverse(padded) }
    }

    /// The energy at each sample. White noise has the same mean at every Q and frequency.
    pub fn energy(&self, q: f64, frequency: f64) -> Vec<f32> {
        let padded = self.spectrum.len();
        let (centre, mut norm) = (frequency * padded as f64, 0.0);
        let reach = centre * 11f64.sqrt() / q;
        let mut row = vec![Complex32::ZERO; padded];
        let (first, last) =
            ((centre - reach).ceil() as usize, ((centre + reach) as usize).min(padded / 2));
        for (bin, value) in row.iter_mut().enumerate().take(last + 1).skip(first) {
            let weight = (1.0 - ((bin as f64 - centre) / reach).powi(2)).powi(2) as f32;
            *value = self.spectrum[bin] * weight;
            norm += weight * weight;
        }
        self.inverse.process(&mut row);
        row[..self.length].iter().map(|it| it.norm_sqr() / norm.max(f32::MIN_POSITIVE)).collect()
    }

    /// The plane with the loudest tile.
    pub fn best_q(&self, frequencies: &[f64]) -> f64 {
        let loudest = |q| frequencies.iter().flat_map(|&it| self.energy(q, it)).fold(0.0, f32::max);
        let planes = PLANES.map(|q| (loudest(q), q));
        planes.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(PLANES[0], |(_, q)| q)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figures::sample::peak;
    use std::f64::consts::PI;

    #[test]
    fn a_sine_gaussian_is_found_at_its_time_frequency_and_q() {
        let frequencies: Vec<f64> = (0..60).map(|at| 0.01 * 1.06f64.powi(at)).collect();
        for (q, at) in [(PLANES[0], 12), (PLANES[2], 40)] {
            let omega = 2.0 * PI * frequencies[at];
            let wave = |t: f64| 1e-21 * (-(omega * t / q).powi(2)).exp() * (omega * t).cos();
            let signal: Vec<f32> = (0..1000).map(|t| wave(f64::from(t - 430)) as f32).collect();
            let transform = QTransform::new(&signal);
            assert_eq!(transform.best_q(&frequencies), q);
            let rows: Vec<f32> =
                frequencies.iter().flat_map(|&it| transform.energy(q, it)).collect();
            assert_eq!((peak(&rows) / 1000, peak(&rows) % 1000), (at, 430));
        }
    }
}
