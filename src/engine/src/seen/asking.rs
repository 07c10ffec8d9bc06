//! Answers a [`Question`] from the machine as it is now.

use super::{
    listing, python,
    record::{Answer, Question},
    spelling::{Place, Spelling},
    unwatched,
    variables::Variables,
    zones,
};
use crate::{Digest, digest::Hasher, sources::Sources};
use serde::{Deserialize, Serialize};
use std::{
    cell::RefCell,
    collections::HashMap,
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// What is at a path, once links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    Folder,
    File,
    Executable,
    /// A device, a socket or a named pipe.
    Special,
}

impl Found {
    pub fn at(path: &Path) -> Self {
        Self::of(fs::metadata(path).ok().as_ref())
    }

    pub fn of(stat: Option<&Metadata>) -> Self {
        match stat {
            None => Self::Nothing,
            Some(stat) if stat.is_dir() => Self::Folder,
            Some(stat) if !stat.is_file() => Self::Special,
            Some(stat) if stat.mode() & 0o111 != 0 => Self::Executable,
            Some(_) => Self::File,
        }
    }

    pub fn answer(self) -> Answer {
        match self {
            Self::Nothing => Answer::Absent,
            Self::Folder => Answer::Folder,
            Self::File | Self::Executable | Self::Special => Answer::File,
        }
    }
}

/// A file's size, and when it was last modified and changed. Unlike an inode's number, these are
/// the same on all the machines that share the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
}

impl Stamp {
    pub fn of(stat: &Metadata) -> Self {
        let modified = (stat.mtime(), stat.mtime_nsec());
        Self { size: stat.len(), modified, changed: (stat.ctime(), stat.ctime_nsec()) }
    }

    pub fn answer(self) -> Answer {
        let mut hasher = Hasher::default();
        let times = [self.modified.0, self.modified.1, self.changed.0, self.changed.1];
        times
            .iter()
            .fold(hasher.part(self.size.to_le_bytes()), |all, it| all.part(it.to_le_bytes()));
        Answer::Hash(hasher.finish())
    }
}

/// Whether what is at the path, or a link there, has changed since a time in seconds from 1970.
pub fn has_changed_since(path: &Path, time: f64) -> bool {
    let is_later = |stat: Metadata| stat.ctime() as f64 + stat.ctime_nsec() as f64 * 1e-9 >= time;
    fs::metadata(path).is_ok_and(is_later) || fs::symlink_metadata(path).is_ok_and(is_later)
}

pub struct Asker<'a> {
    pub spelling: Spelling,
    pub variables: &'a Variables,
    pub sources: &'a Sources,
    /// The hash of the site's `setup`, where jobs go to a cluster.
    pub setup: Option<Digest>,
    /// The entries of each import folder, by the module that they would be.
    modules: RefCell<HashMap<PathBuf, HashMap<String, Vec<PathBuf>>>>,
}

impl<'a> Asker<'a> {
    pub fn new(spelling: Spelling, variables: &'a Variables, sources: &'a Sources) -> Self {
        Self { spelling, variables, sources, setup: None, modules: RefCell::default() }
    }

    pub fn path(&self, place: &Place) -> Option<PathBuf> {
        self.spelling.path(place)
    }

    pub fn answer(&self, question: &Question) -> Answer {
        self.try_answer(question).unwrap_or(Answer::Absent)
    }

