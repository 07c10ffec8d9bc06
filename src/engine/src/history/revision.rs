//! The Git commit that a run started from.
//!
//! Git is asked on a thread of its own as the run starts, and the answer is taken when the run is
//! recorded. So a commit made during a long run is not mistaken for the one that it ran.

use serde::{Deserialize, Serialize};
use std::{
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc::channel,
    time::Duration,
};

/// How long a run that has ended waits for Git, before it is recorded without a commit.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub commit: String,
    /// Whether the repository had changed or untracked files.
    pub dirty: bool,
}

impl Revision {
    /// Starts to find the revision of the project at `root`, and gives what waits for it. What is in
    /// the folders of `outputs` does not make it dirty.
    pub(crate) fn look_up(root: PathBuf, outputs: Vec<PathBuf>) -> impl FnOnce() -> Option<Self> {
        let (sender, answer) = channel();
        let ask = move || sender.send(ask_git(&root, &outputs)).ok();
        // Without the thread, the run has no commit.
        std::thread::Builder::new().spawn(ask).ok();
        move || answer.recv_timeout(PATIENCE).ok()?
    }
}

/// As `git describe --always --dirty` has it.
impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.8}{}", self.commit, if self.dirty { "-dirty" } else { "" })
    }
}

/// `None` outside a repository, before its first commit, and without Git.
fn ask_git(root: &Path, outputs: &[PathBuf]) -> Option<Revision> {
    let root = root.canonicalize().ok()?;
    let top = root.ancestors().find(|folder| folder.join(".git").exists())?;
    // An output folder may be a link, and then neither the link nor its target counts.
    let outputs = outputs.iter().flat_map(|it| [std::path::absolute(it), it.canonicalize()]);
    let exclude = |folder: PathBuf| {
        let below = folder.strip_prefix(top).ok().filter(|it| !it.as_os_str().is_empty())?;
        let climbs = below.iter().any(|part| part == "..");
        (!climbs).then(|| OsString::from_iter([":(exclude,literal)".as_ref(), below.as_os_str()]))
    };
    let status = Command::new("git")
        .args(["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind"])
        .args(["--untracked-files=normal", "--no-renames", "--", "."])
        .args(outputs.flatten().filter_map(exclude))
        .current_dir(top)
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let text = String::from_utf8_lossy(&status.stdout);
    let commit = text.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
    let dirty = text.lines().any(|line| !line.starts_with('#'));
    (commit != "(initial)").then(|| Revision { commit: commit.into(), dirty })
}
