//! The rules for when a job reruns, each beside the words that say so.

use super::{
    Resolver,
    gather::members,
    reason::{Changed, abridge, compare, explain},
};
use crate::{
    Digest, Failure, Outcome, Status,
    digest::Hasher,
    history::Earlier,
    key::Kind,
    pipeline::{Action, Input, JobId},
    seen::Record,
    sources::Snapshot,
    store::{Details, Entry, Lookup},
};
use std::sync::Arc;

/// The reason of a job of which this cache knows nothing.
pub const NEW: &str = "no earlier result";
/// The reason of a job that had a result, of which this cache knows no more.
pub const GONE: &str = "its earlier result has left the cache";

/// What a run writes to the cache for a job that it need not run.
pub enum Save {
    Nothing,
    Signatures,
    /// With a new record, if something that it was seen to use has changed.
    Accepted(Box<(Details, Option<Record>)>),
}

/// How a job differs from the last time that it had a result.
struct Rerun {
    key: Digest,
    reason: String,
    code_alone: bool,
}

impl Resolver<'_> {
    pub(super) fn judge(&self, job: JobId) -> (Outcome, Save) {
        let files = match self.files(job) {
            Ok(files) => files,
            Err(error) => {
                let failure = Some(Arc::new(Failure::new(error)));
                return (
                    Outcome { status: Status::Failed, failure, ..Outcome::default() },
                    Save::Nothing,
                );
            }
        };
        if let Some(input) = self.lacking(job) {
            return (self.without(job, input, &files), Save::Nothing);
        }
        let own = self.ledger.pipeline.job(job);
        if let (Action::Select, [(_, Input::Job(winner))]) =
            (&self.ledger.pipeline.stage(own.stage).action, &own.inputs[..])
        {
            let Outcome { key, entry, .. } = self.outcome(*winner).clone();
            return (
                Outcome { status: Status::Cached, key, entry, ..Outcome::default() },
                Save::Nothing,
            );
        }
        let mut hasher = Hasher::default();
        self.describe(job, &files, &mut hasher);
        let key = hasher.finish();

        let keyed = |status| Outcome { status, key: Some(key), ..Outcome::default() };
        let cached = |entry| Outcome { entry: Some(Arc::new(entry)), ..keyed(Status::Cached) };
        let outdated =
            |reason| (Outcome { reason: Some(reason), ..keyed(Status::Outdated) }, Save::Nothing);
        if self.is_forced(job) {
            return outdated("forced".into());
        }
        let is_stale = match self.context.store.lookup(key, |entry| self.checker.holds(entry)) {
            Lookup::Found(entry) => return (cached(entry), Save::Nothing),
            Lookup::Rehashed(entry) => return (cached(entry), Save::Signatures),
            Lookup::Damaged(damage) => return outdated(format!("its result is damaged: {damage}")),
            Lookup::Stale => true,
            Lookup::Missing => false,
        };
        if let Some(run) = self.context.failed.get(&key) {
            let failure = Some(Arc::new(Failure::new(format!("it failed in run {run}"))));
            return (Outcome { failure, ..keyed(Status::Failed) }, Save::Nothing);
        }
        let rerun = match is_stale {
            true => self.rerun_for_what_it_used(job, key),
            false => self.rerun(job, &files, |_| true),
        };
        let Some(mut rerun) = rerun else {
            return outdated(self.unexplained(job, key).into());
        };
        if !rerun.code_alone || !self.is_accepted(job) {
            return outdated(rerun.reason);
        }
        let store = &self.context.store;
        let last = self.last_result(job, rerun.key);
        let sound =
            last.and_then(|last| store.lookup(rerun.key, |it| it.seen == last.seen).entry());
        let Some((details, entry)) = sound.and_then(|it| Some((store.details_of(&it)?, it))) else {
            return outdated(rerun.reason);
        };
        if !is_stale && self.is_superseded(job, &files, &entry) {
            let doubt = "not accepted, as a later run with other overrides had other code";
            return outdated(format!("{}; {doubt}", rerun.reason));
        }
        let mut renewed = None;
        if !self.checker.holds(&entry) {
            if !is_stale {
                rerun.reason += &format!("; {}", abridge(self.checker.reasons(&entry).into_iter()));
            }
            let Some(record) = self.checker.renew(&entry) else { return outdated(rerun.reason) };
            renewed = Some(record);
        }
        let outcome = cached(Entry { key, accepted: true, ..entry });
        let details = Details { fields: self.fields(job, &files), ..details };
        let reason = Some(format!("accepted, though {}", rerun.reason));
        (Outcome { reason, ..outcome }, Save::Accepted(Box::new((details, renewed))))
    }

    /// Of a key's results, the one that the job had last, or else the newest.
    fn last_result(&self, job: JobId, key: Digest) -> Option<Entry> {
        let entries = || self.context.store.entries(key);
        let earlier = self.past().job(&self.ledger.pipeline.name(job));
        earlier
            .and_then(|earlier| entries().find(|it| it.seen == earlier.seen))
            .or_else(|| entries().next())
    }

    /// For a job whose key has results, none of which holds.
    fn rerun_for_what_it_used(&self, job: JobId, key: Digest) -> Option<Rerun> {
        let reasons = self.checker.reasons(&self.last_result(job, key)?);
        let rerun = Rerun { key, reason: abridge(reasons.into_iter()), code_alone: true };
        Some(rerun).filter(|it| !it.reason.is_empty())
    }

    /// An input without a result, that the job cannot do without.
    fn lacking(&self, id: JobId) -> Option<JobId> {
        let job = self.ledger.pipeline.job(id);
        let partial = self.ledger.pipeline.stage(job.stage).partial;
        job.inputs.iter().find_map(|(_, input)| match self.group(id, *input) {
            Some((group, _)) => group.lacking.filter(|_| !partial || group.digest.is_none()),
            None => Some(members(&self.ledger.pipeline, input)[0])
                .filter(|&it| self.outcome(it).entry.is_none()),
        })
    }

    fn without(&self, job: JobId, input: JobId, files: &[Arc<Snapshot>]) -> Outcome {
        let upstream = self.outcome(input);
        let name = || self.ledger.pipeline.name(input);
        let (status, reason) = match upstream.status {
            Status::Failed => (Status::Skipped, Some(format!("{} failed", name()))),
            Status::Skipped => (Status::Skipped, upstream.reason.clone()),
            _ => {
                let own =
                    self.rerun(job, files, |kind| kind != Kind::Input).map(|it| it.reason + "; ");
                (Status::Waiting, Some(format!("{}waits for {}", own.unwrap_or_default(), name())))
            }
        };
        Outcome { status, reason, failure: upstream.failure.clone(), ..Outcome::default() }
    }

    fn rerun(
        &self,
        job: JobId,
        files: &[Arc<Snapshot>],
        counts: fn(Kind) -> bool,
    ) -> Option<Rerun> {
        let earlier = self.past().job(&self.ledger.pipeline.name(job))?;
        self.rerun_since(job, files, counts, earlier, earlier.key)
    }

    /// Whether the job has since given something else, by code that is also not today's. That may
    /// have been a fix or a variant, so neither result can be taken for today's.
    fn is_superseded(&self, job: JobId, files: &[Arc<Snapshot>], entry: &Entry) -> bool {
        let Some(earlier) = self.past().job(&self.ledger.pipeline.name(job)) else { return false };
        earlier.later.iter().any(|&key| {
            let later = self.context.store.lookup(key, |_| true).entry();
            self.rerun_since(job, files, |_| true, earlier, key).is_some_and(|it| it.code_alone)
                && later.is_none_or(|later| later.artifact.digest() != entry.artifact.digest())
        })
    }

    fn rerun_since(
        &self,
        job: JobId,
        files: &[Arc<Snapshot>],
        counts: fn(Kind) -> bool,
        earlier: &Earlier,
        key: Digest,
    ) -> Option<Rerun> {
        let left_on_remote = || Some(self.context.remote.remembered(key)?.details().clone());
        let details = self.context.store.details(key).or_else(left_on_remote)?;
        let fields = self.fields(job, files);
        let mut changes = compare(&details.fields, &fields);
        changes.retain(|change| counts(change.kind));
        if changes.is_empty() {
            return None;
        }
        let params = self.past().changed_params(earlier);
        // An upgrade may bring a new setting. One that replaces another, or that the user has
        // set, makes another job.
        let upgraded = changes.iter().any(|it| it.kind == Kind::Code);
        let (axes, stage) =
            (&self.ledger.pipeline.job(job).axes, self.ledger.pipeline.job(job).stage);
        let is_code = |change: &Changed| match &self.ledger.pipeline.stage(stage).action {
            Action::Builtin(builtin) if upgraded && change.is_new_default(builtin) => true,
            // The job is the same one if it has only come to be told of an axis that it had.
            Action::Command { .. } if axes.iter().any(|it| change.adds_setting(&it.axis)) => true,
            _ => change.kind.is_code(),
        };
        let (reason, code_alone) = (explain(&changes, params), changes.iter().all(is_code));
        Some(Rerun { key, reason, code_alone })
    }

    fn unexplained(&self, job: JobId, key: Digest) -> &'static str {
        if self.context.store.failure_log(key).exists() {
            "it did not finish last time"
        } else if self.past().job(&self.ledger.pipeline.name(job)).is_some() {
            GONE
        } else {
            NEW
        }
    }
}
