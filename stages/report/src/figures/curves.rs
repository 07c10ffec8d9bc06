//! Figure 3: the curves of trainings, with the models laid over each other.

use super::{
    Gallery, Kind,
    choice::{Choice, Reader, Variant, data_set},
    columns,
};
use crate::{
    compare::Findings,
    number::extent,
    plot::{Color, Drawing, Grid, Panel, Point, Scale, Sheet, Swatch, stroke},
    study::{Entry, Labels, Study},
    text::{capitalised, list, phrase},
    told::{Curve, Role, look_up, setting},
};
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use statrs::statistics::Statistics;
use std::collections::BTreeSet;

const KIND: Kind = Kind { section: "Training", number: "3", file: "losses" };
/// Times are merged down to this many, which is as fine as print shows.
const BINS: usize = 200;
const MOST_PANELS: usize = 12;
/// Of one model and swept setting.
const MOST_JOBS: usize = 50;

/// One column of the logs, which has a panel.
struct Column {
    place: usize,
    told: Curve,
    time: String,
    /// By variant, then by job.
    jobs: IndexMap<usize, Vec<Vec<Point>>>,
}

/// One job's mean from `first` to `last`. If it logged nothing then, it is taken to go straight
/// between the points around, where it has both.
fn value(points: &[Point], first: f64, last: f64) -> Option<f64> {
    let (start, end) =
        (points.partition_point(|it| it.0 < first), points.partition_point(|it| it.0 <= last));
    if start < end {
        return Some(points[start..end].iter().map(|it| it.1).mean());
    }
    let (before, after) = (points[..start].last()?, points.get(end)?);
    Some(before.1 + (after.1 - before.1) * (first.midpoint(last) - before.0) / (after.0 - before.0))
}

/// At each time, the mean over some jobs and their least and greatest value.
fn band(jobs: &[Vec<Point>]) -> Vec<(f64, f64, [f64; 2])> {
    let mut times = Vec::from_iter(jobs.iter().flatten().map(|point| point.0));
    times.sort_unstable_by(f64::total_cmp);
    times.dedup();
    let bin = |times: &[f64]| {
        let (first, last) = (times[0], times[times.len() - 1]);
        let means = Vec::from_iter(jobs.iter().filter_map(|points| value(points, first, last)));
        let (least, most) = extent(means.iter().copied()).unwrap_or((f64::NAN, f64::NAN));
        (times[0].midpoint(last), means.mean(), [least, most])
    };
    times.chunks(times.len().div_ceil(BINS).max(1)).map(bin).collect()
}

/// Reads one data set's logs. Gives the columns to draw, and the variants that have no log.
fn read(
    gallery: &Gallery,
    study: &Study,
    choice: &Choice,
    reader: &mut Reader,
    data: &Labels,
) -> (Vec<(String, Column)>, Vec<String>) {
    let (mut columns, mut gaps, listed) =
        (IndexMap::<(String, String, String), Column>::new(), Vec::new(), &study.report.curves);
    for (index, variant) in choice.variants.iter().enumerate() {
        let mut works = BTreeSet::new();
        let own = variant
            .entries
            .iter()
            .filter(|it| data_set(&study.axes, it) == *data && works.insert(&it.work));
        let mut entries: Vec<&Entry> = own.copied().collect();
        study.limit(&mut entries, MOST_JOBS, "jobs behind a curve");
        let logs: Vec<_> = gallery.job.parallel(|| entries.par_iter().map(|it| it.log()).collect());
        let statuses =
            BTreeSet::from_iter(logs.iter().filter_map(|it| Some(it.as_ref().err()?.status)));
        if !statuses.is_empty() {
            let lacking = logs.iter().filter(|it| it.is_err()).count();
            gaps.push(format!(
                "{} ({lacking} of {}: {})",
                name(variant),
                logs.len(),
                list(statuses)
            ));
        }
        for (entry, log) in entries.into_iter().zip(logs) {
            let Ok(log) = log.inspect_err(|fault| reader.note_unreadable(entry, fault)) else {
                continue;
            };
            if !log.others.is_empty() {
                study.leave_out(format!(
                    "Of the logs of `{}`, these columns cannot be drawn: {}.",
                    entry.input,
                    list(log.others)
                ));
            }
            let chosen = if listed.0.is_empty() { &entry.meaning.curves } else { listed };
            let is_drawn = |name: &str| chosen.0.is_empty() || look_up(chosen, name).is_some();
            for (name, points) in log.curves.into_iter().filter(|it| is_drawn(&it.0)) {
                let (place, told) = entry.curve(&name, study.report).unwrap_or_default();
                let time = log.time.as_ref().map_or("Row of the log".into(), |it| capitalised(it));
                let part = told.apart.as_ref().map(|it| setting(entry.settings(), it).to_string());
                let column = columns
                    .entry((name, time.clone(), part.unwrap_or_default()))
                    .or_insert(Column { place, told, time, jobs: IndexMap::new() });
                let finite = Vec::from_iter(points.iter().copied().filter(|it| it.1.is_finite()));
                if finite.len() < points.len() {
                    study.leave_out(format!(
                        "The curves of {} leave out values that are not finite.",
                        self::name(variant)
                    ));
                }
                column.jobs.entry(index).or_default().push(finite);
            }
        }
    }
    columns.sort_by_key(|_, column| column.place);
    (columns.into_iter().map(|((name, ..), column)| (name, column)).collect(), gaps)
}

