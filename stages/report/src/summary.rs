//! Each metric's value in each job, and its mean and bounds in each group.

use crate::{
    catalogue::{self, AUGMENTATION, DISTRIBUTION, FEATURES, FLOORS, Sense},
    floors::{self, Basis},
    number::{NOT_FINITE, Spread},
    paper, stability,
    study::{Entry, Labels, Study, only},
    text::critic,
};
use anyhow::{Context, Result};
use indexmap::IndexMap;
use pipe_api::{
    metrics::{METRICS, TOO_FEW},
    model::LOSSES,
};
use polars::prelude::{Column, DataFrame};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// One metric of one job.
pub struct Measurement<'a> {
    pub entry: &'a Entry<'a>,
    pub metric: &'a str,
    /// A finite number, or the status that stands in its place.
    pub value: Result<f64, &'static str>,
}

/// One metric in one group of jobs.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// Of the finite values, if there are any.
    pub spread: Option<Spread>,
    pub values: Vec<f64>,
    /// How many jobs have each status in place of a value.
    pub missing: BTreeMap<&'static str, usize>,
    /// How its values were measured.
    pub bases: HashSet<Basis>,
    /// Whether its model is of another kind than the papers', so that their values do not apply.
    pub is_other_method: bool,
}

/// One metric of one input.
#[derive(Clone)]
pub struct Series<'a> {
    pub input: &'a str,
    pub name: &'a str,
    /// The built-in that measures it, or `run`.
    pub uses: &'a str,
    /// The same metric, of real signals in place of generated ones.
    pub floor: Option<Box<Series<'a>>>,
    pub paper: Option<&'static paper::Metric>,
    pub cells: BTreeMap<Labels, Cell>,
    /// The sets of axes that the cells have, largest first.
    shapes: Vec<BTreeSet<&'a str>>,
}

impl<'a> Measurement<'a> {
    /// `lacking` is the status if the job does not give the metric.
    fn of(entry: &'a Entry<'a>, metric: &'a str, lacking: &'static str) -> Self {
        let value = match entry.metrics.get(metric) {
            Some(&value) if value.is_finite() => Ok(value),
            Some(_) => Err(NOT_FINITE),
            None => Err(lacking),
        };
        Self { entry, metric, value }
    }
}

impl Cell {
    /// Such as `4 of 5, 1 diverged`, if any value is missing.
    pub fn shortfall(&self) -> Option<String> {
        let total = self.values.len() + self.missing.values().sum::<usize>();
        let mut parts = vec![format!("{} of {total}", self.values.len())];
        parts.extend(self.missing.iter().map(|(status, count)| format!("{count} {status}")));
        match self.missing.keys().next()? {
            status if total == 1 => Some(status.to_string()),
            _ => Some(parts.join(", ")),
        }
    }
}

impl Series<'_> {
    pub fn title(&self) -> String {
        if let Some((view, measure)) = stability::parse(self.name) {
            return format!("{} {measure}", critic(view));
        }
        match self.name {
            "f1_generated" if self.uses == AUGMENTATION => {
                return "F1 with generated positives".into();
            }
            "auc_generated" if self.uses == AUGMENTATION => {
                return "AUC with generated positives".into();
            }
            _ => {}
        }
        let title = self.paper.map(|metric| metric.title);
        title
            .or(self.place().map(|at| catalogue::listed(self.uses)[at].1))
            .unwrap_or(self.name)
            .into()
    }

    /// Its place in the table of its evaluation, if that has a section of its own.
    pub fn place(&self) -> Option<usize> {
        catalogue::listed(self.uses).iter().position(|it| it.0 == self.name)
    }

    /// `None` where the values decide.
    pub fn decimals(&self) -> Option<usize> {
        let is_share = ["nn_accuracy", "precision", "recall", "copied"].contains(&self.name)
            || self.uses == FEATURES && self.name.ends_with("_error");
        let is_share = is_share && self.place().is_some() || self.uses == AUGMENTATION;
        self.paper.map(|metric| metric.decimals).or(is_share.then_some(4))
    }

    pub fn sense(&self) -> Sense {
        catalogue::sense(self.uses, self.name)
    }

    /// The cell at these labels. One that lacks an axis stands for every label of it.
    pub fn at(&self, labels: &Labels) -> Option<(&Labels, &Cell)> {
        let cell = |shape: &BTreeSet<&str>| {
            self.cells.get_key_value(&only(labels, |axis| shape.contains(axis)))
        };
        self.shapes.iter().find_map(cell)
    }
}

