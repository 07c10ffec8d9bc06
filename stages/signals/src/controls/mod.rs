//! The `blend` and `roll` stages: ways to make new signals without training, which a generative
//! model has to beat.

mod blend;
mod nearest;
mod roll;
mod sketch;

pub use blend::Blend;
pub use roll::Roll;

use crate::samples::{MAX_COUNT, MAX_SAMPLES, write_signals};
use anyhow::Result;
use pipe_api::{Job, Outline, SettingError};
use pipe_format_signals::{Meta, Signals};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

const INPUT: &str = "signals";
/// As many as `generate` makes.
const DEFAULT_COUNT: usize = 6000;

/// The random numbers of one output signal. They do not depend on how many signals are made.
fn draws(seed: u64, signal: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(signal as u64);
    rng
}

/// Refuses a count that is too large for signals of this shape, where the shape is known.
fn check_count(count: usize, shape: Option<&[usize]>) -> Result<(), SettingError> {
    let size: usize = shape.unwrap_or_default().iter().product();
    let most = MAX_COUNT.min(MAX_SAMPLES / size.max(1));
    SettingError::unless((1..=most).contains(&count), "count", format!("must be from 1 to {most}"))
}

/// What is known of `count` signals that are made from `input`.
fn outline(count: usize, input: Outline) -> Result<Outline, SettingError> {
    check_count(count, input.shape.as_deref())?;
    Ok(Outline { count: Some(count), holdout: Some(0), ..input })
}

/// Reads the input's training signals. Its holdout is never opened.
fn read_training(job: &Job, count: usize) -> Result<Signals> {
    let training = Signals::read(job.input(INPUT)?)?;
    check_count(count, Some(&training.shape))?;
    Ok(training)
}

/// Writes `count` signals of the training set's shape, and marks them as generated. `fill` is given
/// each signal's number and its samples.
fn write_generated(
    job: &Job,
    training: &Signals,
    count: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Result<()> {
    let work = |signal: usize, samples: &mut [f32]| {
        fill(signal, samples);
        Ok(())
    };
    write_signals(job, count, &training.shape, training.size(), work, Ok)?;
    Meta { generated: true, ..Meta::read(job.input(INPUT)?)? }.write(job.out)
}
