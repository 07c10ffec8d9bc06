//! The whitened spectrum exp(iφ) exp(−½ g (ln f − ln f0)²) / ASD(f), from 10 Hz up.
//!
//! The model and the spread of its parameters over 942 Hanford and Livingston blips are those of
//! Bondarescu, Lundgren and Macas (2023).

use super::{Built, Definition, Grid, Parameters, Rng, Waveform};
use crate::simulate::{
    distribution::Distribution::{self, Fixed, LogNormal, Normal},
    segment::Segment,
};
use rand::RngExt;
use std::{f64::consts::PI, sync::OnceLock};

pub(super) const DEFINITION: Definition =
    Definition { name: "blip", grid: Grid { length: 938, sample_rate: 4096.0 }, new };

const LOWEST: f64 = 10.0;

struct Blip {
    t0: Distribution,
    f0: Distribution,
    g: Distribution,
    phase: Distribution,
    flip: f64,
    segment: Segment,
    /// ln f and 1 / ASD(f) of each bin.
    bins: OnceLock<Vec<(f64, f64)>>,
}

fn new(grid: Grid, parameters: &mut Parameters) -> Built {
    grid.check_band(LOWEST)?;
    Ok(Box::new(Blip {
        t0: parameters.time(grid, 0.5, 0.5)?,
        f0: parameters.positive("f0", LogNormal { log_mean: 4.294, log_sd: 0.816 })?,
        g: parameters.positive("g", LogNormal { log_mean: -0.259, log_sd: 0.779 })?,
        // The measured resultant length of 2φ is 0.71, which is exp(−2 sd²).
        phase: parameters.any("phase", Normal { mean: 0.1, sd: 0.414 }),
        flip: parameters.within("flip", Fixed(0.5), 0.0..=1.0, "as a chance")?.0,
        segment: Segment::new(grid, (2.0 * grid.duration()).max(2.0), "length")?,
        bins: OnceLock::new(),
    }))
}

/// An analytic fit to Advanced LIGO's noise power, in units of 1e-48 / Hz.
fn psd(frequency: f64) -> f64 {
    let x = frequency / 245.4;
    0.0152 * x.powi(-4) + 0.2935 * x.powf(2.25) + 2.7951 * x.powf(1.5) - 6.5080 * x.powf(0.75)
        + 17.7622
}

impl Waveform for Blip {
    fn columns(&self) -> &'static [&'static str] {
        &["t0", "f0", "g", "phase"]
    }

    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let (t0, f0, g) = (self.t0.draw(rng), self.f0.draw(rng), self.g.draw(rng));
        let phase = self.phase.draw(rng) + if rng.random_bool(self.flip) { PI } else { 0.0 };
        let bins = self.bins.get_or_init(|| {
            let frequencies = self.segment.bins_from(LOWEST).map(|bin| self.segment.frequency(bin));
            frequencies.map(|f| (f.ln(), psd(f).sqrt().recip())).collect()
        });
        let ln_f0 = f0.ln();
        let amplitudes = bins
            .iter()
            .map(|(ln_f, whiten)| ((-0.5 * g * (ln_f - ln_f0).powi(2)).exp() * whiten).into());
        let spectrum = self.segment.spectrum(LOWEST, amplitudes);
        (vec![t0, f0, g, phase], self.segment.signal(spectrum, t0, phase))
    }

    fn segment(&self) -> Option<usize> {
        Some(self.segment.length)
    }
}
