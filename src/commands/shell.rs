//! `pipe shell`.

use super::{Exit, chosen::Chosen};
use crate::{
    cli::Jobs,
    terminal::{plain, say},
};
use anyhow::{Result, bail};
use pipe_engine::{
    ShellEvent,
    pipeline::{Action, JobId, Pipeline},
    words,
};
use std::ffi::OsString;

/// The most jobs that are offered to pick from.
const OFFERED: usize = 8;

/// Ends the process with the status of the shell or the program, once that has started.
pub fn shell(jobs: &Jobs, program: &[OsString]) -> Result<Exit> {
    let mut chosen = Chosen::find(jobs)?;
    let pipeline = &chosen.ledger.pipeline;
    let stage = pipeline.find_stage(&jobs.stage)?;
    pipeline.ensure_has_shell(stage)?;
    let job = match (&chosen.jobs[..], &pipeline.stage(stage).unknown) {
        ([job], _) => *job,
        ([], None) => bail!("`{}` has no job", jobs.stage),
        ([], Some(on)) => bail!(
            "the jobs of `{}` are not known yet: they depend on {on}\n\
             hint: `pipe run` with the same options finds them",
            jobs.stage
        ),
        (several, _) => bail!(choices(pipeline, several, !jobs.source.narrow.is_empty())),
    };
    let greeting = greeting(pipeline, job, program.is_empty());
    chosen.fetch(&chosen.ledger.inputs(job))?;
    let status = chosen.project.shell(chosen.ledger, job, program, &mut |event| match event {
        ShellEvent::Entering => say(&greeting),
        ShellEvent::Note(note) => say(plain(&note)),
    })?;
    // An `Exit` is one of pipe's own statuses. The engine has cleaned up by now.
    std::process::exit(status)
}

fn greeting(pipeline: &Pipeline, job: JobId, is_interactive: bool) -> String {
    let mut lines = vec![format!("in {}; nothing here is cached", plain(&pipeline.name(job)))];
    if let Action::Command { text, .. } = &pipeline.stage(pipeline.job(job).stage).action
        && is_interactive
    {
        lines.push("`run` runs the stage's command:".into());
        lines.extend(text.trim_end().lines().map(|line| format!("    {}", plain(line))));
        lines.push("`exit` removes $out and this folder, with any edits to its files".into());
    }
    lines.join("\n")
}

/// Lists the first jobs, each as the arguments that pick it from the others.
fn choices(pipeline: &Pipeline, jobs: &[JobId], is_narrowed: bool) -> String {
    let axes = |job: &JobId| pipeline.job(*job).axes.iter();
    let arguments = |job: &JobId| {
        let telling = axes(job).filter(|at| !jobs.iter().all(|it| axes(it).any(|it| it == *at)));
        let arguments = telling.map(|at| {
            let choice = plain(&format!("{}={}", at.axis, at.label));
            let is_bare = choice.chars().all(|it| it.is_alphanumeric() || "=._-/".contains(it));
            let quoted = shlex::try_quote(&choice).ok().filter(|_| !is_bare);
            format!(" --where {}", quoted.as_deref().unwrap_or(&choice))
        });
        format!("\n {}", String::from_iter(arguments))
    };
    let mut text = format!(
        "{} of `{}` match, and a shell opens one; {} one of these:",
        words::count(jobs.len(), "job"),
        pipeline.stage(pipeline.job(jobs[0]).stage).name,
        if is_narrowed { "narrow them down to" } else { "add" }
    );
    text.extend(jobs.iter().take(OFFERED).map(arguments));
    if jobs.len() > OFFERED {
        text += &format!("\n  and {} more, which `pipe graph --jobs` lists", jobs.len() - OFFERED);
    }
    text
}
