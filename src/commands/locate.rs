//! `pipe path` and `pipe log`.

use super::Exit;
use crate::{
    cli::Jobs,
    json,
    terminal::{self, plain, say},
};
use anyhow::{Result, anyhow};
use pipe_engine::{Options, Outcome, Project, pipeline::JobId, words};
use std::{fs::File, io::Write, path::PathBuf};

type Found<'a> = [(JobId, &'a Outcome)];

pub fn path(jobs: &Jobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    with_outcomes(jobs, |project, found| {
        if json {
            json::jobs(
                out,
                found.iter().map(|&(job, outcome)| json::Job::new(project, job, outcome)),
                &[],
            )?;
        } else {
            for entry in found.iter().filter_map(|(_, outcome)| outcome.entry.as_ref()) {
                writeln!(out, "{}", project.store.path(entry).display())?;
            }
        }
        Ok(complain(project, found, "result", |outcome| outcome.entry.is_none()))
    })
}

pub fn log(jobs: &Jobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    with_outcomes(jobs, |project, found| {
        if json {
            let job = |&(job, outcome): &(JobId, _)| {
                json::Job::new(project, job, outcome).with_log(log_of(project, outcome))
            };
            json::jobs(out, found.iter().map(job), &[])?;
        } else {
            for &(job, outcome) in found {
                let Some(log) = log_of(project, outcome) else { continue };
                if found.len() > 1 {
                    writeln!(out, "==> {} <==", plain(&project.pipeline.name(job)))?;
                }
                std::io::copy(&mut File::open(log)?, out)?;
            }
        }
        Ok(complain(project, found, "log", |outcome| {
            outcome.entry.is_none() && log_of(project, outcome).is_none()
        }))
    })
}

/// A try that is under way, or that failed under `--force`, is newer than the result.
fn log_of(project: &Project, outcome: &Outcome) -> Option<PathBuf> {
    let finished =
        || outcome.entry.as_ref().map(|entry| project.store.log(entry)).filter(|log| log.exists());
    project.store.unfinished_log(outcome.key?).or_else(finished)
}

fn with_outcomes(jobs: &Jobs, work: impl FnOnce(&Project, &Found) -> Result<Exit>) -> Result<Exit> {
    let pipeline = jobs.source.load()?;
    let options = Options {
        targets: vec![jobs.stage.clone()],
        cache: jobs.cache.cache.clone(),
        ..Options::default()
    };
    let project = Project::open(&pipeline, &options)?;
    let (stage, outcomes) = (Project::stage(&pipeline, &jobs.stage)?, project.plan()?.outcomes);
    let own = project.jobs().filter(|&job| pipeline.job(job).stage == stage);
    let found: Vec<_> = own.map(|job| (job, &outcomes[job.0 as usize])).collect();
    anyhow::ensure!(!found.is_empty(), "--where leaves `{}` no job", jobs.stage);
    work(&project, &found)
}

fn complain(
    project: &Project,
    found: &Found,
    what: &str,
    lacks: impl Fn(&Outcome) -> bool,
) -> Exit {
    let lacking: Vec<_> = found.iter().filter(|(_, outcome)| lacks(outcome)).collect();
    let Some((job, outcome)) = lacking.first() else { return Exit::Success };
    let (name, reason) = (project.pipeline.name(*job), outcome.explanation().unwrap_or_default());
    terminal::error(&anyhow!(plain(&format!(
        "{name} has no {what} for its present key ({reason})"
    ))));
    if lacking.len() > 1 {
        say(format_args!("and so for {}", words::count(lacking.len() - 1, "other job")));
    }
    say("hint: `pipe run` with the same options makes it");
    Exit::Failure
}
