//! The whitened spectrum exp(iφ) exp(−½ g (ln f − ln f0)²) / ASD(f), from 10 Hz up.
//!
//! The model, and the spread of its parameters in each class of Hanford and Livingston glitches,
//! are those of Bondarescu, Lundgren and Macas (2023).

use super::{Built, Definition, Grid, Parameters, Rng, Waveform};
use crate::noise_curve::aligo_design;
use crate::simulate::{
    classes::Class,
    distribution::{
        Deviate,
        Distribution::{self, Fixed, LogNormal, Normal},
    },
    segment::Segment,
};
use pipe_vectors::{elementary::exp, vectorised};
use rand::RngExt;
use std::{f64::consts::PI, sync::OnceLock};

pub(super) const BLIP: Definition =
    Definition { name: "blip", grid: GRID, new: |grid, it| single(Class::Blip, grid, it) };
pub(super) const LOW_FREQUENCY_BLIP: Definition = Definition {
    name: "low-frequency-blip",
    grid: GRID,
    new: |grid, it| single(Class::LowFrequencyBlip, grid, it),
};
pub(super) const TOMTE: Definition =
    Definition { name: "tomte", grid: GRID, new: |grid, it| single(Class::Tomte, grid, it) };
pub(super) const KOI_FISH: Definition =
    Definition { name: "koi-fish", grid: GRID, new: |grid, it| single(Class::KoiFish, grid, it) };
/// It is built once for each class, whose own spread no setting changes.
pub(super) const GLITCH: Definition =
    Definition { name: "glitch", grid: GRID, new: |grid, it| new(Spread::of(it.class), grid, it) };

const GRID: Grid = Grid { length: 938, sample_rate: 4096.0 };
const LOWEST: f64 = 10.0;

/// How the model's parameters vary within a class.
struct Spread {
    f0: Distribution,
    g: Distribution,
    /// Of ln f0 and ln g.
    correlation: f64,
    phase: Distribution,
}

impl Spread {
    fn of(class: Class) -> Self {
        // Each pair is a mean and a standard deviation. That of the phase gives 2φ its measured
        // resultant length, exp(−2 sd²): 0.71, 0.54, 0.66 and 0.59. The blips' correlation of 0.08
        // is taken as none.
        let (ln_f0, ln_g, correlation, (mean, sd)) = match class {
            Class::Blip => ((4.294, 0.816), (-0.259, 0.779), 0.0, (0.1, 0.414)),
            Class::LowFrequencyBlip => ((3.064, 0.466), (0.782, 0.722), 0.34, (0.31, 0.555)),
            Class::Tomte => ((2.790, 0.247), (0.948, 0.480), 0.72, (0.32, 0.456)),
            Class::KoiFish => ((3.589, 0.965), (0.394, 0.925), 0.24, (0.05, 0.514)),
        };
        let [f0, g] = [ln_f0, ln_g].map(|(log_mean, log_sd)| LogNormal { log_mean, log_sd });
        Self { f0, g, correlation, phase: Normal { mean, sd } }
    }
}

struct Blip {
    t0: Distribution,
    spread: Spread,
    flip: f64,
    segment: Segment,
    /// ln f and 1 / ASD(f) of each bin.
    bins: OnceLock<Vec<(f64, f64)>>,
}

/// One class, whose spread the settings may change.
fn single(class: Class, grid: Grid, parameters: &mut Parameters) -> Built {
    let measured = Spread::of(class);
    let spread = Spread {
        f0: parameters.positive("f0", measured.f0)?,
        g: parameters.positive("g", measured.g)?,
        phase: parameters.any("phase", measured.phase),
        ..measured
    };
    new(spread, grid, parameters)
}

fn new(spread: Spread, grid: Grid, parameters: &mut Parameters) -> Built {
    grid.check_band(LOWEST)?;
    Ok(Box::new(Blip {
        t0: parameters.time(grid, 0.5, 0.5)?,
        spread,
        flip: parameters.within("flip", Fixed(0.5), 0.0..=1.0, "as a chance")?.0,
        segment: Segment::new(grid, (2.0 * grid.duration()).max(2.0), "length")?,
        bins: OnceLock::new(),
    }))
}

impl Waveform for Blip {
    fn columns(&self) -> &'static [&'static str] {
        &["t0", "f0", "g", "phase"]
    }

    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let Spread { f0, g, correlation, phase } = self.spread;
        let (t0, of_f0, of_g) = (self.t0.draw(rng), Deviate::draw(rng), Deviate::draw(rng));
        let (f0, g) = (f0.value(of_f0), g.value(of_g.correlated(of_f0, correlation)));
        let phase = phase.draw(rng) + if rng.random_bool(self.flip) { PI } else { 0.0 };
        let bins = self.bins.get_or_init(|| {
            let frequencies = self.segment.bins_from(LOWEST).map(|bin| self.segment.frequency(bin));
            frequencies.map(|f| (f.ln(), aligo_design(f).sqrt().recip())).collect()
        });
        let ln_f0 = f0.ln();
        let spectrum = self.segment.spectrum(LOWEST, |values| {
            vectorised!(for (value, (ln_f, whiten)) in values.iter_mut().zip(bins) {
                *value = (exp(-0.5 * g * (ln_f - ln_f0).powi(2)) * whiten).into();
            })
        });
        (vec![t0, f0, g, phase], self.segment.signal(spectrum, t0, phase))
    }

    fn segment(&self) -> Option<usize> {
        Some(self.segment.length)
    }
}
