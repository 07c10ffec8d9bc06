//! Refuses a field that `--set` or `--sweep` adds where nothing would notice a misspelling.
//!
//! A built-in refuses a setting that it does not know. A command is handed a whole mapping, and
//! would run again with the old value of the field that the user meant.

use super::declaration::{Declaration, Work};
use crate::language::{
    read::additions::Addition,
    values::{
        fault::{Result, suggestion},
        node::Node,
        params::Params,
        reference::{covers, mentions, overlap, references, root},
    },
};
use std::collections::HashSet;

pub fn check(additions: &[Addition], stages: &[Declaration], params: &Params) -> Result<()> {
    let unread = |addition: &&Addition| match addition.outer.strip_prefix("params.") {
        Some(outer) => !is_read_in_param(outer, &addition.name, stages, params),
        None => stages.iter().any(|stage| is_unread_in_with(addition, stage)),
    };
    let Some(Addition { outer, name, known, span }) = additions.iter().find(unread) else {
        return Ok(());
    };
    let outer = outer.strip_prefix("params.").unwrap_or(outer);
    let near = suggestion(name, known.iter().map(String::as_str));
    let fault = span.fault(format!("`{outer}` has no field `{name}`{near}"));
    Err(fault.hint(format!("to add the field, write `+{outer}.{name}`")))
}

/// Whether something other than a command's own program takes note of the field `name` of the
/// param `outer`.
fn is_read_in_param(outer: &str, name: &str, stages: &[Declaration], params: &Params) -> bool {
    let path = format!("{outer}.{name}");
    let is_outer = |node: &Node| params.aliases(node).any(|alias| alias == outer);
    let is_read_by = |stage: &Declaration| {
        let mut checked = vec!["inputs", "where", "exclude"];
        match &stage.work {
            Work::Builtin(_) => checked.push("with"),
            // The field becomes a variable, which the text names.
            Work::Command(command) if command.mentions.contains(name) => {
                if stage.body.field("with").is_some_and(is_outer) {
                    return true;
                }
            }
            Work::Command(_) | Work::Select(_) => {}
        }
        let fields = checked.into_iter().filter_map(|field| stage.body.field(field));
        let paths = params.reach(through_axes(fields.flat_map(references).collect(), stages));
        // A new field of an axis's mapping is a new label, whose jobs the user will see.
        paths.iter().any(|read| overlap(read, &path)) || axes(stage).any(|(_, it)| is_outer(it))
    };
    params.is_used(|used| covers(&path, used))
        || params.labels_of_sweeps.iter().any(is_outer)
        || stages.iter().any(is_read_by)
}

/// Whether it adds to a command's `with` something that the command's text does not name.
fn is_unread_in_with(addition: &Addition, stage: &Declaration) -> bool {
    let Work::Command(command) = &stage.work else { return false };
    let with = format!("stages.{}.with", stage.name);
    covers(&with, &addition.outer)
        && !(addition.outer == with && mentions(&command.text).any(|it| it == addition.name))
}

/// `paths`, and those that the values of the axes among them refer to.
fn through_axes<'a>(mut paths: Vec<&'a str>, stages: &'a [Declaration]) -> Vec<&'a str> {
    let (mut seen, mut next) = (HashSet::new(), 0);
    while let Some(name) = paths.get(next).copied().map(root) {
        if seen.insert(name) {
            let written = stages.iter().flat_map(axes).filter(|(axis, _)| *axis == name);
            paths.extend(written.flat_map(|(_, labels)| references(labels)));
        }
        next += 1;
    }
    paths
}

/// The axes of a stage's `matrix`, each with its labels as written.
fn axes(stage: &Declaration) -> impl Iterator<Item = (&str, &Node)> {
    let entries = stage.body.field("matrix").and_then(Node::entries).into_iter().flatten();
    entries.map(|(axis, entry)| (axis.as_str(), &entry.value))
}
