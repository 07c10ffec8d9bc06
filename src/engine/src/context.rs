//! A project's cache and files, with the choices that bear on whether a job reruns.

use crate::{
    Digest, history::History, pipeline::StageId, remote::Remote, seen::Checker, sources::Sources,
    store::Store,
};
use std::{collections::HashMap, path::PathBuf, sync::Arc};

pub(crate) struct Context {
    pub store: Store,
    pub remote: Remote,
    /// Whether every result is to be fetched, and not only those that are needed.
    pub wants_all: bool,
    pub history: History,
    pub sources: Arc<Sources>,
    pub reports: PathBuf,
    pub cores: usize,
    pub keep_going: bool,
    pub force: Vec<StageId>,
    pub accept: Vec<StageId>,
    /// What a cluster's nodes run before each job.
    pub setup: Option<String>,
    /// The keys that count as failed without being tried, each with the run in which it failed.
    pub failed: HashMap<Digest, usize>,
}

impl Context {
    pub fn checker(&self) -> Checker<'_> {
        Checker::new(&self.store, &self.sources, self.setup.as_deref())
    }
}
