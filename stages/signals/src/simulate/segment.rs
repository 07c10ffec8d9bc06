//! From a spectrum to a signal, by way of a segment so long that the signal does not wrap round.

use super::{MAX_LENGTH, waveforms::Grid};
use pipe_api::SettingError;
use pipe_fft::{ComplexToReal, Fft, Float, num_complex::Complex64};
use pipe_vectors::{elementary::phasor, sums, vectorised};
use std::{
    f64::consts::TAU,
    ops::Range,
    sync::{Arc, OnceLock},
};

/// A spectrum holds the bins from 0 Hz up to, but without, the Nyquist frequency.
pub(super) struct Segment {
    grid: Grid,
    pub length: usize,
    // Planned on first use: checking a pipeline needs neither.
    real: OnceLock<Arc<dyn ComplexToReal<f64>>>,
    analytic: OnceLock<Arc<dyn Fft<f64>>>,
}

impl Segment {
    /// The first power of two that lasts `seconds`. If that is too long, `setting` gets the blame.
    pub fn new(grid: Grid, seconds: f64, setting: &str) -> Result<Self, SettingError> {
        let length = (seconds * grid.sample_rate).ceil();
        let message = format!(
            "the waveform needs a segment of {seconds:.0} s, and at {} Hz that is over the limit \
             of {MAX_LENGTH} samples",
            grid.sample_rate
        );
        SettingError::unless(length <= MAX_LENGTH as f64, setting, message)?;
        let length = (length as usize).next_power_of_two();
        Ok(Self { grid, length, real: OnceLock::new(), analytic: OnceLock::new() })
    }

    /// In hertz.
    pub fn frequency(&self, bin: usize) -> f64 {
        bin as f64 * self.grid.sample_rate / self.length as f64
    }

    /// The bins from `lowest` hertz up.
    pub fn bins_from(&self, lowest: f64) -> Range<usize> {
        (lowest / self.frequency(1)).ceil() as usize..self.length / 2
    }

    /// A spectrum of zeros, in which `fill` may set the bins from `lowest` hertz up.
    pub fn spectrum(&self, lowest: f64, fill: impl FnOnce(&mut [Complex64])) -> Vec<Complex64> {
        let mut spectrum = Vec::with_capacity(self.length / 2 + 1);
        spectrum.resize(self.length / 2, Complex64::ZERO);
        fill(spectrum.get_mut(self.bins_from(lowest)).unwrap_or_default());
        spectrum
    }

    /// The time, in seconds, at which the analytic signal is largest, and its phase then.
    pub fn peak(&self, spectrum: &[Complex64]) -> (f64, f64) {
        let mut analytic = Vec::with_capacity(self.length);
        analytic.extend_from_slice(spectrum);
        analytic.resize(self.length, Complex64::ZERO);
        let plan = || Float::inverse(self.length);
        self.analytic.get_or_init(plan).process(&mut analytic);
        let power = Vec::from_iter(analytic.iter().map(Complex64::norm_sqr));
        let highest = sums::peak(&power);
        let nearest = power.iter().position(|&it| it == highest).unwrap_or(0);

        // Newton's method on |z|², in samples. z′ = iωΣ₁ and z″ = −ω²Σ₂.
        let omega = TAU / self.length as f64;
        let (mut at, mut steps) = (nearest as f64, 0);
        let terms = &mut analytic[..spectrum.len()];
        loop {
            terms.copy_from_slice(spectrum);
            rotate(terms, 0.0, at / self.length as f64);
            let [z, first, second] = moments(terms);
            let slope = -(z.conj() * first).im;
            let curvature = omega * (first.norm_sqr() - (z.conj() * second).re);
            let step = if curvature < 0.0 { (-slope / curvature).clamp(-0.5, 0.5) } else { 0.0 };
            if step.abs() < 1e-6 || steps == 20 {
                return (at / self.grid.sample_rate, z.arg());
            }
            at += step;
            steps += 1;
        }
    }

    /// The signal with this spectrum, delayed by `delay` seconds and with `phase` added.
    pub fn signal(&self, mut spectrum: Vec<Complex64>, delay: f64, phase: f64) -> Vec<f64> {
        rotate(&mut spectrum, phase / TAU, -self.frequency(1) * delay);
        spectrum[0] = Complex64::ZERO;
        spectrum.push(Complex64::ZERO);
        let mut samples = vec![0.0; self.length];
        let fft = self.real.get_or_init(|| Float::real_inverse(self.length));
        fft.process(&mut spectrum, &mut samples).expect("the lengths fit and both ends are real");
        samples.truncate(self.grid.length);
        samples
    }
}

/// Multiplies value number k by exp(2πi (start + k step)).
fn rotate(values: &mut [Complex64], start: f64, step: f64) {
    /// Each factor is that at the start of its block times one that all blocks share.
    const BLOCK: usize = 128;
    vectorised!({
        let (mut cosines, mut sines) = ([0.0; BLOCK], [0.0; BLOCK]);
        for at in 0..BLOCK {
            Complex64 { re: cosines[at], im: sines[at] } = phasor(f64::from(at as i32) * step);
        }
        for (index, block) in values.chunks_mut(BLOCK).enumerate() {
            let at_start = phasor(start + (index * BLOCK) as f64 * step);
            for (value, (&cos, &sin)) in block.iter_mut().zip(cosines.iter().zip(&sines)) {
                *value *= at_start * Complex64::new(cos, sin);
            }
        }
    });
}

/// The sums over k of value number k times 1, times k, and times k².
fn moments(values: &[Complex64]) -> [Complex64; 3] {
    let mut sums = [Complex64::ZERO; 3];
    let mut k = 0.0;
    for value in values {
        sums = [sums[0] + value, sums[1] + value * k, sums[2] + value * (k * k)];
        k += 1.0;
    }
    sums
}
