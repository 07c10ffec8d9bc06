//! What becomes of a job that has left the queue.

use super::{Dispatcher, FAREWELL, PAUSE, Placed};
use crate::{
    Failure,
    cluster::{order::Receipt, queue::State, ticket::Ticket},
    disk,
    execute::{Ending, Task, Work, keep_result, private_names},
    seen::{self, Checker, Record},
    store::{Artifact, Details, Given},
};
use anyhow::{Context, Result};
use std::{
    fs::{self, File},
    path::Path,
    time::Duration,
};

/// How often a job that the cluster loses is sent again.
const RESENDS: u32 = 20;

impl Dispatcher<'_> {
    /// Ends the job if it is over, or else gives it back.
    pub(super) fn settle(&mut self, placed: Placed) -> Option<Placed> {
        let Placed { task, ticket, state, since, .. } = &placed;
        let (scheduler, workspace) = (self.site.scheduler, self.press.workspace);
        if placed.unwanted && *state != State::Waiting {
            ticket.abandon(workspace, task.key, false);
            self.waiting.push(placed.task);
            return None;
        }
        let verdict = match state {
            State::Waiting | State::Running
                if self.stopping.is_none_or(|(since, _)| since.elapsed() < FAREWELL) =>
            {
                return Some(placed);
            }
            State::Held(reason) => Some(format!("{scheduler} holds it: {reason}")),
            State::Lost(reason) | State::Stranded(reason) | State::Ended(Some(reason)) => {
                Some(format!("{scheduler}: {reason}"))
            }
            _ => None,
        };
        let receipt = ticket.receipt();
        if let (None, Some(Receipt::Done { output, seconds, made, seen, warning })) =
            (&verdict, &receipt)
            && Artifact::read(&ticket.attempt(task.key).out).is_ok_and(|it| it.digest() == *output)
        {
            let details = Details {
                stage: task.stage.clone(),
                made: made.clone(),
                fields: task.fields.clone(),
            };
            if let Some(warning) = warning
                && self.warned.insert(task.stage.clone())
            {
                self.note(warning.clone());
            }
            match self.commit(task, ticket, *seconds, &details, seen.as_deref()) {
                Ok(ending) => self.end(task.job, ending, *seconds),
                Err(error) => self.fail(task, ticket, Failure::new(format!("{error:#}")), false),
            }
            return None;
        }

        if let Some(Receipt::Edited { message }) = receipt {
            self.collect_log(task, ticket);
            ticket.abandon(workspace, task.key, true);
            self.end(task.job, Ending::Edited(Failure::new(message)), 0.0);
            return None;
        }

        let is_void = matches!(receipt, Some(Receipt::Failed { void: true, .. }));
        let is_late = verdict.is_none() && matches!(receipt, Some(Receipt::Done { .. }));
        let stale =
            (placed.adopted || !placed.arrived) && matches!(state, State::Ended(_)) && !is_late;
        let resent = self.resent.entry(task.job).or_default();
        let lost = matches!(state, State::Lost(_) | State::Stranded(_)) && *resent < RESENDS;
        if self.stopping.is_some() || stale || lost {
            *resent += u32::from(lost);
            self.collect_log(task, ticket);
            ticket.abandon(workspace, task.key, !is_void);
            self.waiting.push(placed.task);
            return None;
        }

        // A network file system may show the job's files late.
        let patience = match (&verdict, &receipt) {
            (_, Some(Receipt::Failed { .. })) => Duration::ZERO,
            (Some(_), _) if matches!(state, State::Ended(_)) => self.site.file_wait.min(PAUSE),
            (Some(_), _) => Duration::ZERO,
            (None, _) => self.site.file_wait,
        };
        if since.elapsed() < patience {
            return Some(placed);
        }
        let failure = match (receipt, verdict) {
            (Some(Receipt::Failed { message, cause, hint, .. }), verdict) => {
                // Such as the lack of memory that killed a command.
                let verdict = verdict.filter(|it| !it.contains("outside the job's own work"));
                Failure { cause, hint, ..Failure::new(verdict.map_or(message.clone(), |it| format!("{message}; {it}"))) }
            }
            (_, Some(verdict)) => Failure::new(verdict),
            (_, None) => Failure {
                hint: Some("it may have been cancelled, or the nodes may not share the cache's file system; \
                            if that is only slow, raise `file_wait` in the site file".into()),
                ..Failure::new(format!("it has left {scheduler}'s queue, but its output has not appeared"))
            },
        };
        self.fail(task, ticket, failure, is_void);
        None
    }

    fn commit(
        &self,
        task: &Task,
        ticket: &Ticket,
        seconds: f64,
        details: &Details,
        seen: Option<&Record>,
    ) -> Result<Ending> {
        let (workspace, attempt) = (self.press.workspace, ticket.attempt(task.key));
        self.collect_log(task, ticket);
        let given = || task.given(task.files.iter().map(|file| &**file));
        workspace.scratch.seal_with(&attempt, &Given::new(&given), &Path::canonicalize)?;
        let seen = self.record(task, ticket, seen);
        let checker = Checker::new(&workspace.store, self.press.sources, Some(&self.site.setup));
        let entry = keep_result(workspace, task, &attempt, seconds, details, seen, &checker)
            .context("cannot keep its output")?;
        ticket.remove();
        Ok(Ending::Done(entry))
    }

    /// What a command's result depends on, as this machine can check it.
    fn record(&self, task: &Task, ticket: &Ticket, seen: Option<&Record>) -> Option<Record> {
        let sources = self.press.sources;
        match (seen, ticket.order().and_then(|order| order.surroundings)) {
            (Some(seen), Some(sender)) => {
                Some(seen::adopt(seen.clone(), &sender, sources, self.site.file_wait))
            }
            _ if matches!(task.work, Work::Builtin(_)) => None,
            _ => Some(seen::unwatched(
                "the node's pipe does not watch",
                sources,
                &private_names(task),
            )),
        }
    }

    pub(super) fn fail(&self, task: &Task, ticket: &Ticket, mut failure: Failure, void: bool) {
        self.collect_log(task, ticket);
        failure.kept = ticket.keep_failed(self.press.workspace, task.key, void);
        failure.log = ticket.abandon(self.press.workspace, task.key, !void);
        self.end(task.job, if void { Ending::Void(failure) } else { Ending::Failed(failure) }, 0.0);
    }

    /// Adds what the scheduler and the set-up printed to the job's log. A job can do without it.
    fn collect_log(&self, task: &Task, ticket: &Ticket) {
        let (from, to) = (self.queue.log(ticket), ticket.attempt(task.key).log);
        let log = disk::in_parent(&to, || File::options().create(true).append(true).open(&to));
        log.and_then(|mut log| std::io::copy(&mut File::open(&from)?, &mut log)).ok();
        fs::remove_file(from).ok();
    }
}
