//! The params after every override, and which of them the stages use.

use super::{
    axes::{Axes, AxisId},
    fault::{Result, Span, suggestion},
    node::{Kind, Node},
    reference::{covers, overlap, references, root},
    scope::Scope,
};
use serde_json::Value;
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
};

pub struct Params {
    /// A mapping, with its references unresolved.
    pub values: Node,
    /// Outer paths first.
    pub swept: Vec<Swept>,
    /// The paths that were swept until `--set` named them.
    pub cancelled: Vec<String>,
    used: RefCell<BTreeSet<String>>,
}

/// A param, or a field of one, that takes its value from an axis.
pub struct Swept {
    pub path: String,
    pub span: Span,
    pub axis: AxisId,
    /// Its place among the params that are zipped with it.
    pub part: usize,
}

impl Params {
    pub fn new(values: Node) -> Self {
        Self { values, swept: Vec::new(), cancelled: Vec::new(), used: RefCell::default() }
    }

    /// Resolves a field that is the same for all of a stage's jobs.
    pub fn fixed(&self, node: &Node) -> Result<Node> {
        self.trace(references(node), |_| None);
        Scope::new(self, &Axes::default(), &[]).resolve(node)
    }

    /// The axes that `paths` depend on: those that `axis` finds by name, and the sweeps that they
    /// reach through params. Those params count as used from here on.
    pub fn trace<'a>(
        &'a self,
        paths: impl IntoIterator<Item = &'a str>,
        axis: impl Fn(&str) -> Option<AxisId>,
    ) -> BTreeSet<AxisId> {
        let (mut axes, mut pending, mut seen) = (BTreeSet::new(), Vec::new(), HashSet::new());
        for path in paths {
            match axis(root(path)) {
                Some(axis) => drop(axes.insert(axis)),
                None => pending.push(path),
            }
        }
        while let Some(path) = pending.pop() {
            if !seen.insert(path) {
                continue;
            }
            axes.extend(self.swept.iter().filter(|it| overlap(&it.path, path)).map(|it| it.axis));
            if !self.swept.iter().any(|swept| covers(&swept.path, path)) {
                pending.extend(self.written_at(path).into_iter().flat_map(references));
            }
        }
        self.used.borrow_mut().extend(seen.into_iter().map(String::from));
        axes
    }

    /// The value at `path`, or the reference that the path leads through.
    fn written_at(&self, path: &str) -> Option<&Node> {
        path.split('.').try_fold(&self.values, |node, name| match node.kind {
            Kind::Text(_) => Some(node),
            _ => node.child(name),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().chain(self.swept.iter().map(|swept| root(&swept.path)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.child(name).is_some() || self.swept.iter().any(|it| root(&it.path) == name)
    }

    /// Refuses an override or a sweep that changes nothing.
    pub fn check_used(&self, overridden: &[(String, Span)], axes: &Axes) -> Result<()> {
        let used = self.used.borrow();
        let overridden = overridden.iter().map(|(path, span)| (path, *span));
        for (path, span) in overridden.chain(self.swept.iter().map(|it| (&it.path, it.span))) {
            if used.iter().any(|used| overlap(used, path)) {
                continue;
            }
            let message = format!("no stage uses the param `{path}`");
            if axes.of_matrix(root(path)).is_some() {
                let hint = format!("`{}` is an axis; `--where` picks among its labels", root(path));
                return Err(span.fault(message).hint(hint));
            }
            let declared = used.iter().map(String::as_str).filter(|used| self.has(root(used)));
            return Err(span.fault(message + &suggestion(path, declared)));
        }
        Ok(())
    }

    /// For the record of a run. A swept param shows the list of its values.
    pub fn json(&self, axes: &Axes) -> Value {
        let shown = self.swept.iter().fold(self.values.clone(), |values, swept| {
            let points = axes.sweep_points(swept.axis).iter();
            let all = points.map(|&point| axes[point].parts[swept.part].value.clone()).collect();
            let path: Vec<_> = swept.path.split('.').collect();
            Node::put(Some(&values), &path, &Node::new(Kind::List(all), swept.span))
        });
        // Params that no stage uses, or that take a field of a swept one, may not resolve.
        Self::new(shown.clone()).fixed(&shown).unwrap_or(shown).json()
    }
}
