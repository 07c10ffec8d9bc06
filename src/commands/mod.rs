//! One module for each command or pair of them. Results go to `out`, and all else to stderr.

pub mod cache;
mod chosen;
pub mod completions;
pub mod diff;
pub mod export;
pub mod follow;
pub mod graph;
pub mod history;
pub mod init;
pub mod locate;
pub mod plan;
pub mod results;
pub mod run;
pub mod shell;
pub mod stages;
mod transfer;
pub mod worker;

use crate::cli::CacheFolder;
use anyhow::{Context, Result};
use pipe_engine::{language, store::Store};
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    BadCall = 2,
    Interrupted = 130,
}

/// The cache of a pipeline, which need not be sound for this, or of the working directory.
fn store(file: Option<&Path>, folder: &CacheFolder) -> Result<Store> {
    let locate = |file: &Path| {
        let found = file.metadata().and_then(|_| language::locate(file));
        found.map(|(_, root)| root).with_context(|| format!("cannot read {}", file.display()))
    };
    let root = file.map(locate).transpose()?.unwrap_or_default();
    Ok(Store::at(&folder.cache.clone().unwrap_or_else(|| root.join("cache")))?)
}
