//! The last resort for a declared absolute path: a copy from before the job, to make good from.
//!
//! Nothing tells a command's write from a person's. So a file that is gone is put back, but one
//! with other content stays, and gets its earlier content beside it.

use crate::{Digest, disk, sources::Snapshot};
use std::{
    io,
    path::{Path, PathBuf},
};

/// Gives a remark on each file that was not as in `backup`, the copy of `top`.
pub fn restore(file: &Snapshot, top: &Path, backup: &Path) -> Vec<String> {
    let suspects = file.files.iter().filter(|it| !disk::are_unchanged(std::slice::from_ref(it)));
    let restore = |(path, _): &(PathBuf, _)| {
        let copy = disk::below(backup, path.strip_prefix(top).ok()?);
        restore_file(path, &copy)
            .unwrap_or_else(|error| Some(format!("cannot restore {}: {error}", path.display())))
    };
    suspects.filter_map(restore).collect()
}

fn restore_file(path: &Path, copy: &Path) -> io::Result<Option<String>> {
    if !path.exists() && !path.is_symlink() {
        disk::in_parent(path, || disk::copy(copy, path))?;
        return Ok(Some(format!("{} was removed, and has been put back", path.display())));
    }
    let earlier = Digest::of_file(copy)?;
    if Digest::of_file(path).is_ok_and(|now| now == earlier) {
        return Ok(None);
    }
    // A name that ends in a tilde enters no key.
    let mut beside = path.as_os_str().to_owned();
    beside.push(format!(".{}~", earlier.short()));
    let beside = PathBuf::from(beside);
    if !beside.exists() {
        disk::copy(copy, &beside)?;
    }
    Ok(Some(format!("{} was changed; what it held is in {}", path.display(), beside.display())))
}
