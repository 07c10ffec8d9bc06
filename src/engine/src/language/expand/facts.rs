//! What a run has found out about its jobs, and what an expansion still needs to know.

use super::Expansion;
use crate::{
    Digest,
    language::{
        check::{declaration::Declaration, search::Search, select::Goal},
        values::{
            axes::Guess,
            fault::{Fault, Result, suggestion},
        },
    },
    pipeline::{Asks, Finding, Input, JobId, Question, StageId, identity},
};
use std::collections::HashMap;

/// By the job's [`identity`].
pub type Facts = HashMap<(Digest, Asks), Finding>;

/// What an `!each` runs over in one job's output.
pub enum Listing<'a> {
    Unknown,
    Failed,
    Entries(&'a [String]),
}

/// Why a job has no value of a goal.
pub enum Lack<'a> {
    Failed,
    Unreadable(&'a str),
    /// With the metrics that it has.
    Missing(Vec<&'a str>),
    NotFinite,
}

impl Lack<'_> {
    pub fn describe(&self, metric: &str) -> String {
        match self {
            Self::Failed => "failed, or what it needs did".into(),
            Self::Unreadable(error) => format!("has no metrics: {error}"),
            Self::Missing(given) if given.is_empty() => "has no numbers in a `metrics.json`".into(),
            Self::Missing(given) => {
                format!("has no metric `{metric}`{}", suggestion(metric, given.iter().copied()))
            }
            Self::NotFinite => format!("has a value of `{metric}` that is not finite"),
        }
    }
}

impl Expansion {
    /// The position of a job's stage, and its row there.
    pub fn locate(&self, job: JobId) -> (usize, usize) {
        let stage = self.stages.partition_point(|it| it.first + it.table.len() <= job.0 as usize);
        (stage, job.0 as usize - self.stages[stage].first)
    }

    pub fn name(&self, job: JobId, all: &[Declaration]) -> String {
        let (stage, row) = self.locate(job);
        self.axes.job_name(&all[stage].name, self.stages[stage].table.row(row))
    }

    /// Whether a job only stands for those that will be known later.
    pub fn is_guess(&self, job: JobId) -> bool {
        let (stage, row) = self.locate(job);
        let stage = &self.stages[stage];
        stage.unknown.is_some()
            || stage.table.row(row).iter().any(|&it| self.axes[it].guess != Guess::No)
    }

