//! What a cache holds, and whether it is sound.

use super::Store;
use crate::{Digest, disk};
use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

#[derive(Debug, Default, Serialize)]
pub struct Usage {
    pub stages: BTreeMap<String, StageUsage>,
    /// Checkpoints, replaced results and the cache's own records.
    pub other_bytes: u64,
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct StageUsage {
    pub results: usize,
    pub bytes: u64,
    /// How long they took to make.
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Damage {
    pub key: Digest,
    pub stage: Option<String>,
    pub path: PathBuf,
    pub problem: String,
}

impl Store {
    fn keys(&self) -> Vec<Digest> {
        let mut keys: Vec<_> =
            self.all("keys").iter().filter_map(|it| disk::name(it).parse().ok()).collect();
        keys.sort_unstable();
        keys
    }

    pub fn usage(&self) -> Result<Usage> {
        self.require()?;
        let mut usage = Usage { bytes: disk::size(&self.top), ..Usage::default() };
        let mut counted = HashSet::new();
        for key in self.keys() {
            if let (Ok(entry), Some(details)) = (self.entry(key), self.details(key))
                && counted.insert(entry.result.clone())
            {
                let stage = usage.stages.entry(details.stage).or_default();
                stage.results += 1;
                stage.bytes += disk::size(&self.path(&entry));
                stage.seconds += entry.seconds;
            }
        }
        usage.other_bytes =
            usage.bytes.saturating_sub(usage.stages.values().map(|it| it.bytes).sum());
        Ok(usage)
    }

    /// Hashes every result again, and evicts the damaged ones. Gives the number of entries too.
    pub fn verify(&self) -> Result<(usize, Vec<Damage>)> {
        self.require()?;
        let keys = self.keys();
        let verify = |&key: &Digest| -> Option<Result<Damage>> {
            let stage = self.details(key).map(|details| details.stage);
            let (path, problem, evicted) = match self.entry(key) {
                Ok(entry) => {
                    let problem = entry.artifact.verify(&self.path(&entry)).err()?;
                    (self.path(&entry), problem, self.evict(&entry))
                }
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => return None,
                Err(_) => {
                    let file = self.entry_file(key);
                    (file.clone(), "its entry cannot be read".into(), disk::remove(&file))
                }
            };
            Some(self.cannot_write(
                evicted.map(|()| Damage { key, stage, path, problem }).map_err(Into::into),
            ))
        };
        Ok((keys.len(), keys.par_iter().filter_map(verify).collect::<Result<_>>()?))
    }
}
