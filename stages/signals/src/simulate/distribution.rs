//! How a physical parameter varies from signal to signal.

use super::waveforms::Rng;
use pipe_api::SettingError;
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;
use std::f64::consts::TAU;

/// A number, `[low, high]`, `{mean, sd}` or `{log_mean, log_sd}`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", untagged, deny_unknown_fields)]
pub(crate) enum Distribution {
    Fixed(f64),
    Uniform(f64, f64),
    Normal {
        mean: f64,
        sd: f64,
    },
    /// The natural logarithm is normal.
    LogNormal {
        log_mean: f64,
        log_sd: f64,
    },
}

/// The random numbers from which any distribution makes one value.
#[derive(Clone, Copy)]
pub(crate) struct Deviate {
    /// From 0 to 1.
    uniform: f64,
    /// Of mean 0 and variance 1.
    pub normal: f64,
}

impl Deviate {
    pub fn draw(rng: &mut Rng) -> Self {
        let (u, v): (f64, f64) = (rng.random(), rng.random());
        Self { uniform: u, normal: (-2.0 * (1.0 - u).ln()).sqrt() * (TAU * v).cos() }
    }

    /// Gives its normal number this correlation with that of `other`.
    pub fn correlated(self, other: Self, correlation: f64) -> Self {
        let own = (1.0 - correlation * correlation).sqrt();
        Self { normal: correlation * other.normal + own * self.normal, ..self }
    }
}

impl Distribution {
    /// Takes two numbers from `rng` in every case, so that fixing one parameter leaves the draws
    /// of the others as they were.
    pub fn draw(self, rng: &mut Rng) -> f64 {
        self.value(Deviate::draw(rng))
    }

    pub fn value(self, Deviate { uniform, normal }: Deviate) -> f64 {
        match self {
            Self::Fixed(value) => value,
            Self::Uniform(low, high) => low + (high - low) * uniform,
            Self::Normal { mean, sd } => mean + sd * normal,
            Self::LogNormal { log_mean, log_sd } => (log_mean + log_sd * normal).exp(),
        }
    }

    /// Refuses one that may give 0 or less, as the setting `name`.
    pub fn check_positive(self, name: &str) -> Result<(), SettingError> {
        let message = match self {
            Self::Fixed(low) | Self::Uniform(low, _) if low <= 0.0 => {
                format!("it must be above 0, not {low}")
            }
            Self::Normal { .. } => {
                "a normal distribution goes below 0; give {log_mean, log_sd} or [low, high]".into()
            }
            _ => return Ok(()),
        };
        Err(SettingError::new(name, message))
    }

    /// The least and greatest values, unless the tails are endless.
    pub fn range(self) -> Option<(f64, f64)> {
        match self {
            Self::Fixed(value) => Some((value, value)),
            Self::Uniform(low, high) => Some((low, high)),
            Self::Normal { .. } | Self::LogNormal { .. } => None,
        }
    }
}

impl Serialize for Distribution {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Distribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(deserializer)?;
        let message = match Self::deserialize(&given) {
            Ok(Self::Uniform(low, high)) if low == high => return Ok(Self::Fixed(low)),
            Ok(Self::Uniform(low, high)) if low > high => {
                format!("the range runs backwards; write [{high}, {low}]")
            }
            Ok(Self::Normal { sd, .. } | Self::LogNormal { log_sd: sd, .. }) if sd < 0.0 => {
                format!("a standard deviation cannot be {sd}")
            }
            Ok(distribution) => return Ok(distribution),
            Err(_) => format!(
                "expected a number, [low, high], {{mean, sd}} or {{log_mean, log_sd}}, not {given}"
            ),
        };
        Err(D::Error::custom(message))
    }
}
