//! The signals artifact.
//!
//! ```text
//! signals.npy          f32, count × length or count × height × width
//! holdout.npy          optional: rows that no model trains on
//! params.csv           optional: a row of numbers for each row of signals.npy
//! holdout_params.csv   optional: the same for holdout.npy
//! meta.json            optional: Meta
//! ```

pub mod npy;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

include!(concat!(env!("OUT_DIR"), "/code.rs"));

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

/// The count and the shape of the signals in an array. The first axis counts them, unless it is the
/// only one. An axis of one channel is dropped, be it last as in Keras or second as in PyTorch.
pub fn split_axes(axes: &[usize]) -> Result<(usize, Vec<usize>)> {
    ensure!(!axes.contains(&0), "it is empty: its shape is {axes:?}");
    Ok(match *axes {
        [length] | [length, 1] => (1, vec![length]),
        [count, length] | [count, length, 1] | [count, 1, length] => (count, vec![length]),
        [count, height, width] | [count, height, width, 1] | [count, 1, height, width] => {
            (count, vec![height, width])
        }
        _ => bail!("its shape is {axes:?}; expected signals × length, or images × height × width"),
    })
}

/// The axes of a matrix whose columns are taken as its rows.
pub fn transpose_axes(axes: &[usize]) -> Result<Vec<usize>> {
    ensure!(axes.len() <= 2, "its shape is {axes:?}, and only a matrix has signals in columns");
    Ok(axes.iter().rev().copied().collect())
}

/// Says where a signal is not finite, in words that follow the name of its row.
pub fn not_finite(signal: &[f32]) -> Option<String> {
    // Without a way out, this loop is vectorised.
    if signal.iter().fold(true, |all, value| all & value.is_finite()) {
        return None;
    }
    let at = signal.iter().position(|value| !value.is_finite())?;
    let what = match signal[at].is_nan() {
        true => "NaN",
        false => "infinity, or a number too large for float32,",
    };
    Some(format!("holds {what} at sample {at}"))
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
    /// The steps of each `preprocess` that the signals have been through, as a pipeline lists them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preprocessing: Vec<serde_json::Value>,
    /// What was left out on the way, for the report.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Default for Meta {
    fn default() -> Self {
        Self {
            version: 1,
            sample_rate: None,
            source: None,
            waveform: None,
            generated: false,
            preprocessing: Vec::new(),
            notes: Vec::new(),
        }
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
