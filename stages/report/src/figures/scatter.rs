//! Clouds of points with a histogram along each side.

use crate::plot::{
    Color, Dot, Grid, INK, Panel, Point, RGBColor, Rect, Scale, Sheet, Swatch, stroke,
};
use anyhow::Result;
use pipe_format_table::Table;

/// The part of a cell's width that a histogram takes.
const SIDE: f64 = 0.13;
const BINS: usize = 30;
/// The most points drawn of one cloud. Its histograms count them all.
const MAX_POINTS: usize = 2000;

pub struct Cloud<'a> {
    pub points: &'a [Point],
    pub color: RGBColor,
    /// Rings tell a cloud from the others without colour.
    pub rings: bool,
}

pub fn points(table: &Table, x: &str, y: &str) -> Result<Vec<Point>> {
    Ok(table.column(x)?.iter().copied().zip(table.column(y)?.iter().copied()).collect())
}

/// Cells for panels that are about square.
pub fn grid(cells: usize) -> Grid {
    let columns = super::columns(cells).max(2);
    Grid::new(cells, columns, 496.0 / columns as f64)
}

/// A cell of that grid, below its title.
pub fn cell(sheet: &Sheet, index: usize, title: &str) -> Result<Rect> {
    let cell = sheet.cell(index);
    sheet.title(cell, title, SIDE * cell.width)
}

/// A legend's entries for generated signals: one for each colour, named by its model.
pub fn generated<T>(slots: &[super::Slot<T>], what: &str) -> Vec<(Swatch, String)> {
    let models = slots.chunk_by(|a, b| a.color == b.color);
    let entry = |slots: &[super::Slot<T>]| {
        let model = slots[0].title.split(", ").take_while(|part| !part.contains(" = "));
        (Swatch::Dot(slots[0].color), super::phrase([what].into_iter().chain(model)))
    };
    models.map(entry).collect()
}

/// The outline of a histogram whose bins sum to 1.
fn histogram(values: impl Iterator<Item = f64>, scale: &Scale) -> Vec<Point> {
    let width = (scale.high - scale.low) / BINS as f64;
    let mut counts = [0.0; BINS];
    for value in values.filter(|value| value.is_finite()) {
        counts[(((value - scale.low) / width) as usize).min(BINS - 1)] += 1.0;
    }
    let total = counts.iter().sum::<f64>().max(1.0);
    let edge = |bin: usize| scale.low + bin as f64 * width;
    (0..BINS).flat_map(|bin| [bin, bin + 1].map(|at| (edge(at), counts[bin] / total))).collect()
}

pub fn draw(sheet: &Sheet, cell: Rect, x: &Scale, y: &Scale, clouds: &[Cloud]) -> Result<()> {
    let side = SIDE * cell.width;
    let panel = Panel::framed(sheet, cell.inset(0.0, side, side, 0.0), x, y)?;
    let radius = 0.0058 * cell.width;
    // The last two clouds, which are to be compared, take turns so that neither hides the other.
    let (background, compared) = clouds.split_at(clouds.len().saturating_sub(2));
    for layer in [background, compared] {
        let turns = (0..MAX_POINTS).flat_map(|at| layer.iter().map(move |cloud| (at, cloud)));
        panel.dots(turns.filter_map(|(at, cloud)| {
            let dot = match cloud.rings {
                true => Dot::ring(cloud.color.mix(0.6), 0.9 * radius),
                false => Dot::solid(cloud.color.mix(0.6), radius),
            };
            Some((*cloud.points.get(at * cloud.points.len().div_ceil(MAX_POINTS))?, dot))
        }))?;
    }

    let inner = panel.rect;
    let above = Rect { top: inner.top - side, height: side - 3.0, ..inner };
    let beside = Rect { left: inner.right() + 3.0, width: side - 3.0, ..inner };
    for (rect, scale, turned) in [(above, x, false), (beside, y, true)] {
        let turn = |(a, b): Point| if turned { (b, a) } else { (a, b) };
        let outline = |cloud: &Cloud| histogram(cloud.points.iter().map(|&it| turn(it).0), scale);
        let outlines: Vec<Vec<Point>> = clouds.iter().map(outline).collect();
        let shares = Scale::tight("", outlines.iter().flatten().map(|it| it.1).chain([0.0, 1e-9]));
        let (x, y) = if turned { (&shares, scale) } else { (scale, &shares) };
        let margin = Panel::bare(sheet, rect, x, y)?;
        for (cloud, outline) in clouds.iter().zip(&outlines).filter(|(cloud, _)| !cloud.rings) {
            for bin in outline.chunks(2) {
                margin.fill(turn(bin[0]), turn((bin[1].0, 0.0)), cloud.color.mix(0.2))?;
            }
        }
        for (cloud, outline) in clouds.iter().zip(outlines) {
            margin.line(
                &outline.into_iter().map(turn).collect::<Vec<_>>(),
                stroke(cloud.color, 0.8),
            )?;
        }
        margin.line(&[turn((scale.low, 0.0)), turn((scale.high, 0.0))], stroke(INK, 0.5))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_holds_each_finite_values_share() {
        let values = [0.0, 0.5, 0.7, 30.0, f64::NAN];
        let outline = histogram(values.into_iter(), &Scale::tight("", values));
        assert_eq!(outline[..3], [(0.0, 0.75), (1.0, 0.75), (1.0, 0.0)]);
        assert_eq!(outline.last(), Some(&(30.0, 0.25)));
    }
}
