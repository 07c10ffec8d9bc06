//! Lays out figures and draws them with plotters. It knows no artifact.
//!
//! Lengths are typographic points. Every figure is seven inches wide, the width of a journal page.

mod font;
mod panel;
mod pdf;
mod picture;
mod scale;
mod sheet;
mod style;

pub use font::Font;
pub use panel::{Panel, Point};
pub use picture::{Drawing, Picture};
pub use plotters::style::{Color, RGBColor};
pub use scale::Scale;
pub use sheet::{Anchor, Grid, Sheet};
pub use style::{Dot, GREY, INK, Swatch, WHITE, palette, shade, stroke, tint};

pub const WIDTH: f64 = 504.0;
/// Plotters' coordinates are whole numbers, so there are this many to a point.
const UNITS: f64 = 16.0;

fn units(points: f64) -> i32 {
    (points * UNITS).round() as i32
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
