//! Tells whether the run that a folder under `work/` belongs to is over.
//!
//! A live run holds a lock. But some network file systems keep each machine's locks to itself, so
//! a free lock proves nothing of a run on another machine unless both are known to share theirs.

use super::lock::{Lock, Locks};
use crate::{Digest, disk, machine};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io,
    path::Path,
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    time::{Duration, SystemTime},
};

const OWNER: &str = "owner";
/// How often a run shows that it is alive, by the time of its file.
const HEARTBEAT: Duration = Duration::from_secs(3600);
/// After this long without a heartbeat, a run on another machine is taken for dead.
const SILENCE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Serialize, Deserialize)]
struct Owner {
    host: String,
    shares_locks: bool,
}

pub(super) enum State {
    Alive,
    /// With the run's lock, which keeps others from clearing up after it too.
    Dead(Lock),
    /// It was started on another machine, whose locks may not reach this one.
    Unknown,
}

/// Stops the heartbeat when dropped.
pub(super) struct Claim(#[expect(dead_code, reason = "it is only held")] Sender<()>);

/// Marks a new folder as this run's. It must be the first thing in there.
pub(super) fn claim(run: &Path) -> io::Result<Claim> {
    let owner = Owner { host: machine::host(), shares_locks: shares_locks(run) };
    let file = File::create(run.join(OWNER))?;
    io::Write::write_all(&mut &file, &serde_json::to_vec(&owner)?)?;
    let (claim, ended) = channel();
    std::thread::Builder::new().spawn(move || {
        while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
            file.set_modified(SystemTime::now()).ok();
        }
    })?;
    Ok(Claim(claim))
}

pub(super) fn state(run: &Path, locks: &Locks) -> State {
    let Ok(Some(lock)) = locks.try_lock(Digest::of(disk::name(run))) else { return State::Alive };
    if is_dead(run) { State::Dead(lock) } else { State::Unknown }
}

/// Like [`state`], without taking the run's lock.
pub(super) fn may_be_alive(run: &Path, locks: &Locks) -> bool {
    locks.is_held(Digest::of(disk::name(run))) || !is_dead(run)
}

/// In seconds since 1970. A file system that does not know gives the last heartbeat.
pub(super) fn started(run: &Path) -> Option<f64> {
    let stat = fs::metadata(run.join(OWNER)).ok()?;
    stat.created().or(stat.modified()).ok().map(disk::seconds)
}

/// For a run whose lock is free.
fn is_dead(run: &Path) -> bool {
    let is_silent = |path: &Path, limit| {
        let written = fs::symlink_metadata(path).and_then(|it| it.modified());
        written.is_ok_and(|it| it.elapsed().is_ok_and(|silence| silence > limit))
    };
    let file = run.join(OWNER);
    let owner = fs::read(&file).ok().and_then(|it| serde_json::from_slice::<Owner>(&it).ok());
    match owner {
        Some(owner) => {
            owner.host == machine::host()
                || owner.shares_locks && shares_locks(run)
                || is_silent(&file, SILENCE)
        }
        // A folder that holds nothing else yet may be just being made.
        None => {
            disk::children(run).iter().any(|path| *path != file)
                || run.is_symlink()
                || is_silent(run, HEARTBEAT)
        }
    }
}

/// Whether locks on the file system of `path` are known to reach the other machines that use it.
fn shares_locks(path: &Path) -> bool {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    path.canonicalize()
        .is_ok_and(|path| mount_shares_locks(&String::from_utf8_lossy(&mounts), &path))
}

/// `mounts` is in the format of fstab(5).
fn mount_shares_locks(mounts: &str, path: &Path) -> bool {
    let parse = |line| match Vec::from_iter(str::split(line, ' '))[..] {
        [_, point, kind, options, ..] => Some((point.replace("\\040", " "), kind, options)),
        _ => None,
    };
    let around = mounts.lines().filter_map(parse).filter(|(point, ..)| path.starts_with(point));
    // Of two on the same point this gives the later, which hides the other.
    let Some((_, kind, options)) = around.max_by_key(|(point, ..)| point.len()) else {
        return false;
    };
    let has = |option| options.split(',').any(|it| it == option);
    match kind {
        "nfs" | "nfs4" => !["nolock", "local_lock=all", "local_lock=posix"].into_iter().any(has),
        "lustre" => has("flock"),
        "gpfs" | "ceph" => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locks_count_as_shared_only_where_the_mount_says_so() {
        let mounts = "/dev/sda1 / ext4 rw 0 0\n\
            auto /home autofs rw 0 0\n\
            a:/h /home nfs4 rw,vers=4.2,local_lock=none 0 0\n\
            a:/l /home/my\\040disk nfs rw,vers=3,local_lock=all 0 0\n\
            b@o2ib:/s /scratch lustre rw,localflock 0 0\n\
            b@o2ib:/w /work lustre rw,flock,lazystatfs 0 0\n";
        let shared = ["/tmp/c", "/home/c", "/home/my disk/c", "/scratch/c", "/work/c", "/workshop"]
            .map(|path| mount_shares_locks(mounts, Path::new(path)));
        assert_eq!(shared, [false, true, false, false, true, false]);
    }
}
