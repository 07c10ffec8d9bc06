//! Conditions on a job's labels and settings.

use crate::study::numeric;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{collections::BTreeMap, fmt};

/// A label as YAML reads it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a label")]
pub enum Label {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Flag(flag) => flag.fmt(formatter),
        }
    }
}

impl Label {
    /// Whether two labels are spelt alike, or are the same number.
    pub fn same(a: &str, b: &str) -> bool {
        a == b || numeric(a).is_some_and(|it| numeric(b) == Some(it))
    }
}

/// For each name, the value that it must have, or a list of those that it may have. The name of a
/// setting may be a dotted path.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Condition(pub BTreeMap<String, Value>);

impl Condition {
    pub fn holds_for_settings(&self, settings: &Value) -> bool {
        self.0.iter().all(|(path, wanted)| {
            let value = setting(settings, path);
            equal(value, wanted) || choices(wanted).iter().any(|it| equal(value, it))
        })
    }

    pub fn holds_for_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|(axis, wanted)| {
            let is_its = |it: &Value| {
                let text = it.as_str().map_or_else(|| it.to_string(), String::from);
                labels.get(axis).is_some_and(|label| Label::same(label, &text))
            };
            choices(wanted).iter().any(is_its)
        })
    }
}

/// By its dotted path. One that is not there is null.
pub fn setting<'a>(settings: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(settings, |value, name| &value[name])
}

fn choices(wanted: &Value) -> &[Value] {
    wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice)
}

/// As `==`, but `1` equals `1.0`.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(fields), Value::Object(others)) => {
            fields.keys().chain(others.keys()).all(|name| equal(&a[name], &b[name]))
        }
        _ => a == b,
    }
}
