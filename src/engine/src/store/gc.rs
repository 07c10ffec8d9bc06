//! Freeing space.

use super::{
    RECEIPT, Store,
    entry::read_entry,
    fetched::{MANIFESTS, RESEND},
    workspace::{PINS, bury},
};
use crate::{Digest, disk, environment::WHOLE, history};
use anyhow::{Result, ensure};
use std::{
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

/// The seconds after which a cluster's job that never came back is given up: 60 days.
const TICKET_LIFE: f64 = 60.0 * 86_400.0;

/// What to take besides the results that no key points to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Whatever no run has used for this long.
    pub older_than: Option<Duration>,
    /// Whatever was used longest ago, until the rest fits in this many bytes.
    pub max_size: Option<u64>,
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Collected {
    /// Results, environments, checkpoints, and the logs and folders of failures.
    pub removed: usize,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
    /// How many would have gone, had a live run not been using them.
    pub in_use: usize,
}

/// Paths that go together: entries first, then what they point to.
#[derive(Default)]
struct Candidate {
    entries: Vec<PathBuf>,
    data: Vec<PathBuf>,
    /// When a run last used it, or `None` if none can.
    used: Option<f64>,
    live: bool,
}

impl Store {
    pub fn gc(&self, limits: Limits) -> Result<Collected> {
        self.require()?;
        let link = disk::children(&self.top).into_iter().find(|path| path.is_symlink());
        ensure!(
            link.is_none(),
            "{} is a link, and gc follows none",
            link.unwrap_or_default().display()
        );
        // Locks alone, since a full disk may have no room for a workspace.
        let locks = super::lock::Locks::open(&self.top.join("locks"))?;
        if !limits.dry_run {
            bury(self, &locks, "");
        }
        let gate = locks.close_gate()?;
        let mut candidates = self.candidates();
        candidates.sort_by(|a, b| a.used.partial_cmp(&b.used).expect("times are finite"));
        let sizes: Vec<u64> =
            candidates.iter().map(|it| it.data.iter().map(|path| disk::size(path)).sum()).collect();
        let oldest = limits.older_than.map_or(f64::MIN, |age| disk::now() - age.as_secs_f64());

        let mut collected = Collected { kept_bytes: sizes.iter().sum(), ..Collected::default() };
        let mut doomed = Vec::new();
        for (candidate, bytes) in candidates.into_iter().zip(sizes) {
            let too_big =
                limits.max_size.is_some_and(|limit| collected.kept_bytes > limit || limit == 0);
            if !too_big && candidate.used.is_some_and(|used| used >= oldest) {
                break;
            } else if candidate.live {
                collected.in_use += usize::from(candidate.used.is_some());
            } else {
                collected.removed += 1;
                collected.freed_bytes += bytes;
                collected.kept_bytes -= bytes;
                doomed.push(candidate);
            }
        }
        if !limits.dry_run {
            doomed.iter().flat_map(|it| &it.entries).try_for_each(|path| disk::remove(path))?;
            self.drop_unused_records()?;
            // No run can reach these results any more.
            drop(gate);
            for path in doomed.iter().flat_map(|it| &it.data) {
                // A checkpoint or a ticket is known by its key, whose lock keeps a run from taking half of it.
                let key = disk::name(path).parse().unwrap_or_else(|_| Digest::of(disk::name(path)));
                if let Some(_lock) = locks.try_lock(key)?
                    && (!path.starts_with(self.environments()) || self.retire(path)?)
                {
                    disk::remove(path)?;
                }
            }
            history::forget(self, oldest)?;
        }
        Ok(collected)
    }

    /// Marks an environment as not built, unless a run has pinned it meanwhile. A run pins before
    /// it looks for the marker, so one that has found the marker is seen here. The caller holds the
    /// environment's lock, for which a run that has not found it waits.
    fn retire(&self, environment: &Path) -> Result<bool> {
        let (marker, aside) = (environment.join(WHOLE), environment.join("retired"));
        let was_whole = fs::rename(&marker, &aside).is_ok();
        let has_pinned = |run: &PathBuf| {
            fs::read_to_string(run.join(PINS)).is_ok_and(|it| it.contains(disk::name(environment)))
        };
        let is_pinned = disk::children(&self.top.join("work")).iter().any(has_pinned);
        if is_pinned && was_whole {
            fs::rename(aside, marker)?;
        }
        Ok(!is_pinned)
    }

    fn candidates(&self) -> Vec<Candidate> {
        // Runs go on committing. Results are listed first, then live runs, then entries: so a
        // result whose entry is yet to come is seen to belong to a live run.
        let mut results: HashMap<String, Candidate> = HashMap::new();
        for path in self.all("results") {
            let name = disk::name(&path).trim_end_matches(".log").to_owned();
            results.entry(name).or_default().data.push(path);
        }
        let written = |path: &PathBuf| {
            fs::symlink_metadata(path).and_then(|it| it.modified()).map_or(0.0, disk::seconds)
        };
        let (mut live, mut others, mut queued) = (HashSet::new(), Vec::new(), Vec::new());
        for path in disk::children(&self.all_tickets()) {
            // Only its scheduler knows whether a job without a receipt is still to come. One with a
            // receipt is still to be collected, unless its key has got a result since.
            let key = disk::name(&path).parse();
            let committed = key.map_or(0.0, |key| written(&self.entry_file(key)));
            let is_out = |ticket: &PathBuf| {
                (committed < written(ticket) || !ticket.join(RECEIPT).exists())
                    && written(ticket) > disk::now() - TICKET_LIFE
            };
            let out: Vec<PathBuf> = disk::children(&path).into_iter().filter(is_out).collect();
            let live =
                !out.is_empty() || !path.is_dir() && written(&path) > disk::now() - TICKET_LIFE;
            others.push(Candidate {
                used: Some(written(&path)),
                data: vec![path],
                live,
                ..Candidate::default()
            });
            queued.extend(out);
        }
        for run in disk::children(&self.top.join("work")).into_iter().chain(queued) {
            live.extend(
                fs::read_to_string(run.join(PINS)).unwrap_or_default().lines().map(String::from),
            );
            live.insert(disk::name(&run).to_owned());
        }
        for (name, candidate) in &mut results {
            candidate.live =
                live.contains(name) || name.split('-').nth(1).is_some_and(|run| live.contains(run));
        }

        for path in disk::children(&self.environments()) {
            let marker = path.join(WHOLE);
            others.push(Candidate {
                used: marker.exists().then(|| written(&marker)),
                live: live.contains(disk::name(&path)),
                data: vec![path],
                ..Candidate::default()
            });
        }

        let uses = history::last_uses(self);
        for (path, key) in self.all_entry_files() {
            let key = key.filter(|_| !path.is_symlink());
            match key.and_then(|key| read_entry(&path, key).ok()) {
                Some(entry) => match results.get_mut(&*entry.result) {
                    Some(candidate) => {
                        let used = uses
                            .get(&(entry.key, entry.result))
                            .copied()
                            .unwrap_or(0.0)
                            .max(written(&path));
                        candidate.used = Some(candidate.used.unwrap_or(0.0).max(used));
                        candidate.entries.push(path);
                    }
                    None if self.path(&entry).exists() => {}
                    None => others.push(Candidate { entries: vec![path], ..Candidate::default() }),
                },
                None => others.push(Candidate { entries: vec![path], ..Candidate::default() }),
            }
        }
        let areas = ["checkpoints", "failures", MANIFESTS, RESEND];
        for path in areas.iter().flat_map(|area| disk::children(&self.top.join(area))) {
            // What a failed job has left is only for a look, so any gc takes it.
            let is_leftover = path.starts_with(self.failures()) && path.extension().is_none();
            others.push(Candidate {
                used: (!is_leftover).then(|| written(&path)),
                data: vec![path],
                ..Candidate::default()
            });
        }
        results.into_values().chain(others).collect()
    }
}
