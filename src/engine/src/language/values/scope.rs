//! Resolves references as one job sees them.

use super::{
    axes::{Axes, Point, PointId},
    fault::{Fault, Result, Span, suggestion},
    limits,
    node::{self, Entries, Entry, Kind, Node},
    params::{Params, Swept},
    reference::{Piece, overlap, pieces, root},
    tags::{self, Tag},
};

use std::collections::HashMap;

pub struct Scope<'a> {
    params: &'a Params,
    axes: &'a Axes,
    row: &'a [PointId],
    /// The params being resolved, outermost first. Inside one, axes are out of sight.
    open: Vec<String>,
    /// How many values are being resolved, one inside another.
    depth: usize,
    resolved: HashMap<String, Node>,
    /// Whether numbers inside text are spelt as a built-in sees them.
    is_plain: bool,
}

impl<'a> Scope<'a> {
    pub fn new(params: &'a Params, axes: &'a Axes, row: &'a [PointId]) -> Self {
        Self {
            params,
            axes,
            row,
            open: Vec::new(),
            depth: 0,
            resolved: HashMap::new(),
            is_plain: false,
        }
    }

    /// The scope of a built-in's job, to which `${rate}` is `1` whether it was written so or as `1.0`.
    pub fn plain(self) -> Self {
        Self { is_plain: true, ..self }
    }

    /// The job's places on the axes that a `matrix` made, its stage's own or another's.
    pub fn matrix_points(&self) -> impl Iterator<Item = &'a Point> + use<'a> {
        let axes = self.axes;
        self.row.iter().map(|&point| &axes[point]).filter(|point| !axes.is_sweep(point.axis))
    }

    /// A value taken from a param or axis keeps the place where that was written.
    pub fn resolve(&mut self, node: &Node) -> Result<Node> {
        if node.literal {
            return Ok(node.clone());
        }
        if self.depth == limits::NESTING {
            return Err(node::too_deep(node.span));
        }
        self.depth += 1;
        let resolved = match &node.kind {
            _ if let Some(tag) = node.tag => self.tagged(tag, node)?,
            Kind::Text(text) => self.text(text, node.span)?,
            Kind::List(items) => {
                let items = items.iter().map(|item| self.resolve(item));
                Node::new(Kind::List(items.collect::<Result<_>>()?), node.span)
            }
            Kind::Mapping(entries) => {
                let entries = entries.iter().map(|(name, Entry { key, value })| {
                    Ok((name.clone(), Entry { key: *key, value: self.resolve(value)? }))
                });
                Node::from_entries(entries.collect::<Result<Entries>>()?, node.span)
            }
            Kind::Null | Kind::Bool(_) | Kind::Number(_) => node.clone(),
        };
        self.depth -= 1;
        resolved.within_limits()
    }

    fn tagged(&mut self, tag: Tag, node: &Node) -> Result<Node> {
        let place = match tag {
            Tag::Range => return tags::range(&self.resolve(&node.untagged())?),
            Tag::Glob => return self.params.globs.find(&self.resolve(&node.untagged())?),
            Tag::Each => "an axis of a `matrix`, as in `matrix: {part: !each parts}`",
            Tag::Log | Tag::Uniform | Tag::Int => "a param in the `space` of a `search`",
        };
        Err(node.span.fault(format!("`!{}` is only for {place}", tag.name())))
    }

