//! What the cache keeps of a remote: the results that were fetched, the manifests of those that
//! were left there, and which of its files were found damaged.

use super::{Details, Earlier, Entry, Store, Workspace};
use crate::{Digest, disk, machine};
use anyhow::Result;
use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub(super) const MANIFESTS: &str = "manifests";
pub(super) const RESEND: &str = "resend";

impl Store {
    fn named(&self, area: &str, name: Digest) -> PathBuf {
        self.top.join(area).join(&*name.hex())
    }

    pub(crate) fn has_manifests(&self) -> bool {
        self.top.join(MANIFESTS).exists()
    }

    pub(crate) fn manifest(&self, key: Digest) -> Option<Vec<u8>> {
        fs::read(self.named(MANIFESTS, key)).ok()
    }

    /// One that stays does no harm, as the cache's own result comes first.
    pub(crate) fn forget_manifest(&self, key: Digest) {
        fs::remove_file(self.named(MANIFESTS, key)).ok();
    }

    pub(crate) fn is_damaged_on_remote(&self, file: Digest) -> bool {
        self.named(RESEND, file).exists()
    }

    /// A note that stays only costs another upload.
    pub(crate) fn forget_damage_on_remote(&self, file: Digest) {
        fs::remove_file(self.named(RESEND, file)).ok();
    }
}

impl Workspace {
    pub fn keep_manifest(&self, key: Digest, bytes: &[u8]) -> io::Result<()> {
        if self.store.manifest(key).is_some_and(|kept| kept == bytes) {
            return Ok(());
        }
        disk::replace(&self.store.named(MANIFESTS, key), &self.temporary(), bytes)
    }

    /// Makes the next push send a file with this hash, although the remote seems to have it.
    pub fn note_damaged_on_remote(&self, file: Digest) -> io::Result<()> {
        disk::replace(&self.store.named(RESEND, file), &self.temporary(), &[])
    }

    /// Makes a folder of this run's the result of the entry's key, unless that has one which
    /// `holds`. The caller has checked the folder against the entry's listing.
    pub fn adopt(
        &self,
        entry: Entry,
        details: &Details,
        folder: &Path,
        log: Option<&Path>,
        holds: &dyn Fn(&Entry) -> bool,
    ) -> Result<Entry> {
        let result = self.result_name(entry.key);
        let place = self.store.result(&result);
        disk::in_parent(&place, || fs::rename(folder, &place))?;
        // It can be fetched again, so it is not worth an fsync.
        let (artifact, unsynced) = (entry.artifact.settled(&place)?, Some(machine::boot()));
        let entry = Entry { result: result.into(), artifact, unsynced, manifest: None, ..entry };
        log.map(|log| fs::rename(log, self.store.log(&entry))).transpose()?;
        let mut details = details.clone();
        details.made.fetched = true;
        self.point(entry, &details, Earlier::WinIf(holds))
    }
}
