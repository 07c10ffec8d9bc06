//! Runs a `run:` stage in a fresh folder that holds only its declared files.

use super::{
    Supply,
    attempt::{Tainted, Trial, changed},
    diagnosis, invocation,
};
use crate::{disk, sources::Snapshot};
use anyhow::{Context, Result, bail, ensure};
use pipe_api::Interrupted;
use std::{fs, os::unix::fs::symlink, path::Path};

pub fn run(trial: &Trial, text: &str, env: &[String], files: &[Snapshot]) -> Result<()> {
    let folder = trial.venue.scratch.temporary();
    let result = furnish(&folder, &trial.venue.sources.root, files)
        .and_then(|()| execute(trial, text, env, &folder));
    // Links in the output may lead here, so they must be copied before the folder goes.
    let result = result.and_then(|()| trial.venue.scratch.seal(trial.attempt));
    // What cannot be removed now goes with the run's folder.
    disk::remove(&folder).ok();
    result
}

fn execute(trial: &Trial, text: &str, env: &[String], folder: &Path) -> Result<()> {
    let Trial { task, control, venue, attempt, log, .. } = *trial;
    fs::create_dir_all(&attempt.checkpoint)?;
    let mut command = invocation::command(trial, text, env)?;
    let mut staged = Vec::new();
    for (name, supply) in &task.inputs {
        match supply {
            Supply::One(_, folder) => command.env(&**name, folder),
            Supply::Gathered(gathered) => {
                let layout = gathered
                    .lay_out(venue.scratch)
                    .with_context(|| format!("cannot gather `{name}`"))?;
                command.env(&**name, &layout.folder);
                staged.push((name, layout));
                &mut command
            }
        };
    }
    command.current_dir(folder).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let status = venue.watchdog()?.run(&mut command, control);
    if task.umask.is_some() {
        venue.scratch.share(&attempt.checkpoint);
    }
    let status = status?;

    if let Some((name, _)) = staged.iter().find(|(_, layout)| !layout.is_untouched()) {
        bail!(Tainted(format!("its input `{name}` was written to while it ran")));
    }
    // A command that was told to stop may exit with 0, and half an output.
    ensure!(control.stopped().is_none(), Interrupted);
    diagnosis::check_status(trial, text, status)
}

/// Makes the folder that the command starts in.
fn furnish(folder: &Path, root: &Path, files: &[Snapshot]) -> Result<()> {
    fs::create_dir(folder)?;
    for file in files.iter().filter(|file| file.declared.is_relative()) {
        place(folder, root, file)
            .with_context(|| format!("cannot copy {}", file.declared.display()))?;
        if file.is_copied && !disk::are_unchanged(&file.files) {
            return Err(changed(file));
        }
    }
    Ok(())
}

/// Declared paths are sorted, so a folder is placed before a declared file in it. That file is
/// then there already, and a copy must not be written through a link onto the original.
fn place(folder: &Path, root: &Path, file: &Snapshot) -> Result<()> {
    let (source, target) = (root.join(&file.declared), folder.join(&file.declared));
    if target.exists() {
        return Ok(());
    }
    if !file.is_copied {
        return Ok(disk::in_parent(&target, || symlink(&source, &target))?);
    }
    if source.is_dir() {
        fs::create_dir_all(&target)?;
    }
    for (path, _) in &file.files {
        let copy = folder.join(path.strip_prefix(root)?);
        disk::in_parent(&copy, || fs::copy(path, &copy))?;
    }
    Ok(())
}
