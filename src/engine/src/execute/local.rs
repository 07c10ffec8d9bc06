//! Runs jobs on this machine: built-ins in threads, commands in child processes.

use super::{
    Ended, Ending, Executor, Grant, Task,
    attempt::{Venue, perform},
    control::{Control, Stop},
};
use crate::{Failure, pipeline::JobId, store::Workspace};
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{
        Arc,
        mpsc::{Receiver, Sender, channel},
    },
    thread::Scope,
    time::{Duration, Instant},
};

type Order = (Task, Grant, Arc<Control>);

pub struct Local<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    workspace: &'env Workspace,
    venue: &'env Venue<'env>,
    /// Each running job's control, and the thread that works on it.
    running: HashMap<JobId, (Arc<Control>, Sender<Order>)>,
    idle: Vec<Sender<Order>>,
    /// `None` only wakes the scheduler.
    news: (Sender<Option<Ended>>, Receiver<Option<Ended>>),
}

impl Local<'_, '_> {
    /// Gives `work` an executor. Its threads have ended when this returns.
    pub fn with<T>(workspace: &Workspace, venue: &Venue, work: impl FnOnce(&mut Local) -> T) -> T {
        std::thread::scope(|scope| {
            work(&mut Local {
                scope,
                workspace,
                venue,
                running: HashMap::new(),
                idle: Vec::new(),
                news: channel(),
            })
        })
    }

    /// What is sent here comes out of [`Executor::poll`].
    pub fn news(&self) -> Sender<Option<Ended>> {
        self.news.0.clone()
    }

    fn hire(&self) -> Sender<Order> {
        let (orders, queue) = channel::<Order>();
        let (workspace, venue, news) = (self.workspace, self.venue, self.news());
        self.scope.spawn(move || {
            for (task, grant, control) in queue {
                let (job, started) = (task.job, Instant::now());
                let ending = catch_unwind(AssertUnwindSafe(|| {
                    perform(task, &grant, &control, venue, workspace)
                }))
                .unwrap_or_else(|_| Ending::Void(Failure::new("pipe panicked; this is a bug")));
                news.send(Some(Ended { job, ending, seconds: started.elapsed().as_secs_f64() }))
                    .ok();
            }
        });
        orders
    }
}

impl Executor for Local<'_, '_> {
    fn start(&mut self, task: Task, grant: Grant) {
        let news = self.news.0.clone();
        let control = Arc::new(Control::new(grant.cores, task.spec.resources.timeout, move || {
            drop(news.send(None))
        }));
        let (job, worker) = (task.job, self.idle.pop().unwrap_or_else(|| self.hire()));
        worker.send((task, grant, control.clone())).expect("a worker outlives its queue");
        self.running.insert(job, (control, worker));
    }

    fn offer(&mut self, job: JobId, cores: usize) -> usize {
        self.running[&job].0.offer(cores)
    }

    fn poll(&mut self, patience: Duration) -> Vec<Ended> {
        let first = self.news.1.recv_timeout(patience).ok();
        let ended: Vec<Ended> = first.into_iter().chain(self.news.1.try_iter()).flatten().collect();
        self.idle.extend(
            ended.iter().filter_map(|it| self.running.remove(&it.job)).map(|(_, worker)| worker),
        );
        self.running.values().for_each(|(control, _)| control.tick());
        ended
    }

    fn steps(&self, job: JobId) -> Option<(u64, u64)> {
        self.running[&job].0.steps()
    }

    fn out(&self, job: JobId) -> Option<Arc<Path>> {
        self.running[&job].0.out()
    }

    fn interrupt(&mut self) {
        self.running.values().for_each(|(control, _)| control.stop(Stop::Interrupt));
    }

    fn notes(&mut self) -> Vec<String> {
        self.venue.take_notes()
    }
}
