//! Prepares a job as a run does, and then hands it to the user in place of running its command.

use super::{
    Control, Grant, Shell, Task, Trial, Venue, Work,
    building::{self, Build},
    foreground::Foreground,
    invocation,
    protect::Provisions,
};
use crate::{
    environment::Environment,
    store::{Attempt, Workspace},
};
use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    os::unix::process::ExitStatusExt,
    path::Path,
    sync::Arc,
    thread,
    time::Duration,
};

/// The caller's variables that programs need to draw on its terminal, and its choice of a debugger.
const FOR_THE_TERMINAL: [&str; 5] =
    ["TERM", "COLORTERM", "TERMINFO", "TERMINFO_DIRS", "PYTHONBREAKPOINT"];

/// Pdb talks through stdin and stdout, so under `python fit.py > "$out/metrics.json"` its prompt
/// would go into that file. This module makes `breakpoint()` use the terminal instead.
const BREAKPOINT: &str = r#"import pdb
import sys


def set_trace(*, header=None):
    streams = {}
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        try:
            streams = {"stdin": open("/dev/tty"), "stdout": open("/dev/tty", "w", buffering=1)}
        except OSError:
            pass
    debugger = pdb.Pdb(**streams)
    if header is not None:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1))
"#;

/// What the user is told on the way.
pub enum ShellEvent {
    /// The job's folder is ready, and the shell or the program is about to start.
    Entering,
    Note(String),
}

/// Starts `program`, or else bash, and gives its exit status as a shell would. It makes no result,
/// and leaves the job's checkpoint and log alone. All that it makes is in the venue's scratch folder.
pub fn open(
    task: &Task,
    grant: &Grant,
    venue: &Venue,
    workspace: &Workspace,
    program: &[OsString],
    tell: &mut dyn FnMut(ShellEvent),
) -> Result<i32> {
    let Work::Command { text, env: keyed, .. } = &task.work else {
        bail!("a built-in has no shell");
    };
    let foreground = Foreground::new()?;
    let built = (task.environment.iter())
        .try_for_each(|it| await_environment(it, workspace, venue, &foreground, tell));
    if foreground.is_interrupted() {
        return Ok(128 + libc::SIGINT);
    }
    built?;
    let spare = venue.scratch.temporary();
    let attempt = Attempt::within(spare.parent().expect("it is in the scratch folder"), task.key);
    fs::create_dir(&attempt.out)?;
    let (log, control) = (File::create(&attempt.log)?, Control::new(grant.cores, None, || ()));
    let trial = Trial { task, grant, control: &control, venue, attempt: &attempt, log: &log };
    let files = trial.declared_files()?;
    let provisions = Provisions::new(&trial, &files, &|| foreground.is_interrupted());
    if foreground.is_interrupted() {
        return Ok(128 + libc::SIGINT);
    }
    let provisions = provisions?;
    trial.check_inputs("before", Some(&provisions))?;

    let script = format!("{}\n{}", run_function(text, &attempt, &spare)?, start(task, program));
    let mut command = invocation::command(&trial, &script, keyed)?;
    let wanted = FOR_THE_TERMINAL.into_iter().filter(|it| !task.spec.variables.contains_key(*it));
    command.args(program).envs(wanted.filter_map(|name| Some((name, env::var_os(name)?))));
    let (command, _temporary) = invocation::complete(command, &trial, keyed, &provisions)?;
    venue.take_notes().into_iter().for_each(|note| tell(ShellEvent::Note(note)));
    tell(ShellEvent::Entering);
    // An interactive bash ignores TERM.
    let farewell = if program.is_empty() { Signal::HUP } else { Signal::TERM };
    let status = foreground.run(command, farewell).context("cannot start bash")?;

    provisions.finish(status.success());
    let remarks = fs::read_to_string(&attempt.log).unwrap_or_default();
    remarks.lines().for_each(|remark| tell(ShellEvent::Note(remark.into())));
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

/// Builds the environment if it is not there, as a run would.
fn await_environment(
    environment: &Arc<Environment>,
    workspace: &Workspace,
    venue: &Venue,
    foreground: &Foreground,
    tell: &mut dyn FnMut(ShellEvent),
) -> Result<()> {
    let built = thread::scope(|scope| {
        let build = Build::start(scope, environment.clone(), workspace, venue);
        while !build.has_ended() {
            if foreground.is_interrupted() {
                build.interrupt();
            }
            venue.take_notes().into_iter().for_each(|note| tell(ShellEvent::Note(note)));
            thread::sleep(Duration::from_millis(20));
        }
        build.finish()
    });
    built.map_err(|error| building::with_log(environment, &error))
}

/// Defines and exports `run`, which runs the stage's `text` in the job's folder as a run would.
/// `spare` is a free path.
fn run_function(text: &str, attempt: &Attempt, spare: &Path) -> Result<String> {
    let quote = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    let mut debugger = String::new();
    // Python skips every breakpoint if it cannot import the module, so a command that sets its own
    // path does without.
    if text.contains(['<', '>', '|', '(', '`']) && !text.contains("PYTHONPATH") {
        fs::create_dir(spare)?;
        fs::write(spare.join("pipe_breakpoint.py"), BREAKPOINT)?;
        debugger = format!(
            "export PYTHONBREAKPOINT=${{PYTHONBREAKPOINT:-pipe_breakpoint.set_trace}} \
             PYTHONPATH=${{PYTHONPATH:+$PYTHONPATH:}}{}; ",
            quote(spare)?
        );
    }
    let (folder, arguments) = (quote(&attempt.folder)?, Shell::spell_out(text)?);
    // Unlike `$BASH`, `$SHELL` is the job's bash in whatever shell the user calls this from.
    let start = format!(r#"cd {folder} && exec "$SHELL" {arguments}"#);
    Ok(format!("run() (unset -f run; {debugger}{start}); export -f run"))
}

/// The line of bash that starts what the user has asked for. A `program` is in its arguments.
fn start(task: &Task, program: &[OsString]) -> String {
    match program.first() {
        Some(name) if name == "run" => "run".into(),
        Some(_) => r#"exec -- "$@""#.into(),
        None => {
            let stage = task.stage.replace(|it: char| !it.is_alphanumeric() && it != '-', "_");
            // Without the user's settings, bash would cut their history down to 500 lines.
            format!(r#"PS1='({stage}) \W\$ ' HISTFILE="$out.history" exec "$BASH" --norc"#)
        }
    }
}
