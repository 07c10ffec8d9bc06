//! Clears away what a job left when it failed, once it has succeeded.

use crate::{Digest, Ledger, Status, context::Context, digest::Hasher};
use std::collections::HashSet;

/// Call it at the end of a run. The same job of the same pipeline, with the same overrides, may
/// have failed under another key, since a fix changes the key.
pub(crate) fn settle(context: &Context, ledger: &Ledger) {
    let (store, pipeline) = (&context.store, &ledger.pipeline);
    let failed = store.failed_keys();
    if failed.is_empty() {
        return;
    }
    let history = context.history.memo();
    let identity = |job| -> Digest {
        let file = history.strip_prefix(store.folder()).unwrap_or(&history);
        let mut hasher = Hasher::default();
        hasher.part(file.as_os_str().as_encoded_bytes());
        hasher.part(&pipeline.publish_name).part(pipeline.name(job)).finish()
    };
    let (mut made, mut ran) = (HashSet::new(), HashSet::new());
    for (job, outcome) in ledger.outcomes() {
        match (outcome.status, outcome.key) {
            (Status::Failed, Some(key)) => store.note_failure(key, identity(job)),
            (Status::Ran, key) => {
                made.extend(key);
                ran.insert(identity(job));
            }
            _ => {}
        }
    }
    for (key, job) in failed {
        if made.contains(&key) || job.is_some_and(|job| ran.contains(&job)) {
            store.forget_failure(key);
        }
    }
}
