//! Refuses another tool's way to write a range, a distribution or a pattern, which would otherwise
//! run as one odd label.

use crate::language::values::{fault::Result, node::Node, params::Params};
use std::path::Path;

const RANGE: &str =
    "write `!range 4` or `!range [1, 4]`, as in Python; after `--sweep`, `0..4` includes both ends";
const SEARCH: &str =
    "values are drawn at random by a `search`, as in `space: {rate: !log [1e-4, 1e-1]}`";
const DISTRIBUTIONS: [&str; 8] = [
    "uniform",
    "loguniform",
    "log_uniform",
    "quniform",
    "qloguniform",
    "randint",
    "interval",
    "distribution",
];

/// Both ends of `0..4`.
pub fn ends(text: &str) -> Option<(i64, i64)> {
    let (first, last) = text.trim().split_once("..")?;
    first.parse().ok().zip(last.parse().ok())
}

/// `labels` are those of an axis, with their references resolved.
pub fn check(labels: &Node, params: &Params) -> Result<()> {
    let refuse = |node: &Node, hint: &str| {
        let hint = format!("{hint}. To mean it as a label, give it a name: `{{name: …}}`");
        Err(node
            .span
            .fault(format!("`{}` would be run as it stands, as a label", labels.label()))
            .hint(hint))
    };
    if let Some(entries) = labels.entries() {
        let is_foreign = |(name, entry): (&String, &crate::language::values::node::Entry)| {
            let is_bounds = entry.value.items().len() == 2
                && entry.value.items().iter().all(|it| it.json().is_number());
            DISTRIBUTIONS.contains(&name.as_str())
                && (is_bounds && entries.len() == 1 || labels.child("min").is_some())
        };
        return if entries.iter().any(is_foreign) { refuse(labels, SEARCH) } else { Ok(()) };
    }
    let [first, rest @ ..] = labels.items() else { return Ok(()) };
    let text = first.label();
    // Inside [ ], YAML cuts `range(1,4)` in two.
    let call =
        text.split_once('(').filter(|_| rest.is_empty() || !text.ends_with(')')).map(|it| it.0);
    let is_pattern = |root: &Path| {
        pipe_api::files::is_pattern(root, Path::new(&text))
            && pipe_api::files::matches(root, Path::new(&text)).is_ok()
    };
    match call {
        _ if !first.is_text() || first.is_found => Ok(()),
        Some("range") => refuse(first, RANGE),
        Some("choice") => refuse(first, "write a list, as in `[a, b]`"),
        Some("glob") => refuse(first, "write `!glob data/*.csv`"),
        Some(name) if DISTRIBUTIONS.contains(&name) => refuse(first, SEARCH),
        _ if rest.is_empty()
            && let Some((start, last)) = ends(&text) =>
        {
            refuse(first, &format!("write `!range [{start}, {}]`", last.saturating_add(1)))
        }
        _ if rest.is_empty()
            && text.contains('*')
            && params.globs.root.as_deref().is_some_and(is_pattern) =>
        {
            refuse(first, &format!("for a job for each file, write `!glob {text}`"))
        }
        _ => Ok(()),
    }
}
