//! Signals that mix classes, under each class's share: walks from class to class, or single ones.

use super::{
    Gallery, Kind,
    choice::Choice,
    sample::{self, Sample},
    thumbnails::Thumbnails,
};
use crate::{
    compare::Findings,
    plot::{Anchor, Drawing, Font, GREY, Grid, INK, RGBColor, Rect, Sheet, WIDTH},
    study::mixtures::Mixtures,
    text::phrase,
    told::Role,
};
use anyhow::{Result, ensure};
use pipe_format_signals::npy::Array;
use std::path::Path;

const KIND: Kind = Kind { section: "Hybrids", number: "H", file: "hybrids" };
const MOST_FIGURES: usize = 8;
const WALKS: usize = 4;
/// Of a longer walk, every second signal is drawn, or every fourth, and so on.
const MOST_STEPS: usize = 13;
/// Of a set without walks.
const SINGLE: usize = 8;
const MOST_CLASSES: usize = 24;
/// In points: the most room for a class's name, and the height of its line of shares.
const NAME: f64 = 90.0;
const LINE: f64 = 10.0;

struct Hybrids {
    are_walks: bool,
    /// Each class that takes part, with its share in each column.
    shares: Vec<(String, Vec<f64>)>,
    rows: Vec<Sample>,
}

/// The places of a walk's signals that are drawn. Both ends are among them.
fn steps(length: usize) -> Vec<usize> {
    let stride = (length - 1).div_ceil(MOST_STEPS - 1).next_power_of_two();
    (0..length - 1).step_by(stride).chain([length - 1]).collect()
}

/// The rows of the first walks, as far as they have the same shares as the very first.
fn walks(numbers: &[f64], shares: &[(String, Vec<f64>)]) -> Vec<Vec<usize>> {
    let rows = Vec::from_iter(0..numbers.len());
    let walks = Vec::from_iter(rows.chunk_by(|&a, &b| numbers[a] == numbers[b]).take(WALKS));
    let (first, steps) = (walks[0], steps(walks[0].len()));
    let is_alike = |walk: &&&[usize]| {
        let is_same = |(&a, &b): (&usize, &usize)| shares.iter().all(|it| it.1[a] == it.1[b]);
        walk.len() == first.len() && walk.iter().zip(first).all(is_same)
    };
    let alike = [&first].into_iter().chain(walks[1..].iter().filter(is_alike));
    alike.map(|walk| steps.iter().map(|&at| walk[at]).collect()).collect()
}

fn read(file: &Path, seed: u64) -> Result<Hybrids> {
    let count = Array::open(file)?.count;
    ensure!(count > 0, "there are no signals");
    let Mixtures { shares, walks: numbers } = Mixtures::read(file, count)?;
    let rows = match &numbers {
        Some(numbers) => walks(numbers, &shares),
        None => vec![sample::draw(count, SINGLE, seed)],
    };
    let drawn = |(class, all): (String, Vec<f64>)| {
        (class, Vec::from_iter(rows[0].iter().map(|&row| all[row])))
    };
    let shares = shares.into_iter().map(drawn).filter(|it| it.1.iter().any(|&share| share > 0.0));
    let mut shares = Vec::from_iter(shares);
    if numbers.is_some() {
        shares.sort_by_key(|it| it.1.iter().position(|&share| share > 0.0));
    }
    Ok(Hybrids { are_walks: numbers.is_some(), shares, rows: Sample::read_groups(file, &rows)? })
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes, seed) = (findings.study, &findings.study.axes, findings.study.report.seed);
    let choice = Choice::of(findings, study.hybrids());
    let all = choice.data_sets.iter().flat_map(|data| {
        let choice = &choice;
        choice.variants.iter().filter_map(move |variant| {
            let mut reader = choice.reader();
            let hybrids = reader.open(variant, data, Role::Signals, |file| read(file, seed))?;
            Some((data, variant, reader, hybrids.ok()?))
        })
    });
    let mut all = Vec::from_iter(all);
    study.limit(&mut all, MOST_FIGURES, "figures of hybrids");
    for (data, variant, reader, mut hybrids) in all {
        let cut = study.limit(&mut hybrids.shares, MOST_CLASSES, "classes of hybrids");
        let thumbnails = Thumbnails::of(hybrids.rows.iter().map(|it| &it.signals));
        let (title, which) = match hybrids.are_walks {
            true => (
                "From class to class",
                "The first walks of the set, one in each row. Along a row the noise stays the same."
                    .into(),
            ),
            false => ("Hybrids", format!("Drawn at random with the report's seed {seed}.")),
        };
        let scales = thumbnails.about(hybrids.rows[0].rate);
        let mut about = format!("{which} Above each column is each class's share. {scales}");
        about.extend(cut.map(|it| format!(" {it}")));
        let title = axes.heading(&phrase([title, &axes.describe(data), &variant.title]));
        let picture = picture(&hybrids, &thumbnails, variant.color)?;
        let labels = data.values().chain(axes.model(&variant.entries[0].group));
        let subject =
            phrase([variant.entries[0].input].into_iter().chain(labels.map(String::as_str)));
        gallery.add(&KIND, &subject, title, reader.caption(&about), picture)?;
    }
    Ok(())
}

fn picture(hybrids: &Hybrids, thumbnails: &Thumbnails, color: RGBColor) -> Result<Drawing> {
    let Hybrids { shares, rows, .. } = hybrids;
    let name = shares.iter().map(|it| Font::TICK.width(&it.0)).fold(0.0, f64::max).min(NAME);
    let columns = rows[0].signals.rows().count();
    let pitch = (WIDTH - 12.0 - name) / columns.max(SINGLE) as f64;
    let (head, height) = (shares.len() as f64 * LINE + 3.0, thumbnails.row_height(pitch));
    Sheet::draw(&[], Grid::new(1, 1, head + rows.len() as f64 * height + 4.0), |sheet| {
        let all = sheet.cell(0);
        let left = |column: usize| all.left + name + 4.0 + column as f64 * pitch;
        for (line, (class, shares)) in shares.iter().enumerate() {
            let y = all.top + (line as f64 + 0.5) * LINE;
            sheet.text(class, Font::TICK, (all.left + name, y), Anchor::Before, name)?;
            for (column, &share) in shares.iter().enumerate() {
                let font = Font { bold: share >= 1.0, ..Font::TICK };
                let font = font.in_color(if share > 0.0 { INK } else { GREY });
                let text = format!("{}%", (1000.0 * share).round() / 10.0);
                let at = (left(column) + pitch / 2.0 - 1.0, y);
                sheet.text(&text, font, at, Anchor::Centre, pitch - 2.0)?;
            }
        }
        for (row, Sample { signals, .. }) in rows.iter().enumerate() {
            for column in 0..columns {
                let top = all.top + head + row as f64 * height;
                let cell = Rect { left: left(column), top, width: pitch, height };
                thumbnails.draw(sheet, cell, (signals, column), color)?;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::steps;

    #[test]
    fn a_thinned_walk_keeps_its_pure_classes() {
        assert_eq!((steps(1), steps(9)), (vec![0], Vec::from_iter(0..9)));
        for length in [17, 25, 33, 57] {
            let kept = steps(length);
            assert!(kept.len() <= 13 && (0..length).step_by(8).all(|it| kept.contains(&it)));
        }
    }
}
