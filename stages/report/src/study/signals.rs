//! Which gathered signals are a model's, which it learnt from, and which are something else.

use super::{Axes, Entry, Study, mixtures};
use crate::told::{Meanings, Role};
use std::collections::{HashMap, HashSet};

/// Signals that do not say so are still a model's if they come from one, have a model's label, or
/// come from a command that adds an axis to other gathered signals.
pub fn mark_generated(entries: &mut [Entry], axes: &Axes, meanings: &Meanings) {
    let signals = entries.iter().filter(|entry| entry.holds(Role::Signals));
    let axis_counts: HashMap<&str, usize> =
        signals.filter_map(|entry| Some((entry.key()?, entry.member.axes.len()))).collect();
    for entry in entries.iter_mut().filter(|entry| entry.holds(Role::Signals)) {
        let mut upstream = entry.upstream().filter_map(|key| axis_counts.get(key));
        let adds_an_axis = entry.origin().is_some_and(|it| it.is_command())
            && upstream.any(|&count| count < entry.member.axes.len());
        entry.meta.generated |= entry.member.lineage.iter().any(|it| meanings.get(it).generated)
            || axes.model(&entry.member.axes).is_some()
            || (adds_an_axis && entry.meta.source.is_none());
    }
}

/// A job that failed would have made hybrids if all those of its input that finished did.
pub fn mark_hybrids(entries: &mut [Entry]) {
    for entries in entries.chunk_by_mut(|a, b| a.input == b.input) {
        for entry in entries.iter_mut().filter(|it| it.meta.generated) {
            entry.is_hybrid =
                entry.open(Role::Signals, |it| Ok(mixtures::are_hybrids(it))) == Ok(true);
        }
        let all_are = entries.iter().any(|it| it.is_hybrid)
            && entries.iter().all(|it| it.is_hybrid || it.folder.is_err());
        entries.iter_mut().for_each(|it| it.is_hybrid |= all_are);
    }
}

impl<'a> Study<'a> {
    /// The models' signals that are meant to be like real ones.
    pub fn generated(&self) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.holding(Role::Signals).filter(|entry| entry.meta.generated && !entry.is_hybrid)
    }

    pub fn hybrids(&self) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.holding(Role::Signals).filter(|entry| entry.is_hybrid)
    }

    fn not_generated(&self) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.holding(Role::Signals).filter(|entry| !entry.meta.generated)
    }

    /// The signals that models are compared with, for each data set and each swept setting that it
    /// depends on: the last made of those that models come from, or else of all.
    pub fn real(&self) -> Vec<&Entry<'a>> {
        let learnt: HashSet<&str> =
            self.generated().chain(self.hybrids()).flat_map(Entry::upstream).collect();
        let merit = |it: &Entry| {
            (it.key().is_some_and(|key| learnt.contains(key)), it.member.lineage.len())
        };
        let mut best: HashMap<Option<&String>, &Entry> = HashMap::new();
        for entry in self.not_generated() {
            let chosen = best.entry(self.axes.data_set(&entry.group)).or_insert(entry);
            if merit(entry) > merit(chosen) {
                *chosen = entry;
            }
        }
        // Beside labelled data sets, signals without a label are something else, such as templates.
        if best.len() > 1 {
            best.remove(&None);
        }
        self.one_of_each_group(|entry| {
            best.get(&self.axes.data_set(&entry.group)).is_some_and(|it| it.input == entry.input)
        })
    }

    /// The data sets' other signals, such as a second class: no steps to or from the real ones.
    pub fn other_signals(&self) -> Vec<&Entry<'a>> {
        let real = self.real();
        let inputs: HashSet<&str> = real.iter().map(|entry| entry.input).collect();
        let data_sets: HashSet<_> = real.iter().map(|it| self.axes.data_set(&it.group)).collect();
        let related: HashSet<&str> =
            real.iter().flat_map(|it| it.upstream().chain(it.key())).collect();
        self.one_of_each_group(|entry| {
            !inputs.contains(entry.input)
                && data_sets.contains(&self.axes.data_set(&entry.group))
                && !entry.upstream().chain(entry.key()).any(|key| related.contains(key))
        })
    }

    fn one_of_each_group(&self, keep: impl Fn(&Entry) -> bool) -> Vec<&Entry<'a>> {
        let mut groups = HashSet::new();
        let kept =
            self.not_generated().filter(|it| keep(it) && groups.insert((it.input, &it.group)));
        let mut kept = Vec::from_iter(kept);
        kept.sort_by_cached_key(|entry| self.axes.order(&entry.group));
        kept
    }
}
