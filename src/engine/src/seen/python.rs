//! How Python lays out its files.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// A path's `site-packages` folder, and the rest of it.
pub fn split_site(path: &str) -> Option<(&str, &str)> {
    let end = path.match_indices("-packages").find_map(|(start, word)| {
        let (before, after) = (&path[..start], &path[start + word.len()..]);
        let is_site = before.ends_with("/site") || before.ends_with("/dist");
        (is_site && (after.is_empty() || after.starts_with('/'))).then_some(start + word.len())
    })?;
    Some((&path[..end], path[end..].trim_start_matches('/')))
}

/// The rest of a path in a standard library, such as `json/decoder.py`.
pub fn in_standard_library(path: &str) -> Option<&str> {
    let rest = path.match_indices("/python3.").find_map(|(start, _)| {
        let is_library = path[..start].ends_with("/lib") || path[..start].ends_with("/lib64");
        is_library.then(|| path[start + 1..].split_once('/').map_or("", |(_, rest)| rest))
    })?;
    Some(rest.strip_prefix("lib-dynload/").unwrap_or(rest))
}

pub fn is_installed(path: &Path) -> bool {
    path.to_str().is_some_and(|it| split_site(it).is_some() || in_standard_library(it).is_some())
}

pub fn is_site(path: &Path) -> bool {
    path.to_str().and_then(split_site).is_some_and(|(_, rest)| rest.is_empty())
}

pub fn is_below_site(path: &Path) -> bool {
    let mut folders = path.as_os_str().as_encoded_bytes().rsplit(|byte| *byte == b'/').skip(1);
    folders.any(|name| name == b"site-packages")
}

/// Whether Python could import it.
pub fn is_module(path: &str) -> bool {
    let is_extension = || path.contains(".cpython-") || path.ends_with(".abi3.so");
    path.ends_with(".py") || path.ends_with(".so") && is_extension()
}

pub fn is_code(path: &str) -> bool {
    path.ends_with(".py") || path.ends_with(".so") || is_installed(Path::new(path))
}

/// The top-level module of a path from a folder on the import path.
pub fn top_module(rest: &str) -> &str {
    rest.split(['/', '.']).next().unwrap_or_default()
}

/// Whether the path is a `__pycache__` folder or directly in one.
pub fn is_bytecode(path: &Path) -> bool {
    path.iter().rev().take(2).any(|name| name == "__pycache__")
}

/// Python opens `__pycache__/a.cpython-311.pyc`, and only looks at the time and size of `a.py`.
pub fn source_of(bytecode: &Path) -> Option<PathBuf> {
    let name = bytecode.file_name()?.to_str()?.strip_suffix(".pyc")?;
    let (module, _tag) = name.split_once('.')?;
    Some(bytecode.parent()?.with_file_name(format!("{module}.py")))
}

/// Whether this is bytecode that was written before its source last changed. Python compares only
/// the source's size and whole seconds, and so misses a quick edit. An installer keeps its own in step.
pub fn is_outdated_bytecode(path: &Path) -> bool {
    let is_older = || {
        let (bytecode, source) = (fs::metadata(path).ok()?, fs::metadata(source_of(path)?).ok()?);
        Some((bytecode.mtime(), bytecode.mtime_nsec()) < (source.ctime(), source.ctime_nsec()))
    };
    is_bytecode(path) && !is_installed(path) && is_older() == Some(true)
}

/// Whether it is part of a package's metadata that says nothing of the package's own code or
/// version. Looking for plugins reads every package's `entry_points.txt`.
pub fn is_idle_metadata(path: &Path) -> bool {
    let is_metadata = |name: &std::ffi::OsStr| {
        [".dist-info", ".egg-info"]
            .iter()
            .any(|it| name.as_encoded_bytes().ends_with(it.as_bytes()))
    };
    path.iter().rev().take(2).any(is_metadata)
        && !path.ends_with("METADATA")
        && !path.ends_with("PKG-INFO")
}

/// The folders that a `.pth` file adds to the import path, and whether it runs code too.
pub fn path_file(file: &Path) -> (Vec<PathBuf>, bool) {
    let text = fs::read_to_string(file).unwrap_or_default();
    let lines = text.lines().map(str::trim_end).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let (code, folders): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with("import"));
    let folder = |line| crate::watch::normalize(&file.with_file_name("").join(line));
    (folders.into_iter().map(folder).collect(), !code.is_empty())
}

/// The packages in a folder, such as `numpy-2.3.5`, sorted.
pub fn packages(site: &Path) -> Vec<String> {
    let package = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info")).map(String::from)
    };
    let mut all: Vec<_> =
        fs::read_dir(site).into_iter().flatten().flatten().filter_map(package).collect();
    all.sort_unstable();
    all
}

/// The name and version in `numpy-2.3.5` or `six-1.16.0-py3.11`. The name is in lower case.
pub fn name_and_version(package: &str) -> (String, &str) {
    let mut parts = package.split('-');
    (parts.next().unwrap_or_default().to_lowercase(), parts.next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_split_at_the_folders_that_python_imports_from() {
        assert_eq!(
            split_site("/my-packages/lib/python3.12/site-packages/a/b.py"),
            Some(("/my-packages/lib/python3.12/site-packages", "a/b.py"))
        );
        assert_eq!(split_site("/data/site-packages-old/a.py"), None);
        assert_eq!(in_standard_library("/usr/lib/python3.11/lib-dynload/_ssl.so"), Some("_ssl.so"));
        assert_eq!(in_standard_library("/usr/bin/python3.11"), None);
        let source = source_of(Path::new("/p/__pycache__/a.cpython-311.opt-1.pyc"));
        assert_eq!(source, Some("/p/a.py".into()));
    }
}
