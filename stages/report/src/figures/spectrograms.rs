//! Figure 1: a time series above its Q-transform, for measured data and their stand-ins.

use super::{
    Gallery, Kind, Slot,
    choice::{self, Choice, MAX_DATA_SETS},
    columns,
    q_transform::QTransform,
    sample::{Sample, peak},
};
use crate::{
    compare::Findings,
    number,
    plot::{Anchor, Drawing, Font, Grid, INK, Panel, Point, Rect, Scale, Sheet, stroke},
    text::phrase,
    told::Role,
};
use anyhow::Result;
use pipe_format_signals::Source;
use std::path::Path;

const KIND: Kind = Kind { section: "Time and frequency", number: "1", file: "q-transform" };
const FREQUENCIES: usize = 96;
const TIMES: usize = 256;
/// Of a longer signal, so many samples around its peak are drawn.
const LONGEST: usize = 8192;
const SHORTEST: usize = 32;
/// The lowest frequency has so many cycles in the signal.
const CYCLES: f64 = 4.0;
/// Beside the last column, for the colour bar.
const BAR: f64 = 42.0;

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, seed) = (findings.study, findings.study.report.seed);
    let read = |file: &Path| Sample::read(file, 1, seed);
    let axes = &study.axes;
    let choice = Choice::of(findings, study.generated());
    let mut real = study.real();
    real.retain(|entry| {
        let mut data = study.meanings.data(&entry.member.lineage);
        entry.source == Some(Source::Real) || data.any(|it| it.stand_in.is_some())
    });
    real.dedup_by_key(|entry| choice::data_set(axes, entry));
    for entry in real.into_iter().take(MAX_DATA_SETS) {
        let is_series = |it: &Sample| it.signals.shape.len() == 1 && it.signals.size() >= SHORTEST;
        let Some(first) = entry.open(Role::Signals, read).ok().filter(is_series) else { continue };
        let (data, mut reader, rate) = (choice::data_set(axes, entry), choice.reader(), first.rate);
        let q = QTransform::new(shown(&first)).best_q(&frequencies(shown(&first).len()));
        let (_, title) = choice::training_sets(axes, &[entry]).remove(0);
        let mut slots = vec![Slot { title, color: INK, content: Ok(first) }];
        slots.extend(choice.variants.iter().filter_map(|variant| {
            let content = reader.open(variant, &data, Role::Signals, read)?;
            let content =
                content.and_then(|it| is_series(&it).then_some(it).ok_or("no series".into()));
            let title = if variant.title.is_empty() { "Generated" } else { &variant.title };
            Some(Slot { title: title.into(), color: variant.color, content })
        }));
        let title = axes.heading(&phrase(["Q-transform", &axes.describe(&data)]));
        let about = format!(
            "One signal of each set, drawn at random with the report's seed {seed}, above its \
             Q-transform at Q = {}, the loudest plane of the training signal. Each transform is \
             shaded by amplitude, over its own greatest.",
            number::brief(q)
        );
        let (picture, subject) = (picture(&slots, q, rate)?, axes.data_set(&data));
        gallery.add(&KIND, subject.map_or("", |it| it), title, reader.caption(&about), picture)?;
    }
    Ok(())
}

fn shown(sample: &Sample) -> &[f32] {
    let signal = sample.signals.row(0);
    let length = signal.len().min(LONGEST);
    &signal[peak(signal).saturating_sub(length / 2).min(signal.len() - length)..][..length]
}

/// In cycles a sample, from the highest down, and evenly spaced in their logarithm.
fn frequencies(length: usize) -> Vec<f64> {
    let step = (2.0 * CYCLES / length as f64).powf((FREQUENCIES as f64).recip());
    (0..FREQUENCIES).map(|at| 0.5 * step.powf(at as f64 + 0.5)).collect()
}

fn picture(slots: &[Slot<Sample>], q: f64, rate: Option<f64>) -> Result<Drawing> {
    let across = columns(slots.len());
    Sheet::draw(&[], Grid::new(slots.len(), across, 205.0), |sheet| {
        let signals = slots.iter().flat_map(|slot| &slot.content).flat_map(shown);
        let amplitude = Scale::around("Amplitude", signals.map(|&value| f64::from(value)));
        for (index, slot) in slots.iter().enumerate() {
            let whole = sheet.cell(index);
            let (share, column) = (BAR / across as f64, (index % across) as f64);
            let cell =
                Rect { left: whole.left - share * column, width: whole.width - share, ..whole };
            let cell = sheet.title(cell, &slot.title, 0.0)?;
            let sample = match &slot.content {
                Ok(sample) => sample,
                Err(reason) => {
                    sheet.gap(cell, reason)?;
                    continue;
                }
            };
            let (signal, rate) = (shown(sample), sample.rate.or(rate));
            let (unit, titles) = match rate {
                Some(rate) => (rate, ["Time (s)", "Frequency (Hz)"]),
                None => (1.0, ["Sample", "Cycles a sample"]),
            };
            let span = [0.0, signal.len() as f64 / unit];
            let (time, untitled) = (Scale::tight(titles[0], span), Scale::tight("", span));
            let frequency = Scale::logarithmic(titles[1], CYCLES / span[1], unit / 2.0);
            let [upper, lower] = Panel::aligned([
                (Rect { height: 70.0, ..cell }, &amplitude),
                (cell.inset(0.0, 72.0, 0.0, 0.0), &frequency),
            ]);
            let points =
                signal.iter().enumerate().map(|(at, &it)| (at as f64 / unit, f64::from(it)));
            let points: Vec<Point> = points.collect();
            Panel::framed(sheet, upper, &untitled, &amplitude)?
                .line(&points, stroke(slot.color, 0.6))?;

            let map = Panel::for_image(sheet, lower, &time, &frequency)?.rect;
            let (transform, bin) = (QTransform::new(signal), signal.len().div_ceil(TIMES));
            let loudest =
                |energies: &[f32]| energies.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
            let row =
                |frequency| Vec::from_iter(transform.energy(q, frequency).chunks(bin).map(loudest));
            let tiles: Vec<f32> = frequencies(signal.len()).into_iter().flat_map(row).collect();
            let most = loudest(&tiles);
            sheet.image(
                map,
                tiles.len() / FREQUENCIES,
                tiles.iter().map(|it| f64::from(it / most).sqrt()),
            )?;
            sheet.rectangle(map, stroke(INK, 0.6))?;
            if index + 1 == across.min(slots.len()) {
                let bar = Rect { left: map.right() + 8.0, width: 6.0, ..map };
                sheet.colour_bar(bar, &Scale::tight("", [0.0, 1.0]), 18.0)?;
                let at = (bar.right() + 28.0, bar.centre().1);
                sheet.text("Relative amplitude", Font::LABEL, at, Anchor::Upright, bar.height)?;
            }
        }
        Ok(())
    })
}
