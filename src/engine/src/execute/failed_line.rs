//! Finds the line at which a command failed.
//!
//! A trap on bash's `ERR` reports it in the name of an empty file beside `$out`. That costs a
//! command that succeeds nothing, and still works when the disk is too full to take any content.

use super::shell::SCRIPT_NAME;
use crate::{
    disk,
    script::{Script, Statement},
};
use std::{ffi::OsString, fs, os::unix::ffi::OsStringExt, path::Path};

/// What goes before the command's text to set the [`trap`], which is its first argument.
pub const PROLOGUE: &str = r#"set -E; trap "$1" ERR; shift; "#;
/// What follows the name of `$out` in that of the report.
const INFIX: &str = ".failed-at ";

pub struct FailedLine<'a> {
    pub statement: Statement<'a>,
    /// The exit status of each program of its pipeline, where that is known.
    pub statuses: Vec<i32>,
}

/// The trap for a command, or `None` if its text is a single program. Bash then has no other line
/// to fail at, and without a trap it can become that program instead of starting it.
pub fn trap(text: &str, out: &Path) -> Option<OsString> {
    // `set -E` would also make a trap of the command's own run in more places than it was meant to.
    if is_one_program(text)
        || text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == "ERR")
    {
        return None;
    }
    // A failure in a subshell, or under `set +e`, need not end the command. The last of the lines
    // is that of the outermost call, if the failure is inside a function or a sourced file.
    let report = r#""${PIPESTATUS[*]},$LINENO ${BASH_LINENO[*]-}""#;
    let stem = [out.as_os_str().as_encoded_bytes(), INFIX.as_bytes()].concat();
    let trap = [
        b"{ case $BASH_SUBSHELL$- in 0*e*) true >",
        &*shlex::bytes::try_quote(&stem).ok()?,
        report.as_bytes(),
        b" || true;; esac; } 2>&-",
    ];
    Some(OsString::from_vec(trap.concat()))
}

/// Whether the text has nothing by which bash would run a second program.
pub fn is_one_program(text: &str) -> bool {
    !text.trim().contains(['\n', '|', ';', '&', '(', '`'])
}

/// Where the command with this `text` ended with `status`. `log` is the end of its log.
pub fn find<'a>(text: &'a str, out: &Path, status: i32, log: &[String]) -> Option<FailedLine<'a>> {
    let script = Script::read(text);
    if is_one_program(text) {
        let line = 1 + text.lines().position(|line| !line.trim().is_empty())?;
        return Some(FailedLine { statement: script.statement(line)?, statuses: vec![status] });
    }
    let Some((line, mut statuses, is_in_call)) = take_report(out) else {
        let statement = script.statement(line_of_fatal_expansion(log.last()?)?)?;
        return Some(FailedLine { statement, statuses: Vec::new() });
    };
    let statement = script.statement(line)?;
    // Bash has no statuses for `[[ ]]` and `(( ))`. Where it has none for another statement, the
    // redirection of a block has failed, and the line is that of an earlier statement.
    let has_status = statuses.contains(&status);
    let is_known =
        has_status || is_in_call || ["((", "[["].iter().any(|it| statement.text.contains(it));
    if !has_status || is_in_call {
        statuses.clear();
    }
    is_known.then_some(FailedLine { statement, statuses })
}

/// The line, the statuses, and whether the failure was inside something that the line calls.
fn take_report(out: &Path) -> Option<(usize, Vec<i32>, bool)> {
    let stem = format!("{}{INFIX}", disk::name(out));
    let mut reports = disk::children(out.parent()?);
    reports.retain(|path| disk::name(path).starts_with(&stem));
    // A job that a cluster evicted may have left an older one.
    reports.sort_by_cached_key(|path| path.metadata().and_then(|it| it.modified()).ok());
    for path in &reports {
        fs::remove_file(path).ok();
    }
    let name = disk::name(reports.last()?);
    let (statuses, lines) = name[stem.len()..].split_once(',')?;
    // Bash joins a list with the first character of `IFS`, which a command may have changed.
    let numbers = |list: &str| -> Vec<i32> {
        list.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
    };
    let lines = numbers(lines);
    Some((*lines.last()? as usize, numbers(statuses), lines.len() > 1))
}

/// Bash ends without running the trap when it cannot expand a variable, but it names the line.
fn line_of_fatal_expansion(message: &str) -> Option<usize> {
    let (line, rest) =
        message.strip_prefix(SCRIPT_NAME)?.strip_prefix(": line ")?.split_once(':')?;
    let is_fatal = rest.ends_with(": unbound variable") || rest.ends_with(": bad substitution");
    line.parse().ok().filter(|_| is_fatal)
}
