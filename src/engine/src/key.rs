//! The fields of a key. One traversal writes them to a [`Sink`], which either hashes them or
//! keeps them to explain a rerun, so the two cannot disagree.

use crate::{Digest, digest::Hasher};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A built-in's setting, or a command's variable.
    Setting,
    Uses,
    /// A built-in's fingerprint.
    Code,
    Command,
    /// A command's declared source code.
    Script,
    File,
    Env,
    Tool,
    Input,
    /// A file that the stage's environment is built from. A kind's position is in the key.
    Environment,
}

impl Kind {
    /// Whether `--accept` may overlook a change.
    pub fn is_code(self) -> bool {
        matches!(self, Self::Code | Self::Command | Self::Script | Self::Tool | Self::Environment)
    }
}

/// A kind, a name and a value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field(pub Kind, pub String, pub String);

pub trait Sink {
    fn field(&mut self, kind: Kind, name: &str, value: &str);
}

impl Sink for Hasher {
    fn field(&mut self, kind: Kind, name: &str, value: &str) {
        self.part([kind as u8]).part(name).part(value);
    }
}

impl Sink for Vec<Field> {
    fn field(&mut self, kind: Kind, name: &str, value: &str) {
        self.push(Field(kind, name.into(), value.into()));
    }
}

/// Calls `leaf` with the path and JSON text of each value in a mapping, whatever the order of its
/// keys. A list of scalars is one value.
pub fn flatten(mapping: &Value, leaf: &mut dyn FnMut(&str, &str)) {
    if mapping.as_object().is_some_and(|entries| !entries.is_empty()) {
        descend(mapping, "", leaf);
    }
}

fn descend(value: &Value, path: &str, leaf: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_unstable_by_key(|(name, _)| *name);
            let dot = if path.is_empty() { "" } else { "." };
            for (name, value) in entries {
                let plain = !name.is_empty() && !name.contains(['.', '[', '"']);
                let name =
                    if plain { name.clone() } else { Value::from(name.as_str()).to_string() };
                descend(value, &format!("{path}{dot}{name}"), leaf);
            }
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            for (index, item) in items.iter().enumerate() {
                descend(item, &format!("{path}[{index}]"), leaf);
            }
        }
        _ => leaf(path, &value.to_string()),
    }
}

/// The hash of a mapping's [`flatten`]ed form.
pub fn digest(mapping: &Value) -> Digest {
    let mut hasher = Hasher::default();
    flatten(mapping, &mut |path, value| hasher.field(Kind::Setting, path, value));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, seq::SliceRandom};
    use rand_chacha::ChaCha8Rng;
    use serde_json::json;
    use std::collections::HashMap;

    /// Drawn from few, awkward parts, so that near misses are common.
    fn draw(random: &mut ChaCha8Rng, depth: usize) -> Value {
        const NAMES: [&str; 6] = ["a", "b", "a.b", "a[0]", "", "\"a.b\""];
        let length = random.random_range(0..3);
        match random.random_range(0..if depth == 0 { 1 } else { 3 }) {
            0 => {
                [json!(1), json!("1"), json!(null), json!("{}")][random.random_range(0..4)].clone()
            }
            1 => (0..length).map(|_| draw(random, depth - 1)).collect(),
            _ => (0..length)
                .map(|_| (NAMES[random.random_range(0..6)], draw(random, depth - 1)))
                .collect(),
        }
    }

    fn shuffle(value: &Value, random: &mut ChaCha8Rng) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| shuffle(item, random)).collect(),
            Value::Object(entries) => {
                let mut entries: Vec<_> = entries.iter().collect();
                entries.shuffle(random);
                entries.into_iter().map(|(name, value)| (name, shuffle(value, random))).collect()
            }
            scalar => scalar.clone(),
        }
    }

    #[test]
    fn settings_share_a_hash_exactly_when_they_are_equal() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut seen = HashMap::new();
        for _ in 0..10_000 {
            let settings = json!({"x": draw(&mut random, 3)});
            let hash = digest(&settings);
            assert_eq!(hash, digest(&shuffle(&settings, &mut random)));
            assert_eq!(*seen.entry(hash).or_insert_with(|| settings.clone()), settings);
        }
        assert!(seen.len() > 500);
    }
}
