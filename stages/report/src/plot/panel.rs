//! A pair of scales on a sheet, and the marks drawn against them.

use super::{Anchor, Dot, Font, INK, Rect, Scale, Sheet, WHITE, stroke, units};
use anyhow::Result;
use plotters::{
    coord::{
        ranged1d::{DefaultFormatting, KeyPointHint},
        types::RangedCoordf64,
    },
    element::DashedPathElement,
    prelude::*,
};

const GRID: RGBColor = RGBColor(232, 232, 232);
const TICK: f64 = 2.5;
/// The most room that a category's name gets below its scale, where it stands upright.
const NAME: f64 = 56.0;
/// More points than this are drawn as their density, in squares of this side.
const MOST_DOTS: usize = 600;
const GRAIN: f64 = 1.6;

pub type Point = (f64, f64);

/// A scale's range as plotters takes it, with the places of its ticks.
#[derive(Clone)]
struct Ticked(RangedCoordf64, Vec<f64>);

impl Ticked {
    fn new(scale: &Scale, ticks: &[(f64, String)]) -> Self {
        Self((scale.low..scale.high).into(), ticks.iter().map(|it| it.0).collect())
    }
}

impl Ranged for Ticked {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, limit: (i32, i32)) -> i32 {
        self.0.map(value, limit)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.1.clone() }
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.0.range()
    }
}

pub struct Panel<'a, 's> {
    /// The part that the scales span.
    pub rect: Rect,
    sheet: &'a Sheet<'s>,
    x: &'a Scale,
    y: &'a Scale,
    area: DrawingArea<SVGBackend<'s>, Cartesian2d<Ticked, Ticked>>,
}

fn widest(ticks: &[(f64, String)]) -> f64 {
    ticks.iter().map(|(_, text)| Font::TICK.width(text)).fold(0.0, f64::max)
}

impl<'a, 's> Panel<'a, 's> {
    /// A panel with nothing around it.
    pub fn bare(sheet: &'a Sheet<'s>, rect: Rect, x: &'a Scale, y: &'a Scale) -> Result<Self> {
        let chart = ChartBuilder::on(&sheet.part(rect))
            .build_cartesian_2d(Ticked::new(x, &[]), Ticked::new(y, &[]))?;
        Ok(Self { rect, sheet, x, y, area: chart.plotting_area().clone() })
    }

    /// Indents cells, each with its upright scale, so that their frames start at the same place.
    pub fn aligned<const N: usize>(cells: [(Rect, &Scale); N]) -> [Rect; N] {
        let room = |(cell, y): (Rect, &Scale)| {
            widest(&y.ticks(cell.height - 14.0, false)).clamp(16.0, NAME)
        };
        let most = cells.into_iter().map(room).fold(0.0, f64::max);
        cells.map(|cell| cell.0.inset(most - room(cell), 0.0, 0.0, 0.0))
    }

    /// A panel with a frame, a grid, ticks and the scales' titles, all within `cell`.
    pub fn framed(sheet: &'a Sheet<'s>, cell: Rect, x: &'a Scale, y: &'a Scale) -> Result<Self> {
        Self::with_frame(sheet, cell, x, y, true)
    }

    /// As [`Self::framed`], without the grid, which would lie over an image.
    pub fn for_image(sheet: &'a Sheet<'s>, cell: Rect, x: &'a Scale, y: &'a Scale) -> Result<Self> {
        Self::with_frame(sheet, cell, x, y, false)
    }

