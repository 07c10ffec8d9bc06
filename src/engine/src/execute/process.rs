//! Runs a command in a process group of its own, and leaves nothing of it behind.

use super::{Shell, control::Control, leftovers::await_end};
use anyhow::{Context, Result, bail, ensure};
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitOptions, kill_process_group, waitpid},
};
use std::{
    fs::File,
    io,
    os::unix::{
        fs::FileExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    time::{Duration, Instant},
};

/// How long the processes that a successful command leaves get to finish, as a `>(sort …)` must.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long those of a failed command get to end by themselves, and how long any get to die.
const LINGER: Duration = Duration::from_millis(500);
const SLOT: u64 = 12;

/// A command's processes had to be killed, and so may have left half an output.
#[derive(Debug, thiserror::Error)]
#[error("it left `{}` running for {} s after its end", .0, PATIENCE.as_secs())]
pub struct Unfinished(String);

/// The system stopped a command that tried to use the terminal.
#[derive(Debug, thiserror::Error)]
#[error("it asked for input on the terminal, which a job cannot have")]
pub struct WantedTerminal;

/// A process that kills the running commands should `pipe` itself be killed. It sleeps on a pipe
/// that only `pipe` holds open, and then reads their groups from a file with a slot for each.
pub struct Watchdog {
    child: Child,
    groups: File,
    /// How many slots there are, and the free ones.
    slots: Mutex<(u64, Vec<u64>)>,
}

impl Watchdog {
    pub fn start(file: &Path) -> Result<Self> {
        const SCRIPT: &str = r#"exec 3< "$1"; read -r || :; while read -r -u 3 it; do [ -z "$it" ] || kill -KILL -- "-$it" || :; done"#;
        let groups = File::create(file)?;
        let mut command = Shell::get()?.command(SCRIPT, &[]);
        command.arg(file).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let child = command.process_group(0).spawn().context("cannot start bash")?;
        Ok(Self { child, groups, slots: Mutex::default() })
    }

    /// `spawn` starts the command, under a watcher or not.
    pub fn run(
        &self,
        mut command: Command,
        control: &Control,
        spawn: impl FnOnce(Command) -> io::Result<Child>,
    ) -> Result<ExitStatus> {
        command.process_group(0);
        let child = spawn(command).context("cannot start the command")?;
        let group = Pid::from_child(&child);
        let slot = self.take_slot();
        self.write(slot, &child.id().to_string());
        control.set_group(Some(group));

        let status = wait(group);
        let succeeded = status.as_ref().is_ok_and(ExitStatus::success);
        let deadline = Instant::now() + if succeeded { PATIENCE } else { LINGER };
        let left = await_end(group, || control.grace().unwrap_or(deadline));
        if kill_process_group(group, Signal::KILL).is_ok() {
            let deadline = Instant::now() + LINGER;
            await_end(group, || deadline);
        }

        control.set_group(None);
        self.write(slot, "");
        self.slots.lock().expect("nothing panics under this lock").1.push(slot);
        let is_whole = left.is_empty() || !succeeded || control.stopped().is_some();
        ensure!(is_whole, Unfinished(Vec::from_iter(left).join("`, `")));
        status
    }

    fn take_slot(&self) -> u64 {
        let (count, free) = &mut *self.slots.lock().expect("nothing panics under this lock");
        free.pop().unwrap_or_else(|| {
            // Filled at once, so that the file never has a hole.
            self.write(*count, "");
            *count += 1;
            *count - 1
        })
    }

    fn write(&self, slot: u64, group: &str) {
        // A job that a full disk keeps from the file still cannot commit once `pipe` is gone.
        let line = format!("{group:width$}\n", width = SLOT as usize - 1);
        self.groups.write_all_at(line.as_bytes(), slot * SLOT).ok();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes its input, and every slot is empty by now.
        self.child.wait().ok();
    }
}

/// A command that prompts on the terminal is stopped by the system, and would stay so for ever.
fn wait(leader: Pid) -> Result<ExitStatus> {
    loop {
        let waited = retry_on_intr(|| waitpid(Some(leader), WaitOptions::UNTRACED))?;
        let (_, status) = waited.expect("it waits until there is news");
        let Some(signal) = status.stopping_signal() else {
            return Ok(ExitStatus::from_raw(status.as_raw()));
        };
        if [libc::SIGTTIN, libc::SIGTTOU].contains(&signal) {
            kill_process_group(leader, Signal::KILL)?;
            retry_on_intr(|| waitpid(Some(leader), WaitOptions::empty()))?;
            bail!(WantedTerminal);
        }
    }
}
