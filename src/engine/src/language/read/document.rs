//! One document from a file, the files it extends, its profiles and `--set`.

use super::{
    additions::Addition,
    argument::{Argument, check_path},
    fields::{self, TOP_LEVEL},
    patch,
    sources::Sources,
};
use crate::language::values::{
    fault::{Result, Span, suggestion},
    limits,
    node::{Entries, Entry, Kind, Node},
    params::Params,
    reference::{covers, is_identifier, root},
};
use indexmap::IndexMap;
use std::path::Path;

/// What overrides merge into. A profile or `--set` that names none of them means `params`.
const SECTIONS: [&str; 3] = ["params", "sweep", "stages"];
/// Sections too, but a param may have one of these names, and an override then means the param.
const YIELDING: [&str; 3] = ["search", "defaults", ENVIRONMENT];
const ENVIRONMENT: &str = "environment";

pub struct Document {
    /// A mapping of [`SECTIONS`].
    root: Node,
    /// Each file's version of each profile, weakest first. They are applied in turn, since merging
    /// them first would spend their `null`s and `!replace`s.
    profiles: IndexMap<String, Vec<Node>>,
    /// The overridden params that some stage must use.
    pub overridden: Vec<(String, Span)>,
    pub set: Vec<SetParam>,
    /// The params that a chosen profile gives a value.
    pub in_profiles: Vec<(String, Span)>,
    /// The fields that arguments have added without a `+`.
    pub additions: Vec<Addition>,
    /// The paths of the mappings that were empty or missing when an argument gave them a field.
    /// They are there to be filled, and have no name to misspell.
    open: Vec<String>,
}

/// A param that `--set` names.
pub struct SetParam {
    pub path: String,
    pub value: Node,
    /// Whether it was written with a `+`.
    pub may_add: bool,
}

impl Document {
    pub fn read(file: &Path, sources: &mut Sources) -> Result<Self> {
        let mut chain = read_chain(file, sources)?;
        let base = chain.pop().expect("a chain holds the file itself");
        let mut document = Self {
            root: sections(&base)?,
            profiles: IndexMap::new(),
            overridden: Vec::new(),
            in_profiles: Vec::new(),
            set: Vec::new(),
            additions: Vec::new(),
            open: Vec::new(),
        };
        document.add_profiles(&base)?;
        while let Some(file) = chain.pop() {
            document.apply(&sections(&file)?, chain.is_empty())?;
            document.add_profiles(&file)?;
        }
        Ok(document)
    }

    pub fn span(&self) -> Span {
        self.root.span
    }

    /// Always a mapping.
    pub fn section(&self, name: &str) -> Node {
        let empty = || Node::from_entries(Entries::new(), self.root.span);
        self.root.field(name).cloned().unwrap_or_else(empty)
    }

    /// The fields that every command starts from, the top-level `environment` among them.
    pub fn defaults(&self) -> Node {
        let defaults = self.section("defaults");
        match self.root.field(ENVIRONMENT).filter(|_| defaults.child(ENVIRONMENT).is_none()) {
            Some(environment) => Node::put(Some(&defaults), &[ENVIRONMENT], environment),
            None => defaults,
        }
    }

    /// Whether an override that starts with `name` means a section. A mapping is one that `has_fields`.
    fn is_section(&self, name: &str, has_fields: bool) -> bool {
        // Many a param is called `environment`, and a profile may be the first to name it.
        let may_be_new = has_fields && name != ENVIRONMENT;
        let is_free = || {
            self.section("params").child(name).is_none()
                && (may_be_new || self.root.child(name).is_some())
        };
        SECTIONS.contains(&name) || YIELDING.contains(&name) && is_free()
    }

    pub fn apply_profile(&mut self, name: &str, span: Span) -> Result<()> {
        let Some(versions) = self.profiles.get(name).cloned() else {
            return Err(span.unknown("profile", name, self.profiles.keys().map(String::as_str)));
        };
        for profile in versions {
            let (patch, params): (Entries, Entries) = (profile.mapping("params")?.clone())
                .into_iter()
                .partition(|(name, entry)| self.is_section(name, entry.value.entries().is_some()));
            params
                .iter()
                .for_each(|(name, entry)| leaves(name.clone(), entry, &mut self.in_profiles));
            let params = Node::from_entries(params, profile.span).under("params");
            self.apply(&sections(&params)?, false)?;
            self.apply(&sections(&Node::from_entries(patch, profile.span))?, false)?;
        }
        Ok(())
    }

