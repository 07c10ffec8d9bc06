//! The named architectures, as lists of layers.

use pipe_api::SettingError;
use pipe_nn::{Activation, Conv, Dense, Layer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// Few channels and a wide field of view: trains in minutes on one core.
    #[default]
    Small,
    /// Dense networks in a basis that is fitted to the training set. It brings its own recipe.
    Basis,
    /// The DVGAN paper's Table II, with linear heads.
    Paper,
    /// Table II to the letter: sigmoid heads, and a dense layer before the derivative critic.
    PaperLiteral,
    /// Table II's first configuration.
    #[serde(rename = "paper-2.5m")]
    Paper25,
    /// Table II's second configuration.
    #[serde(rename = "paper-3.5m")]
    Paper35,
    /// For images: the generator and critic of the pulsar paper (Bao et al. 2022).
    Pulsar,
}

/// The length that Table II is written for. Other lengths get its extra dense layers for blips.
const PAPER_LENGTH: usize = 1024;

/// A preset, for signals of one shape and with its channels scaled by `width`.
pub struct Sized<'a> {
    preset: Preset,
    shape: &'a [usize],
    width: f64,
}

impl<'a> Sized<'a> {
    pub fn new(preset: Preset, shape: &'a [usize], width: f64) -> Result<Self, SettingError> {
        let message = match (preset, shape) {
            (Preset::Pulsar, [_]) => "`pulsar` is for images, and these signals are series",
            (Preset::Small | Preset::Basis | Preset::Pulsar, _) | (_, [_]) => {
                return Ok(Self { preset, shape, width });
            }
            _ => {
                "the DVGAN paper's networks are for series; images take `basis`, `small` or `pulsar`"
            }
        };
        Err(SettingError::new("architecture", message))
    }

    fn is_image(&self) -> bool {
        self.shape.len() == 2
    }

    pub fn latent(&self) -> usize {
        match self.preset {
            Preset::Small if self.is_image() => 16,
            Preset::Small => 8,
            Preset::Pulsar => 1024,
            _ => 100,
        }
    }

    /// In a basis it lacks the last layer, whose size depends on the training set.
    pub fn generator(&self) -> Vec<Layer> {
        // The channels after the dense layer, and after each transposed convolution but the last.
        let (channels, batch_norms): (&[usize], _) = match self.preset {
            Preset::Basis => return self.hidden_layers(),
            Preset::Small => (&[64, 32, 16], 0),
            Preset::Paper | Preset::PaperLiteral => (&[512, 256, 128, 64], 1),
            Preset::Paper25 => (&[512, 256, 128, 64, 32], 2),
            Preset::Paper35 => (&[256, 128, 64], 0),
            Preset::Pulsar => (&[128, 64], 0),
        };
        let (crops, relu) =
            (matches!(self.preset, Preset::Small | Preset::Pulsar), Activation::Relu);
        let growth = self.conv(1, relu, 0.0).stride.pow(channels.len() as u32);
        let made = if crops { self.shape } else { &[PAPER_LENGTH] };
        let start: Vec<usize> = made.iter().map(|size| size.div_ceil(growth)).collect();
        let first = self.scaled(channels[0]);

        let units = start.iter().product::<usize>() * first;
        // A trace can lie at any phase, which one dense layer cannot draw from so few numbers.
        let hidden = self.preset == Preset::Small && self.is_image();
        let mut layers = Vec::from_iter(hidden.then(|| dense(64, relu, 0.0)));
        layers.extend([dense(units, relu, 0.0), Layer::Reshape([&start[..], &[first]].concat())]);
        for (index, &channels) in channels[1..].iter().enumerate() {
            let conv = self.conv(self.scaled(channels), relu, 0.0);
            layers.push(Layer::TransposedConv(Conv { batch_norm: index < batch_norms, ..conv }));
        }
        layers.push(Layer::TransposedConv(self.conv(1, Activation::Linear, 0.0)));
        if start.iter().zip(self.shape).any(|(start, &size)| start * growth != size) {
            layers.push(if crops {
                Layer::Crop
            } else {
                dense(self.shape[0], Activation::Linear, 0.0)
            });
        }
        layers
    }

    /// The critic of the signal itself.
    pub fn critic(&self) -> Vec<Layer> {
        let channels: &[usize] = match self.preset {
            Preset::Small => return self.small_critic(),
            Preset::Basis => return [self.hidden_layers(), vec![self.head()]].concat(),
            Preset::Pulsar => return self.pulsar_critic(),
            Preset::Paper | Preset::PaperLiteral => &[64, 128, 256, 512],
            Preset::Paper25 => &[32, 64, 128, 256, 512],
            Preset::Paper35 => &[64, 128, 256],
        };
        let adapter = (self.shape[0] != PAPER_LENGTH)
            .then(|| dense(self.shape[0], Activation::LeakyRelu, 0.0));
        let top = [dense(100, Activation::LeakyRelu, 0.2), self.head()];
        adapter.into_iter().chain(self.paper_convs(channels)).chain(top).collect()
    }

