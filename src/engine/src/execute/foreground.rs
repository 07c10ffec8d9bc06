//! Runs a program on the user's terminal, and outlives it so as to clean up.

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    iterator::Signals,
};
use std::{
    cell::{Cell, RefCell},
    io,
    process::{Command, ExitStatus, Stdio},
};

/// While it lives, no signal from the terminal ends this process.
pub struct Foreground {
    signals: RefCell<Signals>,
    is_interrupted: Cell<bool>,
}

impl Foreground {
    /// The signals are caught and not ignored, since a child would go on ignoring them.
    pub fn new() -> io::Result<Self> {
        let signals = Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD])?;
        Ok(Self { signals: signals.into(), is_interrupted: Cell::new(false) })
    }

    /// Whether the user has asked to stop, before the program has started.
    pub fn is_interrupted(&self) -> bool {
        if self.signals.borrow_mut().pending().any(|signal| signal != SIGCHLD) {
            self.is_interrupted.set(true);
        }
        self.is_interrupted.get()
    }

    /// The program shares this process's group, so the terminal itself sends it Ctrl-C and Ctrl-Z.
    /// `farewell` is the signal that it gets when this process is told to end.
    pub fn run(&self, mut command: Command, farewell: Signal) -> io::Result<ExitStatus> {
        let mut child = command.stdin(Stdio::inherit()).spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for signal in self.signals.borrow_mut().wait() {
                if signal == SIGTERM || signal == SIGHUP {
                    // It fails only for a program that has just ended.
                    kill_process(Pid::from_child(&child), farewell).ok();
                }
            }
        }
    }
}
