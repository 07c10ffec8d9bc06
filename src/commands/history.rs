//! `pipe runs`, and how the other commands pick past runs and their jobs.

use super::{Exit, chosen::is_chosen, store};
use crate::{
    cli::{AnyJobs, CacheFolder, Past},
    json,
    terminal::{heading, plain, say, table},
};
use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use pipe_engine::{
    history::{History, Job, Run, require_axes},
    words,
};
use serde_json::json;
use std::{io::Write, path::Path};

pub(super) fn open(file: &Path, cache: &CacheFolder) -> Result<History> {
    Ok(History::of(&store(Some(file), cache)?, file))
}

/// Such as `a.yaml has had 2 runs`.
pub(super) fn so_far(file: &Path, runs: &[Run]) -> String {
    format!("{} has had {}", file.display(), words::count(runs.len(), "run"))
}

pub(super) fn numbered<'a>(file: &Path, runs: &'a [Run], number: usize) -> Result<&'a Run> {
    let found = runs.iter().find(|run| run.number == number);
    found.with_context(|| format!("there is no run {number}; {}", so_far(file, runs)))
}

/// Keeps the past jobs of the stage that was named, and with the labels of `--where`.
pub(super) fn narrow(jobs: &mut Vec<Job>, wanted: &AnyJobs) -> Result<()> {
    if let Some(stage) = &wanted.stage {
        let stages: IndexSet<_> = jobs.iter().map(|job| job.stage.as_str()).collect();
        if !stages.contains(stage.as_str()) {
            let known = Vec::from_iter(stages).join(", ");
            let others = if known.is_empty() { known } else { format!("; these had: {known}") };
            bail!("no job of `{stage}` had a result{others}");
        }
        jobs.retain(|job| job.stage == *stage);
    }
    let narrow = &wanted.source.narrow;
    let mut axes = Vec::new();
    for argument in narrow {
        let pair = argument.split_once('=');
        axes.push(pair.with_context(|| format!("--where takes AXIS=LABEL, not `{argument}`"))?.0);
    }
    require_axes("--where", axes.iter().map(|axis| axis.trim()), jobs.iter())?;
    jobs.retain(|job| {
        job.axes.iter().all(|(axis, label)| is_chosen(axis, label, label.parse().ok(), narrow))
    });
    ensure!(!jobs.is_empty() || narrow.is_empty(), "--where leaves no job");
    Ok(())
}

pub fn runs(past: &Past, json: bool, out: &mut dyn Write) -> Result<Exit> {
    let runs = open(&past.file, &past.cache)?.runs();
    if json {
        json::print(out, &json!({"runs": runs}))?;
    } else if runs.is_empty() {
        say(format_args!("{} has not run with this cache", past.file.display()));
    } else {
        let row = |run: &Run| {
            let jobs =
                format!("{}{}", run.counts, if run.interrupted { "; interrupted" } else { "" });
            vec![
                run.number.to_string(),
                words::time(run.started),
                words::duration(run.seconds),
                run.git.as_ref().map(|git| plain(&git.to_string())).unwrap_or_default(),
                jobs,
                plain(&run.name),
            ]
        };
        // A column with nothing in it is left out.
        let commit = if runs.iter().any(|run| run.git.is_some()) { "commit" } else { "" };
        let rows = [heading(&["run", "started", "took", commit, "jobs", "name"])]
            .into_iter()
            .chain(runs.iter().map(row));
        table(out, "><><<<", &rows.collect::<Vec<_>>())?;
    }
    Ok(Exit::Success)
}