    pub fn apply_set(&mut self, argument: &Argument) -> Result<()> {
        let ((name, may_add), span) = (argument.path(), argument.span);
        check_path(name, span)?;
        let in_section = self.is_section(root(name), name.contains('.'));
        let path = if in_section { name.to_owned() } else { format!("params.{name}") };
        let value =
            if self.is_text(&path) { argument.node_for_text()? } else { argument.node()? };
        for (end, _) in path.match_indices('.') {
            let outer = self.root.at(&path[..end]).filter(|outer| !outer.is_null());
            if let Some(outer) = outer.filter(|outer| outer.entries().is_none()) {
                let (name, label) = (path[..end].trim_start_matches("params."), outer.label());
                return Err(span.fault(format!("`{name}` has no fields: it is `{label}`")));
            }
        }
        let steps = Vec::from_iter(path.split('.'));
        match (self.root.at(&path).map(|old| &old.kind), &value.kind) {
            (None, Kind::Null) if matches!(steps[..], ["stages", _, ENVIRONMENT]) => {}
            (None, Kind::Null) => {
                let (outer, last) = path.rsplit_once('.').unwrap_or(("", &path));
                let near = suggestion(last, self.root.at(outer).into_iter().flat_map(Node::keys));
                return Err(span.fault(format!("there is no `{name}` to remove{near}")));
            }
            (Some(Kind::List(_)), Kind::Text(text))
                if text == argument.value && text.contains(',') =>
            {
                let message = format!("`{name}` is a list; write `--set '{name}=[{text}]'`");
                return Err(span.fault(message));
            }
            _ => {}
        }
        if let Some(param) = path.strip_prefix("params.") {
            self.set.push(SetParam { path: param.to_owned(), value: value.clone(), may_add });
        }
        // A search checks its own fields, and its params are checked by their use.
        if !may_add && !YIELDING.contains(&root(&path)) {
            self.note_additions(&path, &value);
        }
        self.apply(&sections(&value.under(&path))?, true)
    }

    /// Whether `path` is in a param or in a stage's `with`, and holds text.
    pub fn is_text(&self, path: &str) -> bool {
        let is_value = path.starts_with("params.") || path.split('.').nth(2) == Some("with");
        let written = self.root.at(path).filter(|_| is_value);
        let resolved = written.and_then(|it| Params::new(self.section("params")).fixed(it).ok());
        resolved.is_some_and(|value| value.is_text()) && written.is_some_and(|it| it.tag.is_none())
    }

    /// Remembers the fields that `value` at `path` would add.
    pub fn note_additions(&mut self, path: &str, value: &Node) {
        let (section, mut found) = (root(path), Vec::new());
        if let Some(patch) = value.clone().under(path).child(section) {
            Addition::find(section, &self.section(section), patch, &mut found);
        }
        for addition in found {
            let outer = addition.outer();
            if self.root.at(outer).is_some_and(|outer| outer.keys().next().is_none()) {
                self.open.push(outer.to_owned());
            } else if outer == "params" || (section == "stages" && addition.name() == "with") {
                self.open.push(addition.path());
            } else if !self.open.iter().any(|open| covers(open, outer)) {
                self.additions.push(addition);
            }
        }
    }

    /// A shared file or profile may restate a param that this pipeline has stopped using. Only
    /// where the patch is `direct`ly the user's must all that it sets be used.
    fn apply(&mut self, patch: &Node, direct: bool) -> Result<()> {
        let (params, stages) = (self.section("params"), self.section("stages"));
        for (name, entry) in patch.field("params").and_then(Node::entries).into_iter().flatten() {
            if direct || params.child(name).is_none() {
                leaves(name.clone(), entry, &mut self.overridden);
            }
        }
        for (name, entry) in patch.field("stages").and_then(Node::entries).into_iter().flatten() {
            if direct && entry.value.is_null() && stages.child(name).is_none() {
                return Err(entry.key.unknown("stage", name, stages.keys()));
            }
        }
        patch::check(&self.root, patch, params.clone(), direct)?;
        // A stage's field that is left out is an empty one, from which `null` removes nothing.
        for (name, stage) in patch.field("stages").and_then(Node::entries).into_iter().flatten() {
            let Some(known) = stages.field(name) else { continue };
            for (field, entry) in stage.value.entries().into_iter().flatten() {
                if entry.value.entries().is_some() && known.field(field).is_none() {
                    let empty = Node::from_entries(Entries::new(), entry.value.span);
                    self.root = Node::put(Some(&self.root), &["stages", name, field], &empty);
                }
            }
        }
        self.root = Node::merge(&self.root, patch);
        // A stage's `environment: null` is kept, so that it overrules the default.
        for (name, stage) in patch.field("stages").and_then(Node::entries).into_iter().flatten() {
            if let Some(none) = stage.value.child(ENVIRONMENT).filter(|it| it.is_null()) {
                self.root = Node::put(Some(&self.root), &["stages", name, ENVIRONMENT], none);
            }
        }
        // With no such param to remove, `null` declares one.
        for (name, entry) in patch.field("params").and_then(Node::entries).into_iter().flatten() {
            if direct && entry.value.is_null() && params.child(name).is_none() {
                self.root = Node::put(Some(&self.root), &["params", name], &entry.value);
                self.overridden.push((name.clone(), entry.key));
            }
        }
        Ok(())
    }

