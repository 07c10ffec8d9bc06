//! A gathered input, and the names and the index of the folder that a command sees it as.

use crate::{disk, store::Entry};
use anyhow::Result;
use indexmap::IndexSet;
use pipe_api::Member;
use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

pub struct Gathered {
    pub members: Vec<Member>,
    /// Of the members that have a folder, in their order.
    pub entries: Vec<Arc<Entry>>,
    /// Whether `index.csv` has an `error` column.
    pub errors: bool,
    /// No other gathered input in this process has the same.
    pub(super) number: u64,
    names: OnceLock<Vec<String>>,
}

impl Gathered {
    pub fn new(members: Vec<Member>, entries: Vec<Arc<Entry>>, errors: bool) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        Self { members, entries, errors, number, names: OnceLock::new() }
    }

    /// Each result in it, with its folder.
    pub fn results(&self) -> impl Iterator<Item = (&Entry, &Path)> {
        let folders = self.members.iter().flat_map(|member| member.folder.as_deref());
        self.entries.iter().map(|entry| &**entry).zip(folders)
    }

    /// The name of the folder that a command finds each of the [`Self::results`] in.
    pub(super) fn names(&self) -> &[String] {
        self.names.get_or_init(|| {
            let mut taken = HashSet::new();
            let name = |member: &Member| {
                let name =
                    disk::folder_name(member.axes.iter().map(|(axis, label)| (&**axis, &**label)));
                disk::distinct(if name.is_empty() { "job".into() } else { name }, &mut taken)
            };
            self.members.iter().filter(|member| member.folder.is_ok()).map(name).collect()
        })
    }

    /// Writes `index.csv` into `folder`: the axes, what a search drew, and each job's folder.
    pub(super) fn write_index(&self, folder: &Path) -> Result<()> {
        let mut index = csv::Writer::from_path(folder.join("index.csv"))?;
        let axes: BTreeSet<&str> =
            self.members.iter().flat_map(|it| it.axes.keys()).map(String::as_str).collect();
        let drawn = self.members.iter().flat_map(|it| &it.drawn).map(|it| &*it.0);
        let axes = IndexSet::<&str>::from_iter(axes.into_iter().chain(drawn));
        let own: &[&str] = if self.errors { &["path", "error"] } else { &["path"] };
        let column =
            |axis: &&str| format!("{}{axis}", if own.contains(axis) { "axis." } else { "" });
        index.write_record(axes.iter().map(column).chain(own.iter().map(|it| it.to_string())))?;

        let mut names = self.names().iter().map(String::as_str);
        for member in &self.members {
            let (name, error) = match &member.folder {
                Ok(_) => (names.next().expect("a member with a folder has a name"), ""),
                Err(error) => ("", error.as_str()),
            };
            let drawn = |name: &str| member.drawn.iter().find(|it| it.0 == name).map(|it| &it.1);
            let labels = axes.iter().map(|axis| member.axes.get(*axis).or_else(|| drawn(axis)));
            let labels = labels.map(|label| label.map_or("", String::as_str));
            index.write_record(labels.chain([name]).chain(self.errors.then_some(error)))?;
        }
        Ok(index.flush()?)
    }
}
