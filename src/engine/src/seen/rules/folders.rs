//! Links that were followed, and paths that were only looked for.

use super::{Rules, listings::Dealings};
use crate::seen::{
    asking::Found,
    listing::FOLDERS,
    record::{Answer, Question},
    spelling::is_within,
    zones::Zone,
};
use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

impl Rules<'_> {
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
        let has_listed = self.observations.paths.values().any(|it| it.names.is_some());
        if !has_listed && left.iter().all(|(_, it)| it.reading.is_some()) {
            return;
        }
        let dealings = self.dealings(import_folders);
        if has_listed {
            self.listings(&dealings, import_folders);
        }
        for (path, it) in left {
            if let Some(found) = it.found.filter(|_| it.reading.is_none() && it.names.is_none())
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
            siblings.is_some_and(|it| it.has_written(FOLDERS))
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
}
