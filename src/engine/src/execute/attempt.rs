//! One try at a job: check what it reads, do its work, check again, and commit.

use super::{
    Ending, Grant, Task, Work, builtin, command,
    control::{Control, Stop},
    devices::Devices,
    diagnosis,
    in_place::InPlace,
    process::{Unfinished, Watchdog},
    protect::{Copies, Provisions, hide_strays},
    unsaved,
    watching::{self, Watchers},
};
use crate::{
    Failure,
    disk::{self, Signature},
    machine,
    seen::{Checker, Record},
    sources::{Snapshot, Sources},
    store::{Attempt, Details, Earlier, Entry, Made, Scratch, Workspace},
};
use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use pipe_api::Interrupted;
use std::{
    collections::HashSet,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

/// What the attempts in one process share.
pub struct Venue<'a> {
    pub scratch: &'a Scratch,
    pub sources: &'a Arc<Sources>,
    pub devices: &'a Devices,
    pub(super) watchers: Watchers,
    pub(super) copies: Copies,
    watchdog: Mutex<Option<Arc<Watchdog>>>,
    /// Each note, and whether it has been taken.
    notes: Mutex<IndexMap<String, bool>>,
    /// The stages of which a job's warning is among the notes.
    warned: Mutex<HashSet<String>>,
}

impl<'a> Venue<'a> {
    pub fn new(
        scratch: &'a Scratch,
        sources: &'a Arc<Sources>,
        devices: &'a Devices,
        watchers: Watchers,
    ) -> Self {
        let (copies, watchdog, notes, warned) = Default::default();
        Self { scratch, sources, devices, watchers, copies, watchdog, notes, warned }
    }

    /// Tells the user something, once.
    pub(super) fn note(&self, text: String) {
        self.notes.lock().expect("nothing panics under this lock").entry(text).or_default();
    }

    /// Passes a job's warning on, unless another job of its stage has had one.
    fn warn(&self, stage: &str, warning: String) {
        if self.warned.lock().expect("nothing panics under this lock").insert(stage.into()) {
            self.note(warning);
        }
    }

    /// What the user should hear, since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        let mut notes = self.notes.lock().expect("nothing panics under this lock");
        let take = |(text, taken): (&String, &mut bool)| {
            (!std::mem::replace(taken, true)).then(|| text.clone())
        };
        self.devices.take_notes().into_iter().chain(notes.iter_mut().filter_map(take)).collect()
    }

    pub(super) fn watchdog(&self) -> Result<Arc<Watchdog>> {
        let mut watchdog = self.watchdog.lock().expect("nothing panics under this lock");
        Ok(match &*watchdog {
            Some(started) => started.clone(),
            None => watchdog.insert(Arc::new(Watchdog::start(&self.scratch.temporary())?)).clone(),
        })
    }
}

/// The job read something other than what its key says.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Tainted(pub String);

/// A declared file is no longer what the job was keyed with. The job has not started.
#[derive(Debug, thiserror::Error)]
#[error("{} keeps changing before the job can start", .0.display())]
pub struct Edited(pub PathBuf);

/// An attempt in progress.
pub struct Trial<'a> {
    pub task: &'a Task,
    pub grant: &'a Grant,
    pub control: &'a Control,
    pub venue: &'a Venue<'a>,
    pub attempt: &'a Attempt,
    pub log: &'a File,
}

