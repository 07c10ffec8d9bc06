//! What each axis stands for, and how its labels are ordered and printed.

use crate::{catalogue, paper};
use indexmap::{IndexMap, IndexSet};
use pipe_api::{Member, signals::Source};
use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

/// A label for each of some axes.
pub type Labels = BTreeMap<String, String>;

pub struct Axes {
    /// Each axis with its labels, in order: data sets, models, the others, then those averaged.
    pub labels: IndexMap<String, IndexSet<String>>,
    pub data: Option<String>,
    pub model: Option<String>,
    /// The axes to average.
    pub over: Vec<String>,
    /// The other axes that have several labels. Those that change together share an entry.
    pub sweeps: Vec<Vec<String>>,
    /// The data sets that are simulated blips; `None` for jobs without a data set's label.
    simulated_blips: BTreeSet<Option<String>>,
    /// Of each labelled data set whose lineage tells.
    sources: BTreeMap<String, Source>,
}

/// A label's value, if it is a number.
pub fn numeric(label: &str) -> Option<f64> {
    label.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

/// Numbers by value and before text, and `run9` before `run10`.
fn natural(a: &str, b: &str) -> Ordering {
    let value = |label: &str| numeric(label).unwrap_or(f64::INFINITY);
    let [stem_a, stem_b] = [a, b].map(|it| it.trim_end_matches(|it: char| it.is_ascii_digit()));
    value(a).total_cmp(&value(b)).then((stem_a, a.len(), a).cmp(&(stem_b, b.len(), b)))
}

/// Where a job's data come from, if its lineage tells.
pub fn source(member: &Member) -> Option<Source> {
    let roots = member.lineage.iter().filter_map(|origin| match &*origin.uses {
        "load" => serde_json::from_value(origin.settings["source"].clone()).ok(),
        "extract" => Some(Source::Real),
        "simulate" => Some(Source::Simulated),
        _ => None,
    });
    // Real signals may be matched against simulated templates.
    roots.max_by_key(|&source| source == Source::Real)
}

impl Axes {
    /// Where no axis is evidently the models', it is the one with the label `baseline`.
    pub fn of(members: &[&Member], over: &[String], baseline: Option<&String>) -> Self {
        let mut labels: IndexMap<String, IndexSet<String>> = IndexMap::new();
        for (axis, label) in members.iter().flat_map(|member| &member.axes) {
            labels.entry(axis.clone()).or_default().insert(label.clone());
        }
        labels.sort_keys();
        let role = |name: &str, known: &[(&str, &str)]| {
            let mut grouping = labels.iter().filter(|(axis, _)| !over.contains(axis));
            let named = grouping.clone().find(|(axis, _)| *axis == name);
            let is_known = |label: &String| paper::rank(known, label).is_some();
            named
                .or_else(|| grouping.find(|(_, it)| it.iter().any(is_known)))
                .map(|it| it.0.clone())
        };
        let data = role("dataset", &paper::DATA_SETS);
        let is_free = |axis: &String| Some(axis) != data.as_ref() && !over.contains(axis);
        let model = role("model", &paper::MODELS).filter(is_free).or_else(|| {
            let baseline = baseline?;
            labels.iter().find(|it| is_free(it.0) && it.1.contains(baseline)).map(|it| it.0.clone())
        });

        let simulates_blips = |member: &&&Member| {
            member
                .lineage
                .iter()
                .any(|it| it.uses == "simulate" && it.settings["waveform"] == "blip")
        };
        let data_set = |member: &&Member| member.axes.get(data.as_ref()?).cloned();
        let simulated_blips = members.iter().filter(simulates_blips).map(data_set).collect();
        let sources = members.iter().filter_map(|it| data_set(it).zip(source(it))).collect();
        let over = labels.keys().filter(|axis| over.contains(axis)).cloned().collect();
        let mut axes = Self {
            labels: IndexMap::new(),
            data,
            model,
            over,
            sweeps: Vec::new(),
            simulated_blips,
            sources,
        };

        for (axis, labels) in &mut labels {
            let rank = |label| paper::rank(axes.known(axis), label).unwrap_or(usize::MAX);
            let mut sorted: Vec<&String> = labels.iter().collect();
            sorted.sort_by(|a, b| {
                rank(a.as_str()).cmp(&rank(b.as_str())).then_with(|| natural(a, b))
            });
            *labels = sorted.into_iter().cloned().collect();
        }
        labels.sort_by_cached_key(|it, _| {
            (!axes.is_data(it), !axes.is_model(it), axes.over.contains(it))
        });
        axes.labels = labels;
        axes.sweeps = axes.find_sweeps(members);
        axes
    }

    fn find_sweeps(&self, members: &[&Member]) -> Vec<Vec<String>> {
        let zipped = |a: &String, b: &String| {
            let pairs = members.iter().filter_map(|it| it.axes.get(a).zip(it.axes.get(b)));
            let pairs = pairs.collect::<BTreeSet<_>>().len();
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
        self.data.as_deref() == Some(axis)
    }

    pub fn is_model(&self, axis: &str) -> bool {
        self.model.as_deref() == Some(axis)
    }

    /// Whether an axis varies something other than the data set, the model and what is averaged.
    pub fn is_swept(&self, axis: &str) -> bool {
        let has_role =
            self.is_data(axis) || self.is_model(axis) || self.over.iter().any(|it| it == axis);
        !has_role && self.labels[axis].len() > 1
    }

    fn known(&self, axis: &str) -> &'static [(&'static str, &'static str)] {
        match axis {
            _ if self.is_data(axis) => &paper::DATA_SETS,
            _ if self.is_model(axis) => &catalogue::MODELS,
            _ => &[],
        }
    }

    pub fn data_set<'a>(&self, labels: &'a Labels) -> Option<&'a String> {
        labels.get(self.data.as_ref()?)
    }

    pub fn model<'a>(&self, labels: &'a Labels) -> Option<&'a String> {
        labels.get(self.model.as_ref()?)
    }

    /// The place of the labels' model among all models.
    pub fn model_rank(&self, labels: &Labels) -> Option<usize> {
        self.labels[self.model.as_ref()?].get_index_of(self.model(labels)?)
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

    /// Whether a model is one of the paper's, so that the page has reason to speak of it.
    pub fn follows_paper(&self) -> bool {
        let mut models = self.model.iter().flat_map(|axis| &self.labels[axis]);
        models.any(|label| paper::rank(&paper::MODELS, label).is_some())
    }

    pub fn has_simulated_blips(&self) -> bool {
        !self.simulated_blips.is_empty()
    }

    /// Marks a heading where the data are simulated blips and no label says so.
    pub fn heading(&self, text: &str) -> String {
        let unlabelled = self.simulated_blips.contains(&None);
        if unlabelled { format!("{text} (simulated blips)") } else { text.into() }
    }

    /// A label on its own, such as `BBH` or `0.5`. Simulated data are marked where they might be
    /// taken for real.
    pub fn name(&self, axis: &str, label: &str) -> String {
        let known = self.known(axis);
        let name = paper::rank(known, label).map_or(label, |rank| known[rank].1);
        let simulated = self.is_data(axis) && self.simulated_blips.contains(&Some(label.into()));
        let any_real = self.sources.values().any(|&source| source == Source::Real);
        match self.sources.get(label).filter(|_| self.is_data(axis)) {
            Some(Source::Real) => format!("{name} (real)"),
            Some(Source::Simulated)
                if simulated || any_real || paper::pulsar_f1(label).is_some() =>
            {
                format!("{name} (simulated)")
            }
            _ => name.into(),
        }
    }

    /// Such as `BBH, DVGAN, eta2 = 0.5`.
    pub fn describe(&self, labels: &Labels) -> String {
        let parts = self.labels.keys().filter_map(|axis| {
            let name = self.name(axis, labels.get(axis)?);
            let speaks = (self.is_data(axis) || self.is_model(axis)) && numeric(&name).is_none();
            Some(if speaks { name } else { format!("{axis} = {name}") })
        });
        parts.collect::<Vec<_>>().join(", ")
    }
}

