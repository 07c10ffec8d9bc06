//! How a value is written out as text, for a label or for a command's variable.
//!
//! A value has two spellings. The *exact* one keeps what its author may have meant by the way it
//! was written: `1.0` is a float, and a mapping has an order. The *plain* one drops both. It is for
//! built-ins, whose settings have types of their own.

use super::node::{Kind, Node};

use serde::{Serialize, Serializer};
use serde_json::{Number, ser::Formatter};
use std::io;

/// The value as JSON, in its exact spelling.
pub fn exact(value: &Node) -> String {
    let mut text = Vec::new();
    let mut serializer = serde_json::Serializer::with_formatter(&mut text, PortableFloats);
    value.serialize(&mut serializer).expect("every value can be written as JSON");
    String::from_utf8(text).expect("JSON is UTF-8")
}

/// The plain form of a number, in which a whole float is an integer.
pub fn plain(number: &Number) -> Number {
    let float = number.as_f64().filter(|_| number.is_f64());
    float.and_then(whole).map_or_else(|| number.clone(), Number::from)
}

/// The integer that equals `value`, if there is one.
pub fn whole(value: f64) -> Option<i64> {
    (value.fract() == 0.0 && value.abs() < i64::MAX as f64).then_some(value as i64)
}

/// Whether a whole number that YAML reads as a float is meant as an integer. People write counts
/// as `1e3` and `2.5e4`, whereas the only use of the `.0` in `1.0` or `1.0e3` is to make a float.
pub fn means_integer(written: &str) -> bool {
    written.split_once(['e', 'E']).is_some_and(|(digits, _)| {
        digits.split_once('.').is_none_or(|(_, fraction)| fraction.contains(|it| it != '0'))
    })
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(typed) = &self.typed {
            return serializer.serialize_str(typed);
        }
        match &self.kind {
            Kind::Null => serializer.serialize_unit(),
            Kind::Bool(flag) => serializer.serialize_bool(*flag),
            Kind::Number(number) => number.serialize(serializer),
            Kind::Text(text) => serializer.serialize_str(text),
            Kind::List(items) => serializer.collect_seq(items),
            Kind::Mapping(entries) => {
                serializer.collect_map(entries.iter().map(|(name, entry)| (name, &entry.value)))
            }
        }
    }
}

/// Writes `1e-7` as `1.0e-7`. PyYAML follows YAML 1.1, in which a float needs a point and its
/// exponent a sign, and so it reads the shorter form as text.
struct PortableFloats;

impl Formatter for PortableFloats {
    fn write_f64<W: io::Write + ?Sized>(&mut self, writer: &mut W, value: f64) -> io::Result<()> {
        let shortest = serde_json::to_string(&value)?;
        let Some((digits, exponent)) = shortest.split_once('e') else {
            return writer.write_all(shortest.as_bytes());
        };
        let point = if digits.contains('.') { "" } else { ".0" };
        let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
        write!(writer, "{digits}{point}e{sign}{exponent}")
    }
}