    /// The job's place on the axis that a `matrix` calls `name`.
    pub fn point(&self, name: &str) -> Option<&'a Point> {
        let axis = self.axes.of_matrix(name).filter(|_| self.open.is_empty())?;
        self.row.iter().map(|&point| &self.axes[point]).find(|point| point.axis == axis)
    }

    /// The value at a dotted path, which is referred to at `span`.
    pub fn look_up(&mut self, path: &str, span: Span) -> Result<Node> {
        let name = root(path);
        let Some(point) = self.point(name) else { return self.param(path, span) };
        if point.disputed {
            let message = format!("the inputs give the axis `{name}` different values");
            return Err(span.fault(message));
        }
        self.descend(point.parts[0].value.clone(), path, span)
    }

    fn text(&mut self, text: &str, span: Span) -> Result<Node> {
        let pieces = pieces(text, span)?;
        if let [Piece::Reference(path)] = pieces[..] {
            return self.look_up(path, span);
        }
        let mut joined = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => joined += text,
                Piece::Reference(path) => joined += &self.as_text(path, span)?,
            }
            if joined.len() > limits::EXPANDED_BYTES {
                return Err(node::too_large(span));
            }
        }
        Ok(Node::verbatim(joined, span))
    }

    fn as_text(&mut self, path: &str, span: Span) -> Result<String> {
        let value = self.look_up(path, span)?;
        match self.point(path) {
            _ if value.is_scalar() && self.is_plain => Ok(value.plain_label()),
            _ if value.is_scalar() => Ok(value.label()),
            Some(point) if self.is_plain => Ok(point.parts[0].coordinate.plain_label().to_owned()),
            Some(point) => Ok(point.parts[0].coordinate.label.clone()),
            None => Err(span.fault(format!("`{path}` is `{}`, not text", value.label()))),
        }
    }

    fn param(&mut self, path: &str, span: Span) -> Result<Node> {
        if let Some(value) = self.resolved.get(path) {
            return Ok(value.clone());
        }
        if let Some(start) = self.open.iter().position(|open| open == path) {
            let cycle = self.open[start..].join(" → ");
            return Err(span.fault(format!("params refer to each other: {cycle} → {path}")));
        }
        self.open.push(path.to_owned());
        let mut value = self.params.values.child(root(path)).cloned();
        for swept in self.params.swept.iter().filter(|swept| overlap(&swept.path, path)) {
            let mut points = self.row.iter().map(|&point| &self.axes[point]);
            let Some(point) = points.find(|point| point.axis == swept.axis) else {
                let message = format!("`{}` is swept, but this cannot vary by job", swept.path);
                return Err(span.fault(message));
            };
            let fields: Vec<_> = swept.path.split('.').skip(1).collect();
            value = Some(self.put(value, &fields, &point.parts[swept.part].value, swept)?);
        }
        let Some(value) = value else {
            self.open.pop();
            return Err(self.unknown(root(path), span));
        };
        let value = self.descend(value, path, span)?;
        self.open.pop();
        self.resolved.insert(path.to_owned(), value.clone());
        Ok(value)
    }

    /// `outer` with the `swept` param's `value` at the end of `fields`.
    fn put(
        &mut self,
        outer: Option<Node>,
        fields: &[&str],
        value: &Node,
        swept: &Swept,
    ) -> Result<Node> {
        let [field, rest @ ..] = fields else { return Ok(value.clone()) };
        let outer = match outer.filter(|outer| !outer.is_null()) {
            Some(outer) if outer.is_scalar() => self.resolve(&outer)?,
            Some(outer) => outer,
            None => Node::from_entries(Entries::new(), swept.span),
        };
        if outer.entries().is_none() {
            let (path, label) = (&swept.path, outer.label());
            return Err(swept
                .span
                .fault(format!("cannot sweep `{path}`: `{label}` has no fields")));
        }
        let inner = self.put(outer.child(field).cloned(), rest, value, swept)?;
        Ok(Node::put(Some(&outer), &[field], &inner))
    }

    /// Follows the fields of `path` from its root's value, resolving no more than it must.
    fn descend(&mut self, mut value: Node, path: &str, span: Span) -> Result<Node> {
        for (dot, _) in path.match_indices('.') {
            let (outer, field) = (&path[..dot], root(&path[dot + 1..]));
            if value.is_scalar() || value.tag.is_some() {
                value = self.resolve(&value)?;
            }
            value = value.child(field).cloned().ok_or_else(|| {
                let missing = format!("`{outer}` has no field `{field}`");
                if value.entries().is_some() {
                    return span.fault(missing + &suggestion(field, value.keys()));
                }
                let hint = format!("to follow it with text, write `${{{outer}}}{}`", &path[dot..]);
                span.fault(format!("{missing}: it is `{}`", value.label())).hint(hint)
            })?;
        }
        self.resolve(&value)
    }

    fn unknown(&self, name: &str, span: Span) -> Fault {
        let row = if self.open.is_empty() { self.row } else { &[] };
        let axes = self.axes.coordinates(row).map(|coordinate| &*coordinate.axis);
        let fault = span.unknown("param or axis", name, axes.chain(self.params.names()));
        match self.axes.of_matrix(name) {
            None => fault,
            Some(_) if !self.open.is_empty() => fault.hint("a param cannot refer to an axis"),
            Some(_) => fault.hint(format!("`{name}` is an axis, but no input brings it here")),
        }
    }
}
