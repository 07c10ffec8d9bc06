//! Text to [`Node`]s. The only module that knows `serde_yaml`.
//!
//! Its values carry no position but its errors do. So keys and values are numbered as they are
//! read, and [`locate`] reads the text again and fails on purpose at the number it is asked for.
//! Nor do they carry their spelling, so a text with a whole float is read twice: the second time,
//! those floats are asked for as text, which tells `1e3` from `1000.0`.

use crate::language::values::{
    fault::{Fault, Place, Position, Result, Span, suggestion},
    limits,
    node::{self, Entries, Entry, Kind, Node},
    spelling,
    tags::Tag,
};
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::Number;
use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
};

pub fn parse(text: &str, source: u32) -> Result<Node> {
    let mut reader = Reader { text, source, ..Reader::default() };
    let mut node = reader.read();
    if node.is_ok() && !reader.whole.is_empty() {
        reader = Reader { text, source, whole: reader.whole, ..Reader::default() };
        node = reader.read();
    }
    let node =
        node.map_err(|error| reader.fault.unwrap_or_else(|| syntax(&error, text, source)))?;
    check_anchors(text, source).map(|()| node)
}

/// Refuses an anchor that is defined twice, after which `serde_yaml` gives its aliases the value
/// of the next new anchor. It shows no anchors, but an `&name` is one just if putting `@`, which
/// can start nothing, in the place of its `&` breaks the text.
fn check_anchors(text: &str, source: u32) -> Result<()> {
    let after = |at: usize| {
        let end = |it: char| !it.is_ascii_alphanumeric() && it != '_' && it != '-';
        text[at + 1..].split(end).next().filter(|name| !name.is_empty())
    };
    let aliases: HashSet<_> = text.match_indices('*').filter_map(|(at, _)| after(at)).collect();
    let mut places: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (at, _) in text.match_indices('&') {
        if let Some(name) = after(at).filter(|name| aliases.contains(name)) {
            places.entry(name).or_default().push(at);
        }
    }
    for (name, places) in places.into_iter().filter(|(_, places)| places.len() > 1) {
        let mut anchors = places.into_iter().filter_map(|at| {
            let probe = format!("{}@{}", &text[..at], &text[at + 1..]);
            position(&serde_yaml::from_str::<de::IgnoredAny>(&probe).err()?)
        });
        if let Some(position) = anchors.nth(1) {
            let message = format!("the anchor `&{name}` is defined twice");
            return Err(Fault::new(Place::Position { source, position }, message));
        }
    }
    Ok(())
}

pub fn locate(text: &str, ordinal: u32) -> Option<Position> {
    position(&Reader { text, stop: Some(ordinal), ..Reader::default() }.read().err()?)
}

fn position(error: &serde_yaml::Error) -> Option<Position> {
    error.location().map(|at| Position { line: at.line(), column: at.column() })
}

fn syntax(error: &serde_yaml::Error, text: &str, source: u32) -> Fault {
    let message = error.to_string();
    let Some(position @ Position { line, column }) = position(error) else {
        let place = Place::Span(Span { source, ordinal: u32::MAX });
        return Fault::new(
            place,
            match &message {
                it if it.contains("repetition limit") => ALIASES.to_owned(),
                it if it.contains("more than one document") => "a second `---` document".to_owned(),
                _ => format!("invalid YAML: {message}"),
            },
        );
    };
    let message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
    let place = Place::Position { source, position };
    let fault = Fault::new(place, format!("invalid YAML: {message}"));
    let no_break = text.lines().take(line).position(|line| line.contains(":\u{a0}"));
    let line = text.lines().nth(line - 1).unwrap_or_default();
    if let Some(index) = no_break {
        fault.hint(format!("line {} has a no-break space after a colon", index + 1))
    } else if message.contains("flow") && line.contains("${") {
        fault.hint("inside [ ] or { }, write `$x` for `${x}`, or put the text in quotes")
    } else if line.trim_start_matches(' ').starts_with('\t') {
        fault.hint("indent with spaces, not tabs")
    } else if message.contains("mapping values are not allowed") {
        fault.hint("check the indentation, and put text that holds `: ` in quotes or under `|`")
    } else {
        fault
    }
}

