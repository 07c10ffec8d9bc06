//! The model artifact.
//!
//! ```text
//! generator.safetensors   the generator's weights
//! model.json              Model
//! critics.safetensors     optional: each critic's weights, for a training that starts from them
//! snapshots/<step>/       optional: the first two files, as they were after that step
//! losses.csv              a row for each generator step: `step`, `generator`, and for each critic
//!                         `<view>_loss`, `<view>_wasserstein` and `<view>_penalty`
//! ```

use anyhow::{Context, Result, ensure};
use pipe_format_signals::Meta;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

include!(concat!(env!("OUT_DIR"), "/code.rs"));

pub const WEIGHTS: &str = "generator.safetensors";
pub const MODEL: &str = "model.json";
pub const CRITICS: &str = "critics.safetensors";
pub const SNAPSHOTS: &str = "snapshots";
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
    /// The classes that the generator takes a weight for, after its latent numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    /// The generator's layers, as a pipeline would list them.
    pub generator: Value,
    /// The coordinates that the generator works in, if they are not the signals' own samples. Its
    /// first layer then takes only the first of the `latent` numbers, and the residual the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Value>,
    /// For `generator` and each critic's view, a row for each layer.
    pub networks: BTreeMap<String, Vec<LayerSummary>>,
    /// The settings of `train`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub training: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// The column of the training set's `params.csv` that held the classes.
    pub column: String,
    pub classes: Vec<Class>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    /// How many the training set had.
    pub signals: usize,
}

impl Condition {
    pub fn names(&self) -> Vec<String> {
        self.classes.iter().map(|class| class.name.clone()).collect()
    }
}

/// A model's own folder, or that of its snapshot after a step.
pub fn folder(model: &Path, snapshot: Option<usize>) -> Result<PathBuf> {
    let Some(step) = snapshot else { return Ok(model.into()) };
    let entries = fs::read_dir(model.join(SNAPSHOTS)).into_iter().flatten().flatten();
    let steps =
        Vec::from_iter(entries.filter_map(|it| it.file_name().to_str()?.parse::<usize>().ok()));
    let (first, last) = (steps.iter().min().zip(steps.iter().max()))
        .context("the model has no snapshots; set `snapshots` in its `train`")?;
    ensure!(
        steps.contains(&step),
        "the model has no snapshot of step {step}; it has one every {first} steps, up to {last}"
    );
    Ok(model.join(SNAPSHOTS).join(step.to_string()))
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
