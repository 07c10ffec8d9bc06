//! The gathered jobs, sorted out by what they hold.

mod axes;
mod entry;

pub use axes::{Axes, Labels, agree, join, most_specific, numeric, only};
pub use entry::{EMBEDDING, Entry, FEATURE_VALUES, Fault, MATCHES, SPECTRA};

use crate::catalogue::NEGATIVES;
use anyhow::{Result, bail};
use pipe_api::{Input, Job, Member, signals};
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Study<'a> {
    pub axes: Axes,
    /// By input, then in the order of their labels.
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Study<'a> {
    pub fn read(job: &Job<'a>, over: &[String], baseline: Option<&String>) -> Result<Self> {
        let mut inputs: Vec<(&str, &[Member])> = Vec::new();
        for (name, input) in job.inputs {
            let Input::Gathered(members) = input else {
                bail!("the input `{name}` must be gathered")
            };
            inputs.push((name, members));
        }
        let members: Vec<&Member> = inputs.iter().flat_map(|(_, members)| *members).collect();
        let axes = Axes::of(&members, over, baseline);

        let mut all = Vec::new();
        for (input, members) in inputs {
            let mut entries = Vec::new();
            for member in members {
                job.progress(0, 1)?;
                entries.push(Entry::read(input, member, &axes));
            }
            entries.sort_by_cached_key(|entry| axes.order(&entry.member.axes));
            expect_siblings_files(&mut entries);
            for sweep in &axes.sweeps {
                forget_where_shared(&mut entries, sweep);
            }
            all.extend(entries);
        }
        mark_generated(&mut all, &axes);
        Ok(Self { axes, entries: all })
    }

    pub fn holding(&self, file: &'static str) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.entries.iter().filter(move |entry| entry.holds(file))
    }

    pub fn has_images(&self) -> bool {
        self.entries.iter().any(Entry::holds_images)
    }

    /// The signals that models are compared with: for each data set and each swept setting that
    /// it depends on, the last made of its own.
    pub fn real(&self) -> Vec<&Entry<'a>> {
        let is_real = |entry: &&Entry| !entry.meta.generated && entry.input != NEGATIVES;
        let all = self.holding(signals::SIGNALS).filter(is_real);
        let mut best: HashMap<Option<&String>, &Entry> = HashMap::new();
        for entry in all.clone() {
            let chosen = best.entry(self.axes.data_set(&entry.group)).or_insert(entry);
            if entry.member.lineage.len() > chosen.member.lineage.len() {
                *chosen = entry;
            }
        }
        // Beside labelled data sets, signals without a label are something else: a template bank.
        if best.len() > 1 {
            best.remove(&None);
        }
        let is_chosen = |entry: &&Entry| {
            best.get(&self.axes.data_set(&entry.group)).is_some_and(|it| it.input == entry.input)
        };
        let mut groups = HashSet::new();
        let mut real: Vec<_> =
            all.filter(is_chosen).filter(|it| groups.insert(&it.group)).collect();
        real.sort_by_cached_key(|entry| self.axes.order(&entry.group));
        real
    }
}

/// A command that failed would have written what the input's other jobs wrote.
fn expect_siblings_files(entries: &mut [Entry]) {
    let finished = entries.iter().filter(|entry| entry.member.folder.is_ok());
    let files: BTreeSet<&str> = finished.flat_map(|entry| entry.files.iter().copied()).collect();
    for entry in entries.iter_mut().filter(|it| it.member.folder.is_err() && it.files.is_empty()) {
        entry.files.clone_from(&files);
    }
}

/// Takes a sweep out of the groups whose jobs are the same for all its labels, such as a WGAN's in
/// a sweep of η₂.
fn forget_where_shared(entries: &mut [Entry], sweep: &[String]) {
    type Jobs<'a> = BTreeSet<(&'a Labels, &'a str)>;
    let rest = |entry: &Entry| only(&entry.group, |axis| sweep.iter().all(|it| it != axis));
    let mut groups: HashMap<Labels, HashMap<&String, Jobs>> = HashMap::new();
    let mut labels = HashSet::new();
    for entry in entries.iter() {
        if let Some(label) = sweep.iter().find_map(|axis| entry.group.get(axis)) {
            labels.insert(label);
            let jobs = groups.entry(rest(entry)).or_default().entry(label).or_default();
            jobs.insert((&entry.repeat, &entry.work));
        }
    }
    groups.retain(|_, by_label| {
        let distinct: HashSet<&Jobs> = by_label.values().collect();
        labels.len() > 1 && by_label.len() == labels.len() && distinct.len() == 1
    });
    let shared: HashSet<Labels> = groups.into_keys().collect();
    for entry in entries.iter_mut().filter(|entry| shared.contains(&rest(entry))) {
        entry.group = rest(entry);
    }
}

/// Signals that do not say so are still a model's if they come from one, have a model's label, or
/// come from a command that adds an axis to other gathered signals.
fn mark_generated(entries: &mut [Entry], axes: &Axes) {
    let signals = entries.iter().filter(|entry| entry.holds(signals::SIGNALS));
    let axis_counts: HashMap<&str, usize> =
        signals.filter_map(|entry| Some((entry.key()?, entry.member.axes.len()))).collect();
    for entry in entries.iter_mut().filter(|entry| entry.holds(signals::SIGNALS)) {
        let Member { lineage, axes: labels, .. } = entry.member;
        let mut upstream =
            lineage.iter().skip(1).filter_map(|it| axis_counts.get(it.key.as_deref()?));
        let adds_an_axis = entry.uses() == "run" && upstream.any(|&count| count < labels.len());
        entry.meta.generated |= lineage.iter().any(|it| ["train", "generate"].contains(&&*it.uses))
            || axes.model(labels).is_some()
            || (adds_an_axis && entry.meta.source.is_none());
    }
}
