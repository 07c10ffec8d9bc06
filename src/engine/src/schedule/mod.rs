//! Takes each job of a run to its end.
//!
//! ```text
//! waiting ─ inputs settled ─┬→ cached, or skipped after a failure upstream
//!                           ├→ following ─ the job with its key ends ─→ cached or failed
//!                           └→ queued ⇄ elsewhere (another run holds the key)
//!                                ⇅ retry
//!                              running ─→ ran or failed, or resolved anew if a file was edited
//! ```
//!
//! A job is in the [`Frontier`] while it waits, and then in exactly one of `followers`, the
//! [`Pool`]'s queue, `elsewhere` and `running`.

mod forecast;
mod policy;
mod pool;
mod progress;
#[cfg(test)]
mod tests;

pub use forecast::Estimate;
pub use progress::{Event, Progress, RunningJob};
pub(crate) use {forecast::Forecast, pool::Capacity};

use crate::{
    Digest, Failure, Outcome, Project, Status,
    execute::{Ended, Ending, Executor, Task},
    pipeline::JobId,
    resolve::{Resolver, frontier::Frontier},
    store::{Entry, Lock, Workspace},
};
use anyhow::Result;
use policy::Policy;
use pool::Pool;
use progress::Pace;
use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// How often signals, timeouts, other runs' locks and progress are looked at.
const TICK: Duration = Duration::from_millis(50);
/// How often a job gets a new key because a file was edited while it was queued.
const NEW_KEYS: u32 = 3;
const INTERRUPTED: &str = "the run was interrupted";

pub(crate) struct Scheduler<'a> {
    project: &'a Project<'a>,
    workspace: &'a Workspace,
    resolver: Resolver<'a>,
    frontier: Frontier<'a>,
    pool: Pool,
    forecast: Forecast<'a>,
    policy: Policy,
    /// The first job with each outdated key. It does the work for all.
    leaders: HashMap<Digest, JobId>,
    followers: HashMap<JobId, Vec<JobId>>,
    elsewhere: Vec<JobId>,
    running: BTreeMap<JobId, (Lock, Pace)>,
    retried: HashMap<JobId, u32>,
    rekeyed: HashMap<JobId, u32>,
    /// Jobs whose keys no longer fit their files.
    edited: Vec<JobId>,
    /// Jobs that are resolved and not yet sorted.
    fresh: Vec<JobId>,
    settled: usize,
    total: usize,
    tell: &'a mut dyn FnMut(Event),
}

impl<'a> Scheduler<'a> {
    /// Settles what is cached, and checks the rest. No job has started if this fails.
    pub fn new(
        project: &'a Project<'a>,
        workspace: &'a Workspace,
        capacity: Capacity,
        tell: &'a mut dyn FnMut(Event),
    ) -> Result<Self> {
        let pipeline = project.pipeline;
        let mut resolver = Resolver::new(project, Some(workspace))?;
        let mut frontier = Frontier::new(pipeline, &project.selected);
        let mut fresh = Vec::new();
        while let Some(wave) = frontier.wave() {
            resolver.resolve(&wave)?;
            for job in wave {
                match resolver.outcome(job).status {
                    Status::Cached => frontier.settle(job),
                    _ => fresh.push(job),
                }
            }
        }
        let left: Vec<_> =
            project.jobs().filter(|&job| resolver.outcome(job).status != Status::Cached).collect();
        left.iter().try_for_each(|&job| capacity.admit(pipeline, job))?;
        Ok(Self {
            project,
            workspace,
            forecast: Forecast::new(
                pipeline,
                capacity.cores + capacity.places.unwrap_or(0),
                left.iter().map(|&job| (job, resolver.seconds(job))),
            ),
            resolver,
            frontier,
            pool: Pool::new(capacity),
            policy: Policy::All,
            leaders: HashMap::new(),
            followers: HashMap::new(),
            elsewhere: Vec::new(),
            running: BTreeMap::new(),
            retried: HashMap::new(),
            rekeyed: HashMap::new(),
            edited: Vec::new(),
            fresh,
            settled: 0,
            total: left.len(),
            tell,
        })
    }

