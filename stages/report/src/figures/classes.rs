//! Signals by class: a row for each, with the training set's beside each model's.

use super::{
    Gallery, Kind, Slot,
    choice::{self, Choice, MAX_DATA_SETS},
    sample::{self, Sample},
    thumbnails::Thumbnails,
};
use crate::{
    compare::Findings,
    plot::{Anchor, Drawing, Font, GREY, Grid, INK, Rect, Sheet, WIDTH},
    study::{Entry, mixtures},
    text::phrase,
    told::Role,
};
use anyhow::Result;
use indexmap::IndexMap;
use pipe_format_signals::{PARAMS, npy::Array};
use pipe_format_table::classes::{CLASS_COLUMNS, Classes, fold};
use std::path::Path;

const KIND: Kind = Kind { section: "Signals", number: "4", file: "classes" };
const LABEL: &str = CLASS_COLUMNS[0];
const MOST_ROWS: usize = 24;
/// A column with more distinct values than this is taken to hold measurements, not classes.
const MOST_CLASSES: usize = 100;
/// The pictures in a row, which the sets share out.
const ACROSS: usize = 8;
/// In points: the most room for a class's name, and the room between two sets.
const NAME: f64 = 90.0;
const BETWEEN: f64 = 6.0;

/// For each class by its folded name, its name and some of its signals.
type ByClass = IndexMap<String, (String, Sample)>;

fn classes(file: &Path, column: &str) -> Result<Classes> {
    Classes::read(&file.with_file_name(PARAMS), column, Array::open(file)?.count)
}

/// Whether a set has classes. Most do not, which is no fault.
fn has_classes(entry: &Entry, column: &str) -> bool {
    let found = entry.open(Role::Signals, |file| classes(file, column));
    found.is_ok_and(|it| it.names.len() <= MOST_CLASSES)
}

/// The training set's column of classes. A generated set repeats it after its labels, if it is
/// another.
fn learnt_column(generated: &Entry) -> Option<String> {
    let columns = generated.open(Role::Signals, |file| Ok(mixtures::columns(file))).ok()?;
    let [first, second] = <[String; 2]>::try_from(columns).ok()?;
    (first == LABEL).then_some(second)
}

fn read(file: &Path, column: &str, count: usize, seed: u64) -> Result<ByClass> {
    let Classes { names, of_rows } = classes(file, column)?;
    let drawn = (0..names.len()).map(|class| {
        let rows = Vec::from_iter((0..of_rows.len()).filter(|&row| of_rows[row] == class));
        sample::draw(rows.len(), count, seed).into_iter().map(|at| rows[at]).collect()
    });
    let samples = Sample::read_groups(file, &Vec::from_iter(drawn))?;
    Ok(names.into_iter().zip(samples).map(|it| (fold(&it.0), it)).collect())
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes, seed) = (findings.study, &findings.study.axes, findings.study.report.seed);
    let generated = Vec::from_iter(study.generated().filter(|it| has_classes(it, LABEL)));
    let choice = Choice::of(findings, generated.iter().copied());
    let mut real = study.real();
    real.dedup_by_key(|entry| choice::data_set(axes, entry));
    let of_real = real.iter().map(|entry| choice::data_set(axes, entry));
    let data_sets = axes.distinct(of_real.chain(choice.data_sets.clone()));
    for data in data_sets.iter().take(MAX_DATA_SETS) {
        let is_own = |entry: &&&Entry| choice::data_set(axes, entry) == *data;
        let training = real.iter().find(is_own);
        let learnt = generated.iter().find(is_own).and_then(|it| learnt_column(it));
        let mut columns = learnt.iter().map(String::as_str).chain([LABEL]);
        let training = training.and_then(|it| Some((it, columns.find(|of| has_classes(it, of))?)));
        let models = choice.variants.iter().filter(|it| it.entries.iter().any(|it| is_own(&it)));
        let sets = usize::from(training.is_some()) + models.count();
        let count = (ACROSS / sets.max(1)).max(1);

        let (mut slots, mut reader) = (Vec::new(), choice.reader());
        slots.extend(training.map(|(entry, column)| {
            let content = entry.open(Role::Signals, |file| read(file, column, count, seed));
            let content = content.inspect_err(|it| reader.note_unreadable(entry, it));
            let title = choice::training_sets(axes, &[entry]).remove(0).1;
            Slot { title, color: INK, content: content.map_err(|it| it.status.into()) }
        }));
        slots.extend(choice.variants.iter().filter_map(|variant| {
            let read = |file: &Path| read(file, LABEL, count, seed);
            let content = reader.open(variant, data, Role::Signals, read)?;
            let title = if variant.title.is_empty() { "Generated" } else { &variant.title };
            Some(Slot { title: title.into(), color: variant.color, content })
        }));
        let all = || slots.iter().flat_map(|slot| &slot.content).flatten();
        let mut rows = IndexMap::new();
        for (class, (name, _)) in all() {
            rows.entry(class.as_str()).or_insert(name.as_str());
        }
        if rows.len() < 2 {
            continue;
        }
        let mut rows = Vec::from_iter(rows);
        let cut = study.limit(&mut rows, MOST_ROWS, "classes' signals");
        let thumbnails = Thumbnails::of(all().map(|(_, (_, sample))| &sample.signals));
        let mut about = format!(
            "Up to {count} of each class and set, drawn at random with the report's seed {seed}, not \
             chosen ones. {}",
            thumbnails.about(all().find_map(|(_, (_, sample))| sample.rate))
        );
        about.extend(cut.map(|it| format!(" {it}")));
        let title = axes.heading(&phrase(["Signals by class", &axes.describe(data)]));
        let picture = picture(&slots, &rows, count, &thumbnails)?;
        let subject = axes.data_set(data).map_or("", |label| label);
        gallery.add(&KIND, subject, title, reader.caption(&about), picture)?;
    }
    Ok(())
}

