//! Runs a command under a watcher, or notes what it depends on instead where there is none.

use super::{attempt::Trial, one_program, protect::Provisions};
use crate::{
    disk,
    environment::Pinned,
    seen::{self, Job, Observations, Record, Resumed},
    sources::Snapshot,
    watch::{Access, Observer, Unavailable, Watcher, normalize},
};
use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::{Mutex, MutexGuard, OnceLock},
};

/// The watchers of one process. Each running command has its own.
pub struct Watchers {
    /// The folders that hold the jobs' own files and their inputs.
    own_folders: Vec<PathBuf>,
    /// Where a checkpoint that can no longer be resumed is kept, and other work that would be lost.
    pub(super) shelf: PathBuf,
    idle: Mutex<Vec<Watcher<Observations>>>,
    unavailable: OnceLock<Unavailable>,
}

impl Watchers {
    pub fn new(own_folder: &Path, shelf: &Path) -> Self {
        Self {
            own_folders: both_spellings(own_folder).collect(),
            shelf: shelf.into(),
            idle: Mutex::default(),
            unavailable: OnceLock::new(),
        }
    }

    fn take(&self) -> Result<Watcher<Observations>, &Unavailable> {
        let idle = lock(&self.idle).pop();
        match (idle, self.unavailable.get()) {
            (Some(watcher), _) => Ok(watcher),
            (None, Some(unavailable)) => Err(unavailable),
            (None, None) => Watcher::start().map_err(|it| self.unavailable.get_or_init(|| it)),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

/// A path as it is given, and with its links resolved, as a process that enters it has it.
fn both_spellings(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let given = normalize(path);
    let real = fs::canonicalize(path).ok().filter(|real| *real != given);
    [given].into_iter().chain(real)
}

/// The watching of one attempt.
pub struct Watching<'a> {
    trial: &'a Trial<'a>,
    state: State,
}

enum State {
    /// The observations are with the watcher once the command has started.
    Watched(Watcher<Observations>, Option<Box<Observations>>),
    Unwatched(Record),
}

impl<'a> Watching<'a> {
    pub fn begin(trial: &'a Trial<'a>, provisions: &Provisions, inherited: Option<Record>) -> Self {
        let Trial { task, venue, .. } = *trial;
        let job = job(trial, provisions.files(), &provisions.files_in_place());
        if task.is_in_container() {
            return Self { trial, state: State::Unwatched(seen::contained(&job)) };
        }
        let watcher = match task.spec.watch {
            true => venue.watchers.take().map_err(ToString::to_string),
            false => Err("its stage has `watch: false`".into()),
        };
        let state = match watcher {
            Ok(watcher) => {
                State::Watched(watcher, Some(Box::new(Observations::new(job, inherited))))
            }
            Err(reason) => {
                let mut record = seen::unwatched_job(&reason, &job);
                record.extend(inherited.unwrap_or_default());
                State::Unwatched(record)
            }
        };
        Self { trial, state }
    }

    /// Notes that a path is looked for on the command's behalf, before it starts.
    pub fn note_probe(&mut self, path: &Path) {
        if let State::Watched(_, Some(observations)) = &mut self.state {
            observations.observe(Access::Probe, &normalize(path), &|| None);
        }
    }

    pub fn spawn(&mut self, mut command: Command) -> io::Result<Child> {
        match &mut self.state {
            State::Watched(watcher, observations) => {
                watcher.spawn(command, *observations.take().expect("a command starts once"))
            }
            State::Unwatched(_) => command.spawn(),
        }
    }

    /// Ends the watching once the command's processes are gone. Only a success gets a record.
    pub fn end(self, has_succeeded: bool) -> Option<Record> {
        let Trial { venue, attempt, mut log, .. } = *self.trial;
        let watcher = match self.state {
            State::Watched(watcher, _) => watcher,
            State::Unwatched(record) => return has_succeeded.then_some(record),
        };
        let observations = watcher.finish();
        lock(&venue.watchers.idle).push(watcher);
        if has_succeeded {
            let observations = observations?;
            if observations.is_self_contained(one_program::is_plain) {
                attempt.allow_reuse_of_folder();
            }
            return Some(observations.conclude(&attempt.out));
        }
        let program = observations.as_ref()?.setuid_program()?.display();
        let advice = "if it needs them, give the stage `watch: false`";
        writeln!(
            log,
            "pipe: {program} is setuid, but gains no privileges while it is watched; {advice}"
        )
        .ok();
        None
    }
}

/// `in_place` are those of the declared `files` that the command reads where they lie.
fn job(trial: &Trial, files: &[Snapshot], in_place: &[&Snapshot]) -> Job {
    let Trial { task, venue, attempt, .. } = *trial;
    let declared =
        in_place.iter().flat_map(|it| both_spellings(&venue.sources.root.join(&it.declared)));
    let pinned = task.environment.as_deref().map(Pinned::of);
    // It lies in the cache, but how Python uses it tells which of the project's files count.
    let environment = pinned.iter().map(|it| (it.folder.clone(), it.folder.clone()));
    Job {
        sources: venue.sources.clone(),
        covered: venue.watchers.own_folders.iter().cloned().chain(declared).collect(),
        unkeyed: files.iter().flat_map(|file| unkeyed(trial, file)).chain(environment).collect(),
        checkpoint: attempt.checkpoint.clone(),
        secrets: super::private_names(task),
        pinned,
    }
}

/// The folders in a declared path that a command can read, though its key may leave them out. Each
/// is given as the command reaches it, and then as it lies.
fn unkeyed(trial: &Trial, file: &Snapshot) -> Vec<(PathBuf, PathBuf)> {
    let Trial { venue, attempt, .. } = *trial;
    let top = venue.sources.root.join(&file.declared);
    let is_ours = |folder: &Path| {
        let own = &venue.watchers.own_folders;
        both_spellings(folder).any(|folder| own.iter().any(|it| it.starts_with(&folder)))
    };
    let mut pairs = Vec::new();
    for folder in file.tagged.iter().chain([&venue.sources.reports]) {
        let Ok(rest) = folder.strip_prefix(&top) else { continue };
        if rest.as_os_str().is_empty() || is_ours(folder) {
            continue;
        }
        pairs.extend(both_spellings(folder).map(|it| (it.clone(), it)));
        if file.declared.is_relative() && !file.is_copied {
            let reached = both_spellings(&attempt.folder).map(|it| it.join(&file.declared));
            pairs.extend(reached.map(|it| (normalize(&it.join(rest)), normalize(folder))));
        }
    }
    pairs
}

/// What went into the attempt's checkpoint. If any of that has changed, the job starts afresh, as
/// it would after a change to a declared file. Its checkpoint is then kept until `gc` takes it.
pub fn resume(trial: &Trial) -> io::Result<Option<Record>> {
    let Trial { task, venue, attempt, mut log, .. } = *trial;
    let Some(job) = attempt.checkpoint.exists().then(|| job(trial, &[], &[])) else {
        return Ok(None);
    };
    let Some(Resumed { record, changes }) = Resumed::take(&job) else { return Ok(None) };
    let Some(change) = changes.first() else { return Ok(Some(record)) };
    if task.is_accepted {
        writeln!(log, "pipe: resuming with --accept, though {change}").ok();
        return Ok(Some(seen::renew(record, &job.sources, None)));
    }
    let place = venue.watchers.shelf.join(format!("{}.superseded", task.key));
    seen::enclose_journal(&job.checkpoint);
    disk::remove(&place)?;
    disk::in_parent(&place, || fs::rename(&job.checkpoint, &place))?;
    let note =
        format!("starts afresh, as {change}; its checkpoint is kept as {}", disk::name(&place));
    writeln!(log, "pipe: this job {note}").ok();
    venue.note(format!("a job of `{}` {note}", task.stage));
    Ok(None)
}
