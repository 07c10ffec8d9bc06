//! Colours, strokes and dots.

use super::units;
use plotters::style::{Color, RGBColor, ShapeStyle, colors::colormaps::ViridisRGB};

pub const INK: RGBColor = RGBColor(34, 34, 34);
pub const WHITE: RGBColor = RGBColor(255, 255, 255);
pub const GREY: RGBColor = RGBColor(150, 150, 150);
/// Okabe and Ito's colours, which people with any common colour blindness tell apart, and then
/// some of Tol's.
const PALETTE: [RGBColor; 12] = [
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(136, 34, 85),
    RGBColor(153, 153, 51),
    RGBColor(51, 34, 136),
    RGBColor(68, 170, 153),
    RGBColor(170, 68, 153),
    RGBColor(102, 17, 0),
];

pub fn palette(index: usize) -> RGBColor {
    PALETTE[index % PALETTE.len()]
}

/// One of `count` shades of a colour, from dark to light. The only one is the colour itself.
pub fn tint(RGBColor(red, green, blue): RGBColor, index: usize, count: usize) -> RGBColor {
    let share = (index as f64 - (count - 1) as f64 / 2.0) / count as f64 * 1.3;
    let end = if share > 0.0 { 255.0 } else { 0.0 };
    let mix = |part: u8| (f64::from(part) + (end - f64::from(part)) * share.abs()) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

/// The viridis colour at a fraction of its range.
pub fn shade(fraction: f64) -> RGBColor {
    ViridisRGB::get_color(fraction.clamp(0.0, 1.0))
}

pub fn stroke(color: impl Color, width: f64) -> ShapeStyle {
    color.stroke_width(units(width) as u32)
}

#[derive(Clone, Copy)]
pub struct Dot {
    pub(super) radius: f64,
    pub(super) style: ShapeStyle,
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
    Dashed(RGBColor),
    Dot(RGBColor),
    Ring(RGBColor),
}
