//! `pipe path` and `pipe log`.

use super::{Exit, chosen::Chosen, history};
use crate::{
    cli::{AnyJobs, Jobs, Paths},
    json,
    terminal::{self, plain, say},
};
use anyhow::{Result, anyhow, bail, ensure};
use pipe_engine::{Outcome, history::Run, store::Store, words};
use serde_json::json;
use std::{fs::File, io::Write, path::PathBuf};

pub fn path(paths: &Paths, json: bool, out: &mut dyn Write) -> Result<Exit> {
    match paths {
        Paths { jobs, run: Some(number), .. } => past_paths(jobs, *number, json, out),
        Paths { jobs, running: true, .. } => running_paths(jobs, json, out),
        Paths { jobs, .. } if jobs.stage.is_some() => present_paths(jobs, json, out),
        _ => bail!("name a stage, or give --run N or --running"),
    }
}

fn present_paths(jobs: &AnyJobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let chosen @ Chosen { project, ledger, .. } = &Chosen::find_any(jobs)?.fetched()?;
    if json {
        json::jobs(out, chosen.jobs.iter().map(|&job| json::Job::new(project, ledger, job)), &[])?;
    } else {
        for entry in chosen.outcomes().filter_map(|(_, outcome)| outcome.entry.as_ref()) {
            writeln!(out, "{}", project.store().path(entry).display())?;
        }
    }
    Ok(chosen.complain("result", |outcome| outcome.entry.is_none()))
}

fn running_paths(jobs: &AnyJobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let chosen @ Chosen { project, ledger, .. } = &Chosen::find_any(jobs)?;
    let live = project.store().live();
    let running = chosen.outcomes().filter_map(|(job, it)| Some((job, live.running(it.key?)?.out)));
    let running = Vec::from_iter(running);
    if json {
        let job = |(job, path): &(_, PathBuf)| {
            json::Job::new(project, ledger, *job).with_path(path.clone())
        };
        json::jobs(out, running.iter().map(job), &[])?;
    } else {
        running.iter().try_for_each(|(_, path)| writeln!(out, "{}", path.display()))?;
    }
    if !running.is_empty() {
        return Ok(Exit::Success);
    }
    terminal::error(&anyhow!("none of these jobs is running"));
    if live.has_runs() {
        say(
            "hint: give the options of the live run; an edit since its start also makes other jobs",
        );
    }
    Ok(Exit::Failure)
}

fn past_paths(wanted: &AnyJobs, number: usize, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let file = &wanted.source.file;
    let history = history::open(file, &wanted.cache)?;
    let runs = history.runs();
    let run = history::numbered(file, &runs, number)?;
    let (mut jobs, mut problem) = (Vec::new(), None);
    match history.jobs_of(run) {
        Ok(all) => {
            jobs = all;
            if wanted.stage.is_none() {
                let publishing = publishing_stages(run, wanted)?;
                jobs.retain(|job| publishing.contains(&job.stage));
                ensure!(!jobs.is_empty(), "run {number} published nothing; name a stage");
            }
            history::narrow(&mut jobs, wanted)?;
        }
        Err(error) => problem = Some(error),
    }
    jobs.iter_mut().for_each(|job| drop(job.folder.take_if(|folder| !folder.is_dir())));
    if json {
        let all = jobs.iter().map(|job| {
            let path = job.folder.as_ref().map(|path| path.to_string_lossy());
            json!({"stage": job.stage, "axes": job.axes, "path": path})
        });
        json::print(out, &json!({"jobs": Vec::from_iter(all)}))?;
    } else {
        let mut folders = jobs.iter().filter_map(|job| job.folder.as_ref());
        folders.try_for_each(|folder| writeln!(out, "{}", folder.display()))?;
    }

    let gone = Vec::from_iter(jobs.iter().filter(|job| job.folder.is_none()));
    if let Some(first) = gone.first() {
        let others = match gone.len() - 1 {
            0 => String::new(),
            more => format!(" and {}", words::count(more, "other job")),
        };
        let name = plain(&first.name());
        problem = Some(anyhow!(
            "what {name}{others} made in run {number} has left the cache, as by `pipe cache gc`"
        ));
    }
    let Some(problem) = problem else { return Ok(Exit::Success) };
    terminal::error(&problem);
    let commit = run.git.as_ref().map(|git| format!(", at commit {git}")).unwrap_or_default();
    say(plain(&format!("hint: to make it again, repeat that run: {}{commit}", run.name)));
    Ok(Exit::Failure)
}

/// For a run that did not record them, those that publish today.
fn publishing_stages(run: &Run, wanted: &AnyJobs) -> Result<Vec<String>> {
    if let Some(stages) = &run.publishing {
        return Ok(stages.clone());
    }
    let stages = wanted.source.load_with(&[])?.pipeline.stages.into_iter();
    Ok(stages.filter(|stage| stage.publish).map(|stage| stage.name).collect())
}

pub fn log(jobs: &Jobs, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let chosen @ Chosen { project, ledger, .. } = &Chosen::find(jobs)?.fetched()?;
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
