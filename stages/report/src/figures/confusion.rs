//! Confusion matrices: what a classifier takes real and generated signals of each class for.

use super::{
    Gallery, Kind, Slot,
    choice::{self, Choice, Reader, Variant},
};
use crate::{
    compare::Findings,
    plot::{
        Anchor, Color, Drawing, Font, GREY, Grid, INK, RGBColor, Rect, Sheet, WHITE, WIDTH, stroke,
    },
    study::{Axes, Labels},
    text::{list, phrase},
    told::Role,
};
use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use std::{collections::HashSet, path::Path};

const KIND: Kind = Kind { section: "Confusion", number: "C", file: "confusion" };
const MOST_CLASSES: usize = 30;
/// With more classes than this, a matrix takes the figure's whole width.
const MOST_SIDE_BY_SIDE: usize = 10;
/// The colour of a share of 1. Smaller ones fade to white.
const FULL: RGBColor = RGBColor(8, 69, 148);

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Set {
    Real,
    Generated,
}

/// One line of the file.
#[derive(Deserialize)]
struct Record {
    set: Set,
    class: String,
    predicted: String,
    share: f64,
    count: f64,
}

/// For each class and each prediction, the number of signals.
#[derive(Default, PartialEq)]
struct Matrix(IndexMap<String, IndexMap<String, f64>>);

impl Matrix {
    fn pool(records: &[Record], set: Set) -> Self {
        let mut matrix = Self::default();
        for record in records.iter().filter(|it| it.set == set) {
            let row = matrix.0.entry(record.class.clone()).or_default();
            *row.entry(record.predicted.clone()).or_default() += record.count;
        }
        matrix
    }

    /// `None` if the class has no signals.
    fn share(&self, class: &str, predicted: &str) -> Option<f64> {
        let row = self.0.get(class)?;
        let total: f64 = row.values().sum();
        (total > 0.0).then(|| row.get(predicted).unwrap_or(&0.0) / total)
    }
}

fn read(file: &Path) -> Result<Vec<Record>> {
    let read = || {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(file)?;
        let records: Vec<Record> = reader.deserialize().collect::<Result<_, _>>()?;
        ensure!(!records.is_empty(), "it has no rows");
        let is_valid = |it: &Record| {
            it.count == 0.0 || it.count > 0.0 && it.count.is_finite() && it.share <= 1.0
        };
        ensure!(records.iter().all(is_valid), "expected counts of 0 or more, and shares up to 1");
        Ok(records)
    };
    let name = file.file_name().unwrap_or_default().display();
    read().with_context(|| format!("cannot read {name} as `set,class,predicted,share,count`"))
}

/// The records of all a variant's jobs on a data set, or the words for the gap. `None` means that
/// there is no such job. Jobs that are lacking get a sentence in `notes`.
fn gather(
    axes: &Axes,
    (variant, data): (&Variant, &Labels),
    reader: &mut Reader,
    notes: &mut String,
) -> Option<Result<Vec<Record>, String>> {
    let (mut records, mut faults, mut jobs) = (Vec::new(), Vec::new(), HashSet::new());
    let own = variant.entries.iter().filter(|it| choice::data_set(axes, it) == *data);
    for entry in own.filter(|it| jobs.insert(&it.work)) {
        match entry.open(Role::Confusion, read) {
            Ok(more) => records.extend(more),
            Err(fault) => {
                reader.note_unreadable(entry, &fault);
                faults.push(fault.status);
            }
        }
    }
    if records.is_empty() {
        return (!faults.is_empty()).then(|| Err(list(IndexSet::<_>::from_iter(faults))));
    }
    if !faults.is_empty() {
        let (name, total) = (phrase(["Generated", &variant.title]), jobs.len());
        *notes += &format!(" {name}: {} of {total} jobs.", total - faults.len());
    }
    Some(Ok(records))
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes) = (findings.study, &findings.study.axes);
    let choice = Choice::of(findings, study.holding(Role::Confusion));
    for data in &choice.data_sets {
        let mut about = String::from(
            "Each row is the signals of one class, and each cell the percentage of them that a \
             classifier takes for the class of its column. An empty cell has none.",
        );
        if !axes.over.is_empty() {
            about += &format!(" Counts are pooled over {}.", axes.over.join(" and "));
        }
        let (mut slots, mut reader) = (Vec::<Slot<Matrix>>::new(), choice.reader());
        let mut last_real: Option<usize> = None;
        for variant in &choice.variants {
            let Some(records) = gather(axes, (variant, data), &mut reader, &mut about) else {
                continue;
            };
            // Models mostly share one classifier, whose matrix of real signals is then drawn once.
            let real = Matrix::pool(records.as_deref().unwrap_or_default(), Set::Real);
            let is_new = last_real.is_none_or(|at| slots[at].content.as_ref() != Ok(&real));
            if is_new && !real.0.is_empty() {
                let whose = if last_real.is_some() { &variant.title } else { "" };
                let title = phrase(["Real held-out", whose]);
                last_real = Some(slots.len());
                slots.push(Slot { title, color: INK, content: Ok(real) });
            }
            let content = records.map(|it| Matrix::pool(&it, Set::Generated));
            if !content.as_ref().is_ok_and(|it| it.0.is_empty()) {
                let title = phrase(["Generated", &variant.title]);
                slots.push(Slot { title, color: variant.color, content });
            }
        }
        if slots.is_empty() {
            continue;
        }
        let rows = slots.iter().flat_map(|it| &it.content).flat_map(|it| &it.0);
        let names = rows.clone().map(|it| it.0).chain(rows.flat_map(|it| it.1.keys()));
        let mut classes = Vec::from_iter(IndexSet::<_>::from_iter(names.map(String::as_str)));
        let cut = study.limit(&mut classes, MOST_CLASSES, "classes of a confusion matrix");
        about.extend(cut.map(|it| format!(" {it}")));
        let title = axes.heading(&phrase(["Confusion matrices", &axes.describe(data)]));
        let subject = axes.data_set(data).map_or("", |label| label);
        gallery.add(&KIND, subject, title, reader.caption(&about), picture(&slots, &classes)?)?;
    }
    Ok(())
}

