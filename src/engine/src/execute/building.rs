//! Builds each environment once, when the first job that needs it is about to start.
//!
//! A cluster's jobs wait for that here too, so their nodes need no network and take no lock.

use super::{Control, Ended, Ending, Executor, Grant, Stop, Task, Venue};
use crate::{
    Digest, Failure, disk, environment::Environment, pipeline::JobId, store::Workspace, words,
};
use anyhow::{Result, anyhow, ensure};
use pipe_api::Interrupted;
use std::{
    collections::HashMap,
    fs::File,
    io::Write,
    path::Path,
    process::Command,
    sync::Arc,
    thread::{self, Scope, ScopedJoinHandle},
    time::{Duration, Instant},
};

/// How often another run's lock is tried.
const PAUSE: Duration = Duration::from_millis(50);

/// An executor that holds a task back until its environment is there, and then hands it on.
pub struct Building<'scope, 'env> {
    next: &'scope mut dyn Executor,
    scope: &'scope Scope<'scope, 'env>,
    workspace: &'env Workspace,
    venue: &'env Venue<'env>,
    under_way: HashMap<Digest, Build<'scope>>,
    /// A build that has failed is not tried again in this run.
    ended: HashMap<Digest, Result<()>>,
    held: HashMap<JobId, (Task, Grant)>,
    is_stopping: bool,
}

impl Building<'_, '_> {
    /// Gives `work` an executor. Its threads have ended when this returns.
    pub fn with<T>(
        next: &mut dyn Executor,
        workspace: &Workspace,
        venue: &Venue,
        work: impl FnOnce(&mut dyn Executor) -> T,
    ) -> T {
        thread::scope(|scope| {
            let (under_way, ended, held) = Default::default();
            let is_stopping = false;
            work(&mut Building {
                next,
                scope,
                workspace,
                venue,
                under_way,
                ended,
                held,
                is_stopping,
            })
        })
    }

    /// Starts the held tasks whose environments are there, and ends those that will have none.
    fn release(&mut self) -> Vec<Ended> {
        let finished = self.under_way.extract_if(|_, build| build.has_ended());
        self.ended.extend(finished.map(|(id, build)| (id, build.finish())));
        let is_due =
            |task: &Task| task.environment.iter().all(|it| self.ended.contains_key(&it.id));
        let mut due = Vec::from_iter(self.held.extract_if(|_, (task, _)| is_due(task)));
        due.sort_by_key(|(job, _)| *job);
        let mut ended = Vec::new();
        for (job, (task, grant)) in due {
            let environment = task.environment.as_ref().expect("no other task is held");
            let ending = match &self.ended[&environment.id] {
                _ if self.is_stopping => Ending::Interrupted,
                Err(error) => Ending::Void(failure(environment, error)),
                Ok(()) => {
                    self.next.start(task, grant);
                    continue;
                }
            };
            ended.push(Ended { job, ending, seconds: 0.0 });
        }
        ended
    }
}

impl Executor for Building<'_, '_> {
    fn start(&mut self, task: Task, grant: Grant) {
        let is_there = |it: &Arc<Environment>| self.ended.get(&it.id).is_some_and(Result::is_ok);
        let Some(environment) = task.environment.clone().filter(|it| !is_there(it)) else {
            return self.next.start(task, grant);
        };
        if !self.ended.contains_key(&environment.id) {
            let (scope, workspace, venue) = (self.scope, self.workspace, self.venue);
            let build = self.under_way.entry(environment.id);
            build.or_insert_with(|| Build::start(scope, environment, workspace, venue));
        }
        self.held.insert(task.job, (task, grant));
    }

    fn offer(&mut self, job: JobId, cores: usize) -> usize {
        if self.held.contains_key(&job) { cores } else { self.next.offer(job, cores) }
    }

    fn poll(&mut self, patience: Duration) -> Vec<Ended> {
        let mut ended = self.next.poll(patience);
        ended.extend(self.release());
        ended
    }

    fn steps(&self, job: JobId) -> Option<(u64, u64)> {
        if self.held.contains_key(&job) { None } else { self.next.steps(job) }
    }

