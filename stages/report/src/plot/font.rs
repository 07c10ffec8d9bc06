//! The embedded typeface, and fitting text to the room that it has.

use super::{INK, RGBColor, UNITS};
use ab_glyph::{Font as _, FontRef};
use plotters::style::{FontDesc, FontFamily, FontStyle, TextStyle};
use std::sync::LazyLock;

pub const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// Plotters writes a font's size over this into an SVG file.
const PLOTTERS_EM: f64 = 1.24;

/// Regular, then bold.
pub fn files() -> [&'static [u8]; 2] {
    [dejavu::sans::regular(), dejavu::sans::bold()]
}

static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    files().map(|it| FontRef::try_from_slice(it).expect("the embedded font is valid"))
});

/// Lengths are in the unit of `size`, which is the em.
#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub bold: bool,
    pub color: RGBColor,
}

impl Font {
    pub const TITLE: Self = Self { size: 8.5, bold: false, color: INK };
    pub const LABEL: Self = Self { size: 8.0, bold: false, color: INK };
    pub const TICK: Self = Self { size: 7.0, bold: false, color: INK };
    pub const SMALL: Self = Self { size: 6.0, bold: false, color: INK };

    pub fn in_color(self, color: RGBColor) -> Self {
        Self { color, ..self }
    }

    pub(super) fn style(self) -> TextStyle<'static> {
        let weight = if self.bold { FontStyle::Bold } else { FontStyle::Normal };
        FontDesc::new(FontFamily::Name(FAMILY), self.size * UNITS * PLOTTERS_EM, weight)
            .color(&self.color)
    }

    pub fn width(self, text: &str) -> f64 {
        let face = &FACES[usize::from(self.bold)];
        let advances = text.chars().map(|letter| face.h_advance_unscaled(face.glyph_id(letter)));
        self.size
            * f64::from(advances.sum::<f32>() / face.units_per_em().expect("the font has an em"))
    }

    /// Makes text fit: first in smaller type, then without its middle, since labels that differ
    /// mostly do so at one end.
    pub fn fit(self, text: &str, room: f64) -> (Self, String) {
        let size = (self.size * room / self.width(text)).min(self.size).max(Self::SMALL.size);
        let font = Self { size, ..self };
        if font.width(text) <= room + 0.01 {
            return (font, text.to_owned());
        }
        let letters: Vec<char> = text.chars().collect();
        let ends = |kept: usize| -> String {
            letters[..kept].iter().chain(&['…']).chain(&letters[letters.len() - kept..]).collect()
        };
        let fitting = (1..letters.len() / 2).map(ends).take_while(|it| font.width(it) <= room);
        (font, fitting.last().unwrap_or_else(|| "…".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_shrinks_and_then_loses_its_middle() {
        let text = "architecture = paper-literal";
        let width = Font::LABEL.width(text);
        assert_eq!(Font::LABEL.fit(text, width + 1.0).0.size, Font::LABEL.size);
        assert_eq!(Font::LABEL.fit(text, 0.8 * width).1, text);
        let (font, short) = Font::LABEL.fit(text, 0.5 * width);
        assert!(short.starts_with("archi") && short.ends_with("eral") && short.contains('…'));
        assert!(font.width(&short) <= 0.5 * width);
    }
}
