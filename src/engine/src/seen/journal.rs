//! What a job has used so far, kept with its checkpoint.
//!
//! An attempt that resumes does not read again what went into the checkpoint. So from a job's
//! first write to `$checkpoint`, each observation also goes to a file, where `kill -9` cannot lose
//! it. The next attempt resumes only if those observations still hold, and then inherits them.
//!
//! What a job did after it last saved is not in the checkpoint, and is cut from the journal. So a job
//! that fails for want of a file resumes once that file is there.
//!
//! The file lies beside the checkpoint while a job runs, where the job does not see it. In between
//! it lies inside, and so goes wherever the checkpoint goes.

use super::{
    asking::Stamp,
    check, explain,
    observations::{Job, Observation, Observations},
    record::Record,
    rules,
    spelling::Place,
    variables::{Spelt, Variables},
};
use crate::{disk, machine};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};
use walkdir::WalkDir;

const ENCLOSED: &str = ".pipe-seen";

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    host: String,
    started: f64,
    variables: Spelt,
    inherited: Option<Record>,
}

#[derive(Serialize, Deserialize)]
enum Line {
    /// It replaces any earlier one of the same place.
    Observed(Place, Observation),
    /// When the line before was written, by the clock that stamps the checkpoint's files too.
    At(SystemTime),
    /// The job opened or renamed a file in its checkpoint.
    Saved,
}

/// An error in writing it is passed over: the job's own write is then about to fail too.
pub struct Journal {
    file: PathBuf,
    has_news: bool,
}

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
        for (path, it) in paths {
            text += &line(&Line::Observed(spelling.place(path.as_ref()), it.clone()));
        }
        let file = beside(&job.checkpoint);
        replace(&file, &text);
        Self { file, has_news: false }
    }

    pub(super) fn append(&mut self, place: Place, observation: &Observation) {
        self.has_news = true;
        let append = |mut file: File| {
            file.write_all(line(&Line::Observed(place, observation.clone())).as_bytes())?;
            file.write_all(line(&Line::At(file.metadata()?.modified()?)).as_bytes())
        };
        self.open().and_then(append).ok();
    }

    pub(super) fn note_saving(&mut self) {
        if std::mem::take(&mut self.has_news) {
            self.open().and_then(|mut file| file.write_all(line(&Line::Saved).as_bytes())).ok();
        }
    }

    fn open(&self) -> io::Result<File> {
        File::options().append(true).open(&self.file)
    }
}

/// Leaves in the journal beside a checkpoint only what came before the job's last write to it,
/// which may have gone through a file that it had opened long before.
fn cut(checkpoint: &Path) -> Option<()> {
    let file = beside(checkpoint);
    let text = fs::read_to_string(&file).ok()?;
    let (header, rest) = text.split_once('\n')?;
    let files =
        WalkDir::new(checkpoint).into_iter().flatten().filter(|it| it.file_type().is_file());
    let last_write = files.filter_map(|it| it.metadata().ok()?.modified().ok()).max();
    let (mut kept, mut is_later, mut has_saved) = (Vec::new(), false, false);
    for entry in rest.lines().rev().filter_map(|it| serde_json::from_str(it).ok()) {
        match &entry {
            Line::Saved => has_saved = true,
            Line::At(time) => is_later = Some(*time) > last_write,
            // It still matters that a file which the job read before is its own.
            Line::Observed(_, it) => {
                if !std::mem::take(&mut is_later) || has_saved || it.written {
                    kept.push(line(&entry));
                }
            }
        }
    }
    kept.push(format!("{header}\n"));
    replace(&file, &String::from_iter(kept.into_iter().rev()))
}

fn replace(file: &Path, text: &str) -> Option<()> {
    disk::replace(file, &file.with_extension("seen-draft"), text.as_bytes()).ok()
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
        cut(checkpoint);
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
        // A job that a cluster starts again finds it still lying there.
        cut(&job.checkpoint);
        fs::rename(job.checkpoint.join(ENCLOSED), &file).ok();
        let text = fs::read_to_string(file).ok()?;
        let mut lines = text.lines();
        let header: Header = serde_json::from_str(lines.next()?).ok()?;
        let root = &job.sources.root;
        let variables = Arc::new(Variables::read(&header.variables, root));
        let mut earlier = Observations::with_variables(job.clone(), variables);
        (earlier.started, earlier.inherited) = (header.started, header.inherited);
        earlier.is_of_another_host = header.host != machine::host();
        earlier.paths.extend(lines.filter_map(|line| match serde_json::from_str(line).ok()? {
            Line::Observed(place, it) => Some((place.path(root)?.into(), it)),
            _ => None,
        }));

        let record = rules::record(&mut earlier);
        // Nothing says whether a file was edited before that attempt had ended, or after.
        let changes = check::reasons(&record, &job.sources, None).into_iter();
        let changes = changes.map(|it| it.replace(explain::UNSETTLED, "changed")).collect();
        Some(Self { changes, record })
    }
}

impl Observations {
    /// Each node of a cluster may have its own copy of a file, installed at another time.
    pub(super) fn is_same_file(&self, a: Stamp, b: Stamp) -> bool {
        a == b || self.is_of_another_host && (a.size, a.modified) == (b.size, b.modified)
    }
}
