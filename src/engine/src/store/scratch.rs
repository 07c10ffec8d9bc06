//! A folder for drafts, and the paths of an attempt.

use super::{
    Access, Given,
    seal::{Locate, seal, share},
};
use crate::{Digest, disk};
use anyhow::Result;
use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

pub struct Scratch {
    pub(super) folder: PathBuf,
    pub(super) access: Access,
    counter: AtomicU64,
    /// Empty folders that jobs are done with.
    spare: Mutex<Vec<PathBuf>>,
}

/// The paths of one try at a job. Only `out` exists at first, and `checkpoint` if there is one.
pub struct Attempt {
    pub(super) key: Digest,
    pub out: PathBuf,
    /// Where a command starts.
    pub folder: PathBuf,
    pub checkpoint: PathBuf,
    pub log: PathBuf,
    pub(super) may_reuse_folder: AtomicBool,
}

impl Attempt {
    /// In a folder that holds no other.
    pub fn within(folder: &Path, key: Digest) -> Self {
        let [out, folder, checkpoint, log] =
            ["out", "folder", "checkpoint", "log"].map(|name| folder.join(name));
        Self { key, out, folder, checkpoint, log, may_reuse_folder: false.into() }
    }

    /// Notes that no process can still be at work in its `folder`, so that another job may get it.
    pub fn allow_reuse_of_folder(&self) {
        self.may_reuse_folder.store(true, Ordering::Relaxed);
    }

    /// The folder that holds these paths, and the scratch folder of their process.
    pub fn workspace(&self) -> &Path {
        self.out.parent().expect("an attempt is in a folder")
    }
}

impl Scratch {
    pub(super) fn new(folder: PathBuf, access: Access) -> Self {
        Self { folder, access, counter: AtomicU64::new(0), spare: Mutex::default() }
    }

    /// Makes the folder. What is sealed follows its mode and group.
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir(folder)?;
        Ok(Self::new(folder.into(), Access::of(folder)?))
    }

    /// A path that nothing has used, and that goes with the folder.
    pub fn temporary(&self) -> PathBuf {
        self.folder.join(self.next().to_string())
    }

    /// Makes an empty folder at a free path. Making a new one and removing it later takes several
    /// times as long as renaming a spare one, and may wait for the disk. That counts for a trivial job.
    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        let spare = self.spare().pop();
        if spare.is_some_and(|spare| fs::rename(spare, path).is_ok()) {
            // A process that has escaped from its job may have written there since.
            if disk::is_empty(path) {
                return Ok(());
            }
            disk::remove(path)?;
        }
        fs::create_dir(path)
    }

    /// Clears away the folder in which a command has run.
    pub(super) fn discard_folder_of(&self, attempt: &Attempt) {
        let folder = &attempt.folder;
        if !attempt.may_reuse_folder.load(Ordering::Relaxed) || !self.may_keep(folder) {
            disk::remove(folder).ok();
            return;
        }
        if !disk::is_empty(folder) {
            disk::children(folder).iter().for_each(|it| drop(disk::remove(it)));
        }
        self.spare().push(folder.clone());
    }

    /// Removes a folder, or keeps it for [`Self::make_folder`] if it is as good as new. What cannot
    /// be removed now goes with the run's folder.
    pub fn discard(&self, path: &Path) {
        if self.may_keep(path) && disk::is_empty(path) {
            self.spare().push(path.into());
        } else {
            disk::remove(path).ok();
        }
    }

    /// Whether it could serve as a spare once it is empty, and there is room for one.
    fn may_keep(&self, path: &Path) -> bool {
        const MOST_SPARES: usize = 64;
        let is_new = |stat: fs::Metadata| stat.is_dir() && stat.mode() & 0o777 == self.access.mode;
        path.starts_with(&self.folder)
            && fs::symlink_metadata(path).is_ok_and(is_new)
            && self.spare().len() < MOST_SPARES
    }

    fn spare(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        self.spare.lock().expect("nothing panics under this lock")
    }

    pub(super) fn next(&self) -> u64 {
        self.counter.fetch_add(1, Ordering::Relaxed)
    }

    /// Replaces the links in the attempt's output with copies, and gives it the cache's mode.
    pub fn seal(&self, attempt: &Attempt) -> Result<()> {
        self.seal_with(attempt, &Given::new(&Vec::new), &Path::canonicalize)
    }

    /// Like [`Self::seal`], for a command, which may have copied a private file or seen other files
    /// than this process does.
    pub fn seal_with(&self, attempt: &Attempt, given: &Given, locate: Locate) -> Result<()> {
        seal(&attempt.out, &self.temporary(), self.access, given, locate)
    }

    /// Lets whoever shares the cache use, and remove, what a command has left in `folder`.
    pub fn share(&self, folder: &Path, given: &Given) {
        share(folder, self.access, given);
    }
}
