//! `metrics.json`, as a built-in writes it: a flat map of numbers.

use anyhow::Result;
use std::{collections::BTreeMap, fs, path::Path};

pub const METRICS: &str = "metrics.json";

pub type Metrics = BTreeMap<String, f64>;

/// A value that is not finite is written as `null`.
pub fn write(folder: &Path, metrics: &Metrics) -> Result<()> {
    Ok(fs::write(folder.join(METRICS), serde_json::to_string_pretty(metrics)? + "\n")?)
}
