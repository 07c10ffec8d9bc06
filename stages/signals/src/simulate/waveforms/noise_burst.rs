//! Gaussian noise that is white within a band, times exp(−(t − t0)² / τ²).

use super::{Built, Definition, Grid, Parameters, Rng, Waveform};
use crate::normal::normal_draws;
use crate::simulate::{
    distribution::Distribution::{self, Fixed, Uniform},
    segment::Segment,
};
use pipe_api::SettingError;
use pipe_fft::num_complex::Complex64;

pub(super) const DEFINITION: Definition =
    Definition { name: "noise-burst", grid: Grid::ONE_SECOND, new };

struct NoiseBurst {
    grid: Grid,
    t0: Distribution,
    tau: Distribution,
    /// In hertz.
    lowest: f64,
    bins: usize,
    segment: Segment,
}

fn new(grid: Grid, parameters: &mut Parameters) -> Built {
    let t0 = parameters.time(grid, 0.4, 0.6)?;
    let tau = parameters.positive("tau", Uniform(0.01, 0.1))?;
    let mut edge = |name, default| {
        let why = "Hz, which is half the `sample_rate`";
        parameters.within(name, Fixed(default), 0.0..=grid.sample_rate / 2.0, why).map(|it| it.0)
    };
    let (lowest, highest) = (edge("f_low", 70.0)?, edge("f_high", 250.0)?);
    let segment = Segment::new(grid, grid.duration(), "length")?;
    let bins = segment.bins_from(highest).start.saturating_sub(segment.bins_from(lowest).start);
    let message = format!("it must be {} Hz or more above `f_low`", segment.frequency(1));
    SettingError::unless(highest - lowest >= segment.frequency(1), "f_high", message)?;
    Ok(Box::new(NoiseBurst { grid, t0, tau, lowest, bins, segment }))
}

impl Waveform for NoiseBurst {
    fn columns(&self) -> &'static [&'static str] {
        &["t0", "tau"]
    }

    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let (t0, tau) = (self.t0.draw(rng), self.tau.draw(rng));
        let parts = normal_draws(rng, 2 * self.bins);
        let bins = parts.chunks(2).map(|part| Complex64::new(part[0], part[1]));
        let spectrum = self.segment.spectrum(self.lowest, |values| {
            values.iter_mut().zip(bins).for_each(|(value, bin)| *value = bin);
        });
        let noise = self.segment.signal(spectrum, 0.0, 0.0);
        let envelope = self.grid.gaussian(t0, tau);
        (vec![t0, tau], noise.iter().zip(envelope).map(|(noise, gain)| noise * gain).collect())
    }

    fn segment(&self) -> Option<usize> {
        Some(self.segment.length)
    }
}
