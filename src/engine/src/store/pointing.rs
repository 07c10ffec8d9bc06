//! Points a key at a result.

use super::{
    Details, Entry, Workspace,
    entry::{encode, read_details, read_entry},
};
use crate::disk;
use anyhow::Result;
use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

/// What becomes of the results that a key already has.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    /// As under `--force`.
    AreDropped,
    /// A sound one for which this is true wins over the new one. The others stay beside the new
    /// one, as they may hold again.
    WinIf(&'a dyn Fn(&Entry) -> bool),
}

impl Workspace {
    /// Gives the entry that the key then has.
    pub fn point(&self, entry: Entry, details: &Details, earlier: Earlier) -> Result<Entry> {
        let (draft, file) = (self.temporary(), self.store.entry_file(entry.key));
        let mut writer = File::create(&draft)?;
        writer.write_all(encode(&entry, details)?.as_bytes())?;
        if entry.unsynced.is_none() {
            self.sync_records(&entry.seen)?;
            disk::sync(&writer)?;
        }
        if let Earlier::AreDropped = earlier {
            disk::remove(&self.store.older(entry.key))?;
        }
        // A link, unlike a rename, never replaces. Where it fails, the key's lock still holds.
        if disk::in_parent(&file, || fs::hard_link(&draft, &file)).is_ok() {
            fs::remove_file(draft)?;
        } else {
            if let Earlier::WinIf(holds) = earlier {
                if let Some(first) = self.store.lookup(entry.key, holds).entry() {
                    self.pin([&first])?;
                    return Ok(first);
                }
                self.make_room(&file, &entry)?;
            }
            fs::rename(draft, &file)?;
        }
        if entry.unsynced.is_none() {
            disk::sync(&File::open(file.parent().expect("it is in the cache"))?)?;
        }
        Ok(entry)
    }

    /// Moves a key's newest entry among the older ones, unless `new` takes its place.
    fn make_room(&self, file: &Path, new: &Entry) -> io::Result<()> {
        disk::remove(&self.store.older_file(new))?;
        match read_entry(file, new.key) {
            Ok(old) if !old.seen.is_empty() && old.seen != new.seen => {
                let place = self.store.older_file(&old);
                disk::in_parent(&place, || fs::rename(file, &place))
            }
            _ => Ok(()),
        }
    }

    /// Saves the new signatures of a [rehashed](super::Lookup::Rehashed) entry.
    pub fn refresh(&self, entry: &Entry) -> io::Result<()> {
        let Some(_lock) = self.try_lock(entry.key)? else { return Ok(()) };
        let Some(file) = self.store.file_of(entry) else { return Ok(()) };
        let Some(details) = read_details(&file) else { return Ok(()) };
        disk::replace(&file, &self.temporary(), encode(entry, &details)?.as_bytes())
    }
}
