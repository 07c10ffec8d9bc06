//! The metrics artifact, `metrics.json`: a flat map of numbers.

use anyhow::{Context, Result, bail};
use serde_json::Value;
use std::{collections::BTreeMap, fs, path::Path};

pub const METRICS: &str = "metrics.json";

/// Stands in place of an evaluation's metrics, and holds how many signals there were.
pub const TOO_FEW: &str = "too_few_signals";

pub type Metrics = BTreeMap<String, f64>;

/// Reads a folder's metrics, if it has any. `null`, and the bare `NaN` and `Infinity` that Python
/// writes, are read as NaN.
pub fn read(folder: &Path) -> Result<Option<Metrics>> {
    let path = folder.join(METRICS);
    if !path.exists() {
        return Ok(None);
    }
    parse(&fs::read_to_string(path)?).map(Some).with_context(|| format!("cannot read {METRICS}"))
}

/// A value that is not finite is written as `null`.
pub fn write(folder: &Path, metrics: &Metrics) -> Result<()> {
    Ok(fs::write(folder.join(METRICS), serde_json::to_string_pretty(metrics)? + "\n")?)
}

fn parse(text: &str) -> Result<Metrics> {
    let values: BTreeMap<String, Value> = json5::from_str(text)?;
    let number = |(name, value): (String, Value)| match value {
        Value::Null => Ok((name, f64::NAN)),
        Value::Number(number) => Ok((name, number.as_f64().unwrap_or(f64::NAN))),
        other => bail!("`{name}` is {other}; expected a number"),
    };
    values.into_iter().map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_python_writes() {
        let metrics =
            parse(r#"{"NaN": 1e-4, "b": NaN, "c": -Infinity, "d": null, "e": 3}"#).unwrap();
        assert_eq!((metrics["NaN"], metrics["e"]), (1e-4, 3.0));
        assert!(["b", "c", "d"].iter().all(|name| metrics[*name].is_nan()));
        let error = parse(r#"{"a": [1]}"#).unwrap_err();
        assert_eq!(error.to_string(), "`a` is [1]; expected a number");
    }
}
