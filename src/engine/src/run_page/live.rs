//! The page of a run that is going on.

use super::{MOST_ROWS, Phase, Running, Snapshot, State, curves, failures, frame};
use crate::words::{self, duration};
use maud::{Markup, html};

/// The most jobs whose curves are drawn, and the most whose outputs are searched for logs.
const MOST_DRAWN: usize = 8;
const MOST_SEARCHED: usize = 32;

/// `now` is in seconds since 1970.
pub fn render(run: &Snapshot, now: f64) -> String {
    let counts = State::ALL.map(|state| run.count(state));
    let total: usize = counts.iter().sum();
    let ended = [State::Ran, State::Cached, State::Failed, State::Skipped];
    let ended: usize = ended.map(|state| run.count(state)).iter().sum();
    let drawn = run.running.iter().take(MOST_SEARCHED).enumerate();
    let drawn = drawn.filter_map(|(index, job)| Some((index, curves::render(job.out.as_ref()?)?)));
    let drawn = Vec::from_iter(drawn.take(MOST_DRAWN));
    let unlisted = total - run.running.len() - run.rows.len();
    let body = html! {
        p #silent .notice hidden {
            "This run seems to have died: it last wrote this page at " (words::time(now)) ". What follows is as it was then."
        }
        p {
            strong { @if run.is_stopping { "Stopping" } @else { "Running" } }
            " after " (duration(now - run.started))
            @if run.seconds_left >= 0.5 && !run.is_stopping {
                @if run.is_lower_bound { ", with at least " } @else { ", with about " }
                (duration(run.seconds_left)) " left"
            }
            ". " (words::count(total, "job")) ": " (tally(&counts)) "."
        }
        progress.whole value=(ended) max=(total) {}
        p.note {
            "Started " (words::time(run.started)) ", and last written " (words::time(now)) "."
            noscript { " If that is over a minute ago, the run seems to have died." }
        }
        (failures(&run.failures, run.count(State::Failed)))
        @if !run.running.is_empty() { h2 { "Running" } }
        @for (index, job) in run.running.iter().enumerate() {
            (running(job))
            @if let Some((_, curves)) = drawn.iter().find(|it| it.0 == index) { (curves) }
        }
        @if drawn.len() == MOST_DRAWN { p.note { "Curves are drawn for " (MOST_DRAWN) " jobs at most." } }
        h2 { "Stages" }
        table {
            tr { th { "Stage" } th { "Jobs" } }
            @for stage in run.stages.iter().take(MOST_ROWS) { tr { td { (stage.name) } td { (tally(&stage.counts)) } } }
        }
        @if run.stages.len() > MOST_ROWS { p { "And " (run.stages.len() - MOST_ROWS) " more." } }
        @if !run.rows.is_empty() {
            h2 { "Other jobs" }
            table {
                tr { th { "Job" } th { "Status" } th.number { "Time" } }
                @for row in &run.rows {
                    tr {
                        td { (row.name) .note { (row.reason) } }
                        td.failed[row.state == State::Failed] { (row.state.word()) }
                        td.number { @if let Some(seconds) = row.seconds {
                            @if matches!(row.state, State::Submitted | State::Queued | State::Waiting) { "about " }
                            (duration(seconds))
                        } }
                    }
                }
            }
        }
        @if unlisted > 0 { p { "And " (unlisted) " more." } }
    };
    frame(&run.name, Phase::Live { written: now }, body)
}

/// Such as `2 running, 5 waiting`.
fn tally(counts: &[usize]) -> String {
    let present = State::ALL.iter().zip(counts).filter(|(_, count)| **count > 0);
    Vec::from_iter(present.map(|(state, count)| format!("{count} {}", state.word()))).join(", ")
}

fn running(job: &Running) -> Markup {
    html! {
        p.job {
            span.name { (job.name) } " "
            @if let Some((done, total)) = job.steps { progress value=(done) max=(total) {} " " (done) "/" (total) " steps, " }
            (duration(job.seconds)) " so far"
            @if let Some(left) = job.seconds_left.filter(|left| *left >= 0.5) { ", about " (duration(left)) " left" }
        }
    }
}
