//! What the dispatcher asks of a scheduler. Each method is one call, for any number of jobs.

use super::{
    call::{Calls, Refusal},
    ticket::Ticket,
};
use std::{collections::HashMap, path::PathBuf, time::Duration};

/// What a job asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    pub cores: usize,
    /// In mebibytes.
    pub memory: Option<u64>,
    pub gpus: usize,
    pub time: Option<Duration>,
    /// The names of the caller's variables that it gets.
    pub env: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Waiting,
    Running,
    /// It stays in the queue, but will not run, for this reason.
    Held(String),
    /// Through no fault of its own, so it may be sent again.
    Lost(String),
    /// Like `Lost`, but it is still in the queue, and must be taken out first.
    Stranded(String),
    /// With what the scheduler holds against it.
    Ended(Option<String>),
}

pub struct Seen {
    /// As the scheduler names it.
    pub id: String,
    pub state: State,
    /// Why it has not started, if it is waiting and the scheduler says.
    pub reason: Option<String>,
}

pub trait Queue {
    /// Those that must be on `PATH`.
    fn programs(&self) -> &'static [&'static str];

    /// The most tickets in a batch, and whether all must have the same needs.
    fn batch(&self) -> (usize, bool);

    /// The tickets are named `BATCH.0`, `BATCH.1` and so on, and the queue knows them by that.
    fn submit(&self, batch: &str, tickets: &[(&Ticket, &Needs)]) -> Result<(), Refusal>;

    /// This user's jobs, by their tickets' names. One that has ended may be missing.
    fn poll(&self) -> Result<HashMap<String, Seen>, Refusal>;

    fn cancel(&self, ids: &[&str]) -> Result<(), Refusal>;

    /// Why a job has left the queue, if that is on record and is no clean exit.
    fn epitaph(&self, _ticket: &Ticket) -> Option<String> {
        None
    }

    /// Where all that is printed outside the job's own work goes.
    fn log(&self, ticket: &Ticket) -> PathBuf;

    fn calls(&self) -> Calls;
}
