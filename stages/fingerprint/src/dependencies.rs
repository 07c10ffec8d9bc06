//! Hashes the locked versions of the registry crates behind one crate.

use crate::add;
use anyhow::{Context, Result};
use std::{collections::BTreeSet, fs, path::Path};
use toml::{Table, Value};

/// Gives the names of the workspace crates that it depends on.
pub(crate) fn hash(
    manifest: &Path,
    lock: &Path,
    hasher: &mut blake3::Hasher,
) -> Result<Vec<String>> {
    let manifest = fs::read_to_string(manifest)?.parse()?;
    let lock = fs::read_to_string(lock)?.parse()?;
    for package in closure(&manifest, &lock).context("the lock file does not list this crate")? {
        add(hasher, package);
    }
    Ok(direct(&manifest).into_iter().filter(|name| is_sibling(name)).map(String::from).collect())
}

fn is_sibling(name: &str) -> bool {
    name.starts_with("pipe-")
}

/// The packages under `[dependencies]`, for any target.
fn direct(manifest: &Table) -> BTreeSet<&str> {
    let targets =
        manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let tables = targets.filter_map(Value::as_table).chain([manifest]);
    let entries = tables.filter_map(|table| table.get("dependencies")?.as_table()).flatten();
    entries.map(|(name, it)| it.get("package").and_then(Value::as_str).unwrap_or(name)).collect()
}

/// `name version` of each registry crate that the manifest's `[dependencies]` lead to.
fn closure(manifest: &Table, lock: &Table) -> Option<BTreeSet<String>> {
    let packages = lock.get("package")?.as_array()?;
    // The lock file writes a dependency as `name`, or `name version` where that is ambiguous.
    let find = |reference: &str| {
        let mut words = reference.split(' ');
        let (name, version) = (words.next(), words.next());
        packages.iter().find(|package| {
            package["name"].as_str() == name
                && (version.is_none() || package["version"].as_str() == version)
        })
    };
    let needs = |package: &Value| -> Vec<&Value> {
        let references = package.get("dependencies").and_then(Value::as_array);
        references.into_iter().flatten().filter_map(|reference| find(reference.as_str()?)).collect()
    };

    // The lock file mixes in the build and test dependencies; the manifest tells them apart.
    let direct = direct(manifest);
    let mut queue = needs(find(manifest.get("package")?.get("name")?.as_str()?)?);
    queue.retain(|package| package["name"].as_str().is_some_and(|name| direct.contains(name)));

    let mut seen = BTreeSet::new();
    while let Some(package) = queue.pop() {
        let name = package["name"].as_str()?;
        if !is_sibling(name) && seen.insert(format!("{name} {}", package["version"].as_str()?)) {
            queue.extend(needs(package));
        }
    }
    Some(seen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_dependencies_of_any_target_and_under_any_name() {
        let manifest = "dependencies = {a = '1', other = {package = 'pipe-b'}}
            dev-dependencies = {tester = '1'}
            target.'cfg(unix)'.dependencies = {pipe-c = '1'}";
        assert_eq!(Vec::from_iter(direct(&manifest.parse().unwrap())), ["a", "pipe-b", "pipe-c"]);
    }

    #[test]
    fn follows_only_what_the_crate_runs() {
        let manifest = "[package]\nname = 'pipe-a'\n[dependencies]\nfft = '2'\npipe-b = '1'";
        let lock = "package = [
            {name = 'pipe-a', version = '1', dependencies = ['fft 2', 'pipe-b', 'tester']},
            {name = 'pipe-b', version = '1', dependencies = ['fft 1']},
            {name = 'fft', version = '1'},
            {name = 'fft', version = '2', dependencies = ['complex']},
            {name = 'complex', version = '3'},
            {name = 'tester', version = '1'},
        ]";
        let found = closure(&manifest.parse().unwrap(), &lock.parse().unwrap()).unwrap();
        assert_eq!(Vec::from_iter(found), ["complex 3", "fft 2"]);
    }
}
