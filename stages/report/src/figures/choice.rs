//! Which jobs a figure draws. The choice never looks at the results.

use super::Slot;
use crate::{
    plot::{PALETTE, RGBColor},
    study::{Axes, Entry, Fault, Labels, agree, most_specific, only},
    text::{list, phrase},
};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use std::{collections::BTreeSet, path::Path};

pub const MAX_DATA_SETS: usize = 8;
const MAX_VARIANTS: usize = 8;
const MAX_TRAINING_SETS: usize = 3;
const MAX_NOTES: usize = 8;

/// One model under one combination of swept labels.
pub struct Variant<'a> {
    pub title: String,
    pub color: RGBColor,
    entries: Vec<&'a Entry<'a>>,
}

pub struct Choice<'a> {
    axes: &'a Axes,
    /// Each is a data set's label, or empty.
    pub data_sets: Vec<Labels>,
    pub variants: Vec<Variant<'a>>,
    left_out: Vec<String>,
}

/// `count` of the items, evenly spaced from the first to the last.
fn spaced<T>(items: Vec<T>, count: usize) -> impl Iterator<Item = T> {
    let last = items.len().saturating_sub(1);
    let kept: Vec<usize> = (0..count).map(|at| at * last / (count - 1).max(1)).collect();
    items.into_iter().enumerate().filter(move |(at, _)| kept.contains(at)).map(|(_, item)| item)
}

pub fn data_set(axes: &Axes, entry: &Entry) -> Labels {
    only(&entry.group, |axis| axes.is_data(axis))
}

/// The swept settings on which the training sets depend, as far as they are drawn, each with its
/// title. Without any there is one, which is empty.
pub fn training_sets(axes: &Axes, real: &[&Entry]) -> Vec<(Labels, String)> {
    let all = axes.distinct(real.iter().map(|it| only(&it.group, |axis| !axes.is_data(axis))));
    let titled = |labels| {
        let title = phrase(["Training set", &axes.describe(&labels)]);
        (labels, title)
    };
    spaced(most_specific(all), MAX_TRAINING_SETS).map(titled).collect()
}

/// Of one data set, under one of the [`training_sets`].
pub fn training_set<'a>(
    axes: &Axes,
    real: &[&'a Entry<'a>],
    data: &Labels,
    setting: &Labels,
) -> Option<&'a Entry<'a>> {
    real.iter().copied().find(|it| data_set(axes, it) == *data && agree(&it.group, setting))
}

pub fn model_color(axes: &Axes, labels: &Labels) -> RGBColor {
    PALETTE[axes.model_rank(labels).unwrap_or(1) % PALETTE.len()]
}

impl<'a> Choice<'a> {
    pub fn of(axes: &'a Axes, entries: impl Iterator<Item = &'a Entry<'a>> + Clone) -> Self {
        let mut left_out = Vec::new();
        let mut data_sets = axes.distinct(entries.clone().map(|entry| data_set(axes, entry)));
        if data_sets.len() > MAX_DATA_SETS {
            left_out.push(format!(
                "The first {MAX_DATA_SETS} of {} data sets are drawn.",
                data_sets.len()
            ));
            data_sets.truncate(MAX_DATA_SETS);
        }

        let mut models: IndexMap<_, IndexMap<Labels, Vec<&Entry>>> = IndexMap::new();
        for entry in entries {
            let model = models.entry((axes.model_rank(&entry.group), entry.input)).or_default();
            model.entry(only(&entry.group, |axis| !axes.is_data(axis))).or_default().push(entry);
        }
        models.sort_keys();
        // Places go round the models, so that a sweep of one does not crowd out another.
        let total: usize = models.values().map(IndexMap::len).sum();
        let turns = (0..MAX_VARIANTS).flat_map(|turn| {
            models
                .iter()
                .filter(move |(_, variants)| turn < variants.len())
                .map(|(model, _)| *model)
        });
        let places: Vec<_> = turns.take(MAX_VARIANTS).collect();
        if total > MAX_VARIANTS {
            left_out
                .push(format!("{MAX_VARIANTS} of {total} models and swept settings are drawn."));
        }

        let mut variants = Vec::new();
        for (model, mut all) in models {
            let ambiguous = places.iter().any(|it| it.0 == model.0 && it.1 != model.1);
            all.sort_by_cached_key(|labels, _| axes.order(labels));
            let count = places.iter().filter(|&&it| it == model).count();
            for (labels, entries) in spaced(all.into_iter().collect(), count) {
                let title = phrase([if ambiguous { model.1 } else { "" }, &axes.describe(&labels)]);
                variants.push(Variant { title, color: model_color(axes, &labels), entries });
            }
        }
        Self { axes, data_sets, variants, left_out }
    }

