//! What a critic is shown of a signal.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum View {
    /// The signal itself.
    Signal,
    /// `x[i + 1] − x[i]`.
    Derivative,
}

impl View {
    pub fn name(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::Derivative => "derivative",
        }
    }

    /// The view is `Σ taps[j] · x[i + j]`.
    pub fn taps(self) -> &'static [f32] {
        match self {
            Self::Signal => &[1.0],
            Self::Derivative => &[-1.0, 1.0],
        }
    }

    /// The view's length for signals of `length`, if they are long enough to have one.
    pub fn length(self, length: usize) -> Option<usize> {
        length.checked_sub(self.taps().len()).map(|rest| rest + 1)
    }
}
