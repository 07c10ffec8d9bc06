//! Figure 4: real and generated signals, whole and close up.

use super::{
    Gallery, Kind,
    choice::{self, Choice, MAX_DATA_SETS},
};
use crate::{
    plot::{
        Anchor, Font, Grid, INK, Panel, Picture, Point, RGBColor, Rect, Scale, Sheet, Swatch,
        extent, shade, stroke,
    },
    study::Study,
};
use anyhow::{Context, Result};
use pipe_api::{
    npy::Array,
    signals::{Meta, SIGNALS, Signals},
};
use std::path::Path;

const KIND: Kind = Kind { section: "Signals", number: "4", file: "signals" };
const DRAWN: usize = 3;
const COLUMNS: usize = 4;
/// A longer signal is drawn as the least and greatest value of so many stretches.
const BINS: usize = 2048;

/// The first signals of a set.
struct Sample {
    signals: Signals,
    rate: Option<f64>,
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

fn read(folder: &Path) -> Result<Sample> {
    let signals = Array::open(&folder.join(SIGNALS)).and_then(|array| array.read_first(DRAWN));
    let rate = Meta::read(folder)?.sample_rate.filter(|rate| *rate > 0.0);
    Ok(Sample { signals: signals.with_context(|| format!("cannot read {SIGNALS}"))?, rate })
}

pub fn draw(gallery: &mut Gallery, study: &Study) -> Result<()> {
    let (axes, real) = (&study.axes, study.real());
    let choice = Choice::of(axes, study.holding(SIGNALS).filter(|entry| entry.meta.generated));
    let of_real = real.iter().map(|entry| choice::data_set(axes, entry));
    let mut data_sets = axes.distinct(of_real.chain(choice.data_sets.clone()));
    let total = data_sets.len();
    data_sets.truncate(MAX_DATA_SETS);

    let mut rows: Vec<Row> = Vec::new();
    rows.extend(real.first().map(|_| Row { title: "Real", color: INK }));
    rows.extend(choice.variants.iter().map(|variant| {
        let title = if variant.title.is_empty() { "Generated" } else { &variant.title };
        Row { title, color: variant.color }
    }));
    for data_sets in data_sets.chunks(COLUMNS) {
        let mut reader = choice.reader();
        let mut columns = Vec::new();
        for data in data_sets {
            let mut samples = Vec::new();
            if !real.is_empty() {
                let entry = real.iter().find(|entry| choice::data_set(axes, entry) == *data);
                samples.push(entry.map(|entry| {
                    let sample =
                        entry.open(read).inspect_err(|it| reader.note_unreadable(entry, it));
                    sample.map_err(|fault| fault.status.into())
                }));
            }
            samples.extend(choice.variants.iter().map(|variant| reader.read(variant, data, read)));
            columns.push(Column { name: axes.describe(data), samples });
        }
        let mut about = format!(
            "The first {DRAWN} signals of each set as stored, not chosen ones. Rows are independent \
             draws: a generated signal is no copy of the real one above it."
        );
        if total > MAX_DATA_SETS && choice.data_sets.len() < MAX_DATA_SETS {
            about += &format!(" The first {MAX_DATA_SETS} of {total} data sets are drawn.");
        }
        let title = axes.heading("Signals");
        let whole = picture(&title, &rows, &columns, false)?;
        gallery.add(&KIND, "", title, reader.caption(&about), whole)?;

        if columns.iter().any(|column| column.series().next().is_some()) {
            let title = axes.heading("Signals, close up");
            let close = picture(&title, &rows, &columns, true)?;
            let about = "The first signal of each panel above, around its peak, where noise shows.";
            gallery.add(&KIND, "close-up", title, about.into(), close)?;
        }
    }
    Ok(())
}

fn peak(signal: &[f32]) -> usize {
    (0..signal.len()).max_by(|&a, &b| signal[a].abs().total_cmp(&signal[b].abs())).unwrap_or(0)
}

/// How many samples before and after its peak hold all but 1% of a signal's energy.
fn reach(signal: &[f32]) -> (usize, usize) {
    let energy = |value: &f32| f64::from(*value).powi(2);
    let tail = 0.005 * signal.iter().map(energy).sum::<f64>();
    let quiet = |values: &mut dyn Iterator<Item = &f32>| {
        let mut sum = 0.0;
        values
            .take_while(|value| {
                sum += energy(value);
                sum <= tail
            })
            .count()
    };
    let (start, end) = (quiet(&mut signal.iter()), signal.len() - quiet(&mut signal.iter().rev()));
    (peak(signal).saturating_sub(start), end.saturating_sub(peak(signal)))
}

impl Column {
    /// The samples that are not images.
    fn series(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().flatten().flatten().filter(|sample| sample.signals.shape.len() == 1)
    }

