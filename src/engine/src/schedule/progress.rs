//! What a run tells whoever is watching.

use super::Estimate;
use crate::{execute::Executor, pipeline::JobId};
use std::{path::Path, sync::Arc, time::Instant};

pub enum Event<'a> {
    /// A job starts, for the reason in its outcome.
    Started(JobId),
    /// A job ran or failed. A job that only shares that work has no event.
    Ended(JobId),
    /// A job failed, and will be tried again.
    Retrying(JobId, &'a crate::Failure),
    /// Another run is doing this job.
    Elsewhere(JobId),
    /// A download from the remote starts. No job starts until it is over.
    Fetching(crate::remote::Moved),
    /// The running jobs have been asked to stop.
    Stopping,
    /// Sent before the first job starts, and several times a second while jobs run.
    Progress(Progress<'a>),
    /// Where the run's live page is. Sent before the first job starts.
    Page(&'a Path),
    /// From a cluster, or of who has won.
    Note(String),
    Warning(String),
}

pub struct Progress<'a> {
    /// Of the jobs that were not cached at the start.
    pub settled: usize,
    pub total: usize,
    pub left: Estimate,
    pub running: Vec<RunningJob>,
    pub is_stopping: bool,
    /// The seconds that a job should take in all.
    pub expected: &'a dyn Fn(JobId) -> Option<f64>,
}

pub struct RunningJob {
    pub job: JobId,
    pub seconds: f64,
    /// Done, and in all.
    pub steps: Option<(u64, u64)>,
    /// Seconds.
    pub left: Option<f64>,
    /// Whether it is still in a cluster's queue.
    pub is_queued: bool,
    /// The output folder that it is filling.
    pub out: Option<Arc<Path>>,
}

/// A running job's speed.
pub(super) struct Pace {
    started: Instant,
    /// The first count seen. A job that resumed did not do those steps in this run.
    first: Option<(Instant, u64, u64)>,
}

impl Pace {
    pub fn new() -> Self {
        Self { started: Instant::now(), first: None }
    }

    /// `expected` is the guess at its whole time, which serves until its steps tell better.
    pub fn observe(
        &mut self,
        job: JobId,
        executor: &dyn Executor,
        expected: Option<f64>,
    ) -> RunningJob {
        let seconds = self.started.elapsed().as_secs_f64();
        let steps = executor.steps(job);
        let measured = steps.and_then(|(done, total)| {
            // A job may count anew for each part of its work.
            self.first.take_if(|(_, first, of)| *first > done || *of != total);
            let (since, first, _) = *self.first.get_or_insert((Instant::now(), done, total));
            let rate =
                (done > first).then(|| since.elapsed().as_secs_f64() / (done - first) as f64)?;
            Some(rate * total.saturating_sub(done) as f64)
        });
        let left = measured.or(expected.map(|whole| (whole - seconds).max(0.0)));
        RunningJob {
            job,
            seconds,
            steps,
            left,
            is_queued: executor.is_queued(job),
            out: executor.out(job),
        }
    }
}
