//! Runs a built-in stage.

use super::{Supply, attempt::Trial, control::Control, devices::Seat, part_name};
use crate::sources::Snapshot;
use anyhow::{Context, Result, anyhow};
use pipe_api::{Builtin, GpuUse, Host, Input, Job, files::tidy};
use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    thread,
};

/// As much as a program's main thread has.
const STACK: usize = 8 << 20;

struct Here<'a> {
    control: &'a Control,
    log: &'a File,
    files: &'a [Snapshot],
    seat: &'a Seat<'a>,
}

impl Host for Here<'_> {
    fn cores(&self) -> usize {
        self.control.cores()
    }

    fn memory(&self) -> u64 {
        crate::machine::memory()
    }

    fn gpu(&self, wanted: GpuUse) -> Result<Option<usize>> {
        let gpu = self.control.untimed(|stopped| self.seat.gpu(wanted, stopped))?;
        self.seat.describe().iter().for_each(|device| self.log(&format!("on {device}")));
        Ok(gpu)
    }

    fn progress(&self, done: u64, total: u64) {
        self.control.set_steps(done, total);
    }

    fn interrupted(&self) -> bool {
        self.control.stopped().is_some()
    }

    fn log(&self, line: &str) {
        // A full disk shows when the job writes its output.
        (&mut &*self.log).write_all(format!("{line}\n").as_bytes()).ok();
    }

    fn files(&self, _root: &Path, declared: &Path) -> Result<Vec<PathBuf>> {
        let snapshot = self.files.iter().find(|it| it.declared == tidy(declared));
        let snapshot = snapshot.with_context(|| format!("{} is in no key", declared.display()))?;
        Ok(snapshot.files.iter().map(|(path, _)| path.clone()).collect())
    }
}

pub fn run(trial: &Trial, stage: &Builtin, files: &[Snapshot], seat: &Seat) -> Result<()> {
    let Trial { task, control, venue, attempt, log, .. } = *trial;
    let input = |supply: &Supply| match supply {
        Supply::One(_, folder) => Input::Folder(folder.clone()),
        Supply::Part(entry, folder) => Input::Folder(folder.join(part_name(entry))),
        Supply::Gathered(gathered) => Input::Gathered(gathered.members.clone()),
    };
    let inputs: BTreeMap<_, _> =
        task.inputs.iter().map(|(name, it)| (name.to_string(), input(it))).collect();
    let host = Here { control, log, files, seat };
    let work = || {
        let job = Job::new(&venue.sources.root, &attempt.out, &attempt.checkpoint, &inputs, &host);
        (stage.run)(&task.spec.settings, &job)
    };
    // A thread of its own catches a panic, and passes no floating-point mode on to the next job.
    thread::scope(|scope| {
        let thread = thread::Builder::new().name(task.stage.clone()).stack_size(STACK);
        thread.spawn_scoped(scope, work)?.join().unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref().copied());
            Err(anyhow!("the built-in `{}` panicked: {}", stage.name, text.unwrap_or("no message")))
        })
    })?;
    venue.scratch.seal(attempt)
}
