//! What a worker is told, and what it answers.

use crate::{
    Digest,
    disk::Signature,
    environment::Environment,
    execute::Device,
    key::Field,
    pipeline::Spec,
    seen::{Record, Sender},
    store::{Entry, Made},
};
use pipe_api::Member;
use serde::{Deserialize, Serialize};
use std::{path::PathBuf, time::Duration};

/// Of the ticket's layout and of both formats.
pub const VERSION: u32 = 1;

/// A [`Task`](crate::execute::Task) on paper. Relative paths start from the ticket.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub version: u32,
    pub executor: String,
    /// See `Site::sender`.
    pub sender: String,
    /// Whether the ticket is copied to the node and back.
    pub travels: bool,
    /// Under `--force`, the result that it is to replace, or nothing.
    pub replaces: Option<String>,
    pub key: Digest,
    pub stage: String,
    pub work: Work,
    pub spec: Spec,
    /// The run that sent the job has built it.
    #[serde(default)]
    pub environment: Option<Environment>,
    /// Of the key.
    pub fields: Vec<Field>,
    /// What `env` values are hashed with, if the stage has any.
    pub salt: Option<Digest>,
    pub inputs: Vec<(String, Supply)>,
    pub files: Vec<(PathBuf, Digest)>,
    /// The declared files that are read where they lie, as the runner saw them.
    pub watched: Vec<(PathBuf, Signature)>,
    pub root: PathBuf,
    pub reports: PathBuf,
    pub memo: PathBuf,
    pub file_wait: Duration,
    pub device: Device,
    /// See [`Task::umask`](crate::execute::Task::umask).
    pub umask: Option<u32>,
    /// See [`Task::is_accepted`](crate::execute::Task::is_accepted).
    #[serde(default)]
    pub is_accepted: bool,
    /// For a command: what the record that comes back is compared with.
    #[serde(default)]
    pub surroundings: Option<Sender>,
}

#[derive(Serialize, Deserialize)]
pub enum Work {
    Builtin(String),
    Command { text: String, env: Vec<String>, tools: Vec<String> },
}

#[derive(Serialize, Deserialize)]
pub enum Supply {
    One(Entry, PathBuf),
    Part(Entry, PathBuf),
    Gathered { members: Vec<Member>, entries: Vec<Entry>, errors: bool },
}

/// Written last. A worker that was stopped from outside leaves none.
#[derive(Debug, Serialize, Deserialize)]
pub enum Receipt {
    /// With the hash of the output's names and content, and what a command was seen to use.
    Done {
        output: Digest,
        seconds: f64,
        made: Made,
        #[serde(default)]
        seen: Option<Box<Record>>,
        /// See [`Worked::warning`](crate::execute::Worked::warning).
        #[serde(default)]
        warning: Option<String>,
    },
    /// If `void`, no other try can help, and the checkpoint is not to be trusted.
    Failed { message: String, cause: Option<String>, hint: Option<String>, void: bool },
    /// See [`Ending::Edited`](crate::execute::Ending::Edited).
    Edited { message: String },
}
