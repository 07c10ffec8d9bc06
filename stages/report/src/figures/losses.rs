//! Figure 3: loss curves.

use super::{Comparison, Gallery, Kind, Slot, columns};
use crate::{
    plot::{
        Color, Grid, INK, PALETTE, Panel, Picture, Point, RGBColor, Rect, Scale, Sheet, Swatch,
        extent, stroke,
    },
    stability::LATE,
    study::Study,
    text::critic,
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
            Below a GAN's losses is each critic's Wasserstein estimate W, with the late steps \
            shaded. A GAN's first 5% of steps and rare spikes may run into the frame. Panels of one \
            kind share their scale.",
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

    /// The values that a scale must span. Those of a `settled` one leave out the start and the
    /// rarest spikes, which would flatten the rest.
    fn range(&self, settled: bool) -> Vec<f64> {
        let values = |points: &[Point]| -> Vec<f64> {
            let skipped = if settled { points.len() / 20 } else { 0 };
            points[skipped..].iter().map(|point| point.1).collect()
        };
        let mut raw = values(&self.raw);
        raw.sort_by(f64::total_cmp);
        let rare = if settled { raw.len() / 100 } else { 0 };
        [&raw[rare..raw.len() - rare], &values(&self.mean)].concat()
    }
}

impl Losses {
    /// One critic's Wasserstein estimate, or else the losses.
    fn panel(&self, critic: Option<&str>) -> impl Iterator<Item = &Curve> {
        let curves = self.rows[usize::from(critic.is_some())].iter();
        curves.filter(move |curve| critic.is_none_or(|name| curve.name == name))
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
        rank.map_or(INK, |rank| PALETTE[[2, 4, 5, 3, 1, 0, 6, 7][rank % PALETTE.len()]])
    };
    let legend: Vec<_> =
        names.iter().map(|&name| (Swatch::Line(color(name)), name.into())).collect();
    // The losses share a panel, and each critic's estimate has its own.
    let critics: IndexSet<&str> = curves(1).map(|it| it.name.as_str()).collect();
    let rows: Vec<_> =
        [None].into_iter().chain(critics.into_iter().map(Some)).take(MAX_CURVES).collect();
    let of_gan = rows.len() > 1;
    let scales = rows.iter().map(|&row| {
        let curves = all().flat_map(|losses| losses.panel(row));
        let title = row.map_or("Loss".into(), |critic| format!("{critic}'s W"));
        Scale::around(&title, curves.flat_map(|curve| curve.range(of_gan)))
    });
    let scales: Vec<Scale> = scales.collect();

    let height = if of_gan { 96.0 } else { 143.0 };
    let grid = Grid::new(slots.len(), columns(slots.len()), 27.0 + height * rows.len() as f64);
    let sheet = Sheet::new(heading, &legend, grid)?;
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
        let drawn = (0..rows.len()).filter(|&at| losses.panel(rows[at]).next().is_some());
        let drawn: Vec<usize> = drawn.collect();
        for (place, &row) in drawn.iter().enumerate() {
            let last = place + 1 == drawn.len();
            let x = Scale::tight(if last { losses.time } else { "" }, steps.clone().chain([0.0]));
            let top = cell.top + place as f64 * height;
            let part = Rect { top, height: height + if last { 12.0 } else { 0.0 }, ..cell };
            let mut panel = Panel::framed(&sheet, part, &x, &scales[row])?;
            if row > 0 {
                panel.fill((x.high * (1.0 - LATE), f64::MIN), (x.high, f64::MAX), INK.mix(0.06))?;
            }
            for curve in losses.panel(rows[row]) {
                panel.line(&curve.raw, stroke(color(&curve.name).mix(0.25), 0.5))?;
            }
            for curve in losses.panel(rows[row]) {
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
