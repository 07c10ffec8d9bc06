//! The cache on disk.
//!
//! ```text
//! cache/v1/
//!   CACHEDIR.TAG              marks the folder as ours
//!   locks                     empty; its bytes are locked, one for each key and live run
//!   salt                      random; what `env` values are hashed with
//!   keys/3f/3f9a…             a key's entry: which result it points to, and how that was made
//!   older/KEY/NAME            its earlier entries, whose commands were seen to use other things
//!   seen/9c/9c41…             a record of what commands were seen to use, named by its hash
//!   results/3f/3f9a…-RUN-N/   an artifact, never changed; `….log` beside it, if the job printed
//!   manifests/KEY             the listing of a result that a run has left on the remote
//!   resend/HASH               empty; the remote's file with this hash is damaged
//!   work/RUN/                 a live run's attempts, its `owner`, and the results that it `pins`
//!   tickets/KEY/NAME/         a job on a cluster, and the results that it `pins`
//!   environments/NAME/        a built environment, with the log of its build
//!   checkpoints/KEY/          of jobs that did not finish
//!   failures/KEY.log          the log of a failed job; `KEY/` beside it has what the job left
//!   history/PIPELINE/         past runs, the memo of declared files' hashes, and an unpublished `run.html`
//! ```
//!
//! Everything is built in `work/` and renamed into place, a result before the entry that points
//! to it. So a reader needs no lock, and a killed run leaves nothing that counts.

mod artifact;
mod entry;
mod failures;
mod fetched;
mod gc;
mod inspect;
mod live;
mod lock;
mod owner;
mod pointing;
mod private;
mod records;
mod salt;
mod scratch;
mod seal;
mod workspace;

pub use artifact::{Artifact, Item};
pub use entry::{Details, Entry, Lookup, Made};
pub use gc::{Collected, Limits};
pub use inspect::{Damage, Usage};
pub use live::{Live, Running};
pub(crate) use {
    entry::is_result_name,
    lock::Lock,
    pointing::Earlier,
    private::Given,
    scratch::{Attempt, Scratch},
    workspace::{PINS, Workspace},
};

use crate::{Digest, disk, machine};
use anyhow::{Context, Result, ensure};
use rustix::process::getegid;
use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

/// The version of the layout, of every format in it, and of how keys are made.
const VERSION: &str = "v1";
/// What a ticket holds once its job is over.
pub(crate) const RECEIPT: &str = "work/receipt.json";
const TAG: &str = "CACHEDIR.TAG";
const TAG_TEXT: &str =
    "Signature: 8a477f597d28d172789f06886806bc55\n# This folder is a cache of pipe.\n";

/// A cache, which need not exist yet.
#[derive(Clone, Debug)]
pub struct Store {
    top: PathBuf,
}

impl Store {
    pub fn at(cache: &Path) -> io::Result<Self> {
        let cache = fs::canonicalize(cache).or_else(|_| std::path::absolute(cache))?;
        Ok(Self { top: cache.join(VERSION) })
    }

    /// The folder that the user named.
    pub fn folder(&self) -> &Path {
        self.top.parent().expect("the version's folder is in the cache")
    }

    /// Refuses a folder that `pipe` did not make.
    pub fn require(&self) -> Result<()> {
        ensure!(
            self.is_marked() && !self.top.is_symlink(),
            "{} is not a cache of pipe; name a pipeline that has run, or its cache with --cache",
            self.folder().display()
        );
        Ok(())
    }

    fn is_marked(&self) -> bool {
        is_cache(&self.top)
    }

    /// Makes and marks the cache. A run that died or is still at it may have done part of that.
    fn create(&self, access: Access) -> Result<()> {
        if self.is_marked() {
            return Ok(());
        }
        fs::create_dir_all(&self.top)?;
        let begun = |text: Vec<u8>| text.is_empty() || text == TAG_TEXT.as_bytes();
        ensure!(
            fs::read_dir(&self.top)?.next().is_none()
                || fs::read(self.top.join(TAG)).is_ok_and(begun),
            "{} holds files that pipe did not write; choose another folder with --cache",
            self.top.display()
        );
        // Only the owner may do this, and only a cache that a group shares needs it.
        if access.group != getegid().as_raw() || access.mode & 0o020 != 0 {
            std::os::unix::fs::chown(&self.top, None, Some(access.group)).ok();
            fs::set_permissions(&self.top, Permissions::from_mode(access.mode | 0o2000)).ok();
        }
        fs::write(self.top.join(TAG), TAG_TEXT)?;
        Ok(fs::write(self.top.join(".gitignore"), "*\n")?)
    }

