//! `metrics.json` of any shape, as a flat map of numbers.

use anyhow::{Context, Result, ensure};
use pipe_api::metrics::{METRICS, Metrics};
use serde_json::Value;
use std::{fs, path::Path};

const MOST_BYTES: u64 = 16 << 20;
const MOST_METRICS: usize = 10_000;
/// The brackets that may be open at once.
const MOST_DEPTH: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measured {
    /// By dotted path. `null`, and the bare `NaN` and `Infinity` that Python writes, are NaN.
    pub numbers: Metrics,
    /// The paths of what is no number: texts, flags and lists of several values.
    pub others: Vec<String>,
}

/// A folder without the file has measured nothing.
pub fn read(folder: &Path) -> Result<Measured> {
    let path = folder.join(METRICS);
    if path.exists() { read_file(&path) } else { Ok(Measured::default()) }
}

/// An error names the file, but not its folder.
pub fn read_file(path: &Path) -> Result<Measured> {
    let read = || parse(&read_json(path)?);
    read()
        .with_context(|| format!("cannot read {}", path.file_name().unwrap_or_default().display()))
}

/// JSON, with the bare `NaN` and `Infinity` that Python writes.
pub(crate) fn read_json(path: &Path) -> Result<Value> {
    ensure!(fs::metadata(path)?.len() <= MOST_BYTES, "it is over {} MiB", MOST_BYTES >> 20);
    let text = crate::rows::decode(&fs::read(path)?).into_owned();
    // The parser recurses. Brackets in texts count too, which errs on the safe side.
    let depths = text.bytes().scan(0usize, |depth, byte| {
        *depth += usize::from(b"[{".contains(&byte));
        *depth = depth.saturating_sub(b"]}".contains(&byte).into());
        Some(*depth)
    });
    ensure!(depths.max() <= Some(MOST_DEPTH), "it is nested over {MOST_DEPTH} levels deep");
    Ok(json5::from_str(&text)?)
}

fn parse(json: &Value) -> Result<Measured> {
    let mut measured = Measured::default();
    measured.add("", json)?;
    Ok(measured)
}

impl Measured {
    fn add(&mut self, path: &str, value: &Value) -> Result<()> {
        let below =
            |name: &str| if path.is_empty() { name.into() } else { format!("{path}.{name}") };
        // A file may hold a bare number.
        let name = if path.is_empty() { "value" } else { path };
        match value {
            Value::Object(fields) => {
                fields.iter().try_for_each(|(name, value)| self.add(&below(name), value))?;
            }
            Value::Array(items) if items.len() == 1 => self.add(path, &items[0])?,
            Value::Array(items) if items.iter().any(Value::is_object) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(&below(&index.to_string()), item)?;
                }
            }
            Value::Null | Value::Number(_) => {
                let earlier = self.numbers.insert(name.into(), value.as_f64().unwrap_or(f64::NAN));
                ensure!(earlier.is_none(), "two of its values are both named `{name}`");
                ensure!(self.numbers.len() <= MOST_METRICS, "it has over {MOST_METRICS} numbers");
            }
            _ => self.others.push(name.into()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(text: &str) -> Result<String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(METRICS), text).unwrap();
        read(folder.path()).map(|it| format!("{:?} {:?}", it.numbers, it.others))
    }

    #[test]
    fn the_numbers_of_any_shape_are_found_and_the_rest_is_named() {
        for (text, expected) in [
            (
                r#"{"a": 1e-4, "b": NaN, "c": -Infinity, "d": null}"#,
                r#"{"a": 0.0001, "b": NaN, "c": NaN, "d": NaN} []"#,
            ),
            (
                r#"{"acc": 0.9, "name": "svm", "ok": true, "f1": [1, 2]}"#,
                r#"{"acc": 0.9} ["name", "ok", "f1"]"#,
            ),
            (
                "\u{feff}{\"acc\": 0.9, \"auc\": {\"test\": 0.8}}",
                r#"{"acc": 0.9, "auc.test": 0.8} []"#,
            ),
            (r#"[{"test/loss": [2]}]"#, r#"{"test/loss": 2.0} []"#),
            (r#"{"folds": [{"a": 1}, {"a": 2}]}"#, r#"{"folds.0.a": 1.0, "folds.1.a": 2.0} []"#),
            ("0.5\n", r#"{"value": 0.5} []"#),
        ] {
            assert_eq!(of(text).unwrap(), expected);
        }
    }

    #[test]
    fn an_ambiguous_or_bottomless_file_is_refused() {
        let error = |text: &str| format!("{:#}", of(text).unwrap_err());
        assert!(error(r#"{"a.b": 1, "a": {"b": 2}}"#).ends_with("are both named `a.b`"));
        assert!(error(&"[".repeat(1 << 20)).ends_with("nested over 64 levels deep"));
    }
}
