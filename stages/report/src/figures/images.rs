//! Grids of real and generated images, in place of waveforms.

use super::{
    Gallery, Kind, Slot,
    choice::{self, Choice, MAX_DATA_SETS},
    sample::Sample,
};
use crate::{
    compare::Findings,
    plot::{Anchor, Drawing, Font, GREY, Grid, INK, Rect, Scale, Sheet},
    study::{Entry, Labels, Study},
    text::{capitalised, phrase},
    told::Role,
};
use anyhow::Result;
use pipe_format_signals::Signals;
use std::path::Path;

const KIND: Kind = Kind { section: "Signals", number: "4", file: "images" };
/// Of the sets that no model learns from.
const MOST_OTHERS: usize = 2;
const ACROSS: usize = 10;
const DOWN: usize = 2;
/// In points: an image and the gap after it.
const PITCH: f64 = 45.0;
/// A larger image is thinned to this many values a side.
const MAX_SIDE: usize = 192;

/// The data sets in which any set holds images.
pub fn data_sets(study: &Study) -> Vec<Labels> {
    let images = study.entries.iter().filter(|entry| entry.holds_images());
    study.axes.distinct(images.map(|entry| choice::data_set(&study.axes, entry)))
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, seed) = (findings.study, findings.study.report.seed);
    let read = |file: &Path| Ok(Sample::read(file, ACROSS * DOWN, seed)?.signals);
    let axes = &study.axes;
    let choice = Choice::of(findings, study.generated());
    let mut pictured = data_sets(study);
    study.limit(&mut pictured, MAX_DATA_SETS, "data sets' images");
    for data in &pictured {
        let is_own = |entry: &&Entry| choice::data_set(axes, entry) == *data;
        let slot = |title: &str, color, entry: &Entry| Slot {
            title: title.into(),
            color,
            content: entry.open(Role::Signals, read).map_err(|it| it.status.into()),
        };
        let (mut slots, mut reader) = (Vec::new(), choice.reader());
        let real: Vec<_> = study.real().into_iter().filter(is_own).collect();
        for (setting, title) in choice::training_sets(axes, &real) {
            let entry = choice::training_set(axes, &real, data, &setting);
            slots.extend(entry.map(|it| slot(&title, INK, it)));
        }
        slots.extend(choice.variants.iter().filter_map(|variant| {
            let title = if variant.title.is_empty() { "Generated" } else { &variant.title };
            Some(Slot {
                title: title.into(),
                color: variant.color,
                content: reader.open(variant, data, Role::Signals, read)?,
            })
        }));
        let others = study.other_signals().into_iter().filter(is_own).take(MOST_OTHERS);
        slots.extend(others.map(|it| slot(&capitalised(it.input), GREY, it)));
        let title = phrase(["Images", &axes.describe(data)]);
        let about = format!(
            "Up to {} images of each set, drawn at random with the report's seed {seed}, not chosen \
             ones. All are shaded over the range of the first set's.",
            ACROSS * DOWN
        );
        let (picture, subject) = (picture(&slots)?, axes.data_set(data));
        gallery.add(&KIND, subject.map_or("", |it| it), title, reader.caption(&about), picture)?;
    }
    Ok(())
}

/// Fills a rectangle with an image whose rows have `width` values.
pub fn shade(sheet: &Sheet, rect: Rect, image: &[f32], width: usize, shades: &Scale) -> Result<()> {
    let [down, across] = [image.len() / width, width].map(|size| size.div_ceil(MAX_SIDE));
    let values = image.chunks(width).step_by(down).flat_map(|row| row.iter().step_by(across));
    sheet.image(rect, width.div_ceil(across), values.map(|&it| shades.fraction(it.into())))
}

fn picture(slots: &[Slot<Signals>]) -> Result<Drawing> {
    Sheet::draw(&[], Grid::new(slots.len(), 1, DOWN as f64 * PITCH + 7.0), |sheet| {
        let first = slots.iter().flat_map(|slot| &slot.content).take(1);
        let shades = Scale::tight("", first.flat_map(|set| &set.values).map(|&value| value.into()));
        for (index, slot) in slots.iter().enumerate() {
            let cell = sheet.cell(index);
            let font = Font { bold: true, ..Font::LABEL }.in_color(slot.color);
            sheet.text(
                &slot.title,
                font,
                (cell.left + 4.0, cell.centre().1),
                Anchor::Upright,
                cell.height,
            )?;
            let set = match &slot.content {
                Ok(set) if set.shape.len() == 2 => set,
                other => {
                    sheet.gap(cell, other.as_ref().err().map_or("no images", |reason| reason))?;
                    continue;
                }
            };
            for (at, image) in set.rows().enumerate() {
                let (left, top) = (
                    cell.left + 13.0 + (at % ACROSS) as f64 * PITCH,
                    cell.top + (at / ACROSS) as f64 * PITCH,
                );
                let rect = Rect { left, top, width: PITCH - 2.0, height: PITCH - 2.0 };
                shade(sheet, rect, image, set.shape[1], &shades)?;
            }
        }
        let cell = sheet.cell(0);
        let bar = Rect {
            left: cell.left + 16.0 + ACROSS as f64 * PITCH,
            top: cell.top + 3.0,
            width: 5.0,
            height: cell.height - 10.0,
        };
        sheet.colour_bar(bar, &shades, 24.0)?;
        Ok(())
    })
}
