//! Takes each job of a run to its end. [`board`] shows the states that it goes through.

mod board;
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
    Digest, Ledger, Outcome, Status,
    execute::{Ended, Ending, Executor, Task},
    pipeline::{JobId, Pipeline, Spec},
    resolve::{Share, Step, Walk},
    store::{Entry, Workspace},
};
use anyhow::Result;
use board::{Board, State};
use policy::Policy;
use pool::Pool;
use progress::Pace;
use std::{
    collections::HashMap,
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

/// Refuses jobs that the place where they would run cannot take.
pub(crate) type Admit<'a> = &'a dyn Fn(&Pipeline, &[JobId]) -> Result<()>;

pub(crate) struct Scheduler<'a> {
    workspace: &'a Workspace,
    walk: Walk<'a>,
    board: Board,
    pool: Pool,
    forecast: Forecast,
    policy: Policy,
    admit: Admit<'a>,
    retried: HashMap<JobId, u32>,
    rekeyed: HashMap<JobId, u32>,
    /// Of the jobs that were not cached at the start.
    settled: usize,
    total: usize,
    /// How many of the pipeline's notes and warnings have been told.
    told: [usize; 2],
    /// The first that was no job's.
    error: Option<anyhow::Error>,
    tell: &'a mut dyn FnMut(&Ledger, Event),
}

impl<'a> Scheduler<'a> {
    /// Settles what is cached, and checks the rest. No job has started if this fails.
    pub fn new(
        mut walk: Walk<'a>,
        workspace: &'a Workspace,
        capacity: Capacity,
        admit: Admit<'a>,
        tell: &'a mut dyn FnMut(&Ledger, Event),
    ) -> Result<Self> {
        let mut board = Board::default();
        while let Some(step) = walk.step()? {
            match step {
                Step::Resolved(wave) => wave.into_iter().for_each(|job| {
                    let is_cached = walk.ledger().outcome(job).status == Status::Cached;
                    board.set(job, if is_cached { State::Settled } else { State::Resolved });
                    is_cached.then(|| walk.settle(job));
                }),
                Step::Grown(_) => {}
                Step::Fetching(amount) => tell(walk.ledger(), Event::Fetching(amount)),
                Step::Reopened(jobs) => {
                    jobs.into_iter().for_each(|it| board.set(it, State::Waiting))
                }
                Step::Refused(error) => return Err(error),
            }
            tell_of_remote(&walk, tell);
        }
        let left = Vec::from_iter(walk.ledger().jobs().filter(|&job| board.is_to_come(job)));
        let mut scheduler = Self {
            workspace,
            walk,
            board,
            forecast: Forecast::new(capacity.cores + capacity.places.unwrap_or(0)),
            pool: Pool::new(capacity),
            policy: Policy::default(),
            admit,
            retried: HashMap::new(),
            rekeyed: HashMap::new(),
            settled: 0,
            total: 0,
            told: [0; 2],
            error: None,
            tell,
        };
        scheduler.take_in(&left)?;
        Ok(scheduler)
    }

    /// Prepares for jobs that are new to the run.
    fn take_in(&mut self, new: &[JobId]) -> Result<()> {
        let (resolver, ledger) = (&self.walk.resolver, self.walk.ledger());
        let Pipeline { notes, warnings, .. } = &ledger.pipeline;
        notes.iter().skip(self.told[0]).for_each(|it| (self.tell)(ledger, Event::Note(it.clone())));
        warnings
            .iter()
            .skip(self.told[1])
            .for_each(|it| (self.tell)(ledger, Event::Warning(it.clone())));
        self.told = [notes.len(), warnings.len()];
        self.total += new.len();
        self.policy.grow(ledger);
        let left = ledger.jobs().filter(|&job| self.board.is_to_come(job));
        self.forecast.expect(ledger, left.map(|job| (job, resolver.seconds(job))));
        (self.admit)(&ledger.pipeline, new)?;
        new.iter().try_for_each(|&job| self.pool.admit(&ledger.pipeline, job))
    }

