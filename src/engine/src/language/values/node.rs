//! A YAML value that remembers where it was written, through every merge and reference.

use super::{
    fault::{Fault, Result, Span},
    limits, spelling,
    tags::Tag,
};

use indexmap::IndexMap;
use serde_json::{Number, Value};
use std::{ops::Deref, rc::Rc};

#[derive(Clone, Debug)]
pub struct Node(Rc<Content>);

#[derive(Clone, Debug)]
pub struct Content {
    pub kind: Kind,
    pub span: Span,
    /// Tagged `!replace`.
    pub replaces: bool,
    /// Any other tag. The `kind` is what follows it.
    pub tag: Option<Tag>,
    /// A path that `!glob` has found. A command that gets it also gets that file.
    pub is_found: bool,
    /// Nothing in it is left to resolve.
    pub literal: bool,
    /// For a number or flag that an argument gave to a text param, the characters that were typed.
    /// They are its label, and what a command gets. A built-in gets them if it refuses the `kind`.
    pub typed: Option<Box<str>>,
    depth: u32,
    bytes: usize,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    Mapping(Box<Entries>),
}

pub type Entries = IndexMap<String, Entry>;

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Span,
    pub value: Node,
}

impl Deref for Node {
    type Target = Content;

    fn deref(&self) -> &Content {
        &self.0
    }
}

impl Node {
    pub fn new(kind: Kind, span: Span) -> Self {
        let (mut literal, mut depth, mut bytes) = (true, 0, limits::VALUE_BYTES);
        let mut add = |key: &str, child: &Node| {
            literal &= child.literal;
            depth = depth.max(child.depth + 1);
            bytes = bytes.saturating_add(child.bytes).saturating_add(key.len());
        };
        match &kind {
            Kind::List(items) => items.iter().for_each(|item| add("", item)),
            Kind::Mapping(entries) => entries.iter().for_each(|(key, it)| add(key, &it.value)),
            Kind::Text(text) => (literal, bytes) = (!text.contains('$'), bytes + text.len()),
            Kind::Null | Kind::Bool(_) | Kind::Number(_) => {}
        }
        Self(Rc::new(Content {
            kind,
            span,
            replaces: false,
            tag: None,
            is_found: false,
            literal,
            typed: None,
            depth,
            bytes,
        }))
    }

    pub fn from_entries(entries: Entries, span: Span) -> Self {
        Self::new(Kind::Mapping(Box::new(entries)), span)
    }

    /// Text in which a `$` is only a dollar.
    pub fn verbatim(text: String, span: Span) -> Self {
        let mut node = Self::new(Kind::Text(text), span);
        Rc::make_mut(&mut node.0).literal = true;
        node
    }

    pub fn replacing(mut self) -> Self {
        Rc::make_mut(&mut self.0).replaces = true;
        self
    }

    pub fn tagged(mut self, tag: Tag) -> Self {
        let content = Rc::make_mut(&mut self.0);
        (content.tag, content.literal) = (Some(tag), false);
        self
    }

    /// What follows its tag.
    pub fn untagged(&self) -> Self {
        Self::new(self.kind.clone(), self.span)
    }

    pub fn found(mut self) -> Self {
        Rc::make_mut(&mut self.0).is_found = true;
        self
    }

    /// This value as one for a text param, if it is a number or a flag.
    pub fn typed_as(mut self, text: &str) -> Self {
        if matches!(self.kind, Kind::Number(_) | Kind::Bool(_))
            && !self.replaces
            && self.tag.is_none()
        {
            Rc::make_mut(&mut self.0).typed = Some(text.into());
        }
        self
    }

    /// This value at the dotted `path` of an otherwise empty mapping.
    pub fn under(self, path: &str) -> Self {
        path.rsplit('.').fold(self, |value, key| {
            let span = value.span;
            Self::from_entries([(key.to_owned(), Entry { key: span, value })].into(), span)
        })
    }

    pub fn within_limits(self) -> Result<Self> {
        if self.depth as usize > limits::NESTING {
            Err(too_deep(self.span))
        } else if self.bytes > limits::EXPANDED_BYTES {
            Err(too_large(self.span))
        } else {
            Ok(self)
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text(_)) || self.typed.is_some()
    }

    pub fn entries(&self) -> Option<&Entries> {
        if let Kind::Mapping(entries) = &self.kind { Some(entries) } else { None }
    }

