//! A GAN's training within a job: its log, its file of losses, and its snapshots.

use crate::{Trainer, losses::LossFile};
use anyhow::{Context, Result};
use pipe_api::Job;
use pipe_format_model::LOSSES;
use pipe_learning::{Training, checkpoint};
use pipe_nn::{Arrays, Backend};
use std::time::{Duration, Instant};

/// How often `losses.csv` is brought up to date, for whoever watches the run.
const LOSSES_EVERY: Duration = Duration::from_secs(1);

/// Short steps follow each other for so long, as handing each to the job's threads takes time too.
const TURN: Duration = Duration::from_millis(20);

pub struct Monitor<'a, B: Backend> {
    pub trainer: Trainer<'a, B>,
    /// The steps between two snapshots.
    snapshots: Option<usize>,
    file: LossFile,
    appended: Instant,
    /// The last step that has been reported.
    reported: usize,
}

impl<'a, B: Backend> Monitor<'a, B> {
    pub fn new(job: &Job, trainer: Trainer<'a, B>, snapshots: Option<usize>) -> Result<Self> {
        let file = LossFile::create(&job.out.join(LOSSES), &trainer.columns())?;
        Ok(Self { snapshots, file, appended: Instant::now(), reported: trainer.step(), trainer })
    }

    /// The steps between two lines of the log.
    fn log_every(&self) -> usize {
        self.trainer.steps().div_ceil(20)
    }
}

/// The generator's weights after that step. They wait beside the checkpoint until the job ends.
pub fn snapshot(job: &Job, step: usize) -> Result<Arrays> {
    checkpoint::read(job.checkpoint, &snapshot_file(step))?.context("a snapshot is missing")
}

fn snapshot_file(step: usize) -> String {
    format!("snapshot-{step}")
}

impl<B: Backend> Training for Monitor<'_, B> {
    fn progress(&self) -> (usize, usize) {
        (self.trainer.step(), self.trainer.steps())
    }

    fn advance(&mut self) -> Result<()> {
        let (start, before) = (Instant::now(), self.trainer.step());
        loop {
            self.trainer.advance()?;
            let (step, steps) = self.progress();
            let mut periods = [self.log_every(), steps].into_iter().chain(self.snapshots);
            if step == before
                || periods.any(|it| step.is_multiple_of(it))
                || start.elapsed() >= TURN
            {
                return Ok(());
            }
        }
    }

    fn report(&mut self, job: &Job) -> Result<()> {
        let (step, steps) = self.progress();
        let before = std::mem::replace(&mut self.reported, step);
        let is_due = |every: usize| step > before && step.is_multiple_of(every);
        if is_due(self.log_every()) {
            let columns = self.trainer.columns();
            let losses = columns.iter().zip(&self.trainer.losses()?[(step - 1) * columns.len()..]);
            let losses: Vec<_> = losses.map(|(name, loss)| format!("{name} {loss:.4}")).collect();
            job.log(format!("step {step} of {steps}: {}", losses.join(", ")));
        }
        if self.snapshots.is_some_and(is_due) {
            let weights = self.trainer.generator_weights()?;
            checkpoint::write(job.checkpoint, &snapshot_file(step), &weights)
                .context("cannot keep a snapshot")?;
        }
        if step == steps {
            self.file.catch_up(self.trainer.losses()?)?;
        } else if self.appended.elapsed() >= LOSSES_EVERY {
            self.file.catch_up(self.trainer.known_losses())?;
            self.appended = Instant::now();
        }
        Ok(())
    }

    fn save(&mut self) -> Result<Arrays> {
        self.trainer.save()
    }
}