pub fn perform(
    mut task: Task,
    grant: &Grant,
    control: &Control,
    venue: &Venue,
    workspace: &Workspace,
) -> Ending {
    if let Err(error) = hide_strays(&mut task, venue) {
        return Ending::Failed(Failure::new(format!("{error:#}")));
    }
    let begin = || -> Result<_> {
        let attempt = workspace.begin(task.key, !(task.force && task.first))?;
        Ok((File::options().create(true).append(true).open(&attempt.log)?, attempt))
    };
    let (log, attempt) = match begin().context("cannot write to the cache") {
        Ok(begun) => begun,
        Err(error) => return Ending::Failed(Failure::new(format!("{error:#}"))),
    };
    control.set_out(&attempt.out);
    let trial = Trial { task: &task, grant, control, venue, attempt: &attempt, log: &log };
    let committed = trial.work(|files| workspace.watch(&attempt, files)).and_then(|worked| {
        let Worked { seconds, device, seen, warning } = worked;
        warning.into_iter().for_each(|warning| venue.warn(&task.stage, warning));
        let made = Made::here("local", device);
        let details = Details { stage: task.stage.clone(), made, fields: task.fields.clone() };
        let checker = Checker::new(&workspace.store, venue.sources, None);
        keep_result(workspace, &task, &attempt, seconds, &details, seen, &checker)
            .context("cannot keep its output")
    });
    let mut ending = committed.map_or_else(|error| trial.explain(&error), Ending::Done);
    match &mut ending {
        Ending::Done(_) => {}
        Ending::Interrupted | Ending::Edited(_) => drop(workspace.abandon(&attempt, true)),
        Ending::Failed(failure) => {
            failure.kept = workspace.keep_failed(&attempt, false);
            failure.log = workspace.abandon(&attempt, true);
        }
        Ending::Void(failure) => {
            failure.kept = workspace.keep_failed(&attempt, true);
            failure.log = workspace.abandon(&attempt, false);
            let inputs = task.inputs.iter().flat_map(|(_, supply)| supply.entries());
            for (entry, _) in inputs.filter(|(entry, folder)| entry.artifact.check(folder).is_err())
            {
                // Otherwise the next lookup notices the damage.
                workspace.store.evict(entry).ok();
            }
        }
    }
    ending
}

/// What is known of an attempt that has filled its output.
pub struct Worked {
    pub seconds: f64,
    pub device: String,
    /// What a command was seen to use.
    pub seen: Option<Record>,
    /// A likely mistake in the stage. It is in the job's log, and a run shows one for each stage.
    pub warning: Option<String>,
}

/// Commits an attempt's sealed output, with the record of what it used.
pub fn keep_result(
    workspace: &Workspace,
    task: &Task,
    attempt: &Attempt,
    seconds: f64,
    details: &Details,
    seen: Option<Record>,
    checker: &Checker,
) -> Result<Entry> {
    let seen = seen.map(|record| record.save(workspace)).transpose()?.unwrap_or_default();
    let holds = |entry: &Entry| checker.holds(entry);
    let earlier = if task.force { Earlier::AreDropped } else { Earlier::WinIf(&holds) };
    workspace.commit(attempt, seconds, seen, details, earlier)
}

