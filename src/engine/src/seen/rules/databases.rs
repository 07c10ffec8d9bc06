//! SQLite databases that keep their newest rows in a write-ahead log, `NAME-wal`.
//!
//! Even a job that only reads makes and removes that log, so it looks like the job's own file.

use super::{Rules, files::stamp_at};
use crate::seen::{
    asking::{Found, Stamp},
    record::Question,
    zones::Zone,
};
use std::path::{Path, PathBuf};

impl Rules<'_> {
    /// Gives the files beside the databases, which need no facts of their own.
    pub(super) fn databases(&mut self) -> Vec<PathBuf> {
        let mut companions = Vec::new();
        for (log, of_log) in &self.observations.paths {
            let Some(name) = log.to_str().and_then(|it| it.strip_suffix("-wal")) else { continue };
            let (log, database) = (Path::new(log), Path::new(name));
            let seen = self.observation(database).filter(|it| it.zone != Zone::Cache);
            let Some(reading) = seen.and_then(|it| it.reading.as_ref()) else { continue };
            if of_log.reading.is_none() && of_log.found != Some(Found::Nothing) {
                continue;
            }
            companions.extend([log.into(), format!("{name}-shm").into()]);
            let place = self.observations.spelling.place(database);
            let before = of_log.reading.as_ref().map(|it| it.stamp).filter(|it| it.size > 0);
            let after = stamp_at(log).filter(|it| it.size > 0);
            let is_unchanged = stamp_at(database) == Some(reading.stamp);
            // The last program to close a database moves the rows of the log into it.
            let has_taken_over_rows = before.is_some() && after.is_none();
            if has_taken_over_rows && !is_unchanged {
                self.add_as_it_is_now(database, Question::Content);
            }
            // SQLite gives the log its database's owner, which moves only its ctime.
            let content = |stamp: Option<_>| stamp.map(|it: Stamp| (it.size, it.modified));
            if has_taken_over_rows || is_unchanged && content(before) == content(after) {
                let question = Question::WriteAheadLog(place);
                let answer = self.asker.answer(&question);
                self.add(question, answer);
            }
        }
        companions
    }
}
