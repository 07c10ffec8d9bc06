//! The records of what jobs were seen to use. Each is a file named by its hash, which all the
//! results that rest on the same facts share.

use super::{
    Store, Workspace,
    entry::{OLDER, read_entry},
};
use crate::{Digest, disk};
use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    path::PathBuf,
};

const AREA: &str = "seen";

impl Store {
    fn record_file(&self, name: Digest) -> PathBuf {
        self.sharded(AREA, &name.hex())
    }

    /// `None` if it is missing or damaged.
    pub(crate) fn record(&self, name: Digest) -> Option<Vec<u8>> {
        fs::read(self.record_file(name)).ok().filter(|bytes| Digest::of(bytes) == name)
    }

    /// For `gc`, while it keeps runs from starting. A live run may have kept a record whose entry
    /// is yet to come, so then none is dropped.
    pub(super) fn drop_unused_records(&self) -> io::Result<()> {
        if !disk::children(&self.top.join("work")).is_empty() {
            return Ok(());
        }
        let files = self.all_entry_files().into_iter();
        let entries = files.filter_map(|(file, key)| read_entry(&file, key?).ok());
        let used: HashSet<Digest> = entries.flat_map(|entry| entry.seen).collect();
        let is_used = |file: &PathBuf| disk::name(file).parse().is_ok_and(|it| used.contains(&it));
        self.all(AREA)
            .iter()
            .filter(|file| !is_used(file))
            .try_for_each(|file| disk::remove(file))?;
        for key in disk::children(&self.top.join(OLDER)) {
            // Only a folder that has lost all its entries goes.
            fs::remove_dir(key).ok();
        }
        Ok(())
    }
}

impl Workspace {
    /// Gives the record's name. `gc` takes no record while a run is live.
    pub fn keep_record(&self, bytes: &[u8]) -> io::Result<Digest> {
        let name = Digest::of(bytes);
        let file = self.store.record_file(name);
        if !fs::read(&file).is_ok_and(|kept| kept == bytes) {
            disk::replace(&file, &self.temporary(), bytes)?;
        }
        Ok(name)
    }

    /// Waits until the records are on the disk.
    pub(super) fn sync_records(&self, names: &[Digest]) -> io::Result<()> {
        for file in names.iter().map(|&name| self.store.record_file(name)) {
            file.ancestors().take(2).try_for_each(|path| disk::sync(&File::open(path)?))?;
        }
        Ok(())
    }
}
