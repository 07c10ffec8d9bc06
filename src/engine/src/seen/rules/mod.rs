//! Which of a job's observations its result depends on.
//!
//! Each rule errs in neither direction if it can help it: a missing fact serves a stale result,
//! and a needless one reruns a job for nothing.

mod databases;
mod files;
mod folders;
mod imports;
mod listings;
mod lookups;
mod pinned;

use super::{
    asking::{Asker, has_changed_since},
    observations::{Observation, Observations, Paths},
    record::{Answer, Question, Record},
    spelling::is_within,
    unwatched,
    zones::{self, Zone},
};
use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

struct Rules<'a> {
    observations: &'a Observations,
    asker: Asker<'a>,
    /// Every observed path, but for those that the job itself has written or made.
    others: Vec<(&'a Path, &'a Observation)>,
    own: Vec<(&'a Path, &'a Observation)>,
    /// Paths whose presence another fact already stands for.
    explained: HashSet<&'a OsStr>,
    record: Record,
}

pub fn record(observations: &mut Observations) -> Record {
    take_trackers_for_caches(&mut observations.paths);
    let observations = &*observations;
    let Observations { job, variables, spelling, paths, .. } = observations;
    let all = || paths.iter().map(|(path, it)| (Path::new(path), it));
    let made: HashSet<&Path> = all().filter(|(_, it)| it.made).map(|(path, _)| path).collect();
    let is_made = |path: &Path| !made.is_empty() && path.ancestors().any(|it| made.contains(it));
    let (own, others) = all().partition(|(path, it)| it.written || is_made(path));
    let mut rules = Rules {
        observations,
        asker: Asker::new(spelling.clone(), variables, &job.sources),
        others,
        own,
        explained: HashSet::new(),
        record: Record {
            root: spelling.absolute_root(),
            concealed: spelling.secret_names(),
            is_isolated: job.pinned.is_some(),
            ..Record::default()
        },
    };
    let imports = rules.imports();
    let programs = rules.programs();
    rules.libraries();
    rules.pass_over_pinned_files();
    rules.variables(&programs, imports.has_python);
    let companions = rules.databases();
    let idle = imports.idle_path_files.into_iter().chain(companions.iter().map(PathBuf::as_path));
    rules.contents(&Vec::from_iter(idle));
    rules.folders(&imports.folders);
    rules.drop_pinned_facts();

    let Rules { mut record, asker, .. } = rules;
    record.sort();
    if let Some(reason) = &observations.missed {
        record.extend(unwatched::of_job(reason, &asker, job));
    }
    if let Some(inherited) = &observations.inherited {
        record.extend(inherited.clone());
    }
    record
}

/// A tracker that a job logs to also lists and reads the other runs, which come and go.
fn take_trackers_for_caches(paths: &mut Paths) {
    let written = paths.iter().filter(|(_, it)| it.written && it.zone == Zone::Ordinary);
    let trackers: HashSet<PathBuf> =
        written.filter_map(|(path, _)| zones::tracker(path.as_ref())).map(PathBuf::from).collect();
    for (path, it) in paths.iter_mut().filter(|(_, it)| it.zone == Zone::Ordinary) {
        if trackers.iter().any(|tracker| is_within(path.as_ref(), tracker)) {
            (it.zone, it.names) = (Zone::Cache, None);
        }
    }
}

impl<'a> Rules<'a> {
    fn observation(&self, path: &Path) -> Option<&'a Observation> {
        self.observations.paths.get(path.as_os_str())
    }

    /// The files that the job read, and did not write.
    fn read_files(&self) -> impl Iterator<Item = (&'a Path, &'a Observation)> + use<'a, '_> {
        self.others.iter().copied().filter(|(_, it)| it.reading.is_some())
    }

    fn add(&mut self, question: Question, answer: Answer) {
        self.record.facts.push((question, answer));
    }

    /// Adds a look-up with the answer that it has now. If that is a file which appeared while the
    /// job ran, and which the job never touched, then the job got another answer.
    fn ask(&mut self, question: Question) {
        let is_new = |path: &Path| {
            self.observation(path).is_none()
                && path.is_file()
                && has_changed_since(path, self.observations.started)
                && !self.own.iter().any(|(own, it)| it.made && path.starts_with(own))
        };
        let answer = match self.asker.answer(&question) {
            Answer::Places(places)
                if places.iter().filter_map(|it| self.asker.path(it)).any(|it| is_new(&it)) =>
            {
                Answer::Unsettled
            }
            answer => answer,
        };
        self.add(question, answer);
    }
}
