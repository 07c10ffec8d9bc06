//! The variables by which a command finds its programs, libraries and packages.

use super::spelling::{Place, Spelling};
use crate::{environment::isolated_variable, watch::normalize};
use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

/// A record holds what was looked up in these, so that they may gain folders that shadow nothing.
const SEARCH_PATHS: [&str; 3] = ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH"];

const PYTHON_MANAGERS: &[&str] =
    &["uv", "uvx", "poetry", "pdm", "hatch", "pipenv", "conda", "mamba"];
const R: &[&str] = &["R", "Rscript"];

/// Variables that count by their whole value, each with the programs that are known to obey it.
/// One also counts for a job that reads a file in a folder that it names.
pub const LOCATORS: &[(&str, &[&str])] = &[
    ("HOME", &[]),
    ("VIRTUAL_ENV", PYTHON_MANAGERS),
    ("CONDA_PREFIX", PYTHON_MANAGERS),
    ("CONDA_EXE", &[]),
    ("MAMBA_ROOT_PREFIX", &["mamba", "micromamba"]),
    ("PYTHONHOME", &["python"]),
    ("PYENV_ROOT", &[]),
    ("PYENV_VERSION", &["pyenv"]),
    ("CARGO_HOME", &["cargo"]),
    ("RUSTUP_HOME", &["cargo", "rustc"]),
    ("JAVA_HOME", &["java"]),
    ("R_HOME", R),
    ("R_LIBS", R),
    ("R_LIBS_USER", R),
    ("JULIA_DEPOT_PATH", &["julia"]),
    ("DYLD_LIBRARY_PATH", &[]),
    ("DYLD_FALLBACK_LIBRARY_PATH", &[]),
    ("CUDA_HOME", &["nvcc"]),
    ("CUDA_PATH", &["nvcc"]),
    ("ROCM_PATH", &["hipcc"]),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    SEARCH_PATHS.into_iter().chain(LOCATORS.iter().map(|(name, _)| *name))
}

/// Each variable's parts between colons, as they are written down.
pub type Spelt = BTreeMap<String, Vec<Place>>;

#[derive(Debug, Default)]
pub struct Variables {
    values: BTreeMap<&'static str, OsString>,
    /// The absolute paths in each value. A relative one leads into the job's own folder.
    folders: BTreeMap<&'static str, Vec<PathBuf>>,
}

impl Variables {
    /// Those of this process, which its commands get too.
    pub fn current() -> Arc<Self> {
        static CURRENT: LazyLock<Arc<Variables>> =
            LazyLock::new(|| Arc::new(Variables::new(|name| env::var_os(name))));
        CURRENT.clone()
    }

    /// The same, but without the caller's own environment if a job `is_isolated` in its stage's.
    pub fn of_job(is_isolated: bool) -> Arc<Self> {
        static ISOLATED: LazyLock<Arc<Variables>> =
            LazyLock::new(|| Arc::new(Variables::new(isolated_variable)));
        if is_isolated { ISOLATED.clone() } else { Self::current() }
    }

    pub fn new(value: impl Fn(&str) -> Option<OsString>) -> Self {
        let values: BTreeMap<_, _> =
            names().filter_map(|name| Some((name, value(name)?))).collect();
        let folders = |value| {
            env::split_paths(value).filter(|it| it.is_absolute()).map(|it| normalize(&it)).collect()
        };
        Self { folders: values.iter().map(|(name, it)| (*name, folders(it))).collect(), values }
    }

    pub fn read(spelt: &Spelt, root: &Path) -> Self {
        Self::new(|name| {
            env::join_paths(spelt.get(name)?.iter().filter_map(|it| it.path(root))).ok()
        })
    }

    pub fn spell_all(&self, spelling: &Spelling) -> Spelt {
        names().filter_map(|name| Some((name.into(), self.spell(name, spelling)?))).collect()
    }

    pub fn spell(&self, name: &str, spelling: &Spelling) -> Option<Vec<Place>> {
        Some(env::split_paths(self.values.get(name)?).map(|it| spelling.place(&it)).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, &OsString)> {
        self.values.iter().map(|(name, value)| (*name, value))
    }

    pub fn folders(&self, name: &str) -> &[PathBuf] {
        self.folders.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn home(&self) -> Option<&Path> {
        self.folders("HOME").first().map(PathBuf::as_path)
    }
}
