//! Where each job of a run stands.
//!
//! ```text
//! Waiting ─ inputs settled ─→ Resolved ─┬→ Settled: cached, or skipped after a failure upstream
//!                                ↑ ↑    ├→ Following ─ the job with its key ends ─→ Resolved
//!                                │ │    └→ Queued ⇄ Elsewhere
//!                                │ │         ⇅ retry
//!                                │ Edited ← Running ─→ Settled: ran or failed
//! ```
//!
//! Any job goes back to `Waiting` if a result upstream of it could not be fetched from the remote.

use super::progress::Pace;
use crate::{pipeline::JobId, store::Lock};
use std::collections::{BTreeSet, HashMap};

#[derive(Default)]
pub enum State {
    /// For its inputs.
    #[default]
    Waiting,
    /// It has an outcome, by which it is about to be sent on.
    Resolved,
    /// A file was edited while it was queued, so it needs a new key.
    Edited,
    /// For this job, which has the same key.
    Following(JobId),
    /// In the pool, for cores and memory.
    Queued,
    /// Another run holds its key.
    Elsewhere,
    Running {
        _lock: Lock,
        pace: Pace,
    },
    Settled,
}

/// The state of each job. The rest only finds the jobs in a state quickly, and follows [`Self::set`].
#[derive(Default)]
pub struct Board {
    states: Vec<State>,
    resolved: BTreeSet<JobId>,
    edited: BTreeSet<JobId>,
    followers: HashMap<JobId, BTreeSet<JobId>>,
    elsewhere: BTreeSet<JobId>,
    running: BTreeSet<JobId>,
}

impl Board {
    pub fn set(&mut self, job: JobId, state: State) {
        let at = job.0 as usize;
        self.states.resize_with(self.states.len().max(at + 1), State::default);
        let before = std::mem::take(&mut self.states[at]);
        self.index(&before).map(|jobs| jobs.remove(&job));
        self.index(&state).map(|jobs| jobs.insert(job));
        self.states[at] = state;
    }

    fn index(&mut self, state: &State) -> Option<&mut BTreeSet<JobId>> {
        match state {
            State::Resolved => Some(&mut self.resolved),
            State::Edited => Some(&mut self.edited),
            State::Following(leader) => Some(self.followers.entry(*leader).or_default()),
            State::Elsewhere => Some(&mut self.elsewhere),
            State::Running { .. } => Some(&mut self.running),
            State::Waiting | State::Queued | State::Settled => None,
        }
    }

    /// Whether a job has yet to start.
    pub fn is_to_come(&self, job: JobId) -> bool {
        !matches!(
            self.states.get(job.0 as usize),
            Some(State::Following(_) | State::Running { .. } | State::Settled)
        )
    }

    pub fn next_resolved(&self) -> Option<JobId> {
        self.resolved.first().copied()
    }

    pub fn edited(&self) -> Vec<JobId> {
        self.edited.iter().copied().collect()
    }

    pub fn followers(&self, leader: JobId) -> Vec<JobId> {
        self.followers.get(&leader).into_iter().flatten().copied().collect()
    }

    pub fn elsewhere(&self) -> &BTreeSet<JobId> {
        &self.elsewhere
    }

    pub fn running(&self) -> &BTreeSet<JobId> {
        &self.running
    }

    pub fn pace(&mut self, job: JobId) -> Option<&mut Pace> {
        if let State::Running { pace, .. } = &mut self.states[job.0 as usize] {
            Some(pace)
        } else {
            None
        }
    }
}
