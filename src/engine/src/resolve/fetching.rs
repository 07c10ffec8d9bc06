//! Which results a run takes from the remote, and which it can leave there.

use super::{
    Resolver,
    judge::{GONE, NEW},
    members,
    reason::abridge,
};
use crate::{
    Digest, Ledger, Outcome, Status,
    context::Context,
    pipeline::JobId,
    remote::{Manifest, Moved, Remote, Search},
    store::Workspace,
};
use indexmap::{IndexMap, IndexSet};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

const LEFT: &str = "nothing here needs its files yet";
const NEEDED: &str = "its files are needed here";
const FETCHED: &str = "fetched from the remote";

/// The results whose files must be on this machine, by key.
pub type Needed = IndexMap<Digest, Arc<Manifest>>;

impl Resolver<'_> {
    /// Gives the outdated jobs among these the results that the remote has for them.
    pub(super) fn ask_remote(&mut self, jobs: &[JobId]) {
        let remote = &self.context.remote;
        let is_open =
            |&job: &JobId| self.outcome(job).status == Status::Outdated && !self.is_forced(job);
        let open = Vec::from_iter(jobs.iter().copied().filter(is_open));
        if open.is_empty() || !remote.is_in_use() {
            return;
        }
        let keys: IndexSet<Digest> = open.iter().filter_map(|&job| self.outcome(job).key).collect();
        let (keys, checker) = (Vec::from_iter(keys), &self.checker);
        // A remembered result may have been replaced since, and a pull is to bring today's.
        let is_pull = self.context.wants_all && self.workspace.is_some();
        let search = if is_pull { Remote::ask } else { Remote::find };
        let searches = remote.each(&keys, |&key| search(remote, key, checker));
        let searches: HashMap<_, _> = keys.into_iter().zip(searches).collect();
        for job in open {
            let outcome = self.ledger.outcome_mut(job);
            match &searches[&outcome.key.expect("an outdated job has a key")] {
                Search::Found(manifest) => {
                    (outcome.status, outcome.reason) = (Status::Cached, Some(LEFT.into()));
                    outcome.entry = Some(Arc::new(manifest.entry()));
                    self.keyed.remove(&job);
                }
                Search::Stale(changes) if matches!(outcome.reason.as_deref(), Some(NEW | GONE)) => {
                    let changes = abridge(changes.iter().cloned());
                    outcome.reason =
                        Some(format!("the remote's result does not hold here: {changes}"));
                }
                Search::Refused(reason) => outcome.reason = Some(reason.clone()),
                Search::Stale(_) | Search::Missing => {}
            }
        }
    }

    /// For jobs that have just been resolved: the inputs of those that must run, the results that
    /// the user has asked for, and those that came whole with their manifests.
    pub(super) fn needed(&self, wave: &[JobId]) -> Needed {
        let (ledger, mut needed) = (&self.ledger, Needed::new());
        if !self.context.remote.is_in_use() {
            return needed;
        }
        let (goals, mut inputs) = (ledger.goals(), IndexSet::new());
        for &id in wave {
            let (job, outcome) = (ledger.pipeline.job(id), ledger.outcome(id));
            let is_wanted = self.context.wants_all || goals[job.stage.0 as usize];
            if let Some(manifest) =
                outcome.manifest().filter(|it| is_wanted || it.bytes_to_fetch() == 0)
            {
                needed.insert(manifest.key, manifest.clone());
            } else if outcome.status == Status::Outdated {
                inputs.extend(job.inputs.iter().map(|it| it.1));
            }
        }
        let inputs = inputs.iter().flat_map(|input| members(&ledger.pipeline, input));
        needed.extend(
            inputs.filter_map(|&job| ledger.outcome(job).manifest()).map(|it| (it.key, it.clone())),
        );
        needed
    }

    /// What [`Self::bring`] will download, if anything.
    pub(super) fn download(&self, needed: &Needed) -> Option<Moved> {
        let sizes = needed.values().map(|it| it.bytes_to_fetch()).filter(|size| *size > 0);
        let amount =
            Moved { results: sizes.clone().count(), bytes: sizes.fold(0, u64::saturating_add) };
        let can_fetch = self.workspace.is_some() && self.context.remote.address().is_some();
        (can_fetch && amount.results > 0).then_some(amount)
    }

    /// Fetches them, or in a plan only says so. Gives the keys whose jobs must be resolved again.
    pub(super) fn bring(&mut self, needed: &Needed, wave: &[JobId]) -> HashSet<Digest> {
        let remote = &self.context.remote;
        if needed.is_empty() && !wave.iter().any(|&job| self.outcome(job).is_remote()) {
            return HashSet::new();
        }
        let Some(workspace) = self.workspace else {
            for job in remote_jobs(&self.ledger, |key| needed.contains_key(&key)) {
                self.outcome_mut(job).reason = Some(NEEDED.into());
            }
            return needed.values().filter(|it| !remote.could_fetch(it)).map(|it| it.key).collect();
        };
        let failed = fetch(self.context, workspace, &mut self.ledger, needed);
        let left = wave.iter().filter_map(|&job| self.outcome(job).manifest());
        left.filter(|it| !failed.contains(&it.key)).for_each(|it| remote.remember(it, workspace));
        failed
    }

    /// Undoes the resolving of a job, since something upstream must be made anew.
    pub(super) fn unresolve(&mut self, job: JobId) {
        let outcome = std::mem::take(self.outcome_mut(job));
        if outcome.key.is_some_and(|key| self.leaders.get(&key) == Some(&job)) {
            outcome.key.and_then(|key| self.leaders.remove(&key));
        }
        self.keyed.remove(&job);
        if outcome.status == Status::Ran {
            self.ran_before.insert(job, outcome);
        }
    }

    /// Makes the gathered inputs with any of these jobs be read again.
    pub(super) fn forget_groups(&mut self, is_member: impl Fn(JobId) -> bool) {
        let pipeline = &self.ledger.pipeline;
        self.groups
            .retain(|(input, _), _| !members(pipeline, input).iter().any(|&job| is_member(job)));
    }
}

/// Gives the fetched results to their jobs. Gives the keys of those that could not be fetched.
pub(crate) fn fetch(
    context: &Context,
    workspace: &Workspace,
    ledger: &mut Ledger,
    needed: &Needed,
) -> HashSet<Digest> {
    let (remote, checker) = (&context.remote, context.checker());
    let entries = remote.each(&Vec::from_iter(needed.values()), |manifest| {
        // Another run may have made the result meanwhile, with other bytes.
        let entry = remote.fetch(manifest, workspace, &checker)?;
        (entry.artifact.digest() == manifest.entry().artifact.digest()).then(|| Arc::new(entry))
    });
    let entries: HashMap<Digest, _> = needed.keys().copied().zip(entries).collect();
    for job in remote_jobs(ledger, |key| entries.get(&key).is_some_and(Option::is_some)) {
        let Outcome { key, entry, reason, .. } = ledger.outcome_mut(job);
        (*entry, *reason) = (key.and_then(|key| entries[&key].clone()), Some(FETCHED.into()));
    }
    entries.into_iter().filter(|(_, entry)| entry.is_none()).map(|(key, _)| key).collect()
}

/// The jobs whose results are on the remote under one of these keys.
pub(crate) fn remote_jobs(ledger: &Ledger, is_meant: impl Fn(Digest) -> bool) -> Vec<JobId> {
    let is_meant = |outcome: &Outcome| outcome.manifest().is_some_and(|it| is_meant(it.key));
    ledger.outcomes().filter(|(_, outcome)| is_meant(outcome)).map(|(job, _)| job).collect()
}