const ALIASES: &str =
    "aliases are followed more than the limit of 100 times for each value written";

#[derive(Default)]
struct Reader<'de> {
    text: &'de str,
    source: u32,
    /// The ordinal of the next key or value.
    next: u32,
    depth: usize,
    bytes: usize,
    /// The ordinal to fail at.
    stop: Option<u32>,
    /// The whole floats that have been found, by their ordinals.
    whole: HashMap<u32, f64>,
    /// Why reading was given up, where the text is valid YAML.
    fault: Option<Fault>,
}

impl Reader<'_> {
    fn read(&mut self) -> Result<Node, serde_yaml::Error> {
        let text = self.text;
        // The parser takes quadratic time over open brackets, and reads all before it yields any.
        // So where very many seem open, the text up to there gets the chance to be refused first.
        let mut open = 0usize;
        let suspect = text.bytes().position(|byte| {
            open += usize::from(matches!(byte, b'[' | b'{'));
            open = open.saturating_sub(usize::from(matches!(byte, b']' | b'}')));
            open > 2000
        });
        if let Some(end) = suspect {
            let start = self.deserialize(serde_yaml::Deserializer::from_str(&text[..end]));
            if self.depth > limits::NESTING || self.stop.is_some_and(|stop| stop < self.next) {
                return start;
            }
            let (source, stop, whole) = (self.source, self.stop, std::mem::take(&mut self.whole));
            *self = Self { text, source, stop, whole, ..Self::default() };
        }
        self.deserialize(serde_yaml::Deserializer::from_str(text))
    }

    fn span(&mut self) -> Span {
        self.next += 1;
        Span { source: self.source, ordinal: self.next - 1 }
    }

    fn refuse<E: de::Error>(&mut self, fault: Fault) -> E {
        self.fault = Some(fault);
        E::custom("refused")
    }

    /// `key` is a slice of the text. In `{a:1}` and `{a, b}` YAML finds keys without values.
    fn lacks_colon(&self, key: &str) -> bool {
        let end = key.as_bytes().as_ptr_range().end.addr().checked_sub(self.text.as_ptr().addr());
        let rest = end.and_then(|end| self.text.get(end..));
        rest.is_some_and(|rest| !rest.trim_start_matches(['"', '\'']).trim_start().starts_with(':'))
    }

    fn count<E: de::Error>(&mut self, bytes: usize, span: Span) -> Result<(), E> {
        self.bytes += bytes;
        if self.bytes > limits::EXPANDED_BYTES {
            return Err(self.refuse(node::too_large(span)));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'de> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Node, D::Error> {
        let span = self.span();
        if self.stop == Some(span.ordinal) {
            return input.deserialize_any(Stop);
        }
        self.count(limits::VALUE_BYTES, span)?;
        if let Some(&value) = self.whole.get(&span.ordinal) {
            let Typed(written) = de::Deserialize::deserialize(input)?;
            let integer = spelling::whole(value).filter(|_| spelling::means_integer(&written));
            let number = integer.map(Number::from).or(Number::from_f64(value));
            return Ok(Node::new(Kind::Number(number.expect("a whole number is finite")), span));
        }
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(self.refuse(node::too_deep(span)));
        }
        let node = input.deserialize_any(Value { reader: self, span })?;
        self.depth -= 1;
        Ok(node)
    }
}

/// Accepts nothing, and so yields an error with the position.
struct Stop;

impl Visitor<'_> for Stop {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("nothing")
    }
}

/// A mapping's key, as typed.
struct Key<'a, 'de>(&'a mut Reader<'de>);

