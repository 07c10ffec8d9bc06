//! What a running stage is given.

use crate::Interrupted;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    borrow::Cow,
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

/// The process that runs a job: `pipe` itself, a worker on another machine, or a test.
pub trait Host: Sync {
    /// How many cores the job may use until it next asks. At least 1; it changes as other jobs
    /// start and end.
    fn cores(&self) -> usize;
    /// The machine's, in bytes.
    fn memory(&self) -> u64;
    /// See [`Job::gpu`].
    fn gpu(&self, wanted: GpuUse) -> Result<Option<usize>>;
    fn progress(&self, done: u64, total: u64);
    fn interrupted(&self) -> bool;
    /// Adds a line to the job's log.
    fn log(&self, line: &str);
    /// The files that were hashed for one of [`Stage::files`](crate::Stage::files), sorted.
    fn files(&self, root: &Path, declared: &Path) -> Result<Vec<PathBuf>>;
}

/// What a job would make of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct GpuUse {
    /// The most memory that it takes there.
    pub bytes: u64,
    /// Whether it would end sooner than on the CPU. If not, it gets a GPU only if the user asks.
    pub gains: bool,
}

/// One input of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Input {
    Folder(PathBuf),
    /// Sorted by label.
    Gathered(Vec<Member>),
}

/// One job of a gathered input. All but `folder`'s own path is in the gathering job's key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// Every axis of that job, with its label.
    pub axes: BTreeMap<String, String>,
    /// If it belongs to a trial of a search, each param that was drawn, with its value as a label.
    pub drawn: Vec<(String, String)>,
    /// Its output, or under `partial: true` why there is none: the error of the job that failed,
    /// be it this one or one upstream.
    pub folder: Result<PathBuf, String>,
    /// The kind of that error, if it is known: a [`Caused`](crate::Caused)'s, or a command's exit status.
    pub cause: Option<String>,
    /// That job, then each job upstream of it through inputs that are not gathered, nearest first.
    pub lineage: Vec<Origin>,
}

/// How one artifact was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The built-in's name, or `run` for a command.
    pub uses: String,
    /// With defaults filled in; for a command, its `with` and the params that it reads.
    pub settings: Value,
    /// The fingerprint of the built-in's code, or the command's text.
    pub code: String,
    /// See [`Stage::MEANING`](crate::Stage::MEANING). Empty for a command.
    pub meaning: Cow<'static, str>,
    /// How many steps it lies upstream of the gathered job: 0 for that job, and 1 for its inputs.
    pub depth: usize,
    /// Equal for jobs that share their work. `None` for a job skipped after a failure upstream.
    pub key: Option<String>,
}

impl Origin {
    /// What a command has in place of a built-in's name.
    pub const COMMAND: &str = "run";

    pub fn is_command(&self) -> bool {
        self.uses == Self::COMMAND
    }
}

/// A job in progress.
pub struct Job<'a> {
    /// The project root, where the stage's relative paths start.
    pub root: &'a Path,
    /// The empty folder to fill.
    pub out: &'a Path,
    /// Survives an interruption while the key is the same. It may not exist yet.
    pub checkpoint: &'a Path,
    pub inputs: &'a BTreeMap<String, Input>,
    host: &'a dyn Host,
    pool: RefCell<Option<rayon::ThreadPool>>,
}

impl<'a> Job<'a> {
    pub fn new(
        root: &'a Path,
        out: &'a Path,
        checkpoint: &'a Path,
        inputs: &'a BTreeMap<String, Input>,
        host: &'a dyn Host,
    ) -> Self {
        Self { root, out, checkpoint, inputs, host, pool: RefCell::new(None) }
    }

    /// The folder of a named input.
    pub fn input(&self, name: &str) -> Result<&'a Path> {
        match self.inputs.get(name) {
            Some(Input::Folder(folder)) => Ok(folder),
            _ => bail!("the input `{name}` must be one job's output"),
        }
    }

    /// The folder of an input that the pipeline may have left out.
    pub fn optional_input(&self, name: &str) -> Result<Option<&'a Path>> {
        self.inputs.contains_key(name).then(|| self.input(name)).transpose()
    }

    /// The files that one of [`Stage::files`](crate::Stage::files) stands for: just those whose
    /// content is in the key.
    pub fn files(&self, declared: &Path) -> Result<Vec<PathBuf>> {
        self.host.files(self.root, declared)
    }

    /// Runs `work` with rayon confined to the cores that the job has now. Rayon must not be used
    /// outside it. Long work calls this once a step or chunk, and so follows the cores that it is
    /// given and gives them back.
    pub fn parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let cores = self.host.cores();
        let mut pool = self.pool.borrow_mut();
        pool.take_if(|pool| pool.current_num_threads() != cores);
        let build = || rayon::ThreadPoolBuilder::new().num_threads(cores).build();
        pool.get_or_insert_with(|| build().expect("the system starts threads")).install(work)
    }

    /// The machine's, in bytes.
    pub fn memory(&self) -> u64 {
        self.host.memory()
    }

    /// Waits for room on a GPU, and gives CUDA's number for it. `None` means the CPU. A job
    /// asks once, and has the room until it ends.
    pub fn gpu(&self, wanted: GpuUse) -> Result<Option<usize>> {
        self.host.gpu(wanted)
    }

    /// Shows how far the job is, and fails once the run is stopping.
    pub fn progress(&self, done: usize, total: usize) -> Result<(), Interrupted> {
        self.host.progress(done as u64, total as u64);
        if self.host.interrupted() { Err(Interrupted) } else { Ok(()) }
    }

    pub fn log(&self, line: impl AsRef<str>) {
        self.host.log(line.as_ref());
    }
}
