//! h₊ of two black holes without spin, from 20 Hz up, with the peak of its envelope at `t0`.

use super::{Built, Definition, Grid, Parameters, Rng, Waveform};
use crate::simulate::{
    distribution::Distribution::{self, Fixed, Uniform},
    phenom_d::{CUTOFF, Frequency, PhenomD, SOLAR_MASS},
    segment::Segment,
};
use pipe_vectors::vectorised;
use rand::RngExt;
use std::{
    f64::consts::{FRAC_PI_2, PI},
    sync::OnceLock,
};

pub(super) const DEFINITION: Definition = Definition { name: "bbh", grid: Grid::ONE_SECOND, new };

/// The spectrum rises as sin² between these frequencies.
const LOWEST: f64 = 20.0;
const RISEN: f64 = 30.0;

struct Bbh {
    masses: [(f64, f64); 2],
    mass_index: f64,
    t0: Distribution,
    phase: Distribution,
    segment: Segment,
    /// Each bin's frequency in hertz, and its rise times the f^(−7/6) of every inspiral.
    bins: OnceLock<Vec<(Frequency, f64)>>,
}

fn new(grid: Grid, parameters: &mut Parameters) -> Built {
    grid.check_band(LOWEST)?;
    let mut mass = |name| parameters.within(name, Uniform(30.0, 70.0), 1.0..=250.0, "solar masses");
    let masses = [mass("m1")?, mass("m2")?];
    let (m1, m2) = (masses[0].0, masses[1].0);
    let (signal, inspiral) = (grid.duration(), 1.25 * inspiral_time(m1, m2));
    let setting = match () {
        () if signal > inspiral.max(4.0) => "length",
        () if inspiral > 4.0 => ["m1", "m2"][usize::from(m2 < m1)],
        () => "sample_rate",
    };
    Ok(Box::new(Bbh {
        masses,
        mass_index: parameters.within("mass_index", Fixed(1.6), -20.0..=20.0, "as an index")?.0,
        t0: parameters.time(grid, 0.8, 0.8)?,
        phase: parameters.any("phase", Fixed(0.0)),
        segment: Segment::new(grid, (signal + inspiral + 2.0).max(8.0), setting)?,
        bins: OnceLock::new(),
    }))
}

/// Seconds from the lowest frequency to the merger, at leading order.
fn inspiral_time(m1: f64, m2: f64) -> f64 {
    let chirp_mass = (m1 * m2).powf(0.6) / (m1 + m2).powf(0.2) * SOLAR_MASS;
    5.0 / 256.0 * chirp_mass.powf(-5.0 / 3.0) * (PI * LOWEST).powf(-8.0 / 3.0)
}

/// The quantile `u` of the density m^(−index) between `low` and `high`.
fn power_law((low, high): (f64, f64), index: f64, u: f64) -> f64 {
    let (power, span) = (1.0 - index, (high / low).ln());
    let ln = if power == 0.0 { u * span } else { (u * (power * span).exp_m1()).ln_1p() / power };
    (low * ln.exp()).min(high)
}

impl Waveform for Bbh {
    fn columns(&self) -> &'static [&'static str] {
        &["m1", "m2", "t0", "phase"]
    }

    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>) {
        let [a, b] = self.masses.map(|range| power_law(range, self.mass_index, rng.random()));
        let (m1, m2) = (a.max(b), a.min(b));
        let (t0, phase) = (self.t0.draw(rng), self.phase.draw(rng));
        let bins = self.bins.get_or_init(|| {
            let frequencies = self.segment.bins_from(LOWEST).map(|bin| self.segment.frequency(bin));
            let rise = |f: f64| (FRAC_PI_2 * (f.min(RISEN) - LOWEST) / (RISEN - LOWEST)).sin();
            frequencies.map(|f| (Frequency::new(f), rise(f).powi(2) * f.powf(-7.0 / 6.0))).collect()
        });

        let model = PhenomD::new(m1 * m2 / (m1 + m2).powi(2));
        let total_mass = Frequency::new((m1 + m2) * SOLAR_MASS);
        let bins = &bins[..bins.partition_point(|bin| (bin.0 * total_mass).value < CUTOFF)];
        let spectrum = self.segment.spectrum(LOWEST, |values| {
            vectorised!(for (value, &(hertz, weight)) in values.iter_mut().zip(bins) {
                *value = model.at(hertz * total_mass) * weight;
            })
        });
        let (peak, peak_phase) = self.segment.peak(&spectrum);
        (vec![m1, m2, t0, phase], self.segment.signal(spectrum, t0 - peak, phase - peak_phase))
    }

    fn segment(&self) -> Option<usize> {
        Some(self.segment.length)
    }
}
