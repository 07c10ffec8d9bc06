//! What a critic is shown of a signal.

use pipe_nn::Transform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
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

    /// Of a mapping from views to numbers. A derived one would take any name.
    pub(crate) fn weights_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = std::collections::BTreeMap::<Self, f64>::json_schema(generator);
        schema.insert("propertyNames".into(), generator.subschema_for::<Self>().into());
        schema
    }

    /// On an image, a filter runs along each axis.
    pub fn transform(self, shape: &[usize]) -> Transform {
        let taps: &[f32] = match self {
            Self::Signal | Self::SignalAgain => return Transform::IDENTITY,
            Self::Spectrum => return Transform::Amplitude { floor: 1e-3 },
            Self::Derivative => &[-1.0, 1.0],
            Self::SecondDerivative => &[1.0, -2.0, 1.0],
            Self::MovingAverage => &[0.125; 8],
        };
        match *shape {
            [_, width] => Transform::Filters { taps, width },
            _ => Transform::Filter(taps),
        }
    }
}
