//! Published values, each with the labels and the settings that it describes.

use super::condition::Condition;
use crate::number::Spread;
use pipe_api::Member;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reference {
    /// Printed under each table that holds one of its values.
    pub source: Option<String>,
    /// Those that all its values describe.
    settings: Upstream,
    pub values: Vec<Published>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Published {
    /// For each axis, a label or a list of them.
    #[serde(default)]
    labels: Condition,
    #[serde(default)]
    settings: Upstream,
    /// A number, or a mean with its distances up and down to its bounds.
    metrics: BTreeMap<String, Number>,
}

/// For a built-in's name, or `run`: the settings that the job, or one upstream of it, must have.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
struct Upstream(BTreeMap<String, Condition>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or [mean, above, below]")]
enum Number {
    Alone(f64),
    Bounded([f64; 3]),
}

impl Upstream {
    fn describes(&self, job: &Member) -> bool {
        self.0.iter().all(|(uses, wanted)| {
            job.lineage.iter().any(|it| it.uses == *uses && wanted.holds_for_settings(&it.settings))
        })
    }
}

impl Reference {
    /// The value that describes all these jobs, and whether it has bounds.
    pub fn value(&self, metric: &str, jobs: &[&Member]) -> Option<(Spread, bool)> {
        let describes = |it: &&Published| {
            let describes = |job: &&Member| {
                it.labels.holds_for_labels(&job.axes)
                    && it.settings.describes(job)
                    && self.settings.describes(job)
            };
            it.metrics.contains_key(metric) && !jobs.is_empty() && jobs.iter().all(describes)
        };
        Some(match self.values.iter().find(describes)?.metrics[metric] {
            Number::Alone(mean) => (Spread::of(mean), false),
            Number::Bounded([mean, above, below]) => {
                (Spread { mean, above: above.abs(), below: below.abs() }, true)
            }
        })
    }
}
