//! What a run has come to.

use crate::{Ledger, cluster::Calls, history::Counts};
use std::path::PathBuf;

pub struct Finished {
    pub ledger: Ledger,
    pub counts: Counts,
    pub seconds: f64,
    pub interrupted: bool,
    pub published: Option<Published>,
    /// The page that describes this run, if one was written.
    pub page: Option<PathBuf>,
    /// To a cluster's scheduler.
    pub calls: Option<Calls>,
    /// What went wrong outside any job.
    pub error: Option<anyhow::Error>,
}

pub struct Published {
    pub folder: PathBuf,
    /// The one page among the published files, if there is just one. Not `run.html`.
    pub report: Option<PathBuf>,
}
