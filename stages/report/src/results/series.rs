//! One metric of one input, in each group of jobs.

use super::levels::Level;
use crate::{
    number::Spread,
    study::{Entry, Labels, Study, only},
    text::list,
    told::{Metric, look_up},
};
use indexmap::IndexMap;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// One metric in one group of jobs.
#[derive(Clone, Default)]
pub struct Cell<'a> {
    /// Of the finite values, if there are any.
    pub spread: Option<Spread>,
    pub variance: f64,
    pub values: Vec<f64>,
    /// The mean for each combination of the paired axes' labels, after its number.
    pub pairs: Vec<(usize, f64)>,
    /// The status of each job that has no value.
    pub missing: Vec<&'a str>,
    pub entries: Vec<&'a Entry<'a>>,
}

impl Cell<'_> {
    pub fn mean(&self) -> Option<f64> {
        self.spread.map(|spread| spread.mean)
    }

    /// Such as `4 of 5, 1 diverged`, if any value is missing.
    pub fn shortfall(&self) -> Option<String> {
        let (first, total) = (self.missing.first()?, self.values.len() + self.missing.len());
        let mut counts = BTreeMap::<_, usize>::new();
        self.missing.iter().for_each(|status| *counts.entry(status).or_default() += 1);
        let counts =
            String::from_iter(counts.iter().map(|(status, count)| format!(", {count} {status}")));
        Some(if total == 1 {
            first.to_string()
        } else {
            format!("{} of {total}{counts}", self.values.len())
        })
    }
}

#[derive(Clone, Default)]
pub struct Cells<'a> {
    by_group: BTreeMap<Arc<Labels>, Cell<'a>>,
    /// A group for each set of axes that the cells have, largest first.
    shapes: Vec<Arc<Labels>>,
}

impl<'a> Cells<'a> {
    pub fn new(cells: Vec<(Arc<Labels>, Cell<'a>)>) -> Self {
        let mut shapes: Vec<Arc<Labels>> = Vec::new();
        for (group, _) in &cells {
            if !shapes.iter().any(|it| it.keys().eq(group.keys())) {
                shapes.push(group.clone());
            }
        }
        shapes.sort_by_key(|shape| std::cmp::Reverse(shape.len()));
        Self { by_group: cells.into_iter().collect(), shapes }
    }

    /// The cell at these labels, with its own. One that lacks an axis stands for every label of it.
    pub fn at(&self, labels: &Labels) -> Option<(&Labels, &Cell<'a>)> {
        let of_shape = |shape: &Arc<Labels>| {
            self.by_group.get_key_value(&only(labels, |axis| shape.contains_key(axis)))
        };
        let found =
            self.by_group.get_key_value(labels).or_else(|| self.shapes.iter().find_map(of_shape));
        found.map(|(group, cell)| (&**group, cell))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Labels, &Cell<'a>)> + Clone {
        self.by_group.iter().map(|(group, cell)| (&**group, cell))
    }

    pub fn groups(&self) -> impl Iterator<Item = &Labels> + Clone {
        self.iter().map(|it| it.0)
    }
}

pub struct Series<'a> {
    pub name: &'a str,
    /// Its first job, which stands for its input and its stage.
    pub first: &'a Entry<'a>,
    pub told: Metric,
    /// Its place among the metrics that the settings list, and among those that its stage does.
    pub listed: Option<usize>,
    declared: Option<usize>,
    pub cells: Cells<'a>,
    /// What it is judged by, such as a floor.
    pub levels: Vec<Level<'a>>,
    /// Whether another input has a metric of the same title.
    is_ambiguous: bool,
}

