//! The watcher on Linux: one thread starts commands, and another answers their system calls.
//!
//! A seccomp filter belongs to a thread and passes to all that the thread starts. So the launcher
//! thread takes on the filter once, and then starts one command after another with `posix_spawn`,
//! which is much cheaper than a fork that installs a filter for each command.

mod calls;
mod filter;
mod listener;
mod process;
mod shells;
#[cfg(test)]
mod tests;

use super::{Observer, Unavailable};
use listener::Listener;
use process::Process;
use std::{
    io,
    os::fd::AsRawFd,
    panic::{AssertUnwindSafe, catch_unwind},
    process::{Child, Command},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread::{self, JoinHandle},
};

/// Watches one command at a time.
pub struct Watcher<O> {
    shared: Arc<Shared<O>>,
    /// Dropping the sender ends both threads.
    commands: Option<SyncSender<Command>>,
    children: Receiver<io::Result<Child>>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared<O> {
    /// `None` between commands.
    observer: Mutex<Option<O>>,
    /// Set by the launcher just before its last system call.
    closing: AtomicBool,
}

impl<O> Shared<O> {
    fn observer(&self) -> MutexGuard<'_, Option<O>> {
        self.observer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<O: Observer> Watcher<O> {
    pub fn start() -> Result<Self, Unavailable> {
        let shared = Arc::new(Shared { observer: Mutex::new(None), closing: false.into() });
        let (commands, inbox) = sync_channel(1);
        let (outbox, children) = sync_channel(1);
        let (hand_over, take_over) = sync_channel(1);
        let (acknowledge, acknowledged) = sync_channel(1);
        let (report, installed) = sync_channel(1);

        // The answering thread comes first: once the launcher has the filter, it may wait for it.
        let answering = shared.clone();
        let answerer = start_thread(move || {
            let Ok((descriptor, launcher)) = take_over.recv() else { return };
            let listener = Listener::adopt(descriptor);
            acknowledge.send(listener.as_ref().map(drop).map_err(Clone::clone)).ok();
            if let Ok(listener) = listener {
                answer(&listener, launcher, &answering);
                listener.leave_to_survivors();
            }
        })?;
        let launching = shared.clone();
        let launcher = start_thread(move || {
            let ready = filter::install().and_then(|descriptor| {
                hand_over.send((descriptor.as_raw_fd(), Process::current().0)).ok();
                acknowledged.recv().expect("the answering thread acknowledges")
            });
            let is_ready = ready.is_ok();
            report.send(ready).ok();
            if is_ready {
                launch(&inbox, &outbox, &launching);
            }
        })?;
        installed.recv().expect("the launcher reports before it ends")?;
        Ok(Self { shared, commands: Some(commands), children, threads: vec![launcher, answerer] })
    }

    /// Starts a command. Until [`Self::finish`], `observer` is told what it uses.
    pub fn spawn(&self, command: Command, observer: O) -> io::Result<Child> {
        *self.shared.observer() = Some(observer);
        let commands = self.commands.as_ref().expect("it is taken only on drop");
        commands.send(command).map_err(io::Error::other)?;
        self.children.recv().map_err(io::Error::other)?
    }

    /// Gives back the observer of the last command.
    pub fn finish(&self) -> Option<O> {
        self.shared.observer().take()
    }
}

impl<O> Drop for Watcher<O> {
    fn drop(&mut self) {
        self.commands = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn start_thread(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, Unavailable> {
    let started = thread::Builder::new().spawn(work);
    started.map_err(|error| Unavailable(format!("a thread cannot be started: {error}")))
}

fn launch<O>(
    inbox: &Receiver<Command>,
    outbox: &SyncSender<io::Result<Child>>,
    shared: &Shared<O>,
) {
    for mut command in inbox {
        outbox.send(command.spawn()).ok();
    }
    shared.closing.store(true, Ordering::SeqCst);
    // Any watched call wakes the answering thread, which then sees that it is to end.
    rustix::fs::access(c"/", rustix::fs::Access::EXISTS).ok();
}

fn answer<O: Observer>(listener: &Listener, launcher: u32, shared: &Shared<O>) {
    while let Some(call) = listener.receive() {
        // The launcher may be stopped inside the allocator, so nothing is allocated for its calls.
        if call.pid == launcher {
            let closing = shared.closing.load(Ordering::SeqCst);
            listener.resume(&call);
            if closing {
                return;
            }
            continue;
        }
        let process = Process(call.pid);
        if shells::is_setting_child_handler(&call.data) {
            shells::restart_after_child_signal(process, &call.data);
        } else if let Some(observer) = &mut *shared.observer() {
            // The process must go on, whatever becomes of the observer.
            let report = AssertUnwindSafe(|| calls::report(process, &call.data, observer));
            let reported = catch_unwind(report).is_ok_and(|reported| reported.is_ok());
            // A call that a signal has interrupted never took place.
            if !reported && listener.is_waiting(&call) {
                observer.miss();
            }
        }
        listener.resume(&call);
    }
}
