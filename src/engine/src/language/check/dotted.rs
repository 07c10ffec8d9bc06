//! Refuses `$train.lr` and `${train.lr}` in a command's text. They look like the references of the
//! other fields, but bash knows no fields: it would append `.lr` to the whole mapping, or fail.

use crate::language::values::{
    fault::{Fault, Span},
    node::{Kind, Node},
    reference::{leading_identifier, root},
};
use crate::script::Script;

/// A variable that bash expands, with a dot and a word after it.
pub struct Dotted {
    /// Such as `train.lr`.
    path: String,
    /// Whether the dot is inside `${…}`, which is an error to bash whatever the variable holds.
    is_braced: bool,
}

impl Dotted {
    pub fn find(text: &str) -> Vec<Self> {
        let read = |after: &str| {
            let inner = after.strip_prefix('{');
            let start = inner.unwrap_or(after);
            let name = leading_identifier(start)?;
            let in_path = |it: char| it.is_alphanumeric() || "_.".contains(it);
            let path = start.split(|it| !in_path(it)).next()?.trim_end_matches('.');
            let has_field = path[name.len()..].starts_with('.');
            has_field.then(|| Self { path: path.to_owned(), is_braced: inner.is_some() })
        };
        Script::read(text).expansions().filter_map(read).collect()
    }

    /// The variable.
    pub fn name(&self) -> &str {
        root(&self.path)
    }

    /// The variable holds `value`. A name such as `$table.csv` is fine unless that is JSON.
    pub fn refuse_on_value(&self, value: &Node, span: Span) -> Option<Fault> {
        let is_json = matches!(value.kind, Kind::List(_) | Kind::Mapping(_));
        (self.is_braced || is_json).then(|| self.fault(span))
    }

    /// The variable holds the label of `value`. `$model.pt` is fine unless `pt` is a field.
    pub fn refuse_on_axis(&self, value: &Node, span: Span) -> Option<Fault> {
        let is_field = self.path.split('.').nth(1).and_then(|field| value.child(field)).is_some();
        (self.is_braced || is_field).then(|| self.fault(span))
    }

    fn fault(&self, span: Span) -> Fault {
        let (path, name) = (&self.path, self.name());
        let written = if self.is_braced { format!("${{{path}}}") } else { format!("${path}") };
        let last = path.rsplit('.').next().and_then(leading_identifier).unwrap_or("item");
        span.fault(format!("`{written}` is no field in `run`, whose text goes to bash as it is"))
            .hint(format!("give the stage `with: {{{last}: ${path}}}`, and write `${last}`"))
            .hint(format!(
                "to follow the variable with text, write `${{{name}}}{}`",
                &path[name.len()..]
            ))
    }
}