impl<'a> Series<'a> {
    pub fn new(study: &Study, name: &'a str, cells: Vec<(Arc<Labels>, Cell<'a>)>) -> Self {
        let (first, listed) = (cells[0].1.entries[0], &study.report.metrics);
        let in_full = format!("{}.{name}", first.input);
        let users = look_up(listed, if listed.get(&in_full).is_some() { &in_full } else { name });
        let ((listed, users), (declared, stages)) =
            (users.unzip(), look_up(&first.meaning.metrics, name).unzip());
        let told = users.unwrap_or_default().over(stages.unwrap_or_default());
        Self {
            name,
            first,
            told,
            listed,
            declared,
            cells: Cells::new(cells),
            levels: Vec::new(),
            is_ambiguous: false,
        }
    }

    pub fn input(&self) -> &'a str {
        self.first.input
    }

    /// With its unit.
    pub fn title(&self) -> String {
        self.with_unit(self.told.label.as_deref().unwrap_or(self.name))
    }

    pub fn with_unit(&self, label: &str) -> String {
        self.told.unit.as_ref().map_or(label.into(), |unit| format!("{label} ({unit})"))
    }

    /// For where it stands among the metrics of other inputs.
    pub fn full_title(&self) -> String {
        if self.is_ambiguous {
            format!("{} of {}", self.title(), self.input())
        } else {
            self.title()
        }
    }

    pub fn texts(&self, spread: Spread) -> [String; 3] {
        spread.texts(self.told.decimals.map(usize::from))
    }

    /// The value, if there are several groups and every job has the same. A metric that the settings
    /// list, or that has a goal, is a result even then.
    pub fn constant(&self) -> Option<f64> {
        let value = *self.cells.iter().next()?.1.values.first()?;
        let has_it = |(_, cell): (_, &Cell)| {
            cell.missing.is_empty() && cell.values.iter().all(|&it| it == value)
        };
        (self.listed.is_none()
            && self.told.goal.is_none()
            && self.cells.iter().len() > 1
            && self.cells.iter().all(has_it))
        .then_some(value)
    }

    pub fn is_detail(&self) -> bool {
        self.told.detail == Some(true)
    }

    /// The heading of the classes or other parts, if it is one of a metric for each of them.
    pub fn per(&self) -> Option<&str> {
        self.told.part.as_ref().and(self.told.per.as_deref())
    }

    /// Whether it belongs in the main tables and in the figures.
    pub fn is_main(&self) -> bool {
        !self.is_detail() && self.per().is_none() && self.constant().is_none()
    }
}

/// Puts numbered tables first, and each input's metrics in the order in which they were named.
pub fn arrange<'a>(study: &Study, mut all: Vec<Series<'a>>) -> Vec<Series<'a>> {
    let last = |place: Option<usize>| place.unwrap_or(usize::MAX);
    let mut titles = HashMap::<_, usize>::new();
    let mut inputs = HashMap::new();
    for series in &all {
        *titles.entry(series.title()).or_default() += usize::from(!series.is_detail());
        let place = inputs.entry(series.input()).or_insert(usize::MAX);
        *place = last(series.listed).min(*place);
    }
    all.iter_mut().for_each(|series| series.is_ambiguous = titles[&series.title()] > 1);
    all.sort_by_key(|it| {
        let number = it.first.meaning.table.as_ref().and_then(|table| table.number.as_ref());
        let has_no_goal = it.first.meaning.metrics.0.iter().all(|it| it.1.goal.is_none());
        (
            (number.is_none(), number, inputs[it.input()], has_no_goal, it.input()),
            last(it.listed),
            last(it.declared),
            it.name,
        )
    });
    for (place, name) in study.report.metrics.names().enumerate() {
        let is_there =
            |it: &Series| it.listed == Some(place) || it.levels.iter().any(|it| it.metric == name);
        if !all.iter().any(is_there) {
            let names = || all.iter().map(|it| it.name);
            let hint = match pipe_api::nearest(name, names()) {
                Some(near) => format!("; did you mean `{near}`?"),
                None if all.is_empty() => ".".into(),
                None => format!("; they have: {}.", list(names())),
            };
            study.leave_out(format!("No job has the metric `{name}`{hint}"));
        }
    }
    all
}

/// The series of each input, in the order of each input's first.
pub fn by_input<'s, 'a>(all: impl IntoIterator<Item = &'s Series<'a>>) -> Vec<Vec<&'s Series<'a>>> {
    let mut inputs: IndexMap<&str, Vec<&Series>> = IndexMap::new();
    for series in all {
        inputs.entry(series.input()).or_default().push(series);
    }
    inputs.into_values().collect()
}
