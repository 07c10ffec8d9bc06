//! Runs a command in a process group of its own, and leaves nothing of it behind.

use super::{Shell, control::Control};
use anyhow::{Context, Result, bail};
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpid},
};
use std::{
    fs::File,
    os::unix::{
        fs::FileExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
    time::{Duration, Instant},
};

/// How long a command's leftover processes get to end by themselves, as a `>(tee …)` does, and
/// then to die. Zombies that nobody reaps look alive for ever, so neither wait can be endless.
const LINGER: Duration = Duration::from_millis(500);
const SLOT: u64 = 12;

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

    pub fn run(&self, command: &mut Command, control: &Control) -> Result<ExitStatus> {
        let child = command.process_group(0).spawn().context("cannot start the command")?;
        let group = Pid::from_child(&child);
        let slot = self.take_slot();
        self.write(slot, &child.id().to_string());
        control.set_group(Some(group));

        let status = wait(group);
        if !ends_by(group, control.grace().unwrap_or_else(|| Instant::now() + LINGER)) {
            kill_process_group(group, Signal::KILL).ok();
            ends_by(group, Instant::now() + LINGER);
        }

        control.set_group(None);
        self.write(slot, "");
        self.slots.lock().expect("nothing panics under this lock").1.push(slot);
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
            bail!("it asked for input on the terminal, which a job cannot have");
        }
    }
}

fn ends_by(group: Pid, deadline: Instant) -> bool {
    while test_kill_process_group(group).is_ok() {
        if Instant::now() >= deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}
