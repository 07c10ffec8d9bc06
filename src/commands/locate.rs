//! `pipe path` and `pipe log`.

use super::{Exit, chosen::Chosen};
use crate::{cli::Jobs, json, terminal::plain};
use anyhow::Result;
use pipe_engine::{Outcome, store::Store};
use std::{fs::File, io::Write, path::PathBuf};

pub fn path(jobs: &Jobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let chosen @ Chosen { project, ledger, .. } = &Chosen::find(jobs)?;
    if json {
        json::jobs(out, chosen.jobs.iter().map(|&job| json::Job::new(project, ledger, job)), &[])?;
    } else {
        for entry in chosen.outcomes().filter_map(|(_, outcome)| outcome.entry.as_ref()) {
            writeln!(out, "{}", project.store().path(entry).display())?;
        }
    }
    Ok(chosen.complain("result", |outcome| outcome.entry.is_none()))
}

pub fn log(jobs: &Jobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let chosen @ Chosen { project, ledger, .. } = &Chosen::find(jobs)?;
    let log_of = |outcome: &Outcome| log_of(project.store(), outcome);
    if json {
        let job = |(job, outcome)| json::Job::new(project, ledger, job).with_log(log_of(outcome));
        json::jobs(out, chosen.outcomes().map(job), &[])?;
    } else {
        for (job, outcome) in chosen.outcomes() {
            let Some(log) = log_of(outcome) else { continue };
            if chosen.jobs.len() > 1 {
                writeln!(out, "==> {} <==", plain(&ledger.pipeline.name(job)))?;
            }
            std::io::copy(&mut File::open(log)?, out)?;
        }
    }
    Ok(chosen.complain("log", |outcome| outcome.entry.is_none() && log_of(outcome).is_none()))
}

/// A try that is under way, or that failed under `--force`, is newer than the result.
fn log_of(store: &Store, outcome: &Outcome) -> Option<PathBuf> {
    let finished =
        || outcome.entry.as_ref().map(|entry| store.log(entry)).filter(|log| log.exists());
    store.unfinished_log(outcome.key?).or_else(finished)
}
