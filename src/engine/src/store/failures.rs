//! What failed jobs have left, which stays for a look until they succeed or `gc` runs.
//!
//! ```text
//! failures/KEY.log      the log of the last attempt
//! failures/KEY/job      which job of which pipeline this was
//! failures/KEY/N/       the Nth attempt that left anything: `out`, `folder`, and a void `checkpoint`
//! ```

use super::{Attempt, Store, Workspace};
use crate::{Digest, disk};
use std::{
    fs,
    path::{Path, PathBuf},
};

const JOB: &str = "job";

impl Store {
    pub(super) fn failures(&self) -> PathBuf {
        self.top.join("failures")
    }

    fn failure_folder(&self, key: Digest) -> PathBuf {
        self.failures().join(key.to_string())
    }

    /// The keys that have failed or were stopped, each with the job that it was [noted](Self::note_failure) for.
    pub(crate) fn failed_keys(&self) -> Vec<(Digest, Option<Digest>)> {
        let failed = |path: PathBuf| {
            let key = disk::name(&path).trim_end_matches(".log").parse().ok()?;
            Some((key, fs::read_to_string(path.join(JOB)).ok().and_then(|it| it.parse().ok())))
        };
        disk::children(&self.failures()).into_iter().filter_map(failed).collect()
    }

    /// Notes which job has failed with this key, since the fix will give that job another key.
    pub(crate) fn note_failure(&self, key: Digest, job: Digest) {
        // Without the note, what the job has left stays until `gc`.
        fs::write(self.failure_folder(key).join(JOB), job.to_string()).ok();
    }

    /// What cannot be removed now is left to `gc`.
    pub(crate) fn forget_failure(&self, key: Digest) {
        disk::remove(&self.failure_folder(key)).ok();
        fs::remove_file(self.failure_log(key)).ok();
    }
}

impl Workspace {
    /// Moves the output and the folder of a failed attempt to where they stay, and says where that
    /// is. A checkpoint that `is_void` goes there too. The caller holds the key's lock.
    pub fn keep_failed(&self, attempt: &Attempt, is_void: bool) -> Option<PathBuf> {
        let checkpoint = is_void.then_some(("checkpoint", &attempt.checkpoint));
        let all =
            [("out", &attempt.out), ("folder", &attempt.folder)].into_iter().chain(checkpoint);
        let left: Vec<_> = all.filter(|(_, path)| !disk::children(path).is_empty()).collect();
        if left.is_empty() {
            return None;
        }
        let attempts = self.store.failure_folder(attempt.key);
        let kept =
            (1..).map(|number: u64| attempts.join(number.to_string())).find(|it| !it.exists())?;
        fs::create_dir_all(&kept).ok()?;
        let keep =
            |(name, path): &&(&str, &PathBuf)| fs::rename(path, Path::join(&kept, name)).is_ok();
        (left.iter().filter(keep).count() > 0).then_some(kept)
    }
}
