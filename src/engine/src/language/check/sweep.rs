//! Turns `sweep:` and `--sweep` into axes.

use super::{foreign, search::Search};
use crate::language::{
    read::{
        additions::Addition,
        argument::{Argument, check_path},
        document::{Document, SetParam},
    },
    values::{
        axes::{Axes, Labelled},
        fault::{Result, Span},
        node::{Kind, Node},
        params::{Params, Swept},
        reference::covers,
        tags::Tag,
    },
};
use std::{collections::HashSet, path::Path};

/// One entry of `sweep:`.
struct Sweep {
    /// Several where they are zipped.
    paths: Vec<String>,
    /// The positions in `paths` that nothing stronger has taken over.
    active: Vec<usize>,
    span: Span,
    values: Node,
}

impl Sweep {
    fn new(names: &str, span: Span, values: Node) -> Result<Self> {
        let paths: Vec<_> = names.split(',').map(|path| path.trim().to_owned()).collect();
        paths.iter().try_for_each(|path| check_path(path, span))?;
        Ok(Self { active: (0..paths.len()).collect(), paths, span, values })
    }

    fn from_argument(argument: &Argument, document: &Document) -> Result<Self> {
        let (names, list) = (argument.path().0, argument.list()?);
        let typed: Vec<_> = argument.value.split(',').map(str::trim).collect();
        // `a=[1,2]` and `a={low: 1, high: 2}` are written as in a file.
        let zipped = names.contains(',');
        let values = match list.items() {
            _ if let Some((first, last)) = foreign::ends(argument.value) => {
                let step = if first <= last { 1 } else { -1 };
                let bounds = [first, last.saturating_add(step), step]
                    .map(|it| Node::new(Kind::Number(it.into()), list.span));
                Node::new(Kind::List(bounds.into()), list.span).tagged(Tag::Range)
            }
            [only] if only.tag.is_some() => only.clone(),
            [only] if zipped && only.items().iter().all(Node::is_scalar) => list.clone(),
            [only] if !only.is_scalar() => only.clone(),
            items if items.len() == typed.len() && document.is_text(&format!("params.{names}")) => {
                as_text(&list, &typed)
            }
            _ => list.clone(),
        };
        Self::new(names, argument.span, values)
    }

    /// For each active path, the label and the value of each point. `values` are resolved.
    fn columns<'a>(&self, values: &'a Node) -> Result<Vec<Vec<Labelled<'a>>>> {
        let given = values.labelled();
        if given.is_empty() {
            return Err(values.span.fault("a sweep needs at least one value"));
        }
        let mut columns = vec![Vec::new(); self.active.len()];
        let (mut all, mut kept) = (HashSet::new(), HashSet::new());
        for (label, value) in given {
            let parts = match (&value.kind, self.paths.len()) {
                (_, 1) => std::slice::from_ref(value),
                (Kind::List(parts), count) if parts.len() == count => parts,
                (_, count) => return Err(value.expected(&format!("a list of {count} values"))),
            };
            let labels: Vec<_> =
                parts.iter().map(|part| label.map_or_else(|| part.label(), String::from)).collect();
            if !all.insert(labels.clone()) {
                return Err(value.span.fault(format!("`{}` is given twice", labels.join(","))));
            }
            if kept.insert(self.active.iter().map(|&at| labels[at].clone()).collect::<Vec<_>>()) {
                for (column, &at) in columns.iter_mut().zip(&self.active) {
                    column.push((label, &parts[at]));
                }
            }
        }
        Ok(columns)
    }
}

