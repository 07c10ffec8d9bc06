//! The model artifact.
//!
//! ```text
//! generator.safetensors   the generator's weights
//! model.json              Model
//! losses.csv              a row for each generator step: `step`, `generator`, and for each critic
//!                         `<view>_loss`, `<view>_wasserstein` and `<view>_penalty`
//! ```

use anyhow::{Context, Result, ensure};
use pipe_format_signals::Meta;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, fs, path::Path};

include!(concat!(env!("OUT_DIR"), "/code.rs"));

pub const WEIGHTS: &str = "generator.safetensors";
pub const MODEL: &str = "model.json";
pub const LOSSES: &str = "losses.csv";
/// The layer table of an evaluation's network.
pub const CLASSIFIER: &str = "classifier.json";

/// `model.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub version: u32,
    /// Of one generated signal.
    pub shape: Vec<usize>,
    /// The length of the generator's input.
    pub latent: usize,
    /// Of the training set.
    pub data: Meta,
    /// The generator's layers, as a pipeline would list them.
    pub generator: Value,
    /// The coordinates that the generator works in, if they are not the signals' own samples. Its
    /// first layer then takes only the first of the `latent` numbers, and the residual the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Value>,
    /// For `generator` and each critic's view, a row for each layer.
    pub networks: BTreeMap<String, Vec<LayerSummary>>,
}

/// One row of a network's layer table.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LayerSummary {
    /// Such as `conv 64, kernel 5, stride 2`.
    pub operation: String,
    pub output: Vec<usize>,
    pub parameters: usize,
}

impl LayerSummary {
    pub fn write_classifier(folder: &Path, layers: &[Self]) -> Result<()> {
        Ok(fs::write(folder.join(CLASSIFIER), serde_json::to_string_pretty(layers)? + "\n")?)
    }

    pub fn read_classifier(folder: &Path) -> Result<Vec<Self>> {
        serde_json::from_slice(&fs::read(folder.join(CLASSIFIER))?).context(CLASSIFIER)
    }
}

impl Model {
    pub const VERSION: u32 = 1;

    pub fn read(folder: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let json: Value = serde_json::from_slice(&fs::read(folder.join(MODEL))?)?;
            let version = &json["version"];
            ensure!(
                *version == Self::VERSION,
                "its version is {version}; this pipe reads {}",
                Self::VERSION
            );
            Ok(serde_json::from_value(json)?)
        };
        read().with_context(|| format!("cannot read {MODEL}"))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        Ok(fs::write(folder.join(MODEL), serde_json::to_string_pretty(self)? + "\n")?)
    }
}
