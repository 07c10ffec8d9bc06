//! Brings a result's files from the remote into the cache.

use super::{
    Manifest, Remote, file_object,
    manifest::{Blob, Listed},
};
use crate::{
    disk,
    seen::Checker,
    store::{Entry, Workspace},
    words,
};
use pipe_api::metrics::{METRICS, Metrics};
use pipe_remote::Error;
use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
};

/// Why a fetch failed.
struct Setback {
    error: Error,
    /// The file that it failed at, for a message, and its content.
    at: Option<(String, Blob)>,
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self { error: error.into(), at: None }
    }
}

impl Remote {
    /// Makes it a result of the cache. After `None`, [`Self::find`] says why that failed.
    pub(crate) fn fetch(
        &self,
        manifest: &Arc<Manifest>,
        workspace: &Workspace,
        checker: &Checker,
    ) -> Option<Entry> {
        let (folder, log) = (workspace.temporary(), workspace.temporary());
        let fetched = self.download(manifest, &folder, &log).and_then(|()| {
            self.keep_records(manifest, workspace)?;
            let (log, holds) = (manifest.log.map(|_| &*log), |it: &Entry| checker.holds(it));
            let adopted =
                workspace.adopt(manifest.entry(), &manifest.details, &folder, log, &holds);
            Ok(adopted.map_err(|error| Error::Local(format!("{error:#}")))?)
        });
        match fetched {
            Ok(entry) => {
                self.store.forget_manifest(manifest.key);
                let fetched = &mut self.state().fetched;
                fetched.results += 1;
                fetched.bytes += manifest.blobs().map(|it| it.size).sum::<u64>();
                Some(entry)
            }
            Err(setback) => {
                // What cannot be removed now goes with the run's folder.
                disk::remove(&folder).ok();
                self.refuse(manifest, setback, Some(workspace));
                None
            }
        }
    }

    /// Whether a fetch could be tried. If not, [`Self::find`] says why from now on.
    pub(crate) fn could_fetch(&self, manifest: &Manifest) -> bool {
        self.storage().map_err(|error| self.refuse(manifest, error.into(), None)).is_ok()
    }

    /// Reads a result's metrics, and fetches nothing else of it. `None` is as for [`Self::fetch`].
    pub(crate) fn metrics(
        &self,
        manifest: &Manifest,
        workspace: Option<&Workspace>,
    ) -> Option<anyhow::Result<Metrics>> {
        let read = || -> Result<_, Setback> {
            let folder = tempfile::tempdir()?;
            let mut files = manifest.items.iter().filter(|it| *it.path == *METRICS);
            files.try_for_each(|item| self.download_item(manifest, item, folder.path()))?;
            Ok(pipe_measures::metrics::read(folder.path()).map(|it| it.numbers))
        };
        read().map_err(|setback| self.refuse(manifest, setback, workspace)).ok()
    }

    fn download(&self, manifest: &Manifest, folder: &Path, log: &Path) -> Result<(), Setback> {
        fs::create_dir(folder)?;
        let size = manifest.bytes_to_fetch();
        if size > 0 && size > disk::free(folder) {
            let size = words::bytes(size);
            return Err(Error::Local(format!("the disk has no room for its {size}")).into());
        }
        let is_here =
            |item: &&Listed| item.file.is_none_or(|it| manifest.enclosed.contains_key(&it.0.hash));
        let (here, apart): (Vec<_>, Vec<_>) = manifest.items.iter().skip(1).partition(is_here);
        here.iter().try_for_each(|item| self.download_item(manifest, item, folder))?;
        let downloads = self.each(&apart, |item| self.download_item(manifest, item, folder));
        downloads.into_iter().collect::<Result<(), _>>()?;
        manifest
            .log
            .map_or(Ok(()), |blob| self.download_file(manifest, "the log", (blob, false), log))
    }

    fn download_item(
        &self,
        manifest: &Manifest,
        item: &Listed,
        folder: &Path,
    ) -> Result<(), Setback> {
        let path = folder.join(&*item.path);
        match item.file {
            Some(file) => self.download_file(
                manifest,
                &format!("`{}`", item.path.escape_debug()),
                file,
                &path,
            ),
            None => Ok(fs::create_dir(path)?),
        }
    }

    /// The file is always a new one, and its mode is the cache's own.
    fn download_file(
        &self,
        manifest: &Manifest,
        name: &str,
        (blob, is_executable): (Blob, bool),
        path: &Path,
    ) -> Result<(), Setback> {
        let write = || {
            let mode = if is_executable { 0o777 } else { 0o666 };
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            match manifest.enclosed.get(&blob.hash) {
                Some(bytes) if bytes.len() as u64 == blob.size => Ok(file.write_all(bytes)?),
                Some(_) => Err(Error::WrongSize),
                None => self.storage()?.download(
                    &file_object(blob.hash),
                    &file,
                    blob.size,
                    blob.hash.into(),
                ),
            }
        };
        write().map_err(|error| Setback { error, at: Some((name.into(), blob)) })
    }

    /// Gives up on a result for the rest of this command.
    fn refuse(
        &self,
        manifest: &Manifest,
        Setback { error, at }: Setback,
        workspace: Option<&Workspace>,
    ) {
        let (part, object) = match &at {
            Some((name, blob)) => (name.as_str(), file_object(blob.hash)),
            None => ("the files", String::new()),
        };
        let reason = self.complain(&manifest.describe(part), &object, &error);
        self.state().refused.insert(manifest.key, reason);
        if let (true, Some((_, blob)), Some(workspace)) = (error.is_damage(), at, workspace) {
            self.store.forget_manifest(manifest.key);
            // If this fails, only `push --force` mends the remote.
            workspace.note_damaged_on_remote(blob.hash).ok();
        }
    }
}