    fn out(&self, job: JobId) -> Option<Arc<Path>> {
        if self.held.contains_key(&job) { None } else { self.next.out(job) }
    }

    fn is_queued(&self, job: JobId) -> bool {
        self.next.is_queued(job)
    }

    fn interrupt(&mut self) {
        self.is_stopping = true;
        self.under_way.values().for_each(Build::interrupt);
        self.next.interrupt();
    }

    fn notes(&mut self) -> Vec<String> {
        self.next.notes()
    }
}

/// A thread that makes sure that an environment is there.
pub(super) struct Build<'scope> {
    control: Arc<Control>,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

impl<'scope> Build<'scope> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        environment: Arc<Environment>,
        workspace: &'scope Workspace,
        venue: &'scope Venue,
    ) -> Self {
        let control = Arc::new(Control::new(1, None, || ()));
        let own = control.clone();
        Self { control, thread: scope.spawn(move || provide(&environment, workspace, venue, &own)) }
    }

    pub fn interrupt(&self) {
        self.control.stop(Stop::Interrupt);
    }

    /// Asking also kills a tool that has ignored an interrupt for too long.
    pub fn has_ended(&self) -> bool {
        self.control.tick();
        self.thread.is_finished()
    }

    pub fn finish(self) -> Result<()> {
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("pipe panicked; this is a bug")))
    }
}

/// Pins the environment, and builds it unless it is whole or another run is at it.
fn provide(
    environment: &Environment,
    workspace: &Workspace,
    venue: &Venue,
    control: &Control,
) -> Result<()> {
    workspace.pin_environment(environment.name())?;
    while !environment.is_whole() {
        ensure!(control.stopped().is_none(), Interrupted);
        match workspace.try_lock(environment.id)? {
            Some(_) if environment.is_whole() => {}
            Some(_lock) => return build(environment, venue, control),
            None => {
                venue.note(format!("waiting for another run to build {environment}"));
                thread::sleep(PAUSE);
            }
        }
    }
    environment.touch();
    Ok(())
}

/// The caller holds the lock, or has the folder to itself.
pub fn build(environment: &Environment, venue: &Venue, control: &Control) -> Result<()> {
    let (started, log, watchdog) = (Instant::now(), environment.log(), venue.watchdog()?);
    let shown = log.strip_prefix(&venue.sources.root).unwrap_or(&log).display();
    let run = |mut command: Command| {
        let tool = disk::name(command.get_program().as_ref()).to_owned();
        let mut log = File::options().create(true).append(true).open(&log)?;
        let words = Vec::from_iter(command.get_args().map(|it| it.to_string_lossy()));
        writeln!(log, "$ {tool} {}", words.join(" "))?;
        venue.note(format!("building {environment} with {tool}; its log is {shown}"));
        command.stdout(log.try_clone()?).stderr(log);
        let status = watchdog.run(command, control, |mut command| command.spawn());
        // A tool that was told to stop may exit with 0, and half an environment.
        ensure!(control.stopped().is_none(), Interrupted);
        let status = status?;
        ensure!(status.success(), "`{tool}` failed with {}", status.to_string().replace(':', ""));
        Ok(())
    };
    environment.build(venue.sources, &run)?;
    let time = words::duration(started.elapsed().as_secs_f64());
    venue.note(format!("built {environment} in {time}"));
    Ok(())
}

/// The whole of what went wrong, for where no job shows a log.
pub fn with_log(environment: &Environment, error: &anyhow::Error) -> anyhow::Error {
    let failure = failure(environment, error);
    let hint = failure.hint.iter().map(|hint| format!("hint: {hint}"));
    let lines = [failure.message.clone()].into_iter().chain(failure.tail()).chain(hint);
    anyhow!("{}", Vec::from_iter(lines).join("\n"))
}

/// An error's last line may be a hint, as elsewhere.
fn failure(environment: &Environment, error: &anyhow::Error) -> Failure {
    let text = format!("cannot build {environment}: {error:#}");
    let (message, hint) =
        text.split_once("\nhint: ").map_or((&*text, None), |it| (it.0, Some(it.1)));
    let log = Some(environment.log()).filter(|log| log.exists());
    Failure { hint: hint.map(String::from), log, ..Failure::new(message) }
}
