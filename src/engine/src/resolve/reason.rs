//! Why a job reruns, from the fields of its key then and now.

use crate::{
    history::Change,
    key::{Field, Kind, flatten},
    words::arrow,
};
use pipe_api::Builtin;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// How many changes a reason names.
const NAMED: usize = 4;

pub struct Changed<'a> {
    pub kind: Kind,
    name: &'a str,
    old: Option<&'a str>,
    new: Option<&'a str>,
}

impl Changed<'_> {
    pub fn adds_setting(&self, name: &str) -> bool {
        (self.kind, self.name, self.old) == (Kind::Setting, name, None)
    }

    /// Whether it is a setting that the built-in has gained, and that is left at its default.
    pub fn is_new_default(&self, builtin: &Builtin) -> bool {
        if (self.kind, self.old) != (Kind::Setting, None) {
            return false;
        }
        let schema = (builtin.schema)();
        let settings = schema["properties"].as_object().into_iter().flatten();
        let defaults = settings.filter_map(|(name, it)| Some((name, it.get("default")?.clone())));
        let mut found = false;
        flatten(&defaults.collect(), &mut |name, value| {
            found |= (name, Some(value)) == (self.name, self.new)
        });
        found
    }
}

pub fn compare<'a>(old: &'a [Field], new: &'a [Field]) -> Vec<Changed<'a>> {
    let by_name = |fields: &'a [Field]| -> BTreeMap<_, _> {
        fields
            .iter()
            .map(|Field(kind, name, value)| ((*kind, name.as_str()), value.as_str()))
            .collect()
    };
    let (old, new) = (by_name(old), by_name(new));
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let pair = |at: &(Kind, &'a str)| Changed {
        kind: at.0,
        name: at.1,
        old: old.get(at).copied(),
        new: new.get(at).copied(),
    };
    names.into_iter().map(pair).filter(|it| it.old != it.new).collect()
}

/// `params` are the params that changed between the same two runs.
pub fn explain(changes: &[Changed], params: &[Change<Value>]) -> String {
    abridge(changes.iter().map(|it| it.describe(params)))
}

/// Names the first few changes, and counts the rest.
pub fn abridge(changes: impl ExactSizeIterator<Item = String>) -> String {
    let count = changes.len();
    let mut parts: Vec<_> = changes.take(NAMED).collect();
    if count > NAMED {
        parts.push(format!("and {} more", count - NAMED));
    }
    parts.join("; ")
}

impl Changed<'_> {
    fn describe(&self, params: &[Change<Value>]) -> String {
        let Self { name, old, new, .. } = *self;
        let subject = match self.kind {
            Kind::Setting => {
                let both = arrow(old, new);
                return match self.param(params) {
                    Some(param) if param != name => format!("{param}: {both} (as {name})"),
                    _ => format!("{name}: {both}"),
                };
            }
            Kind::Uses => return format!("uses: {}", arrow(old, new)),
            Kind::Code => "the built-in's code".into(),
            Kind::Command => "the command".into(),
            Kind::Script | Kind::File => format!("file {name}"),
            Kind::Env => format!("env {name}"),
            Kind::Tool => format!("tool `{name}`"),
            Kind::Environment => format!("the environment's {name}"),
            Kind::Input => format!("input {name}"),
        };
        match (old, new) {
            (None, _) => format!("{subject} was added"),
            (_, None) => format!("{subject} was removed"),
            // Even the hash of a secret is not for the screen.
            _ if self.kind == Kind::Env => format!("{subject} changed"),
            _ => format!(
                "{subject} changed: {}",
                arrow(old.map(shorten_hash), new.map(shorten_hash))
            ),
        }
    }

    /// The one param that went from the same value to the same value.
    fn param<'p>(&self, params: &'p [Change<Value>]) -> Option<&'p str> {
        let mut found = params.iter().filter(|it| it.reads_as(self.old, self.new));
        found.next().filter(|_| found.next().is_none()).map(|param| param.name.as_str())
    }
}

fn shorten_hash(value: &str) -> &str {
    let is_hash = value.len() >= 32 && value.bytes().all(|digit| digit.is_ascii_hexdigit());
    if is_hash { &value[..8] } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_setting_is_traced_to_the_param_that_changed_with_it() {
        let fields =
            |value: &str| [Field(Kind::Setting, "critics.derivative".into(), value.into())];
        let (old, new) = (fields("0.5"), fields("1.0"));
        let params = Change::between(&json!({"eta2": 0.5, "n": 1}), &json!({"eta2": 1, "n": 2}));
        assert_eq!(
            explain(&compare(&old, &new), &params),
            "eta2: 0.5 → 1.0 (as critics.derivative)"
        );
        assert_eq!(explain(&compare(&old, &[]), &params), "critics.derivative: 0.5 → unset");
    }
}