    /// A mapping's field, or a list's item by its position.
    pub fn child(&self, name: &str) -> Option<&Node> {
        match &self.kind {
            Kind::Mapping(entries) => entries.get(name).map(|entry| &entry.value),
            Kind::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// What lies at the dotted `path`.
    pub fn at(&self, path: &str) -> Option<&Node> {
        path.split('.').try_fold(self, |node, name| node.child(name))
    }

    /// A mapping's field, unless it is left empty.
    pub fn field(&self, name: &str) -> Option<&Node> {
        self.child(name).filter(|value| !value.is_null())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries().into_iter().flat_map(|entries| entries.keys().map(String::as_str))
    }

    /// A list's items. Anything else stands for a list of itself.
    pub fn items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind { items } else { std::slice::from_ref(self) }
    }

    /// The values of an axis: a mapping's with their labels, or a list's without any.
    pub fn labelled(&self) -> Vec<(Option<&str>, &Node)> {
        match self.entries() {
            Some(entries) => {
                entries.iter().map(|(label, it)| (Some(&**label), &it.value)).collect()
            }
            None => self.items().iter().map(|value| (None, value)).collect(),
        }
    }

    /// Calls `visit` with this value and with each one inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        match &self.kind {
            Kind::List(items) => items.iter().for_each(|item| item.walk(visit)),
            Kind::Mapping(entries) => entries.values().for_each(|it| it.value.walk(visit)),
            _ => {}
        }
    }

    pub fn expected(&self, what: &str) -> Fault {
        let found = match &self.kind {
            Kind::Null => "nothing".into(),
            Kind::List(_) => "a list".into(),
            Kind::Mapping(_) => "a mapping".into(),
            _ => format!("`{}`", self.label()),
        };
        self.span.fault(format!("expected {what}, found {found}"))
    }

    /// The entries of a mapping of `what`.
    pub fn mapping(&self, what: &str) -> Result<&Entries> {
        self.entries().ok_or_else(|| self.expected(&format!("a mapping of {what}")))
    }

    /// The text of a scalar that is meant as `what`.
    pub fn scalar(&self, what: &str) -> Result<String> {
        if self.is_scalar() { Ok(self.label()) } else { Err(self.expected(what)) }
    }

    pub fn flag(&self) -> Result<bool> {
        match self.kind {
            Kind::Bool(flag) => Ok(flag),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.kind, Kind::Bool(_) | Kind::Number(_) | Kind::Text(_))
    }

    /// Text as it is, and anything else as JSON in its exact [`spelling`].
    pub fn label(&self) -> String {
        match (&self.kind, &self.typed) {
            (Kind::Text(text), _) => text.clone(),
            (_, Some(typed)) => typed.to_string(),
            _ => spelling::exact(self),
        }
    }

    /// The label in its plain [`spelling`].
    pub fn plain_label(&self) -> String {
        if self.is_text() { self.label() } else { self.json_as_typed().to_string() }
    }

    /// In the plain [`spelling`]: each mapping is sorted, and a whole float is an integer.
    pub fn json(&self) -> Value {
        let mut value = self.plain(false);
        value.sort_all_objects();
        value
    }

    /// As [`Self::json`], but with text for what was [`typed`](Content::typed) as text.
    pub fn json_as_typed(&self) -> Value {
        let mut value = self.plain(true);
        value.sort_all_objects();
        value
    }

    /// In the plain [`spelling`], but with each mapping in its written order.
    pub fn plain(&self, as_typed: bool) -> Value {
        match &self.kind {
            _ if as_typed && self.is_text() => Value::String(self.label()),
            Kind::Null => Value::Null,
            Kind::Bool(value) => Value::Bool(*value),
            Kind::Number(number) => Value::Number(spelling::plain(number)),
            Kind::Text(text) => Value::String(text.clone()),
            Kind::List(items) => items.iter().map(|item| item.plain(as_typed)).collect(),
            Kind::Mapping(entries) => {
                entries.iter().map(|(key, it)| (key.clone(), it.value.plain(as_typed))).collect()
            }
        }
    }

    /// The one rule of overrides: mappings merge, lists and scalars replace, `null` removes, and
    /// a mapping tagged `!replace` replaces. One that merges with nothing keeps its `null`s.
    pub fn merge(base: &Node, patch: &Node) -> Node {
        let kept = base.entries().filter(|_| !patch.replaces);
        let (Some(mut entries), Some(changes)) = (kept.cloned(), patch.entries()) else {
            return patch.clone();
        };
        for (name, change) in changes {
            if change.value.is_null() {
                entries.shift_remove(name);
            } else if let Some(entry) = entries.get_mut(name) {
                entry.value = Node::merge(&entry.value, &change.value);
            } else {
                entries.insert(name.clone(), change.clone());
            }
        }
        Node::from_entries(entries, patch.span)
    }

    /// `base` with exactly `value` at `path`.
    pub fn put(base: Option<&Node>, path: &[&str], value: &Node) -> Node {
        let [name, rest @ ..] = path else { return value.clone() };
        let mut entries = base.and_then(Node::entries).cloned().unwrap_or_default();
        let inner = Node::put(entries.get(*name).map(|entry| &entry.value), rest, value);
        entries.insert((*name).to_owned(), Entry { key: value.span, value: inner });
        Node::from_entries(entries, value.span)
    }
}

pub fn too_deep(span: Span) -> Fault {
    span.fault(format!("this nests deeper than the limit of {} levels", limits::NESTING))
}

pub fn too_large(span: Span) -> Fault {
    let limit = limits::EXPANDED_BYTES >> 20;
    span.fault(format!("aliases or references expand past the limit of {limit} MiB"))
}
