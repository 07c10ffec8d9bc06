//! The `classes` and `hybrid` settings, and the weight that they give each class in each signal.

use crate::data::one_hot;
use anyhow::{Result, ensure};
use pipe_api::SettingError;
use pipe_format_model::Condition;
use pipe_format_table::{classes::find_class, inert};
use pipe_nn::Draws;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};

/// The signals from one class of a walk up to the next.
const STRIDES: usize = 8;

/// A class's name, or its number if the classes are numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Name {
    Text(String),
    Number(f64),
    Flag(bool),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a class, a list of classes, or a share for each class")]
pub enum Shares {
    Given(BTreeMap<String, f64>),
    Equal(Vec<Name>),
    One(Name),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `simplex`, a weight for each class, or a list of classes")]
pub enum Hybrid {
    Fixed(BTreeMap<String, f64>),
    Random(Random),
    Walk(Vec<Name>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Random {
    /// Every mixture is as likely as any other.
    Simplex,
}

/// What a conditional generator is asked for.
pub struct Mixtures<'a> {
    condition: &'a Condition,
    /// For each signal, a weight for each class.
    pub weights: Vec<f32>,
    are_pure: bool,
    /// So many signals in a row share their noise.
    pub run: usize,
}

impl Name {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

pub fn check(classes: Option<&Shares>, hybrid: Option<&Hybrid>) -> Result<(), SettingError> {
    let check_shares = |setting, shares: &BTreeMap<String, f64>| {
        let fit = shares.values().all(|&it| it >= 0.0) && shares.values().sum::<f64>().is_normal();
        SettingError::unless(fit, setting, "expected shares of 0 or more, with one above 0")
    };
    classes.map(|it| check_shares("classes", &it.given())).transpose()?;
    match (hybrid, classes) {
        (Some(Hybrid::Random(_)), Some(Shares::Given(_))) => Err(SettingError::new(
            "classes",
            "`simplex` favours no class; list them without shares",
        )),
        (None | Some(Hybrid::Random(_)), _) => Ok(()),
        (_, Some(_)) => Err(SettingError::new("classes", "`hybrid` names its own classes")),
        (Some(Hybrid::Fixed(shares)), _) => check_shares("hybrid", shares),
        (Some(Hybrid::Walk(names)), _) => {
            SettingError::unless(names.len() > 1, "hybrid", "a list needs two classes or more")
        }
    }
}

impl Shares {
    fn given(&self) -> BTreeMap<String, f64> {
        match self {
            Self::Given(shares) => shares.clone(),
            Self::Equal(names) => names.iter().map(|name| (name.text(), 1.0)).collect(),
            Self::One(name) => [(name.text(), 1.0)].into(),
        }
    }
}

impl<'a> Mixtures<'a> {
    /// Those of signal i depend on neither `count` nor any later signal.
    pub fn new(
        condition: &'a Condition,
        (classes, hybrid): (Option<&Shares>, Option<&Hybrid>),
        count: usize,
        draws: Draws,
    ) -> Result<Self> {
        let (names, size) = (condition.names(), condition.classes.len());
        let in_order = |given: &BTreeMap<String, f64>| {
            let mut shares = vec![0.0; size];
            for (name, share) in given {
                shares[find_class(&names, name)?] += share;
            }
            anyhow::Ok(shares)
        };
        let shares = match classes {
            Some(classes) => in_order(&classes.given())?,
            None => condition.classes.iter().map(|class| class.signals.max(1) as f64).collect(),
        };
        let (weights, run) = match hybrid {
            None => (one_hot(deal(&shares, count), size), 1),
            Some(Hybrid::Fixed(given)) => (normalized(in_order(given)?).repeat(count), 1),
            Some(Hybrid::Random(Random::Simplex)) => {
                let mixed = shares.iter().filter(|&&share| share > 0.0).count();
                ensure!(mixed > 1, "`hybrid: simplex` needs two `classes` or more");
                ((0..count).flat_map(|row| simplex(&shares, draws.at(row))).collect(), 1)
            }
            Some(Hybrid::Walk(stops)) => {
                let stops = stops.iter().map(|name| find_class(&names, &name.text()));
                let walk = walk(&stops.collect::<Result<Vec<_>>>()?, size);
                (walk.iter().copied().cycle().take(count * size).collect(), walk.len() / size)
            }
        };
        Ok(Self { condition, weights, are_pure: hybrid.is_none(), run })
    }

    /// Writes the first `count` rows: each signal's class, or each class's share in a hybrid.
    pub fn write(&self, path: &Path, count: usize) -> Result<()> {
        let (mut writer, names) = (csv::Writer::from_path(path)?, self.condition.names());
        let rows = self.weights.chunks(names.len()).take(count);
        if self.are_pure {
            let mut columns = vec!["label", &self.condition.column];
            columns.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
            writer.write_record(columns.iter().map(|it| inert(it)))?;
            for row in rows {
                let class = row.iter().position(|&it| it == 1.0).expect("the row is one-hot");
                writer.write_record(columns.iter().map(|_| inert(&names[class])))?;
            }
        } else {
            let walk = |row: usize| (self.run > 1).then_some((row / self.run) as f32);
            let shares = names.iter().map(|name| format!("share_{name}"));
            writer.write_record(walk(0).map(|_| "walk".into()).into_iter().chain(shares))?;
            for (row, weights) in rows.enumerate() {
                writer.write_record(walk(row).iter().chain(weights).map(f32::to_string))?;
            }
        }
        Ok(writer.flush()?)
    }
}

/// Gives each signal the class that is furthest behind its share, so that any first signals have
/// nearly those shares.
pub fn deal(shares: &[f64], count: usize) -> impl Iterator<Item = usize> {
    let mut dealt = vec![0.0f64; shares.len()];
    (0..count).map(move |_| {
        let due = |&class: &usize| (dealt[class] + 0.5) / shares[class];
        let class = (0..shares.len()).min_by(|a, b| due(a).total_cmp(&due(b))).unwrap_or(0);
        dealt[class] += 1.0;
        class
    })
}

fn normalized(shares: Vec<f64>) -> Vec<f32> {
    let sum: f64 = shares.iter().sum();
    shares.into_iter().map(|share| (share / sum) as f32).collect()
}

/// Exponential draws over their sum are uniform on the simplex. A class without a share stays out.
fn simplex(shares: &[f64], draws: Draws) -> Vec<f32> {
    let exponential = |class| -(1.0 - f64::from(draws.at(class).uniform())).ln() + 1e-12;
    let drawn = (0..shares.len()).map(|class| f64::from(shares[class] > 0.0) * exponential(class));
    normalized(drawn.collect())
}

/// From each stop to the next in even strides, and then the last stop.
fn walk(stops: &[usize], classes: usize) -> Vec<f32> {
    let at = |place: usize| {
        let (stop, along) = (place / STRIDES, (place % STRIDES) as f32 / STRIDES as f32);
        let mut weights = vec![0.0; classes];
        weights[stops[stop]] += 1.0 - along;
        weights[stops[(stop + 1) % stops.len()]] += along;
        weights
    };
    (0..=STRIDES * (stops.len() - 1)).flat_map(at).collect()
}
