//! The classes of glitch that `waveform: glitch` mixes, and their order in the set.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;
use std::collections::BTreeMap;

/// A class of glitch, spelt as Gravity Spy does.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub(super) enum Class {
    #[default]
    Blip,
    #[serde(rename = "Blip_Low_Frequency")]
    LowFrequencyBlip,
    Tomte,
    #[serde(rename = "Koi_Fish")]
    KoiFish,
}

impl Class {
    pub fn label(self) -> &'static str {
        match self {
            Self::Blip => "Blip",
            Self::LowFrequencyBlip => "Blip_Low_Frequency",
            Self::Tomte => "Tomte",
            Self::KoiFish => "Koi_Fish",
        }
    }
}

/// Classes in equal shares, or each class with its share.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the setting to editors")]
enum Written {
    List(Vec<Class>),
    Shares(BTreeMap<Class, f64>),
}

/// Each class's share, in proportion to the others.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(with = "Written")]
pub(super) struct Classes(BTreeMap<Class, f64>);

impl Default for Classes {
    fn default() -> Self {
        Self::equal(&[Class::Blip, Class::LowFrequencyBlip, Class::Tomte, Class::KoiFish])
    }
}

impl Classes {
    fn equal(classes: &[Class]) -> Self {
        Self(classes.iter().map(|&class| (class, 1.0 / classes.len() as f64)).collect())
    }

    pub fn list(&self) -> Vec<Class> {
        self.0.keys().copied().collect()
    }

    /// Each row's class, as a place in [`Self::list`]. A row goes to the class that is furthest
    /// behind its share, so any run of rows has nearly the right shares.
    pub fn interleave(&self, count: usize) -> Vec<usize> {
        let total: f64 = self.0.values().sum();
        let shares = Vec::from_iter(self.0.values().map(|share| share / total));
        let mut rows = vec![0.0; shares.len()];
        let next = |made: usize| {
            let behind = |class: usize| shares[class] * made as f64 - rows[class];
            let further = |a: usize, b: usize| if behind(b) > behind(a) + 1e-6 { b } else { a };
            let class = (1..shares.len()).fold(0, further);
            rows[class] += 1.0;
            class
        };
        (1..=count).map(next).collect()
    }
}

impl<'de> Deserialize<'de> for Classes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(deserializer)?;
        let classes = match &given {
            Value::Array(_) => Vec::deserialize(&given).map(|list| Self::equal(&list)),
            Value::Object(_) => BTreeMap::deserialize(&given).map(Self),
            _ => {
                let expected =
                    "a list such as [Blip, Tomte], or shares such as {Blip: 0.7, Tomte: 0.3}";
                return Err(D::Error::custom(format!("expected {expected}, not {given}")));
            }
        };
        let classes = classes.map_err(D::Error::custom)?;
        if classes.0.is_empty() {
            return Err(D::Error::custom("expected at least one class"));
        }
        match classes.0.iter().find(|(_, share)| **share <= 0.0) {
            None => Ok(classes),
            Some((class, share)) => Err(D::Error::custom(format!(
                "the share of {} must be above 0, not {share}",
                class.label()
            ))),
        }
    }
}
