//! The figure that leads the page: the candidates on the leading goal, best first.

use super::{ANSWER, Gallery, Kind, choice::model_color, level_color};
use crate::{
    compare::Findings,
    plot::{Color, Dot, Grid, Panel, Rect, Scale, Sheet, Swatch, stroke},
    results::{Cell, Series},
    study::{Axes, Labels},
    text::capitalised,
};
use anyhow::Result;
use indexmap::IndexMap;

const KIND: Kind = Kind { section: ANSWER, number: "A", file: "answer" };
const MOST_PROBLEMS: usize = 8;
const MOST_CANDIDATES: usize = 12;
/// Of one candidate's jobs.
const MOST_DOTS: usize = 100;
const ROW: f64 = 13.0;

type Candidates<'a> = Vec<(&'a Labels, &'a Cell<'a>)>;

/// Without a goal, the first metric that differs between some candidates, in the order of their labels.
fn contest<'a>(findings: &Findings<'a>) -> Option<(&'a Series<'a>, Vec<(Labels, Candidates<'a>)>)> {
    if let [first, ..] = findings.leading() {
        let problems = findings.leading().iter().map(|it| (it.problem.clone(), it.ranked.clone()));
        return Some((first.series, problems.collect()));
    }
    let axes = &findings.study.axes;
    // A sweep or a search has its own figure.
    let mut all = findings.series.iter().filter(|it| it.is_main() && axes.sweeps.is_empty());
    all.find_map(|series| {
        let mut cells = Vec::from_iter(series.cells.iter().filter(|it| it.1.spread.is_some()));
        cells.sort_by_cached_key(|it| axes.order(it.0));
        let problems =
            cells.chunk_by(|a, b| axes.problem(a.0) == axes.problem(b.0)).filter(|it| it.len() > 1);
        let problems = Vec::from_iter(problems.map(|it| (axes.problem(it[0].0), it.to_vec())));
        (!problems.is_empty()).then_some((series, problems))
    })
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let Some((series, mut problems)) = contest(findings) else { return Ok(()) };
    let (study, axes) = (findings.study, &findings.study.axes);
    let mut caption = series.told.goal.map_or(String::new(), |it| {
        format!("{}, and the best is on top. ", capitalised(&it.describe()))
    });
    caption += match problems.iter().flat_map(|it| &it.1).any(|it| it.1.values.len() > 1) {
        true => "A large point is a mean, and a small one is one job.",
        false => "Each point is one job.",
    };
    caption.extend(
        study
            .limit(&mut problems, MOST_PROBLEMS, "problems in the first figure")
            .map(|it| format!(" {it}")),
    );
    if problems.iter().any(|it| it.1.len() > MOST_CANDIDATES) {
        caption +=
            &format!(" Only the first {MOST_CANDIDATES} are drawn; the tables have the rest.");
        problems.iter_mut().for_each(|it| it.1.truncate(MOST_CANDIDATES));
    }
    let rows = problems.iter().map(|it| it.1.len()).max().unwrap_or(1).max(3);
    let levels = series.levels.iter().enumerate();
    let legend = Vec::from_iter(
        levels.map(|(index, it)| (Swatch::Dashed(level_color(index)), it.title.clone())),
    );
    let grid = Grid::new(problems.len(), problems.len().min(2), 48.0 + ROW * rows as f64);
    let drawing = Sheet::draw(&legend, grid, |sheet| {
        problems.iter().enumerate().try_for_each(|(index, (problem, candidates))| {
            let cell = sheet.title(sheet.cell(index), &axes.describe(problem), 0.0)?;
            panel(sheet, cell, axes, series, candidates)
        })
    })?;
    gallery.add(&KIND, "", axes.heading(&series.full_title()), caption, drawing)
}

fn panel(
    sheet: &Sheet,
    cell: Rect,
    axes: &Axes,
    series: &Series,
    candidates: &Candidates,
) -> Result<()> {
    // The upright scale rises, and the best is to be on top.
    let candidates = Vec::from_iter(candidates.iter().rev());
    // A level reaches over the rows for which it holds.
    let mut levels: IndexMap<_, Vec<f64>> = IndexMap::new();
    for (row, (group, own)) in candidates.iter().enumerate() {
        for (index, level) in series.levels.iter().enumerate() {
            if let Some(mean) = level.at(group, &[own]).and_then(Cell::mean) {
                levels.entry((index, mean.to_bits())).or_default().push(row as f64);
            }
        }
    }
    let values = candidates.iter().flat_map(|it| it.1.values.iter().copied());
    let x = Scale::adaptive(
        &series.title(),
        values.chain(levels.keys().map(|it| f64::from_bits(it.1))),
    );
    let y = Scale::categories(
        "",
        candidates.iter().map(|it| axes.describe(&axes.candidate(it.0))).collect(),
    );
    let panel = Panel::framed(sheet, cell, &x, &y)?;
    for ((index, mean), rows) in levels {
        for run in rows.chunk_by(|a, b| a + 1.0 == *b) {
            let ends =
                [run[0] - 0.5, run[run.len() - 1] + 0.5].map(|row| (f64::from_bits(mean), row));
            panel.dashed(&ends, stroke(level_color(index), 0.8))?;
        }
    }
    for (row, (group, cell)) in candidates.into_iter().enumerate() {
        let (row, color) = (row as f64, model_color(axes, group));
        let Some(spread) = cell.spread else { continue };
        panel.line(&spread.ends().map(|end| (end, row)), stroke(color.mix(0.5), 0.8))?;
        let values = cell.values.iter().step_by(cell.values.len().div_ceil(MOST_DOTS));
        panel.dots(values.map(|&value| ((value, row), Dot::solid(color.mix(0.55), 1.5))))?;
        panel.dots([((spread.mean, row), Dot::solid(color, 3.2))])?;
    }
    Ok(())
}
