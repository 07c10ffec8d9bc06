//! The text and the variables that a command is started with.

use super::{Shell, asked_for, attempt::Trial, failed_line};
use anyhow::Result;
use std::process::Command;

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