/// The sizes that all matrices of a figure share, in points.
struct Layout {
    /// The room for a name.
    name: f64,
    cell_width: f64,
    cell_height: f64,
    /// Whether the names of the columns stand upright.
    is_upright: bool,
}

impl Layout {
    /// Around a matrix: its title above, and a scale's title at its left and below.
    const EDGE: f64 = 15.0;

    fn of(classes: &[&str], columns: usize) -> Self {
        let width = (WIDTH - 8.0) / columns as f64 - Self::EDGE - 10.0;
        let widest = classes.iter().map(|it| Font::TICK.width(it)).fold(0.0, f64::max);
        let count = classes.len().max(1) as f64;
        let name = widest.min(120.0).min(0.45 * width).min(width - 13.5 * count);
        let cell_width = ((width - name) / count).min(60.0);
        let cell_height =
            cell_width.min(if classes.len() > MOST_SIDE_BY_SIDE { 13.0 } else { 28.0 });
        Self { name, cell_width, cell_height, is_upright: widest > cell_width - 2.0 }
    }

    fn below(&self) -> f64 {
        4.0 + if self.is_upright { self.name } else { Font::TICK.size }
    }
}

fn picture(slots: &[Slot<Matrix>], classes: &[&str]) -> Result<Drawing> {
    let columns = if classes.len() > MOST_SIDE_BY_SIDE { 1 } else { 2 };
    let (layout, count) = (Layout::of(classes, columns), classes.len().max(1) as f64);
    let (width, height) = (count * layout.cell_width, count * layout.cell_height);
    let grid = Grid::new(slots.len(), columns, height + layout.below() + 2.0 * Layout::EDGE + 8.0);
    Sheet::draw(&[], grid, |sheet| {
        for (index, slot) in slots.iter().enumerate() {
            let cell = sheet.cell(index);
            let left = cell.left + Layout::EDGE + layout.name + 3.0;
            let map = Rect { left, top: cell.top + Layout::EDGE, width, height };
            let font = Font { bold: true, ..Font::LABEL }.in_color(slot.color);
            let middle = if font.width(&slot.title) < width { map } else { cell }.centre().0;
            let at = (middle, cell.top + 7.0);
            sheet.text(&slot.title, font, at, Anchor::Centre, cell.width - 4.0)?;
            match &slot.content {
                Ok(matrix) => {
                    cells(sheet, map, &layout, matrix, classes)?;
                    names(sheet, map, &layout, classes)?;
                }
                Err(reason) => sheet.gap(cell.inset(0.0, Layout::EDGE, 0.0, 0.0), reason)?,
            }
        }
        Ok(())
    })
}

fn names(sheet: &Sheet, map: Rect, layout: &Layout, classes: &[&str]) -> Result<()> {
    let anchor = if layout.is_upright { Anchor::UprightBelow } else { Anchor::Below };
    for (index, class) in classes.iter().enumerate() {
        let place = index as f64 + 0.5;
        let at = (map.left - 3.0, map.top + place * layout.cell_height);
        sheet.text(class, Font::TICK, at, Anchor::Before, layout.name)?;
        let at = (map.left + place * layout.cell_width, map.bottom() + 3.0);
        sheet.text(class, Font::TICK, at, anchor, layout.name)?;
    }
    let at = (map.left - layout.name - 12.0, map.centre().1);
    sheet.text("Class", Font::LABEL, at, Anchor::Upright, map.height)?;
    let at = (map.centre().0, map.bottom() + layout.below() + 4.0);
    sheet.text("Predicted", Font::LABEL, at, Anchor::Below, map.width)
}

fn cells(
    sheet: &Sheet,
    map: Rect,
    layout: &Layout,
    matrix: &Matrix,
    classes: &[&str],
) -> Result<()> {
    let (width, height) = (layout.cell_width, layout.cell_height);
    let font = if width > 30.0 { Font::TITLE } else { Font::TICK };
    for (row, class) in classes.iter().enumerate() {
        for (column, predicted) in classes.iter().enumerate() {
            let (left, top) = (map.left + column as f64 * width, map.top + row as f64 * height);
            let rect = Rect { left, top, width, height };
            let (text, ink) = match matrix.share(class, predicted) {
                None => ("–".into(), GREY),
                Some(0.0) => continue,
                Some(share) => {
                    sheet.rectangle(rect, FULL.mix(share).filled())?;
                    (percent(share, width > 22.0), if share > 0.6 { WHITE } else { INK })
                }
            };
            sheet.text(&text, font.in_color(ink), rect.centre(), Anchor::Centre, width - 1.0)?;
        }
    }
    let rule = stroke(GREY.mix(0.4), 0.3);
    for place in (1..classes.len()).map(|it| it as f64) {
        let (x, y) = (map.left + place * width, map.top + place * height);
        sheet.line(&[(x, map.top), (x, map.bottom())], rule)?;
        sheet.line(&[(map.left, y), (map.right(), y)], rule)?;
    }
    sheet.rectangle(map, stroke(INK, 0.6))
}

/// A share above 0 is never printed as 0.
fn percent(share: f64, has_decimal: bool) -> String {
    match (100.0 * share, has_decimal) {
        (100.0.., _) => "100".into(),
        (..0.1, true) => "<0.1".into(),
        (..1.0, false) => "<1".into(),
        (value, _) => crate::number::fixed(value, has_decimal.into()),
    }
}
