//! Runs a scheduler's command, and tells an outage from a refusal.

use serde::Serialize;
use std::{
    cell::Cell,
    io::{Read, Seek, Write},
    os::unix::process::CommandExt,
    process::Command,
    time::Duration,
};
use wait_timeout::ChildExt;

/// A command that takes longer has hung.
const LIMIT: Duration = Duration::from_secs(180);
/// What the commands say, in lower case, when trying later may help.
const PASSING: &[&str] = &[
    "unable to contact",
    "socket timed out",
    "connection refused",
    "temporarily",
    "zero bytes were transmitted",
    "in standby mode",
    "can't find address",
    "failed to connect",
    "failed to fetch ads",
];
/// What they say when the queue has no room: a limit on the submitted jobs of a user, an account or
/// a QOS, Slurm's `MaxJobCount` in its newer and its older words, and HTCondor's limits.
const FULL: &[&str] = &[
    "submitjob",
    "maxjobcount",
    "submission failed: resource temporarily unavailable",
    "max_jobs",
];

#[derive(Debug)]
pub struct Refusal {
    pub message: String,
    /// Whether the scheduler is away or busy. What was asked may still have been done.
    pub passing: bool,
}

impl Refusal {
    /// If so, nothing was submitted.
    pub fn is_full(&self) -> bool {
        FULL.iter().any(|words| self.message.to_lowercase().contains(words))
    }
}

/// How often the scheduler's commands were run.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Calls {
    pub submit: usize,
    pub poll: usize,
    pub cancel: usize,
}

#[derive(Default)]
pub struct Caller(Cell<Calls>);

impl Caller {
    pub fn calls(&self) -> Calls {
        self.0.get()
    }

    /// Gives what `command` prints for `input`, and adds one to the count that `kind` picks.
    pub fn call(
        &self,
        kind: fn(&mut Calls) -> &mut usize,
        command: &mut Command,
        input: &str,
    ) -> Result<String, Refusal> {
        let mut calls = self.0.get();
        *kind(&mut calls) += 1;
        self.0.set(calls);
        let program = command.get_program().display().to_string();
        let passing =
            |what: String| Refusal { message: format!("`{program}` {what}"), passing: true };
        match run(command, input) {
            Err(error) => Err(passing(format!("cannot be run: {error}"))),
            Ok(None) => Err(passing("does not answer".into())),
            Ok(Some((true, [stdout, _]))) => Ok(stdout),
            Ok(Some((false, [stdout, stderr]))) => {
                let said = if stderr.trim().is_empty() { stdout } else { stderr };
                let lines = said.lines().map(str::trim).filter(|line| !line.is_empty());
                let message = lines.take(4).collect::<Vec<_>>().join(" ");
                let passing = PASSING.iter().any(|words| message.to_lowercase().contains(words));
                Err(Refusal { message, passing })
            }
        }
    }
}

/// Files stand in for pipes, which could fill up. A group of its own keeps Ctrl-C from cutting a
/// submission in half.
fn run(command: &mut Command, input: &str) -> std::io::Result<Option<(bool, [String; 2])>> {
    let (mut stdin, mut files) =
        (tempfile::tempfile()?, [tempfile::tempfile()?, tempfile::tempfile()?]);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(files[0].try_clone()?).stderr(files[1].try_clone()?);
    let mut child = command.process_group(0).spawn()?;
    let Some(status) = child.wait_timeout(LIMIT)? else {
        return child.kill().and_then(|()| child.wait()).map(|_| None);
    };
    let [stdout, stderr] = files.each_mut().map(|file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        std::io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
    });
    Ok(Some((status.success(), [stdout?, stderr?])))
}

/// As one word for bash.
pub fn quote(text: &str) -> String {
    shlex::try_quote(text).expect("no path or setting holds a NUL").into_owned()
}
