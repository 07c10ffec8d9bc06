//! Which jobs a figure draws. It keeps each model's best swept setting, but never picks a seed
//! or a signal by its quality.

use super::Slot;
use crate::{
    compare::Findings,
    plot::{RGBColor, palette, tint},
    study::{Axes, Entry, Fault, Labels, Study, agree, most_specific, only},
    text::{list, phrase},
    told::Role,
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
    pub entries: Vec<&'a Entry<'a>>,
}

pub struct Choice<'a> {
    study: &'a Study<'a>,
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
    palette(axes.model_rank(labels).unwrap_or(1))
}

impl<'a> Choice<'a> {
    pub fn of(
        findings: &Findings<'a>,
        entries: impl Iterator<Item = &'a Entry<'a>> + Clone,
    ) -> Self {
        let (study, axes) = (findings.study, &findings.study.axes);
        let mut data_sets = axes.distinct(entries.clone().map(|entry| data_set(axes, entry)));
        let mut left_out =
            Vec::from_iter(study.limit(&mut data_sets, MAX_DATA_SETS, "data sets' figures"));

        let mut models: IndexMap<_, IndexMap<Labels, Vec<&Entry>>> = IndexMap::new();
        for entry in entries {
            let model = models.entry((axes.model_rank(&entry.group), entry.input)).or_default();
            model.entry(only(&entry.group, |axis| !axes.is_data(axis))).or_default().push(entry);
        }
        models.sort_keys();
        let place = |labels: &Labels| findings.place(labels).unwrap_or(usize::MAX);
        // Turns go round the models, best first, so that a sweep of one does not crowd out another.
        let mut by_merit = Vec::from_iter(&models);
        by_merit.sort_by_cached_key(|(_, variants)| variants.keys().map(place).min());
        let turns =
            (0..MAX_VARIANTS).flat_map(|turn| by_merit.iter().filter(move |it| turn < it.1.len()));
        let turns = Vec::from_iter(turns.take(MAX_VARIANTS).map(|it| *it.0));
        let total: usize = models.values().map(IndexMap::len).sum();
        if total > MAX_VARIANTS {
            let best = if findings.leading().is_empty() { "" } else { ", the best among them" };
            let total = crate::number::count(total);
            left_out.push(format!("Figures of single jobs draw {MAX_VARIANTS} of {total} models and swept settings{best}."));
            study.leave_out(left_out[left_out.len() - 1].clone());
        }

        let mut variants = Vec::new();
        for (model, all) in models {
            let ambiguous = turns.iter().any(|it| it.0 == model.0 && it.1 != model.1);
            let count = turns.iter().filter(|&&it| it == model).count();
            let mut all = Vec::from_iter(all);
            all.sort_by_cached_key(|(labels, _)| (place(labels), axes.order(labels)));
            // Of a search, the best trials. Of a sweep, the best setting and evenly spaced others.
            let best = if findings.rankings.is_empty() {
                usize::from(place(&all[0].0) < usize::MAX)
            } else {
                count
            };
            let mut others = all.split_off(best.min(count));
            others.sort_by_cached_key(|(labels, _)| axes.order(labels));
            all.extend(spaced(others, count - all.len()));
            all.sort_by_cached_key(|(labels, _)| axes.order(labels));
            for (labels, entries) in all {
                let title = phrase([if ambiguous { model.1 } else { "" }, &axes.describe(&labels)]);
                variants.push(Variant { title, color: model_color(axes, &labels), entries });
            }
        }
        Self { study, data_sets, variants, left_out }
    }

    /// For variants that share a panel: those of one model get shades of its colour. Where there are
    /// no models, each gets a colour of its own.
    pub fn told_apart(mut self) -> Self {
        let has_models = self.study.axes.model.is_some();
        for alike in self.variants.chunk_by_mut(|a, b| a.color == b.color).filter(|it| it.len() > 1)
        {
            let count = alike.len();
            for (index, variant) in alike.iter_mut().enumerate() {
                variant.color =
                    if has_models { tint(variant.color, index, count) } else { palette(index) };
            }
        }
        self
    }

    /// Starts one figure.
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            study: self.study,
            drawn: IndexMap::new(),
            notes: self.left_out.iter().cloned().collect(),
        }
    }
}

/// Reads a figure's panels, and keeps what its caption must say of them.
pub struct Reader<'a> {
    study: &'a Study<'a>,
    /// The panels of each seed.
    drawn: IndexMap<String, IndexSet<String>>,
    notes: IndexSet<String>,
}

impl Reader<'_> {
    /// Reads the first seed that has a result. If none has, gives the words for the gap. `None`
    /// means that there is no such job.
    pub fn open<T>(
        &mut self,
        variant: &Variant,
        data: &Labels,
        role: Role,
        read: impl Fn(&Path) -> Result<T>,
    ) -> Option<Result<T, String>> {
        let axes = &self.study.axes;
        let panel = phrase([&axes.describe(data), variant.title.as_str()]);
        let mut statuses = BTreeSet::new();
        for entry in variant.entries.iter().filter(|entry| data_set(axes, entry) == *data) {
            match entry.open(role, &read) {
                Ok(value) => {
                    self.drawn.entry(axes.describe(&entry.repeat)).or_default().insert(panel);
                    return Some(Ok(value));
                }
                Err(fault) => {
                    statuses.insert(fault.status);
                    self.note_unreadable(entry, &fault);
                }
            }
        }
        (!statuses.is_empty()).then(|| Err(list(statuses)))
    }

    /// Reads each variant that has a job on this data set.
    pub(super) fn slots<T>(
        &mut self,
        choice: &Choice,
        data: &Labels,
        role: Role,
        read: fn(&Path) -> Result<T>,
    ) -> Vec<Slot<T>> {
        let slots = choice.variants.iter().filter_map(|variant| {
            let content = self.open(variant, data, role, read)?;
            Some(Slot { title: variant.title.clone(), color: variant.color, content })
        });
        slots.collect()
    }

    /// Other faults are listed among the failures; these come to light only here.
    pub fn note_unreadable(&mut self, entry: &Entry, fault: &Fault) {
        if entry.folder.is_ok() && self.notes.len() < MAX_NOTES {
            let job = phrase([entry.input, &self.study.axes.describe(&entry.member.axes)]);
            let note = format!("Unreadable ({job}): {}.", fault.message);
            self.study.leave_out(note.clone());
            self.notes.insert(note);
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
        sentences.extend(self.notes.iter().cloned());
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
