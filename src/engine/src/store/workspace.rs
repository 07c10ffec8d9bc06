//! Writing to the cache: a live run's own folder, and the way from there into place.

use super::{
    Artifact, Attempt, Details, Entry, Scratch, Store,
    lock::{Lock, Locks},
    owner::{self, Claim, State},
    pointing::Earlier,
};
use crate::{
    Digest,
    disk::{self, Signature},
    machine, seen,
};
use anyhow::Result;
use rustix::{fs::Mode, process::umask};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

/// A job that took this many seconds is worth an fsync. A quicker one is hashed after a crash.
const EXPENSIVE: f64 = 1.0;
pub const PINS: &str = "pins";

/// While it lives, the process's umask follows the cache folder's mode.
pub struct Workspace {
    pub store: Store,
    pub(super) locks: Locks,
    pub scratch: Scratch,
    pins: File,
    /// The checkpoints of runs on other machines that may be dead or alive.
    foreign: Vec<PathBuf>,
    _claim: Claim,
    _alive: Lock,
    umask: Umask,
}

struct Umask(Mode);

impl Drop for Umask {
    fn drop(&mut self) {
        umask(self.0);
    }
}

impl Workspace {
    pub fn open(store: &Store) -> Result<Self> {
        store.cannot_write(Self::create(store))
    }

    fn create(store: &Store) -> Result<Self> {
        let access = store.access()?;
        let umask = Umask(umask(Mode::from_raw_mode(access.umask() as _)));
        store.create(access)?;
        let locks = Locks::open(&store.top.join("locks"))?;
        // First, since this frees the space that the rest may need.
        let foreign = bury(store, &locks, "");
        let unique = format!("{} {} {}", machine::host(), std::process::id(), disk::now());
        let id = &Digest::of(unique).hex()[..12];
        let _alive = locks.lock(Digest::of(id))?;
        let folder = store.top.join("work").join(id);
        disk::in_parent(&folder, || fs::create_dir(&folder))?;
        let _claim = owner::claim(&folder)?;
        let pins = File::options().create(true).append(true).open(folder.join(PINS))?;
        Ok(Self {
            store: store.clone(),
            locks,
            scratch: Scratch::new(folder, access),
            pins,
            foreign,
            _claim,
            _alive,
            umask,
        })
    }

    /// Does `work` under the user's own umask, for files outside the cache.
    pub fn outside<T>(&self, work: impl FnOnce() -> T) -> T {
        let _restore = Umask(umask(self.umask.0));
        work()
    }

    /// The user's own umask, if it is not the cache's.
    pub fn users_umask(&self) -> Option<u32> {
        Some(machine::umask()).filter(|&own| own != self.scratch.access.umask())
    }

    /// A path that nothing has used, and that is cleared away when the run ends.
    pub fn temporary(&self) -> PathBuf {
        self.scratch.temporary()
    }

    /// Claims a key, unless another run has.
    pub fn try_lock(&self, key: Digest) -> io::Result<Option<Lock>> {
        self.locks.try_lock(key)
    }

    pub fn lock(&self, name: Digest) -> io::Result<Lock> {
        self.locks.lock(name)
    }

    /// Keeps `gc` out until the lock is dropped. Hold it from a lookup to its [`Self::pin`].
    pub fn hold_gc(&self) -> io::Result<Lock> {
        self.locks.share_gate()
    }

