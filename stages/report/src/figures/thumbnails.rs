//! Many small pictures of series or images without axes, on scales that they share.

use super::{
    images,
    sample::peak,
    waveforms::{loud, trace},
};
use crate::{
    number,
    plot::{Color, GREY, Panel, RGBColor, Rect, Scale, Sheet, stroke},
};
use anyhow::Result;
use pipe_format_signals::Signals;
use std::ops::Range;

/// The height of a series' picture, in points.
const SERIES_HEIGHT: f64 = 44.0;
/// The most that an image takes on a side.
const IMAGE_SIDE: f64 = 60.0;
/// Between two pictures.
const GAP: f64 = 2.0;

pub struct Thumbnails {
    /// The samples of a series that are drawn.
    window: Range<usize>,
    values: Scale,
    are_images: bool,
}

impl Thumbnails {
    /// The scales that suit all these sets.
    pub fn of<'a>(sets: impl Iterator<Item = &'a Signals> + Clone) -> Self {
        let are_images = sets.clone().any(|set| set.shape.len() == 2);
        let signals = Vec::from_iter(sets.flat_map(Signals::rows).filter(|it| !it.is_empty()));
        let windows = signals.iter().map(|it| loud(&[it], 0.1 * it[peak(it)].abs()));
        let window = windows.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let values = signals.iter().flat_map(|it| *it).map(|&value| f64::from(value));
        let values = if are_images { Scale::tight("", values) } else { Scale::around("", values) };
        Self { window: window.unwrap_or_default(), values, are_images }
    }

    /// That of a row whose pictures follow each other at this distance.
    pub fn row_height(&self, pitch: f64) -> f64 {
        if self.are_images { pitch.min(IMAGE_SIDE) } else { SERIES_HEIGHT }
    }

    /// A sentence on the scales, which stands in for axes.
    pub fn about(&self, rate: Option<f64>) -> String {
        let [low, high] = [self.values.low, self.values.high].map(|it| number::significant(it, 2));
        let Range { start, end } = self.window;
        let span = match rate {
            _ if self.are_images => return format!("All are shaded from {low} to {high}."),
            Some(rate) => {
                let [start, end] = [start, end].map(|it| number::significant(it as f64 / rate, 3));
                format!("{start} to {end} s")
            }
            None => format!("samples {start} to {end}"),
        };
        format!("Every panel spans {span}, and amplitudes from {low} to {high}.")
    }

    /// Draws one signal of a set, and leaves a gap at its right and below.
    pub fn draw(
        &self,
        sheet: &Sheet,
        cell: Rect,
        (set, row): (&Signals, usize),
        color: RGBColor,
    ) -> Result<()> {
        let (rect, signal) = (cell.inset(0.0, 0.0, GAP, GAP), set.row(row));
        if let [_, width] = set.shape[..] {
            let side = rect.width.min(rect.height);
            let left = rect.centre().0 - side / 2.0;
            let square = Rect { left, width: side, height: side, ..rect };
            return images::shade(sheet, square, signal, width, &self.values);
        }
        let time = Scale::tight("", [self.window.start, self.window.end].map(|it| it as f64));
        sheet.rectangle(rect, stroke(GREY.mix(0.6), 0.4))?;
        let panel = Panel::bare(sheet, rect, &time, &self.values)?;
        panel.line(&trace(signal, self.window.clone(), 0, 1.0), stroke(color, 0.5))
    }
}
