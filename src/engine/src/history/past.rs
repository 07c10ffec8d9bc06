//! What each job was the last time it had a result.

use super::{Change, History, Row, read_lines};
use crate::{Digest, pipeline::Pipeline};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// How many different runs are searched: with the same overrides, and with others.
const DEPTH: usize = 16;

#[derive(Default)]
pub struct Past {
    /// By the hash of the job's name.
    jobs: HashMap<Digest, Earlier>,
    /// The sum and count of each stage's seconds.
    stages: HashMap<String, (f64, f64)>,
    /// For each run, how today's params differ from its own.
    params: Vec<Vec<Change<Value>>>,
}

pub struct Earlier {
    pub key: Digest,
    /// Which of the key's results it had.
    pub seen: Box<[Digest]>,
    seconds: f64,
    run: usize,
    /// Its other keys in later runs, which had other overrides.
    pub later: Vec<Digest>,
}

impl Past {
    /// Runs with the same overrides count first, so a quick look in between explains nothing.
    pub fn load(history: &History, pipeline: &Pipeline) -> Self {
        let runs = history.runs();
        let newest = |own: bool| {
            let mut seen = HashSet::new();
            let runs =
                runs.iter().rev().filter(move |it| (it.name == pipeline.publish_name) == own);
            runs.filter(move |run| seen.insert(run.jobs)).take(DEPTH)
        };
        let (mut past, mut numbers) = (Self::default(), Vec::new());
        for run in newest(true).chain(newest(false)) {
            numbers.push(run.number);
            let mut stages: HashMap<String, (f64, f64)> = HashMap::new();
            for Row { name, key, seconds, seen, .. } in
                read_lines(&history.folder.join(&*run.jobs.hex()))
            {
                let first =
                    Earlier { key, seen, seconds, run: past.params.len(), later: Vec::new() };
                let earlier = past.jobs.entry(Digest::of(&name)).or_insert(first);
                if run.number > numbers[earlier.run] && key != earlier.key {
                    earlier.later.push(key);
                }
                let sums =
                    stages.entry(name.split('[').next().unwrap_or_default().into()).or_default();
                *sums = (sums.0 + seconds, sums.1 + 1.0);
            }
            stages.extend(past.stages);
            past.stages = stages;
            past.params.push(Change::between(&run.params, &pipeline.params));
        }
        past
    }

    pub fn job(&self, name: &str) -> Option<&Earlier> {
        self.jobs.get(&Digest::of(name))
    }

    pub fn changed_params(&self, earlier: &Earlier) -> &[Change<Value>] {
        &self.params[earlier.run]
    }

    /// How long a job took, or else the mean of its stage.
    pub fn seconds(&self, stage: &str, name: impl FnOnce() -> String) -> Option<f64> {
        let (sum, count) = self.stages.get(stage)?;
        Some(self.job(&name()).map_or(sum / count, |earlier| earlier.seconds))
    }
}
