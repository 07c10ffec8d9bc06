//! Layers as a pipeline lists them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One layer. Values are laid out as `[length, channels]` or `[height, width, channels]`. On an
/// image a kernel and a stride are square.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    /// Connects every value of its input to every unit.
    Dense(Dense),
    /// A convolution with "same" padding: the length is divided by the stride, rounding up.
    Conv(Conv),
    /// The transpose of a convolution: the length is multiplied by the stride.
    TransposedConv(Conv),
    /// Reads the same values as `[length, channels]` or `[height, width, channels]`.
    Reshape(Vec<usize>),
    /// Keeps the middle, as large as the signals.
    Crop,
    /// Each channel's mean over all positions.
    Average,
    /// Adds its input to what its layers give. If their shapes differ, the input is projected first.
    Residual(Branch),
    /// Puts the channels that its layers give after those of its input.
    Concat(Branch),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub layers: Vec<Layer>,
    /// Applied once the two are joined.
    #[serde(default)]
    pub activation: Activation,
    /// The share of the outputs that training sets to zero.
    #[serde(default)]
    pub dropout: f64,
}

/// What a layer ends with, in this order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending {
    pub batch_norm: bool,
    pub activation: Activation,
    pub dropout: f64,
}

impl Layer {
    pub fn ending(&self) -> Ending {
        match *self {
            Self::Dense(Dense { batch_norm, activation, dropout, .. })
            | Self::Conv(Conv { batch_norm, activation, dropout, .. })
            | Self::TransposedConv(Conv { batch_norm, activation, dropout, .. }) => {
                Ending { batch_norm, activation, dropout }
            }
            Self::Residual(Branch { activation, dropout, .. })
            | Self::Concat(Branch { activation, dropout, .. }) => {
                Ending { batch_norm: false, activation, dropout }
            }
            Self::Reshape(_) | Self::Crop | Self::Average => Ending::default(),
        }
    }

    /// The layers that it holds.
    pub fn within(&self) -> &[Self] {
        match self {
            Self::Residual(branch) | Self::Concat(branch) => &branch.layers,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dense {
    pub units: usize,
    /// Normalises each unit over the batch, before the activation.
    #[serde(default)]
    pub batch_norm: bool,
    #[serde(default)]
    pub activation: Activation,
    /// The share of the outputs that training sets to zero.
    #[serde(default)]
    pub dropout: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Conv {
    pub channels: usize,
    pub kernel: usize,
    #[serde(default = "one")]
    pub stride: usize,
    /// Normalises each channel over the batch, before the activation.
    #[serde(default)]
    pub batch_norm: bool,
    #[serde(default)]
    pub activation: Activation,
    /// The share of the outputs that training sets to zero.
    #[serde(default)]
    pub dropout: f64,
}

fn one() -> usize {
    1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    #[default]
    Linear,
    Relu,
    /// With Keras's slope, 0.3.
    LeakyRelu,
    /// A leaky ReLU with this slope.
    Leaky(f64),
    Tanh,
    Sigmoid,
    /// In its usual approximation by a tanh.
    Gelu,
    /// x·sigmoid(x).
    Silu,
}

impl Activation {
    /// The slope below zero, if the function is the identity above zero and straight below.
    pub fn slope(self) -> Option<f32> {
        match self {
            Self::Linear => Some(1.0),
            Self::Relu => Some(0.0),
            Self::LeakyRelu => Some(0.3),
            Self::Leaky(slope) => Some(slope as f32),
            Self::Tanh | Self::Sigmoid | Self::Gelu | Self::Silu => None,
        }
    }

    /// Whether the CPU applies it in one pass with a layer's bias. The others are dfdx's own.
    pub(crate) fn is_fused(self) -> bool {
        !matches!(self, Self::Gelu | Self::Silu)
    }
}

impl std::fmt::Display for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Reshape(_) => write!(f, "reshape"),
            Self::Crop => write!(f, "crop"),
            Self::Average => write!(f, "average"),
            Self::Residual(it) => write!(f, "residual sum, around {} layers", it.layers.len()),
            Self::Concat(it) => write!(f, "concat, around {} layers", it.layers.len()),
            Self::Dense(dense) => write!(f, "dense {}", dense.units),
            Self::Conv(it) | Self::TransposedConv(it) => {
                let kind = if matches!(self, Self::Conv(_)) { "conv" } else { "transposed conv" };
                write!(f, "{kind} {}, kernel {}, stride {}", it.channels, it.kernel, it.stride)
            }
        }?;
        let Ending { batch_norm, activation, dropout } = self.ending();
        if batch_norm {
            write!(f, ", batch norm")?;
        }
        match activation {
            Activation::Linear => Ok(()),
            Activation::Relu => write!(f, ", ReLU"),
            Activation::LeakyRelu => write!(f, ", leaky ReLU"),
            Activation::Leaky(slope) => write!(f, ", leaky ReLU ({slope})"),
            Activation::Tanh => write!(f, ", tanh"),
            Activation::Sigmoid => write!(f, ", sigmoid"),
            Activation::Gelu => write!(f, ", GELU"),
            Activation::Silu => write!(f, ", SiLU"),
        }?;
        if dropout > 0.0 { write!(f, ", dropout {dropout}") } else { Ok(()) }
    }
}
