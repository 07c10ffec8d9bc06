//! What an executor and one of its running jobs tell each other.

use rustix::process::{Pid, Signal, kill_process_group};
use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// The time between TERM and KILL.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Interrupt,
    Timeout(Duration),
}

pub struct Control {
    state: Mutex<State>,
    timeout: Option<Duration>,
    /// Called when the job has given cores back.
    returned: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
struct State {
    /// `None` while the timeout does not run.
    started: Option<Instant>,
    offered: usize,
    /// The last answer to [`Control::cores`].
    taken: usize,
    steps: Option<(u64, u64)>,
    out: Option<Arc<Path>>,
    stop: Option<(Stop, Instant)>,
    group: Option<Pid>,
}

impl Control {
    pub fn new(
        cores: usize,
        timeout: Option<Duration>,
        returned: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let state =
            Mutex::new(State { offered: cores, started: Some(Instant::now()), ..State::default() });
        Self { state, timeout, returned: Box::new(returned) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    pub fn offer(&self, cores: usize) -> usize {
        let mut state = self.state();
        state.offered = cores;
        cores.max(state.taken)
    }

    pub fn cores(&self) -> usize {
        let mut state = self.state();
        let cores = state.offered;
        if std::mem::replace(&mut state.taken, cores) > cores {
            (self.returned)();
        }
        cores
    }

    pub fn steps(&self) -> Option<(u64, u64)> {
        self.state().steps
    }

    pub fn set_steps(&self, done: u64, total: u64) {
        self.state().steps = Some((done, total));
    }

    pub fn out(&self) -> Option<Arc<Path>> {
        self.state().out.clone()
    }

    pub fn set_out(&self, out: &Path) {
        self.state().out = Some(out.into());
    }

    pub fn stopped(&self) -> Option<Stop> {
        self.state().stop.map(|(why, _)| why)
    }

    pub fn stop(&self, why: Stop) {
        let mut state = self.state();
        if state.stop.is_none() {
            state.stop = Some((why, Instant::now()));
            state.signal(Signal::TERM);
        }
    }

    /// Waits outside the timeout. `wait` is told how to see that the job is stopped.
    pub fn untimed<T>(&self, wait: impl FnOnce(&dyn Fn() -> bool) -> T) -> T {
        let (started, paused) = (self.state().started.take(), Instant::now());
        let result = wait(&|| self.stopped().is_some());
        self.state().started = started.map(|it| it + paused.elapsed());
        result
    }

    /// Enforces the timeout and the grace period.
    pub fn tick(&self) {
        let elapsed = self.state().started.map(|it| it.elapsed());
        if let Some(timeout) = self.timeout.filter(|&timeout| elapsed >= Some(timeout)) {
            self.stop(Stop::Timeout(timeout));
        }
        let state = self.state();
        if state.stop.is_some_and(|(_, since)| since.elapsed() >= GRACE) {
            state.signal(Signal::KILL);
        }
    }

    /// Names the process group that a stop is sent to, while there is one.
    pub fn set_group(&self, group: Option<Pid>) {
        let mut state = self.state();
        state.group = group;
        if state.stop.is_some() {
            state.signal(Signal::TERM);
        }
    }

    /// Until when a stopped job's processes may clean up.
    pub fn grace(&self) -> Option<Instant> {
        self.state().stop.map(|(_, since)| since + GRACE)
    }
}

impl State {
    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            // It fails only for a group that has just ended.
            kill_process_group(group, signal).ok();
        }
    }
}