    /// Starts one figure.
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            axes: self.axes,
            drawn: IndexMap::new(),
            notes: self.left_out.iter().cloned().collect(),
        }
    }
}

/// Reads a figure's panels, and keeps what its caption must say of them.
pub struct Reader<'a> {
    axes: &'a Axes,
    /// The panels of each seed.
    drawn: IndexMap<String, IndexSet<String>>,
    notes: IndexSet<String>,
}

impl Reader<'_> {
    /// Reads the first seed that has a result. If none has, gives the words for the gap. `None`
    /// means that there is no such job.
    pub fn read<T>(
        &mut self,
        variant: &Variant,
        data: &Labels,
        read: impl Fn(&Path) -> Result<T>,
    ) -> Option<Result<T, String>> {
        let panel = phrase([&self.axes.describe(data), variant.title.as_str()]);
        let mut statuses = BTreeSet::new();
        for entry in variant.entries.iter().filter(|entry| data_set(self.axes, entry) == *data) {
            match entry.open(&read) {
                Ok(value) => {
                    let panels = self.drawn.entry(self.axes.describe(&entry.repeat)).or_default();
                    panels.insert(panel);
                    return Some(Ok(value));
                }
                Err(fault) => {
                    statuses.insert(fault.status);
                    self.note_unreadable(entry, &fault);
                }
            }
        }
        let statuses: Vec<&str> = statuses.into_iter().collect();
        (!statuses.is_empty()).then(|| Err(statuses.join(", ")))
    }

    /// Reads each variant that has a job on this data set.
    pub(super) fn slots<T>(
        &mut self,
        choice: &Choice,
        data: &Labels,
        read: fn(&Path) -> Result<T>,
    ) -> Vec<Slot<T>> {
        let slots = choice.variants.iter().filter_map(|variant| {
            let content = self.read(variant, data, read)?;
            Some(Slot { title: variant.title.clone(), color: variant.color, content })
        });
        slots.collect()
    }

    /// Other faults are listed elsewhere on the page; these come to light only here.
    pub fn note_unreadable(&mut self, entry: &Entry, fault: &Fault) {
        if entry.folder.is_ok() {
            let job = phrase([entry.input, &self.axes.describe(&entry.member.axes)]);
            self.notes.insert(format!("Unreadable ({job}): {}.", fault.message));
        }
    }

    /// Ends a caption with the seeds that were drawn and what was left out.
    pub fn caption(&self, about: &str) -> String {
        let mut sentences = vec![about.to_owned()];
        let mut seeds: Vec<_> = self.drawn.iter().filter(|(seed, _)| !seed.is_empty()).collect();
        seeds.sort_by_key(|&(seed, panels)| (std::cmp::Reverse(panels.len()), seed));
        let mut seeds = seeds.into_iter();
        if let Some((usual, _)) = seeds.next() {
            let others: Vec<_> =
                seeds.map(|(seed, it)| format!("{seed} for {}", list(it.clone()))).collect();
            sentences.push(match others.is_empty() {
                true => format!("Drawn for {usual}."),
                false => format!(
                    "Each panel is the first job with a result: {}, otherwise {usual}.",
                    others.join("; ")
                ),
            });
        }
        sentences.extend(self.notes.iter().take(MAX_NOTES).cloned());
        sentences.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_is_thinned_evenly_from_end_to_end() {
        let pick = |count| spaced((0..9).collect(), count).collect::<Vec<_>>();
        assert_eq!([pick(0), pick(1), pick(3)], [vec![], vec![0], vec![0, 4, 8]]);
        assert_eq!(pick(9).len(), 9);
    }
}
