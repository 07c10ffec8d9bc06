//! The table as a polars frame: its typed columns, the means of `--over`, and the order of `--sort`.

use super::rows::{Group, Measured, OK};
use anyhow::{Result, bail};
use indexmap::IndexSet;
use pipe_engine::history::{Job, Labels};
use polars::prelude::{
    Column, DataFrame, DataType, IdxSize, NamedFrom, Series, SortMultipleOptions,
};
use serde_json::Number;

/// The names that no axis, param or metric can take from the table's own columns.
const OWN: [&str; 7] = ["stage", "n", "seconds", "status", "run", "commit", "dirty"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Stage,
    Axis,
    /// By a search.
    Drawn,
    Param,
    Metric,
    /// The standard deviation of the metric before it.
    Spread,
    Count,
    Seconds,
    Status,
    Run,
    Commit,
    Dirty,
}

pub struct Heading {
    pub name: String,
    pub role: Role,
}

/// The columns of `data` are named by their places, since polars reads some names as patterns.
pub struct Frame {
    headings: Vec<Heading>,
    data: DataFrame,
}

#[derive(Default)]
struct Builder {
    names: IndexSet<String>,
    roles: Vec<Role>,
    columns: Vec<Column>,
}

impl Builder {
    /// A name that is taken gets a prefix, as in `metrics.seconds`. Gives the name that it got.
    fn add(&mut self, name: &str, role: Role, column: Column) -> String {
        let prefix = match role {
            Role::Axis => "axes.",
            Role::Drawn | Role::Param => "params.",
            Role::Metric | Role::Spread => "metrics.",
            _ => "",
        };
        let mut name = name.to_owned();
        while !prefix.is_empty() && (OWN.contains(&name.as_str()) || self.names.contains(&name)) {
            name.insert_str(0, prefix);
        }
        self.names.insert(name.clone());
        self.roles.push(role);
        self.columns.push(column.with_name(self.columns.len().to_string().into()));
        name
    }
}

fn column<T>(values: impl Iterator<Item = T>) -> Column
where
    Series: NamedFrom<Vec<T>, [T]>,
{
    Column::new("".into(), Vec::from_iter(values))
}

/// The number that a label spells, unless that would lose something, as of the version `3.10`.
fn number(label: &str) -> Option<Number> {
    let number: Number = label.parse().ok()?;
    let has_spare_zero = label.contains('.') && label.ends_with('0') && !label.ends_with(".0");
    let is_exact = match label.contains(['e', 'E']) {
        true => true,
        false if label.contains('.') => !has_spare_zero,
        false => number.is_i64(),
    };
    is_exact.then_some(number)
}

/// Whole numbers, numbers or flags if all the labels are such, and otherwise text.
fn typed(labels: &[Option<&str>]) -> Column {
    fn all<T>(labels: &[Option<&str>], read: impl Fn(&str) -> Option<T>) -> Option<Column>
    where
        Series: NamedFrom<Vec<Option<T>>, [Option<T>]>,
    {
        let cells = labels.iter().map(|label| label.map_or(Some(None), |it| read(it).map(Some)));
        Some(column(cells.collect::<Option<Vec<_>>>()?.into_iter()))
    }
    all(labels, |label| number(label)?.as_i64())
        .or_else(|| all(labels, |label| number(label)?.as_f64()))
        .or_else(|| all(labels, |label| label.parse::<bool>().ok()))
        .unwrap_or_else(|| column(labels.iter().copied()))
}

/// The mean and the sample standard deviation, in each group, of the jobs that have a value.
#[expect(
    deprecated,
    reason = "the successor of these is the lazy API, which takes minutes to build"
)]
fn summarise(groups: &[Group], value: impl Fn(&Measured) -> Option<f64>) -> Result<[Column; 2]> {
    let values = column(groups.iter().flatten().map(|it| value(it))).with_name("value".into());
    if values.len() == groups.len() {
        return Ok([values, column(groups.iter().map(|_| None::<f64>))]);
    }
    let places = groups.iter().zip(0 as IdxSize..).flat_map(|(group, at)| vec![at; group.len()]);
    let jobs = DataFrame::new(values.len(), vec![column(places).with_name("row".into()), values])?;
    let rows = jobs.group_by_stable(["row"])?.select(["value"]);
    let (means, variances) = (rows.mean()?, rows.var(1)?);
    let spreads = variances[1].f64()?.iter().map(|variance| variance.map(f64::sqrt));
    Ok([means[1].clone(), column(spreads)])
}

