//! The text, the variables and the environment that a command is started with.

use super::{PASSED, Shell, asked_for, attempt::Trial, failed_line, protect::Provisions};
use crate::{
    environment::Needs,
    seen::{CACHE_VARIABLES, CERTIFICATE_VARIABLES},
};
use anyhow::{Context, Result};
use std::{env, fs, path::PathBuf, process::Command};
use tempfile::TempDir;

/// Each is set to the job's cores.
#[rustfmt::skip]
const THREADS: &[&str] = &[
    "cores", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS",
    "JULIA_NUM_THREADS", "TF_NUM_INTRAOP_THREADS",
];

/// The job's command with all of its variables but those of its inputs.
pub fn command(trial: &Trial, text: &str, env: &[String]) -> Result<Command> {
    let Trial { task, grant, attempt, .. } = *trial;
    // These go on the first line, so that bash's line numbers stay the user's.
    let umask = task.umask.map(|mask| format!("umask {mask:03o}; ")).unwrap_or_default();
    let trap = failed_line::trap(text, &attempt.out);
    let prologue = if trap.is_some() { failed_line::PROLOGUE } else { "" };
    let names = asked_for(env, &task.spec.pass_env);
    let mut command = Shell::get()?.command(&format!("{umask}{prologue}{text}"), &names);
    command.args(trap);
    if task.spec.variables.contains_key("LANG") {
        // It would overrule the stage's own choice of an encoding.
        command.env_remove("LC_CTYPE");
    }
    let cores = grant.cores.to_string();
    command
        .envs(THREADS.iter().map(|name| (name, &cores)))
        .env("CUDA_VISIBLE_DEVICES", grant.gpus.join(","));
    command
        .envs(&task.spec.variables)
        .env("out", &attempt.out)
        .env("checkpoint", &attempt.checkpoint);
    Ok(command)
}

/// Gives the job's [`command`] its inputs, and puts it in its environment, its folder and behind
/// its guard. A container's `/tmp` comes with it, and must be kept until the command has ended.
pub fn complete(
    mut command: Command,
    trial: &Trial,
    env: &[String],
    provisions: &Provisions,
) -> Result<(Command, Option<TempDir>)> {
    let Trial { task, grant, attempt, .. } = *trial;
    provisions.name_inputs(&mut command);
    let temporary = task.is_in_container().then(|| TempDir::with_prefix("pipe-")).transpose();
    let temporary = temporary.context("cannot make a temporary folder for its container")?;
    if let Some(environment) = &task.environment {
        let asked = asked_for(env, &task.spec.pass_env);
        let is_own =
            |name: &str| asked.iter().chain(task.spec.variables.keys()).any(|it| it == name);
        let paths = |names: &[&str]| {
            let values = names.iter().filter_map(env::var_os).map(PathBuf::from);
            Vec::from_iter(values.filter(|path| path.is_absolute()))
        };
        let mut writable = vec![attempt.workspace().into(), attempt.checkpoint.clone()];
        let mut readable = provisions.paths_in_place();
        if task.is_in_container() {
            let caches = paths(CACHE_VARIABLES).into_iter();
            writable.extend(caches.filter(|folder| fs::create_dir_all(folder).is_ok()));
            readable.extend(paths(CERTIFICATE_VARIABLES).into_iter().filter(|it| it.exists()));
        }
        let needs = Needs {
            ambient: PASSED.iter().copied().filter(|name| !is_own(name)).collect(),
            folder: &attempt.folder,
            temporary: temporary.as_ref().map(TempDir::path),
            writable,
            readable,
            has_gpus: !grant.gpus.is_empty(),
        };
        command = environment.enter(&command, &needs)?;
    }
    provisions.apply(&mut command)?;
    Ok((command, temporary))
}
