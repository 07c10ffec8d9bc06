//! Figure 8: how the features of real and generated signals are distributed.

use super::{
    Gallery, Kind,
    overlay::{Curves, Overlay},
    scatter::points,
};
use crate::{
    compare::Findings,
    plot::{Point, Scale},
    told::Role,
};
use anyhow::Result;
use pipe_format_table::Table;
use std::path::Path;

const KIND: Kind = Kind { section: "Feature distributions", number: "8", file: "features" };
/// For each panel, a column and its title, and then those for signals without a sample rate.
const PANELS: [[(&str, &str); 2]; 4] = [
    [
        ("peak_frequency_hertz", "Peak frequency (Hz)"),
        ("peak_frequency_cycles_per_sample", "Peak (cycles/sample)"),
    ],
    [
        ("bandwidth_hertz", "Bandwidth (Hz)"),
        ("bandwidth_cycles_per_sample", "Band (cycles/sample)"),
    ],
    [("duration_seconds", "Duration (s)"), ("duration_samples", "Duration (samples)")],
    [("amplitude", "Amplitude"); 2],
];
/// A curve joins this many quantiles, and so leaves out half a percent at each end.
const QUANTILES: usize = 100;

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let overlay = Overlay {
        role: Role::Features,
        read,
        horizontal: |title, values| Scale::adaptive(title, values),
        vertical: "Share below",
        columns: PANELS.len(),
        height: 125.0,
    };
    let title = findings.study.axes.heading("Features");
    let about = "The share of each set's signals in which a feature is below the given value, from \
        0.5% to 99.5%. A faithful generator's curve lies on the data set's, and its error grows \
        with the area between them. Normalised signals all have an amplitude of 1.";
    match overlay.draw(findings, about)? {
        Some((picture, caption)) => gallery.add(&KIND, "", title, caption, picture),
        None => Ok(()),
    }
}

fn read(file: &Path) -> Result<Vec<Curves>> {
    let table = Table::read(file)?;
    let curves = |[with_rate, without]: [(&str, &str); 2]| {
        let (column, quantity) = if table.0.contains_key(without.0) { without } else { with_rate };
        let rows = points(&table, "generated", column)?;
        let [real, generated] = [false, true].map(|generated| {
            cumulative(
                rows.iter().filter(|row| (row.0 != 0.0) == generated).map(|row| row.1).collect(),
            )
        });
        Ok(Curves { quantity: quantity.into(), real, generated })
    };
    PANELS.into_iter().map(curves).collect()
}

/// Evenly spaced quantiles, each with its share.
fn cumulative(mut values: Vec<f64>) -> Vec<Point> {
    values.sort_by(f64::total_cmp);
    let shares = (0..QUANTILES).map(|at| (at as f64 + 0.5) / QUANTILES as f64);
    shares
        .filter_map(|share| Some((*values.get((share * values.len() as f64) as usize)?, share)))
        .collect()
}
