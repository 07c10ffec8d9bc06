//! Takes tasks through a scheduler's queue, on a thread of its own.
//!
//! ```text
//! waiting ─ submit ─→ placed ─ leaves the queue ─→ its files appear ─→ done or failed
//!    ↑                  │
//!    └── never arrived, pre-empted, or its node failed
//! ```

mod settle;
mod waits;

use super::{
    Site,
    call::Refusal,
    queue::{Needs, Queue, Seen, State},
    ticket::{Press, Ticket},
};
use crate::{
    Digest, Failure, disk,
    execute::{Device, Ended, Ending, Task, Work},
    pipeline::JobId,
    sources::Sources,
    store::Workspace,
    words,
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};

/// Jobs that get ready within so long of each other share a batch.
const GATHER: Duration = Duration::from_millis(100);
/// The least time between two polls or two rounds of submissions, and between two looks at files.
const PAUSE: Duration = Duration::from_secs(2);
const LOOK: Duration = Duration::from_millis(500);
/// How long cancelled jobs get to save their checkpoints and go.
const FAREWELL: Duration = Duration::from_secs(60);

pub enum Request {
    Start(Box<Task>),
    Interrupt,
}

/// What the run's own thread may look at.
#[derive(Default)]
pub struct Shared(Mutex<Board>);

#[derive(Default)]
struct Board {
    steps: HashMap<JobId, (u64, u64)>,
    /// The output folders of the jobs that have reached a node.
    outs: HashMap<JobId, Arc<Path>>,
    notes: Vec<String>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Board> {
        self.0.lock().expect("nothing panics under this lock")
    }

    pub fn steps(&self, job: JobId) -> Option<(u64, u64)> {
        self.lock().steps.get(&job).copied()
    }

    pub fn out(&self, job: JobId) -> Option<Arc<Path>> {
        self.lock().outs.get(&job).cloned()
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.lock().notes)
    }
}

struct Placed {
    task: Task,
    ticket: Ticket,
    /// Whether it is known to have reached the queue.
    arrived: bool,
    /// Whether another run submitted it, and this one has yet to see it alive.
    adopted: bool,
    /// Whether it is from before a `--force`, and is to be cancelled and sent anew.
    unwanted: bool,
    id: Option<String>,
    state: State,
    /// See [`Seen::reason`].
    reason: Option<String>,
    /// When it took that state.
    since: Instant,
}

