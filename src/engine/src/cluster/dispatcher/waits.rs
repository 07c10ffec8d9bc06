//! Tells the user why jobs wait long, in the queue or for room in it.

use super::Dispatcher;
use crate::{
    cluster::{call::Refusal, queue::State},
    words,
};
use std::time::{Duration, Instant};

/// A wait is long after this many times the site's `poll`: by default, a minute.
const LONG_POLLS: u32 = 2;

impl Dispatcher<'_> {
    fn is_long(&self, wait: Duration) -> bool {
        wait >= LONG_POLLS * self.site.poll
    }

    /// Gives each reason once for each stage.
    pub(super) fn explain_long_waits(&mut self) {
        for placed in self.placed.values().filter(|it| it.state == State::Waiting) {
            let (stage, wait) = (&placed.task.stage, placed.since.elapsed());
            let reason = placed.reason.as_deref().unwrap_or("it gives no reason");
            if self.is_long(wait) && self.explained.insert((stage.clone(), reason.into())) {
                let (scheduler, wait) = (self.site.scheduler, words::duration(wait.as_secs_f64()));
                self.note(format!(
                    "a job of `{stage}` has waited {wait} for {scheduler}: {reason}"
                ));
            }
        }
    }

    /// Whether a batch of `jobs` that found the queue full is to be sent again. Other users' jobs may
    /// be what fills it, so only `max_wait` ends the wait, once not even a single job gets in.
    pub(super) fn waits_for_room(&mut self, jobs: usize, refusal: &Refusal) -> bool {
        let wait = self.full_since.get_or_insert_with(Instant::now).elapsed();
        if self.is_long(wait) && !std::mem::replace(&mut self.explained_full, true) {
            let (scheduler, message) = (self.site.scheduler, &refusal.message);
            self.note(format!("jobs are waiting for room in {scheduler}'s queue: {message}"));
        }
        jobs > 1 || !self.placed.is_empty() || self.site.max_wait.is_none_or(|limit| wait <= limit)
    }
}