    /// The critic of any other view.
    pub fn auxiliary(&self) -> Vec<Layer> {
        let start = match self.preset {
            Preset::Small | Preset::Basis | Preset::Pulsar => return self.critic(),
            Preset::PaperLiteral => {
                vec![dense(1024, Activation::Linear, 0.0), Layer::Reshape(vec![512, 2])]
            }
            _ => Vec::new(),
        };
        start.into_iter().chain(self.paper_convs(&[64, 128, 256])).chain([self.head()]).collect()
    }

    /// Of both networks in a basis.
    fn hidden_layers(&self) -> Vec<Layer> {
        vec![dense(self.scaled(128), Activation::Leaky(0.1), 0.0); 3]
    }

    fn small_critic(&self) -> Vec<Layer> {
        let leaky = Activation::Leaky(0.1);
        let channels: &[usize] = if self.is_image() { &[16, 16, 32, 64] } else { &[16, 32, 64] };
        let conv = |&channels| Layer::Conv(self.conv(self.scaled(channels), leaky, 0.0));
        channels.iter().map(conv).chain([dense(64, leaky, 0.0), self.head()]).collect()
    }

    fn pulsar_critic(&self) -> Vec<Layer> {
        let conv = |(channels, kernel)| {
            Layer::Conv(Conv {
                kernel,
                ..self.conv(self.scaled(channels), Activation::Leaky(0.1), 0.0)
            })
        };
        [(64, 4), (128, 4), (32, 3)].map(conv).into_iter().chain([self.head()]).collect()
    }

    /// Table II has a dropout of 0.5 after each, and another on flattening: together, 0.75.
    fn paper_convs(&self, channels: &[usize]) -> Vec<Layer> {
        let dropout = |index| if index + 1 == channels.len() { 0.75 } else { 0.5 };
        let conv = |(index, &channels)| {
            self.conv(self.scaled(channels), Activation::LeakyRelu, dropout(index))
        };
        channels.iter().enumerate().map(conv).map(Layer::Conv).collect()
    }

    fn head(&self) -> Layer {
        dense(
            1,
            if self.preset == Preset::PaperLiteral {
                Activation::Sigmoid
            } else {
                Activation::Linear
            },
            0.0,
        )
    }

    fn conv(&self, channels: usize, activation: Activation, dropout: f64) -> Conv {
        let (kernel, stride) = match self.preset {
            _ if self.is_image() => (4, 2),
            Preset::Small => (12, 4),
            _ => (5, 2),
        };
        Conv { channels, kernel, stride, batch_norm: false, activation, dropout }
    }

    fn scaled(&self, channels: usize) -> usize {
        ((channels as f64 * self.width).round() as usize).max(1)
    }
}

pub fn dense(units: usize, activation: Activation, dropout: f64) -> Layer {
    Layer::Dense(Dense { units, batch_norm: false, activation, dropout })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generator;
    use pipe_nn::Plan;

    fn parameters(preset: Preset, length: usize) -> [usize; 3] {
        let shape = &[length];
        let sized = Sized::new(preset, shape, 1.0).unwrap();
        let plans = [
            generator::plan(&sized.generator(), sized.latent(), None, shape),
            Plan::of(&sized.critic(), &[length, 1]),
            Plan::of(&sized.auxiliary(), &[length - 1, 1]),
        ];
        plans.map(|plan| plan.unwrap().parameters())
    }

    #[test]
    fn the_papers_networks_have_its_parameter_counts() {
        assert_eq!(parameters(Preset::Paper, 1024), [4_171_009, 4_138_441, 238_337]);
        assert_eq!(parameters(Preset::PaperLiteral, 1024)[2], 1_270_849);
        assert_eq!(parameters(Preset::Paper25, 1024)[1], 2_510_153);
        assert_eq!(parameters(Preset::Paper35, 1024)[1], 3_482_569);
        assert_eq!(parameters(Preset::Paper, 938)[0], 4_171_009 + 1025 * 938);
    }

    #[test]
    fn the_pulsar_networks_have_the_papers_shapes() {
        let sized = Sized::new(Preset::Pulsar, &[48, 48], 1.0).unwrap();
        let outputs = |plan: Plan| Vec::from_iter(plan.rows.into_iter().map(|row| row.output));
        let generator =
            generator::plan(&sized.generator(), sized.latent(), None, &[48, 48]).unwrap();
        assert_eq!(generator.rows[0].parameters, 1025 * 18432);
        assert_eq!(outputs(generator)[1..], [[12, 12, 128], [24, 24, 64], [48, 48, 1]]);
        let critic = Plan::of(&sized.critic(), &[48, 48, 1]).unwrap();
        assert_eq!(outputs(critic)[..3], [[24, 24, 64], [12, 12, 128], [6, 6, 32]]);
    }

    #[test]
    fn every_preset_fits_any_length() {
        for preset in
            [Preset::Small, Preset::Paper, Preset::PaperLiteral, Preset::Paper25, Preset::Paper35]
        {
            for length in [2, 63, 938, 1025, 4096] {
                assert!(parameters(preset, length).iter().all(|&count| count > 0));
            }
        }
    }
}