pub struct Dispatcher<'a> {
    site: &'a Site,
    queue: &'a dyn Queue,
    press: Press<'a>,
    shared: &'a Shared,
    news: Sender<Option<Ended>>,
    waiting: Vec<Task>,
    placed: BTreeMap<JobId, Placed>,
    resent: HashMap<JobId, u32>,
    /// The stages of which a job's warning has been passed on.
    warned: HashSet<String>,
    /// Each stage with each reason for a long wait that the user has been told.
    explained: HashSet<(String, String)>,
    /// Since when the queue has had no room, and whether the user has been told of such a wait.
    full_since: Option<Instant>,
    explained_full: bool,
    /// The most tickets in the next batch. It shrinks while the site refuses more jobs.
    room: usize,
    submitted: Option<Instant>,
    polled: Option<Instant>,
    /// Until the next poll, unless there is news. It grows while there is none.
    interval: Duration,
    /// Since when polls, and submissions, have failed.
    outages: [Option<Instant>; 2],
    /// When the run was interrupted, and whether its jobs are cancelled.
    stopping: Option<(Instant, bool)>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        site: &'a Site,
        queue: &'a dyn Queue,
        workspace: &'a Workspace,
        sources: &'a Sources,
        shared: &'a Shared,
        news: Sender<Option<Ended>>,
    ) -> Self {
        Self {
            site,
            queue,
            press: Press { site, workspace, sources, program: None },
            shared,
            news,
            waiting: Vec::new(),
            placed: BTreeMap::new(),
            resent: HashMap::new(),
            warned: HashSet::new(),
            explained: HashSet::new(),
            full_since: None,
            explained_full: false,
            room: queue.batch().0,
            submitted: None,
            polled: None,
            interval: Duration::ZERO,
            outages: [None; 2],
            stopping: None,
        }
    }

    /// Until the run hangs up, which it does once every task has ended.
    pub fn run(mut self, inbox: &Receiver<Request>) {
        let mut looked = Instant::now();
        loop {
            match inbox.recv_timeout(GATHER) {
                Err(RecvTimeoutError::Disconnected) => return,
                Ok(Request::Start(task)) => self.take(*task),
                Ok(Request::Interrupt) => {
                    (self.stopping, self.polled) = (Some((Instant::now(), false)), None)
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            if looked.elapsed() >= LOOK.min(self.site.poll) {
                self.tick();
                looked = Instant::now();
            }
        }
    }

    fn note(&self, note: String) {
        self.shared.lock().notes.push(note);
    }

    fn take(&mut self, task: Task) {
        let workspace = self.press.workspace;
        match Ticket::find(workspace, self.site, task.key) {
            Ok(Some(ticket)) => return self.place(task, ticket, false, true),
            Err(failure) => return self.end(task.job, Ending::Void(failure), 0.0),
            Ok(None) => {}
        }
        if task.force && task.first {
            disk::remove(&workspace.store.checkpoint(task.key)).ok();
        }
        self.waiting.push(task);
    }

    fn place(&mut self, task: Task, ticket: Ticket, arrived: bool, adopted: bool) {
        let (job, state, since) = (task.job, State::Waiting, Instant::now());
        let unwanted = adopted
            && task.force
            && ticket.order().is_none_or(|it| it.replaces != self.press.replaces(&task));
        self.placed.insert(
            job,
            Placed {
                task,
                ticket,
                arrived,
                adopted,
                unwanted,
                id: None,
                state,
                reason: None,
                since,
            },
        );
        self.interval = Duration::ZERO;
    }

    fn tick(&mut self) {
        let pause = PAUSE.min(self.site.poll);
        let is_due = |last: Option<Instant>, wait| last.is_none_or(|last| last.elapsed() >= wait);
        let rest = |outage: Option<Instant>| {
            outage.map_or(pause, |it| (it.elapsed() / 2).clamp(pause, self.site.poll))
        };
        let [poll_rest, submit_rest] = self.outages.map(rest);
        let submit_rest = if self.room == 0 { self.site.poll } else { submit_rest };
        if self.stopping.is_some() {
            std::mem::take(&mut self.waiting)
                .iter()
                .for_each(|task| self.end(task.job, Ending::Interrupted, 0.0));
        } else if !self.waiting.is_empty() && is_due(self.submitted, submit_rest) {
            self.submit();
            (self.submitted, self.polled) =
                (Some(Instant::now()), self.polled.or(Some(Instant::now())));
        }
        if is_due(self.polled, poll_rest) {
            let mut queued =
                self.placed.values().filter(|it| !matches!(it.state, State::Ended(_))).peekable();
            let hurry = self.stopping.is_some() || is_due(self.polled, self.interval);
            if queued.peek().is_some() && (hurry || queued.any(|it| it.ticket.receipt().is_some()))
            {
                self.poll();
                self.polled = Some(Instant::now());
                self.interval = (self.interval * 3 / 2).clamp(pause, self.site.poll);
            }
        }
        let running = self.placed.iter().filter(|(_, it)| it.state == State::Running);
        let steps = running.filter_map(|(job, it)| Some((*job, it.ticket.progress()?))).collect();
        self.shared.lock().steps = steps;
        let started = self
            .placed
            .iter()
            .filter(|(_, it)| matches!(it.state, State::Running | State::Ended(_)));
        let outs = started.map(|(job, it)| (*job, it.ticket.attempt(it.task.key).out.into()));
        self.shared.lock().outs = outs.collect();
        for (job, placed) in std::mem::take(&mut self.placed) {
            if let Some(placed) = self.settle(placed) {
                self.placed.insert(job, placed);
            }
        }
    }

    fn needs(&self, task: &Task) -> Needs {
        let asked = task.spec.resources;
        let memory = Some(asked.memory).filter(|&bytes| bytes > 0).or(self.site.memory);
        let needs_gpu =
            self.site.device == Device::Cuda && matches!(task.work, Work::Builtin(it) if it.gpu);
        Needs {
            cores: asked.cores.unwrap_or(1),
            memory: memory.map(|bytes| bytes.div_ceil(1 << 20)),
            gpus: asked.gpus.max(usize::from(needs_gpu)),
            time: asked.timeout,
            env: if let Work::Command { env, .. } = &task.work {
                crate::execute::asked_for(env, &task.spec.pass_env)
            } else {
                Vec::new()
            },
        }
    }

    fn submit(&mut self) {
        let (most, alike) = self.queue.batch();
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for task in std::mem::take(&mut self.waiting) {
            classes.entry(alike.then(|| self.needs(&task))).or_default().push(task);
        }
        for mut tasks in classes.into_values() {
            // A batch that finds the queue full comes back to wait, and the rest with it.
            while !tasks.is_empty() && self.waiting.is_empty() {
                let rest = tasks.split_off(tasks.len().min(self.room.clamp(1, most)));
                self.submit_batch(std::mem::replace(&mut tasks, rest));
            }
            self.waiting.extend(tasks);
        }
    }

    fn submit_batch(&mut self, tasks: Vec<Task>) {
        let unique = self.press.workspace.temporary();
        let batch =
            format!("pipe-{}", &Digest::of(unique.as_os_str().as_encoded_bytes()).hex()[..12]);
        let mut printed = Vec::new();
        for task in tasks {
            match self.press.print(&task, &format!("{batch}.{}", printed.len())) {
                Ok(ticket) => printed.push((self.needs(&task), task, ticket)),
                Err(error) => {
                    let failure = Failure::new(format!("cannot write to the cache: {error:#}"));
                    self.end(task.job, Ending::Failed(failure), 0.0);
                }
            }
        }
        if printed.is_empty() {
            return;
        }
        let tickets: Vec<_> = printed.iter().map(|(needs, _, ticket)| (ticket, needs)).collect();
        let submitted = self.queue.submit(&batch, &tickets);
        if let Err(refusal) = &submitted
            && refusal.is_full()
            && self.waits_for_room(printed.len(), refusal)
        {
            self.room = printed.len() / 2;
            for (_, task, ticket) in printed {
                ticket.abandon(self.press.workspace, task.key, true);
                self.waiting.push(task);
            }
            return;
        }
        let rejection = match &submitted {
            Err(refusal) if refusal.is_full() || !refusal.passing || !self.endures(1, refusal) => {
                Some(&refusal.message)
            }
            Err(_) => None,
            Ok(()) => {
                self.full_since = None;
                (self.outages[1], self.room) = (None, self.room.max(2 * printed.len()));
                None
            }
        };
        for (_, task, ticket) in printed {
            match rejection {
                // The next poll tells whether a call that seemed to fail did.
                None => self.place(task, ticket, submitted.is_ok(), false),
                Some(message) => {
                    let failure =
                        Failure::new(format!("{} rejected it: {message}", self.site.scheduler));
                    self.fail(&task, &ticket, failure, false);
                }
            }
        }
    }

    /// Whether the outage of that kind is still short enough to sit out.
    fn endures(&mut self, kind: usize, refusal: &Refusal) -> bool {
        let (scheduler, patience) = (self.site.scheduler, self.site.outage);
        if self.outages == [None; 2] {
            let (message, patience) = (&refusal.message, words::duration(patience.as_secs_f64()));
            self.note(format!(
                "{scheduler} is not available, and is tried for {patience}: {message}"
            ));
        }
        self.outages[kind].get_or_insert_with(Instant::now).elapsed() < patience
    }

    fn poll(&mut self) {
        let mut seen = match self.queue.poll() {
            Ok(seen) => seen,
            Err(refusal) if self.stopping.is_none() && self.endures(0, &refusal) => return,
            Err(refusal) => return self.give_up(&refusal),
        };
        self.outages[0] = None;
        let mut reattached = 0;
        for placed in self.placed.values_mut().filter(|it| !matches!(it.state, State::Ended(_))) {
            let (id, state, reason) = match seen.remove(placed.ticket.name()) {
                Some(Seen { id, state, reason }) => (Some(id), state, reason),
                None => (None, State::Ended(self.queue.epitaph(&placed.ticket)), None),
            };
            let state = match (state, self.site.max_wait) {
                (State::Waiting | State::Running, _) if placed.unwanted => {
                    State::Held(String::new())
                }
                (State::Waiting, Some(limit))
                    if placed.state == State::Waiting && placed.since.elapsed() > limit =>
                {
                    let why = reason.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                    State::Held(format!(
                        "it has waited for {}{why}",
                        humantime::format_duration(limit)
                    ))
                }
                (state, _) => state,
            };
            placed.arrived |= id.is_some();
            if matches!(state, State::Waiting | State::Running) {
                reattached += usize::from(std::mem::take(&mut placed.adopted));
            }
            if state != placed.state {
                placed.since = Instant::now();
            }
            (placed.id, placed.state, placed.reason) = (id, state, reason);
        }
        if reattached > 0 {
            self.note(format!(
                "reattached to {} of an earlier run",
                words::count(reattached, "job")
            ));
        }
        self.explain_long_waits();
        self.cancel();
    }

    /// Takes held jobs out of the queue or, once the run is stopping, all.
    fn cancel(&mut self) {
        let all = self.stopping.is_some_and(|(_, cancelled)| !cancelled);
        let doomed = self.placed.values().filter(|it| match it.state {
            State::Waiting | State::Running => all,
            State::Held(_) | State::Stranded(_) => true,
            State::Lost(_) | State::Ended(_) => false,
        });
        let ids: Vec<&str> = doomed.filter_map(|it| it.id.as_deref()).collect();
        match if ids.is_empty() { Ok(()) } else { self.queue.cancel(&ids) } {
            Err(refusal) if all => self.give_up(&refusal),
            // A held job that stays finds no ticket, should it ever start.
            _ => self.stopping = self.stopping.map(|(since, _)| (since, true)),
        }
    }

    /// Leaves the jobs and their tickets for the next run.
    fn give_up(&mut self, refusal: &Refusal) {
        let (scheduler, left) = (self.site.scheduler, std::mem::take(&mut self.placed));
        let hint = "the same command reattaches to what is still in the queue";
        if self.stopping.is_some() {
            self.note(format!(
                "cannot cancel {}: {}; {hint}",
                words::count(left.len(), "job"),
                refusal.message
            ));
        }
        for job in left.into_keys() {
            let message = format!("{scheduler} cannot be reached: {}", refusal.message);
            let failure = Failure { hint: Some(hint.into()), ..Failure::new(message) };
            self.end(
                job,
                if self.stopping.is_some() { Ending::Interrupted } else { Ending::Void(failure) },
                0.0,
            );
        }
    }

    fn end(&self, job: JobId, ending: Ending, seconds: f64) {
        self.news.send(Some(Ended { job, ending, seconds })).ok();
    }
}
