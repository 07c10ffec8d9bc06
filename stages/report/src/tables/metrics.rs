//! The table of one input's metrics.

use super::{Column, Grid, Value, grid::used_axes};
use crate::{
    compare::{Findings, answer::Answer},
    number,
    results::{Cell, Series},
    study::{Axes, Labels, Study, join, most_specific, only},
    text::{capitalised, list, phrase},
};
use indexmap::IndexSet;
use std::collections::BTreeSet;

/// With more models or metrics than these, they go down a table and not across.
const MAX_MODELS: usize = 8;
const MAX_METRICS: usize = 8;

const FLOOR: &str = "Floor: what a perfect model would get, measured on real signals in place of generated ones. \
    It is one draw, so a model may pass it by chance. A row has none if the floor had other settings, inputs or \
    numbers of signals.";

/// A row or a column. Where they cross, one of them names the metric.
struct Line<'a> {
    labels: Labels,
    metric: Option<&'a Series<'a>>,
}

/// What stands where a row and a column cross.
struct Crossing<'a> {
    series: &'a Series<'a>,
    /// The name of the metric in `cell`, which may be that of a level of the series.
    metric: &'a str,
    cell: &'a Cell<'a>,
    is_shared: bool,
}

fn cross<'a>(row: &Line<'a>, column: &Line<'a>) -> Option<Crossing<'a>> {
    let (series, labels) = (row.metric.or(column.metric)?, join(&row.labels, &column.labels));
    let (group, cell) = series.cells.at(&labels)?;
    Some(Crossing { series, metric: series.name, cell, is_shared: group.len() < labels.len() })
}

/// The rows and the columns. The models go across if there are few, or else the metrics may.
fn lay_out<'a>(study: &Study, series: &[&'a Series<'a>]) -> [Vec<Line<'a>>; 2] {
    let axes = &study.axes;
    let all: BTreeSet<&Labels> = series.iter().flat_map(|it| it.cells.groups()).collect();
    let mut models = axes.distinct(all.iter().map(|it| only(it, |axis| axes.is_model(axis))));
    let is_plain =
        study.report.reference.0.is_empty() && series.iter().all(|it| it.levels.is_empty());
    // Models that are all that differs make better rows, which can be sorted by each metric.
    let is_list = is_plain && series.len() <= MAX_METRICS && all.len() == models.len();
    if models.len() > MAX_MODELS || is_list {
        models = vec![Labels::new()];
    }
    let across = models.iter().any(|model| !model.is_empty());
    let groups = all.iter().map(|it| only(it, |axis| !(across && axes.is_model(axis))));
    let groups = most_specific(axes.distinct(groups));

    let plain = |all: Vec<Labels>| {
        Vec::from_iter(all.into_iter().map(|labels| Line { labels, metric: None }))
    };
    let each_metric = |labels: Labels| {
        series.iter().map(move |&it| Line { labels: labels.clone(), metric: Some(it) })
    };
    if !across
        && series.iter().all(|it| it.levels.is_empty())
        && groups.len() > 1
        && series.len() <= MAX_METRICS
    {
        return [plain(groups), each_metric(Labels::new()).collect()];
    }
    let columns = plain(models);
    let has_a_cell = |row: &Line<'a>| columns.iter().any(|column| cross(row, column).is_some());
    [groups.into_iter().flat_map(each_metric).filter(has_a_cell).collect(), columns]
}

/// The columns of results, and then those of the levels.
fn crossings<'a>(
    axes: &Axes,
    rows: &[Line<'a>],
    columns: &[Line<'a>],
) -> Vec<(String, Vec<Option<Crossing<'a>>>)> {
    let title = |column: &Line| match column.metric {
        Some(metric) => metric.title(),
        None if column.labels.is_empty() => "Value".into(),
        None => axes.describe(&column.labels),
    };
    let results = columns
        .iter()
        .map(|column| (title(column), rows.iter().map(|row| cross(row, column)).collect()));
    let titles: IndexSet<&String> = rows
        .iter()
        .flat_map(|row| row.metric)
        .flat_map(|it| &it.levels)
        .map(|it| &it.title)
        .collect();
    let levels = titles.into_iter().map(|title| {
        let of_row = |row: &Line<'a>| {
            let (series, results) =
                (row.metric?, columns.iter().filter_map(|it| Some(cross(row, it)?.cell)));
            let level = series.levels.iter().find(|it| it.title == *title)?;
            let cell = level.at(&row.labels, &Vec::from_iter(results))?;
            Some(Crossing { series, metric: level.metric, cell, is_shared: false })
        };
        (title.clone(), rows.iter().map(of_row).collect())
    });
    results.chain(levels).collect()
}

/// Whether a result has won, alone or in a tie of some.
fn is_best(findings: &Findings, it: &Crossing) -> bool {
    let has_won = |answer: &Answer| {
        let mut winners = answer.winners().filter_map(|group| it.series.cells.at(group));
        answer.winners().count() < answer.ranked.len()
            && winners.any(|(_, cell)| std::ptr::eq(cell, it.cell))
    };
    findings.answers.iter().filter(|answer| std::ptr::eq(answer.series, it.series)).any(has_won)
}

