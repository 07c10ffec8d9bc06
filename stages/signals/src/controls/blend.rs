//! The `blend` stage.

use super::{DEFAULT_COUNT, INPUT, draws, nearest, outline, read_training, write_generated};
use crate::samples::flush;
use anyhow::Result;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use rand::RngExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_NEIGHBOURS: usize = 100;

/// Makes each signal by mixing a random training signal with one of its nearest neighbours, in a
/// random proportion.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Blend {
    /// How many signals to make.
    count: usize,
    /// The second signal of a mix is drawn from this many nearest neighbours of the first, or from
    /// all the other training signals if there are fewer.
    neighbours: usize,
    /// Signal i depends only on the training signals, `neighbours`, this seed and i.
    seed: u64,
}

impl Default for Blend {
    fn default() -> Self {
        Self { count: DEFAULT_COUNT, neighbours: 5, seed: 0 }
    }
}

/// The random choices behind one output signal.
struct Mix {
    /// The row of the first training signal.
    row: usize,
    /// Which of its neighbours is the second, where 0 is the nearest.
    rank: usize,
    /// The second signal's share, from 0 to 1.
    share: f64,
}

fn check_training(count: usize) -> Result<(), SettingError> {
    let message = format!("a blend needs 2 training signals or more, and `{INPUT}` has {count}");
    SettingError::unless(count >= 2, "", message)
}

impl Stage for Blend {
    const NAME: &str = "blend";
    const ABOUT: &str = "Mixes training signals with their nearest neighbours, as a control";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/control.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&[INPUT]);

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let in_range = (1..=MAX_NEIGHBOURS).contains(&self.neighbours);
        SettingError::unless(in_range, "neighbours", format!("expected 1 to {MAX_NEIGHBOURS}"))?;
        let input = inputs.get(INPUT);
        input.count.map(check_training).transpose()?;
        outline(self.count, input)
    }

    fn run(&self, job: &Job) -> Result<()> {
        let training = read_training(job, self.count)?;
        check_training(training.count())?;
        let wanted = self.neighbours.min(training.count() - 1);
        let mix = |signal: usize| {
            let mut rng = draws(self.seed, signal);
            let row = rng.random_range(0..training.count());
            Mix { row, rank: rng.random_range(0..wanted), share: rng.random() }
        };
        let drawn = (0..self.count).map(|signal| mix(signal).row).collect();
        let neighbours = nearest::neighbours(job, &training, &drawn, wanted)?;
        write_generated(job, &training, self.count, |signal, samples| {
            let Mix { row, rank, share } = mix(signal);
            let pairs = training.row(row).iter().zip(training.row(neighbours[&row][rank]));
            for (sample, (&first, &second)) in samples.iter_mut().zip(pairs) {
                let (first, second) = (f64::from(first), f64::from(second));
                *sample = flush((first + share * (second - first)) as f32);
            }
        })
    }
}
