//! Looks a key up on the remote, and checks here what its job was seen to use there.

use super::{MOST_BYTES, Manifest, Remote, file_object, key_object, others_folder};
use crate::{Digest, seen::Checker, store::Workspace};
use pipe_remote::Error;
use std::sync::Arc;

/// How many of a key's other results are tried, the newest first.
const MOST_OTHERS: usize = 64;

pub enum Search {
    Found(Arc<Manifest>),
    /// The key has results, but their jobs used something that is otherwise here.
    Stale(Vec<String>),
    /// With why the job must run although the remote may have its result.
    Refused(String),
    Missing,
}

impl Remote {
    /// Whether [`Self::find`] can find anything.
    pub(crate) fn is_in_use(&self) -> bool {
        !self.is_off && (self.storage.is_some() || self.store.has_manifests())
    }

    /// A result of the key that holds on this machine. A remembered one spares the request.
    pub(crate) fn find(&self, key: Digest, checker: &Checker) -> Search {
        let kept = self.remembered(key).filter(|_| self.refusal(key).is_none());
        match kept.map(|it| self.check(it, checker)) {
            Some(found @ Search::Found(_)) => found,
            kept => match (self.ask(key, checker), kept) {
                (Search::Missing, Some(stale @ Search::Stale(_))) => stale,
                (answer, _) => answer,
            },
        }
    }

    /// The manifest of a result that an earlier run has left on a remote.
    pub(crate) fn remembered(&self, key: Digest) -> Option<Manifest> {
        Manifest::decode(&self.store.manifest(key).filter(|_| !self.is_off)?, key).ok()
    }

    /// As [`Self::find`], but only what the remote has now counts.
    pub(crate) fn ask(&self, key: Digest, checker: &Checker) -> Search {
        if let Some(reason) = self.refusal(key) {
            return Search::Refused(reason);
        }
        if self.storage.is_none() {
            return Search::Missing;
        }
        let first = self.try_object(&key_object(key), key, checker);
        if matches!(first, Search::Found(_) | Search::Missing) {
            return first;
        }
        let folder = others_folder(key);
        let others = self.storage().and_then(|it| it.list(&folder)).unwrap_or_default();
        let others = others.iter().take(MOST_OTHERS);
        let mut others =
            others.map(|name| self.try_object(&format!("{folder}/{name}"), key, checker));
        others.find(|it| matches!(it, Search::Found(_))).unwrap_or(first)
    }

    fn try_object(&self, object: &str, key: Digest, checker: &Checker) -> Search {
        let what = "the manifest of a result";
        match self.storage().and_then(|it| it.get(object, MOST_BYTES)) {
            Ok(Some(bytes)) => match Manifest::decode(&bytes, key) {
                Ok(manifest) => self.check(manifest, checker),
                Err(error) => {
                    Search::Refused(self.complain(what, object, &Error::Unsound(error.to_string())))
                }
            },
            Ok(None) => Search::Missing,
            // Nothing says that the remote has it, so the job keeps its own reason.
            Err(error @ (Error::Unavailable(_) | Error::Interrupted)) => {
                self.complain(what, object, &error);
                Search::Missing
            }
            Err(error) => Search::Refused(self.complain(what, object, &error)),
        }
    }

    fn check(&self, manifest: Manifest, checker: &Checker) -> Search {
        for &name in &manifest.seen {
            let record = self.record(name);
            let changes = match &*record {
                Ok(bytes) => checker.objections(name, bytes),
                Err(error) => {
                    let what = "a record of what a command used";
                    return Search::Refused(self.complain(what, &file_object(name), error));
                }
            };
            if let Some(changes) = changes {
                return Search::Stale(changes);
            }
        }
        Search::Found(Arc::new(manifest))
    }

    /// Whether a run on this machine could take the result. It warns of nothing.
    pub(super) fn holds(&self, manifest: &Manifest, checker: &Checker) -> bool {
        manifest.seen.iter().all(|&name| {
            self.record(name).as_deref().is_ok_and(|it| checker.objections(name, it).is_none())
        })
    }

    /// From the cache if it is there.
    fn record(&self, name: Digest) -> Arc<Result<Vec<u8>, Error>> {
        let fetch = || {
            let bytes =
                self.storage()?.get(&file_object(name), MOST_BYTES)?.ok_or(Error::Missing)?;
            if Digest::of(&bytes) == name { Ok(bytes) } else { Err(Error::WrongHash) }
        };
        let cell = self.state().records.entry(name).or_default().clone();
        cell.get_or_init(|| Arc::new(self.store.record(name).map_or_else(fetch, Ok))).clone()
    }

    /// Puts the records of a result that [`Self::find`] gave into the cache.
    pub(super) fn keep_records(
        &self,
        manifest: &Manifest,
        workspace: &Workspace,
    ) -> Result<(), Error> {
        manifest.seen.iter().try_for_each(|&name| match &*self.record(name) {
            Ok(bytes) => Ok(workspace.keep_record(bytes).map(drop)?),
            Err(error) => Err(error.clone()),
        })
    }

    /// Keeps the manifest of a result that stays on the remote, so that later commands know the
    /// keys downstream of it without asking.
    pub(crate) fn remember(&self, manifest: &Manifest, workspace: &Workspace) {
        // If this fails, they ask.
        if self.keep_records(manifest, workspace).is_ok() {
            workspace.keep_manifest(manifest.key, &manifest.encode()).ok();
        }
    }
}
