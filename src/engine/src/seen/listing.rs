//! The names in a folder that a job has listed, and which of them count.

use super::{record::Answer, spelling::Spelling};
use crate::digest::Hasher;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

/// What other programs leave in any folder.
const LITTER: [&str; 4] = ["__pycache__/", ".ipynb_checkpoints/", ".git/", ".DS_Store"];
/// The [`kind`] of a folder.
pub const FOLDERS: &str = "*/";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counted {
    /// Names, [`shape`]s and [`kind`]s.
    AllBut(BTreeSet<String>),
    /// [`kind`]s.
    Only(BTreeSet<String>),
}

impl Counted {
    /// The hash of the names that count, or [`Answer::Empty`] if none does.
    pub fn answer(&self, names: &[String], spelling: &Spelling) -> Answer {
        let counts = |name: &&String| match self {
            Self::AllBut(others) if others.is_empty() => true,
            Self::AllBut(others) => {
                let forms = [name.trim_end_matches('/'), &kind(name), &shape(name)];
                !forms.iter().any(|form| others.contains(*form))
            }
            Self::Only(kinds) => kinds.contains(&kind(name)),
        };
        // The hash is of the true names, so that it does not depend on which are concealed.
        let counted = names.iter().filter(counts).filter_map(|name| spelling.read_name(name));
        let mut counted = Vec::from_iter(counted.map(PathBuf::into_os_string));
        counted.sort_unstable();
        let mut hasher = Hasher::default();
        counted.iter().fold(&mut hasher, |all, name| all.part(name.as_encoded_bytes()));
        if counted.is_empty() { Answer::Empty } else { Answer::Hash(hasher.finish()) }
    }
}

/// The name with `#` for each number and each random id, such as `run#-#.npy` for
/// `run12-9f3ab2c1.npy`.
pub fn shape(name: &str) -> String {
    const SHORTEST_ID: usize = 8;
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let mut shape = String::new();
    for piece in stem.split_inclusive(|it: char| !it.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|it: char| !it.is_ascii_alphanumeric());
        let is_hex = word.bytes().all(|it| it.is_ascii_hexdigit());
        let is_id = is_hex && (word.len() >= SHORTEST_ID || shape.ends_with("#-"));
        for letter in piece.chars() {
            if !(letter.is_ascii_digit() || is_id && letter.is_ascii_hexdigit()) {
                shape.push(letter);
            } else if !shape.ends_with('#') {
                shape.push('#');
            }
        }
    }
    shape + extension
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

#[cfg(test)]
mod tests {
    #[test]
    fn names_that_differ_only_in_numbers_and_ids_have_one_shape() {
        for (name, shape) in [
            ("run12-9f3ab2c1.h5", "run#-#.h5"),
            ("0b1c2d3e-abcd-4f00-9aaa-0123456789ab.json", "#-#-#-#-#.json"),
            ("größe_2.1.csv", "größe_#.#.csv"),
            ("faded.csv", "faded.csv"),
        ] {
            assert_eq!(super::shape(name), shape);
        }
    }
}