/// The labels of the axes that pass a test.
pub fn only(labels: &Labels, keep: impl Fn(&str) -> bool) -> Labels {
    labels.iter().filter(|(axis, _)| keep(axis)).map(|(a, b)| (a.clone(), b.clone())).collect()
}

/// Both sets of labels together.
pub fn join(a: &Labels, b: &Labels) -> Labels {
    a.iter().chain(b).map(|(axis, label)| (axis.clone(), label.clone())).collect()
}

/// Whether they have the same label on each axis that both have.
pub fn agree(a: &Labels, b: &Labels) -> bool {
    a.iter().all(|(axis, label)| b.get(axis).is_none_or(|other| other == label))
}

/// Drops each combination that another one extends with more axes.
pub fn most_specific(mut all: Vec<Labels>) -> Vec<Labels> {
    let shapes: BTreeSet<Vec<&String>> = all.iter().map(|it| it.keys().collect()).collect();
    let parts = |labels: &Labels| -> Vec<Labels> {
        let parts =
            shapes.iter().map(|shape| only(labels, |axis| shape.iter().any(|it| *it == axis)));
        parts.filter(|part| part.len() < labels.len()).collect()
    };
    let extended: BTreeSet<Labels> = all.iter().flat_map(parts).collect();
    all.retain(|labels| !extended.contains(labels));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(axis: &str, labels: &[&str]) -> Vec<String> {
        let member = |label: &&str| Member {
            axes: [(axis.into(), label.to_string())].into(),
            folder: Err(String::new()),
            lineage: Vec::new(),
        };
        let members: Vec<Member> = labels.iter().map(member).collect();
        Axes::of(&members.iter().collect::<Vec<_>>(), &[], None).labels[axis]
            .iter()
            .cloned()
            .collect()
    }

    #[test]
    fn labels_come_in_the_papers_order_or_by_value() {
        assert_eq!(sorted("wave", &["a", "bbh", "blip", "pulse"]), ["pulse", "bbh", "blip", "a"]);
        assert_eq!(sorted("run", &["b1", "a10", "a9"]), ["a9", "a10", "b1"]);
        assert_eq!(sorted("net", &["diffusion", "dvgan", "wgan"]), ["wgan", "dvgan", "diffusion"]);
        assert_eq!(
            sorted("model", &["a", "blend", "basis", "wgan"]),
            ["wgan", "basis", "blend", "a"]
        );
        assert_eq!(
            sorted("n", &["-1", "10", "1e-3", "9", "auto"]),
            ["-1", "1e-3", "9", "10", "auto"]
        );
    }
}