/// The document's params, an axis for each of its sweeps, and its search.
pub fn apply(
    document: &mut Document,
    arguments: &[Argument],
    root: &Path,
) -> Result<(Params, Axes, Option<Search>)> {
    let mut params = Params::new(document.section("params"));
    params.globs.root = Some(root.into());
    let mut sweeps = Vec::new();
    for (names, entry) in document.section("sweep").mapping("params")? {
        if !entry.value.is_null() {
            sweeps.push(Sweep::new(names, entry.key, entry.value.clone())?);
        }
    }
    let mut stronger = Vec::new();
    for argument in arguments {
        let sweep = Sweep::from_argument(argument, document)?;
        for path in sweep.paths.iter().filter(|_| !argument.path().1) {
            let any_value = Node::new(Kind::Bool(true), sweep.span);
            document.note_additions(&format!("params.{path}"), &any_value);
        }
        stronger.push(sweep);
    }
    // The file declares a field by sweeping it, too.
    for path in sweeps.iter().flat_map(|sweep| &sweep.paths) {
        document.additions.retain(|it| !covers(&it.path(), &format!("params.{path}")));
    }
    for Sweep { paths, active, .. } in &mut sweeps {
        active.retain(|&at| !stronger.iter().any(|sweep| sweep.paths.contains(&paths[at])));
    }
    let given = Vec::from_iter(stronger.iter().flat_map(|it| it.paths.clone()));
    sweeps.extend(stronger);
    for Sweep { paths, active, .. } in &mut sweeps {
        let is_set = |at: &mut usize| document.set.iter().any(|set| sets(set, &paths[*at]));
        params.cancelled.extend(active.extract_if(.., is_set).map(|at| paths[at].clone()));
    }
    sweeps.retain(|sweep| !sweep.active.is_empty());

    let mut axes = Axes::default();
    let mut ids = Vec::new();
    for sweep in &sweeps {
        let paths: Vec<&str> = sweep.active.iter().map(|&at| &*sweep.paths[at]).collect();
        let axis = axes.add_sweep(&paths);
        for (part, path) in paths.into_iter().enumerate() {
            if params.swept.iter().any(|swept| swept.path == path) {
                return Err(sweep.span.fault(format!("`{path}` is swept twice")));
            }
            params.swept.push(Swept { path: path.to_owned(), span: sweep.span, axis, part });
        }
        ids.push(axis);
    }
    params.swept.sort_by_key(|swept| swept.path.len());
    for (sweep, axis) in sweeps.iter().zip(ids) {
        let values = params.fixed(&sweep.values)?;
        foreign::check(&values, &params)?;
        let mut columns = Vec::new();
        for (list, &at) in sweep.columns(&values)?.into_iter().zip(&sweep.active) {
            let path = &sweep.paths[at];
            compare_additions(&list, path, document);
            let merged =
                list.iter().map(|(_, value)| with_set_fields(value, path, document, &params));
            let merged = merged.collect::<Result<_>>()?;
            columns.push((list, merged));
        }
        axes.add_sweep_points(axis, columns);
        params.labels_of_sweeps.push(sweep.values.clone());
    }
    let is_taken = |path: &str| {
        given.iter().chain(document.in_profiles.iter().map(|it| &it.0)).any(|it| it == path)
            || document.set.iter().any(|set| sets(set, path))
    };
    let search = Search::declare(&document.section("search"), is_taken, &mut params, &mut axes)?;
    Ok((params, axes, search))
}

/// The `list` of `--sweep` on a text param, whose items were `typed` so. One that mixes words with
/// numbers, as `sqrt,0.5` does, is taken to mean both, unless that would respell a number.
fn as_text(list: &Node, typed: &[&str]) -> Node {
    let items = || list.items().iter().zip(typed);
    let is_respelt = |(item, text): (&Node, &&str)| !item.is_text() && item.label() != *text;
    if list.items().iter().any(Node::is_text) && !items().any(is_respelt) {
        return list.clone();
    }
    let texts = items().map(|(item, text)| item.clone().typed_as(text));
    Node::new(Kind::List(texts.collect()), list.span)
}

/// The values of a `swept` param take the place of its own, so they say which fields it has. A
/// field is new only if none of them has it.
fn compare_additions(values: &[Labelled], swept: &str, document: &mut Document) {
    let (outer, Document { set, additions, .. }) = (format!("params.{swept}"), document);
    for set in set.iter().filter(|set| !set.may_add && covers(swept, &set.path)) {
        let Some(inner) = set.path.get(swept.len() + 1..) else { continue };
        let (patch, filled) =
            (set.value.clone().under(inner), |it: &&Labelled| it.1.keys().next().is_some());
        if let Some((_, first)) = values.iter().find(filled) {
            Addition::find(&outer, first, &patch, additions);
        }
    }
    additions.retain(|addition| {
        let path = addition.path();
        let inner = path.strip_prefix(&outer).and_then(|rest| rest.strip_prefix('.'));
        inner.is_none_or(|inner| values.iter().all(|(_, value)| value.at(inner).is_none()))
    });
}

/// Whether `--set path=value` decides the value at `swept`.
fn sets(SetParam { path, value, .. }: &SetParam, swept: &str) -> bool {
    let mut inner = value;
    for field in swept.split('.').skip(path.split('.').count()) {
        match inner.child(field) {
            Some(child) if !inner.replaces => inner = child,
            _ => return covers(path, swept) && (inner.replaces || inner.entries().is_none()),
        }
    }
    covers(path, swept)
}

/// `--set schedule.steps=9` holds for each value of a swept `schedule`.
fn with_set_fields(
    value: &Node,
    swept: &str,
    document: &Document,
    params: &Params,
) -> Result<Node> {
    let mut value = value.clone();
    for SetParam { path, value: set, .. } in
        document.set.iter().filter(|it| covers(swept, &it.path))
    {
        if value.entries().is_none() {
            let message = format!("`{swept}` has no fields where it is `{}`", value.label());
            return Err(set.span.fault(message));
        }
        value = Node::merge(&value, &params.fixed(set)?.under(&path[swept.len() + 1..]));
    }
    Ok(value)
}
