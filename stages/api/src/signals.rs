//! The signals artifact.
//!
//! ```text
//! signals.npy          f32, count × length or count × height × width
//! holdout.npy          optional: rows that no model trains on
//! params.csv           optional: a row of numbers for each row of signals.npy
//! holdout_params.csv   optional: the same for holdout.npy
//! meta.json            optional: Meta
//! ```

use crate::npy;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

pub const SIGNALS: &str = "signals.npy";
pub const HOLDOUT: &str = "holdout.npy";
pub const PARAMS: &str = "params.csv";
pub const HOLDOUT_PARAMS: &str = "holdout_params.csv";
pub const META: &str = "meta.json";

/// Signals of one shape, row after row.
#[derive(Clone, Debug, PartialEq)]
pub struct Signals {
    /// Of one signal: `[length]` or `[height, width]`. No entry is 0.
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Signals {
    /// Reads a folder's `signals.npy`.
    pub fn read(folder: &Path) -> Result<Self> {
        npy::read(&folder.join(SIGNALS))
    }

    /// Reads what an evaluation compares with: `holdout.npy` if there is one, else `signals.npy`.
    pub fn read_held_out(folder: &Path) -> Result<Self> {
        let holdout = folder.join(HOLDOUT);
        if holdout.exists() { npy::read(&holdout) } else { Self::read(folder) }
    }

    /// Writes a folder's `signals.npy`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        npy::write(&folder.join(SIGNALS), self)
    }

    /// The number of values in one signal.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.size()
    }

    /// The largest magnitude of any value.
    pub fn peak(&self) -> f32 {
        self.values.iter().fold(0.0, |peak, value| value.abs().max(peak))
    }

    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.size()..][..self.size()]
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.size())
    }
}

/// Where a data set comes from. Generated signals keep their training set's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Simulated,
    Real,
}

/// `meta.json`. A user's stage may leave out any of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub version: u32,
    /// In hertz.
    pub sample_rate: Option<f64>,
    pub source: Option<Source>,
    /// The `waveform` of `simulate`.
    pub waveform: Option<String>,
    /// Whether a model made these signals.
    pub generated: bool,
}

impl Default for Meta {
    fn default() -> Self {
        Self { version: 1, sample_rate: None, source: None, waveform: None, generated: false }
    }
}

impl Meta {
    /// A folder without the file gives the default.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(META);
        if !path.exists() {
            return Ok(Self::default());
        }
        let meta: Self = serde_json::from_slice(&fs::read(&path)?).context(META)?;
        let version = meta.version;
        ensure!(version <= Self::default().version, "{META} has version {version}: upgrade pipe");
        Ok(meta)
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        Ok(fs::write(folder.join(META), serde_json::to_string_pretty(self)? + "\n")?)
    }
}
