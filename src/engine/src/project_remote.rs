//! What a project does with its remote outside a run: push, pull, and fetch some jobs' results.

use crate::{
    Ledger, Outcome, Project, Status,
    pipeline::{JobId, Loaded},
    remote::{Moved, Offer, Pushed, Remote, Search},
    resolve::{Needed, fetch, remote_jobs},
    store::Workspace,
};
use anyhow::Result;
use std::collections::HashSet;

impl Project {
    pub fn remote(&self) -> &Remote {
        &self.context.remote
    }

    /// Sends the pipeline's results that are on this machine. With `force`, it sends them whatever
    /// the remote has.
    pub fn push(
        &self,
        Loaded { pipeline, growth }: Loaded,
        force: bool,
    ) -> Result<(Ledger, Pushed)> {
        let mut walk = self.walk(pipeline, growth, None)?;
        // What comes before a fault, such as a `select` with no winner, is still sent.
        let fault = walk.finish(&mut drop).err();
        let planned = walk.resolver.ledger;
        let elsewhere = self.count_elsewhere(&planned);
        let mut keys = HashSet::new();
        let offers = planned.outcomes().filter_map(|(job, outcome)| {
            let entry = outcome.local().filter(|entry| keys.insert(entry.key))?;
            let pass_env = &planned.pipeline.job(job).spec.pass_env;
            Some(Offer { job: planned.pipeline.name(job), entry, pass_env })
        });
        let mut pushed = Pushed {
            elsewhere,
            ..self.remote().push(&Vec::from_iter(offers), force, &self.context.checker())
        };
        pushed.errors.extend(fault.map(|error| format!("{error:#}")));
        Ok((planned, pushed))
    }

    /// How many results were left on a remote, and are not on this one.
    fn count_elsewhere(&self, planned: &Ledger) -> usize {
        let (remote, checker) = (self.remote(), self.context.checker());
        let left = planned.outcomes().filter_map(|(_, outcome)| Some(outcome.manifest()?.key));
        let is_elsewhere = |&key: &_| {
            remote.remembered(key).is_some()
                && !matches!(remote.ask(key, &checker), Search::Found(_))
        };
        let left = Vec::from_iter(left.collect::<HashSet<_>>());
        remote.each(&left, is_elsewhere).into_iter().filter(|it| *it).count()
    }

    /// Resolves the jobs and fetches what a run would, but runs nothing. `tell` hears of each
    /// download before it starts.
    pub fn pull(
        &self,
        Loaded { pipeline, growth }: Loaded,
        tell: &mut dyn FnMut(Moved),
    ) -> Result<Ledger> {
        let workspace = Workspace::open(self.store())?;
        let mut walk = self.walk(pipeline, growth, Some(&workspace))?;
        walk.finish(tell)?;
        Ok(walk.resolver.ledger)
    }

    /// Fetches the results of these jobs of a plan, where they are on the remote. A job whose result
    /// cannot be fetched becomes outdated.
    pub fn fetch(&self, planned: &mut Ledger, jobs: &[JobId]) -> Result<()> {
        let manifests = jobs.iter().filter_map(|&job| planned.outcome(job).manifest());
        let needed: Needed = manifests.map(|it| (it.key, it.clone())).collect();
        if needed.is_empty() {
            return Ok(());
        }
        let failed = fetch(&self.context, &Workspace::open(self.store())?, planned, &needed);
        for job in remote_jobs(planned, |key| failed.contains(&key)) {
            let key = planned.outcome(job).key;
            let reason = key.and_then(|key| self.remote().refusal(key));
            *planned.outcome_mut(job) =
                Outcome { status: Status::Outdated, key, reason, ..Outcome::default() };
        }
        Ok(())
    }
}
