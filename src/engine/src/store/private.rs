//! Keeps what a job makes of a private file from being opened to all who can read the cache.

use super::{Access, Entry, Store};
use crate::{Digest, machine};
use std::{
    cell::OnceCell,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// The permission of the group and of others to read.
const READ_BY_OTHERS: u32 = 0o044;

impl Access {
    /// Who may read the cache, but not this file.
    fn withheld(self, stat: &Metadata) -> u32 {
        self.mode & READ_BY_OTHERS & !stat.mode()
    }
}

impl Store {
    /// Whether the result has a file or a folder that not all may read who can read the cache.
    pub(crate) fn is_private(&self, entry: &Entry) -> bool {
        let Ok(access) = self.access() else { return true };
        let folder = self.path(entry);
        let mut stats = entry.artifact.0.iter().flat_map(|it| fs::metadata(folder.join(&*it.path)));
        stats.any(|stat| access.withheld(&stat) != 0)
    }
}

/// The files that a job was given. They are looked at only once an output is about to be widened.
pub struct Given<'a> {
    list: &'a dyn Fn() -> Vec<PathBuf>,
    private: OnceCell<Vec<(PathBuf, Metadata)>>,
}

impl<'a> Given<'a> {
    pub fn new(list: &'a dyn Fn() -> Vec<PathBuf>) -> Self {
        Self { list, private: OnceCell::new() }
    }

    /// Whether an output that is narrower than the cache must stay so.
    ///
    /// Most such files come of `mktemp` or of the user's umask, and are widened so that a shared
    /// cache works. That is not safe if the job was given a file that someone has made private on
    /// purpose, or if the output is a copy of any private file.
    pub(super) fn stays_private(&self, path: &Path, stat: &Metadata, access: Access) -> bool {
        let withheld = |stat: &Metadata| access.withheld(stat);
        if withheld(stat) == 0 {
            return false;
        }
        let private = self.private.get_or_init(|| {
            let all = (self.list)()
                .into_iter()
                .filter_map(|it| Some((it.clone(), fs::metadata(it).ok()?)));
            all.filter(|(_, stat)| withheld(stat) != 0).collect()
        });
        let is_copy = |(given, size): &(PathBuf, Metadata)| {
            size.len() == stat.len() && Digest::of_file(given).ok() == Digest::of_file(path).ok()
        };
        private.iter().any(|(_, given)| withheld(given) & !machine::umask() != 0)
            || private.iter().any(is_copy)
    }
}
