//! The gathered jobs, sorted out by what they hold.

mod axes;
mod entry;
pub mod files;
mod labels;
pub mod mixtures;
mod signals;
pub mod steadiness;

pub use axes::{Axes, natural};
pub use entry::{Entry, Fault};
pub use labels::{Labels, agree, join, most_specific, numeric, only};

use crate::{
    number,
    text::list,
    told::{Meanings, Report, Role},
};
use anyhow::Result;
use files::{MOST_FILES, Sorter};
use indexmap::IndexSet;
use pipe_api::{Job, Member};
use rayon::prelude::*;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Mutex,
};

/// The jobs that are read between two looks at whether the run is stopping.
const CHUNK: usize = 256;

pub struct Study<'a> {
    pub report: &'a Report,
    pub meanings: &'a Meanings,
    pub axes: Axes,
    /// By input, then in the order of their labels.
    pub entries: Vec<Entry<'a>>,
    left_out: Mutex<IndexSet<String>>,
}

impl<'a> Study<'a> {
    pub fn read(
        job: &Job,
        inputs: &[(&'a str, &'a [Member])],
        report: &'a Report,
        meanings: &'a Meanings,
    ) -> Result<Self> {
        let members: Vec<&Member> = inputs.iter().flat_map(|(_, members)| *members).collect();
        let (axes, sorter) = (Axes::of(&members, report, meanings)?, Sorter::new(report));
        let mut study =
            Self { report, meanings, axes, entries: Vec::new(), left_out: Mutex::default() };
        for &(input, members) in inputs {
            let mut entries = Vec::new();
            for chunk in members.chunks(CHUNK) {
                job.progress(0, 1)?;
                let read = |member| Entry::read(input, member, &study.axes, meanings, &sorter);
                job.parallel(|| entries.par_extend(chunk.par_iter().map(read)));
            }
            entries.sort_by_cached_key(|entry| study.axes.order(&entry.member.axes));
            expect_siblings_files(&mut entries);
            for sweep in &study.axes.sweeps {
                forget_where_shared(&mut entries, sweep);
            }
            study.note_unread(input, &entries);
            study.entries.extend(entries);
        }
        signals::mark_generated(&mut study.entries, &study.axes, meanings);
        signals::mark_hybrids(&mut study.entries);
        Ok(study)
    }

    fn note_unread(&self, input: &str, entries: &[Entry]) {
        let others = BTreeSet::from_iter(entries.iter().flat_map(|it| &it.other_values));
        if !others.is_empty() {
            self.leave_out(format!(
                "Of the metrics of `{input}`, these are no numbers: {}.",
                list(others)
            ));
        }
        if entries.iter().any(|it| it.files.is_cut_short) {
            let most = number::count(MOST_FILES);
            self.leave_out(format!(
                "Only the first {most} files of each job of `{input}` were looked at."
            ));
        }
        let is_unused =
            |it: &Entry| it.folder.is_ok() && it.files.read.is_empty() && it.files.shown.is_empty();
        if !entries.is_empty() && entries.iter().all(is_unused) {
            self.leave_out(format!(
                "`{input}` has no file that is read or shown; see the settings `files` and `show`."
            ));
        }
    }

    pub fn holding(&self, role: Role) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.entries.iter().filter(move |entry| entry.holds(role))
    }

    /// Notes a sentence on what the page does not show, for the page and the terminal.
    pub fn leave_out(&self, sentence: String) {
        self.left_out.lock().expect("nothing panics under this lock").insert(sentence);
    }

    /// Keeps the first `most` items. If there are more, it notes that, and gives the sentence.
    pub fn limit<T>(&self, items: &mut Vec<T>, most: usize, what: &str) -> Option<String> {
        let (shown, total) = (number::count(most), number::count(items.len()));
        let sentence =
            (items.len() > most).then(|| format!("Only {shown} of {total} {what} are shown."))?;
        items.truncate(most);
        self.leave_out(sentence.clone());
        Some(sentence)
    }

    pub fn left_out(&self) -> Vec<String> {
        self.left_out.lock().expect("nothing panics under this lock").iter().cloned().collect()
    }
}

/// A command that failed would have written what the input's other jobs wrote.
fn expect_siblings_files(entries: &mut [Entry]) {
    let finished = entries.iter().filter(|entry| entry.member.folder.is_ok());
    let roles =
        BTreeSet::from_iter(finished.flat_map(|it| it.files.read.iter().map(|file| file.0)));
    for entry in
        entries.iter_mut().filter(|it| it.member.folder.is_err() && it.files.read.is_empty())
    {
        entry.files.read = roles.iter().map(|&role| (role, String::new())).collect();
    }
}

/// Takes a sweep out of the groups whose jobs are the same for all its labels, such as a model's in
/// a sweep of a setting that only another has.
fn forget_where_shared(entries: &mut [Entry], sweep: &[String]) {
    type Jobs<'a> = BTreeSet<(&'a Labels, &'a str)>;
    let rest = |entry: &Entry| only(&entry.group, |axis| sweep.iter().all(|it| it != axis));
    let mut groups: HashMap<Labels, HashMap<&String, Jobs>> = HashMap::new();
    let mut labels = HashSet::new();
    for entry in entries.iter() {
        if let Some(label) = sweep.iter().find_map(|axis| entry.group.get(axis)) {
            labels.insert(label);
            let jobs = groups.entry(rest(entry)).or_default().entry(label).or_default();
            jobs.insert((&entry.repeat, &entry.work));
        }
    }
    groups.retain(|_, by_label| {
        let distinct: HashSet<&Jobs> = by_label.values().collect();
        labels.len() > 1 && by_label.len() == labels.len() && distinct.len() == 1
    });
    let shared: HashSet<Labels> = groups.into_keys().collect();
    for entry in entries.iter_mut().filter(|entry| shared.contains(&rest(entry))) {
        entry.group = rest(entry);
    }
}
