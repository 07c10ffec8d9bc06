//! Trials that are too many, or too scattered, for a grid: their ranking and their params.

use super::answer::rank;
use crate::{
    provenance::flatten,
    results::{Series, by_input},
    study::{Axes, Entry, Labels, Study, only},
};
use indexmap::IndexMap;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The axis that the engine's `search` adds.
pub const TRIAL: &str = "trial";
/// So many combinations of swept labels are never a search, and more than so many always are.
const FEW: usize = 12;
const MANY: usize = 200;

pub struct Ranking<'a> {
    /// The main metrics of one input. The first that has a goal decides the order.
    pub series: Vec<&'a Series<'a>>,
    /// By problem, then best first.
    pub trials: Vec<&'a Labels>,
    pub params: Vec<Param>,
}

/// An axis or a setting in which the trials differ.
pub struct Param {
    pub name: String,
    /// By trial.
    pub values: Vec<Option<String>>,
    /// Whether it is a label that only tells the trials apart.
    pub is_identifier: bool,
}

impl<'a> Ranking<'a> {
    pub fn goal(&self) -> Option<&'a Series<'a>> {
        self.series.iter().copied().find(|it| it.told.goal.is_some())
    }
}

/// What a search drew for a job. Without a search, its settings and those upstream of it, by dotted
/// path, where the nearer of two with one path counts.
fn settings(entry: &Entry) -> IndexMap<String, String> {
    let mut all = IndexMap::from_iter(entry.member.drawn.iter().cloned());
    if all.is_empty() {
        entry
            .member
            .lineage
            .iter()
            .rev()
            .for_each(|origin| flatten("", &origin.settings, &mut all));
    }
    all
}

fn params(axes: &Axes, trials: &[(&Labels, Vec<&Entry>)]) -> Vec<Param> {
    let mut columns: IndexMap<String, Vec<Option<String>>> = IndexMap::new();
    let mut within_trials = HashSet::new();
    for (row, (_, entries)) in trials.iter().enumerate() {
        let own = settings(entries[0]);
        for other in entries[1..].iter().take(2).map(|it| settings(it)) {
            within_trials.extend(
                other.into_iter().filter(|it| own.get(&it.0) != Some(&it.1)).map(|it| it.0),
            );
        }
        for (name, value) in own {
            columns.entry(name).or_insert_with(|| vec![None; trials.len()])[row] = Some(value);
        }
    }
    let of_axis = |axis: &String| {
        let values = trials.iter().map(|it| Some(axes.name(axis, it.0.get(axis)?)));
        Param { name: axis.clone(), values: values.collect(), is_identifier: false }
    };
    let distinct = |values: &[Option<String>]| HashSet::<_>::from_iter(values).len();
    let mut params =
        Vec::from_iter(axes.labels.keys().map(of_axis).filter(|it| distinct(&it.values) > 1));
    let labels = params.len();
    for (name, values) in columns.into_iter().filter(|it| !within_trials.contains(&it.0)) {
        // A setting that an axis gives, or that merely repeats another, adds nothing.
        let repeats = params.iter().any(|it| it.name == name || it.values == values);
        let is_drawn = trials[0].1[0].member.drawn.iter().any(|it| it.0 == name);
        if is_drawn || distinct(&values) > 1 && !repeats {
            params.push(Param { name, values, is_identifier: false });
        }
    }
    let has_settings = params.len() > labels;
    for param in &mut params[..labels] {
        let is_text =
            || param.values.iter().flatten().any(|it| crate::study::numeric(it).is_none());
        let is_unique = distinct(&param.values) == trials.len() && trials.len() > FEW;
        param.is_identifier = param.name == TRIAL || has_settings && is_unique && is_text();
    }
    params
}

/// Whether the swept labels of these trials make no grid or curve that can be read.
fn is_scattered(axes: &Axes, trials: &[(&Labels, Vec<&Entry>)], params: &[Param]) -> bool {
    let count = |keep: &dyn Fn(&str) -> bool| {
        HashSet::<_>::from_iter(trials.iter().map(|it| only(it.0, keep))).len()
    };
    let swept = count(&|axis| axes.is_swept(axis));
    let stops = axes.sweeps.iter().map(|sweep| count(&|axis| sweep.iter().any(|it| it == axis)));
    let stops = Vec::from_iter(stops.filter(|&it| it > 1));
    let grid = stops.iter().fold(1, |grid: usize, &it| grid.saturating_mul(it));
    let swept_params =
        params.iter().filter(|it| !axes.is_model(&it.name) && !axes.is_problem(&it.name));
    let is_zipped = stops.len() == 1 && swept_params.filter(|it| !it.is_identifier).count() > 1;
    swept > 1 && trials.iter().any(|it| it.0.contains_key(TRIAL))
        || swept > FEW && (grid > 2 * swept || is_zipped)
        || count(&|axis| !axes.is_problem(axis)) > MANY
}

pub fn rankings<'a>(study: &'a Study<'a>, all: &'a [Series<'a>]) -> Vec<Ranking<'a>> {
    let axes = &study.axes;
    let ranking = |series: Vec<&'a Series<'a>>| {
        let mut groups: BTreeMap<&Labels, Vec<&Entry>> = BTreeMap::new();
        for entry in study.entries.iter().filter(|it| it.input == series[0].input()) {
            groups.entry(&entry.group).or_default().push(entry);
        }
        let ranked = series.iter().find_map(|it| {
            Some(rank(
                axes,
                it.told.goal?,
                it.cells.iter().filter(|it| it.1.spread.is_some()).collect(),
            ))
        });
        let places: HashMap<&Labels, usize> =
            ranked.into_iter().flatten().map(|it| it.0).zip(0..).collect();
        let mut trials = Vec::from_iter(groups);
        trials.sort_by_cached_key(|(group, _)| {
            (
                axes.order(&axes.problem(group)),
                places.get(group).copied().unwrap_or(usize::MAX),
                axes.order(group),
            )
        });
        let params = params(axes, &trials);
        let is_search = study.report.search.unwrap_or_else(|| is_scattered(axes, &trials, &params));
        (is_search && trials.len() > 1).then(|| Ranking {
            series,
            trials: trials.iter().map(|it| it.0).collect(),
            params,
        })
    };
    by_input(all.iter().filter(|it| it.is_main())).into_iter().filter_map(ranking).collect()
}
