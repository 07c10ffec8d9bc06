//! A pipeline as far as it is known, which of its jobs a run takes, and what has become of each.

use crate::{
    Outcome,
    pipeline::{Input, JobId, Pipeline, Question, Stage, StageId},
    resolve::members,
};
use std::collections::HashSet;

pub struct Ledger {
    pub pipeline: Pipeline,
    /// The stages to bring up to date. None means all.
    targets: Vec<StageId>,
    /// By stage: whether it is a target, or the targets' jobs depend on it.
    needed: Vec<bool>,
    /// Both by job.
    selected: Vec<bool>,
    outcomes: Vec<Outcome>,
}

impl Ledger {
    pub(crate) fn new(pipeline: Pipeline, targets: Vec<StageId>) -> Self {
        let all = (0..pipeline.stages.len() as u32).map(StageId);
        let needed =
            pipeline.stages_behind(all.filter(|it| targets.is_empty() || targets.contains(it)));
        let mut ledger =
            Self { pipeline, targets, needed, selected: Vec::new(), outcomes: Vec::new() };
        ledger.select();
        ledger
    }

    /// Takes in the jobs that the pipeline has gained, and gives those that are new to the run.
    pub(crate) fn select(&mut self) -> Vec<JobId> {
        let (pipeline, count) = (&self.pipeline, self.pipeline.jobs.len());
        let is_wanted = |&job: &JobId| {
            self.targets.is_empty() || self.targets.contains(&pipeline.job(job).stage)
        };
        let gained = (self.selected.len() as u32..count as u32).map(JobId);
        let asked_about = self.questions().flat_map(|it| it.jobs.iter().copied());
        let mut wanted = Vec::from_iter(gained.filter(is_wanted).chain(asked_about));
        self.selected.resize(count, false);
        self.outcomes.resize(count, Outcome::default());

        // What an earlier job needs has been selected with it.
        let (mut new, mut groups) = (Vec::new(), HashSet::new());
        while let Some(job) = wanted.pop() {
            if std::mem::replace(&mut self.selected[job.0 as usize], true) {
                continue;
            }
            new.push(job);
            for (_, input) in &pipeline.job(job).inputs {
                if matches!(input, Input::Job(_)) || groups.insert(*input) {
                    wanted.extend(members(pipeline, input));
                }
            }
        }
        new.sort_unstable();
        new
    }

    /// By stage: whether its files are what the user is after. That is so if it publishes or is a
    /// target, and without targets if no other stage reads it.
    pub(crate) fn goals(&self) -> Vec<bool> {
        let stages = &self.pipeline.stages;
        let mut goals = vec![self.targets.is_empty(); stages.len()];
        stages.iter().flat_map(|it| &it.inputs).for_each(|input| goals[input.0 as usize] = false);
        self.targets.iter().for_each(|target| goals[target.0 as usize] = true);
        goals.iter().zip(stages).map(|(is_goal, stage)| *is_goal || stage.publish).collect()
    }

    /// The jobs whose results a job reads.
    pub fn inputs(&self, job: JobId) -> Vec<JobId> {
        let inputs = self.pipeline.job(job).inputs.iter();
        inputs.flat_map(|(_, input)| members(&self.pipeline, input)).copied().collect()
    }

    pub(crate) fn is_selected(&self, job: JobId) -> bool {
        self.selected.get(job.0 as usize) == Some(&true)
    }

    /// The targets' jobs and those that they need, each after its inputs.
    pub fn jobs(&self) -> impl Iterator<Item = JobId> + Clone + use<'_> {
        (0..).zip(&self.selected).filter(|(_, selected)| **selected).map(|(job, _)| JobId(job))
    }

    /// Those jobs, each with its outcome.
    pub fn outcomes(&self) -> impl Iterator<Item = (JobId, &Outcome)> + Clone {
        self.jobs().map(|job| (job, self.outcome(job)))
    }

    pub fn outcome(&self, job: JobId) -> &Outcome {
        &self.outcomes[job.0 as usize]
    }

    pub(crate) fn outcome_mut(&mut self, job: JobId) -> &mut Outcome {
        &mut self.outcomes[job.0 as usize]
    }

    /// The stages of the run whose jobs are not all known, each with what they depend on.
    pub fn unknown(&self) -> impl Iterator<Item = (StageId, &Stage, &str)> {
        let stages =
            (0..).map(StageId).zip(&self.pipeline.stages).filter(|it| self.needed[it.0.0 as usize]);
        stages.filter_map(|(id, stage)| Some((id, stage, stage.unknown.as_deref()?)))
    }

    /// What the run must find out to know them.
    pub(crate) fn questions(&self) -> impl Iterator<Item = &Question> {
        let is_open = self.unknown().next().is_some();
        self.pipeline.questions.iter().filter(move |it| is_open && self.needed[it.stage.0 as usize])
    }
}