/// Borrowed from the text, unless it has escapes or line breaks.
#[derive(serde::Deserialize)]
#[serde(transparent)]
struct Typed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Key<'_, 'de> {
    type Value = (Cow<'de, str>, Span);

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Self::Value, D::Error> {
        let span = self.0.span();
        if self.0.stop == Some(span.ordinal) {
            input.deserialize_any(Stop)?;
            unreachable!("`Stop` accepts nothing");
        }
        let Typed(key) = de::Deserialize::deserialize(input)?;
        self.0.count(key.len(), span)?;
        Ok((key, span))
    }
}

fn without_value(key: &str, span: Span) -> Fault {
    span.fault(format!("`{key}` is a key without a value")).hint(if key.contains([':', '=']) {
        "write `key: value`, with a space after the colon"
    } else {
        "a list goes in [ ]; inside { }, a comma ends a number or unquoted text"
    })
}

struct Value<'a, 'de> {
    reader: &'a mut Reader<'de>,
    span: Span,
}

impl Value<'_, '_> {
    fn of<E>(self, kind: Kind) -> Result<Node, E> {
        Ok(Node::new(kind, self.span))
    }

    fn refuse<E: de::Error>(self, message: impl Into<String>) -> Result<Node, E> {
        Err(self.reader.refuse(self.span.fault(message)))
    }
}

impl<'de> Visitor<'de> for Value<'_, 'de> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, or a number that fits in 64 bits")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.of(Kind::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.of(Kind::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Node, E> {
        self.of(Kind::Bool(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Node, E> {
        self.of(Kind::Number(value.into()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Node, E> {
        self.of(Kind::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node, E> {
        if spelling::whole(value).is_some() {
            self.reader.whole.insert(self.span.ordinal, value);
        }
        match Number::from_f64(value) {
            Some(number) => self.of(Kind::Number(number)),
            None => self.refuse("a number must be finite; put it in quotes to pass it as text"),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.reader.count(text.len(), self.span)?;
        self.of(Kind::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(&mut *self.reader)? {
            items.push(item);
        }
        self.of(Kind::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<Node, A::Error> {
        let mut entries = Entries::new();
        while let Some((name, key)) = mapping.next_key_seed(Key(self.reader))? {
            if entries.contains_key(&*name) {
                return Err(self.reader.refuse(key.fault(format!("`{name}` is given twice"))));
            }
            let value = mapping.next_value_seed(&mut *self.reader)?;
            let is_bare = |typed: &str| !typed.is_empty() && self.reader.lacks_colon(typed);
            if value.is_null() && matches!(name, Cow::Borrowed(typed) if is_bare(typed)) {
                return Err(self.reader.refuse(without_value(&name, key)));
            }
            entries.insert(name.into(), Entry { key, value });
        }
        let entries = apply_merge_key(entries).map_err(|fault| self.reader.refuse(fault))?;
        Ok(Node::from_entries(entries, self.span))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Node, A::Error> {
        let (tag, value): (String, _) = tagged.variant()?;
        let known = Tag::ALL.iter().find(|it| it.0 == tag).map(|it| it.1);
        if known.is_none() && tag != "replace" {
            let names = Tag::ALL.map(|it| it.0).into_iter().chain(["replace"]);
            return self.refuse(format!("unknown tag `!{tag}`{}", suggestion(&tag, names)));
        }
        let node = value.newtype_variant_seed(&mut *self.reader)?;
        Ok(match known {
            Some(tag) => node.tagged(tag),
            None => node.replacing(),
        })
    }
}

/// A mapping's own keys win over those of `<<`, and there an earlier mapping's over a later one's.
fn apply_merge_key(mut own: Entries) -> Result<Entries> {
    let Some(bases) = own.shift_remove("<<") else { return Ok(own) };
    let mut entries = Entries::new();
    for base in bases.value.items() {
        for (name, entry) in base.mapping("keys to merge, such as `*base`")? {
            entries.entry(name.clone()).or_insert_with(|| entry.clone());
        }
    }
    entries.extend(own);
    Ok(entries)
}
