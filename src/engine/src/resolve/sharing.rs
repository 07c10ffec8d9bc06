//! Jobs with one key do their work once. The first is their leader, and the others follow it.

use super::Resolver;
use crate::{Outcome, Status, pipeline::JobId};
use std::time::Duration;

pub enum Share {
    /// It must do the work itself.
    Leads,
    /// This job is yet to do it.
    Follows(JobId),
    /// Its leader has ended, and it now has the same outcome.
    Done,
}

impl Resolver<'_> {
    /// Who does the work of an outdated job.
    pub fn share(&mut self, job: JobId) -> Share {
        let key = self.outcome(job).key.expect("an outdated job has a key");
        let leader = *self.leaders.entry(key).or_insert(job);
        match self.outcome(leader).status {
            Status::Outdated if leader != job => return Share::Follows(leader),
            Status::Ran => {}
            Status::Cached if self.outcome(leader).key == Some(key) && !self.is_forced(job) => {}
            Status::Failed if !self.is_allowed_more(job, leader) => {}
            _ => {
                self.leaders.insert(key, job);
                return Share::Leads;
            }
        }
        let Outcome { status, key, entry, failure, .. } = self.outcome(leader).clone();
        let (status, reason) = (
            if status == Status::Ran { Status::Cached } else { status },
            Some(self.same_as(leader)),
        );
        *self.outcome_mut(job) = Outcome { status, key, entry, failure, reason, seconds: None };
        Share::Done
    }

    /// The reason of a job that follows `leader`.
    pub fn same_as(&self, leader: JobId) -> String {
        format!("the same work as {}", self.ledger.pipeline.name(leader))
    }

    /// Takes the lead from a job whose key no longer fits its files.
    pub fn depose(&mut self, leader: JobId) {
        self.outcome(leader).key.and_then(|key| self.leaders.remove(&key));
    }

    /// Whether a job might succeed where another with its key has failed.
    fn is_allowed_more(&self, job: JobId, leader: JobId) -> bool {
        let [own, other] = [job, leader].map(|it| self.ledger.pipeline.job(it).spec.resources);
        own.timeout.unwrap_or(Duration::MAX) > other.timeout.unwrap_or(Duration::MAX)
            || own.memory > other.memory
            || own.retries > other.retries
    }
}
