//! Jobs with their labels and results, of a past run or of the pipeline as it is now.

use super::{History, Row, Run, read_lines};
use crate::{
    Ledger, Status,
    key::flatten,
    pipeline::{Action, JobId, Pipeline},
    store::is_result_name,
};
use anyhow::{Context, Result};
use indexmap::IndexMap;
use pipe_api::metrics::Metrics;
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

/// What a run's params have in place of the values of one that is searched.
const SEARCHED: &str = "(searched)";

/// Names with their values as text, in order.
pub type Labels = IndexMap<String, String>;

#[derive(Clone)]
pub struct Job<'a> {
    pub stage: String,
    pub axes: Labels,
    /// The params that its trial has drawn.
    pub drawn: Labels,
    /// The other params, by their dotted paths.
    pub params: Arc<Labels>,
    /// Whether it is of a `select` stage, and so only stands for another job.
    pub is_winner: bool,
    /// `Cached` for any job that has a result.
    pub status: Status,
    /// Its output, which may have left the cache since.
    pub folder: Option<PathBuf>,
    pub seconds: Option<f64>,
    pub run: Option<&'a Run>,
}

/// What a [`Row`] needs to say beyond its job's name. For most jobs that is nothing.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Remarks {
    /// Only where a label has a comma, so that the name does not tell them apart.
    #[serde(skip_serializing_if = "Labels::is_empty")]
    axes: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    drawn: Labels,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_winner: bool,
}

impl Remarks {
    pub(super) fn of(pipeline: &Pipeline, id: JobId) -> Self {
        let job = pipeline.job(id);
        let is_ambiguous = job.axes.iter().any(|at| at.label.contains(','));
        Self {
            axes: if is_ambiguous { axes(pipeline, id) } else { Labels::new() },
            drawn: job.axes.iter().flat_map(|at| at.drawn.iter().cloned()).collect(),
            is_winner: matches!(pipeline.stage(job.stage).action, Action::Select),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.axes.is_empty() && self.drawn.is_empty() && !self.is_winner
    }
}

fn axes(pipeline: &Pipeline, job: JobId) -> Labels {
    pipeline.job(job).axes.iter().map(|at| (at.axis.to_string(), at.label.clone())).collect()
}

impl Row {
    /// The stage and the labels in its name.
    pub(super) fn place(&self) -> (&str, Labels) {
        let (stage, rest) = self.name.split_once('[').unwrap_or((&self.name, ""));
        if !self.remarks.axes.is_empty() {
            return (stage, self.remarks.axes.clone());
        }
        let mut axes = Labels::new();
        for part in rest.strip_suffix(']').into_iter().flat_map(|labels| labels.split(',')) {
            match (part.split_once('='), axes.last_mut()) {
                (Some((axis, label)), _) => drop(axes.insert(axis.into(), label.into())),
                // Version 0.1 made no remark on a label with a comma.
                (None, Some((_, label))) => label.extend([",", part]),
                (None, None) => {}
            }
        }
        (stage, axes)
    }
}

/// The params that are the same for all of a run's jobs. `axes` are the names of the swept ones.
fn fixed_params(params: &serde_json::Value, axes: &HashSet<&str>) -> Arc<Labels> {
    let mut fixed = Labels::new();
    flatten(params, &mut |path, json| {
        let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
        let name = path.split('[').next().unwrap_or_default();
        if text != SEARCHED && !axes.contains(name) {
            fixed.insert(path.into(), text);
        }
    });
    Arc::new(fixed)
}

impl Job<'_> {
    /// Such as `train[dataset=bbh,seed=0]`.
    pub fn name(&self) -> String {
        name(&self.stage, &self.axes)
    }

    /// Empty for a job without a result or without metrics.
    pub fn metrics(&self) -> Result<Metrics> {
        let Some(folder) = &self.folder else { return Ok(Metrics::new()) };
        anyhow::ensure!(folder.is_dir(), "its result has left the cache");
        Ok(pipe_measures::metrics::read(folder)?.numbers)
    }
}

pub(super) fn name(stage: &str, axes: &Labels) -> String {
    let labels = Vec::from_iter(axes.iter().map(|(axis, label)| format!("{axis}={label}")));
    if labels.is_empty() { stage.into() } else { format!("{stage}[{}]", labels.join(",")) }
}

impl History {
    pub(super) fn rows(&self, run: &Run) -> Result<Vec<Row>> {
        let file = Some(self.folder.join(&*run.jobs.hex())).filter(|file| file.exists());
        let file = file.with_context(|| {
            format!("`pipe cache gc` has taken the list of the jobs of run {}", run.number)
        })?;
        Ok(read_lines::<Row>(&file).into_iter().filter(|row| is_result_name(&row.result)).collect())
    }

    /// The jobs that had a result at the end of a run.
    pub fn jobs_of<'a>(&self, run: &'a Run) -> Result<Vec<Job<'a>>> {
        let job = |row: Row| {
            let (stage, axes) = row.place();
            Job {
                stage: stage.into(),
                axes,
                params: Arc::default(),
                is_winner: row.remarks.is_winner,
                drawn: row.remarks.drawn,
                status: Status::Cached,
                folder: Some(self.store.result(&row.result)),
                seconds: Some(row.seconds),
                run: Some(run),
            }
        };
        let mut jobs: Vec<_> = self.rows(run)?.into_iter().map(job).collect();
        let axes = jobs.iter().flat_map(|job| job.axes.keys().map(String::as_str)).collect();
        let params = fixed_params(&run.params, &axes);
        jobs.iter_mut().for_each(|job| job.params = params.clone());
        Ok(jobs)
    }

    /// Some jobs of a plan, each with the first of `runs` that had its result.
    pub fn jobs_now<'a>(&self, ledger: &Ledger, jobs: &[JobId], runs: &'a [Run]) -> Vec<Job<'a>> {
        let (mut first_runs, mut lists) = (HashMap::new(), HashSet::new());
        for run in runs.iter().filter(|run| lists.insert(run.jobs)) {
            for row in self.rows(run).unwrap_or_default() {
                first_runs.entry(row.result).or_insert(run);
            }
        }
        let failed: HashSet<_> = runs.iter().flat_map(|run| &run.failed).collect();
        let pipeline = &ledger.pipeline;
        let all_axes = pipeline.jobs.iter().flat_map(|job| job.axes.iter().map(|at| &*at.axis));
        let params = fixed_params(&pipeline.params, &all_axes.collect());
        let job = |&id: &JobId| {
            let (outcome, remarks) = (ledger.outcome(id), Remarks::of(pipeline, id));
            let entry = outcome.entry.as_ref();
            let has_failed = entry.is_none() && outcome.key.is_some_and(|it| failed.contains(&it));
            Job {
                stage: pipeline.stage(pipeline.job(id).stage).name.clone(),
                axes: axes(pipeline, id),
                drawn: remarks.drawn,
                params: params.clone(),
                is_winner: remarks.is_winner,
                status: if has_failed { Status::Failed } else { outcome.status },
                folder: outcome.local().map(|entry| self.store.path(entry)),
                seconds: entry.map(|entry| entry.seconds),
                run: entry.and_then(|entry| first_runs.get(&entry.result).copied()),
            }
        };
        jobs.iter().map(job).collect()
    }
}
