//! Metrics along one swept axis.

use super::{
    choice::model_color,
    columns,
    sweep::{Direction, Facet},
};
use crate::{
    plot::{
        Color, Dot, GREY, Grid, PALETTE, Panel, Picture, RGBColor, Scale, Sheet, Swatch, WHITE,
        stroke,
    },
    study::{Axes, Labels, join, numeric, only},
    summary::Cell,
};
use anyhow::Result;

pub fn about(over: &str) -> String {
    let spread = match over {
        "" => "Each point is one job.".into(),
        _ => format!("Points are means over {over}; bars reach the least and the greatest value."),
    };
    spread + " A line without points is a result that does not depend on the swept setting."
}

pub fn picture(heading: &str, axes: &Axes, facets: &[Facet], along: &Direction) -> Result<Picture> {
    let groups = facets.iter().flat_map(Facet::groups);
    let mut models = axes.distinct(groups.map(|group| only(group, |axis| axes.is_model(axis))));
    let total = models.len();
    models.truncate(PALETTE.len());
    let swatch = |model: &Labels| (Swatch::Dot(model_color(axes, model)), axes.describe(model));
    let mut legend: Vec<_> = models.iter().filter(|model| !model.is_empty()).map(swatch).collect();
    let mut cells =
        facets.iter().flat_map(|facet| facet.groups().map(|it| &facet.series.cells[it]));
    if cells.any(|cell| cell.spread.is_some() && !cell.missing.is_empty()) {
        legend.push((Swatch::Ring(GREY), "Some jobs gave no value".into()));
    }
    let heading = match total > models.len() {
        true => format!("{heading} (the first {} of {total} models)", models.len()),
        false => heading.into(),
    };

    let names: Vec<String> = along.stops.iter().map(|stop| along.name(stop)).collect();
    let (x, places) = match names.iter().map(|name| numeric(name)).collect::<Option<Vec<f64>>>() {
        Some(values) => (Scale::adaptive(&along.title(), values.clone()), values),
        None => {
            let places = (0..names.len()).map(|at| at as f64).collect();
            (Scale::categories(&along.title(), names), places)
        }
    };
    // Zipped numbers are evenly spaced, but still in an order that a line can follow.
    let ordered = along.stops.iter().flat_map(Labels::values).all(|label| numeric(label).is_some());
    let columns = columns(facets.len());
    let grid = Grid::new(facets.len(), columns, [230.0, 180.0, 155.0][columns - 1]);
    let sheet = Sheet::new(&heading, &legend, grid)?;
    for (index, facet) in facets.iter().enumerate() {
        let cell = sheet.title(sheet.cell(index), &axes.describe(&facet.labels), 0.0)?;
        let spreads = facet.groups().filter_map(|group| facet.series.cells[group].spread);
        let ends: Vec<f64> = spreads.flat_map(|spread| spread.ends()).collect();
        if ends.is_empty() {
            sheet.gap(cell, &facet.series.title())?;
            continue;
        }
        let y = Scale::adaptive(&facet.series.title(), ends);
        let mut panel = Panel::framed(&sheet, cell, &x, &y)?;
        let is_level = |model: &&Labels| facet.series.at(&join(&facet.labels, model)).is_some();
        let varied: Vec<&Labels> = models.iter().filter(|model| !is_level(model)).collect();
        for model in &models {
            let labels = join(&facet.labels, model);
            let color = model_color(axes, model);
            if let Some((_, Cell { spread: Some(level), .. })) = facet.series.at(&labels) {
                let [least, most] = level.ends();
                panel.fill((f64::MIN, least), (f64::MAX, most), color.mix(0.15))?;
                let ends = [(f64::MIN, level.mean), (f64::MAX, level.mean)];
                panel.line(&ends, stroke(color, 1.1))?;
                continue;
            }
            // Categories have room to set the models' points apart.
            let rank = varied.iter().position(|it| *it == model).filter(|_| x.is_categorical());
            let aside =
                rank.map_or(0.0, |rank| 0.12 * (rank as f64 - (varied.len() - 1) as f64 / 2.0));
            let at = |stop| facet.series.at(&join(&labels, stop)).map(|(_, cell)| cell);
            let points =
                places.iter().zip(&along.stops).map(|(place, stop)| (place + aside, at(stop)));
            curve(&mut panel, &points.collect::<Vec<_>>(), color, ordered)?;
        }
    }
    sheet.finish()
}

fn curve(
    panel: &mut Panel,
    points: &[(f64, Option<&Cell>)],
    color: RGBColor,
    joined: bool,
) -> Result<()> {
    if joined {
        // The line passes over a job that was never asked for, and breaks at one that failed.
        let mean = |cell: &Cell| cell.spread.map_or(f64::NAN, |spread| spread.mean);
        let means: Vec<_> = points.iter().filter_map(|&(x, cell)| Some((x, mean(cell?)))).collect();
        panel.line(&means, stroke(color, 1.1))?;
    }
    for (x, cell, spread) in points.iter().filter_map(|&(x, it)| Some((x, it?, it?.spread?))) {
        panel.line(&spread.ends().map(|end| (x, end)), stroke(color, 0.8))?;
        let at = (x, spread.mean);
        panel.dots([(at, Dot::solid(color, 2.6))])?;
        if !cell.missing.is_empty() {
            panel.dots([(at, Dot::solid(WHITE, 1.7))])?;
        }
    }
    Ok(())
}
