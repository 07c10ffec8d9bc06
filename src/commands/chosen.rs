//! The jobs of one stage that a command is about, as they stand in the cache.

use super::Exit;
use crate::{
    cli::Jobs,
    terminal::{self, plain, say},
};
use anyhow::{Result, anyhow, ensure};
use pipe_engine::{
    Ledger, Options, Outcome, Project,
    pipeline::{Coordinate, JobId, Loaded, StageId},
    words,
};

pub struct Chosen {
    pub project: Project,
    pub ledger: Ledger,
    pub stage: StageId,
    pub jobs: Vec<JobId>,
}

impl Chosen {
    pub fn find(jobs: &Jobs) -> Result<Self> {
        let (loaded, narrow) = (jobs.source.load()?, &jobs.source.narrow);
        // `--where` is to pick among the winners, and not to narrow what they were picked from.
        if loaded.growth.is_some() && !narrow.is_empty() {
            let mut whole = Self::plan(jobs, jobs.source.load_with(&[])?)?;
            let pipeline = &whole.ledger.pipeline;
            whole.jobs.retain(|&job| pipeline.job(job).axes.iter().all(|at| is_chosen(at, narrow)));
            let has_axis = |job: JobId, axis: &str| {
                pipeline.job(job).axes.iter().any(|at| *at.axis == *axis.trim())
            };
            if whole.jobs.first().is_some_and(|&job| {
                narrow.iter().flat_map(|it| it.split_once('=')).all(|it| has_axis(job, it.0))
            }) {
                return Ok(whole);
            }
        }
        let chosen = Self::plan(jobs, loaded)?;
        ensure!(
            !chosen.jobs.is_empty() || chosen.unknown().is_some(),
            "--where leaves `{}` no job",
            jobs.stage
        );
        Ok(chosen)
    }

    fn plan(jobs: &Jobs, loaded: Loaded) -> Result<Self> {
        let options = Options {
            targets: vec![jobs.stage.clone()],
            cache: jobs.cache.cache.clone(),
            recalls_failures: loaded.growth.is_some(),
            ..Options::default()
        };
        let project = Project::open(&loaded.pipeline, &options)?;
        let (stage, ledger) =
            (loaded.pipeline.find_stage(&jobs.stage)?, project.plan(loaded)?.ledger);
        let jobs = ledger.jobs().filter(|&job| ledger.pipeline.job(job).stage == stage).collect();
        Ok(Self { project, ledger, stage, jobs })
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (JobId, &Outcome)> {
        self.jobs.iter().map(|&job| (job, self.ledger.outcome(job)))
    }

    /// What the stage's other jobs depend on, if they are not all known.
    fn unknown(&self) -> Option<&str> {
        self.ledger.pipeline.stage(self.stage).unknown.as_deref()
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
            (None, Some(on)) => format!(
                "the jobs of `{}` are not all known: they depend on {on}",
                pipeline.stage(self.stage).name
            ),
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

/// Whether the `--where` arguments have this label, or do not name its axis.
fn is_chosen(at: &Coordinate, narrow: &[String]) -> bool {
    let own =
        narrow.iter().filter_map(|it| it.split_once('=')).filter(|it| it.0.trim() == &*at.axis);
    let mut labels =
        own.flat_map(|(_, labels)| labels.split(',').map(str::trim).chain([labels])).peekable();
    let is_same = |label: &str| {
        label == at.label || label.parse::<f64>().is_ok_and(|it| at.value.as_f64() == Some(it))
    };
    labels.peek().is_none() || labels.any(is_same)
}
