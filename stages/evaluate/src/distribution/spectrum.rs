//! The mean power spectra of two sets, and how far they lie apart.

use crate::profile::power_spectrum;
use pipe_fft::Float;
use pipe_format_table::Table;

/// Of the real spectrum's peak: −80 dB. Without it, bins that hold only rounding would decide.
const QUIET: f64 = 1e-8;

/// Each spectrum in decibels from the real one's peak, with [`QUIET`] added.
pub(crate) struct Spectra {
    real: Vec<f64>,
    generated: Vec<f64>,
    /// Of a signal, in samples.
    length: usize,
}

fn mean_power(rows: &[&[f32]]) -> Vec<f64> {
    let fft = Float::real_forward(rows[0].len());
    let mut mean = vec![0.0; fft.complex_len()];
    for row in rows {
        let power = power_spectrum(row.iter().copied().map(f64::from).collect(), &*fft);
        mean.iter_mut().zip(power).for_each(|(mean, power)| *mean += power);
    }
    mean.into_iter().map(|sum| sum / rows.len() as f64).collect()
}

impl Spectra {
    /// It uses rayon.
    pub fn of(sides: [&[&[f32]]; 2]) -> Self {
        let powers: [_; 2] = rayon::join(|| mean_power(sides[0]), || mean_power(sides[1])).into();
        let peak = powers[0].iter().copied().fold(0.0, f64::max);
        let decibels = |power: f64| 10.0 * (power / peak + QUIET).log10();
        let [real, generated] = powers.map(|powers| powers.into_iter().map(decibels).collect());
        Self { real, generated, length: sides[0][0].len() }
    }

    /// The root mean square over frequency of the spectra's ratio, in decibels.
    pub fn error(&self) -> f64 {
        let squares = self.real.iter().zip(&self.generated).map(|(a, b)| (a - b).powi(2));
        (squares.sum::<f64>() / self.real.len() as f64).sqrt()
    }

    /// The first column's name gives the unit of frequency, which is hertz if the rate is known.
    pub fn table(self, sample_rate: Option<f64>) -> Table {
        let unit = if sample_rate.is_some() { "hertz" } else { "cycles_per_sample" };
        let step = sample_rate.unwrap_or(1.0) / self.length as f64;
        let frequencies = (0..self.real.len()).map(|bin| bin as f64 * step).collect();
        let columns = [(unit, frequencies), ("real", self.real), ("generated", self.generated)];
        Table(columns.into_iter().map(|(name, values)| (name.into(), values)).collect())
    }
}