fn name<'a>(variant: &'a Variant) -> &'a str {
    if variant.title.is_empty() { variant.entries[0].input } else { &variant.title }
}

pub fn draw(gallery: &mut Gallery, findings: &Findings) -> Result<()> {
    let (study, axes) = (findings.study, &findings.study.axes);
    let choice = Choice::of(findings, study.holding(Role::Curves)).told_apart();
    let notes = IndexSet::<_>::from_iter(
        study.holding(Role::Curves).filter_map(|it| it.meaning.curves_note.as_deref()),
    );
    let (mut places, mut is_first) = (BTreeSet::new(), true);
    for data in &choice.data_sets {
        let mut reader = choice.reader();
        let (mut columns, gaps) = read(gallery, study, &choice, &mut reader, data);
        places.extend(columns.iter().map(|it| it.1.place));
        let cut = study.limit(
            &mut columns,
            MOST_PANELS,
            "columns of the logs (choose them with `curves`)",
        );
        if columns.is_empty() {
            continue;
        }
        let mut about = Vec::new();
        if std::mem::take(&mut is_first) {
            let is_averaged =
                columns.iter().flat_map(|it| it.1.jobs.values()).any(|jobs| jobs.len() > 1);
            about.push(match is_averaged {
                true => format!("A line is the mean over {}, of the jobs that got that far; its band reaches their least and greatest value.", axes.over.join(" and ")),
                false => "Each line is one job.".into(),
            });
            about.push(format!("A long log is averaged down to {BINS} points."));
            about.extend(
                columns
                    .iter()
                    .any(|it| it.1.told.settles)
                    .then(|| "The first 5% may run into the frame.".into()),
            );
            about.extend(notes.iter().map(|it| it.to_string()));
        } else {
            about.push("As above.".into());
        }
        about.extend((!gaps.is_empty()).then(|| format!("No result: {}.", list(gaps))));
        about.extend(cut);
        let title = axes.heading(&phrase(["Curves", &axes.describe(data)]));
        let (subject, caption) =
            (axes.data_set(data).map_or("", |it| it), reader.caption(&about.join(" ")));
        gallery.add(&KIND, subject, title, caption, picture(&choice.variants, &columns)?)?;
    }
    for (_, name) in study.report.curves.names().enumerate().filter(|it| !places.contains(&it.0)) {
        study.leave_out(format!("No log that is drawn has the column `{name}`."));
    }
    Ok(())
}

fn picture(variants: &[Variant], panels: &[(String, Column)]) -> Result<Drawing> {
    let drawn = BTreeSet::from_iter(panels.iter().flat_map(|it| it.1.jobs.keys().copied()));
    let named = drawn.iter().map(|&index| &variants[index]).filter(|it| !it.title.is_empty());
    let legend = Vec::from_iter(named.map(|it| (Swatch::Line(it.color), it.title.clone())));
    let across = columns(panels.len());
    Sheet::draw(
        &legend,
        Grid::new(panels.len(), across, [200.0, 150.0, 130.0][across - 1]),
        |sheet| {
            for (index, (name, column)) in panels.iter().enumerate() {
                let bands = Vec::from_iter(
                    column.jobs.iter().map(|(&it, jobs)| (variants[it].color, band(jobs))),
                );
                let x =
                    Scale::tight(&column.time, bands.iter().flat_map(|it| &it.1).map(|it| it.0));
                let start = |count: usize| if column.told.settles { count / 20 } else { 0 };
                let values = bands
                    .iter()
                    .flat_map(|(_, band)| &band[start(band.len())..])
                    .flat_map(|it| it.2);
                let y = Scale::adaptive(column.told.label.as_ref().unwrap_or(name), values);
                let panel = Panel::framed(sheet, sheet.cell(index), &x, &y)?;
                for (color, band) in &bands {
                    panel.band(
                        &Vec::from_iter(band.iter().map(|it| (it.0, it.2))),
                        color.mix(0.18),
                    )?;
                }
                for (color, band) in &bands {
                    panel.line(
                        &Vec::from_iter(band.iter().map(|it| (it.0, it.1))),
                        stroke(*color, 1.0),
                    )?;
                }
            }
            Ok(())
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_band_spans_the_jobs_that_got_that_far_and_does_not_shift_a_trend() {
        let jobs = [vec![(0.0, 1.0), (1.0, 2.0)], vec![(0.0, 3.0), (0.0, 5.0)]];
        assert_eq!(band(&jobs), [(0.0, 2.5, [1.0, 4.0]), (1.0, 2.0, [2.0, 2.0])]);
        let by_turns = [vec![(0.0, 1.0), (2.0, 1.0)], vec![(1.0, 2.0), (3.0, 2.0)]];
        assert_eq!(band(&by_turns)[1..3], [(1.0, 1.5, [1.0, 2.0]), (2.0, 1.5, [1.0, 2.0])]);
        let trend = band(&[(0..6000).map(|it| (it.into(), it.into())).collect()]);
        assert!(trend.len() == BINS && trend.iter().all(|it| (it.0 - it.1).abs() < 1e-9));
    }
}
