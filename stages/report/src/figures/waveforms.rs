//! Figure 4: real and generated signals, whole, close up and magnified.

use super::{
    Gallery, Kind,
    choice::{self, Choice, MAX_DATA_SETS},
    images,
    sample::{Sample, peak},
};
use crate::{
    compare::Findings,
    number::extent,
    plot::{Anchor, Drawing, Font, Grid, INK, Panel, Point, RGBColor, Rect, Scale, Sheet, stroke},
    study::Entry,
    told::Role,
};
use anyhow::Result;
use std::{ops::Range, path::Path};

const KIND: Kind = Kind { section: "Signals", number: "4", file: "signals" };
const DRAWN: usize = 3;
const COLUMNS: usize = 4;
/// A longer signal is drawn as the least and greatest value of so many stretches.
const BINS: usize = 2048;
/// The most samples that a close-up shows on each side of the peak.
const REACH: usize = 120;

/// Of the peak: how far a magnified panel reaches to either side of zero.
const QUIET: f64 = 0.02;

#[derive(Clone, Copy, PartialEq)]
enum Zoom {
    Whole,
    Peak,
    Noise,
}

/// One data set: for each row of the figure its signals, or the words for a gap, or nothing.
struct Column {
    name: String,
    samples: Vec<Option<Result<Sample, String>>>,
}

struct Row<'a> {
    title: &'a str,
    color: RGBColor,
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, seed) = (findings.study, findings.study.report.seed);
    let read = |file: &Path| Sample::read(file, DRAWN, seed);
    let (axes, mut real) = (&study.axes, study.real());
    let pictured = images::data_sets(study);
    let is_series = |entry: &&Entry| !pictured.contains(&choice::data_set(axes, entry));
    real.retain(is_series);
    let choice = Choice::of(findings, study.generated().filter(is_series));
    let of_real = real.iter().map(|entry| choice::data_set(axes, entry));
    let mut data_sets = axes.distinct(of_real.chain(choice.data_sets.clone()));
    let cut = study.limit(&mut data_sets, MAX_DATA_SETS, "data sets' figures");

    let mut rows: Vec<Row> = Vec::new();
    let sets = choice::training_sets(axes, &real);
    let is_alone = choice.variants.is_empty() && sets.len() == 1;
    rows.extend(sets.iter().map(|it| Row { title: if is_alone { "" } else { &it.1 }, color: INK }));
    rows.extend(choice.variants.iter().map(|variant| {
        let title = if variant.title.is_empty() { "Generated" } else { &variant.title };
        Row { title, color: variant.color }
    }));
    for data_sets in data_sets.chunks(COLUMNS) {
        let mut reader = choice.reader();
        let mut columns = Vec::new();
        for data in data_sets {
            let mut samples = Vec::new();
            for (setting, _) in &sets {
                let entry = choice::training_set(axes, &real, data, setting);
                samples.push(entry.map(|entry| {
                    let sample = entry
                        .open(Role::Signals, read)
                        .inspect_err(|it| reader.note_unreadable(entry, it));
                    sample.map_err(|fault| fault.status.into())
                }));
            }
            samples.extend(
                choice
                    .variants
                    .iter()
                    .map(|variant| reader.open(variant, data, Role::Signals, read)),
            );
            columns.push(Column { name: axes.describe(data), samples });
        }
        let mut about = format!(
            "{DRAWN} signals of each set, drawn at random with the report's seed {seed}, not chosen \
             ones. A time axis leaves out only where all its signals stay under a tenth of the \
             peak."
        );
        about.extend(
            cut.iter()
                .filter(|_| choice.data_sets.len() < MAX_DATA_SETS)
                .map(|it| format!(" {it}")),
        );
        let title = axes.heading("Signals");
        let whole = picture(&rows, &columns, Zoom::Whole)?;
        gallery.add(&KIND, "", title, reader.caption(&about), whole)?;

        if columns.iter().any(|column| column.series().next().is_some()) {
            let title = axes.heading("Signals, close up");
            let close = picture(&rows, &columns, Zoom::Peak)?;
            let about = "The top signal of each panel above, around its peak.";
            gallery.add(&KIND, "close-up", title, reader.caption(about), close)?;

            let title = axes.heading("Signals, magnified");
            let magnified = picture(&rows, &columns, Zoom::Noise)?;
            let about = format!(
                "The same signals from end to end, within {}% of the training signals' peak. Where \
                 those are quiet, what remains is the generator's noise.",
                100.0 * QUIET
            );
            gallery.add(&KIND, "magnified", title, reader.caption(&about), magnified)?;
        }
    }
    Ok(())
}

