//! What a critic is shown of a signal.

use pipe_nn::Transform;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum View {
    /// The signal itself.
    Signal,
    /// The signal itself, for a second critic: the control for every other view.
    SignalAgain,
    /// `x[i + 1] − x[i]`.
    Derivative,
    /// `x[i + 2] − 2·x[i + 1] + x[i]`.
    SecondDerivative,
    /// The mean of 8 samples in a row.
    MovingAverage,
    /// The amplitude spectrum.
    Spectrum,
}

impl View {
    pub fn name(self) -> &'static str {
        serde_variant::to_variant_name(&self).expect("a view is a unit variant")
    }

    pub fn transform(self) -> Transform {
        match self {
            Self::Signal | Self::SignalAgain => Transform::Filter(&[1.0]),
            Self::Derivative => Transform::Filter(&[-1.0, 1.0]),
            Self::SecondDerivative => Transform::Filter(&[1.0, -2.0, 1.0]),
            Self::MovingAverage => Transform::Filter(&[0.125; 8]),
            Self::Spectrum => Transform::Amplitude { floor: 1e-3 },
        }
    }
}
