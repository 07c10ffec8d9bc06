//! Says how a command failed, and what may help.

use super::{
    attempt::Trial,
    failed_line::{self, FailedLine},
    process::WantedTerminal,
};
use crate::{disk, outcome::log_tail, script::Script};
use anyhow::{Result, bail};
use signal_hook::low_level::signal_name;
use std::{os::unix::process::ExitStatusExt, path::Path, process::ExitStatus};

/// How many characters of a line a message shows.
const WIDTH: usize = 80;
/// What programs print when they find no file.
const MISSING: [&str; 5] =
    ["No such file", "No module named", "not found", "cannot open", "does not exist"];

/// What is printed when a debugger or a prompt finds nobody to answer it.
const UNANSWERED: [&str; 6] =
    ["BdbQuit", "(Pdb)", "ipdb>", "EOF when reading a line", "/dev/tty:", "'/dev/tty'"];

/// Bash gives a program that a signal killed the status 128 plus that signal. Programs choose some
/// such statuses for themselves, as git does 129, so only these signals are read from them.
#[rustfmt::skip]
const FATAL: [i32; 8] = [
    libc::SIGSEGV, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTERM,
    libc::SIGXCPU, libc::SIGXFSZ,
];

/// A command has ended with a status other than 0.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Exited {
    /// As a shell would give it.
    code: i32,
    message: String,
    hint: Option<String>,
}

/// Why a command failed, and what to do about it.
struct Cause {
    words: String,
    hint: Option<String>,
}

impl Cause {
    fn new(words: impl Into<String>) -> Self {
        Self { words: words.into(), hint: None }
    }

    fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// The kind of a job's failure, if it is known. See [`pipe_api::Member::cause`].
pub fn cause(error: &anyhow::Error) -> Option<String> {
    let of_builtin = error.downcast_ref::<pipe_api::Caused>().map(|it| it.cause.to_owned());
    of_builtin.or_else(|| Some(error.downcast_ref::<Exited>()?.code.to_string()))
}

/// Turns a bad status into an error that names the line and the cause, as far as they are known.
/// The command's folder and its `$out` must still be as it left them.
pub fn check_status(trial: &Trial, text: &str, status: ExitStatus) -> Result<()> {
    if status.success() {
        return Ok(());
    }
    let (mut message, code) = match (status.code(), status.signal()) {
        (Some(code), _) => (format!("exit status {code}"), code),
        (None, signal) => {
            let name = signal.and_then(signal_name).unwrap_or("a signal");
            (format!("killed by {name}"), 128 + signal.unwrap_or(0))
        }
    };
    let log = log_tail(&trial.attempt.log);
    let line = failed_line::find(text, &trial.attempt.out, code, &log);
    if let Some(FailedLine { statement, .. }) = &line {
        message += &format!(" at line {}, `{}`", statement.line, abridge(statement.text));
    }
    let cause =
        full_disk(&trial.attempt.out, &log).or_else(|| moved_output(trial, &log)).or_else(|| {
            line.filter(|_| status.code().is_some()).and_then(|it| of_status(&it, code, &log))
        });
    message.extend(cause.iter().map(|cause| format!(": {}", cause.words)));
    bail!(Exited { code, message, hint: cause.and_then(|cause| cause.hint) })
}

fn says(log: &[String], words: &str) -> bool {
    log.iter().any(|line| line.contains(words))
}

/// A statement on one short line.
fn abridge(statement: &str) -> String {
    let words: Vec<_> = statement.split_whitespace().filter(|word| *word != "\\").collect();
    let line = words.join(" ");
    match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// The log is on the cache's disk too, so it cannot be relied on to tell of that one.
fn full_disk(out: &Path, log: &[String]) -> Option<Cause> {
    const SPARE_BYTES: u64 = 64 << 10;
    let is_full = rustix::fs::statvfs(out).is_ok_and(|disk| {
        let blocks =
            if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
        // A file system that does not count its blocks or its files says that it has none.
        (disk.f_blocks > 0 && blocks.saturating_mul(disk.f_frsize) < SPARE_BYTES)
            || (disk.f_files > 0 && disk.f_ffree == 0)
    });
    let gc = "`pipe cache gc` frees space";
    if is_full {
        Some(Cause::new("the disk is full").hint(gc))
    } else if says(log, "No space left") {
        let hint = format!("see `df` for the cache, TMPDIR and /dev/shm; in the cache, {gc}");
        Some(Cause::new("a disk was full").hint(hint))
    } else {
        says(log, "Disk quota exceeded").then(|| Cause::new("the disk quota is used up").hint(gc))
    }
}

/// Whether the log tells of a missing file in what was another job's `$out`, or its copy of an
/// input, while that job ran.
fn moved_output(trial: &Trial, log: &[String]) -> Option<Cause> {
    let out = &trial.attempt.out;
    let is_of_local_job = |line: &str| {
        line.split("/v1/work/").skip(1).any(|rest| {
            let mut names = rest.split('/');
            let (Some(run), Some(job)) = (names.next(), names.next()) else { return false };
            let own_run = out.ancestors().find(|folder| disk::name(folder) == run);
            own_run.is_none_or(|folder| !folder.join(job).exists())
        })
    };
    let is_of_cluster_job =
        |line: &str| line.contains("/work/out/") && !line.contains(&*out.to_string_lossy());
    let mut missing = log.iter().filter(|line| MISSING.iter().any(|words| line.contains(words)));
    let has_moved = missing.any(|line| is_of_local_job(line) || is_of_cluster_job(line));
    (has_moved && !trial.task.inputs.is_empty()).then(|| {
        Cause::new("it opened a path in an earlier job's `$out` or input, which has moved").hint(
            "`$out` and the folders of inputs last only as long as their job; have that stage write \
             paths relative to them, and join those to an input's folder here",
        )
    })
}

/// What the exit status means, where bash or a common tool gives it a meaning.
fn of_status(line: &FailedLine, code: i32, log: &[String]) -> Option<Cause> {
    let text = line.statement.text;
    let program = failed_program(line, code);
    let subject = program.map_or("a program".into(), |name| format!("`{name}`"));
    let lost_reader = |how: &str| {
        Cause::new(format!("{subject} {how}, as the next program stopped reading")).hint(
            "any program's failure fails a pipeline; write `head < <(program)` for `program | head`",
        )
    };
    // Python, for one, ignores SIGPIPE and fails with a message.
    let has_reader = line.statuses.last() == Some(&0);
    Some(match (code, program) {
        (_, Some("exit")) => return None,
        _ if code - 128 == libc::SIGPIPE => lost_reader("was killed by SIGPIPE"),
        _ if has_reader && says(log, "Broken pipe") => lost_reader("could not write"),
        (1, Some("grep" | "egrep" | "fgrep" | "zgrep" | "rg")) => {
            Cause::new(format!("{subject} found no match"))
                .hint("if that is no error, write `{ grep … || [ $? = 1 ]; }`")
        }
        (1, Some("read")) if !text.contains(['<', '|']) => {
            Cause::new(format!("{subject} came to the end of its input"))
                .hint("a job's stdin is empty; to type into a job, open it with `pipe shell`")
        }
        (1, Some("diff" | "cmp")) => Cause::new(format!("{subject} found a difference")),
        (1, _) if text.starts_with("((") && text.ends_with("))") => {
            Cause::new("its value is 0, which bash takes for a failure")
                .hint("write `i=$((i + 1))` for `((i++))`")
        }
        (126, _) => Cause::new("a program could not be executed")
            .hint("give it `chmod +x`, or name its interpreter"),
        (127, _) => Cause::new("a program was not found").hint(
            "install it in a folder on PATH; if it is your own script, list it under `files:` and \
             run it as `./NAME`",
        ),
        _ if code - 128 == libc::SIGKILL => Cause::new(format!("{subject} was killed by SIGKILL"))
            .hint("the system does that when memory runs out; `memory:` sets some aside for a job"),
        _ if FATAL.contains(&(code - 128)) => {
            Cause::new(format!("{subject} was killed by {}", signal_name(code - 128)?))
        }
        _ => return None,
    })
}

/// The name of the program that gave the status, if the statement is a plain pipeline.
fn failed_program<'a>(line: &FailedLine<'a>, code: i32) -> Option<&'a str> {
    let text = line.statement.text;
    let programs = Script::read(text).pipeline()?;
    let position = line.statuses.iter().rposition(|&status| status == code)?;
    let name = programs.get(position)?.split_whitespace().next()?;
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || "._-/".contains(it));
    (is_plain && programs.len() == line.statuses.len()).then_some(name)
}

/// Advice for a failure that comes of how commands are run. `log` is the end of its log.
pub fn hint(
    trial: &Trial,
    error: &anyhow::Error,
    env: &[String],
    log: &[String],
) -> Option<String> {
    let stage = &trial.task.stage;
    let unset = |field: &str, names: &[String]| {
        let name = names.iter().find(|name| {
            std::env::var_os(name).is_none() && says(log, &format!(" {name}: unbound variable"))
        })?;
        Some(format!("`{name}` is under `{field}:`, but is not set; export it before `pipe run`"))
    };
    let known = error.downcast_ref::<Exited>().and_then(|exited| exited.hint.clone());
    let known = known.or_else(|| unset("env", env));
    if error.is::<WantedTerminal>() || UNANSWERED.into_iter().any(|words| says(log, words)) {
        Some(format!(
            "a job has no terminal, and its stdin is empty; to debug it or answer its prompt, open it with `pipe shell FILE {stage}`"
        ))
    } else if let Some(hint) = known.or_else(|| unset("pass_env", &trial.task.spec.pass_env)) {
        Some(hint)
    } else if says(log, "unbound variable") {
        Some(format!(
            "a command sees only its own variables; to pass one of yours, list it in `{stage}` under `env:`, or under `pass_env:` if it changes no result"
        ))
    } else if MISSING.into_iter().any(|words| says(log, words)) {
        Some(format!(
            "a command sees only the files that it declares; list each script, import and data file under `files:` in `{stage}`"
        ))
    } else {
        None
    }
}
