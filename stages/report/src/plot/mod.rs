//! Lays out and draws figures with plotters. It knows no artifact.
//!
//! Lengths are typographic points. Every figure is seven inches wide, the width of a journal page.

mod canvas;
mod font;
mod panel;
mod scale;
mod svg;

pub use font::Font;
pub use panel::{Panel, Point};
pub use plotters::style::{Color, RGBColor};
pub use scale::{Scale, extent};

use anyhow::Result;
use canvas::{Canvas, UNITS};
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use std::{cell::RefCell, rc::Rc};

const WIDTH: f64 = 504.0;
const MARGIN: f64 = 4.0;
const LINE: f64 = 14.0;
/// What the ticks and title at a panel's left mostly take.
const GUTTER: f64 = 33.0;

pub const INK: RGBColor = RGBColor(34, 34, 34);
pub const WHITE: RGBColor = RGBColor(255, 255, 255);
pub const GREY: RGBColor = RGBColor(150, 150, 150);
/// Okabe and Ito's colours, which people with any common colour blindness tell apart, and then
/// Tol's wine and olive.
pub const PALETTE: [RGBColor; 8] = [
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
];

/// The viridis colour at a fraction of its range.
pub fn shade(fraction: f64) -> RGBColor {
    ViridisRGB::get_color(fraction.clamp(0.0, 1.0))
}

fn units(points: f64) -> i32 {
    (points * UNITS).round() as i32
}

pub fn stroke(color: impl Color, width: f64) -> ShapeStyle {
    color.stroke_width(units(width) as u32)
}

#[derive(Clone, Copy)]
pub struct Dot {
    radius: f64,
    style: ShapeStyle,
}

impl Dot {
    pub fn solid(color: impl Color, radius: f64) -> Self {
        Self { radius, style: color.filled() }
    }

    pub fn ring(color: impl Color, radius: f64) -> Self {
        Self { radius, style: stroke(color, 0.35 * radius) }
    }
}

/// What stands before a name in a legend.
#[derive(Clone, Copy)]
pub enum Swatch {
    Line(RGBColor),
    Dot(RGBColor),
    Ring(RGBColor),
}

#[derive(Clone, Copy)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn right(self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(self) -> f64 {
        self.top + self.height
    }

    pub fn centre(self) -> Point {
        (self.left + self.width / 2.0, self.top + self.height / 2.0)
    }

    pub fn inset(self, left: f64, top: f64, right: f64, bottom: f64) -> Self {
        let (width, height) = (self.width - left - right, self.height - top - bottom);
        Self { left: self.left + left, top: self.top + top, width, height }
    }
}

/// Where text stands relative to a point.
#[derive(Clone, Copy)]
pub enum Anchor {
    Centre,
    Before,
    After,
    Below,
    Upright,
    UprightBelow,
}

/// Equal cells, filled row by row.
#[derive(Clone, Copy)]
pub struct Grid {
    cells: usize,
    columns: usize,
    cell_height: f64,
}

impl Grid {
    pub fn new(cells: usize, columns: usize, cell_height: f64) -> Self {
        Self { cells, columns, cell_height }
    }
}

/// A finished figure.
pub struct Picture {
    pub png: Vec<u8>,
    pub svg: String,
    pub width: usize,
    pub height: usize,
    /// Texts that are cut off or overlap.
    pub collisions: Vec<String>,
}

/// A figure being drawn: a heading and a legend above a grid.
pub struct Sheet {
    canvas: Rc<RefCell<Canvas>>,
    root: DrawingArea<Canvas, Shift>,
    grid: Grid,
    grid_top: f64,
}

impl Sheet {
    pub fn new(heading: &str, legend: &[(Swatch, String)], grid: Grid) -> Result<Self> {
        const SWATCH: f64 = 16.0;
        const NAME: f64 = 200.0;
        let room = WIDTH - 2.0 * MARGIN;
        let widths =
            legend.iter().map(|(_, name)| SWATCH + Font::LABEL.width(name).min(NAME) + 10.0);
        // The legend stands at the right of the heading's line if it fits there, else below it.
        let start = room - widths.clone().sum::<f64>();
        let beside = start > Font::HEADING.width(heading) + 12.0;
        let mut pen = if beside { (start, 0.0) } else { (0.0, LINE) };
        let mut places = Vec::new();
        for width in widths {
            if pen.0 + width > room + 0.1 {
                pen = (0.0, pen.1 + LINE);
            }
            places.push((MARGIN + pen.0, MARGIN + pen.1 + LINE / 2.0));
            pen.0 += width;
        }
        let grid_top = MARGIN + pen.1 + LINE + 2.0;
        let height = grid_top + grid.cells.div_ceil(grid.columns) as f64 * grid.cell_height;
        let canvas = Rc::new(RefCell::new(Canvas::new(WIDTH, height)));
        let sheet = Self { root: (&canvas).into(), canvas, grid, grid_top };

        sheet.text(heading, Font::HEADING, (MARGIN, MARGIN + LINE / 2.0), Anchor::After, room)?;
        for ((swatch, name), (x, y)) in legend.iter().zip(places) {
            match *swatch {
                Swatch::Line(color) => sheet.line(&[(x, y), (x + 12.0, y)], stroke(color, 1.5))?,
                Swatch::Dot(color) => sheet.dot((x + 9.0, y), Dot::solid(color, 2.6))?,
                Swatch::Ring(color) => sheet.dot((x + 9.0, y), Dot::ring(color, 2.3))?,
            }
            sheet.text(name, Font::LABEL, (x + SWATCH, y), Anchor::After, NAME)?;
        }
        Ok(sheet)
    }

