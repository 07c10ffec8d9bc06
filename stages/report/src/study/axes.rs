//! What each axis stands for, and how its labels are ordered and printed.

use super::{Labels, numeric, only};
use crate::told::{Baseline, Label, Meanings, Report};
use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};
use ordered_float::OrderedFloat;
use pipe_api::Member;
use pipe_format_signals::Source;
use std::collections::{BTreeMap, HashMap, HashSet};

pub struct Axes {
    /// Each axis with its labels, in order: the problems, the models, the others, then those averaged.
    pub labels: IndexMap<String, IndexSet<String>>,
    /// The axes whose labels are separate problems. The first holds the data sets.
    pub per: Vec<String>,
    pub model: Option<String>,
    /// The axes to average, and those of them along which jobs are paired.
    pub over: Vec<String>,
    pub paired: Vec<String>,
    /// The other axes that have several labels. Those that change together share an entry.
    pub sweeps: Vec<Vec<String>>,
    /// By axis and label, where it is not the label itself.
    names: HashMap<String, HashMap<String, String>>,
    /// Each model's place among those that the settings list, or after them.
    colors: HashMap<String, usize>,
    /// Whether jobs without a data set's label have simulated data that could be taken for real.
    has_unlabelled_stand_in: bool,
}

/// Sorts numbers by value and before text, and `run9` before `run10`.
pub fn natural(label: &str) -> impl Ord + use<> {
    let stem = label.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned();
    (OrderedFloat(numeric(label).unwrap_or(f64::INFINITY)), stem, label.len(), label.to_owned())
}

impl Axes {
    pub fn of(members: &[&Member], report: &Report, meanings: &Meanings) -> Result<Self> {
        let mut labels: IndexMap<String, IndexSet<String>> = IndexMap::new();
        for (axis, label) in members.iter().flat_map(|member| &member.axes) {
            labels.entry(axis.clone()).or_default().insert(label.clone());
        }
        labels.sort_keys();
        for (setting, axis) in report.named_axes() {
            match pipe_api::nearest(axis, labels.keys().map(String::as_str)) {
                _ if labels.contains_key(axis) => {}
                Some(near) => {
                    bail!("{setting}: no input has the axis `{axis}`; did you mean `{near}`?")
                }
                None => bail!("{setting}: no input has the axis `{axis}`"),
            }
        }
        let is_averaged =
            |axis: &&String| report.over().any(|it| it == **axis) || report.paired.contains(axis);
        let over: Vec<String> = labels.keys().filter(is_averaged).cloned().collect();
        let is_free = |axis: &String| labels.contains_key(axis) && !over.contains(axis);
        let per = report.per().filter(|axis| is_free(axis) && *axis != report.compare);
        let per: Vec<String> = per.collect();
        // Without the axis that `compare` names, the models' is the one with the baseline's label.
        let model = Some(&report.compare).filter(|axis| is_free(axis)).or_else(|| {
            let Some(Baseline::Label(Label::Text(baseline))) = &report.baseline else {
                return None;
            };
            let mut free = labels.iter().filter(|it| is_free(it.0) && !per.contains(it.0));
            free.find(|it| it.1.contains(baseline)).map(|it| it.0)
        });

        let mut axes = Self {
            model: model.cloned(),
            labels: IndexMap::new(),
            per,
            over,
            paired: report.paired.clone(),
            sweeps: Vec::new(),
            names: HashMap::new(),
            colors: HashMap::new(),
            has_unlabelled_stand_in: false,
        };
        for (axis, labels) in &mut labels {
            axes.order_and_name(axis, labels, report);
        }
        labels.sort_by_cached_key(|it, _| {
            (
                axes.per.iter().position(|per| per == it).unwrap_or(usize::MAX),
                !axes.is_model(it),
                axes.over.contains(it),
            )
        });
        axes.labels = labels;
        axes.sweeps = axes.find_sweeps(members);
        axes.mark_sources(members, meanings);
        Ok(axes)
    }

    fn order_and_name(&mut self, axis: &str, labels: &mut IndexSet<String>, report: &Report) {
        let listed = report.labels.get(axis).map_or(&[][..], |it| &it.0);
        let place = |label: &str| listed.iter().position(|it| Label::same(&it.0, label));
        labels.sort_by_cached_key(|label| (place(label).unwrap_or(usize::MAX), natural(label)));
        let named =
            |label: &String| Some((label.clone(), listed[place(label)?].1.as_ref()?.to_string()));
        self.names.insert(axis.into(), labels.iter().filter_map(named).collect());
        if self.is_model(axis) {
            let mut unlisted = listed.len()..;
            let color =
                |label: &String| Some((label.clone(), place(label).or_else(|| unlisted.next())?));
            self.colors = labels.iter().filter_map(color).collect();
        }
    }

