//! The files for which an environment's part of the key stands.
//!
//! A job's record leaves them out. So its result holds wherever the environment is, and on a
//! machine where it has never been built.

use super::{Environment, packages};
use crate::{pipeline::Manager, sources::Sources, watch::normalize};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Other software than Python is installed under these.
const SHARED_PREFIXES: &[&str] = &["/", "/usr", "/usr/local"];

#[derive(Clone)]
pub struct Pinned {
    /// The environment's own.
    pub folder: PathBuf,
    /// How the paths of the Python behind a virtual environment start, such as `/usr/lib/python`.
    python: Vec<PathBuf>,
    editable: Vec<PathBuf>,
}

impl Pinned {
    pub fn of(environment: &Environment) -> Self {
        let is_virtual = environment.recipe.manager == Manager::Uv;
        let program = environment.prefix().join("bin/python");
        let ends = [fs::read_link(&program), fs::canonicalize(&program)].into_iter().flatten();
        let ends = ends.filter(|it| is_virtual && it.is_absolute());
        let prefixes = ends.filter_map(|it| Some(normalize(it.parent()?.parent()?)));
        let starts = |prefix: PathBuf| {
            let is_shared = SHARED_PREFIXES.iter().any(|it| prefix == Path::new(it));
            let libraries = if is_shared { "lib/libpython" } else { "lib/lib" };
            ["bin/python", "lib/python", "lib64/python", libraries].map(|it| prefix.join(it))
        };
        Self {
            folder: normalize(&environment.folder),
            python: prefixes.flat_map(starts).collect(),
            editable: environment.editable.clone(),
        }
    }

    pub fn holds(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        let is_python = |start: &PathBuf| bytes.starts_with(start.as_os_str().as_encoded_bytes());
        // That Python's own packages belong to other programs than the environment's.
        let is_package = || path.iter().any(|it| it == "site-packages" || it == "dist-packages");
        path.starts_with(&self.folder) || self.python.iter().any(is_python) && !is_package()
    }

    /// Whether it holds something below this folder.
    pub fn is_below(&self, folder: &Path) -> bool {
        self.python.iter().chain([&self.folder]).any(|it| it.starts_with(folder))
    }

    /// The sources of the editable packages. Only watching could tell which of them a job reads.
    pub fn editable_files(&self, sources: &Sources) -> Vec<PathBuf> {
        let files = self.editable.iter().flat_map(|folder| packages::source_files(folder, sources));
        files.map(|it| normalize(&it)).collect()
    }
}
