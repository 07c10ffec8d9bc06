//! Where a run writes its page outside of publishing: while it goes on, and after Ctrl-C.
//!
//! That is `run.html` in the published folder. It is a file in the cache if the run publishes
//! nothing, if that `run.html` is a user's or a stage's, or if another run is writing it.

use super::{PAGE, folder::Folder, lock_name};
use crate::{
    Digest, disk, machine,
    run_page::seal,
    store::{Lock, Workspace},
};
use std::{
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

pub struct Home<'a> {
    workspace: &'a Workspace,
    /// The published folder and the file in the cache, each with the lock that reserves it.
    folder: Option<(PathBuf, Lock)>,
    in_cache: (PathBuf, Lock),
    has_used_cache: AtomicBool,
}

/// Reserves the page in a published folder, unless another run has.
pub(super) fn reserve(workspace: &Workspace, folder: &Path) -> io::Result<Option<Lock>> {
    let page = folder.canonicalize()?.join(PAGE);
    workspace.try_lock(Digest::of(page.as_os_str().as_encoded_bytes()))
}

impl<'a> Home<'a> {
    /// `history` is the pipeline's own folder in the cache.
    pub fn find(
        workspace: &'a Workspace,
        folder: Option<PathBuf>,
        history: &Path,
    ) -> io::Result<Self> {
        let folder = folder.and_then(|it| reserve(workspace, &it).ok()?.map(|lock| (it, lock)));
        for number in 1.. {
            let name = if number == 1 { PAGE.into() } else { format!("run-{number}.html") };
            let lock_name = Digest::of(format!("{}/{name}", disk::name(history)));
            if let Some(lock) = workspace.try_lock(lock_name)? {
                return Ok(Self {
                    workspace,
                    folder,
                    in_cache: (history.join(name), lock),
                    has_used_cache: false.into(),
                });
            }
        }
        unreachable!("the numbers do not end")
    }

    pub(super) fn holds(&self, folder: &Path) -> bool {
        self.folder.as_ref().is_some_and(|(own, _)| own == folder)
    }

    /// Replaces the page in one step, and says where it is.
    pub fn write(&self, page: &str) -> io::Result<PathBuf> {
        let page = seal::seal(page);
        if let Some((folder, _)) = &self.folder
            && self.write_in(folder, &page).is_ok_and(|is_written| is_written)
        {
            return Ok(folder.join(PAGE));
        }
        self.write_in_cache(&page)
    }

    /// Leaves no live page behind, and says where the last page is. `published` is where
    /// publishing has put it, if it has.
    pub fn close(
        &self,
        published: Option<&Path>,
        render: impl Fn() -> String,
    ) -> io::Result<PathBuf> {
        let path = published.map_or_else(|| self.write(&render()), |path| Ok(path.into()))?;
        if path != self.in_cache.0 && self.has_used_cache.load(Ordering::Relaxed) {
            self.write_in_cache(&render())?;
        }
        Ok(path)
    }

    fn write_in_cache(&self, page: &str) -> io::Result<PathBuf> {
        self.has_used_cache.store(true, Ordering::Relaxed);
        disk::replace(&self.in_cache.0, &self.workspace.temporary(), page.as_bytes())?;
        Ok(self.in_cache.0.clone())
    }

    fn write_in(&self, folder: &Path, page: &str) -> io::Result<bool> {
        let _lock = self.workspace.lock(lock_name(folder)?)?;
        let path = folder.join(PAGE);
        // The seal spares reading the folder's list, which may be long.
        if !seal::is_intact(&path) && !Folder::open(folder).may_replace_page() {
            return Ok(false);
        }
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(page.as_bytes())?;
        // While jobs run, the process's umask is the cache's and not the user's.
        draft.as_file().set_permissions(Permissions::from_mode(0o666 & !machine::umask()))?;
        draft.persist(path)?;
        Ok(true)
    }
}
