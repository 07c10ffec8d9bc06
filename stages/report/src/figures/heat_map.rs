//! Metrics over two swept axes.

use super::sweep::{Direction, Facet};
use crate::{
    plot::{
        Anchor, Color, Drawing, Font, Grid, INK, Panel, RGBColor, Rect, Scale, Sheet, WHITE, shade,
        stroke,
    },
    results::{Cell, Series},
    study::{Axes, Labels, join, only},
    text::phrase,
};
use anyhow::Result;

const EMPTY: RGBColor = RGBColor(240, 240, 240);
/// Beside the map, for the colour bar and its ticks.
const BAR: f64 = 50.0;

pub fn about(over: &str) -> String {
    let spread = match over {
        "" => "Each cell is one job.".into(),
        _ => format!(
            "Cells are means over {over}, with the distance to the greatest and the least value \
             where there is room; * marks a mean that lacks some jobs."
        ),
    };
    spread + " A grey cell has no value. Each panel has its own range of colours."
}

/// The stops of a direction or, if the panel's results do not depend on it, one for them all.
fn stops(facet: &Facet, direction: &Direction) -> (Scale, Vec<Labels>) {
    let varies =
        facet.cells().any(|(group, _)| !only(group, |axis| direction.has(axis)).is_empty());
    let (names, stops) = match varies {
        true => direction.stops.iter().map(|stop| (direction.name(stop), stop.clone())).unzip(),
        false => (vec!["any".into()], vec![Labels::new()]),
    };
    (Scale::categories(&direction.title(), names), stops)
}

pub fn picture(
    axes: &Axes,
    facets: &[Facet],
    across: &Direction,
    up: &Direction,
) -> Result<Drawing> {
    let columns = facets.len().min(2);
    Sheet::draw(&[], Grid::new(facets.len(), columns, [270.0, 190.0][columns - 1]), |sheet| {
        for (index, facet) in facets.iter().enumerate() {
            let title = phrase([facet.series.title().as_str(), &axes.describe(&facet.labels)]);
            let cell = sheet.title(sheet.cell(index), &title, BAR)?;
            let means = facet.cells().filter_map(|it| it.1.mean());
            let shades = Scale::tight("", means);
            let ((x, across), (y, up)) = (stops(facet, across), stops(facet, up));
            let map = Panel::for_image(sheet, cell.inset(0.0, 0.0, BAR, 0.0), &x, &y)?.rect;
            let (width, height) = (map.width / across.len() as f64, map.height / up.len() as f64);
            for (row, above) in up.iter().enumerate() {
                let labels = join(&facet.labels, above);
                for (column, beside) in across.iter().enumerate() {
                    let (left, top) = (
                        map.left + column as f64 * width,
                        map.bottom() - (row + 1) as f64 * height,
                    );
                    let found = facet.series.cells.at(&join(&labels, beside)).map(|(_, cell)| cell);
                    tile(sheet, Rect { left, top, width, height }, found, &shades, facet.series)?;
                }
            }
            sheet.rectangle(map, stroke(INK, 0.6))?;
            sheet.colour_bar(
                Rect { left: map.right() + 7.0, width: 7.0, ..map },
                &shades,
                BAR - 11.0,
            )?;
        }
        Ok(())
    })
}

fn tile(
    sheet: &Sheet,
    rect: Rect,
    cell: Option<&Cell>,
    shades: &Scale,
    series: &Series,
) -> Result<()> {
    let spread = cell.and_then(|cell| cell.spread);
    let fraction = spread.map(|spread| shades.fraction(spread.mean));
    sheet.rectangle(rect, fraction.map_or(EMPTY, shade).filled())?;
    let Some(cell) = cell else { return Ok(()) };
    let mut lines = match spread {
        Some(spread) => series.texts(spread).to_vec(),
        None => cell.missing.iter().take(1).map(|status| status.to_string()).collect(),
    };
    if spread.is_some() && !cell.missing.is_empty() {
        lines[0].push('*');
    }
    let fits = |lines: &[String]| {
        let narrow = lines.iter().all(|line| Font::SMALL.width(line) <= rect.width - 2.0);
        narrow && 7.5 * lines.len() as f64 <= rect.height
    };
    if cell.values.len() < 2 || !fits(&lines) {
        lines.truncate(1);
    }
    let ink = if fraction.is_some_and(|fraction| fraction < 0.55) { WHITE } else { INK };
    for (index, line) in lines.iter().enumerate().filter(|_| fits(&lines)) {
        let (x, y) = rect.centre();
        let at = (x, y + 7.2 * (index as f64 - (lines.len() - 1) as f64 / 2.0));
        let font = if index == 0 { Font::TICK } else { Font::SMALL };
        sheet.text(line, font.in_color(ink), at, Anchor::Centre, rect.width - 2.0)?;
    }
    Ok(())
}
