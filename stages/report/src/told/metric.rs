//! What a metric or a curve means.

use super::ordered::Ordered;
use crate::{
    number,
    text::{capitalised, phrase},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Metric {
    /// What it is called on the page.
    pub label: Option<String>,
    pub unit: Option<String>,
    /// `max`, `min`, or the best value. A model is named best only on a metric that has a goal.
    pub goal: Option<Goal>,
    /// By default, as many as its spread needs.
    pub decimals: Option<u8>,
    /// A value to judge it by, such as what guessing gets.
    pub floor: Option<f64>,
    /// Other metrics of its job to judge it by, each under a title. They must not depend on the model.
    pub beside: Ordered<String>,
    /// Takes it out of the main tables, the figures and the tests, as suits a p-value or a count.
    pub detail: Option<bool>,
    /// Whether its differences are tested.
    pub test: Option<bool>,
    /// A setting on which its scale depends. Jobs that differ in that are not tested against each other.
    pub scale: Option<String>,
    /// A warning for the top of the page.
    pub alarm: Option<Alarm>,
    /// What the `*` in its name stands for, such as `Class`. The metrics that match then get a table
    /// with a row for each, and stay out of the answer, the figures and the tests.
    pub per: Option<String>,
    /// Set by [`look_up`] where there is a `per`.
    #[serde(skip)]
    pub part: Option<Part>,
}

/// Where a metric that comes for each class, or the like, stands in their table.
#[derive(Clone, Debug)]
pub struct Part {
    /// What the `*` stands for in this metric's name.
    pub name: String,
    pub column: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `max`, `min` or the best value")]
pub enum Goal {
    Side(Side),
    Value(f64),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Max,
    Min,
}

impl Goal {
    /// Less is better.
    pub fn shortfall(self, value: f64) -> f64 {
        self.sign(value) * if let Self::Value(best) = self { value - best } else { value }
    }

    /// How the shortfall changes with the value.
    pub fn sign(self, value: f64) -> f64 {
        match self {
            Self::Side(Side::Max) => -1.0,
            Self::Side(Side::Min) => 1.0,
            Self::Value(best) => (value - best).signum(),
        }
    }

    /// Such as `higher is better`.
    pub fn describe(self) -> String {
        match self {
            Self::Side(Side::Max) => "higher is better".into(),
            Self::Side(Side::Min) => "lower is better".into(),
            Self::Value(best) => format!("{} is best", number::brief(best)),
        }
    }
}

/// It goes off for each group in which any job reaches `from`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alarm {
    pub from: f64,
    /// What the page then says.
    pub sure: String,
    /// The job's metric that holds a p-value. If that is 0.05 or more, the page says `unsure`.
    pub p: Option<String>,
    pub unsure: Option<String>,
    /// What it says of the other groups.
    pub clear: Option<String>,
    /// Follows `sure` and `unsure`.
    pub why: Option<String>,
}

impl Metric {
    /// What this says, and for the rest what `base` says.
    pub fn over(self, base: Self) -> Self {
        // A goal of the user's own makes it a result like any other.
        let (per, part) = match self.per.is_some() || self.goal.is_some() {
            true => (self.per, self.part),
            false => (base.per, base.part),
        };
        Self {
            per,
            part,
            label: self.label.or(base.label),
            unit: self.unit.or(base.unit),
            goal: self.goal.or(base.goal),
            decimals: self.decimals.or(base.decimals),
            floor: self.floor.or(base.floor),
            beside: if self.beside.0.is_empty() { base.beside } else { self.beside },
            detail: self.detail.or(base.detail.filter(|_| self.goal.is_none())),
            test: self.test.or(base.test),
            scale: self.scale.or(base.scale),
            alarm: self.alarm.or(base.alarm),
        }
    }
}

/// A column of a training's log.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Curve {
    /// The title of its scale.
    pub label: Option<String>,
    /// Adds the metrics `<column>_spread` and `<column>_drift`, of the last quarter of its values.
    pub steadiness: bool,
    /// Fits the scale to what follows the first 5% of the training.
    pub settles: bool,
    /// A setting, by its dotted path. Jobs that differ in it get separate panels.
    pub apart: Option<String>,
}

pub trait Labelled: Clone {
    /// Adapts a pattern's entry to the name in which its `*` stands for `text`.
    fn adapt(&mut self, pattern: &str, text: &str);
}

fn fill_in(label: &mut Option<String>, text: &str) {
    if let Some(label) = label {
        let text = if label.starts_with('*') { capitalised(text) } else { text.into() };
        *label = label.replacen('*', &text, 1);
    }
}

impl Labelled for Metric {
    fn adapt(&mut self, pattern: &str, text: &str) {
        if self.per.is_none() {
            return fill_in(&mut self.label, text);
        }
        let column = self.label.as_deref().unwrap_or(pattern).replacen('*', "", 1);
        let column = column.trim_matches([' ', '_', '.']).to_owned();
        self.label = Some(phrase([&*column, text]));
        self.part = Some(Part { name: text.into(), column });
    }
}

impl Labelled for Curve {
    fn adapt(&mut self, _: &str, text: &str) {
        fill_in(&mut self.label, text);
    }
}

/// The entry for a name, with its place. One that spells the name out comes before a pattern, whose
/// one `*` stands for any text, and puts that in the place of a `*` in the label.
pub fn look_up<T: Labelled>(all: &Ordered<T>, name: &str) -> Option<(usize, T)> {
    let entries = || all.0.iter().enumerate();
    let spelt = entries().find(|(_, it)| it.0 == name).map(|(place, it)| (place, it.1.clone()));
    spelt.or_else(|| {
        entries().find_map(|(place, (pattern, entry))| {
            let (start, end) = pattern.split_once('*')?;
            let (rest, mut entry) = (name.strip_prefix(start)?.strip_suffix(end)?, entry.clone());
            entry.adapt(pattern, rest);
            Some((place, entry))
        })
    })
}