/// A job without a result lacks each metric that its input's jobs have on its data set or, if
/// none of those finished, on any. One with a result lacks only what others of its group have.
pub fn measurements<'a>(study: &'a Study) -> Vec<Measurement<'a>> {
    let mut found = Vec::new();
    for entries in study.entries.chunk_by(|a, b| a.input == b.input) {
        let mut names: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        let mut of_group: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for entry in entries.iter().filter(|entry| entry.folder.is_ok() && !entry.had_too_few()) {
            of_group
                .entry(&entry.group)
                .or_default()
                .extend(entry.metrics.keys().map(String::as_str));
            let scope = names.entry(study.axes.data_set(&entry.group)).or_default();
            scope.extend(entry.metrics.keys().map(String::as_str));
        }
        let everywhere: BTreeSet<&str> = names.values().flatten().copied().collect();
        for entry in entries {
            let fault = entry.folder.as_ref().err().map(|fault| fault.status);
            let Some(status) = fault.or(entry.had_too_few().then_some("too few signals")) else {
                found.extend(
                    of_group[&entry.group]
                        .iter()
                        .map(|&metric| Measurement::of(entry, metric, "not given")),
                );
                continue;
            };
            if !entry.holds(METRICS) && !entry.holds(LOSSES) {
                continue;
            }
            let mut expected =
                names.get(&study.axes.data_set(&entry.group)).unwrap_or(&everywhere).clone();
            let floor = FLOORS.iter().find(|it| it.0 == entry.uses());
            let uses = floor.map_or(entry.uses(), |it| it.1);
            expected.extend(paper::METRICS.iter().filter(|it| it.uses == uses).map(|it| it.name));
            match uses {
                DISTRIBUTION => expected.extend(["nn_accuracy", "precision", "recall"]),
                FEATURES => expected.extend(["peak_frequency_error", "amplitude_error"]),
                AUGMENTATION => expected.extend(["f1_generated"]),
                _ => {}
            }
            // Another model's critics are none that this job lacks.
            if let Some(critics) = entry.settings()["critics"].as_object() {
                expected
                    .retain(|it| stability::parse(it).is_none_or(|it| critics.contains_key(it.0)));
            }
            // Copying is measured however few the signals are.
            if fault.is_none() {
                expected
                    .extend(entry.metrics.keys().map(String::as_str).filter(|&it| it != TOO_FEW));
            }
            found.extend(expected.into_iter().map(|metric| match fault {
                Some(_) => Measurement { entry, metric, value: Err(status) },
                None => Measurement::of(entry, metric, status),
            }));
        }
    }
    found
}

/// Averages each group, counting a shared job once. Table I's metrics come first, in its order.
pub fn summarise<'a>(study: &Study, measurements: &[Measurement<'a>]) -> Result<Vec<Series<'a>>> {
    let mut seen = HashSet::new();
    let rows: Vec<&Measurement> = measurements
        .iter()
        .filter(|it| seen.insert((it.entry.input, it.metric, &it.entry.group, &it.entry.work)))
        .collect();
    if rows.is_empty() {
        return Ok(Vec::new());
    }

    // Columns are numbered, since polars reads some names as patterns.
    let mut keys = vec![
        Column::new("input".into(), rows.iter().map(|it| it.entry.input).collect::<Vec<_>>()),
        Column::new("metric".into(), rows.iter().map(|it| it.metric).collect::<Vec<_>>()),
    ];
    for (index, axis) in study.axes.labels.keys().enumerate() {
        let labels = rows.iter().map(|it| it.entry.group.get(axis).map(String::as_str));
        keys.push(Column::new(format!("axis {index}").into(), labels.collect::<Vec<_>>()));
    }
    let names: Vec<_> = keys.iter().map(|column| column.name().clone()).collect();
    keys.push(Column::new("value".into(), rows.iter().map(|it| it.value.ok()).collect::<Vec<_>>()));
    let frame = DataFrame::new(rows.len(), keys)?;
    let groups = frame.group_by_stable(names)?.select(["value"]);
    #[expect(deprecated, reason = "its successor is the lazy API, which takes minutes to build")]
    let (means, least, most) = (groups.mean()?, groups.min()?, groups.max()?);
    let (means, least, most) = (
        means.column("value_mean")?.f64()?,
        least.column("value_min")?.f64()?,
        most.column("value_max")?.f64()?,
    );
    let indices = groups.groups()?;

    let mut all: IndexMap<(&str, &str), Series> = IndexMap::new();
    for group in 0..indices.height() {
        let members = indices.column("groups")?.list()?.get_as_series(group).context("no rows")?;
        let members: Vec<_> =
            members.idx()?.iter().flatten().map(|row| rows[row as usize]).collect();
        let spread = means.get(group).zip(least.get(group).zip(most.get(group)));
        let spread = spread.map(|(mean, (least, most))| {
            // Rounding can put the mean of equal values beside them.
            let mean = mean.max(least).min(most);
            Spread { mean, above: most - mean, below: mean - least }
        });
        let mut cell = Cell { spread, ..Cell::default() };
        for member in &members {
            cell.bases.extend(Basis::of(member.entry));
            cell.is_other_method |= paper::is_other_method(&member.entry.member.lineage);
            match member.value {
                Ok(value) => cell.values.push(value),
                Err(status) => *cell.missing.entry(status).or_default() += 1,
            }
        }
        let &Measurement { entry, metric: name, .. } = members[0];
        let series = all.entry((entry.input, name)).or_insert_with(|| Series {
            input: entry.input,
            name,
            uses: entry.uses(),
            floor: None,
            paper: None,
            cells: BTreeMap::new(),
            shapes: Vec::new(),
        });
        let published = paper::METRICS.iter().find(|it| it.uses == entry.uses() && it.name == name);
        series.paper = series.paper.or(published);
        series.cells.insert(entry.group.clone(), cell);
        let shape = entry.group.keys().map(String::as_str).collect();
        if !series.shapes.contains(&shape) {
            series.shapes.push(shape);
            series.shapes.sort_by_key(|shape| std::cmp::Reverse(shape.len()));
        }
    }
    let mut all = floors::attach(all.into_values().collect());
    let rank = |series: &Series| {
        let found =
            paper::METRICS.iter().position(|it| series.paper.is_some() && it.name == series.name);
        found.unwrap_or(usize::MAX)
    };
    all.sort_by_key(|it| {
        let critic = stability::parse(it.name)
            .map(|(view, measure)| (view != "signal", view, measure != stability::SPREAD));
        (rank(it), it.input, it.place(), critic, it.name)
    });
    Ok(all)
}

/// The series of each input, in the order of each input's first.
pub fn by_input<'s, 'a>(all: impl IntoIterator<Item = &'s Series<'a>>) -> Vec<Vec<&'s Series<'a>>> {
    let mut inputs: IndexMap<&str, Vec<&Series>> = IndexMap::new();
    for series in all {
        inputs.entry(series.input).or_default().push(series);
    }
    inputs.into_values().collect()
}