    /// Gives every job's outcome, and the error of the cache's own that cut the run short.
    pub fn run(
        mut self,
        executor: &mut dyn Executor,
        interrupt: &AtomicBool,
    ) -> (Vec<Outcome>, Option<anyhow::Error>) {
        let (mut error, mut stopping, mut ticked) = (None, false, Instant::now());
        if self.total > 0 {
            self.report(executor, stopping);
        }
        loop {
            if !stopping && interrupt.load(Ordering::Relaxed) {
                stopping = true;
                self.policy = Policy::Nothing(INTERRUPTED);
                executor.interrupt();
                (self.tell)(Event::Stopping);
            }
            if let Err(fault) = self.advance(executor) {
                self.policy = Policy::Nothing("the cache could not be written");
                error.get_or_insert(fault);
            }
            if self.running.is_empty() && (self.elsewhere.is_empty() || error.is_some()) {
                break;
            }
            for ended in executor.poll(TICK) {
                self.end(ended);
            }
            executor.notes().into_iter().for_each(|note| (self.tell)(Event::Note(note)));
            self.resolver.forget_files();
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                self.look_elsewhere();
                self.report(executor, stopping);
            }
        }
        for job in self.project.jobs() {
            let outcome = self.resolver.outcome_mut(job);
            if matches!(outcome.status, Status::Waiting | Status::Outdated) {
                outcome.status = Status::Skipped;
                outcome.reason = self.policy.objection(job).map(String::from);
            }
        }
        (self.resolver.outcomes, error)
    }

    /// Does all that can be done without waiting.
    fn advance(&mut self, executor: &mut dyn Executor) -> Result<()> {
        let mut starting = Vec::new();
        let filled = self.fill(executor, &mut starting);
        // Lending comes first, so that a job has its cores from its first step.
        let mut offer =
            |job, cores| if starting.contains(&job) { cores } else { executor.offer(job, cores) };
        self.pool.lend(&mut offer);
        for job in starting {
            let (first, umask) = (!self.retried.contains_key(&job), self.workspace.users_umask());
            let task = Task { first, umask, ..self.resolver.task(job) };
            self.forecast.remove(job);
            (self.tell)(Event::Started(job, self.resolver.outcome(job)));
            executor.start(task, self.pool.grant(job));
        }
        filled
    }

    fn fill(&mut self, executor: &mut dyn Executor, starting: &mut Vec<JobId>) -> Result<()> {
        loop {
            std::mem::take(&mut self.fresh).into_iter().for_each(|job| self.sort(job));
            let edited = Some(std::mem::take(&mut self.edited)).filter(|jobs| !jobs.is_empty());
            if let Some(wave) = edited.or_else(|| self.frontier.wave()) {
                self.resolver.resolve(&wave)?;
                self.fresh = wave;
            } else if let Some(job) = self.pool.take(&mut |job, cores| executor.offer(job, cores)) {
                let claimed = self.claim(job);
                if matches!(claimed, Ok(true)) {
                    starting.push(job);
                } else {
                    self.pool.release(job);
                }
                claimed?;
            } else if self.fresh.is_empty() {
                return Ok(());
            }
        }
    }

    /// Sends a job that has just been resolved on its way.
    fn sort(&mut self, job: JobId) {
        let outcome = self.resolver.outcome(job);
        let Some(key) = outcome.key.filter(|_| outcome.status == Status::Outdated) else {
            if outcome.status == Status::Failed {
                (self.tell)(Event::Ended(job, outcome));
            }
            return self.settle(job);
        };
        let leader = *self.leaders.entry(key).or_insert(job);
        match self.resolver.outcome(leader).status {
            Status::Outdated if leader != job => {
                self.forecast.remove(job);
                self.followers.entry(leader).or_default().push(job);
            }
            status @ (Status::Ran | Status::Failed)
                if status == Status::Ran || !self.is_allowed_more(job, leader) =>
            {
                self.follow(job, leader);
                self.settle(job);
            }
            _ => {
                self.leaders.insert(key, job);
                self.enqueue(job);
            }
        }
    }

    /// Whether a job might succeed where another with its key has failed.
    fn is_allowed_more(&self, job: JobId, leader: JobId) -> bool {
        let [own, other] = [job, leader].map(|it| self.project.pipeline.job(it).spec.resources);
        own.timeout.unwrap_or(Duration::MAX) > other.timeout.unwrap_or(Duration::MAX)
            || own.memory > other.memory
            || own.retries > other.retries
    }

    fn enqueue(&mut self, job: JobId) {
        self.pool.enqueue(self.project.pipeline, job, self.forecast.priority(job));
    }

    fn key(&self, job: JobId) -> Digest {
        self.resolver.outcome(job).key.expect("a queued job has a key")
    }

    /// Whether the job is this run's to start. If not, it has been sent elsewhere or settled.
    fn claim(&mut self, job: JobId) -> Result<bool> {
        if let Some(reason) = self.policy.objection(job) {
            self.skip(job, reason);
            return Ok(false);
        }
        let Some(lock) = self.workspace.try_lock(self.key(job))? else {
            (self.tell)(Event::Elsewhere(job));
            self.elsewhere.push(job);
            return Ok(false);
        };
        if !self.project.is_forced(job) {
            let _gate = self.workspace.hold_gc()?;
            let holds = |entry: &Entry| self.resolver.holds(entry);
            if let Some(entry) = self.workspace.store.lookup(self.key(job), holds).entry() {
                self.workspace.pin([&entry])?;
                self.resolver.outcome_mut(job).reason = Some("another run made it".into());
                self.succeed(job, Status::Cached, entry);
                return Ok(false);
            }
        }
        self.running.insert(job, (lock, Pace::new()));
        Ok(true)
    }

    /// Queues the jobs whose keys other runs have let go of.
    fn look_elsewhere(&mut self) {
        let held = |job: &JobId| {
            self.policy.objection(*job).is_none()
                && matches!(self.workspace.try_lock(self.key(*job)), Ok(None))
        };
        let (held, free): (Vec<_>, Vec<_>) = self.elsewhere.iter().partition(|job| held(job));
        self.elsewhere = held;
        if !free.is_empty() {
            // If that run was killed, this brings its checkpoints back.
            self.workspace.bury_the_dead();
        }
        free.into_iter().for_each(|job| self.enqueue(job));
    }

    fn end(&mut self, Ended { job, ending, seconds }: Ended) {
        self.running.remove(&job);
        self.pool.release(job);
        *self.resolver.outcome_mut(job).seconds.get_or_insert(0.0) += seconds;
        let retries = self.project.pipeline.job(job).spec.resources.retries;
        let may_retry = self.retried.get(&job).copied().unwrap_or(0) < retries
            && self.policy.objection(job).is_none();
        match ending {
            Ending::Done(entry) => {
                self.forecast.learn(job, seconds);
                self.succeed(job, Status::Ran, entry);
            }
            Ending::Failed(failure) if may_retry => {
                *self.retried.entry(job).or_default() += 1;
                (self.tell)(Event::Retrying(job, &failure));
                self.enqueue(job);
            }
            Ending::Edited(_) if self.rekeyed.get(&job).is_none_or(|&count| count < NEW_KEYS) => {
                *self.rekeyed.entry(job).or_default() += 1;
                self.leaders.remove(&self.key(job));
                self.edited.push(job);
                self.edited.extend(self.followers.remove(&job).unwrap_or_default());
            }
            Ending::Failed(failure) | Ending::Void(failure) | Ending::Edited(failure) => {
                self.fail(job, failure)
            }
            Ending::Interrupted => self.skip(job, INTERRUPTED),
        }
    }

    fn succeed(&mut self, job: JobId, status: Status, entry: Entry) {
        let outcome = self.resolver.outcome_mut(job);
        (outcome.status, outcome.entry) = (status, Some(Arc::new(entry)));
        if status == Status::Ran {
            (self.tell)(Event::Ended(job, outcome));
        }
        self.settle(job);
    }

    fn fail(&mut self, job: JobId, failure: Failure) {
        let outcome = self.resolver.outcome_mut(job);
        (outcome.status, outcome.failure) = (Status::Failed, Some(Arc::new(failure)));
        (self.tell)(Event::Ended(job, outcome));
        let followers = self.followers.remove(&job).unwrap_or_default().into_iter();
        let (hopeful, alike): (Vec<_>, _) =
            followers.partition(|&it| self.is_allowed_more(it, job));
        self.fresh.extend(hopeful);
        self.followers.insert(job, alike);
        self.settle(job);
    }

    /// A job that shares its key may be one that can still start, so each is sorted anew.
    fn skip(&mut self, job: JobId, reason: &str) {
        let outcome = self.resolver.outcome_mut(job);
        (outcome.status, outcome.reason) = (Status::Skipped, Some(reason.into()));
        self.fresh.extend(self.followers.remove(&job).unwrap_or_default());
        self.settle(job);
    }

    fn follow(&mut self, job: JobId, leader: JobId) {
        let Outcome { status, key, entry, failure, .. } = self.resolver.outcome(leader).clone();
        let status = if status == Status::Ran { Status::Cached } else { status };
        let reason = Some(self.project.same_as(leader));
        *self.resolver.outcome_mut(job) =
            Outcome { status, key, entry, failure, reason, seconds: None };
    }

    /// Lets the jobs that need this one, or its followers, go on.
    fn settle(&mut self, leader: JobId) {
        let mut jobs = self.followers.remove(&leader).unwrap_or_default();
        jobs.iter().for_each(|&job| self.follow(job, leader));
        jobs.push(leader);
        if self.resolver.outcome(leader).status == Status::Failed && !self.project.keep_going {
            self.policy.note_failure(self.project.pipeline, self.project.jobs(), &jobs);
        }
        for job in jobs {
            self.settled += 1;
            self.forecast.remove(job);
            self.frontier.settle(job);
        }
    }

    fn report(&mut self, executor: &dyn Executor, is_stopping: bool) {
        let observe = |(&job, (_, pace)): (_, &mut (_, Pace))| {
            pace.observe(job, executor, self.forecast.seconds(job))
        };
        let running: Vec<_> = self.running.iter_mut().map(observe).collect();
        let times: Vec<_> = running.iter().map(|it| (it.job, it.seconds, it.left)).collect();
        let left = self.forecast.left(&times);
        (self.tell)(Event::Progress(Progress {
            settled: self.settled,
            total: self.total,
            left,
            running,
            is_stopping,
            outcomes: &self.resolver.outcomes,
            expected: &|job| self.forecast.seconds(job),
        }));
    }
}
