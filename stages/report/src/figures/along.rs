//! Metrics along one swept axis.

use super::{
    choice::model_color,
    columns, level_color,
    sweep::{Direction, Facet},
};
use crate::{
    plot::{
        Color, Dot, Drawing, GREY, Grid, Panel, RGBColor, Rect, Scale, Sheet, Swatch, WHITE, stroke,
    },
    results::Cell,
    study::{Axes, Labels, Study, join, numeric, only},
};
use anyhow::Result;
use indexmap::IndexSet;

pub fn about(over: &str) -> String {
    let spread = match over {
        "" => "Each point is one job.".into(),
        _ => format!("Points are means over {over}; bars reach the least and the greatest value."),
    };
    spread + " A solid line without points is a result that does not depend on the swept setting."
}

const MOST_MODELS: usize = 12;

/// What all the panels of a figure share.
struct Frame<'a> {
    axes: &'a Axes,
    models: Vec<Labels>,
    /// The titles of the metrics' levels.
    levels: IndexSet<&'a str>,
    x: Scale,
    /// Each stop of the sweep, after its place on the scale.
    stops: Vec<(f64, &'a Labels)>,
}

pub fn picture(study: &Study, facets: &[Facet], along: &Direction) -> Result<Drawing> {
    let (axes, cells) = (&study.axes, || facets.iter().flat_map(Facet::cells));
    let mut models =
        axes.distinct(cells().map(|(group, _)| only(group, |axis| axes.is_model(axis))));
    study.limit(&mut models, MOST_MODELS, "models in the figure of a sweep");
    let swatch = |model: &Labels| (Swatch::Dot(model_color(axes, model)), axes.describe(model));
    let mut legend: Vec<_> = models.iter().filter(|model| !model.is_empty()).map(swatch).collect();
    let levels =
        IndexSet::from_iter(facets.iter().flat_map(|it| &it.series.levels).map(|it| &*it.title));
    legend.extend(
        levels
            .iter()
            .enumerate()
            .map(|(index, &it)| (Swatch::Dashed(level_color(index)), it.into())),
    );
    if cells().any(|(_, cell)| cell.spread.is_some() && !cell.missing.is_empty()) {
        legend.push((Swatch::Ring(GREY), "Some jobs gave no value".into()));
    }

    let names: Vec<String> = along.stops.iter().map(|stop| along.name(stop)).collect();
    let (x, places) = match names.iter().map(|name| numeric(name)).collect::<Option<Vec<f64>>>() {
        Some(values) => (Scale::adaptive(&along.title(), values.clone()), values),
        None => {
            let places = (0..names.len()).map(|at| at as f64).collect();
            (Scale::categories(&along.title(), names), places)
        }
    };
    let frame =
        Frame { axes, models, levels, x, stops: places.into_iter().zip(&along.stops).collect() };
    let columns = columns(facets.len());
    Sheet::draw(
        &legend,
        Grid::new(facets.len(), columns, [230.0, 180.0, 155.0][columns - 1]),
        |sheet| {
            facets.iter().enumerate().try_for_each(|(index, facet)| {
                frame.panel(
                    sheet,
                    sheet.title(sheet.cell(index), &axes.describe(&facet.labels), 0.0)?,
                    facet,
                )
            })
        },
    )
}

impl Frame<'_> {
    /// Each of the metric's levels, such as its floor, at the stops where it holds.
    fn levels(&self, facet: &Facet) -> Vec<(RGBColor, Vec<(f64, f64)>)> {
        let levels = facet.series.levels.iter().map(|level| {
            let points = self.stops.iter().filter_map(|&(place, stop)| {
                let labels = join(&facet.labels, stop);
                let cells =
                    self.models.iter().filter_map(|it| facet.series.cells.at(&join(&labels, it)));
                Some((place, level.at(&labels, &Vec::from_iter(cells.map(|it| it.1)))?.mean()?))
            });
            let mut points = Vec::from_iter(points);
            if points.len() == self.stops.len() && points.iter().all(|it| it.1 == points[0].1) {
                points = vec![(f64::MIN, points[0].1), (f64::MAX, points[0].1)];
            }
            (level_color(self.levels.get_index_of(&*level.title).unwrap_or(0)), points)
        });
        levels.collect()
    }

    fn panel(&self, sheet: &Sheet, cell: Rect, facet: &Facet) -> Result<()> {
        let (cells, levels) = (&facet.series.cells, self.levels(facet));
        let mut ends =
            Vec::from_iter(facet.cells().filter_map(|it| it.1.spread).flat_map(|it| it.ends()));
        if ends.is_empty() {
            return sheet.gap(cell, &facet.series.title());
        }
        ends.extend(levels.iter().flat_map(|it| &it.1).map(|point| point.1));
        let y = Scale::adaptive(&facet.series.title(), ends);
        let panel = Panel::framed(sheet, cell, &self.x, &y)?;
        for (color, points) in &levels {
            panel.dashed(points, stroke(*color, 0.8))?;
        }
        // Zipped numbers are evenly spaced, but still in an order that a line can follow.
        let ordered =
            self.stops.iter().flat_map(|it| it.1.values()).all(|label| numeric(label).is_some());
        let is_level = |model: &&Labels| cells.at(&join(&facet.labels, model)).is_some();
        let varied: Vec<&Labels> = self.models.iter().filter(|model| !is_level(model)).collect();
        for model in &self.models {
            let (labels, color) = (join(&facet.labels, model), model_color(self.axes, model));
            if let Some((_, Cell { spread: Some(level), .. })) = cells.at(&labels) {
                let [least, most] = level.ends();
                panel.fill((f64::MIN, least), (f64::MAX, most), color.mix(0.15))?;
                panel
                    .line(&[(f64::MIN, level.mean), (f64::MAX, level.mean)], stroke(color, 1.1))?;
                continue;
            }
            // Categories have room to set the models' points apart.
            let rank =
                varied.iter().position(|it| *it == model).filter(|_| self.x.is_categorical());
            let aside =
                rank.map_or(0.0, |rank| 0.12 * (rank as f64 - (varied.len() - 1) as f64 / 2.0));
            let at = |stop| cells.at(&join(&labels, stop)).map(|(_, cell)| cell);
            let points =
                Vec::from_iter(self.stops.iter().map(|&(place, stop)| (place + aside, at(stop))));
            curve(&panel, &points, color, ordered)?;
        }
        Ok(())
    }
}

fn curve(
    panel: &Panel,
    points: &[(f64, Option<&Cell>)],
    color: RGBColor,
    joined: bool,
) -> Result<()> {
    if joined {
        // The line passes over a job that was never asked for, and breaks at one that failed.
        let mean = |cell: &Cell| cell.mean().unwrap_or(f64::NAN);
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
