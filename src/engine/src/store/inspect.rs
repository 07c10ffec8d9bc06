//! What a cache holds, and whether it is sound.

use super::{
    Store,
    entry::{read_details, read_entry},
};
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
    /// Each entry's key and file, sorted.
    fn keyed_files(&self) -> Vec<(Digest, PathBuf)> {
        let files = self.all_entry_files().into_iter();
        let mut files: Vec<_> = files.filter_map(|(file, key)| Some((key?, file))).collect();
        files.sort_unstable();
        files
    }

    pub fn usage(&self) -> Result<Usage> {
        self.require()?;
        let mut usage = Usage { bytes: disk::size(&self.top), ..Usage::default() };
        let mut counted = HashSet::new();
        for (key, file) in self.keyed_files() {
            if let (Ok(entry), Some(details)) = (read_entry(&file, key), read_details(&file))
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
        let files = self.keyed_files();
        let entries = files.iter().filter_map(|(key, file)| read_entry(file, *key).ok());
        let mut damaged_records: HashSet<Digest> = entries.flat_map(|entry| entry.seen).collect();
        damaged_records.retain(|&name| self.record(name).is_none());
        let verify = |&(key, ref file): &(Digest, PathBuf)| -> Option<Result<Damage>> {
            let stage = read_details(file).map(|details| details.stage);
            let (path, problem, evicted) = match read_entry(file, key) {
                Ok(entry) => {
                    let problem = match entry.seen.iter().any(|it| damaged_records.contains(it)) {
                        true => "the record of what it used is damaged".into(),
                        false => entry.artifact.verify(&self.path(&entry)).err()?,
                    };
                    (self.path(&entry), problem, self.evict(&entry))
                }
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => return None,
                Err(_) => (file.clone(), "its entry cannot be read".into(), disk::remove(file)),
            };
            Some(self.cannot_write(
                evicted.map(|()| Damage { key, stage, path, problem }).map_err(Into::into),
            ))
        };
        Ok((files.len(), files.par_iter().filter_map(verify).collect::<Result<_>>()?))
    }
}