    fn with_frame(
        sheet: &'a Sheet<'s>,
        cell: Rect,
        x: &'a Scale,
        y: &'a Scale,
        has_grid: bool,
    ) -> Result<Self> {
        let title_room = |scale: &Scale| if scale.title.is_empty() { 0.0 } else { 12.0 };
        let y_ticks = y.ticks(cell.height - 14.0 - title_room(x), false);
        let y_room = widest(&y_ticks).clamp(16.0, NAME.max(0.42 * cell.width));
        let left = title_room(y) + y_room + 2.0 * TICK;
        let x_ticks = x.ticks(cell.width - left - 9.0, true);
        let right = if x.is_categorical() { 9.0 } else { (widest(&x_ticks) / 2.0).max(9.0) };
        let slot = (cell.width - left - right) / x_ticks.len() as f64 - 3.0;
        let upright =
            x.is_categorical() && widest(&x_ticks) * Font::SMALL.size > slot * Font::TICK.size;
        let x_room = if upright { widest(&x_ticks).min(NAME) } else { Font::TICK.size };
        let below = title_room(x) + x_room + 2.0 * TICK;
        let rect = cell.inset(left, 3.0, right, below);

        let area = sheet.part(rect.inset(-left, 0.0, 0.0, -below));
        let mut builder = ChartBuilder::on(&area);
        builder.y_label_area_size(units(left)).x_label_area_size(units(below));
        let mut chart =
            builder.build_cartesian_2d(Ticked::new(x, &x_ticks), Ticked::new(y, &y_ticks))?;
        // Names are written further down, as plotters neither shortens nor turns them to fit.
        let number = |scale: &Scale, ticks: &[(f64, String)], at: &f64| {
            let tick = ticks.iter().find(|it| it.0 == *at && !scale.is_categorical());
            tick.map(|it| it.1.clone()).unwrap_or_default()
        };
        let (x_text, y_text) =
            (|at: &f64| number(x, &x_ticks, at), |at: &f64| number(y, &y_ticks, at));
        let mut mesh = chart.configure_mesh();
        mesh.x_label_formatter(&x_text).y_label_formatter(&y_text).label_style(Font::TICK.style());
        mesh.axis_style(stroke(INK, 0.6))
            .bold_line_style(stroke(GRID, 0.4))
            .set_all_tick_mark_size(units(TICK));
        if x.is_categorical() || !has_grid {
            mesh.disable_x_mesh();
        }
        if y.is_categorical() || !has_grid {
            mesh.disable_y_mesh();
        }
        mesh.draw()?;
        sheet.rectangle(rect, stroke(INK, 0.6))?;

        for (at, name) in x_ticks.iter().filter(|_| x.is_categorical()) {
            let at = (rect.left + rect.width * x.fraction(*at), rect.bottom() + 2.0 * TICK);
            let (anchor, room) =
                if upright { (Anchor::UprightBelow, NAME) } else { (Anchor::Below, slot) };
            sheet.text(name, Font::TICK, at, anchor, room)?;
        }
        for (at, name) in y_ticks.iter().filter(|_| y.is_categorical()) {
            let at = (rect.left - 2.0 * TICK, rect.bottom() - rect.height * y.fraction(*at));
            sheet.text(name, Font::TICK, at, Anchor::Before, y_room)?;
        }
        let (middle_x, middle_y) = rect.centre();
        let foot = (middle_x, cell.bottom() - Font::LABEL.size - 1.0);
        sheet.text(&x.title, Font::LABEL, foot, Anchor::Below, rect.width)?;
        sheet.text(
            &y.title,
            Font::LABEL,
            (cell.left + 4.0, middle_y),
            Anchor::Upright,
            rect.height,
        )?;
        Ok(Self { rect, sheet, x, y, area: chart.plotting_area().clone() })
    }

    fn place(&self, (x, y): Point) -> Point {
        (self.x.position(x), self.y.position(y))
    }

    /// Joins the points, with a break wherever one is not finite.
    pub fn line(&self, points: &[Point], style: ShapeStyle) -> Result<()> {
        for run in points.split(|point| !is_finite(point)).filter(|run| !run.is_empty()) {
            // Repeating the last point makes a lone one visible.
            let path = run.iter().chain(run.last()).map(|&point| self.place(point));
            self.area.draw(&PathElement::new(Vec::from_iter(path), style))?;
        }
        Ok(())
    }

    pub fn dashed(&self, points: &[Point], style: ShapeStyle) -> Result<()> {
        let path =
            Vec::from_iter(points.iter().filter(|it| is_finite(it)).map(|&it| self.place(it)));
        Ok(self.area.draw(&DashedPathElement::new(path, units(3.0), units(2.5), style))?)
    }

    /// Fills the space between a low and a high value at each place.
    pub fn band(&self, ranges: &[(f64, [f64; 2])], color: impl Color) -> Result<()> {
        for run in ranges.split(|(_, ends)| !ends.iter().all(|it| it.is_finite())) {
            let side = |end: usize| run.iter().map(move |(at, ends)| self.place((*at, ends[end])));
            self.area.draw(&Polygon::new(
                Vec::from_iter(side(0).chain(side(1).rev())),
                color.filled(),
            ))?;
        }
        Ok(())
    }

    pub fn dots(&self, points: impl IntoIterator<Item = (Point, Dot)>) -> Result<()> {
        for (at, dot) in points.into_iter().filter(|(point, _)| is_finite(point)) {
            self.area.draw(&Circle::new(self.place(at), units(dot.radius), dot.style))?;
        }
        Ok(())
    }

    /// Dots or, if they are many, an image in which each tints its square.
    pub fn cloud(&self, points: &[(Point, RGBColor)]) -> Result<()> {
        if points.len() <= MOST_DOTS {
            return self
                .dots(points.iter().map(|&(at, color)| (at, Dot::solid(color.mix(0.6), 1.5))));
        }
        let [columns, rows] =
            [self.rect.width, self.rect.height].map(|it| ((it / GRAIN) as usize).max(1));
        let mut squares = vec![[WHITE.0; 3]; columns * rows];
        for &((x, y), RGBColor(red, green, blue)) in points.iter().filter(|it| is_finite(&it.0)) {
            let index =
                |fraction: f64, count: usize| ((fraction * count as f64) as usize).min(count - 1);
            let at = index(1.0 - self.y.fraction(y), rows) * columns
                + index(self.x.fraction(x), columns);
            squares[at]
                .iter_mut()
                .zip([red, green, blue])
                .for_each(|(old, new)| *old = old.midpoint(new));
        }
        self.sheet.colors(self.rect, columns, &squares)
    }

    /// Fills the rectangle between two opposite corners.
    pub fn fill(&self, from: Point, to: Point, color: impl Color) -> Result<()> {
        Ok(self.area.draw(&Rectangle::new([self.place(from), self.place(to)], color.filled()))?)
    }
}

fn is_finite(point: &Point) -> bool {
    point.0.is_finite() && point.1.is_finite()
}
