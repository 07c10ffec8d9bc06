//! A drawing as files: its SVG, the PNG that resvg makes of that, and a PDF.

use super::{UNITS, WIDTH, font, pdf::pdf};
use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{PreEscaped, html};
use resvg::{
    tiny_skia::{Pixmap, Transform},
    usvg::{self, Group, Node, Tree, fontdb::Database},
};
use std::sync::{Arc, LazyLock};

const DOTS_PER_INCH: f64 = 300.0;
/// The height of the line for a stamp.
const STAMP: f64 = 14.0;

/// Only the embedded font, so that every machine draws the same.
static FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    font::files().into_iter().for_each(|bytes| fonts.load_font_data(bytes.into()));
    Arc::new(fonts)
});

/// A figure as SVG elements, in plotters' units.
pub struct Drawing {
    pub(super) height: f64,
    pub(super) elements: String,
}

pub struct Picture {
    pub png: Vec<u8>,
    pub svg: String,
    pub pdf: Vec<u8>,
    /// In pixels.
    pub size: (u32, u32),
    /// Texts that are cut off or overlap.
    pub collisions: Vec<String>,
}

impl Drawing {
    /// The `stamp` is written above it.
    pub fn render(&self, stamp: Option<&str>) -> Result<Picture> {
        let svg = self.document(stamp);
        let options =
            usvg::Options { fontdb: FONTS.clone(), dpi: 72.0, ..usvg::Options::default() };
        let tree = Tree::from_str(&svg, &options)?;
        let zoom = DOTS_PER_INCH as f32 / 72.0;
        let size = tree.size().to_int_size().scale_by(zoom).context("the figure is empty")?;
        let mut pixels =
            Pixmap::new(size.width(), size.height()).context("the figure is too large")?;
        pixels.fill(resvg::tiny_skia::Color::WHITE);
        resvg::render(&tree, Transform::from_scale(zoom, zoom), &mut pixels.as_mut());
        let rgb = Vec::from_iter(pixels.data().as_chunks().0.iter().map(|&[r, g, b, _]| [r, g, b]));
        Ok(Picture {
            png: png(&rgb, size.width() as usize)?,
            pdf: pdf(&tree)?,
            size: size.dimensions(),
            collisions: collisions(&tree),
            svg,
        })
    }

    fn document(&self, stamp: Option<&str>) -> String {
        let above = if stamp.is_some() { STAMP } else { 0.0 };
        let (top, width, height) = (-above * UNITS, WIDTH * UNITS, (self.height + above).ceil());
        let document = html! {
            svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"
                width={ (WIDTH) "pt" } height={ (height) "pt" } viewBox={ "0 " (top) " " (width) " " (height * UNITS) }
                stroke-linecap="round" stroke-linejoin="round" {
                rect y=(top) width=(width) height=(height * UNITS) fill="#fff" {}
                @if let Some(stamp) = stamp {
                    text x=(width / 2.0) y=(-3.0 * UNITS) text-anchor="middle" fill="#a33c00"
                        font-family=(font::FAMILY) font-weight="bold" font-size=(9.0 * UNITS) { (stamp) }
                }
                (PreEscaped(&self.elements))
            }
        };
        document.into_string()
    }
}

/// Rows of `width` colours, top first.
fn png(colors: &[[u8; 3]], width: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (colors.len() / width) as u32);
    let (per_metre, unit) = ((DOTS_PER_INCH / 0.0254).round() as u32, png::Unit::Meter);
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit }));
    encoder.set_color(png::ColorType::Rgb);
    // Flat colours on white compress best as they are.
    encoder.set_filter(png::Filter::NoFilter);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(colors.as_flattened())?;
    writer.finish()?;
    Ok(bytes)
}

/// An SVG element that stretches rows of colours over a rectangle. Plotters cannot scale an image.
pub(super) fn image(rect: super::Rect, columns: usize, colors: &[[u8; 3]]) -> Result<String> {
    let [x, y, width, height] = [rect.left, rect.top, rect.width, rect.height].map(super::units);
    let element = html! {
        image x=(x) y=(y) width=(width) height=(height) preserveAspectRatio="none"
            image-rendering="optimizeSpeed" style="image-rendering: pixelated"
            xlink:href={ "data:image/png;base64," (STANDARD.encode(png(colors, columns)?)) } {}
    };
    Ok(element.into_string())
}

/// Each text, with the box around its letters.
fn texts(group: &Group, found: &mut Vec<(String, usvg::Rect)>) {
    for node in group.children() {
        match node {
            Node::Group(group) => texts(group, found),
            Node::Text(text) => {
                let words = text.chunks().iter().map(|chunk| chunk.text()).collect();
                let ink = text.flattened().bounding_box().transform(text.abs_transform());
                found.extend(ink.map(|ink| (words, ink)));
            }
            _ => {}
        }
    }
}

fn collisions(tree: &Tree) -> Vec<String> {
    let (mut all, mut found, size) = (Vec::new(), Vec::new(), tree.size());
    texts(tree.root(), &mut all);
    for (index, (text, ink)) in all.iter().enumerate() {
        if ink.left().min(ink.top()) < 0.0
            || ink.right() > size.width()
            || ink.bottom() > size.height()
        {
            found.push(format!("`{text}` is cut off"));
        }
        let overlapping = all[..index].iter().filter(|(_, other)| other.intersect(ink).is_some());
        found.extend(overlapping.map(|(other, _)| format!("`{text}` overlaps `{other}`")));
    }
    found
}

#[cfg(test)]
mod tests {
    use crate::plot::{Anchor, Font, Grid, Sheet};

    #[test]
    fn text_that_collides_or_is_cut_off_is_found() {
        let texts = [
            ("one", (5.0, 10.0)),
            ("two", (10.0, 12.0)),
            ("far", (60.0, 10.0)),
            ("three", (495.0, 30.0)),
        ];
        let drawing = Sheet::draw(&[], Grid::new(1, 1, 50.0), |sheet| {
            texts.iter().try_for_each(|it| sheet.text(it.0, Font::LABEL, it.1, Anchor::After, 99.0))
        });
        let drawing = drawing.unwrap();
        let picture = drawing.render(Some("A stamp")).unwrap();
        assert!((0..8).all(|_| drawing.render(Some("A stamp")).unwrap().pdf == picture.pdf));
        assert_eq!(picture.collisions, ["`two` overlaps `one`", "`three` is cut off"]);
        assert!(picture.size.0 == 2100 && picture.pdf.starts_with(b"%PDF"));
    }
}
