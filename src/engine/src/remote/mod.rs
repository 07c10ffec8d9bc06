//! The remote cache: a second place for results, which several machines and people share.
//!
//! ```text
//! v1/keys/3f/3f9a…     the manifest of a key's result
//! v1/others/KEY/NAME   those of its other results, whose commands were seen to use other things
//! v1/files/9c/9c41…    a file, a log or a record of what a command used, named by its hash
//! ```
//!
//! A [`Manifest`] is written after all that it names, so a push that is cut short leaves nothing
//! that counts. It has the hash of each file, and that is all that the keys downstream need. So a
//! run can go past a result without fetching it: its [`Entry`](crate::store::Entry) then carries
//! the manifest, and has no folder.

mod fetch;
mod find;
mod manifest;
mod push;

pub use pipe_remote::Address;
pub use push::{Pushed, Withheld};
pub(crate) use {find::Search, manifest::Manifest, push::Offer};

use crate::{Digest, digest::Hasher, store::Store};
use indexmap::IndexSet;
use pipe_remote::{Error, Storage};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, atomic::AtomicBool},
};

/// The requests that are under way at once.
const REQUESTS: usize = 32;
/// The most bytes of a manifest, a record or anything else that is read into memory.
const MOST_BYTES: u64 = 256 << 20;
/// The most troubles that are told one by one.
const MOST_WARNINGS: usize = 20;

/// Which remote a command uses.
#[derive(Clone, Debug, Default)]
pub enum Choice {
    /// None was named. The manifests that earlier runs have kept still give keys.
    #[default]
    Unnamed,
    At(Address),
    /// Only results that are whole on this machine count.
    Off,
}

/// What a command has moved in one direction.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Moved {
    pub results: usize,
    pub bytes: u64,
}

/// A remote as one command sees it.
pub struct Remote {
    storage: Option<Storage>,
    is_off: bool,
    store: Store,
    pool: OnceLock<Option<ThreadPool>>,
    state: Mutex<State>,
}

/// By hash, what one thread finds out while any others that need it wait.
type Once<T> = HashMap<Digest, Arc<OnceLock<T>>>;

#[derive(Default)]
struct State {
    /// The keys whose remote results turned out to be of no use, each with why.
    refused: HashMap<Digest, String>,
    /// The files that a push has sent or is sending.
    sendings: Once<Result<(), Error>>,
    /// The records of what commands were seen to use.
    records: Once<Arc<Result<Vec<u8>, Error>>>,
    /// Whether the remote lacked the key that was pushed last.
    was_last_key_new: bool,
    warnings: IndexSet<String>,
    /// How many of the warnings have been taken.
    told: usize,
    fetched: Moved,
}

impl Remote {
    pub(crate) fn new(
        choice: &Choice,
        store: &Store,
        interrupt: Option<&'static AtomicBool>,
    ) -> Self {
        let storage = match choice {
            Choice::At(address) => Some(Storage::new(address.clone(), interrupt)),
            Choice::Unnamed | Choice::Off => None,
        };
        Self {
            storage,
            is_off: matches!(choice, Choice::Off),
            store: store.clone(),
            pool: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    pub fn address(&self) -> Option<&Address> {
        self.storage.as_ref().map(Storage::address)
    }

    pub fn fetched(&self) -> Moved {
        self.state().fetched
    }

    /// Why the key's result could not be fetched.
    pub(crate) fn refusal(&self, key: Digest) -> Option<String> {
        self.state().refused.get(&key).cloned()
    }

    /// What has gone wrong since the last call.
    pub fn warnings(&self) -> Vec<String> {
        let mut state = self.state();
        let count = state.warnings.len();
        let told = std::mem::replace(&mut state.told, count);
        state.warnings.iter().skip(told).cloned().collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn storage(&self) -> Result<&Storage, Error> {
        self.storage.as_ref().ok_or_else(|| Error::Unavailable("no --remote was given".into()))
    }

    /// Does `work` for each item, on threads that may wait for the network.
    pub(crate) fn each<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let start = || ThreadPoolBuilder::new().num_threads(REQUESTS).build().ok();
        let is_worth_it = self.storage.is_some() && items.len() > 1;
        match is_worth_it.then(|| self.pool.get_or_init(start).as_ref()).flatten() {
            Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
            None => items.iter().map(work).collect(),
        }
    }

    /// Notes a warning about an object that could not be had, and gives the reason for a job to run
    /// instead. `what` says what the object is.
    fn complain(&self, what: &str, object: &str, error: &Error) -> String {
        let Some(remote) = self.address() else {
            return "its result was left on a remote, and no --remote was given".into();
        };
        let (warning, reason) = match error {
            Error::Interrupted => return "the fetch was interrupted".into(),
            Error::Unavailable(why) => (
                format!("cannot use the remote {remote}: {why}"),
                "the remote cannot be used".into(),
            ),
            Error::Local(why) => {
                (format!("cannot fetch {what}: {why}"), "its result could not be fetched".into())
            }
            Error::Missing | Error::WrongSize | Error::WrongHash | Error::Unsound(_) => (
                format!(
                    "{remote}/{object}, which is {what}, is damaged: {error}; someone who has the \
                     result can mend it with `pipe cache push --force`"
                ),
                "its result on the remote is damaged".into(),
            ),
        };
        let warnings = &mut self.state().warnings;
        let is_told = warnings.len() < MOST_WARNINGS || matches!(error, Error::Unavailable(_));
        warnings.insert(if is_told { warning } else { "and more could not be fetched".into() });
        reason
    }
}

fn key_object(key: Digest) -> String {
    format!("v1/keys/{}/{key}", &key.hex()[..2])
}

fn others_folder(key: Digest) -> String {
    format!("v1/others/{key}")
}

fn other_object(key: Digest, seen: &[Digest]) -> String {
    let name = seen.iter().fold(&mut Hasher::default(), |all, it| all.part(it)).finish();
    format!("{}/{name}", others_folder(key))
}

fn file_object(hash: Digest) -> String {
    format!("v1/files/{}/{hash}", &hash.hex()[..2])
}
