//! The hash of each file in a declared folder. A key holds one hash for the whole folder, so these
//! are what lets `diff` name the file that changed.

use super::History;
use crate::{
    Digest, Ledger, Status,
    disk::{self, Signature},
    sources::Sources,
    store::Workspace,
};
use indexmap::IndexSet;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

pub(super) const EXTENSION: &str = "listing";
/// The most folders that one run lists. More are the data of a fan-out, each of one job.
const MOST_FOLDERS: usize = 64;

/// Each file's hash, by its path from the folder.
type Listing = BTreeMap<String, String>;

impl History {
    /// Lists the folders of the jobs that have just run, but for those of the size of data.
    pub(crate) fn save_listings(&self, workspace: &Workspace, ledger: &Ledger, sources: &Sources) {
        let ran = ledger.outcomes().filter(|(_, outcome)| outcome.status == Status::Ran);
        let declared: IndexSet<_> =
            ran.flat_map(|(job, _)| &ledger.pipeline.job(job).spec.files).collect();
        let folders = declared.into_iter().filter(|path| sources.root.join(path).is_dir());
        for folder in folders.take(MOST_FOLDERS) {
            // Without its listing, `diff` names the folder.
            self.save_listing(workspace, folder, sources);
        }
    }

    fn save_listing(&self, workspace: &Workspace, folder: &Path, sources: &Sources) -> Option<()> {
        let snapshot = sources.snapshot(folder).ok().filter(|it| it.is_copied)?;
        let hash = |(path, signature): &(PathBuf, Signature)| {
            let stat = fs::metadata(path).ok().filter(|stat| Signature::of(stat) == *signature)?;
            let below = path.strip_prefix(sources.root.join(folder)).ok()?;
            Some((below.to_string_lossy().into(), sources.hash(path, &stat).ok()?.to_string()))
        };
        let listing: Listing = snapshot.files.iter().map(hash).collect::<Option<_>>()?;
        let (file, bytes) = (self.listing_file(snapshot.keyed()), serde_json::to_vec(&listing));
        disk::replace(&file, &workspace.temporary(), &bytes.ok()?).ok()
    }

    /// Of the folder that a key has with this hash.
    pub(super) fn listing(&self, hash: &str) -> Option<Listing> {
        serde_json::from_slice(&fs::read(self.listing_file(hash.parse().ok()?)).ok()?).ok()
    }

    fn listing_file(&self, hash: Digest) -> PathBuf {
        self.folder.join(format!("{hash}.{EXTENSION}"))
    }
}