    /// What one panel draws. A close-up spans what the column's first set, the real one, needs.
    fn traces(&self, sample: &Sample, close: bool) -> Vec<Vec<Point>> {
        let rate = self.rate().map(|rate| sample.rate.unwrap_or(rate));
        if close {
            let first = self.series().next().unwrap_or(sample);
            let (before, after) = reach(first.signals.row(0));
            let margin = 8 + (before + after) / 3;
            let (signal, unit) = (sample.signals.row(0), rate.map_or(1.0, |rate| 1000.0 / rate));
            let at = peak(signal);
            let (from, to) =
                (at.saturating_sub(before + margin), (at + after + margin).min(signal.len()));
            return vec![trace(&signal[from..to], from as f64 - at as f64, unit)];
        }
        let values = self.series().flat_map(|it| &it.signals.values).map(|&value| f64::from(value));
        let offset = offset(extent(values).map_or(1.0, |(least, most)| most - least));
        let shifted = sample.signals.rows().enumerate().map(|(index, signal)| {
            let points = trace(signal, 0.0, rate.map_or(1.0, f64::recip)).into_iter();
            points
                .map(|(time, value)| (time, value + (DRAWN - 1 - index) as f64 * offset))
                .collect()
        });
        shifted.collect()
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

fn trace(signal: &[f32], start: f64, unit: f64) -> Vec<Point> {
    let bin = signal.len().div_ceil(BINS);
    let points = signal.chunks(bin).enumerate().flat_map(|(index, chunk)| {
        let time = (start + (index * bin) as f64) * unit;
        let (least, most) = extent(chunk.iter().map(|&value| value.into())).unwrap_or_default();
        [(time, least), (time, most)].into_iter().take(bin)
    });
    points.collect()
}

fn picture(heading: &str, rows: &[Row], columns: &[Column], close: bool) -> Result<Picture> {
    let cell_height = if close { 100.0 } else { 130.0 };
    let grid = Grid::new(rows.len() * columns.len(), columns.len(), cell_height)
        .with_heads(columns.iter().any(|column| !column.name.is_empty()));
    let legend: Vec<_> =
        rows.iter().map(|row| (Swatch::Line(row.color), row.title.into())).collect();
    // A legend is of use only while each row has a colour of its own.
    let distinct = rows.windows(2).all(|pair| pair[0].color != pair[1].color);
    let sheet = Sheet::new(heading, if distinct { &legend } else { &[] }, grid)?;
    for (across, column) in columns.iter().enumerate() {
        let head = sheet.cell(across).inset(30.0, 0.0, 2.0, 0.0);
        let at = (head.centre().0, head.top - 7.0);
        sheet.text(
            &column.name,
            Font { bold: true, ..Font::TITLE },
            at,
            Anchor::Centre,
            head.width,
        )?;

        let points: Vec<Point> =
            column.series().flat_map(|it| column.traces(it, close)).flatten().collect();
        let time = match (close, column.rate()) {
            (false, Some(_)) => "Time (s)",
            (false, None) => "Sample",
            (true, Some(_)) => "Time from peak (ms)",
            (true, None) => "Samples from peak",
        };
        // The time axis ends one sample after the last, which for one second is at 1.
        let end = points.windows(2).map(|pair| 2.0 * pair[1].0 - pair[0].0);
        let x = Scale::tight(
            time,
            points.iter().map(|point| point.0).chain(end.filter(|it| *it > 0.0)),
        );
        let amplitude = if close { "Amplitude" } else { "Amplitude + offset" };
        let y = Scale::around(amplitude, points.iter().map(|point| point.1));

        for (down, (row, sample)) in rows.iter().zip(&column.samples).enumerate() {
            let cell = sheet.title(sheet.cell(down * columns.len() + across), row.title)?;
            match sample {
                None => sheet.gap(cell, "not run")?,
                Some(Err(gap)) => sheet.gap(cell, gap)?,
                Some(Ok(sample)) if sample.signals.shape.len() > 1 => {
                    images(&sheet, cell, &sample.signals)?
                }
                Some(Ok(sample)) => {
                    let mut panel = Panel::framed(&sheet, cell, &x, &y)?;
                    for trace in column.traces(sample, close) {
                        panel.line(&trace, stroke(row.color, if close { 0.7 } else { 0.45 }))?;
                    }
                }
            }
        }
    }
    sheet.finish()
}

/// Images side by side, each shaded from its least to its greatest value.
fn images(sheet: &Sheet, cell: Rect, signals: &Signals) -> Result<()> {
    let (height, width) = (signals.shape[0], signals.shape[1]);
    let x = Scale::tight("", [0.0, width as f64]);
    let y = Scale::tight("", [-(height as f64), 0.0]);
    let cell = cell.inset(cell.width.min(370.0) / 10.0, 3.0, 6.0, 3.0);
    let side = (cell.width / DRAWN as f64).min(cell.height);
    let (rows, columns) = (height.div_ceil(128), width.div_ceil(128));
    for (index, image) in signals.rows().enumerate() {
        let left = cell.centre().0 + (index as f64 - DRAWN as f64 / 2.0) * side;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_close_up_spans_the_energy_around_the_peak() {
        let mut signal = [0.001; 100];
        signal[40..50].fill(0.5);
        signal[42] = -1.0;
        assert_eq!((peak(&signal), reach(&signal)), (42, (2, 8)));
    }

    #[test]
    fn a_long_signal_keeps_its_extremes() {
        let mut signal = vec![0.0; 100_000];
        signal[77_777] = -3.0;
        let points = trace(&signal, 0.0, 1.0);
        assert!(points.len() <= 2 * BINS && points.iter().any(|point| point.1 == -3.0));
    }
}
