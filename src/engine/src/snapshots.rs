//! Turns the state of a run into the plain data that its page is drawn from.

use crate::{
    Ledger, Outcome, Progress, Status,
    pipeline::{JobId, Pipeline},
    run_page::{Failed, MOST_FAILURES, MOST_ROWS, Row, Running, Snapshot, StageCounts, State},
};
use std::collections::HashMap;

/// The most letters that are shown of a reason or an error.
const LETTERS: usize = 500;

/// `started` is in seconds since 1970.
pub fn take(ledger: &Ledger, started: f64, progress: &Progress) -> Snapshot {
    let pipeline = &ledger.pipeline;
    let under_way: HashMap<_, _> = progress.running.iter().map(|it| (it.job, it)).collect();
    let mut stages = Vec::from_iter(
        pipeline
            .stages
            .iter()
            .map(|it| StageCounts { name: it.name.clone(), ..Default::default() }),
    );
    let mut listed = State::ALL.map(|_| Vec::new());
    for (job, outcome) in ledger.outcomes() {
        let state = match outcome.status {
            Status::Outdated => match under_way.get(&job) {
                Some(job) if job.is_queued => State::Submitted,
                Some(_) => State::Running,
                None => State::Queued,
            },
            Status::Waiting => State::Waiting,
            Status::Cached => State::Cached,
            Status::Ran => State::Ran,
            Status::Failed => State::Failed,
            Status::Skipped => State::Skipped,
        };
        stages[pipeline.job(job).stage.0 as usize].counts[state as usize] += 1;
        if listed[state as usize].len() < MOST_ROWS {
            listed[state as usize].push((job, outcome));
        }
    }
    stages.retain(|stage| stage.counts.iter().any(|&count| count > 0));
    let running = listed[State::Running as usize].iter().map(|(job, _)| under_way[job]);
    let running = running.map(|it| Running {
        name: pipeline.name(it.job),
        seconds: it.seconds,
        steps: it.steps,
        seconds_left: it.left,
        out: it.out.clone(),
    });
    let others = State::ALL.into_iter().filter(|&state| state != State::Running);
    let rows = others.flat_map(|state| listed[state as usize].iter().map(move |it| (state, it)));
    let rows = rows.take(MOST_ROWS).map(|(state, &(job, outcome))| Row {
        name: pipeline.name(job),
        state,
        reason: explanation(outcome),
        seconds: match state {
            State::Submitted | State::Queued | State::Waiting => (progress.expected)(job),
            _ => outcome.seconds,
        },
    });
    Snapshot {
        name: pipeline.publish_name.clone(),
        started,
        is_stopping: progress.is_stopping,
        seconds_left: progress.left.seconds,
        is_lower_bound: progress.left.unknown > 0,
        stages,
        running: running.collect(),
        failures: failures(pipeline, &listed[State::Failed as usize]),
        rows: rows.collect(),
    }
}

/// The first of the `jobs` that have failed, with the ends of their logs.
pub fn failures(pipeline: &Pipeline, jobs: &[(JobId, &Outcome)]) -> Vec<Failed> {
    let failed = jobs.iter().filter(|(_, outcome)| outcome.status == Status::Failed);
    let failed = failed.take(MOST_FAILURES).map(|&(job, outcome)| Failed {
        name: pipeline.name(job),
        message: explanation(outcome),
        hint: outcome.failure.as_ref().and_then(|it| it.hint.clone()),
        tail: outcome.failure.as_ref().map(|it| it.tail()).unwrap_or_default(),
    });
    failed.collect()
}

fn explanation(outcome: &Outcome) -> String {
    let mut letters = outcome.explanation().unwrap_or_default().chars();
    let start = String::from_iter(letters.by_ref().take(LETTERS));
    if letters.next().is_some() { start + "…" } else { start }
}
