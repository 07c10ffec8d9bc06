//! The `roll` stage.

use super::{DEFAULT_COUNT, INPUT, draws, outline, read_training, write_generated};
use anyhow::Result;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Makes each signal by rolling a random training signal by a random number of samples along its
/// last axis: the time of a series, or the phase of a pulsar's image.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Roll {
    /// How many signals to make.
    count: usize,
    /// Signal i depends only on the training signals, this seed and i.
    seed: u64,
}

impl Default for Roll {
    fn default() -> Self {
        Self { count: DEFAULT_COUNT, seed: 0 }
    }
}

impl Stage for Roll {
    const NAME: &str = "roll";
    const ABOUT: &str = "Rolls training signals to random times or phases, as a control";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/control.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&[INPUT]);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        outline(self.count, inputs.get(INPUT))
    }

    fn run(&self, job: &Job) -> Result<()> {
        let training = read_training(job, self.count)?;
        let width = *training.shape.last().expect("a signal has an axis");
        write_generated(job, &training, self.count, |signal, samples| {
            let mut rng = draws(self.seed, signal);
            samples.copy_from_slice(training.row(rng.random_range(0..training.count())));
            let shift = rng.random_range(0..width);
            samples.chunks_mut(width).for_each(|line| line.rotate_right(shift));
        })
    }
}