    fn finding<'a>(
        &self,
        job: JobId,
        asks: Asks,
        all: &[Declaration],
        facts: &'a Facts,
    ) -> Option<&'a Finding> {
        let (stage, row) = self.locate(job);
        facts.get(&(
            identity(&all[stage].name, self.axes.coordinates(self.stages[stage].table.row(row))),
            asks,
        ))
    }

    /// Whether all these jobs have been looked at. If not, the `stage` asks for that.
    pub(super) fn is_answered(
        &mut self,
        stage: usize,
        asks: Asks,
        jobs: &[JobId],
        all: &[Declaration],
        facts: &Facts,
    ) -> bool {
        let open = Vec::from_iter(
            jobs.iter().copied().filter(|&job| self.finding(job, asks, all, facts).is_none()),
        );
        let is_answered = open.is_empty();
        self.questions.extend((!is_answered).then_some(Question {
            stage: StageId(stage as u32),
            asks,
            jobs: open,
        }));
        is_answered
    }

    pub(super) fn listing<'a>(
        &self,
        job: JobId,
        all: &[Declaration],
        facts: &'a Facts,
    ) -> Listing<'a> {
        match self.finding(job, Asks::Entries, all, facts).filter(|_| !self.is_guess(job)) {
            Some(Finding::Entries(names)) => Listing::Entries(names),
            Some(_) => Listing::Failed,
            None => Listing::Unknown,
        }
    }

    /// The mean of a goal's metric over jobs that have been looked at, or the first that lacks it.
    pub(super) fn mean<'a>(
        &self,
        jobs: &[JobId],
        goal: &Goal,
        all: &[Declaration],
        facts: &'a Facts,
    ) -> Result<f64, (JobId, Lack<'a>)> {
        let value = |job| match self.finding(job, Asks::Metrics, all, facts) {
            Some(Finding::Metrics(Ok(metrics))) => match metrics.get(&goal.metric) {
                Some(value) if value.is_finite() => Ok(*value),
                Some(_) => Err(Lack::NotFinite),
                None => Err(Lack::Missing(metrics.keys().map(String::as_str).collect())),
            },
            Some(Finding::Metrics(Err(error))) => Err(Lack::Unreadable(error)),
            _ => Err(Lack::Failed),
        };
        jobs.iter()
            .map(|&job| Ok(value(job).map_err(|lack| (job, lack))? / jobs.len() as f64))
            .sum()
    }

    /// The goal's stage of an adaptive search, with its jobs for each trial that was expanded.
    pub fn goal_jobs(
        &self,
        search: &Search,
        all: &[Declaration],
    ) -> Result<Option<(usize, Vec<Vec<JobId>>)>> {
        let Some((name, span)) = search.adaptive.as_ref().map(|it| &it.stage) else {
            return Ok(None);
        };
        let stage = all.iter().position(|it| it.name == *name);
        let stage = stage
            .ok_or_else(|| span.unknown("stage", name, all.iter().map(|it| it.name.as_str())))?;
        let super::Expanded { table, first, follows_all_trials, .. } = &self.stages[stage];
        let refuse = |why: &str| span.fault(format!("`{name}` cannot measure the goal: {why}"));
        let column = table.column(search.axis).ok_or_else(|| refuse("it has no axis `trial`"))?;
        if *follows_all_trials {
            return Err(refuse("its jobs are known only once the search has ended"));
        }
        let points = self.axes.sweep_points(search.axis);
        let mut jobs = vec![Vec::new(); points.len()];
        for row in 0..table.len() {
            let trial =
                points.binary_search(&table.row(row)[column]).expect("it is a trial's point");
            jobs[trial].push(JobId((first + row) as u32));
        }
        Ok(Some((stage, jobs)))
    }

    /// The losses of the trials that an adaptive search waits for, once all are there. `first` is
    /// the first trial that was expanded.
    pub fn losses(
        &mut self,
        search: &Search,
        first: usize,
        all: &[Declaration],
        facts: &Facts,
    ) -> Result<Option<Vec<Option<f64>>>> {
        let Some(((stage, trials), adaptive)) =
            self.goal_jobs(search, all)?.zip(search.adaptive.as_ref())
        else {
            return Ok(None);
        };
        let trials = &trials[search.awaited().start - first..search.awaited().end - first];
        if trials.is_empty()
            || self.stages[stage].unknown.is_some()
            || !self.is_answered(stage, Asks::Metrics, &trials.concat(), all, facts)
        {
            return Ok(None);
        }
        let (goal, mut losses, mut missing) = (&adaptive.goal, Vec::new(), None::<Fault>);
        for jobs in trials {
            let mean = self.mean(jobs, goal, all, facts);
            if let Err((job, lack @ (Lack::Missing(_) | Lack::Unreadable(_) | Lack::NotFinite))) =
                &mean
            {
                let why = format!("{} {}", self.name(*job, all), lack.describe(&goal.metric));
                self.warnings.push(format!("the search counts a trial as failed: {why}"));
                missing = missing.or((!matches!(lack, Lack::NotFinite))
                    .then(|| goal.span.fault(format!("the search has no goal: {why}"))));
            }
            losses.push(mean.ok().filter(|_| !jobs.is_empty()).map(|it| goal.loss(it)));
        }
        // A slip in the metric's name is not to cost the whole search.
        match missing.filter(|_| search.awaited().start == 0 && losses.iter().all(Option::is_none))
        {
            Some(fault) => Err(fault),
            None => Ok(Some(losses)),
        }
    }

    /// The jobs in one of a table's columns of inputs.
    pub(super) fn input_jobs(table: &super::Table, column: usize) -> impl Iterator<Item = JobId> {
        (0..table.len()).filter_map(move |row| match table.inputs(row)[column] {
            Input::Job(job) => Some(job),
            Input::Gathered(_) => None,
        })
    }
}
