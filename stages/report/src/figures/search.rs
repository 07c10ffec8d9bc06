//! Each metric of a search against each param.

use super::{Gallery, Kind, choice::model_color};
use crate::{
    compare::{Findings, search::Param},
    plot::{Dot, Grid, INK, Panel, Scale, Sheet, Swatch},
    study::numeric,
    text::list,
};
use anyhow::Result;
use indexmap::IndexSet;

const KIND: Kind = Kind { section: "Search", number: "S", file: "search" };
const MOST_INPUTS: usize = 4;
const MOST_METRICS: usize = 24;
const MOST_PARAMS: usize = 12;
/// A figure has at most about so many panels.
const PANELS: usize = 12;

/// A param's scale, and each trial's place on it.
fn places(param: &Param) -> (Scale, Vec<f64>) {
    let values = param.values.iter().map(Option::as_deref);
    if values.clone().flatten().all(|it| numeric(it).is_some()) {
        let places = Vec::from_iter(values.map(|it| it.and_then(numeric).unwrap_or(f64::NAN)));
        return (Scale::adaptive(&param.name, places.clone()), places);
    }
    let mut names = IndexSet::<&str>::from_iter(values.clone().flatten());
    names.sort();
    // The golden ratio fans a category's trials out evenly.
    let aside = |trial: usize| 0.5 * ((trial as f64 * 0.618_034).fract() - 0.5);
    let place = |(trial, value): (usize, Option<&str>)| {
        Some(names.get_index_of(value?)? as f64 + aside(trial))
    };
    let places = values.enumerate().map(|it| place(it).unwrap_or(f64::NAN)).collect();
    (Scale::categories(&param.name, names.iter().map(|&it| it.into()).collect()), places)
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes) = (findings.study, &findings.study.axes);
    let mut rankings = Vec::from_iter(&findings.rankings);
    study.limit(&mut rankings, MOST_INPUTS, "searches' figures");
    for ranking in rankings {
        let (input, trials) = (ranking.series[0].input(), &ranking.trials);
        let has_others = ranking.params.iter().any(|it| !it.is_identifier);
        let mut params =
            Vec::from_iter(ranking.params.iter().filter(|it| !(it.is_identifier && has_others)));
        let mut metrics = ranking.series.clone();
        study.limit(&mut params, MOST_PARAMS, &format!("params in the figures of `{input}`"));
        study.limit(&mut metrics, MOST_METRICS, &format!("metrics in the figures of `{input}`"));
        if params.is_empty() {
            continue;
        }
        let params = Vec::from_iter(params.into_iter().map(places));
        let is_first_of_problem =
            |&row: &usize| row == 0 || axes.problem(trials[row]) != axes.problem(trials[row - 1]);
        let winners = Vec::from_iter(
            (0..trials.len()).filter(|_| ranking.goal().is_some()).filter(is_first_of_problem),
        );
        let models = axes
            .distinct(trials.iter().map(|it| crate::study::only(it, |axis| axes.is_model(axis))));
        let swatches = models.iter().filter(|it| !it.is_empty()).take(12);
        let mut legend = Vec::from_iter(
            swatches.map(|it| (Swatch::Dot(model_color(axes, it)), axes.describe(it))),
        );
        legend.extend(
            ranking.goal().map(|it| (Swatch::Ring(INK), format!("Best on {}", it.title()))),
        );
        let colors = Vec::from_iter(trials.iter().map(|it| model_color(axes, it)));

        let columns = if params.len() == 4 { 4 } else { params.len().clamp(2, 3) };
        let mut about =
            "Each point is one trial's mean. Where trials are many, the shade shows their density.";
        for metrics in metrics.chunks((PANELS / params.len()).max(1)) {
            // Each metric starts a row, unless it has only one panel.
            let stride = if params.len() == 1 { 1 } else { params.len().next_multiple_of(columns) };
            let drawing =
                Sheet::draw(&legend, Grid::new(metrics.len() * stride, columns, 125.0), |sheet| {
                    for (row, series) in metrics.iter().enumerate() {
                        let means =
                            trials.iter().map(|it| series.cells.at(it).and_then(|it| it.1.mean()));
                        let means = Vec::from_iter(means.map(|it| it.unwrap_or(f64::NAN)));
                        let y = Scale::adaptive(&series.title(), means.clone());
                        for (column, (x, places)) in params.iter().enumerate() {
                            let panel =
                                Panel::framed(sheet, sheet.cell(row * stride + column), x, &y)?;
                            let point = |trial: usize| (places[trial], means[trial]);
                            panel.cloud(&Vec::from_iter(
                                (0..trials.len()).rev().map(|it| (point(it), colors[it])),
                            ))?;
                            panel
                                .dots(winners.iter().map(|&it| (point(it), Dot::ring(INK, 3.2))))?;
                        }
                    }
                    Ok(())
                })?;
            let title = axes.heading(&format!(
                "{} of {input}, against each param",
                list(metrics.iter().map(|it| it.title()))
            ));
            gallery.add(&KIND, input, title, about.into(), drawing)?;
            about = "As above.";
        }
    }
    Ok(())
}
