//! What is going on in a cache, as another process sees it. Nothing here writes or takes a lock.

use super::{Attempt, RECEIPT, Store, lock::Locks, owner};
use crate::{Digest, disk};
use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// The runs and the jobs that were under way at one moment.
pub struct Live {
    store: Store,
    locks: Option<Locks>,
    /// When the oldest live run started, in seconds since 1970.
    since: Option<f64>,
    local: HashMap<Digest, Running>,
}

/// The paths of a job while it runs. They are gone when it ends.
#[derive(Clone)]
pub struct Running {
    pub out: PathBuf,
    pub log: PathBuf,
}

/// The name of an attempt's output in its run's folder. It has only the start of the key, since
/// the path of a socket that a job makes in there must be short.
pub(super) fn out_name(key: Digest, number: u64) -> String {
    format!("{}.{number}.out", key.short())
}

fn running_in(run: &Path) -> Vec<(Digest, Running)> {
    let paths = disk::children(run);
    let outs = paths.iter().filter(|path| disk::name(path).ends_with(".out"));
    let outs: HashMap<_, _> =
        outs.filter_map(|out| Some((disk::name(out).split_once('.')?.0, out))).collect();
    let job = |log: &PathBuf| {
        let key: Digest = disk::name(log).strip_suffix(".log")?.parse().ok()?;
        Some((key, Running { out: outs.get(&*key.short())?.into(), log: log.clone() }))
    };
    paths.iter().filter_map(job).collect()
}

impl Store {
    /// A process that has a workspace must not call this, since closing the file of locks would
    /// release its own.
    pub fn live(&self) -> Live {
        let locks = Locks::open_to_read(&self.top.join("locks")).ok();
        let mut runs = disk::children(&self.top.join("work"));
        runs.retain(|run| locks.as_ref().is_some_and(|locks| owner::may_be_alive(run, locks)));
        Live {
            store: self.clone(),
            since: runs.iter().filter_map(|run| owner::started(run)).reduce(f64::min),
            local: runs.iter().flat_map(|run| running_in(run)).collect(),
            locks,
        }
    }
}

impl Live {
    pub fn has_runs(&self) -> bool {
        self.since.is_some()
    }

    /// The job with this key, if it is running here or on a cluster's node.
    pub fn running(&self, key: Digest) -> Option<Running> {
        let on_a_node = || {
            let tickets = disk::children(&self.store.tickets(key)).into_iter();
            let open = tickets.filter(|ticket| !ticket.join(RECEIPT).exists());
            let attempts = open.map(|ticket| Attempt::within(&ticket.join("work"), key));
            attempts.map(|it| Running { out: it.out, log: it.log }).find(|it| it.log.exists())
        };
        self.local.get(&key).cloned().or_else(on_a_node)
    }

    /// Whether a run is at work on the key, as it is from a job's start to the end of its last retry.
    pub fn is_claimed(&self, key: Digest) -> bool {
        self.locks.as_ref().is_some_and(|locks| locks.is_held(key))
    }

    /// Whether the key has failed since the oldest live run started, which then is not to try it again.
    pub fn has_just_failed(&self, key: Digest) -> bool {
        // The time of the log's move to its place, which is that of the failure.
        let moved = fs::metadata(self.store.failure_log(key))
            .map(|stat| stat.ctime() as f64 + stat.ctime_nsec() as f64 * 1e-9);
        moved.ok().zip(self.since).is_some_and(|(failed, since)| failed >= since)
    }
}
