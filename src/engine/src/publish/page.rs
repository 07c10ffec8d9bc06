//! `run.html`: the facts of one run, which no cached output may hold.

use super::diagram::{self, Summary};
use crate::{
    Finished, Outcome, Project, Status,
    history::Counts,
    key::flatten,
    pipeline::{Action, JobId},
    seen::Record,
    words,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::collections::{BTreeMap, HashMap};

/// The most jobs that the page lists one by one.
const ROWS: usize = 500;

const STYLE: &str = "
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-size: 14px }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #8884 }
td:first-child, .why { overflow-wrap: anywhere }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.notice { border-left: 4px solid #e69f00; padding-left: .8rem }
.failed { color: #d55e00; font-weight: 600 }
h1 { overflow-wrap: anywhere }
.scroll { overflow-x: auto }
.scroll table { min-width: 56rem }
.note { font-size: 13px; opacity: .75 }
svg { font-size: 12px; fill: currentColor }
.name { font: 600 12.5px ui-monospace, monospace }
.box, .edge { fill: none; stroke: #888 }
rect.ran { fill: #0072b2 } rect.cached { fill: #009e73 } rect.failed { fill: #d55e00 } rect.skipped { fill: #999 }
@media print { svg { max-width: 100% } .scroll table { min-width: 0; font-size: 11px } }
";

pub fn render(project: &Project, finished: &Finished, started: f64, outdated: bool) -> String {
    let pipeline = project.pipeline;
    let jobs: Vec<_> =
        project.jobs().map(|job| (job, &finished.outcomes[job.0 as usize])).collect();
    let accepted = jobs.iter().filter(|(_, outcome)| is_accepted(outcome)).count();
    let unwatched = unwatched(project, &jobs);
    let mut reasons = BTreeMap::<_, usize>::new();
    unwatched.values().for_each(|reason| *reasons.entry(reason).or_default() += 1);
    let mut params = Vec::new();
    flatten(&pipeline.params, &mut |name, value| params.push((name.to_owned(), value.to_owned())));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "Run of " (pipeline.publish_name) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "Run of " (pipeline.publish_name) }
                p {
                    (words::count(jobs.len(), "job")) ": " (finished.counts) ". Started " (words::time(started))
                    " on " (crate::machine::host()) " with " (words::count(project.cores, "core"))
                    ", and took " (words::duration(finished.seconds)) "."
                }
                @if outdated {
                    p.notice { "Some files in this folder are of an earlier run: this one did not make them anew." }
                }
                @if accepted > 0 {
                    p.notice { (words::count(accepted, "result")) " made by earlier code, and accepted with --accept." }
                }
                @for (reason, count) in reasons {
                    p.notice {
                        (words::count(count, "result")) " not watched, as " (reason)
                        ". A change to an undeclared file does not rerun such a job."
                    }
                }
                h2 { "Stages" }
                (stages(project, &jobs))
                @if !params.is_empty() {
                    h2 { "Params" }
                    table { @for (name, value) in params { tr { td { (name) } td.why { (value) } } } }
                }
                h2 { "Jobs" }
                .scroll { (rows(project, jobs, &unwatched)) }
            }
        }
    };
    page.into_string()
}

fn is_accepted(outcome: &Outcome) -> bool {
    outcome.entry.as_ref().is_some_and(|entry| entry.accepted)
}

/// The commands whose results were not watched, each with the reason.
fn unwatched(project: &Project, jobs: &[(JobId, &Outcome)]) -> HashMap<JobId, String> {
    let (pipeline, mut reasons) = (project.pipeline, HashMap::new());
    let reason = |&(job, outcome): &(JobId, &Outcome)| {
        let action = &pipeline.stage(pipeline.job(job).stage).action;
        let entry = outcome.entry.as_ref().filter(|_| matches!(action, Action::Command { .. }))?;
        let reason =
            reasons.entry(entry.seen.first().copied()).or_insert_with_key(|part| match part {
                Some(part) => Record::load(&project.store, &[*part])?.unwatched,
                None => Some("an earlier version of pipe ran the job".into()),
            });
        Some((job, reason.clone()?))
    };
    jobs.iter().filter_map(reason).collect()
}

fn stages(project: &Project, jobs: &[(JobId, &Outcome)]) -> Markup {
    let pipeline = project.pipeline;
    let mut outcomes = vec![Vec::new(); pipeline.stages.len()];
    jobs.iter()
        .for_each(|&(job, outcome)| outcomes[pipeline.job(job).stage.0 as usize].push(outcome));
    let stages =
        outcomes.into_iter().enumerate().filter(|(_, it)| !it.is_empty()).map(|(id, outcomes)| {
            let seconds = outcomes.iter().filter_map(|it| it.seconds).fold(0.0, |a, b| a + b);
            Summary { id, stage: &pipeline.stages[id], counts: Counts::of(outcomes), seconds }
        });
    let stages: Vec<Summary> = stages.collect();
    html! {
        (diagram::render(&stages))
        table {
            tr { th { "Stage" } th { "Jobs" } th.number { "Time in this run" } }
            @for it in &stages {
                tr { td { (it.stage.name) } td { (it.counts) } td.number { (words::duration(it.seconds)) } }
            }
        }
    }
}

fn rows(
    project: &Project,
    mut jobs: Vec<(JobId, &Outcome)>,
    unwatched: &HashMap<JobId, String>,
) -> Markup {
    jobs.sort_by_key(|(job, it)| {
        let is_plain = !is_accepted(it) && !unwatched.contains_key(job);
        (it.status != Status::Failed, is_plain, it.status == Status::Cached)
    });
    html! {
        table {
            tr { th { "Job" } th { "Status" } th { "Reason" } th.number { "Took" } th { "Made" } th { "Key" } }
            @for &(job, outcome) in jobs.iter().take(ROWS) {
                tr {
                    td { (project.pipeline.name(job)) }
                    td.failed[outcome.status == Status::Failed] { (outcome.status) @if is_accepted(outcome) { ", accepted" } @if unwatched.contains_key(&job) { ", not watched" } }
                    td.why { (outcome.explanation().unwrap_or_default()) }
                    td.number { @if let Some(entry) = &outcome.entry { (words::duration(entry.seconds)) } }
                    td {
                        @if let Some(made) = outcome.entry.as_ref().and_then(|it| project.store.details_of(it)).map(|it| it.made) {
                            span title=(made.build) { (words::time(made.time)) ", " (made.host) ", " (made.executor) ", " (made.device) }
                        }
                    }
                    td { code { (outcome.key.map(|key| key.short()).unwrap_or_default()) } }
                }
            }
        }
        @if jobs.len() > ROWS { p { "And " (jobs.len() - ROWS) " more; " code { "pipe plan --json" } " lists them all." } }
    }
}
