//! Figure 7: the mean power spectra of real and generated signals.

use super::{
    Gallery, Kind,
    overlay::{Curves, Overlay},
    scatter::points,
};
use crate::{
    compare::Findings,
    number::extent,
    plot::{Point, Scale},
    told::Role,
};
use anyhow::{Result, ensure};
use pipe_format_table::Table;
use std::path::Path;

const KIND: Kind = Kind { section: "Spectra", number: "7", file: "spectra" };
/// The frequencies are merged down to this many steps in a decade, which is as fine as print shows.
const STEPS_PER_DECADE: f64 = 200.0;

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let horizontal = |title: &str, frequencies: Vec<f64>| {
        let (low, high) = extent(frequencies).unwrap_or((1.0, 10.0));
        Scale::logarithmic(title, low, high)
    };
    let vertical = "Power (dB)";
    let overlay =
        Overlay { role: Role::Spectra, read, horizontal, vertical, columns: 2, height: 175.0 };
    let title = findings.study.axes.heading("Mean spectra");
    let about = "The mean power spectrum of each set, in decibels from the data set's peak, down to \
        −80 dB. A generator's noise shows where its curve stays above the data set's. The spectral \
        error is the RMS gap between the two over all frequencies, most of which lie at the right.";
    match overlay.draw(findings, about)? {
        Some((picture, caption)) => gallery.add(&KIND, "", title, caption, picture),
        None => Ok(()),
    }
}

fn read(file: &Path) -> Result<Vec<Curves>> {
    let table = Table::read(file)?;
    let (column, quantity) = match table.0.contains_key("cycles_per_sample") {
        true => ("cycles_per_sample", "Frequency (cycles per sample)"),
        false => ("hertz", "Frequency (Hz)"),
    };
    let curve = |side| points(&table, column, side).map(thinned);
    let (real, generated) = (curve("real")?, curve("generated")?);
    ensure!(!real.is_empty(), "the spectra have no frequency above 0");
    Ok(vec![Curves { quantity: quantity.into(), real, generated }])
}

/// Leaves out 0 Hz, which a logarithmic scale lacks, and keeps the least and the greatest power of
/// each step along that scale.
fn thinned(mut points: Vec<Point>) -> Vec<Point> {
    points.retain(|point| point.0 > 0.0 && point.0.is_finite());
    let step = |point: &Point| (point.0.log10() * STEPS_PER_DECADE).floor();
    let ends = points.chunk_by(|a, b| step(a) == step(b)).flat_map(|merged| {
        let (least, most) =
            extent(merged.iter().map(|point| point.1)).unwrap_or((f64::NAN, f64::NAN));
        [least, most].map(|power| (merged[0].0, power)).into_iter().take(merged.len())
    });
    ends.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_spectrum_keeps_its_lines() {
        let power = |bin: u32| if bin == 77_777 { 0.0 } else { -60.0 };
        let points = thinned((0..100_000).map(|bin| (bin.into(), power(bin))).collect());
        assert!(points.len() < 2000 && points[0] == (1.0, -60.0));
        assert!(
            points.iter().any(|point| point.1 == 0.0 && (point.0 / 77_777.0 - 1.0).abs() < 0.02)
        );
    }
}
