//! `index.html`: one page that needs no other file.

mod augmentation;
mod contrasts;
mod copying;
pub mod export;
mod floor;
mod metrics;
mod networks;
mod overview;
mod provenance;
mod table;

use crate::{
    Report,
    figures::Figure,
    number, settings,
    study::{Labels, Study},
    summary::Series,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The most rows of one table, and the most tables of one kind.
const MAX_ROWS: usize = 200;
const MAX_TABLES: usize = 24;

/// Says what a limit has left out, if anything.
fn left_out(total: usize, limit: usize, what: &str) -> Markup {
    html! {
        @if total > limit {
            p.note { "The first " (limit) " of " (number::count(total)) " " (what) " are shown." }
        }
    }
}

pub fn render(
    report: &Report,
    study: &Study,
    series: &[Series],
    baseline: &Labels,
    figures: &[Figure],
) -> Markup {
    let steps = settings::steps(study);
    let mut sections = vec![
        ("Recipe and data", overview::recipe_and_data(study, &steps)),
        ("Results", metrics::table_one(study, series)),
        ("Augmentation", augmentation::tables(study, series)),
        ("Distribution", metrics::distribution(study, series)),
        ("Features", metrics::features(study, series)),
        ("Stability", metrics::stability(study, series)),
        (
            "Differences",
            match report.baseline.as_ref().filter(|_| study.axes.model.is_none()) {
                // `--where` may have left it out, so this is no error.
                Some(label) => html! {
                    p.warning { "Nothing is tested: no axis has the baseline's label " code { (label) } "." }
                },
                None => contrasts::render(&study.axes, series, baseline),
            },
        ),
        ("Metrics", metrics::others(study, series)),
    ];
    for figures in figures.chunk_by(|a, b| a.section == b.section) {
        sections.push((figures[0].section, html! { @for it in figures { (figure(it)) } }));
    }
    sections.extend([
        ("Failures", provenance::failures(study)),
        ("Networks", networks::tables(study)),
        ("Settings", provenance::settings(&steps)),
    ]);
    sections.retain(|(_, body)| !body.0.is_empty());
    let id = |heading: &str| heading.to_lowercase().replace(' ', "-");

    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                link rel="icon" href="data:,";
                title { @if report.smoke_test { "Smoke test: " } (report.title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    h1 { (report.title) }
                    @if report.smoke_test {
                        p.banner {
                            strong { "Smoke test." }
                            " This run only shows that the pipeline works. Its numbers and figures"
                            " are not results: do not quote or compare them."
                        }
                    }
                    @if let Some(note) = &report.note { p.lead { (note) } }
                    (overview::status(study))
                    nav { @for (heading, _) in &sections {
                        a href={ "#" (id(heading)) } { (heading) } " "
                    } }
                }
                main {
                    @for (heading, body) in &sections {
                        section id=(id(heading)) { h2 { (heading) } (body) }
                    }
                }
                footer {
                    "Made by pipe. Each job's values are in " a href="results.csv" { "results.csv" }
                    ", beside this page."
                }
            }
        }
    }
}

fn figure(figure: &Figure) -> Markup {
    let picture = &figure.picture;
    html! {
        figure {
            img src={ "data:image/png;base64," (STANDARD.encode(&picture.png)) }
                width=(picture.width) height=(picture.height) alt=(figure.title);
            figcaption {
                b { (figure.name) ". " (figure.title) "." } " " (figure.caption) " "
                a.file href={ (figure.file) ".png" } { "PNG" } " "
                a.file href={ (figure.file) ".svg" } { "SVG" }
            }
        }
    }
}
