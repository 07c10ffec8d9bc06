//! The table of the metrics that come once for each class, or for each of any other parts.

use super::{Column, Grid, Value, grid::used_axes, metrics};
use crate::{
    compare::Findings,
    results::Series,
    study::{most_specific, natural},
    text::phrase,
};
use indexmap::{IndexMap, IndexSet};
use std::collections::{BTreeMap, HashMap};

/// For each input, one table for each heading that its metrics have in `per`.
pub fn grids<'a>(findings: &Findings, all: impl Iterator<Item = &'a Series<'a>>) -> Vec<Grid> {
    let mut tables: IndexMap<_, Vec<&Series>> = IndexMap::new();
    for series in all {
        if let Some(heading) = series.per() {
            tables.entry((series.input(), heading)).or_default().push(series);
        }
    }
    tables.iter().map(|((_, heading), series)| grid(findings, heading, series)).collect()
}

/// A column for each pattern, and a row for each part in each group of jobs.
fn grid(findings: &Findings, heading: &str, series: &[&Series]) -> Grid {
    let axes = &findings.study.axes;
    let mut columns = IndexSet::new();
    let mut parts: BTreeMap<_, (&str, HashMap<usize, &Series>)> = BTreeMap::new();
    for &series in series {
        let Some(part) = &series.told.part else { continue };
        let (column, _) = columns.insert_full(series.with_unit(&part.column));
        let (_, of_part) = parts.entry(natural(&part.name)).or_insert((&part.name, HashMap::new()));
        of_part.insert(column, series);
    }
    let groups = series.iter().flat_map(|it| it.cells.groups()).cloned();
    let groups = most_specific(axes.distinct(groups));
    let (problems, candidates): (Vec<_>, Vec<_>) =
        used_axes(axes, groups.iter()).into_iter().partition(|axis| axes.is_problem(axis));

    // The models of one part stand together, so that they can be compared.
    let mut rows = Vec::new();
    for groups in groups.chunk_by(|a, b| axes.problem(a) == axes.problem(b)) {
        for (name, of_part) in parts.values() {
            for group in groups {
                let value = |column| {
                    let series = of_part.get(&column)?;
                    Some(Value::cell(series, series.cells.at(group)?.1))
                };
                let values = (0..columns.len()).map(|it| value(it).unwrap_or_default());
                let values = Vec::from_iter(values);
                if !values.iter().all(Value::is_absent) {
                    let label = |axis: &&String| Value::label(axes, axis, group);
                    let labels = problems.iter().map(label).chain([Value::text(*name)]);
                    rows.push(labels.chain(candidates.iter().map(label)).chain(values).collect());
                }
            }
        }
    }
    let title = |axis: &&String| axes.title(axis);
    let titles = problems.iter().map(title).chain([heading.into()]);
    let titles = titles.chain(candidates.iter().map(title)).map(Column::texts);
    let (first, by) = (series[0], format!("by {}", heading.to_lowercase()));
    let details = if first.is_detail() { " details" } else { "" };
    let mut grid = Grid::new(
        &format!("{} {by}{details}", first.input()),
        &axes.heading(&phrase([&*metrics::title(findings.series, first), &by])),
        titles.chain(columns.into_iter().map(Column::numbers)).collect(),
        rows,
    );
    grid.about = metrics::averaging(axes, series);
    grid.notes.extend(first.first.meaning.table.as_ref().and_then(|it| it.note.clone()));
    grid
}
