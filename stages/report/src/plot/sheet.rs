//! A figure being drawn: a legend above a grid of cells.

use super::{
    Dot, Drawing, Font, GREY, INK, Point, Rect, Scale, Swatch, WIDTH, picture, shade, stroke, units,
};
use anyhow::Result;
use plotters::{
    coord::Shift,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use std::cell::RefCell;

const MARGIN: f64 = 4.0;
const LINE: f64 = 14.0;
/// What the ticks and title at a panel's left mostly take.
const GUTTER: f64 = 33.0;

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

pub struct Sheet<'s> {
    root: DrawingArea<SVGBackend<'s>, Shift>,
    /// SVG elements, which lie below all that plotters draws.
    images: RefCell<String>,
    grid: Grid,
    grid_top: f64,
}

impl<'s> Sheet<'s> {
    /// Gives what `fill` draws in the grid's cells.
    pub fn draw(
        legend: &[(Swatch, String)],
        grid: Grid,
        fill: impl FnOnce(&Sheet) -> Result<()>,
    ) -> Result<Drawing> {
        const SWATCH: f64 = 16.0;
        const NAME: f64 = 220.0;
        let (mut pen, mut places) = ((0.0, 0.0), Vec::new());
        for (_, name) in legend {
            let width = SWATCH + Font::LABEL.width(name).min(NAME) + 10.0;
            if pen.0 + width > WIDTH - 2.0 * MARGIN {
                pen = (0.0, pen.1 + LINE);
            }
            places.push((MARGIN + pen.0, MARGIN + pen.1 + LINE / 2.0));
            pen.0 += width;
        }
        let grid_top = MARGIN + if legend.is_empty() { 0.0 } else { pen.1 + LINE + 2.0 };
        let height = grid_top + grid.cells.div_ceil(grid.columns) as f64 * grid.cell_height;
        let mut svg = String::new();
        let root = SVGBackend::with_string(&mut svg, (units(WIDTH) as u32, units(height) as u32));
        let sheet =
            Sheet { root: root.into_drawing_area(), images: RefCell::default(), grid, grid_top };
        for ((swatch, name), (x, y)) in legend.iter().zip(places) {
            let dash = |from: f64, to: f64, style| sheet.line(&[(x + from, y), (x + to, y)], style);
            match *swatch {
                Swatch::Line(color) => dash(0.0, 12.0, stroke(color, 1.5))?,
                Swatch::Dashed(color) => {
                    dash(1.0, 5.0, stroke(color, 1.0)).and(dash(8.0, 12.0, stroke(color, 1.0)))?
                }
                Swatch::Dot(color) => sheet.dot((x + 9.0, y), Dot::solid(color, 2.6))?,
                Swatch::Ring(color) => sheet.dot((x + 9.0, y), Dot::ring(color, 2.3))?,
            }
            sheet.text(name, Font::LABEL, (x + SWATCH, y), Anchor::After, NAME)?;
        }
        fill(&sheet)?;
        let images = sheet.images.take();
        drop(sheet);
        // Plotters' own outer element gives no physical size.
        let inner =
            svg.split_once('>').and_then(|it| it.1.rsplit_once("</svg>")).unwrap_or_default().0;
        Ok(Drawing { height, elements: images + inner })
    }

    pub(super) fn part(&self, rect: Rect) -> DrawingArea<SVGBackend<'s>, Shift> {
        self.root
            .clone()
            .shrink((units(rect.left), units(rect.top)), (units(rect.width), units(rect.height)))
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
        // XML has no way to write most of these.
        let text =
            text.replace(|it: char| it.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&it), " ");
        let (font, text) = font.fit(&text, room);
        let (along, across, turn) = match anchor {
            Anchor::Centre => (HPos::Center, VPos::Center, FontTransform::None),
            Anchor::Before => (HPos::Right, VPos::Center, FontTransform::None),
            Anchor::After => (HPos::Left, VPos::Center, FontTransform::None),
            Anchor::Below => (HPos::Center, VPos::Top, FontTransform::None),
            Anchor::Upright => (HPos::Center, VPos::Center, FontTransform::Rotate270),
            Anchor::UprightBelow => (HPos::Right, VPos::Center, FontTransform::Rotate270),
        };
        let style = font.style().transform(turn).pos(Pos::new(along, across));
        Ok(self.root.draw_text(&text, &style, (units(at.0), units(at.1)))?)
    }

    pub fn line(&self, points: &[Point], style: ShapeStyle) -> Result<()> {
        let path: Vec<_> = points.iter().map(|&(x, y)| (units(x), units(y))).collect();
        Ok(self.root.draw(&PathElement::new(path, style))?)
    }

    pub fn rectangle(&self, rect: Rect, style: ShapeStyle) -> Result<()> {
        let corners @ [first, (right, bottom)] =
            [(rect.left, rect.top), (rect.right(), rect.bottom())];
        // In SVG, plotters gives a rectangle's outline no width.
        if !style.filled {
            return self.line(
                &[first, (right, rect.top), (right, bottom), (rect.left, bottom), first],
                style,
            );
        }
        Ok(self.root.draw(&Rectangle::new(corners.map(|(x, y)| (units(x), units(y))), style))?)
    }

    /// Fills a rectangle with rows of `columns` values, top first, each shaded by its fraction.
    pub fn image(
        &self,
        rect: Rect,
        columns: usize,
        fractions: impl Iterator<Item = f64>,
    ) -> Result<()> {
        self.colors(
            rect,
            columns,
            &Vec::from_iter(fractions.map(shade).map(|it| [it.0, it.1, it.2])),
        )
    }

    pub(super) fn colors(&self, rect: Rect, columns: usize, colors: &[[u8; 3]]) -> Result<()> {
        *self.images.borrow_mut() += &picture::image(rect, columns, colors)?;
        Ok(())
    }

    /// Shows which values the shades stand for. The ticks take at most `room` at its right.
    pub fn colour_bar(&self, rect: Rect, shades: &Scale, room: f64) -> Result<()> {
        self.image(rect, 1, (0..128).map(|step| 1.0 - (f64::from(step) + 0.5) / 128.0))?;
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
}