impl Trial<'_> {
    /// Fills and seals the output. `watch` is told the declared files that are read where they lie.
    pub fn work(
        &self,
        watch: impl FnOnce(&[&(PathBuf, Signature)]) -> io::Result<()>,
    ) -> Result<Worked> {
        let task = self.task;
        self.check_environment("before")?;
        let files = self.declared_files()?;
        let inherited = watching::resume(self).context("cannot set its checkpoint aside")?;
        let provide = |stopped: &dyn Fn() -> bool| Provisions::new(self, &files, stopped);
        let is_command = matches!(task.work, Work::Command { .. });
        let provisions = is_command.then(|| self.control.untimed(provide)).transpose()?;
        let provisions = provisions.as_ref();
        self.check_inputs("before", provisions)?;
        let in_place =
            provisions.map_or_else(|| files.iter().collect(), Provisions::files_in_place);
        watch(&Vec::from_iter(in_place.iter().flat_map(|it| &it.files)))?;
        let in_place = InPlace::new(in_place);

        let granted = &self.grant.gpus;
        let number = |name| machine::gpus().iter().position(|it| it == name);
        let owned = granted.iter().filter_map(number).collect();
        let seat = self.control.untimed(|stopped| self.venue.devices.seat(owned, stopped))?;
        let started = Instant::now();
        let worked = match &task.work {
            Work::Builtin(stage) => builtin::run(self, stage, &files, &seat).map(|()| None),
            Work::Command { text, env, .. } => {
                let provisions = provisions.expect("a command has them");
                command::run(self, text, env, &files, provisions, inherited)
            }
        };
        let seconds = started.elapsed().as_secs_f64();

        // Also after a failure, whose checkpoint may be tainted.
        self.check_inputs("while", provisions)?;
        self.check_environment("while")?;
        in_place.check(|file| {
            let has_read_original = !provisions.is_some_and(|it| it.has_stood_in_for(file));
            has_read_original
                .then(|| self.look_again(file).ok_or_else(|| changed(file)))
                .transpose()
        })?;
        for file in files.iter().filter(|it| !disk::are_unchanged(&it.files)) {
            if worked.is_ok() && self.look_again(file).is_none() {
                let name = file.declared.display();
                self.venue.note(format!(
                    "{name} has changed since a job read it; run again to use it as it is now"
                ));
            }
        }
        let device = match task.work {
            Work::Command { .. } if !granted.is_empty() => format!("gpu {}", granted.join(",")),
            _ => seat.describe().unwrap_or("cpu".into()),
        };
        let seen = worked?;
        let warning = provisions.and_then(|it| unsaved::warning(self, it));
        Ok(Worked { seconds, device, seen, warning })
    }

    /// The declared files as they lie now, which must have the content that the job was keyed with.
    pub(super) fn declared_files(&self) -> Result<Vec<Snapshot>, Edited> {
        let look = |keyed: &Arc<Snapshot>| {
            self.look_again(keyed).ok_or_else(|| Edited(keyed.declared.clone()))
        };
        self.task.files.iter().map(look).collect()
    }

    /// `None` if its content is no longer the same.
    fn look_again(&self, earlier: &Snapshot) -> Option<Snapshot> {
        let now = self.venue.sources.snapshot(&earlier.declared).ok();
        now.filter(|now| now.digest == earlier.digest)
    }

    /// Checks the inputs that are read where they lie. The others were checked as they were copied.
    pub(super) fn check_inputs(&self, when: &str, provisions: Option<&Provisions>) -> Result<()> {
        let is_in_place = |name| provisions.is_none_or(|it| it.reads_input_in_place(name));
        for (name, supply) in self.task.inputs.iter().filter(|(name, _)| is_in_place(name)) {
            if let Some(damage) =
                supply.entries().find_map(|(it, folder)| it.artifact.check(folder).err())
            {
                bail!(Tainted(format!(
                    "its input `{name}` was written to {when} it ran: {damage}"
                )));
            }
        }
        Ok(())
    }

    fn check_environment(&self, when: &str) -> Result<(), Tainted> {
        match self.task.environment.as_ref().filter(|it| !it.is_whole()) {
            Some(environment) => Err(Tainted(format!(
                "{environment} changed {when} it ran, as it does when a job installs a package in it"
            ))),
            None => Ok(()),
        }
    }

    /// How the attempt has ended, given its error. The log is still the attempt's own.
    pub fn explain(&self, error: &anyhow::Error) -> Ending {
        let stop =
            self.control.stopped().filter(|_| error.chain().any(|it| it.is::<Interrupted>()));
        let message = match stop {
            Some(Stop::Timeout(limit)) => {
                format!("timed out after {}", humantime::format_duration(limit))
            }
            _ => format!("{error:#}").replace(&*self.attempt.out.to_string_lossy(), "$out"),
        };
        if matches!(self.task.work, Work::Builtin(_)) {
            // The message is shown anyway.
            writeln!(&mut &*self.log, "{message}").ok();
        }
        let mut failure = Failure { log: Some(self.attempt.log.clone()), ..Failure::new(message) };
        failure.cause = diagnosis::cause(error);
        if error.is::<Edited>() {
            return Ending::Edited(Failure::new(failure.message));
        }
        if error.is::<Tainted>() {
            failure.hint =
                Some("what the job read is not known, so it has no result; run again".into());
            return Ending::Void(failure);
        }
        if stop == Some(Stop::Interrupt) {
            return Ending::Interrupted;
        }
        if error.is::<Unfinished>() {
            failure.hint =
                Some("end the command with `wait`, or `kill` what need not finish".into());
        } else if let Work::Command { env, .. } = &self.task.work {
            failure.hint = diagnosis::hint(self, error, env, &failure.tail());
        }
        if failure.hint.is_none() && !disk::children(&self.attempt.checkpoint).is_empty() {
            failure.hint = Some(format!(
                "its checkpoint is kept; `--force {}` starts afresh",
                self.task.stage
            ));
        }
        Ending::Failed(failure)
    }
}

pub fn changed(file: &Snapshot) -> anyhow::Error {
    anyhow!(Tainted(format!("{} changed before the job ended", file.declared.display())))
}