    pub fn cell(&self, index: usize) -> Rect {
        let Grid { columns, cell_height, .. } = self.grid;
        let width = (WIDTH - 2.0 * MARGIN) / columns as f64;
        let left = MARGIN + (index % columns) as f64 * width;
        let top = self.grid_top + (index / columns) as f64 * cell_height;
        Rect { left, top, width, height: cell_height - 5.0 }
    }

    /// Writes a title at the top of a cell, and gives the rest of the cell. The title stands over
    /// the panel, which leaves `beside` free at its right.
    pub fn title(&self, cell: Rect, title: &str, beside: f64) -> Result<Rect> {
        if title.is_empty() {
            return Ok(cell);
        }
        let over_panel = cell.inset(GUTTER, 0.0, 9.0 + beside, 0.0);
        let span = if Font::TITLE.width(title) < over_panel.width { over_panel } else { cell };
        let at = (span.centre().0, cell.top + 5.0);
        self.text(title, Font::TITLE, at, Anchor::Centre, cell.width - 4.0)?;
        Ok(cell.inset(0.0, 10.0, 0.0, 0.0))
    }

    /// Marks a cell that has nothing to show, with the reason.
    pub fn gap(&self, cell: Rect, reason: &str) -> Result<()> {
        let rect = cell.inset(GUTTER, 3.0, 9.0, 12.0);
        self.rectangle(rect, stroke(GREY, 0.5))?;
        self.text(
            &format!("No result: {reason}"),
            Font::LABEL,
            rect.centre(),
            Anchor::Centre,
            rect.width - 4.0,
        )
    }

    /// Writes text that takes at most `room` along its line.
    pub fn text(&self, text: &str, font: Font, at: Point, anchor: Anchor, room: f64) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let (font, text) = font.fit(text, room);
        let (along, across, turn) = match anchor {
            Anchor::Centre => (HPos::Center, VPos::Center, FontTransform::None),
            Anchor::Before => (HPos::Right, VPos::Center, FontTransform::None),
            Anchor::After => (HPos::Left, VPos::Center, FontTransform::None),
            Anchor::Below => (HPos::Center, VPos::Top, FontTransform::None),
            Anchor::Upright => (HPos::Center, VPos::Center, FontTransform::Rotate270),
            Anchor::UprightBelow => (HPos::Right, VPos::Center, FontTransform::Rotate270),
        };
        let weight = if font.bold { FontStyle::Bold } else { FontStyle::Normal };
        let face = FontDesc::new(FontFamily::Name("DejaVu Sans"), font.size * UNITS, weight);
        let style = face.transform(turn).color(&font.color).pos(Pos::new(along, across));
        Ok(self.root.draw_text(&text, &style, (units(at.0), units(at.1)))?)
    }

    pub fn line(&self, points: &[Point], style: ShapeStyle) -> Result<()> {
        let path: Vec<_> = points.iter().map(|&(x, y)| (units(x), units(y))).collect();
        Ok(self.root.draw(&PathElement::new(path, style))?)
    }

    pub fn rectangle(&self, rect: Rect, style: ShapeStyle) -> Result<()> {
        let corners = [(rect.left, rect.top), (rect.right(), rect.bottom())];
        Ok(self.root.draw(&Rectangle::new(corners.map(|(x, y)| (units(x), units(y))), style))?)
    }

    /// Fills a rectangle with rows of `columns` values, top first, each shaded by its fraction.
    pub fn image(&self, rect: Rect, columns: usize, fractions: impl Iterator<Item = f64>) {
        let colors: Vec<[u8; 3]> = fractions.map(shade).map(|it| [it.0, it.1, it.2]).collect();
        let corners = [(rect.left, rect.top), (rect.right(), rect.bottom())];
        self.canvas.borrow_mut().image(
            corners.map(|(x, y)| (units(x), units(y))),
            columns,
            &colors,
        );
    }

    /// Shows which values the shades stand for. The ticks take at most `room` at its right.
    pub fn colour_bar(&self, rect: Rect, shades: &Scale, room: f64) -> Result<()> {
        self.image(rect, 1, (0..128).map(|step| 1.0 - (f64::from(step) + 0.5) / 128.0));
        self.rectangle(rect, stroke(INK, 0.5))?;
        for (value, text) in shades.ticks(rect.height, false) {
            let y = rect.bottom() - rect.height * shades.fraction(value);
            self.line(&[(rect.right(), y), (rect.right() + 2.0, y)], stroke(INK, 0.5))?;
            self.text(&text, Font::TICK, (rect.right() + 4.0, y), Anchor::After, room)?;
        }
        Ok(())
    }

    fn dot(&self, (x, y): Point, dot: Dot) -> Result<()> {
        Ok(self.root.draw(&Circle::new((units(x), units(y)), units(dot.radius), dot.style))?)
    }

    pub fn finish(self) -> Result<Picture> {
        let canvas = self.canvas.borrow();
        let (width, height) = (canvas.width, canvas.height);
        Ok(Picture {
            png: canvas.png()?,
            svg: canvas.svg(),
            width,
            height,
            collisions: canvas.collisions(),
        })
    }
}
