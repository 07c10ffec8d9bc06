//! Resolves the jobs whose inputs are settled, and lets the pipeline grow by what they give.

use super::{Resolver, frontier::Frontier};
use crate::{
    Ledger,
    pipeline::{Asks, Finding, Found, Growth, JobId},
};
use anyhow::Result;
use rayon::prelude::*;

pub enum Step {
    /// These jobs have been given an outcome.
    Resolved(Vec<JobId>),
    /// These jobs are new to the run.
    Grown(Vec<JobId>),
    /// The pipeline cannot grow by what was found, and so grows no more.
    Refused(anyhow::Error),
}

pub struct Walk<'a> {
    pub resolver: Resolver<'a>,
    frontier: Frontier,
    growth: Option<Box<dyn Growth>>,
    /// For each question, how many of its first jobs are known to have ended.
    ended: Vec<usize>,
}

impl<'a> Walk<'a> {
    pub fn new(resolver: Resolver<'a>, growth: Option<Box<dyn Growth>>) -> Self {
        let mut frontier = Frontier::default();
        frontier.grow(&resolver.ledger);
        Self { resolver, frontier, growth, ended: Vec::new() }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.resolver.ledger
    }

    /// Notes that a job has a result, or will get none.
    pub fn settle(&mut self, job: JobId) {
        self.frontier.settle(&self.resolver.ledger, job);
    }

    pub fn stop_growing(&mut self) {
        self.growth = None;
    }

    /// `None` means that nothing more can be done until another job is settled.
    pub fn step(&mut self) -> Result<Option<Step>> {
        if let Some(wave) = self.frontier.wave() {
            self.resolver.resolve(&wave)?;
            return Ok(Some(Step::Resolved(wave)));
        }
        let found = self.answers();
        let Some(growth) = self.growth.as_mut().filter(|_| !found.is_empty()) else {
            return Ok(None);
        };
        self.ended.clear();
        let grown = growth.grow(&mut self.resolver.ledger.pipeline, found).and_then(|()| {
            let new = self.resolver.ledger.select();
            self.resolver.prepare(&new).map(|()| new)
        });
        Ok(Some(match grown {
            Ok(new) => {
                self.frontier.grow(&self.resolver.ledger);
                Step::Grown(new)
            }
            Err(error) => {
                self.stop_growing();
                Step::Refused(error)
            }
        }))
    }

    /// To each question whose jobs all have a result or have failed.
    fn answers(&mut self) -> Vec<Found> {
        let (ledger, store) = (&self.resolver.ledger, &self.resolver.context.store);
        let mut found = Vec::new();
        for (index, question) in ledger.questions().enumerate().filter(|_| self.growth.is_some()) {
            self.ended.resize(self.ended.len().max(index + 1), 0);
            let has_ended = |job: &&JobId| {
                ledger.outcome(**job).entry.is_some() || ledger.outcome(**job).failure.is_some()
            };
            self.ended[index] +=
                question.jobs[self.ended[index]..].iter().take_while(has_ended).count();
            if self.ended[index] < question.jobs.len() {
                continue;
            }
            found.par_extend(question.jobs.par_iter().map(|&job| {
                let finding = match (&ledger.outcome(job).entry, question.asks) {
                    (None, _) => Finding::Failed,
                    (Some(entry), Asks::Entries) => {
                        Finding::Entries(entry.artifact.entries().map(String::from).collect())
                    }
                    (Some(entry), Asks::Metrics) => {
                        let read = pipe_measures::metrics::read(&store.path(entry));
                        Finding::Metrics(
                            read.map(|it| it.numbers).map_err(|error| format!("{error:#}")),
                        )
                    }
                };
                Found { job, asks: question.asks, finding }
            }));
        }
        found
    }
}
