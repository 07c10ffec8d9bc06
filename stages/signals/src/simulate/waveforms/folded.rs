//! What pulsars and their impostors share: a pulse folded into sub-integrations and sub-bands, in
//! noise, and then stored as HTRU 1 stores it.

use super::{Grid, Rng};
use crate::{
    candidate::{Plot, SIDE, resize},
    normal::normal_draws,
    simulate::distribution::Distribution::{Normal, Uniform},
};
use pipe_vectors::{elementary::exp, vectorised};
use rand::RngExt;

pub(super) const GRID: Grid = Grid { length: SIDE, sample_rate: 1.0 };
pub(super) const TIMES: usize = 19;
pub(super) const BANDS: usize = 16;
const BINS: usize = 64;

/// The pulse's brightness in one sub-integration or sub-band, and the turns by which it is late.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub gain: f64,
    pub lag: f64,
}

pub(super) struct Pulse {
    /// Of the profile summed over the whole plot, under a matched filter.
    pub snr: f64,
    /// The width at half height, in turns.
    pub duty: f64,
    pub phase: f64,
    pub times: [Slice; TIMES],
    pub bands: [Slice; BANDS],
}

pub(super) fn normal(rng: &mut Rng) -> f64 {
    Normal { mean: 0.0, sd: 1.0 }.draw(rng)
}

impl Pulse {
    /// As bright everywhere, at a random phase, and moving evenly by `drift`.
    pub fn steady(rng: &mut Rng, snr: f64, duty: f64, drift: f64) -> Self {
        let lag = |at: usize| drift * (at as f64 / (TIMES - 1) as f64 - 0.5);
        let times = std::array::from_fn(|at| Slice { gain: 1.0, lag: lag(at) });
        let bands = [Slice { gain: 1.0, lag: 0.0 }; BANDS];
        Self { snr, duty, phase: Uniform(0.0, 1.0).draw(rng), times, bands }
    }

    /// One plot without its noise, whose variance is to be 1.
    fn fold(&self, plot: Plot) -> Vec<f64> {
        let (rows, summed): (&[Slice], &[Slice]) = match plot {
            Plot::SubIntegrations => (&self.times, &self.bands),
            Plot::SubBands => (&self.bands, &self.times),
        };
        // No pulse is narrower than a bin.
        let sigma = self.duty.hypot(1.0 / BINS as f64) / (8.0 * 2f64.ln()).sqrt();
        let mut image = vec![0.0; rows.len() * BINS];
        for (row, values) in rows.iter().zip(image.chunks_mut(BINS)) {
            for part in summed.iter().filter(|part| row.gain * part.gain > 0.0) {
                let centre = self.phase + row.lag + part.lag;
                add_pulse(values, row.gain * part.gain, centre, sigma);
            }
        }
        let profile: Vec<f64> =
            (0..BINS).map(|bin| image[bin..].iter().step_by(BINS).sum()).collect();
        let mean = profile.iter().sum::<f64>() / BINS as f64;
        let power = profile.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        let scale = self.snr * (rows.len() as f64 / power).sqrt();
        image.iter().map(|value| value * scale).collect()
    }

    /// In noise, with each row scaled to bytes from 0 to 1, and resized to a square.
    pub fn image(&self, rng: &mut Rng, plot: Plot, side: usize) -> Vec<f64> {
        // The two plots of one candidate have unrelated noise.
        let mut noise: Rng = rand::SeedableRng::seed_from_u64(rng.random::<u64>() ^ plot as u64);
        let mut image = self.fold(plot);
        let noise = normal_draws(&mut noise, image.len());
        image.iter_mut().zip(noise).for_each(|(value, noise)| *value += noise);
        image.chunks_mut(BINS).for_each(round_to_bytes);
        resize(&image, BINS, side)
    }
}

/// Adds a Gaussian that wraps round the row, and ends at 5 `sigma`. Its `centre` and `sigma` are
/// in turns.
fn add_pulse(row: &mut [f64], height: f64, centre: f64, sigma: f64) {
    let sharpness = sigma.recip();
    vectorised!(for (bin, value) in row.iter_mut().enumerate() {
        let turns = f64::from(bin as i32) / BINS as f64 - centre;
        let distance = (turns - turns.round_ties_even()).abs() * sharpness;
        *value += if distance < 5.0 { height * exp(-0.5 * distance * distance) } else { 0.0 };
    });
}

/// Scales a row to run from 0 to 1, in 255 steps.
fn round_to_bytes(row: &mut [f64]) {
    vectorised!({
        let (mut least, mut most) = (f64::MAX, f64::MIN);
        for &value in &*row {
            (least, most) = (least.min(value), most.max(value));
        }
        for value in row {
            *value = (255.0 * (*value - least) / (most - least)).round() / 255.0;
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folded_profile_has_the_given_snr_width_and_phase() {
        let mut pulse = Pulse::steady(&mut rand::SeedableRng::seed_from_u64(0), 20.0, 0.125, 0.0);
        pulse.phase = 0.25;
        for (plot, rows) in [(Plot::SubIntegrations, TIMES), (Plot::SubBands, BANDS)] {
            let image = pulse.fold(plot);
            let mean = image.iter().sum::<f64>() / image.len() as f64;
            let snr = image.iter().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
            assert!(image.len() == rows * BINS && (snr - 20.0).abs() < 1e-9);
            assert!([12, 20].iter().all(|&bin| (image[bin] / image[16] - 0.5).abs() < 0.01));
        }
    }
}