    /// Keeps these from `gc` until the run ends, like the results that the run itself commits.
    pub fn pin<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        let lines: String = entries.into_iter().flat_map(|entry| [&*entry.result, "\n"]).collect();
        self.store.cannot_write((&self.pins).write_all(lines.as_bytes()).map_err(Into::into))
    }

    /// Keeps an environment from `gc` until the run ends, whether or not it is built yet.
    pub fn pin_environment(&self, name: &str) -> Result<()> {
        // The gate's lock is the whole process's, and only the scheduler's thread may take it. But
        // `gc` looks at the pins again before it removes an environment.
        let line = format!("{name}\n");
        self.store.cannot_write((&self.pins).write_all(line.as_bytes()).map_err(Into::into))
    }

    /// Clears away what runs that died have left, but for their checkpoints.
    pub fn bury_the_dead(&self) {
        bury(&self.store, &self.locks, disk::name(&self.scratch.folder));
    }

    /// The caller holds the key's lock. Unless it is to `resume`, the key's checkpoint is removed.
    pub fn begin(&self, key: Digest, resume: bool) -> io::Result<Attempt> {
        if !resume {
            disk::remove(&self.store.checkpoint(key))?;
        }
        let attempt = Attempt {
            key,
            out: self.scratch.folder.join(super::live::out_name(key, self.scratch.next())),
            folder: self.temporary(),
            checkpoint: self
                .scratch
                .folder
                .join(format!("{key}.{}.checkpoint", self.scratch.next())),
            log: self.scratch.folder.join(format!("{key}.log")),
            may_reuse_folder: false.into(),
        };
        fs::create_dir(&attempt.out)?;
        match fs::rename(self.store.checkpoint(key), &attempt.checkpoint) {
            Ok(()) => {}
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if resume => self.borrow_checkpoint(&attempt),
            Err(_) => {}
        }
        Ok(attempt)
    }

    /// Copies the checkpoint of a run that may be dead, and leaves that run's own as it is.
    fn borrow_checkpoint(&self, attempt: &Attempt) {
        let found = self.foreign.iter().find(|it| checkpoint_key(it) == Some(attempt.key));
        let found = found.filter(|it| resumable_key(it).is_some());
        let copy = |from: &PathBuf| {
            disk::copy_at_rest(from, &attempt.checkpoint).is_ok()
                && seen::copy_journal(from, &attempt.checkpoint).is_ok()
        };
        if found.is_some_and(|it| !copy(it)) {
            // Without it the job starts over, which is slower but right.
            disk::remove(&attempt.checkpoint).ok();
        }
    }

    /// Notes the files that an attempt reads where they lie. Should the run be killed, the
    /// checkpoint survives only if they are still the same.
    pub fn watch(&self, attempt: &Attempt, files: &[&(PathBuf, Signature)]) -> io::Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let files: Vec<_> = files.iter().map(|(path, it)| (path.to_string_lossy(), it)).collect();
        fs::write(attempt.checkpoint.with_extension("watched"), serde_json::to_vec(&files)?)
    }

    /// Makes the attempt's sealed output the key's result. `seen` names its records.
    pub fn commit(
        &self,
        attempt: &Attempt,
        seconds: f64,
        seen: Box<[Digest]>,
        details: &Details,
        earlier: Earlier,
    ) -> Result<Entry> {
        let key = attempt.key;
        let result = self.result_name(key);
        let folder = self.store.result(&result);
        disk::in_parent(&folder, || fs::rename(&attempt.out, &folder))?;
        let point = || -> Result<Entry> {
            let artifact = Artifact::read(&folder)?;
            let unsynced = (seconds < EXPENSIVE).then(machine::boot);
            if unsynced.is_none() {
                artifact.sync(&folder)?;
                sync_parent(&folder)?;
            }
            let entry = Entry {
                key,
                result: result.as_str().into(),
                artifact,
                seconds,
                accepted: false,
                unsynced,
                seen,
                manifest: None,
            };
            if fs::metadata(&attempt.log)?.len() > 0 {
                fs::rename(&attempt.log, self.store.log(&entry))?;
            }
            self.point(entry, details, earlier)
        };
        let committed = point();
        match committed {
            Ok(_) => self.tidy(attempt),
            Err(_) => fs::rename(&folder, &attempt.out).or_else(|_| disk::remove(&folder))?,
        }
        committed
    }

    /// A new one. It holds the run's name, by which `gc` knows to spare the result.
    pub(super) fn result_name(&self, key: Digest) -> String {
        format!("{}-{}-{}", key.short(), disk::name(&self.scratch.folder), self.scratch.next())
    }

    /// Ends an attempt that has no result, and says where its log is.
    pub fn abandon(&self, attempt: &Attempt, keep_checkpoint: bool) -> Option<PathBuf> {
        disk::remove(&attempt.out).ok();
        disk::remove(&attempt.folder).ok();
        if keep_checkpoint {
            keep(&attempt.checkpoint, &self.store.checkpoint(attempt.key));
        }
        disk::remove(&attempt.checkpoint).ok();
        let log = self.store.failure_log(attempt.key);
        disk::in_parent(&log, || fs::rename(&attempt.log, &log)).ok().map(|()| log)
    }

    /// What cannot be removed now goes with the run's folder.
    fn tidy(&self, attempt: &Attempt) {
        self.scratch.discard(&attempt.checkpoint);
        fs::remove_file(&attempt.log).ok();
        self.scratch.discard_folder_of(attempt);
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // The next run removes what is left.
        disk::remove(&self.scratch.folder).ok();
    }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    disk::sync(&File::open(path.parent().expect("it is in the cache"))?)
}

/// Moves a checkpoint that holds anything to where its key's next attempt looks.
fn keep(checkpoint: &Path, place: &Path) {
    if !disk::children(checkpoint).is_empty() {
        seen::enclose_journal(checkpoint);
        // Without it the job starts over, which is slower but right.
        disk::in_parent(place, || fs::rename(checkpoint, place)).ok();
    }
}

/// Clears away what runs that died have left, but for their checkpoints. Gives the checkpoints of
/// the runs that may or may not have died.
pub(super) fn bury(store: &Store, locks: &Locks, own: &str) -> Vec<PathBuf> {
    let mut foreign = Vec::new();
    for run in disk::children(&store.top.join("work")).iter().filter(|run| disk::name(run) != own) {
        let checkpoints =
            || disk::children(run).into_iter().filter(|it| checkpoint_key(it).is_some());
        match owner::state(run, locks) {
            State::Alive => {}
            State::Unknown => foreign.extend(checkpoints()),
            State::Dead(_lock) => {
                for path in checkpoints() {
                    resumable_key(&path).inspect(|&key| keep(&path, &store.checkpoint(key)));
                }
                // An orphan may still be writing here. A later run tries again.
                disk::remove(run).ok();
            }
        }
    }
    foreign
}

/// The key of a checkpoint in a run's folder. `None` for anything else in there.
fn checkpoint_key(path: &Path) -> Option<Digest> {
    disk::name(path).strip_suffix(".checkpoint")?.split('.').next()?.parse().ok()
}

/// Like [`checkpoint_key`], but `None` too if a file that its job read has changed.
fn resumable_key(path: &Path) -> Option<Digest> {
    checkpoint_key(path).filter(|_| is_unchanged(&path.with_extension("watched")))
}

/// Whether the files in a list from [`Workspace::watch`] are as they were.
fn is_unchanged(list: &Path) -> bool {
    let Ok(bytes) = fs::read(list) else { return !list.exists() };
    serde_json::from_slice::<Vec<_>>(&bytes).is_ok_and(|files| disk::are_unchanged(&files))
}