/// From the first to the last sample at which any signal is louder than `level`, with a margin.
pub fn loud(signals: &[&[f32]], level: f32) -> Range<usize> {
    let length = signals.iter().map(|signal| signal.len()).max().unwrap_or(0);
    let is_loud = |value: &f32| value.abs() > level;
    let first = signals.iter().filter_map(|signal| signal.iter().position(is_loud)).min();
    let last = signals.iter().filter_map(|signal| signal.iter().rposition(is_loud)).max();
    let Some((first, last)) = first.zip(last) else { return 0..length };
    let margin = 8 + (last - first) / 4;
    first.saturating_sub(margin)..(last + margin).min(length)
}

impl Column {
    /// The samples that are not images.
    fn series(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().flatten().flatten().filter(|sample| sample.signals.shape.len() == 1)
    }

    /// Of the first set, which is the training set.
    fn peak(&self) -> f32 {
        let values = self.series().next().map_or(&[0.0][..], |first| &first.signals.values);
        values[peak(values)].abs()
    }

    fn level(&self) -> f32 {
        0.1 * self.peak()
    }

    /// Each signal of a panel, one above the other.
    fn stacked(&self, sample: &Sample) -> Vec<Vec<Point>> {
        let all: Vec<&[f32]> = self.series().flat_map(|it| it.signals.rows()).collect();
        let window = loud(&all, self.level());
        let values = all.iter().flat_map(|signal| *signal).map(|&value| f64::from(value));
        let offset = offset(extent(values).map_or(1.0, |(least, most)| most - least));
        let unit = sample.rate.or(self.rate()).map_or(1.0, f64::recip);
        let shifted = sample.signals.rows().enumerate().map(|(index, signal)| {
            let lift = (DRAWN - 1 - index) as f64 * offset;
            let points = trace(signal, window.clone(), 0, unit).into_iter();
            points.map(|(time, value)| (time, value + lift)).collect()
        });
        shifted.collect()
    }

    /// A panel's first signal, as far around its peak as the training set's first is loud.
    fn close_up(&self, sample: &Sample) -> Vec<Vec<Point>> {
        let model = self.series().next().unwrap_or(sample).signals.row(0);
        let window = loud(&[model], self.level());
        let before = peak(model).saturating_sub(window.start).min(REACH);
        let after = window.end.saturating_sub(peak(model)).min(REACH);
        let unit = sample.rate.or(self.rate()).map_or(1.0, |rate| 1000.0 / rate);
        let signal = sample.signals.row(0);
        let at = peak(signal);
        vec![trace(signal, at.saturating_sub(before)..at + after, at, unit)]
    }

    /// A panel's first signal, from end to end.
    fn first(&self, sample: &Sample) -> Vec<Vec<Point>> {
        let unit = sample.rate.or(self.rate()).map_or(1.0, f64::recip);
        vec![trace(sample.signals.row(0), 0..sample.signals.size(), 0, unit)]
    }

    fn rate(&self) -> Option<f64> {
        self.series().find_map(|sample| sample.rate)
    }
}

/// A round distance between stacked signals that keeps them apart.
fn offset(range: f64) -> f64 {
    let range = if range > 0.0 { range } else { 1.0 };
    let decade = 10f64.powf(range.log10().floor());
    (range / decade * 2.0).ceil() / 2.0 * decade
}

/// A stretch of a signal, against the time since the sample `origin`.
pub fn trace(signal: &[f32], window: Range<usize>, origin: usize, unit: f64) -> Vec<Point> {
    let stretch = signal.get(window.start..window.end.min(signal.len())).unwrap_or_default();
    let bin = stretch.len().div_ceil(BINS).max(1);
    let points = stretch.chunks(bin).enumerate().flat_map(|(index, chunk)| {
        let time = ((window.start + index * bin) as f64 - origin as f64) * unit;
        let (least, most) = extent(chunk.iter().map(|&value| value.into())).unwrap_or_default();
        [(time, least), (time, most)].into_iter().take(bin)
    });
    points.collect()
}

