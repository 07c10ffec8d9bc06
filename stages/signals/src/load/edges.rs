//! Refuses a matrix, be it text or an array, whose outer rows or columns may not be samples.

use super::{Load, times::GPS};
use crate::input::text::is_even;
use anyhow::{Result, ensure};

/// Fewer numbers than this may show any pattern by chance.
const ENOUGH: usize = 4;

/// Whether values look like times. In float32, GPS times move in steps of 128 s, or not at all.
pub fn is_clock(values: &[f64]) -> bool {
    values.len() >= ENOUGH
        && (is_even(values) || values.is_sorted() && (GPS..20.0 * GPS).contains(&values[0]))
}

/// Whether values look like classes or row numbers: whole and varied, beside fractions.
pub fn are_codes(values: &[f64], beside: &[f64]) -> bool {
    let are_whole = |values: &[f64]| values.iter().all(|it| it.fract() == 0.0);
    let vary = values.iter().any(|&it| it != values[0]);
    values.len() >= ENOUGH && vary && are_whole(values) && !are_whole(beside)
}

#[derive(Default)]
pub struct Edges {
    /// Whether the first signal, and the one seen next, look like times.
    clocks: Vec<bool>,
    /// The first two and the last two samples of each signal.
    samples: [Vec<f64>; 4],
}

impl Edges {
    pub fn see(&mut self, row: usize, signal: &[f32]) {
        if row == 0 || self.clocks.len() == 1 {
            self.clocks.push(is_clock(&Vec::from_iter(signal.iter().map(|&it| it.into()))));
        }
        let ends = signal.first_chunk::<2>().into_iter().chain(signal.last_chunk()).flatten();
        self.samples.iter_mut().zip(ends).for_each(|(all, &sample)| all.push(sample.into()));
    }

    pub fn check(&self, load: &Load, in_columns: bool) -> Result<()> {
        let [first, second, last_but_one, last] = &self.samples;
        // Ramps throughout are signals.
        let (along, across) = (self.clocks == [true, false], is_clock(first) && !is_clock(last));
        let (row_rises, column_rises) = if in_columns { (across, along) } else { (along, across) };
        let also = if load.signals_in.is_none() { ", and `signals_in`" } else { "" };
        ensure!(
            !column_rises || load.index.is_some(),
            "its first column rises evenly, as times would; set `index` to true or false{also}"
        );
        ensure!(
            !row_rises || load.header.is_some(),
            "its first row rises evenly, as names or times would; set `header` to true or false"
        );
        ensure!(
            in_columns || !are_codes(first, second) || load.index.is_some(),
            "its first column may be classes or row numbers; set `index` to true or false, or for \
             classes in text set `label_column` to 1"
        );
        ensure!(
            in_columns || !are_codes(last, last_but_one) || load.index == Some(false),
            "its last column may be classes; in text set `label_column` to -1, or else move it to a \
             file of `labels`; if every column is samples, set `index` to false"
        );
        Ok(())
    }
}
