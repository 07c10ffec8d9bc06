//! The boundary between deciding to run a job and running it.
//!
//! The scheduler hands an [`Executor`] a [`Task`], which refers to no pipeline, and gets an
//! [`Ending`] back. [`attempt::perform`] takes a task from start to commit on this machine. A
//! cluster's worker does only the [`Trial`] in the middle.

mod attempt;
pub mod building;
mod builtin;
mod command;
mod control;
mod devices;
mod diagnosis;
mod environment;
mod failed_line;
mod foreground;
mod gathered;
mod in_place;
pub mod interactive;
mod invocation;
mod leftovers;
mod local;
mod one_program;
mod process;
mod protect;
mod shell;
#[cfg(test)]
mod tests;
mod unsaved;
mod watching;
mod without_bash;

pub use attempt::{Trial, Venue, Worked, keep_result};
pub use building::Building;
pub use control::{Control, Stop};
pub use devices::{Device, Devices, Gpu, NoGpu, Probe};
pub use environment::private_names;
pub use environment::{PASSED, asked_for, public_surroundings, redact};
pub use gathered::Gathered;
pub use interactive::ShellEvent;
pub use local::Local;
pub use protect::{Protection, hide_strays};
pub use shell::Shell;
pub use watching::Watchers;

use crate::{
    Digest, Failure,
    environment::Environment,
    key::Field,
    pipeline::{Action, JobId, Spec},
    sources::Snapshot,
    store::Entry,
};
use pipe_api::Builtin;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub struct Task {
    pub job: JobId,
    pub key: Digest,
    pub stage: String,
    pub work: Work,
    pub spec: Arc<Spec>,
    /// It has been built by the time that the task reaches a local executor or a cluster.
    pub environment: Option<Arc<Environment>>,
    pub inputs: Vec<(Arc<str>, Supply)>,
    /// The declared files, as they were when the job was keyed.
    pub files: Vec<Arc<Snapshot>>,
    pub fields: Vec<Field>,
    /// Whether its result replaces one that the key has.
    pub force: bool,
    /// Whether it resumes its checkpoint though something that went into that has changed.
    pub is_accepted: bool,
    /// False for a retry.
    pub first: bool,
    /// The user's own, where the process has taken on another for the cache.
    pub umask: Option<u32>,
}

impl Task {
    pub fn is_in_container(&self) -> bool {
        self.environment.as_ref().is_some_and(|it| it.is_container())
    }

    /// Whether it may read a declared path where it lies, and not a copy.
    pub fn reads_in_place(&self, file: &Snapshot) -> bool {
        matches!(self.work, Work::Builtin(_)) || !file.is_copied
    }

    /// Where each file of its inputs and of the declared `files` lies.
    pub fn given<'a>(&self, files: impl Iterator<Item = &'a Snapshot>) -> Vec<PathBuf> {
        let results = self.inputs.iter().flat_map(|(_, supply)| supply.entries());
        let inputs = results.flat_map(|(entry, at)| entry.artifact.files().map(|it| at.join(it)));
        files.flat_map(|it| &it.files).map(|(path, _)| path.clone()).chain(inputs).collect()
    }
}

pub enum Work {
    Builtin(Builtin),
    Command { text: String, env: Vec<String>, tools: Vec<String> },
}

impl Work {
    /// A `select` has none.
    pub fn of(action: &Action) -> Option<Self> {
        match action {
            Action::Builtin(builtin) => Some(Self::Builtin(*builtin)),
            Action::Command { text, env, tools } => {
                Some(Self::Command { text: text.clone(), env: env.clone(), tools: tools.clone() })
            }
            Action::Select => None,
        }
    }
}

pub enum Supply {
    /// With its folder.
    One(Arc<Entry>, PathBuf),
    /// The one file or folder of a result that a job of `!each` gets. The listing has only that,
    /// but the folder is the whole result's, so the job must never be shown the folder itself.
    Part(Arc<Entry>, PathBuf),
    Gathered(Arc<Gathered>),
}

impl Supply {
    /// Each result in it, with its folder.
    pub fn entries(&self) -> Box<dyn Iterator<Item = (&Entry, &Path)> + '_> {
        match self {
            Self::One(entry, folder) | Self::Part(entry, folder) => {
                Box::new(std::iter::once((&**entry, &**folder)))
            }
            Self::Gathered(gathered) => Box::new(gathered.results()),
        }
    }
}

/// The name of the file or folder that a [`Supply::Part`] lists.
fn part_name(entry: &Entry) -> &str {
    entry.artifact.entries().next().expect("an `!each` runs over the entries that its input has")
}

/// What a job is given to start with.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub cores: usize,
    pub gpus: Vec<String>,
}

pub enum Ending {
    Done(Entry),
    /// Another try may go better.
    Failed(Failure),
    /// The job's inputs or files are no longer those of its key, so no other try can help.
    Void(Failure),
    /// A declared file was edited before the job could start, so the job needs a new key.
    Edited(Failure),
    Interrupted,
}

pub struct Ended {
    pub job: JobId,
    pub ending: Ending,
    pub seconds: f64,
}

/// Runs tasks somewhere. The scheduler holds a task's key locked until the task has ended.
pub trait Executor {
    /// Returns at once. Each task ends exactly once, in a later [`Self::poll`].
    fn start(&mut self, task: Task, grant: Grant);

    /// Offers a running built-in this many cores from now on. Gives the number that it holds,
    /// which is larger until it has taken note of a smaller offer.
    fn offer(&mut self, job: JobId, cores: usize) -> usize;

    /// Waits until a task ends, one gives cores back, or `patience` is up.
    fn poll(&mut self, patience: Duration) -> Vec<Ended>;

    /// The steps that a running job has done, and has in all, if it says.
    fn steps(&self, job: JobId) -> Option<(u64, u64)>;

    /// The output folder that a running job is filling, once it has one.
    fn out(&self, _job: JobId) -> Option<Arc<Path>> {
        None
    }

    /// Whether a job that was started is still in a cluster's queue.
    fn is_queued(&self, _job: JobId) -> bool {
        false
    }

    /// Asks every running task to stop.
    fn interrupt(&mut self);

    /// What the user should hear, since the last call.
    fn notes(&mut self) -> Vec<String> {
        Vec::new()
    }
}
