//! Opens one job of a project for the user to work in.

use crate::{
    Ledger, Project,
    execute::{Grant, Protection, ShellEvent, Task, Venue, Watchers, interactive},
    machine,
    pipeline::{Action, JobId, Pipeline, StageId},
    resolve::Resolver,
    store::Workspace,
    words,
};
use anyhow::{Result, bail, ensure};
use std::ffi::OsString;

impl Project {
    /// Starts `program`, or else bash, in the folder and the environment of one of a plan's jobs,
    /// and gives its exit status. Nothing is cached.
    pub fn shell(
        &self,
        planned: Ledger,
        job: JobId,
        program: &[OsString],
        tell: &mut dyn FnMut(ShellEvent),
    ) -> Result<i32> {
        Protection::best()?;
        planned.pipeline.ensure_has_shell(planned.pipeline.job(job).stage)?;
        ensure_has_inputs(&planned, job)?;
        let (store, workspace) = (self.store(), Workspace::open(self.store())?);
        // A plan pins nothing. Looking the inputs up again keeps them from `gc` until the end.
        let inputs = planned.inputs(job);
        let mut resolver = Resolver::new(&self.context, planned, Some(&workspace))?;
        resolver.resolve(&inputs)?;
        resolver.resolve(&[job])?;
        ensure_has_inputs(&resolver.ledger, job)?;

        let task = Task { umask: workspace.users_umask(), ..resolver.task(job) };
        let asked = task.spec.resources;
        let gpus = if asked.gpus > 0 { machine::gpus() } else { &[] };
        if gpus.len() < asked.gpus {
            let (asked, has) = (words::count(asked.gpus, "GPU"), gpus.len());
            tell(ShellEvent::Note(format!("the job asks for {asked}, and this machine has {has}")));
        }
        let grant = Grant {
            cores: asked.cores.unwrap_or(1).min(self.cores()),
            gpus: gpus.iter().take(asked.gpus).cloned().collect(),
        };
        let watchers = Watchers::new(store.top(), &store.checkpoints());
        let venue = Venue::new(&workspace.scratch, &self.context.sources, &self.devices, watchers);
        interactive::open(&task, &grant, &venue, &workspace, program, tell)
    }
}

impl Pipeline {
    /// Refuses a stage that runs no command, and says what to do instead.
    pub fn ensure_has_shell(&self, stage: StageId) -> Result<()> {
        let stage = self.stage(stage);
        let name = &stage.name;
        match &stage.action {
            Action::Command { .. } => Ok(()),
            Action::Builtin(builtin) => bail!(
                "`{name}` uses the built-in `{}`, which runs inside pipe and has no shell; \
                 `pipe log` shows what it printed, and `pipe path` its output",
                builtin.name
            ),
            Action::Select => bail!(
                "`{name}` is a `select`, which runs nothing; open a job of `{}` instead",
                self.stage(stage.inputs[0]).name
            ),
        }
    }
}

/// A job gets its key once it has all the inputs that it needs.
fn ensure_has_inputs(ledger: &Ledger, job: JobId) -> Result<()> {
    let (pipeline, outcome) = (&ledger.pipeline, ledger.outcome(job));
    let lacks_result = |input: &JobId| ledger.outcome(*input).entry.is_none();
    if outcome.key.is_none()
        && let Some(input) = ledger.inputs(job).into_iter().find(lacks_result)
    {
        bail!(
            "{} needs {}, which has no result for its present key ({})\n\
             hint: `pipe run FILE {}` with the same options makes it",
            pipeline.name(job),
            pipeline.name(input),
            ledger.outcome(input).explanation().unwrap_or_default(),
            pipeline.stage(pipeline.job(input).stage).name
        );
    }
    ensure!(outcome.key.is_some(), "{}", outcome.explanation().unwrap_or_default());
    Ok(())
}
