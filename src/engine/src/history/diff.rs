//! What differs between two runs: params, code and files, what the jobs were seen to use, and metrics.

use super::{History, Job, Row, Run, jobs};
use crate::{
    Digest,
    key::flatten,
    seen::{self, Record},
};
use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use pipe_api::metrics::Metrics;
use serde::Serialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// `None` on the side that lacks it.
#[derive(Debug, PartialEq, Serialize)]
pub struct Change<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub name: String,
    pub old: Option<T>,
    pub new: Option<T>,
    /// For a mean, how many jobs it is of in each run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<[usize; 2]>,
}

/// A change in something that jobs depend on, such as a file or a package.
#[derive(Debug, Serialize)]
pub struct Cause {
    pub change: String,
    pub jobs: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Difference {
    pub params: Vec<Change<Value>>,
    /// In what the pipeline declares: commands, built-ins, files, tools, variables and settings.
    pub code: Vec<Cause>,
    /// In what the jobs were seen to use.
    pub used: Vec<Cause>,
    pub metrics: Vec<Change<f64>>,
    /// The jobs that cannot be compared: a result has left the cache, or its metrics cannot be read.
    pub unknown: Vec<String>,
}

impl Change<Value> {
    /// The values that differ between two mappings, by their dotted paths.
    pub(crate) fn between(old: &Value, new: &Value) -> Vec<Self> {
        let leaves = |mapping| {
            let mut leaves = BTreeMap::new();
            flatten(mapping, &mut |path, text| {
                leaves.insert(
                    path.to_owned(),
                    serde_json::from_str::<Value>(text).expect("a leaf is JSON"),
                );
            });
            leaves
        };
        let change = |(name, old, new): (&String, Option<&Value>, Option<&Value>)| Self {
            job: None,
            name: name.clone(),
            old: old.cloned(),
            new: new.cloned(),
            n: None,
        };
        changes(&leaves(old), &leaves(new), Value::eq).map(change).collect()
    }

    /// Whether a job's setting, which is text, changed because this param did.
    pub(super) fn explains(&self, setting: &str, old: Option<&str>, new: Option<&str>) -> bool {
        self.name.split(['.', '[']).next() == Some(setting) || self.reads_as(old, new)
    }

    /// Whether the param went from and to the values that these texts spell.
    pub(crate) fn reads_as(&self, old: Option<&str>, new: Option<&str>) -> bool {
        let is_same = |param: &Option<Value>, text: Option<&str>| {
            param.as_ref().zip(text).is_some_and(|(param, text)| {
                param.as_str() == Some(text)
                    || param.as_f64().is_some_and(|number| text.parse() == Ok(number))
                    || serde_json::from_str::<Value>(text).is_ok_and(|value| value == *param)
            })
        };
        is_same(&self.old, old) && is_same(&self.new, new)
    }
}

/// Each name whose values differ, with the old and the new one.
pub(super) fn changes<'a, K: Ord, T>(
    old: &'a BTreeMap<K, T>,
    new: &'a BTreeMap<K, T>,
    same: impl Fn(&T, &T) -> bool,
) -> impl Iterator<Item = (&'a K, Option<&'a T>, Option<&'a T>)> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let pairs = names.into_iter().map(|name| (name, old.get(name), new.get(name)));
    pairs.filter(move |(_, old, new)| !old.zip(*new).is_some_and(|(old, new)| same(old, new)))
}

