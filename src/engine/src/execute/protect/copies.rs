//! Lets the next job have a copy that the last one has left untouched.
//!
//! A copy serves one job at a time. A new one is made only after a spare one has been removed, so
//! a run never holds more copies than its jobs have needed at once.

use super::original::{Original, Size};
use crate::{
    Digest,
    disk::{self, Signature},
    store::Scratch,
};
use anyhow::Result;
use rayon::prelude::*;
use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};
use walkdir::WalkDir;

/// Up to this size, a new copy costs less than keeping track of an old one.
const NOT_WORTH_KEEPING: Size = Size { bytes: 1 << 20, files: 16 };

/// The fewest paths that are worth handing to another thread.
pub(super) const SHARE: usize = 64;

#[derive(Default)]
pub struct Copies {
    /// Each with its place, the oldest first.
    spare: Mutex<VecDeque<(Record, PathBuf)>>,
}

/// A copy that a job is using. It has a record if another job may get it.
pub struct PrivateCopy(Option<Record>);

struct Record {
    identity: Digest,
    /// Of all that is in the copy, by the path from its top. The top itself comes first.
    signatures: Vec<(PathBuf, Option<Signature>)>,
}

impl Copies {
    /// Moves a spare copy to `place`, or else has `write` make one there.
    pub(super) fn provide(
        &self,
        original: Original,
        place: &Path,
        write: impl FnOnce() -> Result<()>,
    ) -> Result<PrivateCopy> {
        // Scripts stay in their job's folder, where a user expects them after a failure.
        let size = original.size();
        let stays =
            matches!(original, Original::Declared(_)) && size.bytes <= NOT_WORTH_KEEPING.bytes;
        if stays || size.fits(NOT_WORTH_KEEPING) {
            return write().map(|()| PrivateCopy(None));
        }
        let identity = original.identity();
        let taken = {
            let mut spare = self.spare();
            let index = spare.iter().position(|(record, _)| record.identity == identity);
            spare.remove(index.unwrap_or(0))
        };
        if let Some((mut record, path)) = taken {
            if record.identity == identity
                && disk::in_parent(place, || fs::rename(&path, place)).is_ok()
            {
                record.signatures[0].1 = Signature::at(place);
                return Ok(PrivateCopy(Some(record)));
            }
            remove(&path);
        }
        // A part of a large copy must not go on filling the disk.
        write().inspect_err(|_| drop(disk::remove(place)))?;
        Ok(PrivateCopy(sign(place).ok().map(|signatures| Record { identity, signatures })))
    }

    /// Moves the copy away from `place` for another job, if it is worth that and untouched.
    pub(super) fn take_back(&self, copy: PrivateCopy, place: &Path, scratch: &Scratch) -> bool {
        let Some(record) = copy.0 else { return false };
        let is_untouched = |(path, was): &(PathBuf, Option<Signature>)| {
            was.is_some() && *was == Signature::at(&disk::below(place, path))
        };
        let spare = scratch.temporary();
        let is_taken = record.signatures.par_iter().with_min_len(SHARE).all(is_untouched)
            && fs::rename(place, &spare).is_ok();
        if is_taken {
            self.spare().push_back((record, spare));
        }
        is_taken
    }

    fn spare(&self) -> MutexGuard<'_, VecDeque<(Record, PathBuf)>> {
        self.spare.lock().expect("nothing panics under this lock")
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        self.spare().iter().for_each(|(_, path)| remove(path));
    }
}

/// What cannot be removed now goes with the run's folder.
fn remove(copy: &Path) {
    disk::children(copy).par_iter().with_min_len(SHARE).for_each(|it| drop(disk::remove(it)));
    disk::remove(copy).ok();
}

fn sign(top: &Path) -> io::Result<Vec<(PathBuf, Option<Signature>)>> {
    let sign = |entry: walkdir::Result<walkdir::DirEntry>| {
        let entry = entry?;
        let signature = match entry.path_is_symlink() {
            true => Signature::at(entry.path()),
            false => Signature::settle(&File::open(entry.path())?)?,
        };
        Ok((entry.path().strip_prefix(top).map_err(io::Error::other)?.into(), signature))
    };
    Vec::from_iter(WalkDir::new(top)).into_par_iter().with_min_len(SHARE).map(sign).collect()
}
