//! Says how a command failed, and what may help.

use super::attempt::Trial;
use anyhow::{Result, bail};
use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

pub fn check_status(status: ExitStatus) -> Result<()> {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => bail!("exit status {code}"),
        (None, signal) => bail!(
            "killed by {}",
            signal.and_then(signal_hook::low_level::signal_name).unwrap_or("a signal")
        ),
    }
}

/// Advice for a failure that comes of how commands are run.
pub fn hint(trial: &Trial, env: &[String], log: &[String]) -> Option<String> {
    const MISSING: [&str; 5] =
        ["No such file", "No module named", "not found", "cannot open", "does not exist"];
    let says = |words: &str| log.iter().any(|line| line.contains(words));
    let is_missed = |name: &&String| {
        std::env::var_os(name).is_none() && says(&format!(" {name}: unbound variable"))
    };
    if let Some(name) = env.iter().find(is_missed) {
        Some(format!("`{name}` is under `env:`, but is not set; export it before `pipe run`"))
    } else if says("No space left") {
        Some("the disk is full; `pipe cache gc` frees space".into())
    } else if says("unbound variable") {
        Some(format!(
            "a command sees only its own variables; to pass one of yours, list it under `env:` in `{}`",
            trial.task.stage
        ))
    } else if MISSING.into_iter().any(says) {
        Some(format!(
            "a command sees only the files that it declares; list each script, import and data file under `files:` in `{}`",
            trial.task.stage
        ))
    } else {
        None
    }
}
