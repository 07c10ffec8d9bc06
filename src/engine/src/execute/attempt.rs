//! One try at a job: check what it reads, do its work, check again, and commit.

use super::{
    Ending, Grant, Task, Work, builtin, command,
    control::{Control, Stop},
    devices::Devices,
    diagnosis,
    process::{Unfinished, Watchdog},
};
use crate::{
    Failure,
    disk::{self, Signature},
    machine,
    sources::{Snapshot, Sources},
    store::{Attempt, Details, Made, Scratch, Workspace},
};
use anyhow::{Context, Result, anyhow, bail};
use pipe_api::Interrupted;
use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

/// What the attempts in one process share.
pub struct Venue<'a> {
    pub scratch: &'a Scratch,
    pub sources: &'a Sources,
    pub devices: &'a Devices,
    watchdog: Mutex<Option<Arc<Watchdog>>>,
}

impl<'a> Venue<'a> {
    pub fn new(scratch: &'a Scratch, sources: &'a Sources, devices: &'a Devices) -> Self {
        Self { scratch, sources, devices, watchdog: Mutex::new(None) }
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
    task: Task,
    grant: &Grant,
    control: &Control,
    venue: &Venue,
    workspace: &Workspace,
) -> Ending {
    let begin = || -> Result<_> {
        if task.force && task.first {
            disk::remove(&workspace.store.checkpoint(task.key))?;
        }
        let attempt = workspace.begin(task.key)?;
        Ok((File::options().create(true).append(true).open(&attempt.log)?, attempt))
    };
    let (log, attempt) = match begin().context("cannot write to the cache") {
        Ok(begun) => begun,
        Err(error) => return Ending::Failed(Failure::new(format!("{error:#}"))),
    };
    let trial = Trial { task: &task, grant, control, venue, attempt: &attempt, log: &log };
    let committed =
        trial.work(|files| workspace.watch(&attempt, files)).and_then(|(seconds, device)| {
            let made = Made::here("local", device);
            let details = Details { stage: task.stage.clone(), made, fields: task.fields.clone() };
            workspace
                .commit(&attempt, seconds, &details, task.force)
                .context("cannot keep its output")
        });
    let mut ending = committed.map_or_else(|error| trial.explain(&error), Ending::Done);
    match &mut ending {
        Ending::Done(_) => {}
        Ending::Interrupted => drop(workspace.abandon(&attempt, true)),
        Ending::Failed(failure) => failure.log = workspace.abandon(&attempt, true),
        Ending::Void(failure) => {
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

impl Trial<'_> {
    /// Fills and seals the output, and gives the seconds and the device that it took. `watch` is told the files
    /// that are read where they lie.
    pub fn work(
        &self,
        watch: impl FnOnce(&[&(PathBuf, Signature)]) -> io::Result<()>,
    ) -> Result<(f64, String)> {
        let task = self.task;
        self.check_inputs("before")?;
        let files =
            task.files.iter().map(|keyed| self.look_again(keyed)).collect::<Result<Vec<_>>>()?;
        let in_place = |file: &&Snapshot| task.reads_in_place(file);
        watch(&Vec::from_iter(files.iter().filter(in_place).flat_map(|it| &it.files)))?;

        let granted = &self.grant.gpus;
        let number = |name| machine::gpus().iter().position(|it| it == name);
        let owned = granted.iter().filter_map(number).collect();
        let seat = self.control.untimed(|stopped| self.venue.devices.seat(owned, stopped))?;
        let started = Instant::now();
        let worked = match &task.work {
            Work::Builtin(stage) => builtin::run(self, stage, &files, &seat),
            Work::Command { text, env, .. } => command::run(self, text, env, &files),
        };
        let seconds = started.elapsed().as_secs_f64();

        // Also after a failure, whose checkpoint may be tainted.
        self.check_inputs("while")?;
        for before in &files {
            // A file read where it lies may have been changed, read and changed back.
            if self.look_again(before)?.files != before.files && in_place(&before) {
                return Err(changed(before));
            }
        }
        let device = match task.work {
            Work::Command { .. } if !granted.is_empty() => format!("gpu {}", granted.join(",")),
            _ => seat.describe().unwrap_or("cpu".into()),
        };
        worked.map(|()| (seconds, device))
    }

    fn look_again(&self, earlier: &Snapshot) -> Result<Snapshot> {
        let now = self.venue.sources.snapshot(&earlier.declared).ok();
        now.filter(|now| now.digest == earlier.digest).ok_or_else(|| changed(earlier))
    }

    fn check_inputs(&self, when: &str) -> Result<()> {
        for (name, supply) in &self.task.inputs {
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
        let mut failure = Failure { message, hint: None, log: Some(self.attempt.log.clone()) };
        if error.is::<Tainted>() {
            failure.hint = Some("a job may write only to $out, $checkpoint and its own folder; if something else made the change, run again".into());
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
