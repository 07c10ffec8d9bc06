//! Rescues what a command has written into a declared absolute path that was covered by a mount.
//!
//! The command takes those files for saved, but they would go with the mount.

use crate::{
    Digest,
    disk::{self, Signature},
    sources::Snapshot,
    words,
};
use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

/// Merely using a folder writes to these.
const LITTER: [&str; 2] = ["__pycache__", ".git"];

/// `layer` is the copy or the upper layer that took the writes to `top`. Its new and changed files
/// go to a new folder in `shelf`. Gives a remark for the user, if there are any.
pub fn keep(file: &Snapshot, top: &Path, layer: &Path, shelf: &Path) -> Option<String> {
    let written = find(file, top, layer);
    let first = disk::below(top, written.first()?);
    let what = match written.len() - 1 {
        0 => first.display().to_string(),
        more => format!("{} and {}", first.display(), words::count(more, "other file")),
    };
    let kept = (1u64..).map(|number| shelf.join(number.to_string())).find(|it| !it.exists())?;
    let kept = kept.join(top.file_name().unwrap_or_default());
    let save = |name: &PathBuf| -> io::Result<()> {
        let (from, to) = (disk::below(layer, name), disk::below(&kept, name));
        // It must stay in the layer too, since a link in `$out` may lead to it.
        disk::in_parent(&to, || fs::hard_link(&from, &to))
            .or_else(|_| disk::copy(&from, &to).map(drop))
    };
    let fate = match written.iter().try_for_each(save) {
        Ok(()) => format!("what it wrote is kept in {}", kept.display()),
        Err(error) => format!("what it wrote could not be kept: {error}"),
    };
    Some(format!("wrote {what}, but a declared path is never altered; {fate}"))
}

/// The paths from `layer` of the files that the job has made or changed.
fn find(file: &Snapshot, top: &Path, layer: &Path) -> Vec<PathBuf> {
    let keyed: HashMap<&Path, Signature> =
        file.files.iter().map(|(path, signature)| (&**path, *signature)).collect();
    let written = |entry: DirEntry| {
        let name = entry.path().strip_prefix(layer).ok()?;
        let (original, ours) = (disk::below(top, name), entry.metadata().ok()?);
        let theirs = fs::metadata(&original).ok();
        let is_edited_by_others = keyed
            .get(&*original)
            .is_some_and(|was| theirs.as_ref().map(Signature::of) != Some(*was));
        let is_same = |theirs: fs::Metadata| {
            theirs.len() == ours.len()
                && (theirs.modified().ok() == ours.modified().ok()
                    || Digest::of_file(&original).ok() == Digest::of_file(entry.path()).ok())
        };
        (!is_edited_by_others && !theirs.is_some_and(is_same)).then(|| name.into())
    };
    let all = WalkDir::new(layer).sort_by_file_name().into_iter();
    let all = all.filter_entry(|entry| !LITTER.iter().any(|it| entry.file_name() == *it));
    all.flatten().filter(|entry| entry.file_type().is_file()).filter_map(written).collect()
}
