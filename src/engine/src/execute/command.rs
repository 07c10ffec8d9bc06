//! Runs a `run:` stage in a fresh folder that holds only its declared files.

use super::{
    attempt::Trial, diagnosis, invocation, one_program, protect::Provisions, watching::Watching,
    without_bash,
};
use crate::{seen::Record, sources::Snapshot, store::Given};
use anyhow::{Result, ensure};
use pipe_api::Interrupted;
use std::{fs::File, path::Path};

/// Gives the record of what it used. `inherited` is that of the attempts that made its checkpoint.
pub fn run(
    trial: &Trial,
    text: &str,
    env: &[String],
    files: &[Snapshot],
    provisions: &Provisions,
    inherited: Option<Record>,
) -> Result<Option<Record>> {
    let Trial { task, venue, attempt, .. } = *trial;
    let result = execute(trial, text, env, provisions, inherited);
    provisions.finish(result.is_ok());
    let list = || task.given(files.iter());
    let given = Given::new(&list);
    // Links in the output may lead to the provisions, so they must be copied before those go.
    let result = result.and_then(|seen| {
        venue.scratch.seal_with(attempt, &given, &|path| provisions.locate(path)).map(|()| seen)
    });
    if task.umask.is_some() {
        let kept = [&attempt.out, &attempt.folder].into_iter().filter(|_| result.is_err());
        kept.chain([&attempt.checkpoint]).for_each(|it| venue.scratch.share(it, &given));
    }
    result
}

fn execute(
    trial: &Trial,
    text: &str,
    env: &[String],
    provisions: &Provisions,
    inherited: Option<Record>,
) -> Result<Option<Record>> {
    let Trial { task, control, venue, log, .. } = *trial;
    let variables = env.iter().chain(&task.spec.pass_env).chain(task.spec.variables.keys());
    let with_exec = one_program::with_exec(text, variables.clone());
    let is_ordinary = (variables.map(String::as_str))
        .chain(task.inputs.iter().map(|(name, _)| &**name))
        .all(without_bash::is_ordinary);
    let command = invocation::command(trial, with_exec.as_deref().unwrap_or(text), env)?;
    let (mut command, _temporary) = invocation::complete(command, trial, env, provisions)?;
    let watchdog = venue.watchdog()?;
    let mut watching = Watching::begin(trial, provisions, inherited);
    let may_skip_bash = with_exec.is_some() && is_ordinary && !provisions.is_guarded();
    let probe = &mut |path: &Path| watching.note_probe(path);
    match may_skip_bash.then(|| without_bash::command(trial, text, &command, probe)).flatten() {
        Some(program) => command = program,
        None => {
            command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        }
    }
    // Left to `Stdio::null`, the opening would be one more call that waits for the watcher.
    command.stdin(File::open("/dev/null")?);
    let ended =
        watchdog.run(command, control, |command| watching.spawn(command)).and_then(|status| {
            // A command that was told to stop may exit with 0, and half an output.
            ensure!(control.stopped().is_none(), Interrupted);
            let status =
                if with_exec.is_some() { one_program::as_from_bash(status) } else { status };
            diagnosis::check_status(trial, text, status)
        });
    let seen = watching.end(ended.is_ok());
    ended.map(|()| seen)
}
