//! Notices a command that has saved its results in its working folder instead of in `$out`.

use super::{attempt::Trial, protect::Provisions};
use crate::disk;
use std::{fs, io::Write, path::Path};
use walkdir::{DirEntry, WalkDir};

/// The most files that the warning names.
const NAMED: usize = 3;

/// For a command that has succeeded. The warning is also added to its log. It is no error, since a
/// stage that only checks something has no output, and may well leave temporary files.
pub fn warning(trial: &Trial, provisions: &Provisions) -> Option<String> {
    let Trial { task, venue, attempt, mut log, .. } = *trial;
    if !disk::is_empty(&attempt.out) {
        return None;
    }
    let written = written(&provisions.locate(&attempt.folder).ok()?, &venue.sources.root);
    let first = written.first()?;
    let mut names = format!("`{}`", written[..written.len().min(NAMED)].join("`, `"));
    if written.len() > NAMED {
        names += &format!(" and {} more", written.len() - NAMED);
    }
    let remark = format!(
        "left `$out` empty, but wrote {names} into its working folder, which is not kept; \
         write results into `$out`, as in \"$out/{first}\""
    );
    writeln!(log, "pipe: this job {remark}").ok();
    Some(format!("a job of `{}` {remark}", task.stage))
}

/// The files below `folder` that are new or changed. The copy of a declared file has the size and
/// the mtime of its original in `root`. What tools leave in hidden files and caches does not count.
fn written(folder: &Path, root: &Path) -> Vec<String> {
    let is_litter = |entry: &DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(b".") || entry.file_name() == "__pycache__"
    };
    let stamp = |path: &Path| fs::metadata(path).ok().map(|it| (it.len(), it.modified().ok()));
    let name_if_written = |entry: DirEntry| {
        let name = entry.path().strip_prefix(folder).ok()?;
        (entry.file_type().is_file() && stamp(entry.path()) != stamp(&root.join(name)))
            .then(|| name.to_string_lossy().escape_debug().to_string())
    };
    let all = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    all.filter_entry(|it| !is_litter(it)).flatten().filter_map(name_if_written).collect()
}
