//! The params after every override, and which of them the stages use.

use super::{
    axes::{Axes, AxisId},
    fault::{Result, Span, suggestion},
    limits,
    node::{Kind, Node},
    reference::{covers, overlap, references, root},
    scope::Scope,
    tags::Globs,
};

use serde_json::Value;
use std::{
    cell::RefCell,
    collections::{BTreeSet, HashSet},
    iter::successors,
};

pub struct Params {
    /// A mapping, with its references unresolved.
    pub values: Node,
    /// Outer paths first.
    pub swept: Vec<Swept>,
    /// The paths that were swept until `--set` named them.
    pub cancelled: Vec<String>,
    /// Each sweep's values, as written.
    pub labels_of_sweeps: Vec<Node>,
    /// The axis of the search, if there is one.
    pub searched: Option<AxisId>,
    pub globs: Globs,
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
        Self {
            values,
            swept: Vec::new(),
            cancelled: Vec::new(),
            labels_of_sweeps: Vec::new(),
            searched: None,
            globs: Globs::default(),
            used: RefCell::default(),
        }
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
        let (mut axes, mut pending) = (BTreeSet::new(), Vec::new());
        for path in paths {
            match axis(root(path)) {
                Some(axis) => drop(axes.insert(axis)),
                None => pending.push(path),
            }
        }
        for path in self.reach(pending) {
            axes.extend(self.swept.iter().filter(|it| overlap(&it.path, path)).map(|it| it.axis));
            self.used.borrow_mut().insert(path.to_owned());
        }
        axes
    }

    /// The params at the `pending` paths, and all those that their values refer to.
    pub fn reach<'a>(&'a self, mut pending: Vec<&'a str>) -> HashSet<&'a str> {
        let mut seen = HashSet::new();
        while let Some(path) = pending.pop() {
            if seen.insert(path) && !self.swept.iter().any(|swept| covers(&swept.path, path)) {
                pending.extend(self.written_at(path).into_iter().flat_map(references));
            }
        }
        seen
    }

    /// If `node` is a single reference: its path, then that of the reference there, and so on.
    pub fn aliases<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a str> {
        let target = |node: &'a Node| references(node).pop().filter(|_| node.is_scalar());
        let chain = successors(target(node), move |path| target(self.values.at(path)?));
        // Params that refer to each other are refused when they are resolved.
        chain.take(limits::NESTING)
    }

    /// Whether a stage refers to a path that `matches`.
    pub fn is_used(&self, matches: impl Fn(&str) -> bool) -> bool {
        self.used.borrow().iter().any(|used| matches(used))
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

    /// For the record of a run. A swept param shows the list of its values, and a searched one only that.
    pub fn json(&self, axes: &Axes) -> Value {
        let swept = self.swept.iter().filter(|it| Some(it.axis) != self.searched || it.part > 0);
        let shown = swept.fold(self.values.clone(), |values, swept| {
            let points = axes.sweep_points(swept.axis).iter();
            let all = points.map(|&point| axes[point].parts[swept.part].value.clone()).collect();
            let path: Vec<_> = swept.path.split('.').collect();
            let shown = if Some(swept.axis) == self.searched {
                Kind::Text("(searched)".into())
            } else {
                Kind::List(all)
            };
            Node::put(Some(&values), &path, &Node::new(shown, swept.span))
        });
        // Params that no stage uses, or that take a field of a swept one, may not resolve.
        let resolved = Self::new(shown.clone()).fixed(&shown).unwrap_or(shown);
        let mut json = serde_json::to_value(resolved).expect("every value can be written as JSON");
        json.sort_all_objects();
        json
    }
}