/// Lists the jobs of each change, given the changes of each job.
fn by_change<'a>(
    jobs: &[[&'a Row; 2]],
    mut changes: impl FnMut([&'a Row; 2]) -> Vec<String>,
) -> Vec<Cause> {
    let mut names = IndexMap::<_, Vec<_>>::new();
    for &rows in jobs {
        for change in changes(rows) {
            names.entry(change).or_default().push(rows[1].name.clone());
        }
    }
    names.into_iter().map(|(change, jobs)| Cause { change, jobs }).collect()
}

/// The mean of each metric over the jobs that have it, and their number.
fn means(jobs: &[&Job]) -> Result<BTreeMap<String, (f64, usize)>> {
    let mut values = BTreeMap::<_, Vec<f64>>::new();
    for metrics in jobs.iter().map(|job| job.metrics()).collect::<Result<Vec<Metrics>>>()? {
        metrics.into_iter().for_each(|(name, value)| values.entry(name).or_default().push(value));
    }
    let mean = |all: Vec<f64>| (all.iter().sum::<f64>() / all.len() as f64, all.len());
    Ok(values.into_iter().map(|(name, all)| (name, mean(all))).collect())
}

impl History {
    /// The metrics are averaged over the axes in `over`.
    pub fn diff(&self, old: &Run, new: &Run, over: &[String]) -> Result<Difference> {
        let params = Change::between(&old.params, &new.params);
        let [old_rows, new_rows] = [old, new].map(|run| self.rows(run).unwrap_or_default());
        let earlier: HashMap<_, _> = old_rows.iter().map(|row| (&row.name, row)).collect();
        let both = new_rows.iter().filter(|row| !row.remarks.is_winner);
        let both = Vec::from_iter(both.filter_map(|row| Some([*earlier.get(&row.name)?, row])));
        let code = by_change(&both, |[old, new]| match old.key == new.key {
            true => Vec::new(),
            false => self.causes([old.key, new.key], &params),
        });
        let mut difference =
            Difference { params, code, used: self.used(&both), ..Difference::default() };
        self.compare_metrics([old, new], over, &mut difference)?;
        Ok(difference)
    }

    fn used(&self, jobs: &[[&Row; 2]]) -> Vec<Cause> {
        let mut compared = HashMap::new();
        let compare = |&(old, new): &(Digest, Digest)| {
            let [old, new] = [old, new].map(|part| Record::load(&self.store, &[part]));
            old.zip(new).map(|(old, new)| seen::between(&old, &new)).unwrap_or_default()
        };
        by_change(jobs, |[old, new]| {
            let parts = old.seen.iter().copied().zip(new.seen.iter().copied());
            let parts = parts.filter(|(old, new)| old != new);
            parts.flat_map(|it| compared.entry(it).or_insert_with_key(compare).clone()).collect()
        })
    }

    fn compare_metrics(
        &self,
        runs: [&Run; 2],
        over: &[String],
        difference: &mut Difference,
    ) -> Result<()> {
        let sides = runs.map(|run| self.jobs_of(run).ok());
        let is_forgotten = sides.iter().any(Option::is_none);
        let all = sides.iter().flatten().flatten();
        if !is_forgotten {
            require_axes("--over", over.iter().map(String::as_str), all)?;
        }
        let mut groups = IndexMap::<_, [Vec<&Job>; 2]>::new();
        for (side, jobs) in sides.iter().enumerate() {
            for job in jobs.iter().flatten() {
                let mut axes = job.axes.clone();
                axes.retain(|axis, _| !over.contains(axis));
                groups.entry(jobs::name(&job.stage, &axes)).or_default()[side].push(job);
            }
        }
        for (group, [old, new]) in groups {
            if old.iter().map(|job| &job.folder).eq(new.iter().map(|job| &job.folder)) {
                continue;
            }
            let (Ok(old), Ok(new), false) = (means(&old), means(&new), is_forgotten) else {
                difference.unknown.push(group);
                continue;
            };
            let same = |a: &(f64, usize), b: &(f64, usize)| {
                a.1 == b.1 && (a.0 == b.0 || a.0.is_nan() && b.0.is_nan())
            };
            difference.metrics.extend(changes(&old, &new, same).map(|(name, old, new)| Change {
                job: Some(group.clone()),
                name: name.clone(),
                old: old.map(|it| it.0),
                new: new.map(|it| it.0),
                n: (!over.is_empty()).then(|| [old, new].map(|it| it.map_or(0, |it| it.1))),
            }));
        }
        Ok(())
    }
}

/// Refuses an axis in a command's `option` that none of the jobs has.
pub fn require_axes<'a, 'j: 'a>(
    option: &str,
    named: impl Iterator<Item = &'a str>,
    jobs: impl Iterator<Item = &'a Job<'j>>,
) -> Result<()> {
    let axes: IndexSet<_> = jobs.flat_map(|job| job.axes.keys().map(String::as_str)).collect();
    for axis in named {
        let known = match Vec::from_iter(axes.iter().copied()).join(", ") {
            names if names.is_empty() => "they have none".into(),
            names => format!("they have: {names}"),
        };
        ensure!(axes.contains(axis), "{option}: these jobs have no axis `{axis}`; {known}");
    }
    Ok(())
}
