//! Which metrics each job has, and which it should have had.

use crate::{
    number::NOT_FINITE,
    study::{Entry, Study},
    told::Role,
};
use std::collections::{BTreeSet, HashMap};

/// One metric of one job.
pub struct Row<'a> {
    /// Its place among the study's entries.
    pub job: usize,
    /// Empty for a failed job of which nothing tells what it would have measured.
    pub metric: &'a str,
    /// A finite number, or the status that stands in its place.
    pub value: Result<f64, &'a str>,
}

type Names<'a> = BTreeSet<&'a str>;

fn given<'a>(entry: &'a Entry) -> impl Iterator<Item = &'a str> {
    entry
        .metrics
        .keys()
        .filter(|name| !entry.meaning.lacking.contains_key(*name))
        .map(String::as_str)
}

fn is_whole(entry: &Entry) -> bool {
    entry.folder.is_ok() && entry.lacking().is_none()
}

/// The metrics of the whole jobs that have each key.
fn names_by<'a, K: Eq + std::hash::Hash>(
    entries: &'a [Entry],
    key: impl Fn(&'a Entry) -> K,
) -> HashMap<K, Names<'a>> {
    let mut names: HashMap<K, Names> = HashMap::new();
    for entry in entries.iter().filter(|it| is_whole(it)) {
        names.entry(key(entry)).or_default().extend(given(entry));
    }
    names
}

/// A job lacks each metric that whole jobs of its group have. If there is no such job, it lacks those
/// of its model, or else of its data set, or else of its input, or else those that its stage declares.
pub fn all<'a>(study: &'a Study) -> Vec<Row<'a>> {
    let (axes, mut rows, mut jobs) = (&study.axes, Vec::new(), 0..);
    for entries in study.entries.chunk_by(|a, b| a.input == b.input) {
        let of_group = names_by(entries, |it| &it.group);
        let partial = if entries.iter().all(is_whole) { &[] } else { entries };
        let of_model = names_by(partial, |it| axes.model(&it.group));
        let of_data = names_by(partial, |it| axes.data_set(&it.group));
        let of_input = names_by(partial, |_| ());
        let numbers: Names = of_group.values().flatten().copied().collect();
        for (entry, job) in entries.iter().zip(jobs.by_ref()) {
            let fault = entry.folder.as_ref().err().map(|fault| fault.status);
            let model = axes.model(&entry.group).and_then(|model| of_model.get(&Some(model)));
            let found = of_group.get(&entry.group).or(model);
            let found = found.or(of_data.get(&axes.data_set(&entry.group))).or(of_input.get(&()));
            let declared = entry.meaning.metrics.0.iter().filter(|_| entry.holds(Role::Metrics));
            let declared = declared.filter(|it| !it.0.contains('*') && it.1.detail.is_none());
            let mut expected =
                found.cloned().unwrap_or_else(|| declared.map(|it| &*it.0).collect());
            expected.extend(given(entry).filter(|_| fault.is_none()));
            // A number in quotes, where other jobs have a true one.
            let is_expected = |name: &&String| numbers.contains(name.as_str());
            expected.extend(entry.other_values.iter().filter(is_expected).map(String::as_str));
            expected.extend((expected.is_empty() && fault.is_some()).then_some(""));
            rows.extend(expected.into_iter().map(|metric| {
                let value = match (fault, entry.metrics.get(metric)) {
                    (Some(status), _) => Err(status),
                    (_, Some(&value)) if value.is_finite() => Ok(value),
                    (_, Some(_)) => Err(NOT_FINITE),
                    (_, None) => Err(entry.lacking().unwrap_or("not given")),
                };
                Row { job, metric, value }
            }));
        }
    }
    rows
}
