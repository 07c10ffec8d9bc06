//! Table I, and the tables of every other metric.

use super::{MAX_TABLES, copying, export, floor, left_out, table::Table};
use crate::{
    catalogue::{AUGMENTATION, DISTRIBUTION, FEATURES},
    paper,
    stability::{self, LATE, STRETCHES},
    study::{Axes, Study},
    summary::{Series, by_input},
    text::phrase,
};
use maud::{Markup, html};
use std::collections::BTreeSet;

/// How the values were averaged.
pub fn averaging(axes: &Axes, series: &[&Series]) -> String {
    let cells = series.iter().flat_map(|it| it.cells.values());
    let counts: BTreeSet<usize> =
        cells.map(|it| it.values.len() + it.missing.values().sum::<usize>()).collect();
    let (Some(fewest), Some(most @ 2..)) = (counts.first(), counts.last()) else {
        return "Each value is one job's.".into();
    };
    let over = if axes.over.is_empty() { "equal labels".into() } else { axes.over.join(" and ") };
    let jobs = if fewest < most { format!("{fewest} to {most}") } else { most.to_string() };
    format!(
        "Mean over {over} ({jobs} jobs), with the distance to the greatest and the least value."
    )
}

/// The share of Table I that one input gives.
pub struct Part<'a> {
    pub series: Vec<&'a Series<'a>>,
    is_score: bool,
    pub title: String,
    pub about: String,
}

pub fn parts<'a>(axes: &Axes, series: &'a [Series<'a>]) -> Vec<Part<'a>> {
    let all = by_input(series.iter().filter(|it| it.paper.is_some()));
    let uses = |part: &[&Series]| part[0].paper.map(|metric| metric.uses);
    let part = |series: &Vec<&'a Series<'a>>| {
        let is_score = uses(series) == Some(paper::SCORE);
        let (name, better) = match is_score {
            true => ("Discriminative score", "Lower is better."),
            false => ("Match analysis", "A higher match is better; for the rest, lower."),
        };
        let is_alone = all.iter().filter(|other| uses(other) == uses(series)).count() == 1;
        let title = phrase([&*axes.heading(name), if is_alone { "" } else { series[0].input }]);
        Part {
            series: series.clone(),
            is_score,
            title,
            about: format!("{better} {}", averaging(axes, series)),
        }
    };
    all.iter().take(MAX_TABLES).map(part).collect()
}

pub fn table_one(study: &Study, series: &[Series]) -> Markup {
    let (axes, parts) = (&study.axes, parts(&study.axes, series));
    html! {
        @for (Part { series: part, is_score, title, about }, letter) in parts.iter().zip('a'..) {
            @let caption = html! {
                b { "Table I" @if parts.len() > 1 { (letter) } ". " (title) "." } " " (about) " "
                a.file href=(export::LATEX) { "LaTeX" } " " a.file href=(export::MARKDOWN) { "Markdown" }
            };
            (Table::new(axes, part).render(caption))
            p.note {
                @if *is_score {
                    (floor::note(study, part[0].input))
                    @if axes.has_simulated_blips() {
                        " The paper's blips were real, so simulated ones are not measured on the"
                        " same data."
                    }
                } @else {
                    "Each generated signal against its best template. KS compares those templates'"
                    " masses with the training set's. The paper may define the shift differently."
                }
            }
        }
        @if !parts.is_empty() && axes.follows_paper() {
            p.note {
                "Paper: Dooney, Bromuri and Curier (2022), " i { "DVGAN: Stabilize Wasserstein GAN "
                "training for time-domain Gravitational Wave physics" } ", Table I. Its bounds are"
                " over five iterations, which may be evaluations of one model."
            }
        }
    }
}

pub fn distribution(study: &Study, series: &[Series]) -> Markup {
    let note = html! {
        "1-NN accuracy is the share of all signals whose nearest neighbour is of their own side: "
        "0.5 if the sides cannot be told apart, and a small p says that they can. Precision is the "
        "share of generated signals that lie among real ones, and recall the reverse; a signal that "
        "is unlike every real one in size, length or frequency counts for neither. The two "
        "distances are to the other side's nearest signal: 0 for an equal one, and about 1 for "
        "silence or noise. Copied is the share of generated signals as near to a training signal as "
        "the nearest 1% of new real ones; novelty is their median distance over that of new real "
        "ones, and well under 1 means memorising. The spectral error compares mean power spectra."
    };
    html! { (copying::render(study)) (listed(study, series, DISTRIBUTION, note)) }
}

pub fn features(study: &Study, series: &[Series]) -> Markup {
    let note = html! {
        "An error is the Wasserstein distance between the generated and the real signals' values, "
        "over the real mean: 0 is best, and half the amplitude gives 0.5. Bandwidth and duration "
        "span the middle 80% of a signal's energy. Medians are in hertz and seconds, or without a "
        "sample rate in cycles per sample and samples. The floor's medians are the real signals'."
    };
    listed(study, series, FEATURES, note)
}

/// The tables of the evaluation `uses`, which has a section of its own.
fn listed(study: &Study, series: &[Series], uses: &str, note: Markup) -> Markup {
    tables(study, series.iter().filter(|it| it.uses == uses && it.place().is_some()), Some(note))
}

pub fn stability(study: &Study, series: &[Series]) -> Markup {
    let series = series.iter().filter(|it| stability::parse(it.name).is_some());
    let has_basis = series.clone().flat_map(|it| it.cells.values()).any(|it| it.is_other_method);
    let note = html! {
        "Of each critic's Wasserstein estimate in the last " (100.0 * LATE) "% of the steps. Spread "
        "is its standard deviation, which includes the noise of single batches. Drift is that of "
        "its means over " (STRETCHES) " stretches. Lower is steadier, but not thereby better, and "
        "a falling learning rate steadies any training. Compare along a row only: critics of "
        "different views have different scales, and their average would be smoother by itself."
        @if has_basis {
            " A critic in a fitted basis has its own units, so compare it only with another such."
        }
    };
    tables(study, series, Some(note))
}

pub fn others(study: &Study, series: &[Series]) -> Markup {
    let is_other = |it: &&Series| {
        it.uses != AUGMENTATION
            && it.paper.is_none()
            && it.place().is_none()
            && stability::parse(it.name).is_none()
    };
    tables(study, series.iter().filter(is_other), None)
}

/// A table for each input.
fn tables<'a>(
    study: &'a Study,
    series: impl Iterator<Item = &'a Series<'a>>,
    note: Option<Markup>,
) -> Markup {
    let tables = by_input(series);
    html! {
        @for table in tables.iter().take(MAX_TABLES) {
            @let caption = html! {
                b { (study.axes.heading(table[0].input)) "." } " " (averaging(&study.axes, table))
            };
            (Table::new(&study.axes, table).render(caption))
        }
        (left_out(tables.len(), MAX_TABLES, "inputs"))
        @if let Some(note) = note.filter(|_| !tables.is_empty()) { p.note { (note) } }
    }
}
