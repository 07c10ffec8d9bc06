//! What became of a job, or would.

use crate::{Digest, remote::Manifest, store::Entry};
use serde::Serialize;
use std::{path::PathBuf, sync::Arc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// On an input that has no result yet.
    #[default]
    Waiting,
    Outdated,
    Cached,
    Ran,
    Failed,
    Skipped,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub status: Status,
    pub key: Option<Digest>,
    pub entry: Option<Arc<Entry>>,
    /// Why it ran, would run, waits or was skipped.
    pub reason: Option<String>,
    /// Its own, or the one upstream that it was skipped for.
    pub failure: Option<Arc<Failure>>,
    /// How long it ran in this run, or is expected to.
    pub seconds: Option<f64>,
}

impl Outcome {
    /// Its result, if the files are on this machine.
    pub fn local(&self) -> Option<&Entry> {
        self.entry.as_deref().filter(|entry| entry.manifest.is_none())
    }

    /// Whether it has a result whose files are only on the remote.
    pub fn is_remote(&self) -> bool {
        self.manifest().is_some()
    }

    pub(crate) fn manifest(&self) -> Option<&Arc<Manifest>> {
        self.entry.as_ref()?.manifest.as_ref()
    }

    /// A failed job's error, and any other's reason.
    pub fn explanation(&self) -> Option<&str> {
        let failure = self.failure.as_ref().filter(|_| self.status == Status::Failed);
        failure.map(|it| &it.message).or(self.reason.as_ref()).map(String::as_str)
    }
}

#[derive(Debug)]
pub struct Failure {
    /// A partial gatherer is shown this, so it enters keys and names no stage, time or folder.
    pub message: String,
    /// See [`pipe_api::Member::cause`].
    pub cause: Option<String>,
    pub hint: Option<String>,
    pub log: Option<PathBuf>,
    /// Holds the `out` and the `folder` of the job, if it left anything in them.
    pub kept: Option<PathBuf>,
}

impl Failure {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), cause: None, hint: None, log: None, kept: None }
    }

    /// The last lines of the log.
    pub fn tail(&self) -> Vec<String> {
        self.log.as_deref().map(log_tail).unwrap_or_default()
    }
}

/// The last lines of a log, or none if it cannot be read.
pub(crate) fn log_tail(log: &std::path::Path) -> Vec<String> {
    tail(log).unwrap_or_default()
}

fn tail(log: &std::path::Path) -> std::io::Result<Vec<String>> {
    use std::io::{Read, Seek, SeekFrom};
    const LINES: usize = 20;
    const BYTES: u64 = 8192;

    let (mut file, mut bytes) = (std::fs::File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
    file.take(BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // A progress bar redraws its line after a carriage return.
    let lines: Vec<_> = text.lines().filter_map(|line| line.rsplit('\r').next()).collect();
    Ok(lines[lines.len().saturating_sub(LINES)..].iter().map(|line| line.to_string()).collect())
}