    /// Gives every job's outcome, and the error outside any job that cut the run short.
    pub fn run(
        mut self,
        executor: &mut dyn Executor,
        interrupt: &AtomicBool,
    ) -> (Ledger, Option<anyhow::Error>) {
        let (mut is_broken, mut stopping, mut ticked) = (false, false, Instant::now());
        if self.total > 0 {
            self.report(executor, stopping);
        }
        loop {
            if !stopping && interrupt.load(Ordering::Relaxed) {
                stopping = true;
                self.policy.stop(INTERRUPTED);
                executor.interrupt();
                (self.tell)(self.walk.ledger(), Event::Stopping);
            }
            if let Err(error) = self.advance(executor) {
                is_broken = true;
                self.policy.stop("the cache could not be written");
                self.error.get_or_insert(error);
            }
            if self.board.running().is_empty() && (self.board.elsewhere().is_empty() || is_broken) {
                break;
            }
            for ended in executor.poll(TICK) {
                self.end(ended);
            }
            executor
                .notes()
                .into_iter()
                .for_each(|note| (self.tell)(self.walk.ledger(), Event::Note(note)));
            self.walk.resolver.forget_files();
            if ticked.elapsed() >= TICK {
                ticked = Instant::now();
                self.look_elsewhere();
                self.report(executor, stopping);
            }
        }
        let mut ledger = self.walk.resolver.ledger;
        for job in Vec::from_iter(ledger.jobs()) {
            let outcome = ledger.outcome_mut(job);
            if matches!(outcome.status, Status::Waiting | Status::Outdated) {
                outcome.status = Status::Skipped;
                outcome.reason = self.policy.objection(job).map(String::from);
            }
        }
        (ledger, self.error)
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
            let task = Task { first, umask, spec: self.spec(job), ..self.walk.resolver.task(job) };
            self.forecast.remove(job);
            (self.tell)(self.walk.ledger(), Event::Started(job));
            executor.start(task, self.pool.grant(job));
        }
        filled
    }

    fn fill(&mut self, executor: &mut dyn Executor, starting: &mut Vec<JobId>) -> Result<()> {
        loop {
            while let Some(job) = self.board.next_resolved() {
                self.send_on(job);
            }
            if self.policy.is_stopped() {
                self.walk.stop_growing();
            }
            for job in self.board.edited() {
                self.board.set(job, State::Waiting);
                self.walk.resolve_again(job);
            }
            let step = self.walk.step()?;
            tell_of_remote(&self.walk, self.tell);
            match step {
                Some(Step::Resolved(wave)) => {
                    wave.into_iter().for_each(|job| self.board.set(job, State::Resolved))
                }
                Some(Step::Grown(new)) => {
                    self.take_in(&new).unwrap_or_else(|error| self.refuse(error, true))
                }
                Some(Step::Fetching(amount)) => {
                    (self.tell)(self.walk.ledger(), Event::Fetching(amount))
                }
                Some(Step::Reopened(jobs)) => self.reopen(&jobs, starting),
                Some(Step::Refused(error)) => {
                    self.refuse(error, !self.walk.resolver.context.keep_going)
                }
                None => {
                    let Some(job) = self.pool.take(&mut |job, cores| executor.offer(job, cores))
                    else {
                        return Ok(());
                    };
                    let claimed = self.claim(job);
                    if matches!(claimed, Ok(true)) {
                        starting.push(job)
                    } else {
                        self.pool.release(job)
                    }
                    claimed?;
                }
            }
        }
    }

    /// Makes jobs wait for their inputs again, and holds back the overtaken ones that were to start.
    fn reopen(&mut self, jobs: &[JobId], starting: &mut Vec<JobId>) {
        let overtaken = Vec::from_iter(starting.extract_if(.., |job| self.walk.is_overtaken(*job)));
        for job in overtaken {
            self.pool.release(job);
            self.settle(job);
        }
        let settled = Vec::from_iter(jobs.iter().copied().filter(|&it| !self.board.is_to_come(it)));
        jobs.iter().for_each(|&job| self.board.set(job, State::Waiting));
        self.take_in(&settled).unwrap_or_else(|error| self.refuse(error, true));
    }

    /// Notes that the jobs which were found cannot be run.
    fn refuse(&mut self, error: anyhow::Error, stops: bool) {
        self.error.get_or_insert(error);
        if stops {
            self.policy.stop("the pipeline could not go on");
        }
    }

    fn outcome(&self, job: JobId) -> &Outcome {
        self.walk.ledger().outcome(job)
    }

    /// Sends a job that has just been resolved on its way.
    fn send_on(&mut self, job: JobId) {
        match self.outcome(job).status {
            Status::Outdated => match self.walk.resolver.share(job) {
                Share::Leads => self.enqueue(job),
                Share::Follows(leader) => {
                    self.forecast.remove(job);
                    self.board.set(job, State::Following(leader));
                }
                Share::Done => self.settle(job),
            },
            Status::Failed => self.note_failure(job),
            _ => self.settle(job),
        }
    }

    /// What a job does in its next try, which may have more memory.
    fn spec(&self, job: JobId) -> Arc<Spec> {
        let (spec, retries) = (
            &self.walk.ledger().pipeline.job(job).spec,
            self.retried.get(&job).copied().unwrap_or(0),
        );
        let Some(&memory) = spec.retry_memory.iter().take(retries as usize).next_back() else {
            return spec.clone();
        };
        let mut spec = Spec::clone(spec);
        spec.resources.memory = memory;
        Arc::new(spec)
    }

    fn enqueue(&mut self, job: JobId) {
        self.board.set(job, State::Queued);
        self.pool.enqueue(
            &self.walk.ledger().pipeline,
            job,
            self.spec(job).resources,
            self.forecast.priority(job),
        );
    }

    fn key(&self, job: JobId) -> Digest {
        self.outcome(job).key.expect("a queued job has a key")
    }

    /// Whether the job is this run's to start. If not, it has been sent elsewhere or settled.
    fn claim(&mut self, job: JobId) -> Result<bool> {
        if self.walk.is_overtaken(job) {
            self.settle(job);
            return Ok(false);
        }
        if let Some(reason) = self.policy.objection(job) {
            self.skip(job, reason);
            return Ok(false);
        }
        let Some(lock) = self.workspace.try_lock(self.key(job))? else {
            (self.tell)(self.walk.ledger(), Event::Elsewhere(job));
            self.board.set(job, State::Elsewhere);
            return Ok(false);
        };
        if !self.walk.resolver.is_forced(job) {
            let _gate = self.workspace.hold_gc()?;
            let holds = |entry: &Entry| self.walk.resolver.holds(entry);
            if let Some(entry) = self.workspace.store.lookup(self.key(job), holds).entry() {
                self.workspace.pin([&entry])?;
                self.walk.resolver.outcome_mut(job).reason = Some("another run made it".into());
                self.succeed(job, Status::Cached, entry);
                return Ok(false);
            }
        }
        self.board.set(job, State::Running { _lock: lock, pace: Pace::new() });
        Ok(true)
    }

    /// Queues the jobs whose keys other runs have let go of.
    fn look_elsewhere(&mut self) {
        let is_held = |job: JobId| {
            self.policy.objection(job).is_none()
                && matches!(self.workspace.try_lock(self.key(job)), Ok(None))
        };
        let free =
            Vec::from_iter(self.board.elsewhere().iter().copied().filter(|&job| !is_held(job)));
        if !free.is_empty() {
            // If that run was killed, this brings its checkpoints back.
            self.workspace.bury_the_dead();
        }
        free.into_iter().for_each(|job| self.enqueue(job));
    }

    fn end(&mut self, Ended { job, ending, seconds }: Ended) {
        self.pool.release(job);
        *self.walk.resolver.outcome_mut(job).seconds.get_or_insert(0.0) += seconds;
        let retries = self.walk.ledger().pipeline.job(job).spec.resources.retries;
        let may_retry = self.retried.get(&job).copied().unwrap_or(0) < retries
            && self.policy.objection(job).is_none();
        match ending {
            Ending::Done(entry) => {
                self.forecast.learn(job, seconds);
                self.succeed(job, Status::Ran, entry);
            }
            Ending::Failed(failure) if may_retry => {
                *self.retried.entry(job).or_default() += 1;
                (self.tell)(self.walk.ledger(), Event::Retrying(job, &failure));
                self.enqueue(job);
            }
            Ending::Edited(_) if self.rekeyed.get(&job).is_none_or(|&count| count < NEW_KEYS) => {
                *self.rekeyed.entry(job).or_default() += 1;
                self.walk.resolver.depose(job);
                [job]
                    .into_iter()
                    .chain(self.board.followers(job))
                    .for_each(|it| self.board.set(it, State::Edited));
            }
            Ending::Failed(failure) | Ending::Void(failure) | Ending::Edited(failure) => {
                let outcome = self.walk.resolver.outcome_mut(job);
                (outcome.status, outcome.failure) = (Status::Failed, Some(Arc::new(failure)));
                self.note_failure(job);
            }
            Ending::Interrupted => self.skip(job, INTERRUPTED),
        }
    }

    fn succeed(&mut self, job: JobId, status: Status, entry: Entry) {
        let outcome = self.walk.resolver.outcome_mut(job);
        (outcome.status, outcome.entry) = (status, Some(Arc::new(entry)));
        if status == Status::Ran {
            (self.tell)(self.walk.ledger(), Event::Ended(job));
        }
        self.settle(job);
    }

    fn note_failure(&mut self, job: JobId) {
        (self.tell)(self.walk.ledger(), Event::Ended(job));
        if !self.walk.resolver.context.keep_going {
            self.policy
                .note_failure(self.walk.ledger(), &[self.board.followers(job), vec![job]].concat());
        }
        self.settle(job);
    }

    fn skip(&mut self, job: JobId, reason: &str) {
        let outcome = self.walk.resolver.outcome_mut(job);
        (outcome.status, outcome.reason) = (Status::Skipped, Some(reason.into()));
        self.settle(job);
    }

    /// Lets the jobs that need this one go on. Its followers take its outcome, or one takes its place.
    fn settle(&mut self, job: JobId) {
        self.board.followers(job).into_iter().for_each(|it| self.board.set(it, State::Resolved));
        let is_overtaken = self.walk.is_overtaken(job);
        self.board.set(job, if is_overtaken { State::Waiting } else { State::Settled });
        self.settled += usize::from(!is_overtaken);
        self.forecast.remove(job);
        self.walk.settle(job);
    }

    fn report(&mut self, executor: &dyn Executor, is_stopping: bool) {
        let jobs = self.board.running().clone().into_iter();
        let running = Vec::from_iter(jobs.filter_map(|job| {
            Some(self.board.pace(job)?.observe(job, executor, self.forecast.seconds(job)))
        }));
        let times: Vec<_> = running.iter().map(|it| (it.job, it.seconds, it.left)).collect();
        let progress = Progress {
            settled: self.settled,
            total: self.total,
            left: self.forecast.left(&times),
            running,
            is_stopping,
            expected: &|job| self.forecast.seconds(job),
        };
        (self.tell)(self.walk.ledger(), Event::Progress(progress));
    }
}

fn tell_of_remote(walk: &Walk, tell: &mut dyn FnMut(&Ledger, Event)) {
    let warnings = walk.resolver.context.remote.warnings();
    warnings.into_iter().for_each(|it| tell(walk.ledger(), Event::Warning(it)));
}
