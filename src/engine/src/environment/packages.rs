//! Python packages that an environment installs from a folder, such as the project's own.
//!
//! An editable one is imported from that folder, so watching tells which of its files a job has
//! used. Any other is copied or compiled into the environment, so all its sources are in the key.

use super::ingredients::{Ingredients, read_text};
use crate::sources::Sources;
use anyhow::{Context, Result};
use pipe_api::files::tidy;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

#[rustfmt::skip]
const COMPILED: &[&str] = &[
    "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "cu", "cuh", "pyx", "pxd", "pxi", "rs", "f", "f90", "F90",
];
/// The files by which a build can start a compiler, and the words in `pyproject.toml` that do.
const BUILD_SCRIPTS: &[&str] =
    &["setup.py", "build.py", "hatch_build.py", "pdm_build.py", "meson.build", "CMakeLists.txt"];
const BUILD_WORDS: &[&str] = &["maturin", "ext-modules", "scikit_build", "build.hooks"];
const BUILD_SETTINGS: &[&str] = &["setup.cfg", "MANIFEST.in", "Cargo.toml", "Cargo.lock"];
/// What builds leave among the sources.
const BUILT_FOLDERS: &[&str] = &["build", "dist", "__pycache__"];
const BUILT_FILES: &[&str] = &["pyc", "so", "dylib", "o"];
/// Their tables in `pyproject.toml` change no environment.
const CHECKERS: &[&str] =
    &["black", "coverage", "isort", "mypy", "pylint", "pyright", "pytest", "ruff", "ty"];

/// Adds the files that say how the package in `folder` is installed, and what it needs.
pub fn add_settings(folder: &Path, sources: &Sources, to: &mut Ingredients) -> Result<()> {
    let project = folder.join("pyproject.toml");
    if sources.root.join(&project).exists() && !to.has(&project) {
        let mut table = read_toml(&project, sources)?;
        if let Some(tools) = table.get_mut("tool").and_then(toml::Value::as_table_mut) {
            tools.retain(|name, _| !CHECKERS.contains(&name));
            if tools.is_empty() {
                table.remove("tool");
            }
        }
        let mut essence = serde_json::to_value(table)?;
        essence.sort_all_objects();
        to.add_part(&project, &essence.to_string(), sources)?;
    }
    let older = ["setup.py", "setup.cfg"].map(|name| folder.join(name));
    let mut present = older.iter().filter(|path| sources.root.join(path).exists());
    present.try_for_each(|path| to.add_file(path, sources))
}

pub fn read_toml(path: &Path, sources: &Sources) -> Result<toml::Table> {
    let text = read_text(path, sources)?;
    text.parse().with_context(|| format!("{} is not valid TOML", tidy(path).display()))
}

/// Adds a package that is copied into the environment.
pub fn add_sources(folder: &Path, sources: &Sources, to: &mut Ingredients) -> Result<()> {
    let name = format!("package {}", tidy(folder).display());
    to.add_group(&name, &source_files(folder, sources), sources)
}

/// Whether installing it compiles something. An edit to those sources then needs a new build.
pub fn compiles(folder: &Path, sources: &Sources) -> bool {
    let settings = read_text(&folder.join("pyproject.toml"), sources).unwrap_or_default();
    let may = BUILD_WORDS.iter().any(|word| settings.contains(word))
        || BUILD_SCRIPTS.iter().any(|name| sources.root.join(folder).join(name).exists());
    may && source_files(folder, sources).iter().any(|path| has_extension(path, COMPILED))
}

/// The code in a folder, and all else that lies in its `src` or in one of its packages. The folder
/// may be the project's root, whose data and pipelines are no part of the package.
pub fn source_files(folder: &Path, sources: &Sources) -> Vec<PathBuf> {
    let top = tidy(&sources.root.join(folder));
    let is_source_folder = |folder: &Path, name: &str| {
        let is_built = BUILT_FOLDERS.contains(&name) && !folder.join("__init__.py").exists();
        let tags = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
        !(is_built
            || name.ends_with(".egg-info")
            || folder == sources.reports
            || tags.iter().any(|tag| folder.join(tag).exists()))
    };
    let is_kept = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !name.starts_with('.')
                && (!entry.file_type().is_dir() || is_source_folder(entry.path(), &name))
    };
    let (mut files, mut packages) = (Vec::new(), vec![top.join("src")]);
    let walk = WalkDir::new(&top).follow_links(true).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_kept).flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        let is_in_package = packages.iter().any(|package| path.starts_with(package));
        if entry.file_type().is_dir() && !is_in_package && path.join("__init__.py").exists() {
            packages.extend((entry.depth() > 0).then(|| path.to_owned()));
        }
        let is_code = has_extension(path, &["py"])
            || has_extension(path, COMPILED)
            || BUILD_SCRIPTS.iter().chain(BUILD_SETTINGS).any(|it| name == *it);
        if entry.file_type().is_file()
            && (is_code || is_in_package && !has_extension(path, BUILT_FILES))
        {
            files.push(entry.into_path());
        }
    }
    files
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own == *it))
}
