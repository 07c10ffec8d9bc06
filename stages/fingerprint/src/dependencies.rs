//! Hashes the locked versions of the registry crates behind one crate, and the features it asks for.

use crate::add;
use anyhow::{Context, Result};
use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};
use toml::{Table, Value};

/// In each crate's folder, the link to the workspace's lock file.
pub(crate) const LOCK: &str = "workspace.lock";

/// Gives the names of the workspace crates that it depends on.
pub(crate) fn hash(folder: &Path, hasher: &mut blake3::Hasher) -> Result<Vec<String>> {
    let manifest = read(&folder.join("Cargo.toml"))?;
    let lock = read(&folder.join(LOCK))
        .with_context(|| format!("each stage crate needs `ln -s ../../Cargo.lock {LOCK}`"))?;
    let workspace = workspace_manifest(folder).map(|path| read(&path)).transpose()?;
    let versions = closure(&manifest, &lock).context("the lock file does not list this crate")?;
    for item in versions.into_iter().chain(features(&manifest, &workspace.unwrap_or_default())) {
        add(hasher, item);
    }
    Ok(direct(&manifest).into_iter().filter(|name| is_sibling(name)).map(String::from).collect())
}

fn read(path: &Path) -> Result<Table> {
    let parse = || anyhow::Ok(fs::read_to_string(path)?.parse()?);
    parse().with_context(|| format!("cannot read {}", path.display()))
}

/// The manifest that the crate inherits from. A package has none, as cargo writes everything out.
pub(crate) fn workspace_manifest(folder: &Path) -> Option<PathBuf> {
    let manifest = read(&folder.join("Cargo.toml")).ok()?;
    entries(&manifest).find(|(_, entry)| is_inherited(entry))?;
    let mut manifests = folder.ancestors().map(|parent| parent.join("Cargo.toml"));
    manifests.find(|path| read(path).is_ok_and(|it| it.contains_key("workspace")))
}

fn is_inherited(entry: &Value) -> bool {
    entry.get("workspace").is_some()
}

fn is_sibling(name: &str) -> bool {
    name.starts_with("pipe-")
}

/// The entries under `[dependencies]`, for any target.
fn entries(manifest: &Table) -> impl Iterator<Item = (&String, &Value)> {
    let targets =
        manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let tables = targets.filter_map(Value::as_table).chain([manifest]);
    tables.filter_map(|table| table.get("dependencies")?.as_table()).flatten()
}

/// The packages that the entries name.
fn direct(manifest: &Table) -> BTreeSet<&str> {
    let entries = entries(manifest);
    entries.map(|(name, it)| it.get("package").and_then(Value::as_str).unwrap_or(name)).collect()
}

/// `dependency/feature` for each feature that the crate asks for, itself or through the workspace.
fn features(manifest: &Table, workspace: &Table) -> BTreeSet<String> {
    let shared = |name: &str| workspace.get("workspace")?.get("dependencies")?.get(name);
    let mut found = BTreeSet::new();
    for (name, own) in entries(manifest) {
        let inherited = shared(name).filter(|_| is_inherited(own));
        let field = |field| inherited.into_iter().chain([own]).filter_map(move |it| it.get(field));
        let listed = field("features").filter_map(Value::as_array).flatten();
        let wants_default = field("default-features").filter_map(Value::as_bool).max();
        let default = wants_default.unwrap_or(true).then_some("default");
        let all = listed.filter_map(Value::as_str).chain(default);
        found.extend(all.map(|feature| format!("{name}/{feature}")));
    }
    found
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
    fn inherited_features_are_those_that_a_package_spells_out() {
        let workspace = "[workspace.dependencies]
            a = {version = '1', default-features = false, features = ['x']}
            b = '1'";
        let member =
            "dependencies = {a = {workspace = true, features = ['y']}, b.workspace = true}";
        let package = "[dependencies]
            a = {version = '1', default-features = false, features = ['y', 'x']}
            b.version = '1'";
        for (manifest, workspace) in [(member, workspace), (package, "")] {
            let found = features(&manifest.parse().unwrap(), &workspace.parse().unwrap());
            assert_eq!(Vec::from_iter(found), ["a/x", "a/y", "b/default"]);
        }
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
