//! What a job has used so far, kept with its checkpoint.
//!
//! An attempt that resumes does not read again what went into the checkpoint. So from a job's
//! first write to `$checkpoint`, each observation also goes to a file, where `kill -9` cannot lose
//! it. The next attempt resumes only if those observations still hold, and then inherits them.
//!
//! The file lies beside the checkpoint while a job runs, where the job does not see it. In between
//! it lies inside, and so goes wherever the checkpoint goes.

use super::{
    asking::Stamp,
    check,
    observations::{Job, Observation, Observations},
    record::Record,
    rules,
    spelling::{Place, Spelling},
    variables::{Spelt, Variables},
};
use crate::{disk, machine};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

const ENCLOSED: &str = ".pipe-seen";

/// The first line. Each later one has a place and its latest observation.
#[derive(Serialize, Deserialize)]
struct Header {
    host: String,
    started: f64,
    variables: Spelt,
    inherited: Option<Record>,
}

/// An error in writing it is passed over: the job's own write is then about to fail too.
pub struct Journal(PathBuf);

impl Journal {
    pub(super) fn start(observations: &Observations) -> Self {
        let Observations { job, spelling, variables, started, inherited, paths, .. } = observations;
        let header = Header {
            host: machine::host(),
            started: *started,
            variables: variables.spell_all(spelling),
            inherited: inherited.clone(),
        };
        let mut text = line(&header);
        text.extend(paths.iter().map(|(path, it)| line(&(spelling.place(path.as_ref()), it))));
        let file = beside(&job.checkpoint);
        disk::replace(&file, &file.with_extension("seen-draft"), text.as_bytes()).ok();
        Self(file)
    }

    pub(super) fn append(&self, spelling: &Spelling, path: &Path, observation: &Observation) {
        let line = line(&(spelling.place(path), observation));
        let file = File::options().append(true).open(&self.0);
        file.and_then(|mut file| file.write_all(line.as_bytes())).ok();
    }
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("an observation is JSON") + "\n"
}

fn beside(checkpoint: &Path) -> PathBuf {
    checkpoint.with_added_extension("seen")
}

/// Puts the journal into a checkpoint that is about to be moved. An empty checkpoint needs none.
pub fn enclose_journal(checkpoint: &Path) {
    if !disk::children(checkpoint).is_empty() {
        // Only a watched command has one.
        fs::rename(beside(checkpoint), checkpoint.join(ENCLOSED)).ok();
    }
}

/// Gives a copy of a checkpoint the journal that lies beside the original, if one does.
pub fn copy_journal(original: &Path, copy: &Path) -> io::Result<()> {
    match fs::copy(beside(original), copy.join(ENCLOSED)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// What the attempts that made a checkpoint have used.
pub struct Resumed {
    pub record: Record,
    /// What has changed of that since, in words.
    pub changes: Vec<String>,
}

impl Resumed {
    /// Takes the journal out of the job's checkpoint, if it has one, and reads it.
    pub fn take(job: &Job) -> Option<Self> {
        let file = beside(&job.checkpoint);
        fs::rename(job.checkpoint.join(ENCLOSED), &file).ok();
        let text = fs::read_to_string(file).ok()?;
        let mut lines = text.lines();
        let header: Header = serde_json::from_str(lines.next()?).ok()?;
        let root = &job.sources.root;
        let variables = Arc::new(Variables::read(&header.variables, root));
        let mut earlier = Observations::with_variables(job.clone(), variables);
        (earlier.started, earlier.inherited) = (header.started, header.inherited);
        earlier.is_of_another_host = header.host != machine::host();
        let entries =
            lines.filter_map(|line| serde_json::from_str::<(Place, Observation)>(line).ok());
        earlier
            .paths
            .extend(entries.filter_map(|(place, it)| Some((place.path(root)?.into(), it))));

        let mut record = rules::record(&earlier);
        record.root = earlier.spelling.absolute_root();
        Some(Self { changes: check::reasons(&record, &job.sources, None), record })
    }
}

impl Observations {
    /// Each node of a cluster may have its own copy of a file, installed at another time.
    pub(super) fn is_same_file(&self, a: Stamp, b: Stamp) -> bool {
        a == b || self.is_of_another_host && (a.size, a.modified) == (b.size, b.modified)
    }
}
