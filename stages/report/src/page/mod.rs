//! `index.html`: one page that needs no other file.

mod answer;
mod failures;
mod markdown;
mod own_files;

use crate::{
    compare::{Findings, contrast},
    figures::{self, Figure},
    provenance,
    results::{Series, by_input},
    study::Study,
    tables::{self, Tables},
    text::list,
};
use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

const SCRIPT: &str = include_str!("tables.js");

type Sections = Vec<(&'static str, Markup)>;

fn data_url(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", STANDARD.encode(bytes))
}

fn figure(figure: &Figure) -> Markup {
    let (width, height) = figure.picture.size;
    html! {
        figure id=(figure.file) {
            // On a narrow screen a tap enlarges it. Unlike a link, that needs no other file.
            .scroll { label.zoom {
                input type="checkbox" aria-label="Enlarge the figure";
                img.plot src=(data_url("image/png", &figure.picture.png)) width=(width) height=(height) alt=(figure.title);
            } }
            figcaption {
                b { (figure.name) ". " (figure.title) "." } " " (figure.caption)
                @for kind in ["PNG", "SVG", "PDF"] { " " a.file href={ (figure.file) "." (kind.to_lowercase()) } { (kind) } }
            }
        }
    }
}

/// The answer, the tables with a number, the figures, and the other tables. Without numbered tables, all come before the figures.
fn results(findings: &Findings, tables: &mut Tables, figures: &[Figure]) -> Result<Sections> {
    let all = findings.series;
    let group = |figures: &[Figure]| html! { @for it in figures { (figure(it)) } };
    let (leading, figures) =
        figures.split_at(figures.partition_point(|it| it.section == figures::ANSWER));
    let mut sections = vec![(figures::ANSWER, answer::render(findings, tables, group(leading))?)];

    let grid = |series: Vec<&Series>| match findings
        .rankings
        .iter()
        .find(|it| std::ptr::eq(it.series[0], series[0]))
    {
        Some(ranking) => tables::ranking::grid(findings, ranking),
        None => tables::metrics::grid(findings, &series),
    };
    let grids = by_input(all).into_iter().flat_map(|series| {
        let main = Vec::from_iter(series.iter().copied().filter(|it| it.is_main()));
        let parts = tables::parts::grids(findings, series.into_iter().filter(|it| !it.is_detail()));
        (!main.is_empty()).then(|| grid(main)).into_iter().chain(parts)
    });
    let grids = Vec::from_iter(grids);
    let has_numbers = grids.iter().any(|it| it.number.is_some());
    let (first, later): (Vec<_>, Vec<_>) =
        grids.into_iter().partition(|it| it.number.is_some() || !has_numbers);
    let untabled = by_input(all).into_iter().filter(|series| !series.iter().any(|it| it.is_main()));
    let constants =
        untabled.filter_map(|series| tables::metrics::constants(all, series[0].input()));
    sections
        .push(("Results", html! { (tables.add_all(first)?) @for it in constants { p { (it) } } }));
    sections.extend(
        figures.chunk_by(|a, b| a.section == b.section).map(|it| (it[0].section, group(it))),
    );
    sections.push(("Files of the jobs", own_files::render(findings, tables)));
    sections.push(("Further results", tables.add_all(later)?));
    Ok(sections)
}

/// What backs the results up.
fn evidence(findings: &Findings, tables: &mut Tables) -> Result<Sections> {
    let (study, axes, families) = (findings.study, &findings.study.axes, contrast::all(findings)?);
    let answers = answer::is_brief(findings).then(|| tables::answer::in_full(findings));
    let differences = html! {
        (tables.add_all(answers.into_iter().chain(tables::contrasts::grids(axes, &families)))?)
        @if !families.is_empty() { p.note { (tables::contrasts::method(axes, &families)) } }
    };
    let details = findings.series.iter().filter(|it| it.is_detail());
    let whole = by_input(details.clone().filter(|it| it.per().is_none()));
    let whole = whole.iter().map(|series| tables::metrics::grid(findings, series));
    let details = whole.chain(tables::parts::grids(findings, details));
    let networks = tables.add_all(tables::networks::grids(study))?;
    Ok(vec![
        ("Differences", differences),
        ("Details", tables.add_all(details)?),
        ("Failures", failures::causes(study)),
        ("Data", tables.add(tables::data::grid(study))?),
        ("Networks", html! { @if !networks.0.is_empty() { .cards { (networks) } } }),
    ])
}

fn settings(study: &Study, tables: &mut Tables) -> Result<Markup> {
    let axes = &study.axes;
    Ok(html! {
        @if !axes.labels.is_empty() {
            dl.axes { @for (axis, labels) in &axes.labels {
                dt { (axis) } dd { (list(labels.iter().map(|label| axes.name(axis, label)))) }
            } }
        }
        (tables.add(tables::settings::grid(&provenance::steps(study)))?)
    })
}

pub fn render(findings: &Findings, tables: &mut Tables, figures: &[Figure]) -> Result<Markup> {
    let (study, report) = (findings.study, findings.study.report);
    let mut sections = results(findings, tables, figures)?;
    sections.extend(evidence(findings, tables)?);
    let (settings, left_out) = (settings(study, tables)?, study.left_out());
    sections.push((
        "Left out",
        html! { @if !left_out.is_empty() { ul { @for it in &left_out { li { (it) } } } } },
    ));
    sections.push(("Settings", settings));
    sections.retain(|(_, body)| !body.0.is_empty());
    let id = |heading: &str| heading.to_lowercase().replace(' ', "-");
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{}'",
        STANDARD.encode(Sha256::digest(SCRIPT))
    );

    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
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
                    (failures::warning(study))
                    nav { @for (heading, _) in &sections {
                        a href={ "#" (id(heading)) } { (heading) @if *heading == "Left out" { " (" (left_out.len()) ")" } } " "
                    } }
                }
                main { @for (heading, body) in &sections { section id=(id(heading)) { h2 { (heading) } (body) } } }
                footer {
                    "Made by pipe. Each job's values are in " a href="results.csv" { "results.csv" } ", beside this page."
                }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    })
}
