//! The tidy frame, `results.csv`, and the statistics of each group.

use super::{
    Cell, Series, levels,
    rows::{self, Row},
    series,
};
use crate::{
    number::Spread,
    study::{Entry, Labels, Study, agree, only},
};
use anyhow::Result;
use indexmap::IndexSet;
use pipe_format_signals::Source;
use pipe_format_table::inert;
use polars::prelude::{Column, DataFrame, GroupBy, GroupsIndicator, IdxCa, IdxSize};
use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

/// The columns of `results.csv` that follow `input` and the axes.
const AFTER_AXES: [&str; 5] = ["metric", "value", "status", "source", "key"];

/// A row for each metric of each job. Beside the columns of `results.csv` it has these:
///
/// - `job`, `series` and `group`: places in the study's entries, and in the lists below.
/// - `pair`: equal for jobs with equal labels on the paired axes.
/// - `counts`: false where a job that several labels share comes again in its group.
///
/// The axes' columns are numbered, since polars reads some names as patterns.
pub struct Frame<'a> {
    study: &'a Study<'a>,
    rows: DataFrame,
    /// An input and a metric.
    series: IndexSet<(&'a str, &'a str)>,
    groups: Vec<Arc<Labels>>,
    statuses: HashSet<&'a str>,
}

fn column<T, C: FromIterator<T> + polars::prelude::IntoColumn>(
    name: &str,
    values: impl Iterator<Item = T>,
) -> Column {
    values.collect::<C>().into_column().with_name(name.into())
}

fn texts<'t>(name: &str, values: impl Iterator<Item = Option<&'t str>>) -> Column {
    column::<_, polars::prelude::StringChunked>(name, values)
}

fn places(name: &str, values: impl Iterator<Item = usize>) -> Column {
    Column::new(name.into(), Vec::from_iter(values.map(|it| it as IdxSize)))
}

fn axis_column(index: usize) -> String {
    format!("axis {index}")
}

/// A row for each job, and the groups that its column `group` refers to.
fn jobs(study: &Study) -> Result<(DataFrame, Vec<Arc<Labels>>)> {
    let (axes, entries) = (&study.axes, || study.entries.iter());
    let mut real: HashMap<_, Vec<&Entry>> = HashMap::new();
    for entry in study.real() {
        real.entry(axes.data_set(&entry.group)).or_default().push(entry);
    }
    let source = |entry: &Entry| {
        let mut sets = real.get(&axes.data_set(&entry.group)).into_iter().flatten();
        let own = sets.find(|set| agree(&set.group, &entry.group)).and_then(|set| set.source);
        Some(if own.or(entry.source)? == Source::Real { "real" } else { "simulated" })
    };
    let pair = |entry: &Entry| only(&entry.repeat, |axis| axes.paired.iter().any(|it| it == axis));
    let (mut groups, mut pairs, mut seen) = (IndexSet::new(), IndexSet::new(), HashSet::new());
    let counts = entries().map(|it| seen.insert((it.input, &it.group, &it.work)));
    let mut columns = vec![
        texts("input", entries().map(|it| Some(it.input))),
        texts("source", entries().map(source)),
        texts("key", entries().map(Entry::key)),
        places("job", 0..study.entries.len()),
        places("group", entries().map(|it| groups.insert_full(&it.group).0)),
        places("pair", entries().map(|it| pairs.insert_full(pair(it)).0)),
        Column::new("counts".into(), Vec::from_iter(counts)),
    ];
    for (index, axis) in axes.labels.keys().enumerate() {
        let labels = entries().map(|it| it.member.axes.get(axis).map(String::as_str));
        columns.push(texts(&axis_column(index), labels));
    }
    let groups = groups.into_iter().map(|it| Arc::new(it.clone())).collect();
    Ok((DataFrame::new(study.entries.len(), columns)?, groups))
}

/// A statistic's column, which follows the keys.
fn last(frame: DataFrame) -> Result<Vec<Option<f64>>> {
    Ok(frame[frame.width() - 1].f64()?.iter().collect())
}

fn indices(frame: &DataFrame, name: &str) -> Result<Vec<usize>> {
    Ok(frame.column(name)?.idx()?.iter().flatten().map(|it| it as usize).collect())
}

/// The rows of each group.
fn members(groups: &GroupBy) -> Vec<Vec<usize>> {
    let rows = |group| match group {
        GroupsIndicator::Idx((_, rows)) => rows.iter().map(|&it| it as usize).collect(),
        GroupsIndicator::Slice([first, count]) => {
            Vec::from_iter(first as usize..(first + count) as usize)
        }
    };
    groups.get_groups().iter().map(rows).collect()
}

