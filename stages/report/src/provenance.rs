//! The settings behind the results, with what is equal across jobs said once.

use crate::{
    number::extent,
    study::{Axes, Entry, Labels, Study, join, numeric, only},
    text::list,
};
use indexmap::{IndexMap, IndexSet};
use pipe_api::Origin;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The jobs of one stage, as far as lineages tell stages apart.
pub struct Step<'a> {
    /// One of its jobs.
    pub origin: &'a Origin,
    /// The first input that is this stage or is made from it.
    pub input: &'a str,
    pub is_input: bool,
    pub jobs: usize,
    /// By dotted path.
    pub settings: IndexMap<String, Setting>,
}

pub enum Setting {
    Equal(String),
    /// Each value, after the labels that have it.
    Varied(Vec<(String, String)>),
    /// Too many values to list: how many, and their range if they are numbers.
    Many(usize, Option<(f64, f64)>),
    /// Always the label of this axis.
    Label(String),
}

/// The most values that are listed for one setting.
const MOST_VALUES: usize = 12;
/// Stands for a setting that a job lacks. No value is written so.
const UNSET: &str = "\0";

/// As a pipeline would write it on one line.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            number.to_string().trim_end_matches(".0").into()
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            let fields: Vec<_> =
                set.map(|(name, value)| format!("{name}: {}", flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        other => other.to_string(),
    }
}

pub fn flatten(path: &str, value: &Value, into: &mut IndexMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            fields
                .iter()
                .for_each(|(name, value)| flatten(&format!("{path}{dot}{name}"), value, into));
        }
        other => drop(into.insert(path.into(), flow(other))),
    }
}

/// Says a setting's values in terms of the fewest axes that decide them.
fn collapse(values: &[(&Labels, &str)], axes: &Axes) -> Setting {
    if values.iter().all(|(_, value)| *value == values[0].1) {
        return Setting::Equal(values[0].1.into());
    }
    let is_label = |axis: &&String| {
        values.iter().all(|(labels, value)| labels.get(*axis).is_some_and(|it| it == value))
    };
    if let Some(axis) = axes.labels.keys().find(is_label) {
        return Setting::Label(axis.clone());
    }
    let distinct: HashSet<&str> = values.iter().map(|it| it.1).filter(|it| *it != UNSET).collect();
    if distinct.len() > MOST_VALUES {
        let numbers: Option<Vec<f64>> = distinct.iter().map(|it| numeric(it)).collect();
        return Setting::Many(distinct.len(), numbers.and_then(extent));
    }
    let mut deciding: Vec<&str> = axes.labels.keys().map(String::as_str).collect();
    for spare in deciding.clone().into_iter().rev() {
        let mut seen = HashMap::new();
        let decided = values.iter().all(|(labels, value)| {
            let rest = only(labels, |axis| axis != spare && deciding.contains(&axis));
            *seen.entry(rest).or_insert(value) == value
        });
        // Jobs that lack a swept axis need their model to be named by.
        let ragged = seen.keys().map(Labels::len).collect::<HashSet<_>>().len() > 1;
        if decided && !(ragged && axes.is_model(spare)) {
            deciding.retain(|&axis| axis != spare);
        }
    }
    // Of zipped axes, any one decides as well as another, so all are named.
    for sweep in &axes.sweeps {
        if sweep.iter().any(|axis| deciding.contains(&axis.as_str())) {
            deciding.extend(sweep.iter().map(String::as_str));
        }
    }
    // Jobs without the setting go unmentioned.
    let mut cases: IndexMap<&str, IndexSet<String>> = IndexMap::new();
    for (labels, value) in values.iter().filter(|(_, value)| *value != UNSET) {
        let labels = only(labels, |axis| deciding.contains(&axis));
        cases.entry(value).or_default().insert(match labels.is_empty() {
            true => "otherwise".into(),
            false => axes.describe(&labels),
        });
    }
    let case = |(value, labels): (&str, IndexSet<String>)| (list(labels), value.into());
    Setting::Varied(cases.into_iter().map(case).collect())
}

/// Every stage in the lineages, upstream first.
///
/// A lineage does not name stages. A job goes with the furthest upstream input that has it, which
/// keeps apart two stages that use the same built-in.
pub fn steps<'a>(study: &'a Study) -> Vec<Step<'a>> {
    let mut inputs: Vec<&[Entry]> = study.entries.chunk_by(|a, b| a.input == b.input).collect();
    inputs.sort_by_key(|entries| entries.iter().map(|it| it.member.lineage.len()).max());
    let mut earlier: HashSet<&str> = HashSet::new();
    let mut steps = Vec::new();
    for entries in inputs {
        let mut stages: IndexMap<_, Vec<_>> = IndexMap::new();
        for entry in entries {
            let mut repeats: BTreeMap<&str, usize> = BTreeMap::new();
            for (depth, origin) in entry.member.lineage.iter().enumerate().rev() {
                let Some(key) = origin.key.as_deref().filter(|key| !earlier.contains(key)) else {
                    continue;
                };
                let repeat = *repeats.entry(&origin.uses).and_modify(|it| *it += 1).or_default();
                let mut flat = IndexMap::new();
                flatten("", &origin.settings, &mut flat);
                let stage = stages.entry((&origin.uses, &origin.code, repeat, depth == 0));
                stage.or_default().push((key, &entry.group, &entry.repeat, flat, origin));
            }
        }
        for ((.., is_input), jobs) in stages {
            let labels: Vec<Labels> = jobs.iter().map(|job| join(job.1, job.2)).collect();
            let paths: IndexSet<&String> = jobs.iter().flat_map(|job| job.3.keys()).collect();
            let setting = |path: &String| {
                let values = jobs.iter().map(|job| job.3.get(path).map_or(UNSET, String::as_str));
                (
                    path.clone(),
                    collapse(&labels.iter().zip(values).collect::<Vec<_>>(), &study.axes),
                )
            };
            let mut settings: IndexMap<_, _> = paths.iter().copied().map(setting).collect();
            // `a.c` belongs beside `a.b`, even if only later jobs have it.
            let head = |path: &str| path.split('.').next().map(String::from);
            let heads: IndexSet<_> = paths.iter().map(|path| head(path)).collect();
            settings.sort_by_cached_key(|path, _| heads.get_index_of(&head(path)));
            let keys: HashSet<&str> = jobs.iter().map(|job| job.0).collect();
            steps.push(Step {
                origin: jobs[0].4,
                input: entries[0].input,
                is_input,
                jobs: keys.len(),
                settings,
            });
            earlier.extend(keys);
        }
    }
    steps
}
