//! The facts that a result rests on.

use super::{listing::Counted, python, spelling::Place};
use crate::Digest;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Which file `PATH` finds for this name.
    Program(String),
    /// The value of a variable that finds programs.
    Variable(String),
    /// The hash of a cluster's `setup`, which may change what a node finds.
    Setup,
    /// Which file `PYTHONPATH` finds for this top-level module.
    Module(String),
    /// Which folders on `PYTHONPATH` make up this package, which has no `__init__.py`.
    Namespace(String),
    /// The archives on `PYTHONPATH`.
    Archives,
    /// Whether this other folder on Python's import path has such a module.
    ModuleIn(Place, String),
    /// Which file `LD_LIBRARY_PATH` finds for this name.
    Library(String),
    /// The names and versions of the active Python's installed packages.
    Packages,
    /// Where a symbolic link leads in the end.
    Link(Place),
    /// The hash of a file.
    Content(Place),
    /// The same for a file in a tool's cache, which may be emptied at no cost.
    CachedContent(Place),
    /// The size and times of a file that was too large to hash.
    Stamp(Place),
    /// The hash of the names in a folder.
    Listing(Place, Counted),
    /// The same for a folder in a tool's cache, or one that the job made. It may be emptied.
    CachedListing(Place, Counted),
    /// The hash of this SQLite database's write-ahead log, unless that is empty.
    WriteAheadLog(Place),
    /// Whether there is a file or a folder.
    Presence(Place),
}

impl Question {
    /// The path that it is about. A look-up has none.
    pub(super) fn place(&self) -> Option<&Place> {
        match self {
            Self::ModuleIn(place, _)
            | Self::Link(place)
            | Self::Content(place)
            | Self::CachedContent(place)
            | Self::Stamp(place)
            | Self::Listing(place, _)
            | Self::CachedListing(place, _)
            | Self::WriteAheadLog(place)
            | Self::Presence(place) => Some(place),
            _ => None,
        }
    }

    /// Whether most jobs of a stage will ask it too, as they run the same programs.
    fn is_about_code(&self) -> bool {
        match self {
            Self::Content(place) | Self::Presence(place) => python::is_code(place.as_str()),
            Self::CachedContent(_)
            | Self::Stamp(_)
            | Self::Listing(..)
            | Self::CachedListing(..)
            | Self::WriteAheadLog(_) => false,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// There is no such thing, or it cannot be read.
    Absent,
    File,
    Folder,
    /// A folder has no entry that counts.
    Empty,
    /// Bash or one of the coreutils, wherever the system keeps it.
    System,
    Hash(Digest),
    Places(Vec<Place>),
    /// Such as `numpy-2.3.5`.
    Packages(Vec<String>),
    /// It changed while the job ran, so we do not know what the job got. It equals no later answer.
    Unsettled,
}

pub type Fact = (Question, Answer);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Where the project was. Paths in it are spelt from there, so that it can move.
    pub(super) root: Place,
    /// The variables whose values were kept out of the paths.
    pub(super) concealed: Vec<String>,
    /// For the label of each such value that is in an existing path, what finds it there again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) fingerprints: BTreeMap<String, Vec<String>>,
    /// Why the job was not watched, or not all of it.
    pub unwatched: Option<String>,
    /// Whether the job ran in its stage's environment, and so without the caller's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_isolated: bool,
    /// Sorted.
    pub(super) facts: Vec<Fact>,
    /// What was installed in each `site-packages` that the job imported from. The result does not
    /// depend on this; it lets a reason name a package and its version.
    pub(super) packages: BTreeMap<Place, Vec<String>>,
}

impl Record {
    /// Adds another record's facts. Both must be of the same project.
    pub fn extend(&mut self, other: Self) {
        self.unwatched = self.unwatched.take().or(other.unwatched);
        self.is_isolated |= other.is_isolated;
        self.packages.extend(other.packages);
        self.fingerprints.extend(other.fingerprints);
        self.concealed.extend(other.concealed);
        self.concealed.sort_unstable();
        self.concealed.dedup();
        self.facts.extend(other.facts);
        self.sort();
    }

    pub(super) fn sort(&mut self) {
        self.facts.sort_unstable();
        self.facts.dedup();
    }

    /// The facts about code, and those about data if there are any. Jobs that import the same
    /// thousands of files share the first part, which is then stored and checked once.
    pub fn into_parts(mut self) -> Vec<Self> {
        let (code, data): (Vec<_>, Vec<_>) =
            self.facts.drain(..).partition(|(question, _)| question.is_about_code());
        let (root, concealed) = (self.root.clone(), self.concealed.clone());
        let fingerprints = self.fingerprints.clone();
        let is_isolated = self.is_isolated;
        let data =
            Self { root, concealed, fingerprints, is_isolated, facts: data, ..Self::default() };
        let code = Self { facts: code, ..self };
        if data.facts.is_empty() { vec![code] } else { vec![code, data] }
    }
}
