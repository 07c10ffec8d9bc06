//! From a spectrum to a signal, by way of a segment so long that the signal does not wrap round.

use super::{MAX_LENGTH, waveforms::Grid};
use pipe_api::SettingError;
use pipe_fft::{ComplexToReal, Fft, Float, num_complex::Complex64};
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

    /// A spectrum of zeros below `lowest` hertz, then `values`, then zeros.
    pub fn spectrum(&self, lowest: f64, values: impl Iterator<Item = Complex64>) -> Vec<Complex64> {
        let mut spectrum = Vec::with_capacity(self.length / 2 + 1);
        spectrum.resize(self.bins_from(lowest).start, Complex64::ZERO);
        spectrum.extend(values);
        spectrum.resize(self.length / 2, Complex64::ZERO);
        spectrum
    }

    /// The time, in seconds, at which the analytic signal is largest, and its phase then.
    pub fn peak(&self, spectrum: &[Complex64]) -> (f64, f64) {
        let mut analytic = spectrum.to_vec();
        analytic.resize(self.length, Complex64::ZERO);
        let plan = || Float::inverse(self.length);
        self.analytic.get_or_init(plan).process(&mut analytic);
        let power = analytic.iter().map(Complex64::norm_sqr).enumerate();
        let (nearest, _) = power.fold((0, 0.0), |best, it| if it.1 > best.1 { it } else { best });

        // Newton's method on |z|², in samples. z′ = iωΣ₁ and z″ = −ω²Σ₂.
        let omega = TAU / self.length as f64;
        let (mut at, mut steps) = (nearest as f64, 0);
        loop {
            let mut sums = [Complex64::ZERO; 3];
            for (bin, (value, turn)) in spectrum.iter().zip(turns(0.0, omega * at)).enumerate() {
                let (term, bin) = (value * turn, bin as f64);
                sums = [sums[0] + term, sums[1] + term * bin, sums[2] + term * (bin * bin)];
            }
            let [z, first, second] = sums;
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
        let turns = turns(phase, -TAU * self.frequency(1) * delay);
        spectrum.iter_mut().zip(turns).for_each(|(value, turn)| *value *= turn);
        spectrum[0] = Complex64::ZERO;
        spectrum.push(Complex64::ZERO);
        let mut samples = vec![0.0; self.length];
        let fft = self.real.get_or_init(|| Float::real_inverse(self.length));
        fft.process(&mut spectrum, &mut samples).expect("the lengths fit and both ends are real");
        samples.truncate(self.grid.length);
        samples
    }
}

/// exp(i (start + k step)) for k = 0, 1, …
fn turns(start: f64, step: f64) -> impl Iterator<Item = Complex64> {
    let step = Complex64::cis(step);
    std::iter::successors(Some(Complex64::cis(start)), move |turn| Some(turn * step))
}
