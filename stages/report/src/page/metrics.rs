//! Table I, and the tables of every other metric.

use super::{MAX_TABLES, left_out, table::Table};
use crate::{
    number, paper,
    study::{Axes, Study},
    summary::{Series, by_input},
};
use maud::{Markup, html};
use std::collections::BTreeSet;

/// How the values were averaged.
fn averaging(axes: &Axes, series: &[&Series]) -> Markup {
    let cells = series.iter().flat_map(|it| it.cells.values());
    let counts: BTreeSet<usize> =
        cells.map(|it| it.finite + it.missing.values().sum::<usize>()).collect();
    let over = axes.over.join(" and ");
    html! {
        @match (counts.first(), counts.last()) {
            (Some(fewest), Some(most @ 2..)) => {
                "Mean over " @if over.is_empty() { "equal labels" } @else { (over) } " ("
                @if fewest < most { (fewest) " to " } (most)
                " jobs), with the distance to the greatest and the least value."
            }
            _ => "Each value is one job's.",
        }
    }
}

/// The mean |½ − accuracy| of a classifier that only guesses, on `tested` signals.
fn chance(tested: f64) -> f64 {
    (2.0 * std::f64::consts::PI * tested).sqrt().recip()
}

fn floor(study: &Study, input: &str) -> Markup {
    let jobs = study.entries.iter().filter(|entry| entry.input == input);
    let counts = jobs.filter_map(|entry| entry.member.lineage.first()?.settings["count"].as_u64());
    // A fifth of both sides is kept for the test.
    let tested = counts.map(|count| count * 2 / 5).filter(|&count| count > 0).min().unwrap_or(1200);
    html! {
        "The score is |½ − accuracy| of a small CNN that tells real from generated signals, "
        "from 0 to 0.5. Chance alone gives about " (number::fixed(chance(tested as f64), 3)) " on "
        (number::count(tested as usize)) " test signals, so that is the floor. The CNN is weak: "
        "read the score beside the other metrics and the figures."
    }
}

pub fn table_one(study: &Study, series: &[Series]) -> Markup {
    let axes = &study.axes;
    let parts = by_input(series.iter().filter(|it| it.paper.is_some()));
    let uses = |part: &[&Series]| part[0].paper.map(|metric| metric.uses);
    html! {
        @for (part, letter) in parts.iter().zip('a'..='z') {
            @let is_score = uses(part) == Some(paper::SCORE);
            @let alike = parts.iter().filter(|other| uses(other) == uses(part)).count();
            @let caption = html! {
                b {
                    "Table I" @if parts.len() > 1 { (letter) } ". "
                    (axes.heading(if is_score { "Discriminative score" } else { "Match analysis" }))
                    @if alike > 1 { ", " (part[0].input) }
                    "."
                }
                @if is_score { " Lower is better. " }
                @else { " A higher match is better; for the rest, lower. " }
                (averaging(axes, part))
            };
            (Table::new(axes, part).render(caption))
            p.note {
                @if is_score {
                    (floor(study, part[0].input))
                    @if axes.has_simulated_blips() {
                        " The blips here are simulated and the paper's were real, so the two"
                        " are not measured on the same data."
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

pub fn others(study: &Study, series: &[Series]) -> Markup {
    let tables = by_input(series.iter().filter(|it| it.paper.is_none()));
    html! {
        @for table in tables.iter().take(MAX_TABLES) {
            @let caption = html! {
                b { (study.axes.heading(table[0].input)) "." } " " (averaging(&study.axes, table))
            };
            (Table::new(&study.axes, table).render(caption))
        }
        (left_out(tables.len(), MAX_TABLES, "inputs"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_is_the_binomial_expectation() {
        let mut probability = 0.5f64.powi(600);
        let mut expected = 0.0;
        for right in (0..=600).map(f64::from) {
            expected += probability * (0.5 - right / 600.0).abs();
            probability *= (600.0 - right) / (right + 1.0);
        }
        assert!((chance(600.0) / expected - 1.0).abs() < 1e-3);
    }
}