fn picture(rows: &[Row], columns: &[Column], zoom: Zoom) -> Result<Drawing> {
    let traces = match zoom {
        Zoom::Whole => Column::stacked,
        Zoom::Peak => Column::close_up,
        Zoom::Noise => Column::first,
    };
    let (single, close) = (zoom != Zoom::Whole, zoom == Zoom::Peak);
    // The grid is laid out here, with the titles of rows and columns around it.
    let height = rows.len() as f64 * if single { 92.0 } else { 118.0 };
    Sheet::draw(&[], Grid::new(1, 1, height + 31.0), |sheet| {
        // A row's swept labels get a line of their own, beside its model.
        let second_line = if rows.iter().any(|row| row.title.contains(", ")) { 10.0 } else { 0.0 };
        let body = sheet.cell(0).inset(26.0 + second_line, 14.0, 0.0, 12.0);
        let (width, height) = (body.width / columns.len() as f64, body.height / rows.len() as f64);
        let cell = |across: usize, down: usize| {
            let (left, top) = (body.left + across as f64 * width, body.top + down as f64 * height);
            Rect { left, top, width, height }
        };
        let any_series = columns.iter().any(|column| column.series().next().is_some());
        for (down, row) in rows.iter().enumerate() {
            let (middle, room) = (cell(0, down).centre().1 - 4.0, height - 3.0);
            let font = Font { bold: true, ..Font::LABEL }.in_color(row.color);
            let (model, swept) = row.title.split_once(", ").unwrap_or((row.title, ""));
            sheet.text(
                model,
                font,
                (body.left - 20.0 - second_line, middle),
                Anchor::Upright,
                room,
            )?;
            sheet.text(
                swept,
                Font::TICK.in_color(row.color),
                (body.left - 19.0, middle),
                Anchor::Upright,
                room,
            )?;
            if any_series {
                let title = if single { "Amplitude" } else { "Amplitude + offset" };
                sheet.text(title, Font::LABEL, (body.left - 5.0, middle), Anchor::Upright, room)?;
            }
        }
        for (across, column) in columns.iter().enumerate() {
            let span = cell(across, 0).inset(14.0, 0.0, 2.0, 0.0);
            let (middle, font) = (span.centre().0, Font { bold: true, ..Font::TITLE });
            sheet.text(&column.name, font, (middle, body.top - 6.0), Anchor::Centre, span.width)?;
            let time = match (close, column.rate()) {
                _ if column.series().next().is_none() => "",
                (false, Some(_)) => "Time (s)",
                (false, None) => "Sample",
                (true, Some(_)) => "Time from peak (ms)",
                (true, None) => "Samples from peak",
            };
            sheet.text(
                time,
                Font::LABEL,
                (middle, body.bottom() + 3.0),
                Anchor::Below,
                span.width,
            )?;

            let points: Vec<Point> =
                column.series().flat_map(|it| traces(column, it)).flatten().collect();
            // The time axis ends one sample after the last, which for one second is at 1.
            let next = points.windows(2).map(|pair| pair[1].0 + (pair[1].0 - pair[0].0).max(0.0));
            let x = Scale::tight("", points.iter().map(|point| point.0).chain(next));
            let y = match zoom {
                Zoom::Noise => {
                    Scale::tight("", [-QUIET, QUIET].map(|it| it * f64::from(column.peak())))
                }
                _ => Scale::around("", points.iter().map(|point| point.1)),
            };
            for (down, (row, sample)) in rows.iter().zip(&column.samples).enumerate() {
                let cell = cell(across, down);
                // A gap leaves room for a scale's title, which these panels do not have.
                let gap = |reason: &str| sheet.gap(cell.inset(-12.0, 0.0, 0.0, 0.0), reason);
                match sample {
                    None => gap("not run")?,
                    Some(Err(reason)) => gap(reason)?,

                    Some(Ok(sample)) => {
                        let panel = Panel::framed(sheet, cell, &x, &y)?;
                        for trace in traces(column, sample) {
                            panel.line(&trace, stroke(row.color, if close { 0.7 } else { 0.5 }))?;
                        }
                    }
                }
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_zoom_keeps_what_is_loud_in_any_signal() {
        let (mut real, mut generated) = ([0.01; 200], [0.01; 200]);
        real[40..50].fill(1.0);
        assert_eq!(loud(&[&real, &generated], 0.1), 30..59);
        generated[195] = -0.2;
        assert_eq!(loud(&[&real, &generated], 0.1), 0..200);
        assert_eq!(loud(&[&real], 2.0), 0..200);
    }

    #[test]
    fn a_long_signal_keeps_its_extremes() {
        let mut signal = vec![0.0; 100_000];
        signal[77_777] = -3.0;
        let points = trace(&signal, 0..signal.len(), 0, 1.0);
        assert!(points.len() <= 2 * BINS && points.iter().any(|point| point.1 == -3.0));
    }
}
