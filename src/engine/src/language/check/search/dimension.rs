//! The values that one param of a search can take.

use crate::language::{
    check::tpe::{Side, step},
    values::{
        fault::{Result, Span},
        node::{Kind, Node},
        params::Params,
        tags::Tag,
    },
};
use serde_json::Number;

pub enum Dimension {
    Uniform(f64, f64),
    Log(f64, f64),
    /// Both ends are included.
    Int(i64, i64),
    Choice(Vec<Node>),
}

impl Dimension {
    pub fn read(written: &Node, params: &Params) -> Result<Self> {
        let tag = written.tag.filter(|it| matches!(it, Tag::Log | Tag::Uniform | Tag::Int));
        let value =
            params.fixed(&if tag.is_some() { written.untagged() } else { written.clone() })?;
        let Some(tag) = tag else {
            return match &value.kind {
                Kind::List(choices) if !choices.is_empty() => Ok(Self::Choice(choices.clone())),
                _ => Err(value.expected(
                    "a list of choices, or `!uniform`, `!log` or `!int` before [least, greatest]",
                )),
            };
        };
        let [low, high] = value.items() else { return Err(value.expected("[least, greatest]")) };
        let number = |it: &Node| it.json().as_f64().ok_or_else(|| it.expected("a number"));
        let whole = |it: &Node| {
            it.json()
                .as_i64()
                .filter(|it| it.unsigned_abs() < 1 << 48)
                .ok_or_else(|| it.expected("a whole number"))
        };
        let (least, greatest) = (number(low)?, number(high)?);
        if least == greatest {
            let hint = format!("for one value, write a list of one choice: `[{}]`", low.label());
            return Err(value.span.fault("the bounds must differ").hint(hint));
        } else if !(greatest - least).is_finite() {
            return Err(value.span.fault("the bounds are too far apart"));
        } else if least > greatest {
            let (low, high) = (low.label(), high.label());
            return Err(value.span.fault(format!(
                "the first bound must be the lesser, and these are {low} and {high}"
            )));
        }
        match tag {
            Tag::Log if least <= 0.0 => Err(low
                .span
                .fault("the bounds of `!log` must be above 0")
                .hint("they are the values themselves, not their logarithms")),
            Tag::Log => Ok(Self::Log(least, greatest)),
            Tag::Int => Ok(Self::Int(whole(low)?, whole(high)?)),
            _ => Ok(Self::Uniform(least, greatest)),
        }
    }

    pub fn side(&self) -> Side {
        match self {
            Self::Choice(choices) => Side::Choices(choices.len()),
            Self::Int(least, greatest) => Side::Steps((greatest - least + 1) as usize),
            _ => Side::Continuous,
        }
    }

    /// The value at `share` of the way. A float keeps six digits of the span, so that it is short,
    /// and the same on machines whose logarithms differ in the last bit.
    pub fn at(&self, share: f64, span: Span) -> Node {
        let float = |value: f64, least: f64, greatest: f64| {
            let finer = (value.abs() / (greatest - least)).log10().ceil().clamp(0.0, 11.0) as usize;
            let rounded: f64 = format!("{value:.*e}", 5 + finer).parse().unwrap_or(value);
            Number::from_f64(rounded.clamp(least, greatest)).expect("the bounds are finite")
        };
        let number = match *self {
            Self::Choice(ref choices) => return choices[step(share, choices.len())].clone(),
            Self::Int(least, greatest) => {
                (least + step(share, (greatest - least + 1) as usize) as i64).into()
            }
            Self::Uniform(least, greatest) => {
                float(least + share * (greatest - least), least, greatest)
            }
            Self::Log(least, greatest) => {
                float((least.ln() + share * (greatest.ln() - least.ln())).exp(), least, greatest)
            }
        };
        Node::new(Kind::Number(number), span)
    }
}