impl<'a> Frame<'a> {
    pub fn of(study: &'a Study<'a>) -> Result<Self> {
        let (all, (jobs, groups), mut series) = (rows::all(study), jobs(study)?, IndexSet::new());
        let of_job = IdxCa::from_vec("".into(), all.iter().map(|it| it.job as IdxSize).collect());
        let mut place =
            |it: &Row<'a>| series.insert_full((study.entries[it.job].input, it.metric)).0;
        let rows = jobs.take(&of_job)?.hstack(&[
            places("series", all.iter().map(&mut place)),
            texts("metric", all.iter().map(|it| Some(it.metric))),
            Column::new("value".into(), Vec::from_iter(all.iter().map(|it| it.value.ok()))),
            texts("status", all.iter().map(|it| Some(it.value.err().unwrap_or("ok")))),
        ])?;
        let statuses = all.iter().filter_map(|it| it.value.err()).collect();
        Ok(Self { study, rows, series, groups, statuses })
    }

    pub fn write_csv(&self, path: &Path) -> Result<()> {
        let axes = &self.study.axes.labels;
        let heading = |axis: &String| {
            let taken = axis == "input" || AFTER_AXES.contains(&axis.as_str());
            inert(&if taken { format!("{axis} (axis)") } else { axis.clone() })
        };
        let around = |axes: Vec<String>| {
            [vec!["input".into()], axes, AFTER_AXES.map(String::from).into()].concat()
        };
        let mut writer = csv::Writer::from_path(path)?;
        writer.write_record(around(axes.keys().map(heading).collect()))?;
        let mut columns: Vec<Box<dyn Iterator<Item = String>>> = Vec::new();
        for name in around((0..axes.len()).map(axis_column).collect()) {
            let column = self.rows.column(&name)?;
            columns.push(match column.f64() {
                Ok(values) => Box::new(
                    values.iter().map(|it| it.map_or(String::new(), |it| format!("{it:?}"))),
                ),
                Err(_) => Box::new(column.str()?.iter().map(|it| inert(it.unwrap_or_default()))),
            });
        }
        for _ in 0..self.rows.height() {
            writer.write_record(columns.iter_mut().filter_map(Iterator::next))?;
        }
        Ok(writer.flush()?)
    }

    /// Each metric of each input, in the page's order, with its statistics in each group.
    #[expect(
        deprecated,
        reason = "the successor of these is the lazy API, which takes minutes to build"
    )]
    pub fn summarise(&self) -> Result<Vec<Series<'a>>> {
        let needed = self.rows.select(["series", "group", "job", "pair", "value", "status"])?;
        let rows = needed.filter(self.rows.column("counts")?.bool()?)?;
        if rows.height() == 0 {
            return Ok(Vec::new());
        }
        let (series, group) = (indices(&rows, "series")?, indices(&rows, "group")?);
        let (job, pair) = (indices(&rows, "job")?, indices(&rows, "pair")?);
        let (values, statuses) = (last(rows.select(["value"])?)?, rows.column("status")?.str()?);

        let mut pairs: HashMap<(usize, usize), Vec<(usize, f64)>> = HashMap::new();
        if !self.study.axes.paired.is_empty() {
            let groups = rows.group_by_stable(["series", "group", "pair"])?.select(["value"]);
            for (members, mean) in members(&groups).iter().zip(last(groups.mean()?)?) {
                let cell = pairs.entry((series[members[0]], group[members[0]])).or_default();
                cell.extend(mean.map(|mean| (pair[members[0]], mean)));
            }
        }

        let groups = rows.group_by_stable(["series", "group"])?.select(["value"]);
        let (means, variances) = (last(groups.mean()?)?, last(groups.var(1)?)?);
        let (least, most) = (last(groups.min()?)?, last(groups.max()?)?);
        let mut cells = vec![Vec::new(); self.series.len()];
        for (index, members) in members(&groups).into_iter().enumerate() {
            let (series, group) = (series[members[0]], group[members[0]]);
            let spread =
                means[index].zip(least[index].zip(most[index])).map(|(mean, (least, most))| {
                    // Rounding can put the mean of equal values beside them.
                    let mean = mean.max(least).min(most);
                    Spread { mean, above: most - mean, below: mean - least }
                });
            let missing = members.iter().filter(|&&row| values[row].is_none());
            let cell = Cell {
                spread,
                variance: variances[index].filter(|_| least[index] != most[index]).unwrap_or(0.0),
                values: members.iter().filter_map(|&row| values[row]).collect(),
                pairs: pairs.remove(&(series, group)).unwrap_or_default(),
                missing: missing
                    .filter_map(|&row| self.statuses.get(statuses.get(row)?).copied())
                    .collect(),
                entries: members.iter().map(|&row| &self.study.entries[job[row]]).collect(),
            };
            cells[series].push((self.groups[group].clone(), cell));
        }
        let named = self.series.iter().zip(cells).filter(|((_, metric), _)| !metric.is_empty());
        let all = named.map(|(&(_, metric), cells)| Series::new(self.study, metric, cells));
        Ok(series::arrange(self.study, levels::attach(&self.study.axes, all.collect())))
    }
}
