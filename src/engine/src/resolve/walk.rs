//! Resolves the jobs whose inputs are settled, and lets the pipeline grow by what they give.
//!
//! A job whose result is on the remote is settled without its files. If they are needed later and
//! cannot be fetched, the job must run after all, and may then give other bytes. So it is
//! *reopened*, with everything downstream of it.

use super::{Needed, Resolver, frontier::Frontier, remote_jobs};
use crate::{
    Digest, Ledger, Status,
    pipeline::{Asks, Finding, Found, Growth, Input, JobId},
    remote::Moved,
};
use anyhow::Result;
use rayon::prelude::*;
use std::collections::HashSet;

pub enum Step {
    /// These jobs have been given an outcome.
    Resolved(Vec<JobId>),
    /// These jobs are new to the run.
    Grown(Vec<JobId>),
    /// The next step downloads this much.
    Fetching(Moved),
    /// These jobs wait for their inputs again.
    Reopened(Vec<JobId>),
    /// The pipeline cannot grow by what was found, and so grows no more.
    Refused(anyhow::Error),
}

pub struct Walk<'a> {
    pub resolver: Resolver<'a>,
    frontier: Frontier,
    growth: Option<Box<dyn Growth>>,
    /// For each question, how many of its first jobs are known to have ended.
    ended: Vec<usize>,
    /// A wave that is resolved, and what must be fetched before it is given out.
    fetching: Option<(Vec<JobId>, Needed)>,
    /// The jobs that were queued or running when something upstream was reopened.
    overtaken: HashSet<JobId>,
}

impl<'a> Walk<'a> {
    pub fn new(resolver: Resolver<'a>, growth: Option<Box<dyn Growth>>) -> Self {
        let mut frontier = Frontier::default();
        frontier.grow(&resolver.ledger, resolver.ledger.jobs());
        Self {
            resolver,
            frontier,
            growth,
            ended: Vec::new(),
            fetching: None,
            overtaken: HashSet::new(),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.resolver.ledger
    }

    /// Notes that a job has a result, or will get none. An overtaken job is reopened instead.
    pub fn settle(&mut self, job: JobId) {
        if !self.reopen_if_overtaken(job) {
            self.frontier.settle(&self.resolver.ledger, job);
        }
    }

    /// Gives a job that is not settled a new key in a later step.
    pub fn resolve_again(&mut self, job: JobId) {
        if !self.reopen_if_overtaken(job) {
            self.frontier.repeat(&[job]);
        }
    }

    /// Whether a job's inputs are no longer those that it was keyed with. It must not start.
    pub fn is_overtaken(&self, job: JobId) -> bool {
        self.overtaken.contains(&job) && self.ledger().outcome(job).status != Status::Failed
    }

    fn reopen_if_overtaken(&mut self, job: JobId) -> bool {
        let is_overtaken = self.is_overtaken(job);
        if is_overtaken {
            self.overtaken.remove(&job);
            self.resolver.unresolve(job);
            self.frontier.reopen(&self.resolver.ledger, &[job]);
        }
        is_overtaken
    }

    /// For the results on the remote with these keys. A job that has failed stays so.
    fn reopen(&mut self, keys: &HashSet<Digest>) -> Step {
        let ledger = &self.resolver.ledger;
        let lost = remote_jobs(ledger, |key| keys.contains(&key)).into_iter();
        let behind =
            ledger.pipeline.downstream(lost.map(|it| ledger.pipeline.node(Input::Job(it))));
        let is_behind = |job: JobId| behind[job.0 as usize];
        let is_reopened =
            |&job: &JobId| is_behind(job) && ledger.outcome(job).status != Status::Failed;
        let mut jobs = Vec::from_iter(ledger.jobs().filter(is_reopened));
        self.overtaken.extend(self.frontier.under_way(&jobs));
        jobs.retain(|job| !self.overtaken.contains(job));
        jobs.iter().for_each(|&job| self.resolver.unresolve(job));
        self.resolver.forget_groups(is_behind);
        self.frontier.reopen(&self.resolver.ledger, &jobs);
        self.ended.clear();
        Step::Reopened(jobs)
    }

    /// Goes as far as that is possible without running a job. `tell` hears of each download.
    pub fn finish(&mut self, tell: &mut dyn FnMut(Moved)) -> Result<()> {
        while let Some(step) = self.step()? {
            match step {
                Step::Resolved(wave) => wave.into_iter().for_each(|job| self.settle(job)),
                Step::Fetching(amount) => tell(amount),
                Step::Grown(_) | Step::Reopened(_) => {}
                Step::Refused(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives out a wave once it has the files that it needs.
    fn bring(&mut self, wave: Vec<JobId>, needed: &Needed) -> Step {
        let failed = self.resolver.bring(needed, &wave);
        if failed.is_empty() {
            return Step::Resolved(wave);
        }
        self.frontier.repeat(&wave);
        self.reopen(&failed)
    }

    pub fn stop_growing(&mut self) {
        self.growth = None;
    }

    /// `None` means that nothing more can be done until another job is settled.
    pub fn step(&mut self) -> Result<Option<Step>> {
        if let Some((wave, needed)) = self.fetching.take() {
            return Ok(Some(self.bring(wave, &needed)));
        }
        if let Some(wave) = self.frontier.wave() {
            self.resolver.resolve(&wave)?;
            let needed = self.resolver.needed(&wave);
            let Some(amount) = self.resolver.download(&needed) else {
                return Ok(Some(self.bring(wave, &needed)));
            };
            self.fetching = Some((wave, needed));
            return Ok(Some(Step::Fetching(amount)));
        }
        let found = match self.answers() {
            Ok(found) => found,
            Err(unreadable) => return Ok(Some(self.reopen(&unreadable))),
        };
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
                self.frontier.grow(&self.resolver.ledger, new.iter().copied());
                Step::Grown(new)
            }
            Err(error) => {
                self.stop_growing();
                Step::Refused(error)
            }
        }))
    }

    /// To each question whose jobs all have a result or have failed. An error has the keys whose
    /// metrics could not be fetched.
    fn answers(&mut self) -> Result<Vec<Found>, HashSet<Digest>> {
        let (ledger, workspace) = (&self.resolver.ledger, self.resolver.workspace);
        let (store, remote) = (&self.resolver.context.store, &self.resolver.context.remote);
        let mut found = Vec::<Result<Found, Digest>>::new();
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
                        let read = match &entry.manifest {
                            Some(manifest) => {
                                remote.metrics(manifest, workspace).ok_or(entry.key)?
                            }
                            None => pipe_measures::metrics::read(&store.path(entry))
                                .map(|it| it.numbers),
                        };
                        Finding::Metrics(read.map_err(|error| format!("{error:#}")))
                    }
                };
                Ok(Found { job, asks: question.asks, finding })
            }));
        }
        let unreadable: HashSet<Digest> =
            found.iter().filter_map(|it| it.as_ref().err()).copied().collect();
        if unreadable.is_empty() {
            Ok(found.into_iter().flatten().collect())
        } else {
            Err(unreadable)
        }
    }
}