    fn access(&self) -> Result<Access> {
        fs::create_dir_all(self.folder())?;
        let own = Access { mode: !machine::umask() & 0o777 | 0o700, group: getegid().as_raw() };
        // Anyone may write to a folder like /tmp, which does not mean that they share the cache.
        if fs::metadata(self.folder())?.mode() & 0o1002 != 0o1002 {
            Access::of(self.folder())
        } else if self.top.exists() {
            Access::of(&self.top)
        } else {
            Ok(own)
        }
    }

    fn sharded(&self, area: &str, name: &str) -> PathBuf {
        let mut path = PathBuf::with_capacity(self.top.as_os_str().len() + 96);
        path.extend([self.top.as_path(), area.as_ref(), name[..2].as_ref(), name.as_ref()]);
        path
    }

    /// Everything in the shards of `keys` or `results`.
    fn all(&self, area: &str) -> Vec<PathBuf> {
        disk::children(&self.top.join(area))
            .iter()
            .flat_map(|shard| disk::children(shard))
            .collect()
    }

    fn entry_file(&self, key: Digest) -> PathBuf {
        self.sharded("keys", &key.hex())
    }

    /// The folder of an entry's artifact.
    pub fn path(&self, entry: &Entry) -> PathBuf {
        self.result(&entry.result)
    }

    pub(crate) fn result(&self, name: &str) -> PathBuf {
        self.sharded("results", name)
    }

    /// There is no such file if the job printed nothing.
    pub fn log(&self, entry: &Entry) -> PathBuf {
        self.path(entry).with_extension("log")
    }

    /// There is no such file unless the key has failed or was stopped.
    pub fn failure_log(&self, key: Digest) -> PathBuf {
        self.failures().join(format!("{key}.log"))
    }

    /// The log of a job that is running, or that failed or was stopped.
    pub fn unfinished_log(&self, key: Digest) -> Option<PathBuf> {
        let runs = disk::children(&self.top.join("work"));
        let live = runs.iter().map(|run| run.join(format!("{key}.log")));
        let tickets = disk::children(&self.tickets(key)).into_iter();
        let remote = tickets.map(|ticket| Attempt::within(&ticket.join("work"), key).log);
        live.chain(remote).chain([self.failure_log(key)]).find(|log| log.exists())
    }

    /// The folder of this version's layout.
    pub(crate) fn top(&self) -> &Path {
        &self.top
    }

    pub(crate) fn environments(&self) -> PathBuf {
        self.top.join("environments")
    }

    pub(crate) fn checkpoints(&self) -> PathBuf {
        self.top.join("checkpoints")
    }

    pub(crate) fn checkpoint(&self, key: Digest) -> PathBuf {
        self.checkpoints().join(&*key.hex())
    }

    pub(crate) fn tickets(&self, key: Digest) -> PathBuf {
        self.all_tickets().join(key.to_string())
    }

    pub(crate) fn all_tickets(&self) -> PathBuf {
        self.top.join("tickets")
    }

    pub(crate) fn history(&self) -> PathBuf {
        self.top.join("history")
    }

    fn cannot_write<T>(&self, result: Result<T>) -> Result<T> {
        result.with_context(|| format!("cannot write to the cache {}", self.folder().display()))
    }
}

/// Whether the folder is marked as a cache of `pipe`'s, and not of another tool's.
pub(crate) fn is_cache(folder: &Path) -> bool {
    fs::read(folder.join(TAG)).is_ok_and(|text| text == TAG_TEXT.as_bytes())
}

/// The mode and group of the cache's folder, which everything in it follows.
#[derive(Clone, Copy, Debug)]
struct Access {
    mode: u32,
    group: u32,
}

impl Access {
    fn of(folder: &Path) -> Result<Self> {
        let stat = fs::metadata(folder)?;
        Ok(Self { mode: stat.mode() & 0o777 | 0o700, group: stat.gid() })
    }

    fn umask(self) -> u32 {
        !self.mode & 0o777
    }
}