    fn add_profiles(&mut self, file: &Node) -> Result<()> {
        let Some(profiles) = file.field("profiles") else { return Ok(()) };
        if profiles.replaces {
            self.profiles.clear();
        }
        for (name, Entry { value, .. }) in profiles.mapping("profiles")? {
            if value.is_null() || value.replaces {
                self.profiles.shift_remove(name);
            }
            if !value.is_null() {
                value.mapping("params")?;
                self.profiles.entry(name.clone()).or_default().push(value.clone());
            }
        }
        Ok(())
    }
}

/// The file, then the one that it extends, and so on.
fn read_chain(file: &Path, sources: &mut Sources) -> Result<Vec<Node>> {
    let (mut chain, mut seen) = (Vec::new(), Vec::new());
    let (mut path, mut named_at) = (file.to_owned(), None);
    loop {
        let node = sources.file(&path, named_at)?;
        let entries = node.mapping("`params`, `stages` and the like")?;
        fields::check(entries.iter().filter(|(name, _)| !name.starts_with("x-")), TOP_LEVEL)?;
        chain.push(node.clone());
        let Some(extends) = node.field("extends") else { return Ok(chain) };
        seen.extend(path.canonicalize());
        path = path.parent().unwrap_or(&path).join(extends.scalar("a file's path")?);
        named_at = Some(extends.span);
        if path.canonicalize().is_ok_and(|path| seen.contains(&path)) {
            return Err(extends.span.fault(format!("{} extends itself", path.display())));
        }
        if chain.len() == limits::FILES {
            let message = format!("`extends` chains more than the limit of {} files", chain.len());
            return Err(extends.span.fault(message));
        }
    }
}

/// The [`SECTIONS`] of a file. An empty `params:` or `stages:` removes nothing.
fn sections(file: &Node) -> Result<Node> {
    let mut entries = file.mapping("sections")?.clone();
    entries.retain(|name, entry| {
        let is_section = SECTIONS.contains(&name.as_str()) || YIELDING.contains(&name.as_str());
        is_section && !(entry.value.is_null() && (name == "params" || name == "stages"))
    });
    for (name, entry) in entries.iter().filter(|(_, entry)| !entry.value.is_null()) {
        entry.value.mapping(match name.as_str() {
            "stages" => "stages",
            "params" | "sweep" => "params",
            _ => "fields",
        })?;
    }
    for (name, entry) in file.field("params").and_then(Node::entries).into_iter().flatten() {
        if SECTIONS.contains(&name.as_str()) {
            return Err(entry.key.fault(format!("a param cannot be named `{name}`")));
        }
        if !is_identifier(name) {
            let fault = entry.key.fault(format!("a param cannot be named `{name}`"));
            return Err(fault.hint("use letters, digits and `_`; for a field write `a: {b: 1}`"));
        }
    }
    Ok(with_whole_environments(Node::from_entries(entries, file.span)))
}

/// Makes each `environment` replace the one that it overrides. Merged, they would be of two kinds.
fn with_whole_environments(sections: Node) -> Node {
    let stages = sections.field("stages").into_iter().flat_map(Node::keys);
    let paths = stages.map(|name| vec!["stages", name, ENVIRONMENT]);
    let mut marked = sections.clone();
    for path in paths.chain([vec![ENVIRONMENT], vec!["defaults", ENVIRONMENT]]) {
        let found = path.iter().try_fold(&sections, |outer, name| outer.field(name));
        if let Some(environment) = found.filter(|it| it.entries().is_some()) {
            marked = mark(&marked, &path, environment);
        }
    }
    marked
}

/// As [`Node::put`] with a value that replaces, but all else in `outer` stays as it was written.
fn mark(outer: &Node, path: &[&str], value: &Node) -> Node {
    let ([name, rest @ ..], Some(entries)) = (path, outer.entries()) else {
        return value.clone().replacing();
    };
    let mut entries = entries.clone();
    entries[*name].value = mark(&entries[*name].value, rest, value);
    let marked = Node::from_entries(entries, outer.span);
    if outer.replaces { marked.replacing() } else { marked }
}

/// The dotted paths of the values that `entry` sets.
fn leaves(path: String, entry: &Entry, found: &mut Vec<(String, Span)>) {
    match entry.value.entries().filter(|_| !entry.value.replaces) {
        Some(fields) => {
            fields.iter().for_each(|(name, field)| leaves(format!("{path}.{name}"), field, found));
        }
        None if entry.value.is_null() => {}
        None => found.push((path, entry.key)),
    }
}
