//! Rewrites the live page on a thread of its own, so that a slow disk holds up no job.

use super::{Snapshot, live};
use crate::disk;
use std::{
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::Scope,
    time::{Duration, Instant},
};

/// The least time between two snapshots.
const PERIOD: Duration = Duration::from_secs(1);
/// The page is rewritten this often even without a new snapshot, to show that the run is alive.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Its thread ends when it is dropped.
pub struct Writer {
    snapshots: Sender<Snapshot>,
    sent: Instant,
}

impl Writer {
    /// Writes the first page before it returns, and gives what `write` said of that one.
    pub fn start<'scope, T>(
        scope: &'scope Scope<'scope, '_>,
        mut snapshot: Snapshot,
        write: impl Fn(&str) -> T + Send + 'scope,
    ) -> (Self, T) {
        let first = write(&live::render(&snapshot, disk::now()));
        let (snapshots, inbox) = channel();
        scope.spawn(move || {
            loop {
                match inbox.recv_timeout(HEARTBEAT) {
                    Ok(next) => snapshot = inbox.try_iter().last().unwrap_or(next),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                }
                write(&live::render(&snapshot, disk::now()));
            }
        });
        (Self { snapshots, sent: Instant::now() }, first)
    }

    /// Calls `take` only if it is time for a new page.
    pub fn refresh(&mut self, take: impl FnOnce() -> Snapshot) {
        if self.sent.elapsed() >= PERIOD {
            self.snapshots.send(take()).ok();
            self.sent = Instant::now();
        }
    }
}
