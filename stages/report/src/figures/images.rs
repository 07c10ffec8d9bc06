//! Two-dimensional signals, in place of waveforms.

use crate::plot::{Panel, Rect, Scale, Sheet, shade};
use anyhow::Result;
use pipe_api::signals::Signals;

/// A larger image is thinned to this many values a side.
const MAX_SIDE: usize = 128;

/// Images side by side, each shaded from its least to its greatest value.
pub fn draw(sheet: &Sheet, cell: Rect, signals: &Signals) -> Result<()> {
    let (height, width) = (signals.shape[0], signals.shape[1]);
    let x = Scale::tight("", [0.0, width as f64]);
    let y = Scale::tight("", [-(height as f64), 0.0]);
    let cell = cell.inset(14.0, 3.0, 2.0, 0.0);
    let side = (cell.width / signals.count() as f64).min(cell.height);
    let (rows, columns) = (height.div_ceil(MAX_SIDE), width.div_ceil(MAX_SIDE));
    for (index, image) in signals.rows().enumerate() {
        let left = cell.centre().0 + (index as f64 - signals.count() as f64 / 2.0) * side;
        let rect = Rect { left, top: cell.top, width: side - 3.0, height: side - 3.0 };
        let mut panel = Panel::bare(sheet, rect, &x, &y)?;
        let shades = Scale::tight("", image.iter().map(|&value| value.into()));
        for row in (0..height).step_by(rows) {
            for column in (0..width).step_by(columns) {
                let value = f64::from(image[row * width + column]);
                let (from, to) = (
                    (column as f64, -(row as f64)),
                    ((column + columns) as f64, -((row + rows) as f64)),
                );
                panel.fill(from, to, shade(shades.fraction(value)))?;
            }
        }
    }
    Ok(())
}
