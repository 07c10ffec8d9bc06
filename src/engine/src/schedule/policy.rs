//! Which jobs may still start once one has failed.

use crate::{
    pipeline::{Input, JobId, Pipeline},
    resolve::frontier::{downstream, upstream},
};

pub enum Policy {
    All,
    /// Only what a partial gatherer needs, the gatherer, and what follows it.
    Salvage {
        feeding: Vec<bool>,
        following: Vec<bool>,
    },
    /// With the reason.
    Nothing(&'static str),
}

const FAILED: &str = "another job failed; --keep-going would have run it";

impl Policy {
    /// `jobs` are those of the run.
    pub fn note_failure(
        &mut self,
        pipeline: &Pipeline,
        jobs: impl Iterator<Item = JobId>,
        failed: &[JobId],
    ) {
        if matches!(self, Self::All) {
            let partial: Vec<_> =
                jobs.filter(|&job| pipeline.stage(pipeline.job(job).stage).partial).collect();
            let inputs = partial.iter().flat_map(|&job| &pipeline.job(job).inputs);
            let feeding = upstream(pipeline, inputs.map(|(_, input)| pipeline.node(*input)));
            let following =
                downstream(pipeline, partial.iter().map(|&job| pipeline.node(Input::Job(job))));
            *self = Self::Salvage { feeding, following };
        }
        if matches!(self, Self::Salvage { feeding, .. } if !failed.iter().any(|job| feeding[job.0 as usize]))
        {
            *self = Self::Nothing(FAILED);
        }
    }

    /// Why a job may not start.
    pub fn objection(&self, job: JobId) -> Option<&'static str> {
        match self {
            Self::All => None,
            Self::Salvage { feeding, following } => {
                (!feeding[job.0 as usize] && !following[job.0 as usize]).then_some(FAILED)
            }
            Self::Nothing(reason) => Some(reason),
        }
    }
}
