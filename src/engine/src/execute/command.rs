//! Runs a `run:` stage in a fresh folder that holds only its declared files.

use super::{attempt::Trial, diagnosis, invocation, protect::Provisions};
use crate::{sources::Snapshot, store::Given};
use anyhow::{Result, ensure};
use pipe_api::Interrupted;

pub fn run(
    trial: &Trial,
    text: &str,
    env: &[String],
    files: &[Snapshot],
    provisions: &Provisions,
) -> Result<()> {
    let Trial { task, venue, attempt, .. } = *trial;
    let result = execute(trial, text, env, provisions);
    provisions.finish(result.is_ok());
    let list = || task.given(files.iter());
    let given = Given::new(&list);
    // Links in the output may lead to the provisions, so they must be copied before those go.
    let result = result
        .and_then(|()| venue.scratch.seal_with(attempt, &given, &|path| provisions.locate(path)));
    if task.umask.is_some() {
        let kept = [&attempt.out, &attempt.folder].into_iter().filter(|_| result.is_err());
        kept.chain([&attempt.checkpoint]).for_each(|it| venue.scratch.share(it, &given));
    }
    result
}

fn execute(trial: &Trial, text: &str, env: &[String], provisions: &Provisions) -> Result<()> {
    let Trial { control, venue, log, .. } = *trial;
    let mut command = invocation::command(trial, text, env)?;
    provisions.apply(&mut command)?;
    command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    let status = venue.watchdog()?.run(&mut command, control)?;
    // A command that was told to stop may exit with 0, and half an output.
    ensure!(control.stopped().is_none(), Interrupted);
    diagnosis::check_status(trial, text, status)
}