    /// Real data are marked, and so are simulated ones where they might be taken for real.
    fn mark_sources(&mut self, members: &[&Member], meanings: &Meanings) {
        let mut sources: BTreeMap<&String, (Source, bool)> = BTreeMap::new();
        for Member { axes, lineage, .. } in members {
            let stands_in = meanings.data(lineage).any(|it| it.stand_in.is_some());
            match self.data_set(axes) {
                Some(label) => {
                    sources.extend(meanings.source(lineage).map(|it| (label, (it, stands_in))))
                }
                None => self.has_unlabelled_stand_in |= stands_in,
            }
        }
        let Some(names) = self.per.first().and_then(|axis| self.names.get_mut(axis)) else {
            return;
        };
        let any_real = sources.values().any(|it| it.0 == Source::Real);
        for (label, (source, stands_in)) in sources {
            if any_real || stands_in {
                let mark = if source == Source::Real { " (real)" } else { " (simulated)" };
                *names.entry(label.clone()).or_insert(label.clone()) += mark;
            }
        }
    }

    fn find_sweeps(&self, members: &[&Member]) -> Vec<Vec<String>> {
        let zipped = |a: &String, b: &String| {
            let pairs = members.iter().filter_map(|it| it.axes.get(a).zip(it.axes.get(b)));
            let pairs = pairs.collect::<HashSet<_>>().len();
            pairs == self.labels[a].len() && pairs == self.labels[b].len()
        };
        let mut sweeps: Vec<Vec<String>> = Vec::new();
        for axis in self.labels.keys().filter(|axis| self.is_swept(axis)) {
            match sweeps.iter_mut().find(|sweep| zipped(&sweep[0], axis)) {
                Some(sweep) => sweep.push(axis.clone()),
                None => sweeps.push(vec![axis.clone()]),
            }
        }
        sweeps
    }

    pub fn is_data(&self, axis: &str) -> bool {
        self.per.first().is_some_and(|it| it == axis)
    }

    pub fn is_problem(&self, axis: &str) -> bool {
        self.per.iter().any(|it| it == axis)
    }

    pub fn is_model(&self, axis: &str) -> bool {
        self.model.as_deref() == Some(axis)
    }

    /// Whether an axis varies something other than the problem, the model and what is averaged.
    pub fn is_swept(&self, axis: &str) -> bool {
        let has_role =
            self.is_problem(axis) || self.is_model(axis) || self.over.iter().any(|it| it == axis);
        !has_role && self.labels[axis].len() > 1
    }

    pub fn data_set<'a>(&self, labels: &'a Labels) -> Option<&'a String> {
        labels.get(self.per.first()?)
    }

    pub fn model<'a>(&self, labels: &'a Labels) -> Option<&'a String> {
        labels.get(self.model.as_ref()?)
    }

    pub fn problem(&self, labels: &Labels) -> Labels {
        only(labels, |axis| self.is_problem(axis))
    }

    /// What competes on a problem: a model, and its swept labels.
    pub fn candidate(&self, labels: &Labels) -> Labels {
        only(labels, |axis| !self.is_problem(axis))
    }

    /// The number of the labels' model, which gives its colour. They keep the models' order.
    pub fn model_rank(&self, labels: &Labels) -> Option<usize> {
        self.colors.get(self.model(labels)?).copied()
    }

    /// Sorts labels as tables list them.
    pub fn order(&self, labels: &Labels) -> Vec<Option<usize>> {
        self.labels.iter().map(|(axis, all)| all.get_index_of(labels.get(axis)?)).collect()
    }

    /// Each combination once, in order.
    pub fn distinct(&self, labels: impl IntoIterator<Item = Labels>) -> Vec<Labels> {
        let ordered: BTreeMap<_, _> = labels.into_iter().map(|it| (self.order(&it), it)).collect();
        ordered.into_values().collect()
    }

    /// Marks a heading where the data could be taken for real and no label says that they are not.
    pub fn heading(&self, text: &str) -> String {
        if self.has_unlabelled_stand_in { format!("{text} (simulated data)") } else { text.into() }
    }

    /// The title of an axis's column.
    pub fn title(&self, axis: &str) -> String {
        match axis {
            "dataset" => "Data set".into(),
            "model" => "Model".into(),
            _ => axis.into(),
        }
    }

    /// A label on its own.
    pub fn name(&self, axis: &str, label: &str) -> String {
        self.names.get(axis).and_then(|names| names.get(label)).map_or(label, String::as_str).into()
    }

    /// Such as `Digits, Forest, depth = 4`.
    pub fn describe(&self, labels: &Labels) -> String {
        let parts = self.labels.keys().filter_map(|axis| {
            let name = self.name(axis, labels.get(axis)?);
            let speaks = (self.is_data(axis) || self.is_model(axis)) && numeric(&name).is_none();
            Some(if speaks { name } else { format!("{axis} = {name}") })
        });
        parts.collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn labels_come_by_value_and_then_by_name() {
        let mut labels = ["b1", "a10", "10", "a9", "1e-3", "9", "-1"];
        labels.sort_by_key(|label| super::natural(label));
        assert_eq!(labels, ["-1", "1e-3", "9", "10", "a9", "a10", "b1"]);
    }
}
