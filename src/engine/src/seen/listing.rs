//! The names in a folder that a job has listed, and which of them count.

use super::spelling::Spelling;
use crate::{Digest, digest::Hasher};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fs, path::Path};

/// What other programs leave in any folder.
const LITTER: [&str; 4] = ["__pycache__/", ".ipynb_checkpoints/", ".git/", ".DS_Store"];
/// The [`kind`] of a folder.
pub const FOLDERS: &str = "*/";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counted {
    /// Names and [`kind`]s.
    AllBut(BTreeSet<String>),
    /// [`kind`]s.
    Only(BTreeSet<String>),
}

impl Counted {
    pub fn hash(&self, names: &[String]) -> Digest {
        let counts = |name: &&String| match self {
            Self::AllBut(others) => {
                !others.contains(name.trim_end_matches('/')) && !others.contains(&kind(name))
            }
            Self::Only(kinds) => kinds.contains(&kind(name)),
        };
        names.iter().filter(counts).fold(&mut Hasher::default(), |all, it| all.part(it)).finish()
    }
}

/// Such as `*.csv`, `*` for a name without an extension, and [`FOLDERS`].
pub fn kind(name: &str) -> String {
    let is_extension = |end: &str| !end.bytes().all(|byte| byte.is_ascii_digit());
    match name.rsplit_once('.') {
        _ if name.ends_with('/') => FOLDERS.into(),
        Some((_, extension)) if is_extension(extension) => format!("*.{extension}"),
        _ => "*".into(),
    }
}

/// Sorted, and with `/` after each folder.
pub fn names(folder: &Path, spelling: &Spelling) -> Option<Vec<String>> {
    let name = |entry: fs::DirEntry| {
        let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
        spelling.name(&entry.file_name()) + if is_folder { "/" } else { "" }
    };
    let mut names: Vec<String> = fs::read_dir(folder).ok()?.flatten().map(name).collect();
    names
        .retain(|it| !LITTER.contains(&it.as_str()) && !it.ends_with(".swp") && !it.ends_with('~'));
    names.sort_unstable();
    Some(names)
}
