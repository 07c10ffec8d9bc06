//! The files that were read.

use super::Rules;
use crate::seen::{
    asking::Stamp,
    observations::{Observation, Reading},
    record::{Answer, Question},
    spelling::Place,
    zones::Zone,
};
use rayon::prelude::*;
use std::{
    fs::{self, Metadata},
    path::Path,
};

/// The most bytes that are hashed for one job, the smallest files first. A job may read a little
/// of a terabyte; such files count by their size and times.
const MOST_HASHED: u64 = 8 << 30;

impl Rules<'_> {
    pub(super) fn contents(&mut self, idle: &[&Path]) {
        let mut files: Vec<_> =
            self.read_files().filter(|(path, _)| !idle.contains(path)).collect();
        files.sort_unstable_by_key(|(path, it)| {
            (it.reading.as_ref().map(|it| it.stamp.size), path.as_os_str())
        });
        self.hash_ahead(&files);
        let mut bytes = 0u64;
        for (path, it) in files {
            let reading = it.reading.as_ref().expect("only read files were taken");
            bytes = bytes.saturating_add(reading.stamp.size);
            let place = self.asker.spelling.place(path);
            let (question, answer) = match it.zone {
                Zone::Cache if bytes > MOST_HASHED => continue,
                _ if bytes > MOST_HASHED => (Question::Stamp(place), reading.stamp.answer()),
                Zone::Cache => (Question::CachedContent(place), self.content(path, reading)),
                // Another program's scratch file may go at any time.
                Zone::Temporary if !path.exists() => {
                    (Question::CachedContent(place), self.content(path, reading))
                }
                _ => (Question::Content(place), self.content(path, reading)),
            };
            // A file that the job could write to and that has changed, or is an empty lock, is its
            // own. A cache is written by all the jobs that share it.
            let is_changed = || {
                answer == Answer::Unsettled
                    || stamp_at(path) != Some(reading.stamp) && bytes > MOST_HASHED
            };
            let is_own = reading.writable && (reading.stamp.size == 0 || is_changed());
            if !(is_own || it.zone == Zone::Cache && is_changed()) {
                self.add(question, answer);
            }
        }
        for (path, it) in self.own.clone() {
            self.own_content(path, it);
        }
    }

    /// Fills the memo on all cores, as a first `import torch` leaves a gigabyte to hash.
    fn hash_ahead(&self, files: &[(&Path, &Observation)]) {
        let mut bytes = 0u64;
        let readings = files.iter().filter_map(|(path, it)| Some((*path, it.reading.as_ref()?)));
        let within_limit = readings.take_while(|(_, reading)| {
            bytes = bytes.saturating_add(reading.stamp.size);
            bytes <= MOST_HASHED
        });
        let left: Vec<_> = within_limit.filter(|(_, reading)| reading.hash.is_none()).collect();
        let sources = &self.observations.job.sources;
        if left.len() > 1 {
            left.into_par_iter().for_each(|(path, _)| {
                if let Some(stat) = fs::metadata(path).ok().filter(Metadata::is_file) {
                    sources.hash(path, &stat).ok();
                }
            });
        }
    }

    /// What was in the file when the job read it.
    fn content(&self, path: &Path, reading: &Reading) -> Answer {
        // Python reads a source file whole, as it opens it. Any other file may be read later.
        let is_read_at_once = path.extension().is_some_and(|it| it == "py");
        match reading.hash {
            _ if reading.unsettled => Answer::Unsettled,
            Some(hash) if is_read_at_once || stamp_at(path) == Some(reading.stamp) => {
                Answer::Hash(hash)
            }
            Some(hash) if self.content_now(path) == Answer::Hash(hash) => Answer::Hash(hash),
            Some(_) => Answer::Unsettled,
            None => {
                let answer = self.content_now(path);
                let is_same = |now: Stamp| self.observations.is_same_file(now, reading.stamp);
                if stamp_at(path).is_some_and(is_same) { answer } else { Answer::Unsettled }
            }
        }
    }

    fn content_now(&self, path: &Path) -> Answer {
        self.asker.answer(&Question::Content(self.asker.spelling.place(path)))
    }

    /// `by_content` is the question to ask, unless the file is too large to hash.
    pub(super) fn add_as_it_is_now(&mut self, path: &Path, by_content: fn(Place) -> Question) {
        let is_huge = stamp_at(path).is_some_and(|it| it.size > MOST_HASHED);
        let place = self.asker.spelling.place(path);
        let question = if is_huge { Question::Stamp(place) } else { by_content(place) };
        let answer = self.asker.answer(&question);
        self.add(question, answer);
    }

    /// What a job wrote is not among its inputs, unless it read the file and left it as it was, or
    /// installed a package and then imported it.
    fn own_content(&mut self, path: &Path, it: &Observation) {
        let first = it.reading.as_ref().and_then(|reading| reading.hash).map(Answer::Hash);
        let was_read = it.reading.is_some() || it.read_after_writing;
        // `touch` opens a file for writing, and writes nothing.
        if let Some(size) = it.size_before_writing.filter(|_| was_read && first.is_none())
            && it.zone == Zone::Ordinary
            && stamp_at(path).is_some_and(|now| now.size == size)
        {
            // An empty file that is gone would only be made again.
            let question = if size == 0 { Question::CachedContent } else { Question::Content };
            return self.add_as_it_is_now(path, question);
        }
        let answer = match it.zone {
            Zone::Installed if was_read => {
                Some(self.content_now(path)).filter(|it| *it != Answer::Absent)
            }
            Zone::Ordinary if !self.is_in_made_folder(path) => {
                first.filter(|it| *it == self.content_now(path))
            }
            _ => None,
        };
        if let Some(answer) = answer {
            self.add(Question::Content(self.asker.spelling.place(path)), answer);
        }
    }

    fn is_in_made_folder(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| self.observation(folder).is_some_and(|it| it.made))
    }
}

pub(super) fn stamp_at(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|stat| Stamp::of(&stat))
}
