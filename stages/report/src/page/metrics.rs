//! Table I, and the tables of every other metric.

use super::{MAX_ROWS, MAX_TABLES, left_out};
use crate::{
    number, paper,
    study::{Axes, Labels, Study, join, most_specific, only},
    summary::{Series, by_input},
};
use maud::{Markup, html};
use std::collections::BTreeSet;

/// With more models or metrics than this, they go down a table and not across.
const MAX_COLUMNS: usize = 6;

/// Metrics of one input, with the models across if there are few.
struct Layout<'a> {
    axes: &'a Axes,
    series: &'a [&'a Series<'a>],
    /// Each is a model's label, or empty.
    models: Vec<Labels>,
    /// The labels of each row, but for the models that go across.
    groups: Vec<Labels>,
    metrics_across: bool,
}

fn spread([mean, above, below]: &[String; 3], bounded: bool) -> Markup {
    html! {
        (mean) @if bounded { " " span.bounds { span { (above) } " " span { (below) } } }
    }
}

impl<'a> Layout<'a> {
    fn new(axes: &'a Axes, series: &'a [&'a Series<'a>]) -> Self {
        let all: BTreeSet<&Labels> = series.iter().flat_map(|it| it.cells.keys()).collect();
        let mut models = axes.distinct(all.iter().map(|it| only(it, |axis| axes.is_model(axis))));
        if models.len() > MAX_COLUMNS {
            models = vec![Labels::new()];
        }
        let across = models.iter().any(|model| !model.is_empty());
        let groups = all.iter().map(|it| only(it, |axis| !(across && axes.is_model(axis))));
        let groups = most_specific(axes.distinct(groups));
        let metrics_across = !across && groups.len() > 1 && series.len() <= MAX_COLUMNS;
        Self { axes, series, models, groups, metrics_across }
    }

    fn published(&self, series: &Series, labels: &Labels) -> Option<[String; 3]> {
        series.paper?.published(self.axes.data_set(labels)?, self.axes.model(labels)?)
    }

    fn ours(&self, series: &Series, labels: &Labels) -> Markup {
        let Some((group, cell)) = series.at(labels) else { return html! { td.absent { "–" } } };
        html! {
            td {
                @if let Some(values) = cell.spread {
                    (spread(&values.texts(series.paper.map(|it| it.decimals)), cell.finite > 1))
                    @if group.len() < labels.len() { sup { "†" } }
                }
                @if let Some(shortfall) = cell.shortfall() { span.shortfall { (shortfall) } }
            }
        }
    }

