//! A pulsar candidate's plots: the pulse's phase across, and time or frequency down.

use crate::taps::{Tap, weighted_sum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The side of the pulsar paper's images.
pub const SIDE: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Plot {
    /// A row for each stretch of the observation.
    #[default]
    SubIntegrations,
    /// A row for each band of frequencies.
    SubBands,
}

/// Resizes rows of `width` values to a square, bilinearly. An axis that shrinks is averaged, so that
/// no narrow pulse is missed, as in Pillow.
pub fn resize(image: &[f64], width: usize, side: usize) -> Vec<f64> {
    let height = image.len() / width;
    let columns = resize_height(&transpose(image, width), height, side);
    resize_height(&transpose(&columns, height), side, side)
}

/// The columns of an image whose rows have `width` values.
fn transpose(image: &[f64], width: usize) -> Vec<f64> {
    let mut columns = Vec::with_capacity(image.len());
    for column in 0..width {
        columns.extend(image.chunks_exact(width).map(|row| row[column]));
    }
    columns
}

/// Makes `new_height` rows, each a weighted mean of the old rows near it.
fn resize_height(image: &[f64], width: usize, new_height: usize) -> Vec<f64> {
    let height = image.len() / width;
    let scale = height as f64 / new_height as f64;
    let reach = scale.max(1.0);
    let (mut resized, mut taps) = (vec![0.0; new_height * width], Vec::new());
    for (at, row) in resized.chunks_mut(width).enumerate() {
        let centre = (at as f64 + 0.5) * scale - 0.5;
        let near = (centre - reach).ceil() as usize..((centre + reach) as usize + 1).min(height);
        let weight = |old: usize| 1.0 - (old as f64 - centre).abs() / reach;
        taps.clear();
        taps.extend(near.map(|old| Tap { offset: old * width, weight: weight(old) }));
        let total: f64 = taps.iter().map(|tap| tap.weight).sum();
        taps.iter_mut().for_each(|tap| tap.weight /= total);
        weighted_sum(row, &taps, image);
    }
    resized
}
