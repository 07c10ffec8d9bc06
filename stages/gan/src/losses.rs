//! A training's losses. Those of the latest moves may still be on the device.

use crate::{Train, view::View};
use anyhow::{Result, bail};
use pipe_nn::Backend;
use std::{fs::File, path::Path};

/// What a move gave, as the backend's means.
pub enum Outcome<Mean> {
    /// For each critic: the real batch's score, the fakes', and the penalty if there is one. Only
    /// the `last` such move of a step is recorded.
    Critics { terms: Vec<Vec<Mean>>, last: bool },
    /// The score that each critic gives the fakes.
    Generator(Vec<Mean>),
}

pub struct Losses<'a, Mean> {
    settings: &'a Train,
    /// For each step, the values of [`Self::columns`], in the order in which they arise.
    values: Vec<f32>,
    unread: Vec<Outcome<Mean>>,
}

impl<'a, Mean: Clone> Losses<'a, Mean> {
    pub fn new(settings: &'a Train, values: Vec<f32>) -> Self {
        Self { settings, values, unread: Vec::new() }
    }

    /// The names of a step's losses. A critic's are from its last move in the step.
    pub fn columns(&self) -> Vec<String> {
        let of_view = |view: &View| {
            ["loss", "wasserstein", "penalty"].map(|part| format!("{}_{part}", view.name()))
        };
        self.settings.critics.keys().flat_map(of_view).chain(["generator".into()]).collect()
    }

    /// The steps whose losses have all been read.
    pub fn steps_read(&self) -> usize {
        self.values.len() / (3 * self.settings.critics.len() + 1)
    }

    /// The losses that have been read. This does not wait for the device.
    pub fn known(&self) -> &[f32] {
        &self.values
    }

    pub fn push(&mut self, outcome: Outcome<Mean>) {
        self.unread.push(outcome);
    }

    /// Waits for the device, and gives every loss so far. It fails at the first that is not finite.
    pub fn read(&mut self, backend: &impl Backend<Mean = Mean>) -> Result<&[f32]> {
        let means = self.unread.iter().flat_map(|outcome| match outcome {
            Outcome::Critics { terms, .. } => terms.concat(),
            Outcome::Generator(scores) => scores.clone(),
        });
        let mut means = backend.read(&Vec::from_iter(means))?.into_iter();
        for outcome in std::mem::take(&mut self.unread) {
            let (whose, losses, is_recorded) = match outcome {
                Outcome::Critics { terms, last } => {
                    let of_critic = |terms: &Vec<Mean>| {
                        self.of_critic(&Vec::from_iter(means.by_ref().take(terms.len())))
                    };
                    ("a critic's", terms.iter().flat_map(of_critic).collect(), last)
                }
                Outcome::Generator(_) => {
                    let scores = self.settings.critics.values().zip(means.by_ref());
                    let loss = scores.fold(0.0, |loss, (eta, score)| loss - eta * score);
                    ("the generator's", vec![loss as f32], true)
                }
            };
            if let Some(loss) = losses.iter().find(|loss| !loss.is_finite()) {
                let step = self.steps_read() + 1;
                bail!(crate::diverged(format!("diverged at step {step}: {whose} loss is {loss}")));
            }
            if is_recorded {
                self.values.extend(losses);
            }
        }
        Ok(&self.values)
    }

    fn of_critic(&self, terms: &[f64]) -> [f32; 3] {
        let (wasserstein, penalty) = (terms[0] - terms[1], terms.get(2).copied().unwrap_or(0.0));
        [self.settings.penalty * penalty - wasserstein, wasserstein, penalty].map(|it| it as f32)
    }
}

/// `losses.csv`, which grows while the training goes on.
pub struct LossFile {
    writer: csv::Writer<File>,
    columns: usize,
    rows: usize,
}

impl LossFile {
    pub fn create(path: &Path, columns: &[String]) -> Result<Self> {
        let mut writer = csv::Writer::from_path(path)?;
        writer.serialize(("step", columns))?;
        Ok(Self { writer, columns: columns.len(), rows: 0 })
    }

    /// Appends the whole steps that the file lacks. `losses` start at the first step.
    pub fn catch_up(&mut self, losses: &[f32]) -> Result<()> {
        for row in losses.chunks_exact(self.columns).skip(self.rows) {
            self.rows += 1;
            self.writer.serialize((self.rows, row))?;
        }
        Ok(self.writer.flush()?)
    }
}