    fn render(&self, caption: Markup) -> Markup {
        let Self { axes, series, .. } = *self;
        let is_used = |axis: &&String| self.groups.iter().any(|group| group.contains_key(*axis));
        let heads: Vec<&String> = axes.labels.keys().filter(is_used).collect();
        // Each row and each column fixes a metric or leaves that to the other.
        let down: Vec<Option<&Series>> = if self.metrics_across {
            vec![None]
        } else {
            series.iter().map(|&it| Some(it)).collect()
        };
        let has_value = |group: &Labels, it: &Series| {
            self.models.iter().any(|model| it.at(&join(group, model)).is_some())
        };
        let rows = self.groups.iter().flat_map(|group| down.iter().map(move |&it| (group, it)));
        let mut rows: Vec<_> =
            rows.filter(|(group, it)| it.is_none_or(|it| has_value(group, it))).collect();
        let total = rows.len();
        rows.truncate(MAX_ROWS);
        let metric_in_rows = !self.metrics_across
            && (series.len() > 1 || heads.is_empty() || series[0].paper.is_none());

        let columns: Vec<(String, &Labels, Option<&Series>)> = match self.metrics_across {
            true => {
                series.iter().map(|&it| (it.title().into(), &self.models[0], Some(it))).collect()
            }
            false => self.models.iter().map(|model| (axes.describe(model), model, None)).collect(),
        };
        let cells = |column: usize| {
            let (_, model, fixed) = &columns[column];
            rows.iter().filter_map(move |(group, it)| Some((it.or(*fixed)?, join(group, model))))
        };
        let compared: Vec<bool> = (0..columns.len())
            .map(|column| cells(column).any(|(it, labels)| self.published(it, &labels).is_some()))
            .collect();
        let shared = (0..columns.len()).flat_map(cells).any(|(it, labels)| {
            it.at(&labels)
                .is_some_and(|(group, cell)| group.len() < labels.len() && cell.spread.is_some())
        });
        let depth = if compared.contains(&true) { 2 } else { 1 };

        html! {
            .table {
                p.caption { (caption) }
                .scroll { table.numbers {
                    thead {
                        tr {
                            @for axis in &heads {
                                th.label rowspan=(depth) { @if axes.is_data(axis) { "Data set" } @else { (axis) } }
                            }
                            @if metric_in_rows { th.label rowspan=(depth) { "Metric" } }
                            @for ((title, ..), &compared) in columns.iter().zip(&compared) {
                                @let title = if title.is_empty() { "Value" } else { title };
                                @if compared { th.pair colspan="2" { (title) } } @else { th rowspan=(depth) { (title) } }
                            }
                        }
                        @if depth == 2 {
                            tr { @for _ in compared.iter().filter(|it| **it) { th { "Ours" } th.paper { "Paper" } } }
                        }
                    }
                    tbody { @for (index, (group, metric)) in rows.iter().enumerate() {
                        @let repeated = index > 0 && rows[index - 1].0 == *group;
                        tr.first[!repeated && down.len() > 1] {
                            @for axis in &heads {
                                th.label { @if !repeated { (group.get(*axis).map_or("–".into(), |it| axes.name(axis, it))) } }
                            }
                            @if let Some(metric) = metric.filter(|_| metric_in_rows) { th.label { (metric.title()) } }
                            @for ((_, model, fixed), &compared) in columns.iter().zip(&compared) {
                                @if let Some(series) = metric.or(*fixed) {
                                    @let labels = join(group, model);
                                    (self.ours(series, &labels))
                                    @if compared {
                                        td.paper { @match self.published(series, &labels) {
                                            Some(texts) => (spread(&texts, true)),
                                            None => "–",
                                        } }
                                    }
                                }
                            }
                        }
                    } }
                } }
                @if shared { p.note { "† Does not depend on every setting of its row: the same jobs stand in other rows." } }
                (left_out(total, MAX_ROWS, "rows"))
            }
        }
    }
}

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

/// What a classifier that only guesses would score: the mean of |½ − accuracy| over `tested` signals.
fn chance(tested: f64) -> f64 {
    (2.0 * std::f64::consts::PI * tested).sqrt().recip()
}

fn floor(study: &Study, input: &str) -> Markup {
    let jobs = study.entries.iter().filter(|entry| entry.input == input);
    let counts = jobs.filter_map(|entry| entry.member.lineage.first()?.settings["count"].as_u64());
    // A fifth of both sides is kept for the test.
    let tested = counts.map(|count| count * 2 / 5).filter(|&count| count > 0).min().unwrap_or(1200);
    html! {
        "The score is |½ − accuracy| of a small CNN that tells real from generated signals, from 0"
        " to 0.5. Chance alone gives about " (number::fixed(chance(tested as f64), 3)) " on "
        (number::count(tested as usize)) " test signals, so that is the floor. The CNN is weak: read"
        " the score beside the other metrics and the figures."
    }
}

pub fn table_one(study: &Study, series: &[Series]) -> Markup {
    let axes = &study.axes;
    let parts = by_input(series.iter().filter(|it| it.paper.is_some()));
    let uses = |part: &[&Series]| part[0].paper.map(|metric| metric.uses);
    html! {
        @for (part, letter) in parts.iter().zip('a'..='z') {
            @let is_score = uses(part) == Some(paper::SCORE);
            @let caption = html! {
                b {
                    "Table I" @if parts.len() > 1 { (letter) } ". "
                    (axes.heading(if is_score { "Discriminative score" } else { "Match analysis" }))
                    @if parts.iter().filter(|other| uses(other) == uses(part)).count() > 1 { ", " (part[0].input) }
                    "."
                }
                @if is_score { " Lower is better. " } @else { " A higher match is better; for the rest, lower. " }
                (averaging(axes, part))
            };
            (Layout::new(axes, part).render(caption))
            p.note {
                @if is_score {
                    (floor(study, part[0].input))
                    @if axes.has_simulated_blips() {
                        " The blips here are simulated and the paper's were real, so the two are not"
                        " measured on the same data."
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
            (Layout::new(&study.axes, table).render(caption))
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
