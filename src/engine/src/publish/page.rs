//! `run.html` once a run has ended: the facts of one run, which no cached output may hold.

use super::diagram::{self, Summary};
use crate::{
    Finished, Outcome, Status,
    context::Context,
    history::Counts,
    key::flatten,
    pipeline::{Action, JobId, Pipeline},
    run_page::{self, MOST_ROWS, Phase},
    seen::Record,
    snapshots,
    store::Made,
    words,
};
use maud::{Markup, html};
use std::collections::{BTreeMap, HashMap};

pub fn render(context: &Context, finished: &Finished, started: f64, outdated: bool) -> String {
    let pipeline = &finished.ledger.pipeline;
    let jobs: Vec<_> = finished.ledger.outcomes().collect();
    let accepted = jobs.iter().filter(|(_, outcome)| is_accepted(outcome)).count();
    let unwatched = unwatched(context, pipeline, &jobs);
    let mut reasons = BTreeMap::<_, usize>::new();
    unwatched.values().for_each(|reason| *reasons.entry(reason).or_default() += 1);
    let mut params = Vec::new();
    flatten(&pipeline.params, &mut |name, value| params.push((name.to_owned(), value.to_owned())));
    let failures = snapshots::failures(pipeline, &jobs);
    let body = html! {
        p {
            @if finished.interrupted { strong.failed { "Interrupted." } }
            @else if finished.counts.failed > 0 || finished.error.is_some() { strong.failed { "Failed." } }
            @else { strong { "Finished." } }
            " "
            (words::count(jobs.len(), "job")) ": " (finished.counts) ". Started " (words::time(started))
            " on " (crate::machine::host()) " with " (words::count(context.cores, "core"))
            ", and took " (words::duration(finished.seconds)) "."
        }
        @if let Some(error) = &finished.error { p.notice.why { (format!("{error:#}")) } }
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
        (run_page::failures(&failures, finished.counts.failed))
        h2 { "Stages" }
        (stages(pipeline, &jobs))
        @if !params.is_empty() {
            h2 { "Params" }
            table { @for (name, value) in params { tr { td { (name) } td.why { (value) } } } }
        }
        h2 { "Jobs" }
        .scroll { (rows(context, pipeline, jobs, &unwatched)) }
    };
    run_page::frame(&pipeline.publish_name, Phase::Ended { has_logs: !failures.is_empty() }, body)
}

fn made(context: &Context, outcome: &Outcome) -> Option<Made> {
    let remote = outcome.manifest().map(|it| it.details().made.clone());
    remote.or_else(|| Some(context.store.details_of(outcome.local()?)?.made))
}

fn is_accepted(outcome: &Outcome) -> bool {
    outcome.entry.as_ref().is_some_and(|entry| entry.accepted)
}

/// The commands whose results were not watched, each with the reason.
fn unwatched(
    context: &Context,
    pipeline: &Pipeline,
    jobs: &[(JobId, &Outcome)],
) -> HashMap<JobId, String> {
    let mut reasons = HashMap::new();
    let reason = |&(job, outcome): &(JobId, &Outcome)| {
        let action = &pipeline.stage(pipeline.job(job).stage).action;
        let entry = outcome.entry.as_ref().filter(|_| matches!(action, Action::Command { .. }))?;
        let reason =
            reasons.entry(entry.seen.first().copied()).or_insert_with_key(|part| match part {
                Some(part) => Record::load(&context.store, &[*part])?.unwatched,
                None => Some("an earlier version of pipe ran the job".into()),
            });
        Some((job, reason.clone()?))
    };
    jobs.iter().filter_map(reason).collect()
}

fn stages(pipeline: &Pipeline, jobs: &[(JobId, &Outcome)]) -> Markup {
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
    context: &Context,
    pipeline: &Pipeline,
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
            @for &(job, outcome) in jobs.iter().take(MOST_ROWS) {
                tr {
                    td { (pipeline.name(job)) }
                    td.failed[outcome.status == Status::Failed] { (outcome.status) @if outcome.is_remote() { ", on the remote" } @if is_accepted(outcome) { ", accepted" } @if unwatched.contains_key(&job) { ", not watched" } }
                    td.why { (outcome.explanation().unwrap_or_default()) }
                    td.number { @if let Some(entry) = &outcome.entry { (words::duration(entry.seconds)) } }
                    td {
                        @if let Some(made) = made(context, outcome) {
                            span title=(made.build) { (words::time(made.time)) ", " (made.host) ", " (made.executor) ", " (made.device) }
                        }
                    }
                    td { code { (outcome.key.map(|key| key.short()).unwrap_or_default()) } }
                }
            }
        }
        @if jobs.len() > MOST_ROWS { p { "And " (jobs.len() - MOST_ROWS) " more; " code { "pipe plan --json" } " lists them all." } }
    }
}
