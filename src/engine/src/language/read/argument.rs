//! The `name=value` arguments of `--set`, `--sweep` and `--where`.

use super::{sources::Sources, yaml};
use crate::language::{
    Overrides,
    values::{
        fault::{Result, Span},
        limits,
        node::{self, Kind, Node},
        tags::Tag,
    },
};
use std::path::Path;

pub struct Argument<'a> {
    pub name: &'a str,
    pub value: &'a str,
    pub span: Span,
}

impl<'a> Argument<'a> {
    /// `form` is what `option` takes, such as `axis=label`.
    pub fn parse(
        sources: &mut Sources,
        option: &str,
        form: &str,
        texts: &'a [String],
    ) -> Result<Vec<Self>> {
        let parse = |text: &'a String| {
            let span = sources.argument(option, text);
            let (name, value) = (text.split_once('=').filter(|(name, _)| !name.is_empty()))
                .ok_or_else(|| span.fault(format!("expected `{option} {form}`")))?;
            Ok(Self { name: name.trim(), value, span })
        };
        texts.iter().map(parse).collect()
    }

    /// YAML where it looks meant as such, and otherwise text as typed, `#` and `: ` included.
    pub fn node(&self) -> Result<Node> {
        let value = self.value.trim();
        if value.starts_with(['[', '{', '"', '\'']) || is_tagged(value) {
            return yaml::parse(value, self.span.source);
        }
        let word = |it: char| it.is_ascii_alphanumeric() || "+-.".contains(it);
        let typed = (!value.is_empty() && value != "---" && value.chars().all(word))
            .then(|| yaml::parse(value, self.span.source).ok())
            .flatten()
            .filter(|node| node.is_scalar() || node.is_null());
        Ok(typed.unwrap_or_else(|| Node::new(Kind::Text(self.value.to_owned()), self.span)))
    }

    /// The value for a param that holds text. Only `null`, `!replace`, a list, a mapping and text
    /// in quotes keep their meaning, so `3.10` and `[a-z]+` are text as typed.
    pub fn node_for_text(&self) -> Result<Node> {
        match self.node() {
            Err(_) if !is_tagged(self.value) => {
                Ok(Node::new(Kind::Text(self.value.to_owned()), self.span))
            }
            node => Ok(node?.typed_as(self.value)),
        }
    }

    /// The name without the `+` that lets it add a field, and whether it had one.
    pub fn path(&self) -> (&'a str, bool) {
        self.name.strip_prefix('+').map_or((self.name, false), |path| (path, true))
    }

    /// The values between the commas.
    pub fn list(&self) -> Result<Node> {
        yaml::parse(&format!("[{}]", self.value), self.span.source)
    }
}

fn is_tagged(value: &str) -> bool {
    let tag = value.strip_prefix('!').and_then(|it| it.split_once(' ')).map(|it| it.0);
    tag.is_some_and(|tag| tag == "replace" || Tag::ALL.iter().any(|it| it.0 == tag))
}

/// Refuses what is not a dotted path, such as `schedule.steps`.
pub fn check_path(path: &str, span: Span) -> Result<()> {
    if path.split('.').any(str::is_empty) {
        Err(span.fault(format!("expected a param, or a field such as `a.b`, found `{path}`")))
    } else if path.split('.').count() > limits::NESTING {
        Err(node::too_deep(span))
    } else {
        Ok(())
    }
}

/// `rate=!replace 0.1`, as the Python module spells it, shares a folder with `rate=0.1`.
fn without_scalar_tag(argument: &str) -> String {
    let is_scalar = |value: &str| value.parse::<f64>().is_ok() || value.parse::<bool>().is_ok();
    match argument.split_once("=!replace ") {
        Some((name, value)) if !name.contains('=') && is_scalar(value) => format!("{name}={value}"),
        _ => argument.to_owned(),
    }
}

/// The file's stem, then the overrides. Where they cannot all be spelled out in a short name that
/// every file system keeps apart, their hash follows.
pub fn publish_name(file: &Path, overrides: &Overrides) -> String {
    const LENGTH: usize = 100;
    let stem = file.file_stem().filter(|stem| *stem != "." && *stem != "..").or(file.file_name());
    let stem = stem.unwrap_or_default().to_string_lossy();
    let Overrides { profiles, set, sweep, narrow } = overrides;
    let plain_set = &Vec::from_iter(set.iter().map(|text| without_scalar_tag(text)));
    let kinds = [("", profiles), ("", plain_set), ("sweep-", sweep), ("where-", narrow)];
    let words: Vec<String> = kinds
        .iter()
        .flat_map(|(prefix, texts)| texts.iter().map(move |text| format!("{prefix}{text}")))
        .collect();
    if words.is_empty() {
        return stem.into_owned();
    }
    let safe = |it: char| it.is_ascii_alphanumeric() || "._-=,".contains(it);
    let shown: Vec<_> = words.iter().map(|word| word.replace(|it| !safe(it), "_")).collect();
    let name = format!("{stem}@{}", shown.join("+"));
    let exact = shown == words
        && !words.concat().contains(|it: char| it.is_ascii_uppercase())
        && !profiles.concat().contains('=');
    if exact && name.len() <= LENGTH {
        return name;
    }
    let all = serde_json::json!([stem, profiles, set, sweep, narrow]).to_string();
    let hash = blake3::hash(all.as_bytes()).to_hex();
    format!("{}~{}", &name[..name.floor_char_boundary(LENGTH - 13)], &hash[..12])
}
