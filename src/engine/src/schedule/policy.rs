//! Which jobs may still start once one has failed.

use crate::{
    Ledger,
    pipeline::{Input, JobId},
};

#[derive(Default)]
pub struct Policy {
    /// Why nothing may start.
    stopped: Option<&'static str>,
    /// After a failure, by job: whether a partial gatherer needs it, and whether it is one or follows one.
    salvage: Option<(Vec<bool>, Vec<bool>)>,
}

const FAILED: &str = "another job failed; --keep-going would have run it";

impl Policy {
    pub fn stop(&mut self, reason: &'static str) {
        self.stopped = Some(reason);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    /// The `failed` jobs share their work. The run goes on if one of them may fail, and otherwise
    /// only towards the partial gatherers, if they take one of them.
    pub fn note_failure(&mut self, ledger: &Ledger, failed: &[JobId]) {
        let pipeline = &ledger.pipeline;
        if failed.iter().any(|&job| pipeline.stage(pipeline.job(job).stage).may_fail) {
            return;
        }
        let (feeding, _) = self.salvage.get_or_insert_with(|| salvage(ledger));
        if !failed.iter().any(|job| feeding[job.0 as usize]) {
            self.stopped.get_or_insert(FAILED);
        }
    }

    /// Takes in the jobs that the run has gained.
    pub fn grow(&mut self, ledger: &Ledger) {
        self.salvage = self.salvage.take().map(|_| salvage(ledger));
    }

    /// Why a job may not start.
    pub fn objection(&self, job: JobId) -> Option<&'static str> {
        let is_aside = |(feeding, following): &(Vec<bool>, Vec<bool>)| {
            [feeding, following].iter().all(|it| it.get(job.0 as usize) != Some(&true))
        };
        self.stopped.or(self.salvage.as_ref().is_some_and(is_aside).then_some(FAILED))
    }
}

fn salvage(ledger: &Ledger) -> (Vec<bool>, Vec<bool>) {
    let pipeline = &ledger.pipeline;
    let partial = Vec::from_iter(
        ledger.jobs().filter(|&job| pipeline.stage(pipeline.job(job).stage).partial),
    );
    let inputs = partial.iter().flat_map(|&job| &pipeline.job(job).inputs).map(|it| it.1);
    // A gatherer whose jobs are not known yet may take any job of the stages behind it.
    let behind = pipeline.stages_behind(ledger.unknown().filter(|it| it.1.partial).map(|it| it.0));
    let possible =
        ledger.jobs().filter(|&job| behind[pipeline.job(job).stage.0 as usize]).map(Input::Job);
    let feeding = pipeline.upstream(inputs.chain(possible).map(|it| pipeline.node(it)));
    (feeding, pipeline.downstream(partial.iter().map(|&job| pipeline.node(Input::Job(job)))))
}
