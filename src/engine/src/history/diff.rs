//! What differs between two runs: params, what the jobs were seen to use, and metrics.

use super::{History, Row, Run, read_lines};
use crate::{
    Digest,
    key::flatten,
    seen::{self, Record},
    store::is_result_name,
};
use indexmap::IndexMap;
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
}

/// A change in something that jobs were seen to use, such as a package.
#[derive(Debug, Serialize)]
pub struct Used {
    pub change: String,
    pub jobs: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Difference {
    pub params: Vec<Change<Value>>,
    pub used: Vec<Used>,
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
        changes(None, &leaves(old), &leaves(new), Value::eq)
    }
}

fn changes<T: Clone>(
    job: Option<&str>,
    old: &BTreeMap<String, T>,
    new: &BTreeMap<String, T>,
    same: impl Fn(&T, &T) -> bool,
) -> Vec<Change<T>> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let differs =
        |name: &&String| !old.get(*name).zip(new.get(*name)).is_some_and(|(a, b)| same(a, b));
    let change = |name: &String| Change {
        job: job.map(String::from),
        name: name.clone(),
        old: old.get(name).cloned(),
        new: new.get(name).cloned(),
    };
    names.into_iter().filter(differs).map(change).collect()
}

impl History {
    pub fn diff(&self, old: &Run, new: &Run) -> Difference {
        let mut difference = Difference {
            params: Change::between(&old.params, &new.params),
            ..Difference::default()
        };
        let mut jobs: IndexMap<String, [Option<Box<str>>; 2]> = IndexMap::new();
        let mut records = IndexMap::<_, [Box<[Digest]>; 2]>::new();
        let mut forgotten = [false; 2];
        for (side, run) in [old, new].into_iter().enumerate() {
            let file = self.folder.join(&*run.jobs.hex());
            forgotten[side] = !file.exists();
            for Row(name, _, result, _, parts) in read_lines(&file) {
                records.entry(name.clone()).or_default()[side] = parts;
                jobs.entry(name).or_default()[side] = Some(result);
            }
        }
        difference.used = self.used(records);
        for (job, results) in jobs.into_iter().filter(|(_, [old, new])| old != new) {
            match [0, 1]
                .map(|side| self.metrics(results[side].as_deref()).filter(|_| !forgotten[side]))
            {
                [Some(old), Some(new)] => {
                    let same = |a: &f64, b: &f64| a == b || a.is_nan() && b.is_nan();
                    difference.metrics.extend(changes(Some(&job), &old, &new, same));
                }
                _ => difference.unknown.push(job),
            }
        }
        difference
    }

    /// Given each job's records in the two runs.
    fn used(&self, records: IndexMap<String, [Box<[Digest]>; 2]>) -> Vec<Used> {
        let (mut compared, mut jobs) = (HashMap::new(), IndexMap::<String, Vec<_>>::new());
        let compare = |&(old, new): &(Digest, Digest)| {
            let [old, new] = [old, new].map(|part| Record::load(&self.store, &[part]));
            old.zip(new).map(|(old, new)| seen::between(&old, &new)).unwrap_or_default()
        };
        for (job, [old, new]) in records {
            for parts in old.into_iter().zip(new).filter(|(old, new)| old != new) {
                for change in compared.entry(parts).or_insert_with_key(compare) {
                    jobs.entry(change.clone()).or_default().push(job.clone());
                }
            }
        }
        jobs.into_iter().map(|(change, jobs)| Used { change, jobs }).collect()
    }

    /// Empty for a job without a result or without metrics.
    fn metrics(&self, result: Option<&str>) -> Option<Metrics> {
        let Some(result) = result else { return Some(Metrics::new()) };
        let folder =
            is_result_name(result).then(|| self.store.result(result)).filter(|it| it.is_dir())?;
        pipe_measures::metrics::read(&folder).ok().map(|it| it.numbers)
    }
}
