//! Class names and column names, compared as people mean them.

use super::{some_of, text::number};
use anyhow::{Result, bail};
pub use pipe_format_table::classes::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A class: a name or a number.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a class's name or number")]
pub enum Label {
    Name(String),
    Number(f64),
    Flag(bool),
}

impl Label {
    pub fn text(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

/// Picks rows by their class, and tallies the classes that it is shown.
pub struct Classes {
    /// Folded, and as written.
    wanted: BTreeMap<String, String>,
    /// By folded name: the first spelling, and how many.
    seen: BTreeMap<String, (String, usize)>,
}

impl Classes {
    pub fn new(wanted: &[Label]) -> Self {
        let wanted = wanted.iter().map(|label| (fold(&label.text()), label.text())).collect();
        Self { wanted, seen: BTreeMap::new() }
    }

    pub fn takes(&mut self, class: &str) -> bool {
        let folded = fold(class);
        let taken = self.wanted.contains_key(&folded);
        self.seen.entry(folded).or_insert_with(|| (class.into(), 0)).1 += 1;
        taken
    }

    /// A class that no row has is a slip, also where other classes have rows.
    pub fn check_all_seen(&self) -> Result<()> {
        let unseen = self.wanted.iter().find(|(folded, _)| !self.seen.contains_key(*folded));
        let Some((_, label)) = unseen else { return Ok(()) };
        if let Some(near) = pipe_api::nearest(label, self.seen.values().map(|it| it.0.as_str())) {
            bail!("no row has the label `{label}`; did you mean `{near}`?");
        }
        let seen = self.seen.values().map(|(name, count)| format!("{name} ({count})"));
        bail!("no row has the label `{label}`; there are: {}", some_of(seen))
    }
}

pub fn is_time(name: &str) -> bool {
    let name = fold(name.split(['(', '[']).next().unwrap_or(name));
    ["t", "ts", "time", "times", "timesec", "seconds", "gps", "gpstime"].contains(&&*name)
}

/// Whether a first column has a name that pandas gives an index.
pub fn is_index(name: &str) -> bool {
    name.is_empty() || name.starts_with("Unnamed:") || fold(name) == "index"
}

/// A name without the number in it, if it has one: `x` of `x12`, `t_` of `t_0.05`, `ms` of `3ms`.
pub fn numbered(name: &str) -> Option<String> {
    let first = name.find(|it: char| it.is_ascii_digit())?;
    let last = name.rfind(|it: char| it.is_ascii_digit())?;
    Some(format!("{}{}", name[..first].trim_end_matches(['-', '+', '.']), &name[last + 1..]))
}

/// Whether names such as `x0, x1, x10, x2` have been sorted as text, or reversed.
pub fn are_shuffled<'a>(names: impl Iterator<Item = &'a String>) -> bool {
    let place = |name: &String| {
        number(name.trim_start_matches(|it: char| it.is_alphabetic() || " _".contains(it)))
    };
    // A dash may be a minus or a hyphen.
    let rise = |places: Vec<f64>| {
        places.is_sorted() || places.is_sorted_by_key(|it| -it) && places[0] <= 0.0
    };
    !names.map(place).collect::<Option<_>>().is_none_or(rise)
}

/// Whether a column of this name, if it holds times, has them in seconds or their thousandths.
pub fn may_be_seconds(name: &str) -> bool {
    let (name, unit) = name.split_once(['(', '[']).unwrap_or((name, "s"));
    (is_index(name) || is_time(name) || fold(name).starts_with("time"))
        && ["s", "sec", "seconds", "ms"].contains(&&*fold(unit.trim_end_matches([')', ']'])))
}