/// Each of the `rows` is a class's folded name and its name. A set has room for `count` in each.
fn picture(
    slots: &[Slot<ByClass>],
    rows: &[(&str, &str)],
    count: usize,
    thumbnails: &Thumbnails,
) -> Result<Drawing> {
    let name = rows.iter().map(|it| Font::LABEL.width(it.1)).fold(0.0, f64::max).min(NAME);
    let width = (WIDTH - 8.0 - name) / slots.len() as f64 - BETWEEN;
    let pitch = width / count as f64;
    let height = thumbnails.row_height(pitch);
    // A set's swept labels get a line of their own, below its model.
    let head = if slots.iter().any(|it| it.title.contains(", ")) { 23.0 } else { 13.0 };
    Sheet::draw(&[], Grid::new(1, 1, head + rows.len() as f64 * height + 4.0), |sheet| {
        let all = sheet.cell(0);
        let top = |row: usize| all.top + head + row as f64 * height;
        for (row, (_, class)) in rows.iter().enumerate() {
            let at = (all.left + name, top(row) + height / 2.0);
            sheet.text(class, Font::LABEL, at, Anchor::Before, name)?;
        }
        for (index, slot) in slots.iter().enumerate() {
            let left = all.left + name + BETWEEN + index as f64 * (width + BETWEEN);
            let (middle, bold) = (left + width / 2.0, Font { bold: true, ..Font::LABEL });
            let (model, swept) = slot.title.split_once(", ").unwrap_or((&slot.title, ""));
            for (text, font, down) in [(model, bold, 5.0), (swept, Font::TICK, 15.0)] {
                let at = (middle, all.top + down);
                sheet.text(text, font.in_color(slot.color), at, Anchor::Centre, width)?;
            }
            for (row, (class, _)) in rows.iter().enumerate() {
                let found = slot.content.as_ref().map_err(String::as_str);
                match found.and_then(|it| it.get(*class).ok_or("none")) {
                    Ok((_, Sample { signals, .. })) => {
                        for at in 0..signals.rows().count() {
                            let left = left + at as f64 * pitch;
                            let cell = Rect { left, top: top(row), width: pitch, height };
                            thumbnails.draw(sheet, cell, (signals, at), slot.color)?;
                        }
                    }
                    Err(reason) => {
                        let at = (middle, top(row) + height / 2.0);
                        sheet.text(reason, Font::TICK.in_color(GREY), at, Anchor::Centre, width)?;
                    }
                }
            }
        }
        Ok(())
    })
}
