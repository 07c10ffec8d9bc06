//! Which entries count of a folder that a job has listed.
//!
//! All of them do in a folder of data. But Python lists the folders that it imports from, tools
//! list their caches, and other jobs add their logs to a folder that this one writes to.

use super::Rules;
use crate::seen::{
    listing::{Counted, FOLDERS, kind, shape},
    observations::Observation,
    python,
    record::Question,
    zones::Zone,
};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Kinds of files that lie beside a program's code, and that it usually opens by name.
const BESIDE_CODE: &[&str] =
    &["*.py", "*.so", "*.sh", "*.toml", "*.lock", "*.cfg", "*.ini", "*.yaml", "*.yml", "*.md"];
/// Kinds of entries that runs leave behind, under names that follow no pattern.
const LEFT_BY_RUNS: &[&str] = &[FOLDERS, "*", "*.log", "*.out", "*.err", "*.tmp", "*.lock"];

/// What the job has done in one folder.
#[derive(Default)]
pub struct Dealings {
    /// The kinds and the shapes of the files that it read, and [`FOLDERS`] if it read further down.
    read: BTreeSet<String>,
    /// The kinds among those that were neither programs nor Python's modules and packages.
    read_as_data: BTreeSet<String>,
    /// The name and the kind of each entry that it wrote.
    written: Vec<(String, String)>,
}

impl Dealings {
    pub fn has_written(&self, kind: &str) -> bool {
        self.written.iter().any(|it| it.1 == kind)
    }

    /// The job's own entries, and their like, which other jobs add.
    fn own_entries(&self) -> BTreeSet<String> {
        let mut own = BTreeSet::new();
        for (name, kind) in &self.written {
            let like = if LEFT_BY_RUNS.contains(&&**kind) { kind.clone() } else { shape(name) };
            // A link to a folder is listed as a file is, so only its name matches it.
            if self.read.contains(&like) || kind == FOLDERS {
                own.insert(name.clone());
            }
            own.extend(Some(like).filter(|it| !self.read.contains(it)));
        }
        own
    }
}

impl<'a> Rules<'a> {
    /// For every folder above something that the job read or wrote.
    pub(super) fn dealings(
        &self,
        import_folders: &HashSet<PathBuf>,
    ) -> HashMap<&'a Path, Dealings> {
        let spelling = &self.observations.spelling;
        let mut all = HashMap::<&Path, Dealings>::new();
        let name = |path: &Path| spelling.name(path.file_name().unwrap_or_default());
        for (path, it) in self.read_files().filter(|(_, it)| it.zone != Zone::Installed) {
            let (name, Some(parent)) = (name(path), path.parent()) else { continue };
            let mut is_data = !it.ran && !python::is_module(&name);
            all.entry(parent).or_default().read.insert(shape(&name));
            let mut kind = kind(&name);
            for folder in parent.ancestors() {
                let kind = std::mem::replace(&mut kind, FOLDERS.into());
                let dealings = all.entry(folder).or_default();
                let is_new_data = is_data && dealings.read_as_data.insert(kind.clone());
                if !dealings.read.insert(kind) && !is_new_data {
                    break;
                }
                is_data &= !import_folders.contains(folder);
            }
        }
        for &(path, _) in self.own.iter().filter(|(_, it)| it.written) {
            let (name, Some(parent)) = (name(path), path.parent()) else { continue };
            let kind = if path.is_dir() { FOLDERS.into() } else { kind(&name) };
            all.entry(parent).or_default().written.push((name, kind));
            for folder in parent.ancestors() {
                all.entry(folder).or_default();
            }
        }
        all
    }

    pub(super) fn listings(
        &mut self,
        all_dealings: &HashMap<&Path, Dealings>,
        import_folders: &HashSet<PathBuf>,
    ) {
        let spelling = &self.observations.spelling;
        let (used, untouched) = (self.used_paths(), Dealings::default());
        let others = self.others.iter().map(|&(path, it)| (path, it, false));
        let made =
            self.own.iter().filter(|(path, it)| it.made && it.names.is_some() && path.exists());
        let made = made.map(|&(path, it)| (path, it, true));
        for (path, it, is_made) in Vec::from_iter(others.chain(made)) {
            let Some(names) = &it.names else { continue };
            let has_used_each = |wanted: &str| {
                let shown = names.iter().filter(|it| !it.starts_with('.') && kind(it) == wanted);
                let mut paths = shown.filter_map(|it| Some(path.join(spelling.read_name(it)?)));
                paths.next().is_some_and(|it| used.contains(&*it))
                    && paths.all(|it| used.contains(&*it))
            };
            let dealings = all_dealings.get(path);
            let counted = match it.zone {
                _ if import_folders.contains(path) => {
                    among_modules(it, dealings.unwrap_or(&untouched), &has_used_each)
                }
                // The job has read and written nothing there, so it was after the names.
                Zone::Cache if dealings.is_none() => Counted::AllBut(BTreeSet::new()),
                Zone::Cache => only_data(dealings, |kind| kind != FOLDERS || has_used_each(kind)),
                Zone::Temporary => only_data(dealings, |kind| !LEFT_BY_RUNS.contains(&kind)),
                _ => Counted::AllBut(dealings.unwrap_or(&untouched).own_entries()),
            };
            if matches!(&counted, Counted::Only(kinds) if kinds.is_empty()) {
                continue;
            }
            let (answer, place) = (counted.answer(names, spelling), spelling.place(path));
            match is_made || it.zone == Zone::Cache {
                true => self.add(Question::CachedListing(place, counted), answer),
                false => self.add(Question::Listing(place, counted), answer),
            }
        }
    }

    /// Each path that the job has touched, and the folders above it.
    fn used_paths(&self) -> HashSet<&'a Path> {
        let mut used = HashSet::new();
        let all = self.others.iter().chain(&self.own);
        for &(path, _) in all.filter(|(_, it)| it.zone != Zone::Installed) {
            // The folders above one that is known are known too.
            path.ancestors().all(|it| used.insert(it));
        }
        used
    }
}

/// For a folder that Python imports from, where a new module counts only if it shadows another.
fn among_modules(
    folder: &Observation,
    dealings: &Dealings,
    has_used_each: &dyn Fn(&str) -> bool,
) -> Counted {
    if folder.is_listed_on_purpose && folder.zone == Zone::Ordinary {
        let unread = BESIDE_CODE.iter().filter(|it| !dealings.read_as_data.contains(**it));
        let mut left_out = dealings.own_entries();
        left_out.extend(unread.map(|it| (*it).into()));
        return Counted::AllBut(left_out);
    }
    // Some ways to list a folder look like an import. Using every entry of a kind gives them away.
    only_data(Some(dealings), |kind| {
        ![FOLDERS, "*"].contains(&kind) && !BESIDE_CODE.contains(&kind) || has_used_each(kind)
    })
}

/// Those of the kinds that the job read as data, and did not write, which `count`.
fn only_data(dealings: Option<&Dealings>, count: impl Fn(&str) -> bool) -> Counted {
    let kinds = dealings.into_iter().flat_map(|dealings| {
        dealings.read_as_data.iter().filter(|kind| !dealings.has_written(kind))
    });
    Counted::Only(kinds.filter(|kind| count(kind)).cloned().collect())
}
