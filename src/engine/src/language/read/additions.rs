//! The fields that `--set` and `--sweep` add to a mapping.

use crate::language::values::{fault::Span, node::Node};

/// A field that an argument without a `+` gives to a mapping that did not have it.
pub struct Addition {
    /// The mapping's path from the top of the document, such as `params.train`.
    pub outer: String,
    pub name: String,
    /// The fields that the mapping did have.
    pub known: Vec<String>,
    pub span: Span,
}

impl Addition {
    /// What merging `patch` into `base`, which lies at `path`, would add.
    pub fn find(path: &str, base: &Node, patch: &Node, found: &mut Vec<Self>) {
        let (Some(entries), Some(changes), false) =
            (base.entries(), patch.entries(), patch.replaces)
        else {
            return;
        };
        for (name, change) in changes.iter().filter(|(_, change)| !change.value.is_null()) {
            match entries.get(name) {
                Some(entry) => {
                    Self::find(&format!("{path}.{name}"), &entry.value, &change.value, found);
                }
                None => found.push(Self {
                    outer: path.to_owned(),
                    name: name.clone(),
                    known: entries.keys().cloned().collect(),
                    span: change.key,
                }),
            }
        }
    }

    pub fn outer(&self) -> &str {
        &self.outer
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn path(&self) -> String {
        format!("{}.{}", self.outer, self.name)
    }
}
