//! The top of the page: which is best, by how much, and whether that is established.

use crate::{
    compare::{
        Findings, alarms,
        answer::Answer,
        test::{FEWEST, Verdict},
    },
    number::{self, significant},
    results::Cell,
    study::{Axes, only},
    tables::{self, Tables},
    text::list,
};
use anyhow::Result;
use maud::{Markup, html};

/// So many problems get a sentence.
const MOST_SENTENCES: usize = 8;
/// With more answers than this, the table is the brief one, if the problems fit across it.
const FEW: usize = 8;

fn sentence(axes: &Axes, answer: &Answer) -> Markup {
    let name = |group| axes.describe(&axes.candidate(group));
    let value =
        |cell: &Cell| cell.spread.map(|it| answer.series.texts(it)[0].clone()).unwrap_or_default();
    let (first, second) = (value(answer.ranked[0].1), value(answer.next().1));
    let p = answer.corrected.map(|p| significant(p, 2)).unwrap_or_default();
    html! {
        @if !answer.problem.is_empty() { (axes.describe(&answer.problem)) ": " }
        @if answer.winners().count() > 1 {
            strong { "A tie" } " at " (first) ", between " (list(answer.winners().map(name))) "."
        } @else {
            strong { (name(answer.ranked[0].0)) } " is best, with " (first) " against " (second) " for "
            (name(answer.next().0)) ". The lead of " (significant(answer.margin(), 2))
            @match answer.verdict() {
                Verdict::Established => { " is " strong { "established" } " (p = " (p) ")." }
                Verdict::Suggestive => { " is suggestive, but " strong { "not established" } " (p = " (p) ")." }
                Verdict::NotEstablished => { " is " strong { "not established" } " (p = " (p) ")." }
                Verdict::TooFew => { " is " strong { "not tested" } ": that takes " (FEWEST) " values of each, such as seeds." }
                Verdict::NoSpread => { " is " strong { "not tested" } ": the values have no spread to test by." }
            }
        }
        @if let Some((group, cell)) = answer.second_setting() {
            " Its next best setting, " (axes.describe(&only(group, |axis| axes.is_swept(axis)))) ", has " (value(cell)) "."
        }
        @if let Some(shortfall) = answer.ranked[0].1.shortfall() { " Not all its jobs count: " (shortfall) "." }
    }
}

pub fn is_brief(findings: &Findings) -> bool {
    let problems =
        findings.study.axes.distinct(findings.answers.iter().map(|it| it.problem.clone()));
    findings.answers.len() > FEW && problems.len() <= MOST_SENTENCES
}

/// `figure` is the one that shows it.
pub fn render(findings: &Findings, tables: &mut Tables, figure: Markup) -> Result<Markup> {
    let (axes, leading, notices) =
        (&findings.study.axes, findings.leading(), alarms::all(findings));
    let table = match findings.answers.len() {
        0 | 1 => Markup::default(),
        _ if is_brief(findings) => tables.add(tables::answer::in_brief(findings))?,
        _ => tables.add(tables::answer::in_full(findings))?,
    };
    let main = || findings.series.iter().filter(|it| it.is_main());
    let unranked = main()
        .find(|it| it.cells.iter().len() > 1)
        .filter(|_| main().all(|it| it.told.goal.is_none()));
    let notice = |it: &alarms::Notice| html! { p.warning[it.is_warning] { strong { (it.headline) } (it.rest) } };
    Ok(html! {
        @for it in notices.iter().filter(|it| it.is_warning) { (notice(it)) }
        @if let Some(first) = leading.first() {
            p { "On " b { (first.series.full_title()) } ", where " (first.goal.describe()) ":" }
            ul.answers { @for answer in leading.iter().take(MOST_SENTENCES) { li { (sentence(axes, answer)) } } }
            @if findings.is_ranked(first.series) {
                p.note {
                    "The best of " (number::count(first.ranked.len())) " trials was picked on these very values, so its "
                    "own is flattered. Measure it again on fresh seeds or data."
                }
            }
        }
        @if let Some(series) = unranked {
            p {
                "No metric has a better side, so none is named best. Give one in the report's settings, such as "
                code { "metrics: {" (series.name) ": {goal: max}}" } " or " code { "{goal: min}" } "."
            }
        }
        (figure) (table)
        @for it in notices.iter().filter(|it| !it.is_warning) { (notice(it)) }
    })
}