    fn try_answer(&self, question: &Question) -> Option<Answer> {
        let file = |place| {
            let path = self.path(place)?;
            fs::metadata(&path).ok().filter(Metadata::is_file).map(|stat| (path, stat))
        };
        let on_python_path = || self.variables.folders("PYTHONPATH").iter();
        match question {
            Question::Program(name) => {
                Some(self.program(&self.spelling.read_name(name)?, Found::at))
            }
            Question::Variable(name) => {
                self.variables.spell(name, &self.spelling).map(Answer::Places)
            }
            Question::Setup => self.setup.map(Answer::Hash),
            Question::Module(name) => {
                self.places(on_python_path().find_map(|folder| self.module_in(folder, name)))
            }
            Question::Namespace(name) => {
                self.places(on_python_path().map(|it| it.join(name)).filter(|it| it.is_dir()))
            }
            Question::Archives => self.places(on_python_path().filter(|it| it.is_file()).cloned()),
            Question::ModuleIn(folder, name) => {
                self.places(self.module_in(&self.path(folder)?, name))
            }
            Question::Library(name) => {
                let (name, folders) =
                    (self.spelling.read_name(name)?, self.variables.folders("LD_LIBRARY_PATH"));
                self.places(folders.iter().map(|folder| folder.join(&name)).find(|it| it.is_file()))
            }
            Question::Packages => {
                Some(Answer::Packages(unwatched::packages(self.variables, &self.spelling.root)))
            }
            Question::Link(place) => self.places(fs::canonicalize(self.path(place)?).ok()),
            Question::Content(place) | Question::CachedContent(place) => {
                let (path, stat) = file(place)?;
                self.sources.hash(&path, &stat).ok().map(Answer::Hash)
            }
            Question::Stamp(place) => Some(Stamp::of(&file(place)?.1).answer()),
            Question::Listing(place, counted) | Question::CachedListing(place, counted) => {
                let names = listing::names(&self.path(place)?, &self.spelling)?;
                Some(counted.answer(&names, &self.spelling))
            }
            Question::WriteAheadLog(place) => {
                let mut log = self.path(place)?;
                log.as_mut_os_string().push("-wal");
                let stat = fs::metadata(&log).ok().filter(|it| it.is_file() && it.len() > 0)?;
                self.sources.hash(&log, &stat).ok().map(Answer::Hash)
            }
            Question::Presence(place) => Some(Found::at(&self.path(place)?).answer()),
        }
    }

    fn places(&self, paths: impl IntoIterator<Item = PathBuf>) -> Option<Answer> {
        let places: Vec<_> = paths.into_iter().map(|path| self.spelling.place(&path)).collect();
        (!places.is_empty()).then_some(Answer::Places(places))
    }

    /// What bash finds on `PATH`: the first executable file, or else the first file.
    pub fn find_program(&self, name: &Path, found: impl Fn(&Path) -> Found) -> Option<PathBuf> {
        let mut first_file = None;
        for path in self.variables.folders("PATH").iter().map(|folder| folder.join(name)) {
            match found(&path) {
                Found::Executable => return Some(path),
                Found::File => drop(first_file.get_or_insert(path)),
                _ => {}
            }
        }
        first_file
    }

    /// The folder's links are resolved, as `/bin` and `/usr/bin` are often one. The program's own
    /// are not: the `python` of every venv leads to the same file.
    pub fn program(&self, name: &Path, found: impl Fn(&Path) -> Found) -> Answer {
        let Some(path) = self.find_program(name, found) else { return Answer::Absent };
        if zones::is_system_program(&path) {
            return Answer::System;
        }
        let folder = path.parent().and_then(|folder| fs::canonicalize(folder).ok());
        Answer::Places(vec![self.spelling.place(&folder.map_or(path, |folder| folder.join(name)))])
    }

    /// The file that importing `name` from `folder` would start with.
    pub fn module_in(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let list = || {
            let mut modules = HashMap::<_, Vec<_>>::new();
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(name) = entry.file_name().into_string() else { continue };
                if python::is_module(&name) || !name.contains('.') {
                    modules.entry(python::top_module(&name).into()).or_default().push(entry.path());
                }
            }
            modules
        };
        let mut modules = self.modules.borrow_mut();
        let entries = modules.entry(folder.into()).or_insert_with(list).get(name)?;
        // A package comes before an extension, and that before a source file.
        let file = |entry: &PathBuf| match entry.extension() {
            None => Some((0, entry.join("__init__.py"))).filter(|(_, it)| it.is_file()),
            Some(extension) => Some((if extension == "so" { 1 } else { 2 }, entry.clone())),
        };
        entries.iter().filter_map(file).min().map(|(_, file)| file)
    }
}
