//! Whether the models differ, in words and in a table for each.

use super::{MAX_ROWS, MAX_TABLES, left_out};
use crate::{
    contrast::{self, ALPHA, Contrast, FEWEST},
    number::{self, significant},
    study::{Axes, Labels},
    summary::Series,
    text::{list, phrase},
};
use indexmap::IndexMap;
use maud::{Markup, html};

fn verdict(contrast: &Contrast) -> Markup {
    html! {
        @match contrast.test {
            _ if !contrast.has_enough() => "too few values",
            None => "no spread to test by",
            _ if contrast.is_established() => strong { "established: " (contrast.direction()) },
            Some(test) if test.p < ALPHA => { "suggestive: " (contrast.direction()) }
            _ => "not established",
        }
        @if contrast.cells.iter().any(|cell| !cell.missing.is_empty()) {
            span.shortfall { "leaves out jobs without a value" }
        }
    }
}

/// A user's metrics may share a name across inputs.
fn title(series: &Series) -> String {
    match series.title() {
        title if title == series.name => format!("{title} ({})", series.input),
        title => title,
    }
}

fn in_words(axes: &Axes, model: &str, contrasts: &[Contrast]) -> Markup {
    let tested = contrasts.iter().filter(|it| it.adjusted.is_some());
    let suggestive = tested.clone().filter(|it| it.test.is_some_and(|test| test.p < ALPHA));
    let (tested, suggestive) =
        (tested.count(), suggestive.filter(|it| !it.is_established()).count());
    let mut findings: IndexMap<&str, Vec<String>> = IndexMap::new();
    for it in contrasts.iter().filter(|it| it.is_established()) {
        let place = phrase([axes.describe(&it.labels).as_str(), &title(it.series)]);
        findings.entry(it.direction()).or_default().push(place);
    }
    let established: usize = findings.values().map(Vec::len).sum();
    html! {
        @if !contrasts.iter().any(Contrast::has_enough) {
            strong { "No difference can be established" } " from fewer than " (FEWEST)
            " values a model: they do not tell a model's effect from a seed's luck. Run more seeds."
        } @else if established == 0 {
            strong { "No difference is established" } " by the " (tested) " tests below."
            " That does not show the models to be equal: the intervals say how far they may differ."
        } @else {
            strong { "A difference is established" } " by " (established) " of " (tested) " tests."
            @for (direction, places) in findings {
                " " (model) " is " (direction) " in: " (list(places)) "."
            }
        }
        @if suggestive > 0 {
            " Suggestive, but not beyond what so many tests may give by chance: " (suggestive)
            " of " (tested) "."
        }
    }
}

fn table(axes: &Axes, heading: &str, contrasts: &[Contrast]) -> Markup {
    let p = |p: Option<f64>| p.map_or("–".into(), |p| significant(p, 2));
    html! {
        .scroll { table.numbers.dense {
            thead { tr {
                th.label { "Metric" } th { (heading) } th { "95% interval" }
                th { "p" } th { "Corrected" } th.label { "Verdict" }
            } }
            tbody { @for (index, it) in contrasts.iter().enumerate().take(MAX_ROWS) {
                @let first = contrasts[..index].last().is_none_or(|last| last.labels != it.labels);
                @if first && !it.labels.is_empty() {
                    tr.first { th.label colspan="6" { b { (axes.describe(&it.labels)) } } }
                }
                tr {
                    th.label { (title(it.series)) }
                    td { (significant(it.difference(), 3)) }
                    td { @match it.test.map(|test| test.interval.map(|end| significant(end, 3))) {
                        Some([low, high]) => { (low) " to " (high) }
                        None => "–",
                    } }
                    td { (p(it.test.map(|test| test.p))) }
                    td { (p(it.adjusted)) }
                    td.label { (verdict(it)) }
                }
            } }
        } }
        (left_out(contrasts.len(), MAX_ROWS, "rows"))
    }
}

pub fn render(axes: &Axes, series: &[Series], baseline: &Labels) -> Markup {
    let all = contrast::all(axes, series, baseline);
    let models: Vec<&[Contrast]> = all.chunk_by(|a, b| a.model == b.model).collect();
    let family = all.iter().filter(|it| it.adjusted.is_some()).count();
    let baseline = axes.describe(baseline);
    html! {
        @for contrasts in models.iter().take(MAX_TABLES) {
            @let model = axes.describe(&contrasts[0].model);
            .table {
                h3 { (axes.heading(&format!("{model} against {baseline}"))) }
                p { (in_words(axes, &model, contrasts)) }
                (table(axes, &format!("{model} − {baseline}"), contrasts))
            }
        }
        (left_out(models.len(), MAX_TABLES, "models"))
        @if !all.is_empty() {
            p.note {
                "Welch's t interval for the difference of the means, each on its own. It takes a"
                " model's jobs as independent and roughly normal, which a few seeds cannot confirm,"
                " and it holds for these training sets. A difference is established if its p-value"
                " stays under " (ALPHA) " after Holm's correction for all "
                @if family > 1 { (number::count(family)) " " }
                "tests of this page, and suggestive if it is so only before."
            }
        }
    }
}
