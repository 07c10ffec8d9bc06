//! exp(−(t − t0) / τ) sin(2π f0 (t − t0) + φ) from t0 on, where τ = Q / (√2 π f0).

use super::{Built, Definition, Grid, Parameters, Rng, Waveform, decay_rate};
use crate::simulate::distribution::Distribution::{self, Uniform};
use pipe_api::SettingError;
use pipe_vectors::elementary::{exp, phasor};
use std::f64::consts::{PI, SQRT_2, TAU};

pub(super) const DEFINITION: Definition =
    Definition { name: "ringdown", grid: Grid::ONE_SECOND, new };

pub(super) enum Envelope {
    /// exp(−(t − t0) / τ) from t0 on, and 0 before.
    Decay,
    /// exp(−(t − t0)² / τ²)
    Gaussian,
}

struct Sine {
    envelope: Envelope,
    grid: Grid,
    t0: Distribution,
    f0: Distribution,
    decay: Decay,
    phase: Distribution,
}

enum Decay {
    Quality(Distribution),
    Time(Distribution),
}

fn new(grid: Grid, parameters: &mut Parameters) -> Built {
    enveloped(grid, parameters, [9.0, 20.0], Envelope::Decay)
}

/// A sine under any envelope. `quality` is the default range of Q.
pub(super) fn enveloped(
    grid: Grid,
    parameters: &mut Parameters,
    quality: [f64; 2],
    envelope: Envelope,
) -> Built {
    let t0 = parameters.time(grid, 0.4, 0.6)?;
    let (band, why) = (0.0..=grid.sample_rate / 2.0, "Hz, which is half the `sample_rate`");
    let (low, high) = parameters.within("f0", Uniform(70.0, 250.0), band, why)?;
    SettingError::unless(low > 0.0, "f0", "it must be above 0")?;
    let quality = Uniform(quality[0], quality[1]);
    let decay = match (parameters.is_given("tau"), parameters.is_given("q")) {
        (true, true) => return Err(SettingError::new("tau", "`q` sets it too; give one of them")),
        (true, false) => Decay::Time(parameters.positive("tau", quality)?),
        (false, _) => Decay::Quality(parameters.positive("q", quality)?),
    };
    let phase = parameters.any("phase", Uniform(0.0, TAU));
    Ok(Box::new(Sine { envelope, grid, t0, f0: Uniform(low, high), decay, phase }))
}

impl Waveform for Sine {
    fn columns(&self) -> &'static [&'static str] {
        &["t0", "f0", "q", "tau", "phase"]
    }

    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let (t0, f0, phase) = (self.t0.draw(rng), self.f0.draw(rng), self.phase.draw(rng));
        let q_per_tau = SQRT_2 * PI * f0;
        let (q, tau) = match self.decay {
            Decay::Quality(q) => {
                let q = q.draw(rng);
                (q, q / q_per_tau)
            }
            Decay::Time(tau) => {
                let tau = tau.draw(rng);
                (tau * q_per_tau, tau)
            }
        };
        let (rate, start) = (decay_rate(tau), phase / TAU);
        let is_gaussian = matches!(self.envelope, Envelope::Gaussian);
        let samples = self.grid.sample(
            t0,
            #[inline(always)]
            move |age| {
                let exponent = if is_gaussian { (age * rate).powi(2) } else { age * rate };
                let sample = exp(-exponent) * phasor(f0 * age + start).im;
                if is_gaussian || age >= 0.0 { sample } else { 0.0 }
            },
        );
        (vec![t0, f0, q, tau, phase], samples)
    }
}
