//! A pipeline's past runs, for reasons, estimates, `runs`, `results`, `diff` and `gc`.
//!
//! `runs` has a line of JSON for each run. Its jobs are in a file named by their hash, which runs
//! with the same results share.

mod causes;
mod diff;
mod jobs;
mod listings;
mod past;
mod revision;

pub use diff::{Cause, Change, Difference, require_axes};
pub use jobs::{Job, Labels};
pub(crate) use past::{Earlier, Past};
pub use revision::Revision;

use crate::{
    Digest, Ledger, Outcome, disk,
    store::{Store, Workspace},
};
use jobs::Remarks;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

const RUNS: &str = "runs";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// From 1. It is the run's place in the file, so runs need not agree on it.
    #[serde(skip_deserializing)]
    pub number: usize,
    /// Seconds since 1970.
    pub started: f64,
    pub seconds: f64,
    /// The pipeline file's stem and the overrides.
    pub name: String,
    pub params: Value,
    pub counts: Counts,
    pub interrupted: bool,
    /// `None` outside a Git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<Revision>,
    /// The stages that publish. Version 0.1 did not record them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publishing: Option<Vec<String>>,
    pub(crate) jobs: Digest,
    /// The keys of the jobs that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) failed: Vec<Digest>,
}

impl Run {
    pub fn differs_from(&self, other: &Self) -> bool {
        self.jobs != other.jobs || self.params != other.params
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub ran: usize,
    pub cached: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Counts {
    pub fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let mut counts = Self::default();
        for outcome in outcomes {
            *match outcome.status {
                crate::Status::Ran => &mut counts.ran,
                crate::Status::Cached => &mut counts.cached,
                crate::Status::Failed => &mut counts.failed,
                _ => &mut counts.skipped,
            } += 1;
        }
        counts
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ran, {} cached", self.ran, self.cached)?;
        let rare = [(self.failed, "failed"), (self.skipped, "skipped")];
        rare.iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, word)| write!(f, ", {count} {word}"))
    }
}

/// A job with a result.
#[derive(Deserialize)]
struct Row {
    name: String,
    key: Digest,
    result: Box<str>,
    seconds: f64,
    /// The records of what it was seen to use.
    #[serde(default)]
    seen: Box<[Digest]>,
    #[serde(default)]
    remarks: Remarks,
}

/// It is written as a list of its fields, which is shorter and which serde reads as well.
impl Serialize for Row {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { name, key, result, seconds, seen, remarks } = self;
        if remarks.is_empty() {
            (name, key, result, seconds, seen).serialize(serializer)
        } else {
            (name, key, result, seconds, seen, remarks).serialize(serializer)
        }
    }
}

pub struct History {
    store: Store,
    folder: PathBuf,
}

impl History {
    /// Pipelines are told apart by their path from the cache, which a move of the project keeps.
    pub fn of(store: &Store, file: &Path) -> Self {
        let file = fs::canonicalize(file).unwrap_or_else(|_| file.into());
        let shared = file.iter().zip(store.folder()).take_while(|(a, b)| a == b).count();
        let path: PathBuf = file.iter().skip(shared).collect();
        let name = &Digest::of(path.as_os_str().as_encoded_bytes()).hex()[..16];
        Self { store: store.clone(), folder: store.history().join(name) }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the hashes of the pipeline's declared files are remembered.
    pub(crate) fn memo(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        read_runs(&self.folder)
    }

    /// The last run in which each key failed, of all that ever have.
    pub(crate) fn failures(&self) -> HashMap<Digest, usize> {
        self.runs()
            .into_iter()
            .flat_map(|run| run.failed.into_iter().map(move |key| (key, run.number)))
            .collect()
    }

    /// Saves the jobs that have a result, and gives the name that a [`Run`] knows them by.
    pub(crate) fn save_jobs(&self, workspace: &Workspace, ledger: &Ledger) -> io::Result<Digest> {
        let mut bytes = Vec::new();
        for (job, outcome) in ledger.outcomes() {
            if let Some(entry) = &outcome.entry {
                let row = Row {
                    name: ledger.pipeline.name(job),
                    key: entry.key,
                    result: entry.result.clone(),
                    seconds: entry.seconds,
                    seen: entry.seen.clone(),
                    remarks: Remarks::of(&ledger.pipeline, job),
                };
                serde_json::to_writer(&mut bytes, &row)?;
                bytes.push(b'\n');
            }
        }
        let digest = Digest::of(&bytes);
        let file = self.folder.join(&*digest.hex());
        if fs::metadata(&file).map_or(true, |stat| stat.len() != bytes.len() as u64) {
            disk::replace(&file, &workspace.temporary(), &bytes)?;
        }
        Ok(digest)
    }

    pub(crate) fn append(&self, run: &Run) -> io::Result<()> {
        // The line break comes first, so that a line torn by a full disk spoils no other.
        let line = format!("\n{}", serde_json::to_string(run)?);
        File::options()
            .create(true)
            .append(true)
            .open(self.folder.join(RUNS))?
            .write_all(line.as_bytes())
    }
}

/// The lines of a file of JSON lines that can be read.
fn read_lines<T: serde::de::DeserializeOwned>(file: &Path) -> Vec<T> {
    let bytes = fs::read(file).unwrap_or_default();
    bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

fn read_runs(folder: &Path) -> Vec<Run> {
    read_lines(&folder.join(RUNS))
        .into_iter()
        .zip(1..)
        .map(|(run, number)| Run { number, ..run })
        .collect()
}

/// Every pipeline's files of jobs, each with the time when a run last had those jobs.
fn job_files(store: &Store) -> HashMap<PathBuf, f64> {
    let mut files = HashMap::new();
    for folder in disk::children(&store.history()).iter().filter(|it| !it.is_symlink()) {
        files.extend(
            read_runs(folder)
                .iter()
                .map(|run| (folder.join(&*run.jobs.hex()), run.started + run.seconds)),
        );
    }
    files
}

/// When a run last used each key with each of its results. Knowing it from here spares each run a
/// write for each job.
pub(crate) fn last_uses(store: &Store) -> HashMap<(Digest, Box<str>), f64> {
    let mut uses = HashMap::new();
    for (file, time) in job_files(store) {
        for Row { key, result, .. } in read_lines(&file) {
            let used = uses.entry((key, result)).or_insert(time);
            *used = time.max(*used);
        }
    }
    uses
}

/// Drops the jobs of the runs that ended before `time`, and the listings that were made before it.
pub(crate) fn forget(store: &Store, time: f64) -> io::Result<()> {
    let is_old_listing = |file: &PathBuf| {
        let written = || fs::symlink_metadata(file).and_then(|stat| stat.modified());
        file.extension().is_some_and(|it| it == listings::EXTENSION)
            && written().is_ok_and(|it| disk::seconds(it) < time)
    };
    let folders = disk::children(&store.history()).into_iter().filter(|it| !it.is_symlink());
    let files = folders.flat_map(|folder| disk::children(&folder));
    files.filter(is_old_listing).try_for_each(|file| disk::remove(&file))?;
    job_files(store)
        .iter()
        .filter(|(_, used)| **used < time)
        .try_for_each(|(file, _)| disk::remove(file))
}
