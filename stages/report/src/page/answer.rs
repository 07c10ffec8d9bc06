//! The top of the page: which is best, by how much, and whether that is established.

use crate::{
    compare::{
        Findings, alarms,
        answer::Answer,
        search::TRIAL,
        test::{FEWEST, Verdict},
    },
    number::{self, Spread, significant},
    results::Series,
    study::{Axes, agree, only},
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
    let value = |mean: f64| answer.series.texts(Spread::of(mean))[0].clone();
    let [next, best] = answer.lead().means;
    // Two values that differ are not to look alike.
    let longer = (4..16).map(|digits| [best, next].map(|it| significant(it, digits)));
    let as_in_tables = [(best, answer.ranked[0].1), (next, answer.next().1)].map(|(mean, cell)| {
        cell.spread
            .map_or(String::new(), |it| answer.series.texts(Spread { mean, ..it })[0].clone())
    });
    let mut spellings =
        [as_in_tables.clone()].into_iter().chain(longer.filter(|_| answer.lead().mean != 0.0));
    let [first, second] = spellings.find(|[a, b]| a != b).unwrap_or(as_in_tables);
    let is_on_some_pairs = answer.next().1.pairs.len() != answer.ranked[0].1.pairs.len();
    let p = answer.corrected.map(|p| significant(p, 2)).unwrap_or_default();
    let drawn = answer.ranked[0].1.entries.first().map(|it| &it.member.drawn);
    html! {
        @if !answer.problem.is_empty() { (axes.describe(&answer.problem)) ": " }
        @if answer.winners().count() > 1 {
            strong { "A tie" } " at " (first) ", between " (list(answer.winners().map(name))) "."
        } @else {
            strong { (name(answer.ranked[0].0)) } " is best, with " (first) " against " (second) " for "
            (name(answer.next().0)) @if is_on_some_pairs { ", on the pairs that both have" } ". The lead of " (significant(answer.lead().mean, 2))
            @match answer.verdict() {
                Verdict::Established => { " is " strong { "established" } " (p = " (p) ")." }
                Verdict::Suggestive => { " is suggestive, but " strong { "not established" } " (p = " (p) ")." }
                Verdict::NotEstablished => { " is " strong { "not established" } " (p = " (p) ")." }
                Verdict::TooFew => { " is " strong { "not tested" } ": that takes " (FEWEST) " values, such as seeds, of it and of " (answer.untested().map(name).unwrap_or_default()) "." }
                Verdict::NoSpread => { " is " strong { "not tested" } ": the values have no spread to test by." }
            }
        }
        @if let Some(drawn) = drawn.filter(|it| !it.is_empty() && answer.winners().count() == 1) {
            " It has " (Vec::from_iter(drawn.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")) "."
        }
        @if let Some((group, cell)) = answer.second_setting() {
            " Its next best setting, " (axes.describe(&only(group, |axis| axes.is_swept(axis)))) ", has " (cell.mean().map(value).unwrap_or_default()) "."
        }
        @if !answer.absent.is_empty() { " No value for: " (list(answer.absent.iter().map(|it| name(it)))) "." }
        @if let Some(shortfall) = answer.ranked[0].1.shortfall() { " Not all its jobs count: " (shortfall) "." }
    }
}

/// The same metric of the best trial in another input, which has no other trial.
fn measured_again(findings: &Findings, answer: &Answer) -> Option<Markup> {
    let best = answer.ranked[0].0;
    let has_only_best = |series: &&Series| {
        let mut rivals = series.cells.groups().filter(|it| agree(it, &answer.problem));
        series.name == answer.series.name
            && rivals.all(|it| it.get(TRIAL).is_some_and(|it| Some(it) == best.get(TRIAL)))
    };
    let mut others = findings.series.iter().filter(has_only_best);
    let (series, (_, cell)) = others.find_map(|series| Some((series, series.cells.at(best)?)))?;
    let spread = cell.spread?;
    Some(html! {
        " Measured again in " code { (series.input()) } ", it has " strong { (series.texts(spread)[0]) }
        @if cell.values.len() > 1 { ", the mean of " (cell.values.len()) " jobs" } "."
    })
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
    // Another input has the leading metric for a model that the leading input lacks.
    let others = Vec::from_iter(leading.first().into_iter().flat_map(|first| {
        let is_new = |group: &&_| {
            axes.model(group).is_some()
                && !first.series.cells.groups().any(|it| axes.model(it) == axes.model(group))
        };
        main()
            .filter(move |it| {
                it.name == first.series.name
                    && it.input() != first.series.input()
                    && it.cells.groups().any(|it| is_new(&it))
            })
            .map(|it| it.input())
    }));
    let notice = |it: &alarms::Notice| html! { p.warning[it.is_warning] { strong { (it.headline) } (it.rest) } };
    Ok(html! {
        @for it in notices.iter().filter(|it| it.is_warning) { (notice(it)) }
        @if let Some(first) = leading.first() {
            p { "On " b { (first.series.full_title()) } ", where " (first.goal.describe()) ":" }
            @if !others.is_empty() {
                p.warning {
                    "That is among the jobs of " code { (first.series.input()) } " alone, and not those of " (list(others.iter().copied()))
                    ". To compare them, give one input all their stages, as in " code { "inputs: {fit: [a, b]}" } "."
                }
            }
            ul.answers { @for answer in leading.iter().take(MOST_SENTENCES) { li { (sentence(axes, answer)) @if let Some(again) = measured_again(findings, answer) { (again) } } } }
            @if findings.is_ranked(first.series) {
                p.note {
                    "The best of " (number::count(first.ranked.len())) " trials was picked on these very values, so its "
                    "own is flattered." @if measured_again(findings, first).is_none() { " Measure it again on fresh seeds or data." }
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
