//! The families of signals. A new one is a file with a [`Definition`], and a variant of [`Kind`].

mod bbh;
mod blip;
mod folded;
mod noise_burst;
mod non_pulsar;
mod pulsar;
mod pulse;
mod ringdown;
mod sine_gaussian;

use super::parameters::Parameters;
use pipe_api::SettingError;
use pipe_vectors::{elementary::exp, vectorised};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) type Rng = rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    /// A Gaussian pulse.
    Pulse,
    /// A damped sine.
    Ringdown,
    /// The merger of two black holes without spin (IMRPhenomD).
    Bbh,
    /// A model of LIGO's blip glitches, whitened.
    Blip,
    /// The same model, fitted to low-frequency blips.
    LowFrequencyBlip,
    /// The same model, fitted to tomtes.
    Tomte,
    /// The same model, fitted to koi fish.
    KoiFish,
    /// Those four classes of glitch in one set, with a label for each signal.
    Glitch,
    /// A sine under a Gaussian.
    SineGaussian,
    /// Band-limited white noise under a Gaussian.
    NoiseBurst,
    /// A folded pulsar, as an image.
    Pulsar,
    /// Noise or radio interference that a pulsar search has folded, as an image.
    NonPulsar,
}

impl Kind {
    pub fn definition(self) -> Definition {
        match self {
            Self::Pulse => pulse::DEFINITION,
            Self::Ringdown => ringdown::DEFINITION,
            Self::Bbh => bbh::DEFINITION,
            Self::Blip => blip::BLIP,
            Self::LowFrequencyBlip => blip::LOW_FREQUENCY_BLIP,
            Self::Tomte => blip::TOMTE,
            Self::KoiFish => blip::KOI_FISH,
            Self::Glitch => blip::GLITCH,
            Self::SineGaussian => sine_gaussian::DEFINITION,
            Self::NoiseBurst => noise_burst::DEFINITION,
            Self::Pulsar => pulsar::DEFINITION,
            Self::NonPulsar => non_pulsar::DEFINITION,
        }
    }

    pub fn is_image(self) -> bool {
        matches!(self, Self::Pulsar | Self::NonPulsar)
    }
}

pub(super) struct Definition {
    pub name: &'static str,
    /// The default.
    pub grid: Grid,
    /// Takes and checks the parameters. Every check of a pipeline calls it, so tables can wait.
    pub new: fn(Grid, &mut Parameters) -> Built,
}

pub(super) type Built = Result<Box<dyn Waveform>, SettingError>;

pub(super) trait Waveform: Sync {
    /// The header of `params.csv`.
    fn columns(&self) -> &'static [&'static str];

    /// One signal's row of `params.csv`, and its samples at any scale.
    fn draw(&self, rng: &mut Rng) -> (Vec<f64>, Vec<f64>);

    /// The length of the segment that each signal is cut from, if it is.
    fn segment(&self) -> Option<usize> {
        None
    }
}

/// 1 / τ, since multiplying is faster than dividing. It is finite, so that 0 times it is 0.
fn decay_rate(tau: f64) -> f64 {
    tau.recip().min(f64::MAX)
}

/// The times at which a signal is sampled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grid {
    pub length: usize,
    pub sample_rate: f64,
}

impl Grid {
    const ONE_SECOND: Self = Self { length: 1024, sample_rate: 1024.0 };

    pub fn duration(self) -> f64 {
        self.length as f64 / self.sample_rate
    }

    /// The `signal` at each sample's time since `t0`. It must be `#[inline(always)]`.
    fn sample(self, t0: f64, signal: impl Fn(f64) -> f64) -> Vec<f64> {
        vectorised!({
            let mut samples = vec![0.0; self.length];
            for (index, sample) in samples.iter_mut().enumerate() {
                *sample = signal(f64::from(index as i32) / self.sample_rate - t0);
            }
            samples
        })
    }

    /// exp(−(t − t0)² / τ²)
    fn gaussian(self, t0: f64, tau: f64) -> Vec<f64> {
        let rate = decay_rate(tau);
        self.sample(
            t0,
            #[inline(always)]
            move |age| exp(-(age * rate).powi(2)),
        )
    }

    /// Refuses a sample rate too low for a waveform whose spectrum starts at `lowest` hertz.
    fn check_band(self, lowest: f64) -> Result<(), SettingError> {
        let least = 4.0 * lowest;
        let message = format!("this waveform starts at {lowest} Hz and needs {least} Hz or more");
        SettingError::unless(self.sample_rate >= least, "sample_rate", message)
    }
}