impl Frame {
    /// A row for each group. `over` are the axes on which the jobs of a group differ.
    pub fn of(groups: &[Group], over: &[String]) -> Result<Self> {
        let mut table = Builder::default();
        table.add("stage", Role::Stage, column(groups.iter().map(|it| it[0].job.stage.as_str())));
        add_labels(&mut table, groups, over);

        let metrics: IndexSet<_> =
            groups.iter().flatten().flat_map(|it| it.metric_names()).collect();
        for name in metrics {
            let [mean, spread] =
                summarise(groups, |it| it.metrics.as_ref().ok()?.get(name).copied())?;
            let name = table.add(name, Role::Metric, mean);
            if !over.is_empty() {
                table.add(&format!("{name}_std"), Role::Spread, spread);
            }
        }
        let statuses = Vec::from_iter(
            groups.iter().map(|group| Vec::from_iter(group.iter().map(|it| it.status()))),
        );
        if !over.is_empty() {
            let count = |all: &Vec<String>| all.iter().filter(|it| *it == OK).count() as i64;
            table.add("n", Role::Count, column(statuses.iter().map(count)));
        }
        let [seconds, _] = summarise(groups, |it| it.job.seconds)?;
        table.add("seconds", Role::Seconds, seconds);
        let worst = statuses.iter().map(|all| all.iter().find(|it| *it != OK).unwrap_or(&all[0]));
        table.add("status", Role::Status, column(worst.map(String::as_str)));

        let runs = groups
            .iter()
            .map(|it| it.iter().filter_map(|it| it.job.run).max_by_key(|it| it.number));
        let revisions = runs.clone().map(|run| run?.git.as_ref());
        table.add("run", Role::Run, column(runs.map(|run| run.map(|it| it.number as i64))));
        table.add(
            "commit",
            Role::Commit,
            column(revisions.clone().map(|it| Some(it?.commit.as_str()))),
        );
        table.add("dirty", Role::Dirty, column(revisions.map(|it| Some(it?.dirty))));

        let headings = table.names.into_iter().zip(table.roles);
        Ok(Self {
            headings: headings.map(|(name, role)| Heading { name, role }).collect(),
            data: DataFrame::new(groups.len(), table.columns)?,
        })
    }

    pub fn height(&self) -> usize {
        self.data.height()
    }

    pub fn columns(&self) -> impl Iterator<Item = (&Heading, &Column)> {
        self.headings.iter().zip(self.data.columns())
    }

    /// Each argument is a column, or several with commas between. A `-` before one reverses it.
    /// Rows without a number come last either way, so that a diverged job never leads.
    pub fn sort(&mut self, arguments: &[String]) -> Result<()> {
        let find = |name: &str| self.columns().find(|it| it.0.name == name).map(|it| it.1);
        let (mut keys, mut descending) = (Vec::new(), Vec::new());
        for argument in arguments {
            let is_one = find(argument.trim_start_matches('-')).is_some();
            for part in argument.split(|letter| letter == ',' && !is_one) {
                let reversed = part.strip_prefix('-').filter(|_| find(part).is_none());
                let name = reversed.unwrap_or(part);
                let Some(found) = find(name) else { bail!(self.unknown_column(name)) };
                let key = match found.dtype() {
                    DataType::Float64 => {
                        column(found.f64()?.iter().map(|it| it.filter(|it| !it.is_nan())))
                    }
                    _ => found.clone(),
                };
                keys.push(key.with_name(format!("key {}", keys.len()).into()));
                descending.push(reversed.is_some());
            }
        }
        if !keys.is_empty() {
            let options = SortMultipleOptions::new().with_order_descending_multi(descending);
            let options = options.with_nulls_last(true).with_maintain_order(true);
            let by = Vec::from_iter(keys.iter().map(|key| key.name().clone()));
            let sorted = self.data.hstack(&keys)?.sort(by.clone(), options)?;
            self.data = sorted.drop_many(by);
        }
        Ok(())
    }

    fn unknown_column(&self, name: &str) -> String {
        let names = || self.headings.iter().map(|it| it.name.as_str());
        match pipe_api::nearest(name, names()) {
            Some(near) => format!("--sort: unknown column `{name}`; did you mean `{near}`?"),
            None => {
                let all = Vec::from_iter(names()).join(", ");
                format!("--sort: unknown column `{name}`; expected one of: {all}")
            }
        }
    }
}

/// A column for each axis and param. One that is an axis in one run and fixed in another is one column.
fn add_labels(table: &mut Builder, groups: &[Group], over: &[String]) {
    fn sources<'a>(job: &'a Job) -> [&'a Labels; 3] {
        [&job.axes, &job.drawn, &job.params]
    }
    let mut added = IndexSet::<&String>::from_iter(over);
    for (source, role) in [Role::Axis, Role::Drawn, Role::Param].into_iter().enumerate() {
        for name in groups.iter().flat_map(|group| sources(&group[0].job)[source].keys()) {
            if !added.insert(name) {
                continue;
            }
            // The jobs of a row differ in their drawn params under `--over trial`.
            let labels = groups.iter().map(|group| {
                let mut each =
                    group.iter().map(|it| sources(&it.job).into_iter().find_map(|it| it.get(name)));
                let first = each.next()??;
                each.all(|other| other == Some(first)).then_some(first.as_str())
            });
            table.add(name, role, typed(&Vec::from_iter(labels)));
        }
    }
}
