//! The jobs that a command is about, as they stand in the cache.

use super::Exit;
use crate::{
    cli::{AnyJobs, CacheFolder, Jobs, Remote, Source},
    terminal::{self, plain, say},
};
use anyhow::{Result, anyhow, ensure};
use pipe_engine::{
    Ledger, Options, Outcome, Project,
    pipeline::{JobId, Loaded, StageId},
    words,
};

/// `Stage` is an option where a command may be about all stages.
pub struct Chosen<Stage = StageId> {
    pub project: Project,
    pub ledger: Ledger,
    pub stage: Stage,
    pub jobs: Vec<JobId>,
}

impl Chosen {
    pub fn find(jobs: &Jobs) -> Result<Self> {
        let Chosen { project, ledger, stage, jobs } =
            Chosen::of(&jobs.source, Some(&jobs.stage), &jobs.cache, &jobs.remote)?;
        Ok(Self { project, ledger, stage: stage.expect("a stage was named"), jobs })
    }
}

impl Chosen<Option<StageId>> {
    pub fn find_any(jobs: &AnyJobs) -> Result<Self> {
        Self::of(&jobs.source, jobs.stage.as_deref(), &jobs.cache, &jobs.remote)
    }

    fn of(
        source: &Source,
        stage: Option<&str>,
        cache: &CacheFolder,
        remote: &Remote,
    ) -> Result<Self> {
        let (loaded, narrow) = (source.load()?, &source.narrow);
        // `--where` is to pick among the winners, and not to narrow what they were picked from.
        if loaded.growth.is_some() && !narrow.is_empty() {
            let mut whole = Self::plan(source.load_with(&[])?, stage, cache, remote)?;
            let pipeline = &whole.ledger.pipeline;
            whole.jobs.retain(|&job| {
                pipeline
                    .job(job)
                    .axes
                    .iter()
                    .all(|at| is_chosen(&at.axis, &at.label, at.value.as_f64(), narrow))
            });
            let has_axis = |job: JobId, axis: &str| {
                pipeline.job(job).axes.iter().any(|at| *at.axis == *axis.trim())
            };
            if whole.jobs.iter().any(|&job| {
                narrow.iter().flat_map(|it| it.split_once('=')).all(|it| has_axis(job, it.0))
            }) {
                return Ok(whole);
            }
        }
        let chosen = Self::plan(loaded, stage, cache, remote)?;
        ensure!(
            !chosen.jobs.is_empty() || chosen.unknown().is_some(),
            "--where leaves `{}` no job",
            stage.map_or_else(|| source.file.display().to_string(), String::from)
        );
        Ok(chosen)
    }

    fn plan(
        loaded: Loaded,
        stage: Option<&str>,
        cache: &CacheFolder,
        remote: &Remote,
    ) -> Result<Self> {
        let options = Options {
            targets: Vec::from_iter(stage.map(String::from)),
            cache: cache.cache.clone(),
            remote: remote.choose(&loaded.pipeline, None)?,
            recalls_failures: loaded.growth.is_some(),
            ..Options::default()
        };
        let project = Project::open(&loaded.pipeline, &options)?;
        let stage = stage.map(|name| loaded.pipeline.find_stage(name)).transpose()?;
        let ledger = project.plan(loaded)?.ledger;
        // A winner may be one only because a better candidate has failed.
        ledger.pipeline.warnings.iter().for_each(|warning| say(terminal::warning(plain(warning))));
        warn_of_remote(&project);
        let is_meant = |&job: &JobId| stage.is_none_or(|it| it == ledger.pipeline.job(job).stage);
        let jobs = ledger.jobs().filter(is_meant).collect();
        Ok(Self { project, ledger, stage, jobs })
    }
}

impl<Stage: Copy + Into<Option<StageId>>> Chosen<Stage> {
    pub fn outcomes(&self) -> impl Iterator<Item = (JobId, &Outcome)> {
        self.jobs.iter().map(|&job| (job, self.ledger.outcome(job)))
    }

    /// Fetches the results of these jobs, where they are only on the remote.
    pub fn fetch(&mut self, jobs: &[JobId]) -> Result<()> {
        self.project.fetch(&mut self.ledger, jobs)?;
        warn_of_remote(&self.project);
        Ok(())
    }

    /// Fetches the results of the chosen jobs, where they are only on the remote.
    pub fn fetched(mut self) -> Result<Self> {
        self.fetch(&self.jobs.clone()).map(|()| self)
    }

    /// Says what the other jobs depend on, if they are not all known.
    pub fn unknown(&self) -> Option<String> {
        let (_, stage, on) =
            self.ledger.unknown().find(|(id, ..)| self.stage.into().is_none_or(|it| it == *id))?;
        Some(format!("the jobs of `{}` are not all known: they depend on {on}", stage.name))
    }

    /// Says which jobs lack `what`, if any do.
    pub fn complain(&self, what: &str, lacks: impl Fn(&Outcome) -> bool) -> Exit {
        let (pipeline, lacking) =
            (&self.ledger.pipeline, Vec::from_iter(self.outcomes().filter(|it| lacks(it.1))));
        let problem = match (lacking.first(), self.unknown()) {
            (Some((job, outcome)), _) => {
                format!(
                    "{} has no {what} for its present key ({})",
                    pipeline.name(*job),
                    outcome.explanation().unwrap_or_default()
                )
            }
            (None, Some(unknown)) => unknown,
            (None, None) => return Exit::Success,
        };
        terminal::error(&anyhow!(plain(&problem)));
        if lacking.len() > 1 {
            say(format_args!("and so for {}", words::count(lacking.len() - 1, "other job")));
        }
        say("hint: `pipe run` with the same options makes it");
        Exit::Failure
    }
}

fn warn_of_remote(project: &Project) {
    project.remote().warnings().iter().for_each(|it| say(terminal::warning(plain(it))));
}

/// Whether the `--where` arguments have this label, or do not name its axis. `number` is the
/// label's value.
pub fn is_chosen(axis: &str, own_label: &str, number: Option<f64>, narrow: &[String]) -> bool {
    let own = narrow.iter().filter_map(|it| it.split_once('=')).filter(|it| it.0.trim() == axis);
    let mut labels =
        own.flat_map(|(_, labels)| labels.split(',').map(str::trim).chain([labels])).peekable();
    let is_same =
        |label: &str| label == own_label || label.parse::<f64>().is_ok_and(|it| number == Some(it));
    labels.peek().is_none() || labels.any(is_same)
}
