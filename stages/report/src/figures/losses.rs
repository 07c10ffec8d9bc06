//! Figure 3: loss curves.

use super::{Comparison, Gallery, Kind, Slot, columns};
use crate::{
    plot::{
        Color, Grid, INK, PALETTE, Panel, Picture, Point, RGBColor, Scale, Sheet, Swatch, extent,
        stroke,
    },
    study::Study,
};
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use pipe_api::{model::LOSSES, table::Table};
use std::path::Path;

const GENERATOR: &str = "Generator";
/// Steps are merged down to this many, which is finer than print shows.
const BINS: usize = 400;
const MAX_CURVES: usize = 7;

struct Curve {
    name: String,
    /// The least and the greatest value of each bin in turn.
    raw: Vec<Point>,
    mean: Vec<Point>,
}

struct Losses {
    time: &'static str,
    /// The losses, then the Wasserstein estimates.
    rows: [Vec<Curve>; 2],
}

pub fn draw(gallery: &mut Gallery, study: &Study) -> Result<()> {
    Comparison {
        kind: Kind { section: "Training", number: "3", file: "losses" },
        file: LOSSES,
        title: "Losses",
        about: "Pale lines show every step, dark lines the running mean over 2% of the steps. \
            The panels of a row share their scale.",
        read,
        draw: picture,
    }
    .add_to(gallery, study)
}

impl Curve {
    fn new(name: String, steps: &[f64], values: &[f64]) -> Self {
        let (bin, reach) = (values.len().div_ceil(BINS), values.len() / 100);
        let (mut raw, mut mean) = (Vec::new(), Vec::new());
        for (index, chunk) in values.chunks(bin).enumerate() {
            let at = index * bin + chunk.len() / 2;
            let (least, most) = extent(chunk.iter().copied()).unwrap_or((f64::NAN, f64::NAN));
            raw.extend([(steps[at], least), (steps[at], most)]);
            // The window narrows at the ends, so that it stays centred.
            let reach = reach.min(at).min(values.len() - 1 - at);
            let window = &values[at - reach..=at + reach];
            mean.push((steps[at], window.iter().sum::<f64>() / window.len() as f64));
        }
        Self { name, raw, mean }
    }
}

fn read(folder: &Path) -> Result<Losses> {
    let mut table = Table::read(&folder.join(LOSSES))?;
    let of_gan = table.0.contains_key("generator");
    let count = table.rows();
    let (time, steps) = match (table.0.shift_remove("step"), table.0.shift_remove("epoch")) {
        (Some(steps), _) => (if of_gan { "Generator step" } else { "Step" }, steps),
        (None, Some(epochs)) => ("Epoch", epochs),
        (None, None) => ("Row", (1..=count).map(|row| row as f64).collect()),
    };
    ensure!(table.rows() > 0, "{LOSSES} holds no losses");
    let critic = |view: &str| {
        let mut letters = view.chars();
        let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
        format!("{first}{} critic", letters.as_str())
    };
    let mut rows = [Vec::new(), Vec::new()];
    for (column, values) in &table.0 {
        let (row, name) = match column.rsplit_once('_') {
            _ if !of_gan => (0, column.clone()),
            None if column == "generator" => (0, GENERATOR.into()),
            Some((view, "loss")) => (0, critic(view)),
            Some((view, "wasserstein")) => (1, critic(view)),
            Some((_, "penalty")) => continue,
            _ => (0, column.clone()),
        };
        if rows[row].len() < MAX_CURVES {
            rows[row].push(Curve::new(name, &steps, values));
        }
    }
    Ok(Losses { time, rows })
}

fn picture(heading: &str, slots: &[Slot<Losses>]) -> Result<Picture> {
    let all = || slots.iter().filter_map(|slot| slot.content.as_ref().ok());
    let curves = |row: usize| all().flat_map(move |losses| &losses.rows[row]);
    let mut names: IndexSet<&str> = curves(0).chain(curves(1)).map(|it| it.name.as_str()).collect();
    names.sort_by_key(|name| *name != GENERATOR);
    // The first two colours are the models', in the other figures.
    let color = |name: &str| -> RGBColor {
        let rank = names.iter().filter(|it| **it != GENERATOR).position(|it| *it == name);
        rank.map_or(INK, |rank| PALETTE[[2, 4, 5, 3, 1, 0][rank % PALETTE.len()]])
    };
    let legend: Vec<_> =
        names.iter().map(|&name| (Swatch::Line(color(name)), name.into())).collect();
    let scales = [0, 1].map(|row| {
        let values = curves(row).flat_map(|curve| &curve.raw).map(|point| point.1);
        Scale::around(["Loss", "Wasserstein estimate"][row], values)
    });

    let rows = if curves(1).next().is_some() { 2 } else { 1 };
    let cell_height = if rows == 2 { 240.0 } else { 170.0 };
    let sheet =
        Sheet::new(heading, &legend, Grid::new(slots.len(), columns(slots.len()), cell_height))?;
    for (index, slot) in slots.iter().enumerate() {
        let cell = sheet.title(sheet.cell(index), &slot.title, 0.0)?;
        let losses = match &slot.content {
            Ok(losses) => losses,
            Err(gap) => {
                sheet.gap(cell, gap)?;
                continue;
            }
        };
        let steps = losses.rows.iter().flatten().flat_map(|curve| &curve.raw).map(|point| point.0);
        let height = (cell.height - 12.0) / rows as f64;
        for (row, y) in scales.iter().enumerate().take(rows) {
            let last = row + 1 == rows;
            let x = Scale::tight(if last { losses.time } else { "" }, steps.clone().chain([0.0]));
            let below = if last { 0.0 } else { height + 12.0 };
            let part = cell.inset(0.0, row as f64 * height, 0.0, below);
            let mut panel = Panel::framed(&sheet, part, &x, y)?;
            for curve in &losses.rows[row] {
                panel.line(&curve.raw, stroke(color(&curve.name).mix(0.25), 0.5))?;
            }
            for curve in &losses.rows[row] {
                panel.line(&curve.mean, stroke(color(&curve.name), 1.0))?;
            }
        }
    }
    sheet.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_steps_keeps_spikes_and_does_not_shift_a_trend() {
        let steps: Vec<f64> = (0..6000).map(f64::from).collect();
        let trend = Curve::new(String::new(), &steps, &steps);
        assert!(trend.mean.len() <= BINS && trend.mean.iter().all(|(step, mean)| step == mean));
        let mut values = vec![0.0; 6000];
        values[1234] = 9.0;
        assert!(Curve::new(String::new(), &steps, &values).raw.iter().any(|point| point.1 == 9.0));
    }
}
