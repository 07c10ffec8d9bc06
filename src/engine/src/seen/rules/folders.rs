//! Folders that were listed, links that were followed, and paths that were only looked for.

use super::Rules;
use crate::seen::{
    asking::Found,
    listing::{Counted, FOLDERS, kind},
    record::{Answer, Question},
    spelling::is_within,
    zones::Zone,
};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Kinds of files that a program opens by name, where it keeps its code.
#[rustfmt::skip]
const NOT_DATA: &[&str] = &[
    "*/", "*", "*.py", "*.so", "*.sh", "*.toml", "*.lock", "*.cfg", "*.ini", "*.yaml", "*.yml", "*.md",
];

/// What the job has done directly in one folder.
#[derive(Default)]
struct Dealings {
    read_kinds: BTreeSet<String>,
    /// Each entry's name and kind.
    written: Vec<(String, String)>,
}

impl<'a> Rules<'a> {
    pub(super) fn folders(&mut self, import_folders: &HashSet<PathBuf>) {
        let ordinary = self.others.iter().copied().filter(|(_, it)| it.zone == Zone::Ordinary);
        let left: Vec<_> =
            ordinary.filter(|(path, _)| !self.explained.contains(path.as_os_str())).collect();
        let spelling = &self.observations.spelling;
        for (path, it) in self.others.clone() {
            if let Some(end) = it.leads_to.clone().filter(|_| !is_within(&spelling.root, path)) {
                self.add(Question::Link(spelling.place(path)), Answer::Places(vec![end]));
            }
        }
        if left.iter().all(|(_, it)| it.reading.is_some()) {
            return;
        }
        let (dealings, untouched) = (self.dealings(), Dealings::default());
        for (path, it) in left {
            if let Some(names) = &it.names {
                let dealings = dealings.get(path).unwrap_or(&untouched);
                if let Some(counted) = dealings.counted(import_folders.contains(path)) {
                    let answer = Answer::Hash(counted.hash(names));
                    self.add(Question::Listing(spelling.place(path), counted), answer);
                }
            } else if let Some(found) = it.found.filter(|_| it.reading.is_none())
                && !import_folders.contains(path)
                && !self.is_on_the_way(path, found, &dealings)
            {
                self.add(Question::Presence(spelling.place(path)), found.answer());
            }
        }
    }

    /// Whether the job looked at the path only on its way to another.
    fn is_on_the_way(
        &self,
        path: &Path,
        found: Found,
        dealings: &HashMap<&Path, Dealings>,
    ) -> bool {
        let (job, variables) = (&self.observations.job, &self.observations.variables);
        // As one that tries `run1`, `run2` and so on until a name is free.
        let has_made_a_sibling = || {
            let siblings = path.parent().and_then(|folder| dealings.get(folder));
            siblings.is_some_and(|it| it.written.iter().any(|(_, kind)| kind == FOLDERS))
        };
        let is_folder_on_the_way = || {
            dealings.contains_key(path)
                || job.covered.iter().chain([&job.sources.root]).any(|it| is_within(it, path))
                || has_made_a_sibling()
        };
        found == Found::Special
            || found == Found::Folder && is_folder_on_the_way()
            || variables.folders("PATH").iter().any(|folder| folder == path)
            || variables.folders("LD_LIBRARY_PATH").iter().any(|folder| is_within(path, folder))
    }

    /// For every folder above something that the job read or wrote.
    fn dealings(&self) -> HashMap<&'a Path, Dealings> {
        let spelling = &self.observations.spelling;
        let mut all = HashMap::<&Path, Dealings>::new();
        let name = |path: &Path| spelling.name(path.file_name().unwrap_or_default());
        for (path, _) in self.read_files().filter(|(_, it)| it.zone != Zone::Installed) {
            let mut kind = kind(&name(path));
            for folder in path.ancestors().skip(1) {
                let kind = std::mem::replace(&mut kind, FOLDERS.into());
                if !all.entry(folder).or_default().read_kinds.insert(kind) {
                    break;
                }
            }
        }
        for &(path, _) in &self.own {
            let (name, Some(parent)) = (name(path), path.parent()) else { continue };
            let kind = if path.is_dir() { FOLDERS.into() } else { kind(&name) };
            all.entry(parent).or_default().written.push((name, kind));
            for folder in parent.ancestors() {
                all.entry(folder).or_default();
            }
        }
        all
    }
}

impl Dealings {
    /// The entries that count of a folder that the job listed, if any do.
    fn counted(&self, is_import_folder: bool) -> Option<Counted> {
        if is_import_folder {
            let is_data = |kind: &&String| {
                !NOT_DATA.contains(&kind.as_str()) && self.written.iter().all(|it| it.1 != **kind)
            };
            let kinds: BTreeSet<_> = self.read_kinds.iter().filter(is_data).cloned().collect();
            return (!kinds.is_empty()).then_some(Counted::Only(kinds));
        }
        // Other jobs add logs and runs beside this one's. So a whole kind of entry is left out,
        // unless the job also read one of that kind.
        let left_out = |(name, kind): &(String, String)| {
            if self.read_kinds.contains(kind) { name.clone() } else { kind.clone() }
        };
        Some(Counted::AllBut(self.written.iter().map(left_out).collect()))
    }
}
