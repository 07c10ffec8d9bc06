//! The `classifier` setting: the networks that tell classes apart, and how they train.

use pipe_api::SettingError;
use pipe_nn::{Activation, Branch, Conv, Dense, Layer, Optimizer, Plan, Update};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, IntoDeserializer},
};

pub(crate) const UPDATE: Update =
    Update::plain(Optimizer::Adam { betas: [0.9, 0.999], epsilon: 1e-7 }, 2e-3);

/// A preset's name, or a list of all layers but the last, which gives the logits.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Network {
    Preset(ClassifierPreset),
    Layers(Vec<Layer>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClassifierPreset {
    /// Three convolutions and a dense layer.
    Cnn,
    /// A convolution, three residual blocks with batch norm, and each channel's mean.
    Resnet,
}

impl Default for Network {
    fn default() -> Self {
        Self::Preset(ClassifierPreset::Cnn)
    }
}

impl Network {
    /// For signals of this shape.
    pub fn plan(&self, shape: &[usize], logits: usize) -> Result<Plan, SettingError> {
        let is_image = shape.len() == 2;
        let mut layers = match self {
            Self::Preset(ClassifierPreset::Cnn) => cnn(is_image),
            Self::Preset(ClassifierPreset::Resnet) => resnet(is_image),
            Self::Layers(layers) => layers.clone(),
        };
        layers.push(Layer::Dense(Dense { units: logits, ..Dense::default() }));
        Plan::of(&layers, &[shape, &[1]].concat()).map_err(|error| match self {
            Self::Layers(listed) if error.layer < listed.len() => {
                SettingError::new(&format!("classifier.{}", error.layer), error.message)
            }
            _ => SettingError::new("classifier", error.message),
        })
    }
}

/// It halves each side of an image, and quarters a series.
fn shrinking(is_image: bool, channels: usize, activation: Activation) -> Conv {
    let (kernel, stride) = if is_image { (4, 2) } else { (12, 4) };
    Conv { channels, kernel, stride, activation, ..Conv::default() }
}

fn cnn(is_image: bool) -> Vec<Layer> {
    let activation = Activation::Leaky(0.1);
    let conv = |channels| Layer::Conv(shrinking(is_image, channels, activation));
    let hidden = Layer::Dense(Dense { units: 64, activation, dropout: 0.5, ..Dense::default() });
    vec![conv(16), conv(16), conv(32), hidden]
}

/// Its blocks are the basic ones of He et al. (2016), and each halves the size.
fn resnet(is_image: bool) -> Vec<Layer> {
    let (activation, kernel) = (Activation::Relu, if is_image { 3 } else { 9 });
    let block = |channels| {
        let conv = |stride, activation| {
            Layer::Conv(Conv {
                channels,
                kernel,
                stride,
                batch_norm: true,
                activation,
                dropout: 0.0,
            })
        };
        let layers = vec![conv(2, activation), conv(1, Activation::Linear)];
        Layer::Residual(Branch { layers, activation, dropout: 0.0 })
    };
    let stem = Layer::Conv(Conv { batch_norm: true, ..shrinking(is_image, 16, activation) });
    vec![stem, block(16), block(32), block(64), Layer::Average]
}

/// A derived one would not say which name or which field of a layer is wrong.
impl<'de> Deserialize<'de> for Network {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Network;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("`cnn`, `resnet` or a list of layers")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Network, E> {
                ClassifierPreset::deserialize(name.into_deserializer()).map(Network::Preset)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Network, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Network::Layers)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
