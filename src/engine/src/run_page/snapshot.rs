//! What the page says of a run at one moment.

use std::{path::Path, sync::Arc};

/// The most jobs that a table lists one by one.
pub const MOST_ROWS: usize = 500;
/// The most failures that are shown with their logs.
pub const MOST_FAILURES: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub name: String,
    /// Seconds since 1970.
    pub started: f64,
    /// Whether the running jobs have been asked to stop.
    pub is_stopping: bool,
    pub seconds_left: f64,
    /// Whether the time left leaves out jobs that have never been timed.
    pub is_lower_bound: bool,
    pub stages: Vec<StageCounts>,
    /// At most [`MOST_ROWS`].
    pub running: Vec<Running>,
    /// At most [`MOST_FAILURES`].
    pub failures: Vec<Failed>,
    /// At most [`MOST_ROWS`] of the jobs that are not running.
    pub rows: Vec<Row>,
}

impl Snapshot {
    pub fn count(&self, state: State) -> usize {
        self.stages.iter().map(|stage| stage.counts[state as usize]).sum()
    }
}

/// In the order in which the page lists jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Running,
    Failed,
    /// It is in a cluster's queue.
    Submitted,
    /// It waits for cores, or for another run that is doing the same work.
    Queued,
    /// It waits for an input.
    Waiting,
    Ran,
    Skipped,
    Cached,
}

impl State {
    pub const ALL: [Self; 8] = {
        use State::*;
        [Running, Failed, Submitted, Queued, Waiting, Ran, Skipped, Cached]
    };

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, Default)]
pub struct StageCounts {
    pub name: String,
    /// The number of its jobs in each [`State`].
    pub counts: [usize; State::ALL.len()],
}

#[derive(Clone, Debug)]
pub struct Running {
    pub name: String,
    pub seconds: f64,
    /// The steps that are done, and their total.
    pub steps: Option<(u64, u64)>,
    pub seconds_left: Option<f64>,
    /// The output folder that it is filling.
    pub out: Option<Arc<Path>>,
}

#[derive(Clone, Debug)]
pub struct Failed {
    pub name: String,
    pub message: String,
    pub hint: Option<String>,
    /// The last lines of its log.
    pub tail: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub name: String,
    pub state: State,
    pub reason: String,
    /// The time that it took in this run, or that it is expected to take.
    pub seconds: Option<f64>,
}
