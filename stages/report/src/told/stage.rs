//! What a stage says of its own output: [`pipe_api::Stage::MEANING`].

use super::{Curve, Metric, condition::Condition, ordered::Ordered};
use anyhow::{Context, Result};
use pipe_api::Origin;
use pipe_format_signals::Source;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// What a file holds, and so what the report makes of it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Nothing but what `show` may show.
    #[default]
    Other,
    Metrics,
    /// A training's log.
    Curves,
    Signals,
    /// Points in the columns `x`, `y` and `generated`.
    Embedding,
    /// Points in the columns `m1` and `m2`.
    Masses,
    Spectra,
    Features,
    /// A classifier's answers, in the columns `set`, `class`, `predicted`, `share` and `count`.
    Confusion,
    /// A generator's `model.json`.
    Model,
    /// One network's layer table.
    Layers,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Meaning {
    pub files: BTreeMap<String, Role>,
    /// Whether signals that come from it, or through it, are a model's.
    pub generated: bool,
    /// Where the data come from. The first whose condition holds applies.
    data: Vec<Data>,
    pub table: Option<TableText>,
    pub metrics: Ordered<Metric>,
    /// For a metric that stands in place of the others, why they are lacking.
    pub lacking: BTreeMap<String, String>,
    pub floor: Option<Floor>,
    /// The columns of its log that are drawn: by default all.
    pub curves: Ordered<Curve>,
    pub curves_note: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    #[serde(default)]
    when: Condition,
    pub source: Source,
    /// What to say of simulated data that could be taken for measured ones. They are marked everywhere.
    pub stand_in: Option<String>,
}

/// The words around the table of its metrics.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableText {
    pub title: String,
    /// Tables with a number lead the page, in its order.
    pub number: Option<String>,
    /// Tables with the same one are also written to this file together, as LaTeX and Markdown.
    pub file: Option<String>,
    pub note: Option<String>,
}

/// Another stage that gives the same metrics for a perfect model.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Floor {
    pub stage: String,
    /// The settings in which the two may differ.
    #[serde(default)]
    pub any: Vec<String>,
    /// For a setting that a small input may cut down, the metric that has its true value.
    #[serde(default)]
    pub measured: BTreeMap<String, String>,
}

/// Those of all the stages in some lineages.
pub struct Meanings {
    builtins: HashMap<String, Meaning>,
    pub command: Meaning,
}

impl Meanings {
    pub fn of<'a>(origins: impl Iterator<Item = &'a Origin>) -> Result<Self> {
        let mut builtins = HashMap::new();
        for Origin { uses, meaning, .. } in origins.filter(|it| !it.is_command()) {
            if !builtins.contains_key(uses) {
                let meaning = parse(meaning).with_context(|| format!("the meaning of `{uses}`"))?;
                builtins.insert(uses.clone(), meaning);
            }
        }
        Ok(Self { builtins, command: parse(include_str!("command.yaml"))? })
    }

    pub fn get(&self, origin: &Origin) -> &Meaning {
        self.builtins.get(&origin.uses).unwrap_or(&self.command)
    }

    /// Where the data of a lineage come from, as each of its jobs says.
    pub fn data<'a>(&'a self, lineage: &'a [Origin]) -> impl Iterator<Item = &'a Data> + Clone {
        lineage.iter().filter_map(|origin| {
            self.get(origin).data.iter().find(|it| it.when.holds_for_settings(&origin.settings))
        })
    }

    pub fn source(&self, lineage: &[Origin]) -> Option<Source> {
        // Real signals may be matched against simulated templates.
        self.data(lineage).map(|it| it.source).max_by_key(|&source| source == Source::Real)
    }
}

fn parse(text: &str) -> Result<Meaning> {
    let mut yaml: serde_yaml::Value = serde_yaml::from_str(text)?;
    yaml.apply_merge()?;
    Ok(Option::deserialize(yaml)?.unwrap_or_default())
}
