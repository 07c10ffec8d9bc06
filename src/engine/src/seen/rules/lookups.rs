//! Programs and libraries that were searched for, and the variables that led to them.
//!
//! After a switch of environment every file that the job read is unchanged. What differs is the
//! file that the same search finds.

use super::Rules;
use crate::seen::{
    asking::Found,
    observations::Observation,
    record::Question,
    spelling::is_within,
    variables::LOCATORS,
    zones::{self, Zone},
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

impl Rules<'_> {
    /// Gives the programs that `PATH` found. A search always starts in its first folder, which
    /// tells it from a path that the job had by other means.
    pub(super) fn programs(&mut self) -> Vec<PathBuf> {
        let (observations, mut programs) = (self.observations, Vec::new());
        let folders = observations.variables.folders("PATH");
        let first = folders.iter().find(|it| !observations.is_covered(it));
        let is_search = |(path, it): &(&Path, &Observation)| {
            it.found.is_some()
                && path.parent().map(Path::as_os_str) == first.map(|it| it.as_os_str())
        };
        let searches = self.others.iter().chain(&self.own).copied().filter(is_search);
        let names: Vec<_> = searches.filter_map(|(path, _)| path.file_name()).collect();
        let found = |path: &Path| {
            let seen = observations.paths.get(path.as_os_str()).filter(|it| !it.written);
            seen.and_then(|it| it.found).unwrap_or_else(|| Found::at(path))
        };
        for name in names {
            let question = Question::Program(observations.spelling.name(name));
            self.add(question, self.asker.program(name.as_ref(), found));
            programs.extend(self.asker.find_program(name.as_ref(), found));
            let tried = folders.iter().map(|folder| folder.join(name));
            let tried = tried.filter_map(|path| observations.paths.get_key_value(path.as_os_str()));
            self.explained.extend(tried.map(|(path, _)| path.as_os_str()));
        }
        programs
    }

    pub(super) fn libraries(&mut self) {
        let libraries = self.read_files().filter(|(path, _)| zones::is_library(path));
        let names: BTreeSet<_> = libraries.filter_map(|(path, _)| path.file_name()).collect();
        for name in names {
            self.ask(Question::Library(self.asker.spelling.name(name)));
        }
    }

    pub(super) fn variables(&mut self, programs: &[PathBuf], has_python: bool) {
        let is_plain = |(path, it): &(&Path, &Observation)| {
            it.zone == Zone::Ordinary && !zones::is_library(path)
        };
        let plain: Vec<_> = self.read_files().filter(is_plain).map(|(path, _)| path).collect();
        let run = self.others.iter().filter(|(_, it)| it.ran);
        let mut run: Vec<_> = run.filter_map(|(path, _)| path.file_name()?.to_str()).collect();
        run.extend(has_python.then_some("python"));

        let (root, variables) = (&self.observations.spelling.root, &self.observations.variables);
        for (name, obeying) in LOCATORS {
            // Where `PATH` led into the folder, or the project lies in it, the variable did not.
            let has_led = |folder: &PathBuf| {
                let is_below = |path: &&Path| {
                    is_within(path, folder) && !(is_within(path, root) && is_within(root, folder))
                };
                plain.iter().any(is_below) && !programs.iter().any(|it| is_within(it, folder))
            };
            if obeying.iter().any(|it| run.contains(it))
                || variables.folders(name).iter().any(has_led)
            {
                let question = Question::Variable((*name).into());
                self.add(question.clone(), self.asker.answer(&question));
            }
        }
    }
}
