//! What Python imported, and from where.
//!
//! Python lists each folder on its import path. Those listings must not count, or any unrelated
//! install would rerun the job. It counts instead which folder has each module that was imported.

use super::Rules;
use crate::seen::{python, record::Question, spelling::is_within, zones::Zone};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

#[derive(Default)]
pub struct Imports<'a> {
    pub has_python: bool,
    /// The folders that Python may have listed in order to import from them.
    pub folders: HashSet<PathBuf>,
    /// The `.pth` files of editable installs that the job did not use.
    pub idle_path_files: Vec<&'a Path>,
}

impl<'a> Rules<'a> {
    pub(super) fn imports(&mut self) -> Imports<'a> {
        let all = || self.others.iter().chain(&self.own);
        let read = all().filter(|(_, it)| it.reading.is_some() || it.read_after_writing);
        let read: Vec<&'a str> = read.filter_map(|(path, _)| path.to_str()).collect();
        if !all().any(|(_, it)| it.zone == Zone::Installed) {
            return Imports::default();
        }
        let sites: Vec<&Path> = all().map(|it| it.0).filter(|it| python::is_site(it)).collect();
        let python_path = self.observations.variables.folders("PYTHONPATH");
        let mut imports = Imports { has_python: true, ..Imports::default() };

        // Python searches these after its standard library.
        let mut late: Vec<PathBuf> = sites.iter().map(PathBuf::from).collect();
        let is_path_file = |it: &&Path| it.parent().is_some_and(python::is_site);
        for file in read
            .iter()
            .filter(|it| it.ends_with(".pth"))
            .map(|it| Path::new(*it))
            .filter(is_path_file)
        {
            let (folders, has_code) = python::path_file(file);
            let is_used = |folder: &PathBuf| {
                let is_module =
                    |it: &&str| python::is_module(it) && !python::is_installed(it.as_ref());
                python::is_installed(folder)
                    || read.iter().any(|it| is_within(it.as_ref(), folder) && is_module(it))
            };
            if !has_code && !folders.iter().any(is_used) {
                imports.idle_path_files.push(file);
            }
            late.extend(folders);
        }

        // For each top-level module, whether it is of the standard library.
        let mut modules = BTreeMap::from([("sitecustomize", false), ("usercustomize", false)]);
        let (mut early, mut used_sites) = (BTreeSet::new(), BTreeSet::new());
        let mut namespaces = BTreeSet::new();
        for file in read.iter().filter(|file| python::is_module(file)) {
            if let Some((site, rest)) = python::split_site(file) {
                used_sites.insert(site);
                modules.insert(python::top_module(rest), false);
            } else if let Some(rest) = python::in_standard_library(file) {
                modules.entry(python::top_module(rest)).or_insert(true);
            } else {
                let file = Path::new(*file);
                let known = python_path.iter().chain(&late).filter(|it| is_within(file, it));
                let known = known.max_by_key(|it| it.as_os_str().len()).map(PathBuf::as_path);
                let is_package = |it: &Path| {
                    self.observation(&it.join("__init__.py")).is_some_and(|it| it.reading.is_some())
                };
                let outermost = file.ancestors().skip(1).find(|folder| !is_package(folder));
                let Some(folder) = known.or(outermost) else { continue };
                let rest =
                    file.strip_prefix(folder).ok().and_then(Path::to_str).unwrap_or_default();
                let name = python::top_module(rest);
                modules.insert(name, false);
                if known.is_none() {
                    early.insert(folder);
                } else if rest.contains('/') && !is_package(&folder.join(name)) {
                    namespaces.insert(name);
                }
                let searched = file.ancestors().skip(1).take_while(|it| is_within(it, folder));
                imports.folders.extend(searched.map(PathBuf::from));
            }
        }

        let spelling = &self.observations.spelling;
        self.ask(Question::Archives);
        namespaces.into_iter().for_each(|name| self.ask(Question::Namespace(name.into())));
        for (name, is_standard) in modules {
            self.ask(Question::Module(name.into()));
            let late = late.iter().map(PathBuf::as_path).filter(|_| !is_standard);
            for folder in early.iter().copied().chain(late) {
                self.ask(Question::ModuleIn(spelling.place(folder), name.into()));
            }
        }
        for site in used_sites.into_iter().map(Path::new) {
            self.record.packages.insert(spelling.place(site), python::packages(site));
        }
        imports.folders.extend(late.iter().chain(python_path).cloned());
        imports
    }
}
