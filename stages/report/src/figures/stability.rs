//! The late spread and drift of curves, job by job.

use super::{
    Gallery, Kind,
    choice::{MAX_DATA_SETS, model_color},
};
use crate::{
    compare::Findings,
    plot::{Color, Dot, GREY, Grid, Panel, Scale, Sheet, Swatch},
    results::Series,
    study::{join, only, steadiness::ENDINGS},
};
use anyhow::Result;

const KIND: Kind = Kind { section: "Training", number: "3", file: "stability" };
const COLUMNS: usize = 4;
const MAX_CURVES: usize = 6;
const MAX_MODELS: usize = 8;

/// The title of each curve whose steadiness is measured, with its spread and its drift.
fn curves<'a>(findings: &Findings<'a>) -> Vec<(String, [&'a Series<'a>; 2])> {
    let of_spread = |spread: &'a Series<'a>| {
        let column =
            spread.name.strip_suffix(ENDINGS[0]).filter(|_| !findings.is_ranked(spread))?;
        let (_, told) =
            spread.first.curve(column, findings.study.report).filter(|it| it.1.steadiness)?;
        let is_drift = |it: &&Series| {
            it.input() == spread.input() && it.name.strip_suffix(ENDINGS[1]) == Some(column)
        };
        Some((
            told.label.unwrap_or(column.into()),
            [spread, findings.series.iter().find(is_drift)?],
        ))
    };
    findings.series.iter().filter_map(of_spread).collect()
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes, mut curves) = (findings.study, &findings.study.axes, curves(findings));
    if curves.is_empty() {
        return Ok(());
    }
    let part = |of_data: bool| {
        let groups = curves.iter().flat_map(|it| it.1[0].cells.groups());
        axes.distinct(groups.map(|it| only(it, |axis| axes.is_data(axis) == of_data)))
    };
    let (mut data_sets, mut models) = (part(true), part(false));
    let mut caption = String::from(
        "A point for each training. Spread is a curve's standard deviation in the last quarter of its \
         steps, and drift is that of its means over ten stretches. Compare only within a panel.",
    );
    let cuts = [
        study.limit(&mut data_sets, MAX_DATA_SETS, "data sets' figures"),
        study.limit(
            &mut models,
            MAX_MODELS,
            "models and swept settings in the figure of steadiness",
        ),
        study.limit(&mut curves, MAX_CURVES, "curves in the figure of steadiness"),
    ];
    caption.extend(cuts.iter().flatten().map(|it| format!(" {it}")));

    let panels = Vec::from_iter(
        curves.iter().flat_map(|curve| data_sets.iter().map(move |data| (curve, data))),
    );
    let columns = COLUMNS.min(if data_sets.len() > 1 { data_sets.len() } else { curves.len() });
    let legend = [(Swatch::Dot(GREY), "Spread".into()), (Swatch::Ring(GREY), "Drift".into())];
    let x = Scale::categories("", models.iter().map(|it| axes.describe(it)).collect());
    let drawing = Sheet::draw(&legend, Grid::new(panels.len(), columns, 150.0), |sheet| {
        for (index, ((title, series), data)) in panels.into_iter().enumerate() {
            let mut points = Vec::new();
            for (place, model) in models.iter().enumerate() {
                let color = model_color(axes, model);
                let marks =
                    [(-0.18, Dot::solid(color.mix(0.8), 1.9)), (0.18, Dot::ring(color, 1.7))];
                for (series, (aside, dot)) in series.iter().zip(marks) {
                    let values =
                        series.cells.at(&join(data, model)).map_or(&[][..], |it| &it.1.values);
                    points.extend(values.iter().enumerate().map(|(job, &value)| {
                        let fan = 0.25 * ((job as f64 + 0.5) / values.len() as f64 - 0.5);
                        ((place as f64 + aside + fan, value), dot)
                    }));
                }
            }
            let cell = sheet.title(sheet.cell(index), &axes.describe(data), 0.0)?;
            let y = Scale::around(title, points.iter().map(|((_, y), _)| *y).chain([0.0]));
            Panel::framed(sheet, cell, &x, &y)?.dots(points)?;
        }
        Ok(())
    })?;
    gallery.add(&KIND, "", axes.heading("Steadiness late in the training"), caption, drawing)
}
