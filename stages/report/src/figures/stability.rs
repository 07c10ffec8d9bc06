//! The late spread and drift of each critic's Wasserstein estimate, job by job.

use super::{
    Gallery, Kind,
    choice::{MAX_DATA_SETS, model_color},
};
use crate::{
    plot::{Color, Dot, GREY, Grid, Panel, Scale, Sheet, Swatch},
    stability::{self, DRIFT, SPREAD},
    study::{Axes, Labels, join, only},
    summary::{Series, by_input},
    text::critic,
};
use anyhow::Result;

const KIND: Kind = Kind { section: "Training", number: "3", file: "stability" };
const COLUMNS: usize = 4;
const MAX_CRITICS: usize = 6;
const MAX_MODELS: usize = 8;

pub fn draw(gallery: &mut Gallery, axes: &Axes, series: &[Series]) -> Result<()> {
    let inputs = by_input(series.iter().filter(|it| stability::parse(it.name).is_some()));
    let Some(series) = inputs.first() else { return Ok(()) };
    let part = |of_data: bool| {
        let groups = series.iter().flat_map(|it| it.cells.keys());
        axes.distinct(groups.map(|it| only(it, |axis| axes.is_data(axis) == of_data)))
    };
    let (mut data_sets, mut models) = (part(true), part(false));
    let views = series.iter().filter_map(|it| stability::parse(it.name));
    let mut views: Vec<&str> = views.filter(|it| it.1 == SPREAD).map(|it| it.0).collect();
    let mut caption = String::from(
        "A point for each training, and a panel for each critic. Compare models within a panel: \
         critics of different views have different scales.",
    );
    if series.iter().flat_map(|it| it.cells.values()).any(|cell| cell.is_other_method) {
        caption += " So does a critic in a fitted basis, beside one that sees the samples.";
    }
    if data_sets.len() > MAX_DATA_SETS || models.len() > MAX_MODELS || views.len() > MAX_CRITICS {
        caption += " Not all data sets, models and critics fit; the table has the rest.";
    }
    data_sets.truncate(MAX_DATA_SETS);
    models.truncate(MAX_MODELS);
    views.truncate(MAX_CRITICS);

    let panels: Vec<(&str, &Labels)> =
        views.iter().flat_map(|&view| data_sets.iter().map(move |data| (view, data))).collect();
    let columns = COLUMNS.min(if data_sets.len() > 1 { data_sets.len() } else { views.len() });
    let title = axes.heading("Late Wasserstein estimates");
    let legend = [(Swatch::Dot(GREY), "Spread".into()), (Swatch::Ring(GREY), "Drift".into())];
    let sheet = Sheet::new(&title, &legend, Grid::new(panels.len(), columns.max(1), 150.0))?;
    let x = Scale::categories("", models.iter().map(|it| axes.describe(it)).collect());
    for (index, (view, data)) in panels.into_iter().enumerate() {
        let mut points = Vec::new();
        for (measure, aside) in [(SPREAD, -0.18), (DRIFT, 0.18)] {
            let found = series.iter().find(|it| it.name == stability::name(view, measure));
            for (place, model) in models.iter().enumerate() {
                let cell = found.and_then(|it| it.cells.get(&join(data, model)));
                let (values, color) =
                    (cell.map_or(&[][..], |it| &it.values), model_color(axes, model));
                let dot = if measure == SPREAD {
                    Dot::solid(color.mix(0.8), 1.9)
                } else {
                    Dot::ring(color, 1.7)
                };
                points.extend(values.iter().enumerate().map(|(job, &value)| {
                    let fan = 0.25 * ((job as f64 + 0.5) / values.len() as f64 - 0.5);
                    ((place as f64 + aside + fan, value), dot)
                }));
            }
        }
        let cell = sheet.title(sheet.cell(index), &axes.describe(data), 0.0)?;
        let y = Scale::around(&critic(view), points.iter().map(|((_, y), _)| *y).chain([0.0]));
        Panel::framed(&sheet, cell, &x, &y)?.dots(points)?;
    }
    gallery.add(&KIND, "", title, caption, sheet.finish()?)
}
