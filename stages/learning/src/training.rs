//! The loop of any training. It shows progress, follows the job's cores, and saves checkpoints.

use crate::checkpoint;
use anyhow::Result;
use pipe_api::Job;
use pipe_nn::Arrays;
use std::time::{Duration, Instant};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(60);
const FILE: &str = "training-v2";

pub trait Training: Send {
    /// The steps that are done, and how many there are in all.
    fn progress(&self) -> (usize, usize);
    /// Does a step, or a part of a long one. It may use rayon.
    fn advance(&mut self) -> Result<()>;
    /// Follows each [`Self::advance`], to write what whoever watches the run can see.
    fn report(&mut self, job: &Job) -> Result<()>;
    /// All that it takes to go on from here, on any device.
    fn save(&mut self) -> Result<Arrays>;
}

/// What an interrupted run of this job has saved.
pub fn resume(job: &Job) -> Option<Arrays> {
    checkpoint::read(job.checkpoint, FILE).unwrap_or_else(|error| {
        job.log(format!("starting afresh, as the checkpoint is damaged: {error}"));
        None
    })
}

/// Runs a training to its end. It is saved once a minute, and when the run is stopped.
pub fn train(job: &Job, training: &mut impl Training) -> Result<()> {
    if let (step @ 1.., _) = training.progress() {
        job.log(format!("resuming after step {step}"));
    }
    let mut saved = Instant::now();
    while let (step, steps) = training.progress()
        && step < steps
    {
        let stop = job.progress(step, steps);
        if stop.is_err() || saved.elapsed() >= CHECKPOINT_EVERY {
            if let Err(error) = checkpoint::write(job.checkpoint, FILE, &training.save()?) {
                job.log(format!("cannot save a checkpoint: {error}"));
            }
            saved = Instant::now();
        }
        stop?;
        job.parallel(|| training.advance())?;
        training.report(job)?;
    }
    Ok(())
}
