//! Runs jobs through Slurm or HTCondor.
//!
//! A job becomes a [`Ticket`](ticket::Ticket): a folder in the cache that outlives the run. The
//! scheduler starts a [`worker`] in it, or in a copy of it, which leaves the output and a receipt.
//! The `dispatcher` submits tickets, watches the queue, and commits what comes back. Only it writes
//! to the rest of the cache, so a worker takes no lock and needs no shared file system.

mod bundle;
mod call;
mod condor;
mod dispatcher;
mod order;
mod queue;
mod reasons;
mod slurm;
#[cfg(test)]
mod tests;
mod ticket;
pub mod worker;

pub use call::Calls;
pub(crate) use ticket::strays;

use crate::{
    execute::{Ended, Executor, Grant, Local, Task, Venue},
    pipeline::{Action, JobId, Pipeline},
    site::{Scheduler, Site},
    store::Workspace,
};
use anyhow::{Result, ensure};
use dispatcher::{Dispatcher, Request, Shared};
use queue::Queue;
use std::{
    collections::HashSet,
    env,
    path::Path,
    sync::Arc,
    sync::mpsc::{Sender, channel},
    time::Duration,
};

impl Site {
    /// Whether a job's files travel with it.
    fn transfers(&self) -> bool {
        self.scheduler == Scheduler::Htcondor && !self.shared_file_system
    }

    /// Names the queue that this run can see. Each of HTCondor's submit nodes has its own.
    fn sender(&self) -> String {
        let user = rustix::process::getuid().as_raw();
        match self.scheduler {
            Scheduler::Slurm => format!("Slurm by user {user}"),
            Scheduler::Htcondor => format!("HTCondor on {} by user {user}", crate::machine::host()),
        }
    }

    fn queue(&self) -> Box<dyn Queue + '_> {
        match self.scheduler {
            Scheduler::Slurm => Box::new(slurm::Slurm::new(self)),
            Scheduler::Htcondor => Box::new(condor::Condor::new(self)),
        }
    }

    /// Refuses, before any job starts, a missing scheduler and what must not be sent to it.
    pub(crate) fn admit(
        &self,
        pipeline: &Pipeline,
        jobs: impl Iterator<Item = JobId>,
    ) -> Result<()> {
        let path = env::var_os("PATH").unwrap_or_default();
        for program in self.queue().programs() {
            ensure!(
                env::split_paths(&path).any(|folder| folder.join(program).is_file()),
                "--executor {} needs `{program}`, which is not on PATH; run pipe on a submit node of {}",
                self.scheduler.word(),
                self.scheduler
            );
        }
        for job in jobs.map(|job| pipeline.job(job)).filter(|job| !job.spec.resources.local) {
            let stage = pipeline.stage(job.stage);
            ensure!(
                job.spec.environment.iter().all(|it| it.is_image()) || !self.transfers(),
                "`{}` has an `environment`, which is built in the cache and cannot travel to a node; \
                 give the stage `local: true` or a `.sif` image, or the site file \
                 `shared_file_system: true` if the nodes see the cache",
                stage.name
            );
            let has_env = matches!(&stage.action, Action::Command { env, .. } if !env.is_empty());
            let field = if has_env { "env" } else { "pass_env" };
            let has_env = has_env || !job.spec.pass_env.is_empty();
            ensure!(
                !has_env || self.pass_env || self.scheduler == Scheduler::Slurm,
                "`{}` has `{field}`, whose values HTCondor would show to every user of the pool; give \
                 the stage `local: true`, or the site file `pass_env: true`",
                stage.name
            );
        }
        Ok(())
    }
}

/// Sends each job to the cluster, unless its stage is `local`.
pub(crate) struct Cluster<'a> {
    local: &'a mut dyn Executor,
    requests: Sender<Request>,
    remote: HashSet<JobId>,
    shared: &'a Shared,
}

impl Cluster<'_> {
    /// Gives `work` an executor, and counts the calls to the scheduler.
    pub fn with<T>(
        site: &Site,
        workspace: &Workspace,
        venue: &Venue,
        work: impl FnOnce(&mut dyn Executor) -> T,
    ) -> (T, Calls) {
        let (shared, (requests, inbox)) = (&Shared::default(), channel());
        let sources = venue.sources;
        Local::with(workspace, venue, |local| {
            let news = local.news();
            std::thread::scope(|scope| {
                let dispatch = move || {
                    let queue = site.queue();
                    Dispatcher::new(site, &*queue, workspace, sources, shared, news).run(&inbox);
                    queue.calls()
                };
                let dispatcher = scope.spawn(dispatch);
                let result = work(&mut Cluster { local, requests, remote: HashSet::new(), shared });
                (result, dispatcher.join().expect("the dispatcher does not panic"))
            })
        })
    }
}

impl Executor for Cluster<'_> {
    fn start(&mut self, task: Task, grant: Grant) {
        if task.spec.resources.local {
            return self.local.start(task, grant);
        }
        self.remote.insert(task.job);
        self.requests
            .send(Request::Start(Box::new(task)))
            .expect("the dispatcher outlives the run");
    }

    fn offer(&mut self, job: JobId, cores: usize) -> usize {
        self.local.offer(job, cores)
    }

    fn poll(&mut self, patience: Duration) -> Vec<Ended> {
        let ended = self.local.poll(patience);
        for it in &ended {
            self.remote.remove(&it.job);
        }
        ended
    }

    fn steps(&self, job: JobId) -> Option<(u64, u64)> {
        if self.remote.contains(&job) { self.shared.steps(job) } else { self.local.steps(job) }
    }

    fn out(&self, job: JobId) -> Option<Arc<Path>> {
        if self.remote.contains(&job) { self.shared.out(job) } else { self.local.out(job) }
    }

    fn is_queued(&self, job: JobId) -> bool {
        self.remote.contains(&job) && self.shared.out(job).is_none()
    }

    fn interrupt(&mut self) {
        self.local.interrupt();
        self.requests.send(Request::Interrupt).expect("the dispatcher outlives the run");
    }

    fn notes(&mut self) -> Vec<String> {
        [self.local.notes(), self.shared.take_notes()].concat()
    }
}
