//! `pipe run`.

use super::Exit;
use crate::{
    cli::Work,
    interrupt, json,
    progress::Display,
    terminal::{self, near, plain, say},
};
use anyhow::Result;
use pipe_engine::{Finished, Options, Project, Status, cluster::Calls, words};
use serde_json::json;
use std::{
    io::{self, Write},
    sync::atomic::Ordering,
};

/// The most failures that the summary repeats.
const REPEATED: usize = 10;

pub fn run(work: &Work, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let loaded = work.source.load()?;
    let options = work.options(&loaded.pipeline)?;
    let interrupt =
        if options.site.is_some() { interrupt::watch_keyboard() } else { interrupt::watch() }?;
    let project =
        Project::open(&loaded.pipeline, &Options { interrupt: Some(interrupt), ..options })?;
    let mut display = Display::new();
    let finished =
        match project.run(loaded, interrupt, &mut |ledger, event| display.show(ledger, event)) {
            // Ctrl-C reaches a tool's probe too, which then fails.
            Err(error) if interrupt.load(Ordering::Relaxed) => {
                if json {
                    json::error(out, &error)?;
                }
                return Ok(Exit::Interrupted);
            }
            result => result?,
        };
    drop(display);
    summarize(&project, &finished);
    match report(&project, &finished, json, out) {
        // A reader that has gone must not hide a failure.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if finished.interrupted => Ok(Exit::Interrupted),
        _ if finished.counts.failed > 0 || finished.error.is_some() => Ok(Exit::Failure),
        _ => Ok(Exit::Success),
    }
}

fn summarize(project: &Project, finished: &Finished) {
    let Finished { ledger, counts, seconds, .. } = finished;
    let jobs = || ledger.outcomes();
    finished.error.iter().for_each(terminal::error);
    let accepted =
        jobs().filter(|(_, it)| it.entry.as_ref().is_some_and(|entry| entry.accepted)).count();
    let accepted = if accepted > 0 {
        format!("; {accepted} accepted from earlier code")
    } else {
        String::new()
    };
    let stopped = if finished.interrupted { "interrupted; " } else { "" };
    say(format_args!(
        "{stopped}{}: {counts} in {}{accepted}",
        words::count(jobs().count(), "job"),
        words::duration(*seconds)
    ));
    let (fetched, left) =
        (project.remote().fetched(), jobs().filter(|it| it.1.is_remote()).count());
    if fetched.results + left > 0 {
        let (results, size) =
            (words::count(fetched.results, "result"), words::bytes(fetched.bytes));
        say(format_args!("fetched {results} ({size}), and left {left} on the remote"));
    }
    if let Some(Calls { submit, poll, cancel }) = finished.calls {
        say(format_args!(
            "calls to the scheduler: {submit} to submit, {poll} to poll, {cancel} to cancel"
        ));
    }
    for (_, stage, on) in ledger.unknown() {
        say(format_args!("  the jobs of `{}` are not all known: they depend on {on}", stage.name));
    }
    // In a long run they have scrolled away.
    for (job, outcome) in jobs().filter(|(_, it)| it.status == Status::Failed).take(REPEATED) {
        let error = outcome.explanation().unwrap_or_default();
        say(plain(&format!("  {} failed: {error}", ledger.pipeline.name(job))));
    }
}

fn report(
    project: &Project,
    finished: &Finished,
    json: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let report = finished.published.as_ref().map(|it| it.report.as_ref().unwrap_or(&it.folder));
    if json {
        let jobs = finished.ledger.jobs().map(|job| json::Job::new(project, &finished.ledger, job));
        let mut rest = vec![
            ("report", json!(report.map(|path| path.to_string_lossy()))),
            json::unknown(&finished.ledger),
        ];
        rest.push(("page", json!(finished.page.as_ref().map(|path| path.to_string_lossy()))));
        rest.extend(finished.calls.map(|calls| ("scheduler_calls", json!(calls))));
        rest.extend(finished.error.iter().map(|error| ("error", json!(format!("{error:#}")))));
        json::jobs(out, jobs, &rest)?;
    } else if let Some(path) = report {
        writeln!(out, "{}", near(path))?;
    }
    Ok(())
}