/// How the values were averaged.
pub fn averaging(axes: &Axes, series: &[&Series]) -> String {
    let counts: BTreeSet<usize> =
        series.iter().flat_map(|it| it.cells.iter()).map(|it| it.1.entries.len()).collect();
    let (Some(fewest), Some(most @ 2..)) = (counts.first(), counts.last()) else {
        return "Each value is one job's.".into();
    };
    let over = if axes.over.is_empty() { "equal labels".into() } else { axes.over.join(" and ") };
    let jobs = if fewest < most { format!("{fewest} to {most}") } else { most.to_string() };
    format!(
        "Mean over {over} ({jobs} jobs), with the distance to the greatest and the least value."
    )
}

/// The metrics of an input that every job has the same value of, in a sentence.
pub fn constants(all: &[Series], input: &str) -> Option<String> {
    let own = all.iter().filter(|it| it.input() == input && !it.is_detail() && it.per().is_none());
    let said = Vec::from_iter(
        own.filter_map(|it| Some(format!("{} = {}", it.title(), number::brief(it.constant()?)))),
    );
    (!said.is_empty()).then(|| format!("Equal in every job of {input}: {}.", list(said)))
}

/// That of the tables of a series' input. It names the input if others come from the same stage.
pub fn title(all: &[Series], series: &Series) -> String {
    let first = series.first;
    let is_alone = all
        .iter()
        .all(|it| it.input() == first.input || !std::ptr::eq(it.first.meaning, first.meaning));
    first.meaning.table.as_ref().map_or(first.input.into(), |it| {
        phrase([&*it.title, if is_alone { "" } else { first.input }])
    })
}

/// Of some `series` of one input.
pub fn grid<'a>(findings: &Findings, series: &[&'a Series<'a>]) -> Grid {
    let (study, all) = (findings.study, findings.series);
    let (axes, first) = (&study.axes, series[0].first);
    let text = first.meaning.table.as_ref();
    let title = title(all, series[0]);
    let [rows, columns] = lay_out(study, series);

    let heads = used_axes(axes, rows.iter().map(|row| &row.labels));
    let names_metrics =
        rows.iter().any(|row| row.metric.is_some_and(|it| it.title() != title)) || heads.is_empty();
    let labels = |row: &Line| {
        let metric = row.metric.filter(|_| names_metrics).map(|it| Value::text(it.title()));
        heads.iter().map(|axis| Value::label(axes, axis, &row.labels)).chain(metric).collect()
    };
    let titles =
        heads.iter().map(|axis| axes.title(axis)).chain(names_metrics.then(|| "Metric".into()));
    let mut grid = Grid::new(
        first.input,
        &axes.heading(&title),
        titles.map(Column::texts).collect(),
        rows.iter().map(labels).collect(),
    );
    let mut add = |column, values: Vec<Value>| {
        grid.columns.push(column);
        grid.rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
    };
    let mut sources = IndexSet::new();
    for (title, crossings) in crossings(axes, &rows, &columns) {
        let own = |it: &Crossing| Value {
            is_shared: it.is_shared && it.cell.spread.is_some(),
            is_strong: is_best(findings, it),
            ..Value::cell(it.series, it.cell)
        };
        add(
            Column::numbers(&title),
            crossings.iter().map(|it| it.as_ref().map(own).unwrap_or_default()).collect(),
        );
        for (name, reference) in &study.report.reference.0 {
            let published = |it: &Crossing| {
                let jobs = Vec::from_iter(it.cell.entries.iter().map(|entry| entry.member));
                reference
                    .value(it.metric, &jobs)
                    .map(|(spread, is_bounded)| Value::spread(it.series, spread, is_bounded))
            };
            let values = Vec::from_iter(
                crossings.iter().map(|it| it.as_ref().and_then(published).unwrap_or_default()),
            );
            if values.iter().any(|it| !it.is_absent()) {
                add(Column { reference: Some(name.clone()), ..Column::numbers(&title) }, values);
                sources.extend(reference.source.as_ref().map(|source| format!("{name}: {source}")));
            }
        }
    }

    let goals =
        IndexSet::<_>::from_iter(series.iter().filter_map(|it| Some(it.told.goal?.describe())));
    let better = match Vec::from_iter(&goals)[..] {
        [] => String::new(),
        [goal] if series.iter().all(|it| it.told.goal.is_some()) => {
            format!("{}. ", capitalised(goal))
        }
        _ => "The best on each goal is bold. ".into(),
    };
    grid.about = better + &averaging(axes, series);
    let has_floor = series.iter().flat_map(|it| &it.levels).any(|it| it.is_measured_floor);
    if series[0].is_detail() {
        grid.subject += " details";
    } else {
        (grid.number, grid.shared_file) =
            text.map(|it| (it.number.clone(), it.file.clone())).unwrap_or_default();
        grid.notes.extend(text.and_then(|it| it.note.clone()));
        grid.notes.extend(constants(all, first.input));
        grid.notes.extend(has_floor.then(|| FLOOR.into()));
    }
    grid.notes.extend(sources);
    grid
}
