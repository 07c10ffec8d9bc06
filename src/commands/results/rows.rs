//! Which jobs the table shows, and which of them share a row.

use crate::{cli::AnyJobs, commands::history};
use anyhow::Result;
use indexmap::IndexMap;
use pipe_api::metrics::Metrics;
use pipe_engine::{
    history::{History, Job, Run, require_axes},
    words,
};
use std::collections::HashSet;

pub struct Measured<'a> {
    pub job: Job<'a>,
    /// Empty for a job without a result.
    pub metrics: Result<Metrics>,
}

/// The jobs of one row, of which there is at least one.
pub type Group<'a> = Vec<&'a Measured<'a>>;

impl Measured<'_> {
    /// `ok`, or a word for why it has no metrics.
    pub fn status(&self) -> String {
        match (&self.job.folder, &self.metrics) {
            (None, _) => self.job.status.to_string(),
            (Some(_), Ok(_)) => OK.into(),
            (Some(folder), Err(_)) => if folder.is_dir() { "unreadable" } else { "removed" }.into(),
        }
    }

    pub fn metric_names(&self) -> impl Iterator<Item = &String> {
        self.metrics.iter().flat_map(Metrics::keys)
    }
}

pub const OK: &str = "ok";

/// The jobs of each run that did not merely repeat an earlier one.
pub fn of_all_runs<'a>(
    history: &History,
    runs: &'a [Run],
    wanted: &AnyJobs,
) -> Result<Vec<Job<'a>>> {
    let is_new = |run: &&Run| runs[..run.number - 1].iter().all(|it| it.differs_from(run));
    // A run whose list of jobs has been collected has no results left to show.
    let lists = runs.iter().filter(is_new).filter_map(|run| history.jobs_of(run).ok());
    let mut jobs = Vec::from_iter(lists.flatten());
    if !jobs.is_empty() {
        history::narrow(&mut jobs, wanted)?;
    }
    Ok(jobs)
}

/// Reads the metrics. Unless a stage `is_named`, only the stages that have any are kept, and no
/// `select`, which would repeat its winners' rows.
pub fn measure(mut jobs: Vec<Job>, is_named: bool) -> Vec<Measured> {
    jobs.retain(|job| is_named || !job.is_winner);
    let mut all =
        Vec::from_iter(jobs.into_iter().map(|job| Measured { metrics: job.metrics(), job }));
    let has_metrics = |it: &&Measured| {
        it.metric_names().next().is_some() || it.metrics.is_err() && it.status() != "removed"
    };
    let stages: HashSet<_> =
        all.iter().filter(has_metrics).map(|it| it.job.stage.clone()).collect();
    all.retain(|it| stages.is_empty() || stages.contains(&it.job.stage));
    all
}

/// Puts together the jobs that differ only on the axes in `over`. With `by_run`, each run has its
/// own rows, but for those that an earlier run had with the same params.
pub fn group<'a>(all: &'a [Measured], over: &[String], by_run: bool) -> Result<Vec<Group<'a>>> {
    if !all.is_empty() {
        require_axes("--over", over.iter().map(String::as_str), all.iter().map(|it| &it.job))?;
    }
    let mut groups = IndexMap::<_, Group>::new();
    for measured @ Measured { job, .. } in all {
        let run = job.run.filter(|_| by_run).map(|run| run.number);
        let labels = Vec::from_iter(job.axes.iter().filter(|(axis, _)| !over.contains(axis)));
        groups.entry((run, &job.stage, labels)).or_default().push(measured);
    }
    let mut shown = HashSet::new();
    groups.retain(|(_, stage, labels), group| {
        let folders = Vec::from_iter(group.iter().map(|it| &it.job.folder));
        !by_run || shown.insert((*stage, labels.clone(), folders, group[0].job.params.as_slice()))
    });
    Ok(groups.into_values().collect())
}

/// What a reader of the rows might otherwise miss.
pub fn warnings(groups: &[Group]) -> Vec<String> {
    let jobs = || groups.iter().flatten();
    let lacking = jobs().filter(|it| it.job.folder.is_none());
    let lacking = lacking.map(|it| format!("{} ({})", it.job.name(), it.status()));
    let unread = jobs().filter_map(|it| Some((it.job.name(), it.metrics.as_ref().err()?)));
    let unread = unread.map(|(name, error)| format!("{name}: {error:#}"));
    let uneven = groups.iter().filter_map(|group| {
        let read = || group.iter().filter_map(|it| Some((it, it.metrics.as_ref().ok()?)));
        let names: HashSet<_> = group.iter().flat_map(|it| it.metric_names()).collect();
        let short = read().find(|(it, own)| it.job.folder.is_some() && own.len() < names.len())?;
        let name = names.into_iter().filter(|name| !short.1.contains_key(*name)).min()?;
        Some(format!("{} lacks `{name}`", short.0.job.name()))
    });
    let sum_up = |problem: &str, noun: &str, cases: Vec<String>| {
        let (count, first) = (words::count(cases.len(), noun), cases.first()?);
        Some(format!(
            "{problem} {count}{} {first}",
            if cases.len() > 1 { ", such as" } else { ":" }
        ))
    };
    let all = [
        sum_up("there is no result for", "job", lacking.collect()),
        sum_up("cannot read the metrics of", "job", unread.collect()),
        sum_up("a mean is of fewer than n jobs in", "row", uneven.collect()),
    ];
    all.into_iter().flatten().collect()
}
