//! The `evaluate.score` stage: the DVGAN paper's discriminative score, from its Table III's CNN.

use crate::{
    classifier::{self, Classifier},
    floor::{Evaluation, Subject},
    sets::{self, COMPARED, FEWEST, Sides},
};
use anyhow::Result;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage, metrics};
use pipe_format_signals::Signals;
use pipe_nn::{Activation, Conv, Dense, Draws, Layer, Optimizer, Plan, Update};
use pipe_vectors::sums::largest;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const UPDATE: Update = Update::plain(Optimizer::RmsProp { rho: 0.9, epsilon: 1e-7 }, 1e-4);
/// The batches of one epoch at the default size. A smaller set is passed over again until an epoch
/// has as many. With fewer steps the CNN stays untrained, and gives any generator a perfect score.
const FEWEST_BATCHES: usize = 75;

/// Trains a small CNN to tell real from generated signals. The score is how far its accuracy on
/// unseen signals is from one half: 0 is best, 0.5 worst.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Score {
    /// At most this many signals of each side. Both sides get as many as the smaller has.
    count: usize,
    /// Passes over the four fifths of them that train. An epoch takes at least 75 batches, so a
    /// smaller set than the default is passed over more often.
    epochs: usize,
    /// Draws the signals, the split, the weights and the dropout.
    seed: u64,
}

impl Default for Score {
    fn default() -> Self {
        Self { count: 3000, epochs: 20, seed: 0 }
    }
}

impl Stage for Score {
    const NAME: &str = "evaluate.score";
    const ABOUT: &str = "Measures how well a small CNN tells real from generated signals";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/score.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&COMPARED);
    const GPU: bool = true;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        SettingError::unless(self.count >= FEWEST, "count", format!("expected {FEWEST} or more"))?;
        SettingError::unless((1..=10_000).contains(&self.epochs), "epochs", "expected 1 to 10000")?;
        let [real, fake] = COMPARED.map(|input| inputs.get(input).shape);
        sets::same_shape(COMPARED, [real.as_deref(), fake.as_deref()])?;
        real.as_deref().map(network).transpose()?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        self.measure(job, Subject::Generated)
    }
}

impl Evaluation for Score {
    const FLOOR: &str = "floor.score";
    const FLOOR_ABOUT: &str = "Gives evaluate.score's metrics for real signals";

    fn measure(&self, job: &Job, subject: Subject) -> Result<()> {
        let signals = self.pairs(job, subject)?;
        let (count, plan) = (signals.count(), network(&signals.shape)?);
        if let Some(too_few) = sets::too_few(job, count / 2, "score") {
            return metrics::write(job.out, &too_few);
        }
        let draws = Draws::new(self.seed).named("score");
        let targets = Vec::from_iter((0..count).map(|row| f32::from(row % 2 == 1)));
        // Split by pairs, so that both parts are balanced.
        let pairs = draws.named("split").permutation(count / 2);
        let rows: Vec<usize> = pairs.iter().flat_map(|pair| [2 * pair, 2 * pair + 1]).collect();
        let (test, train) = rows.split_at(pairs.len() / 5 * 2);
        let steps = self.epochs * train.len().div_ceil(classifier::BATCH).max(FEWEST_BATCHES);
        let (plan, targets) = (&plan, &targets[..]);
        let classifier =
            Classifier { plan, update: UPDATE, decays: false, steps, draws, targets, test };
        let logits = classifier.run(job, signals.values, &[("mixed", train.into())])?.concat();
        let right = test
            .iter()
            .zip(logits)
            .filter(|&(&row, logit)| (logit > 0.0) == (targets[row] > 0.5))
            .count();
        let share = |part: usize| part as f64 / test.len() as f64;
        let values = [
            ("accuracy".into(), share(right)),
            // The mean score of a classifier that only guesses.
            ("chance".into(), (std::f64::consts::TAU * test.len() as f64).sqrt().recip()),
            ("score".into(), share(right.abs_diff(test.len() / 2))),
        ];
        metrics::write(job.out, &values.into())
    }
}

impl Score {
    /// Real and generated signals by turns, over the real ones' largest magnitude.
    fn pairs(&self, job: &Job, subject: Subject) -> Result<Signals> {
        let sides = Sides::read(job, subject)?;
        let [reals, fakes] = sides.draw(job, self.count, &mut ChaCha8Rng::seed_from_u64(self.seed));
        let rows: Vec<&[f32]> = reals.into_iter().zip(fakes).flat_map(<[_; 2]>::from).collect();
        // At the scale of strain the CNN would learn nothing, and so give a perfect score.
        let peak = largest(&sides.real.values, f32::abs).max(f32::MIN_POSITIVE);
        let mut values = rows.concat();
        values.iter_mut().for_each(|value| *value /= peak);
        Ok(Signals { values, shape: sides.real.shape })
    }
}

/// Table III. Its last two dropouts of 0.5 make one of 0.75, and its sigmoid is part of the loss.
fn network(shape: &[usize]) -> Result<Plan, SettingError> {
    let activation = Activation::LeakyRelu;
    let conv = |channels, dropout| {
        Layer::Conv(Conv { channels, kernel: 5, stride: 2, batch_norm: false, activation, dropout })
    };
    let head = Layer::Dense(Dense { units: 1, ..Dense::default() });
    Plan::of(&[conv(32, 0.5), conv(64, 0.75), head], &[shape, &[1]].concat())
        .map_err(|error| SettingError::new("", error.message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use pipe_api::testing::Bench;

    #[test]
    fn the_network_has_the_papers_parameter_count() {
        assert_eq!(network(&[1024]).unwrap().parameters(), 26_881);
    }

    /// The metrics of noisy waves against others whose second half is raised by `offset`.
    fn measure(count: usize, offset: f32, scale: f32, cores: usize) -> metrics::Metrics {
        let folder = tempfile::tempdir().unwrap();
        let [real, fake] = [("real", 0.0), ("fake", offset)].map(|(name, offset)| {
            let value = |at: usize| {
                (at as f32).sin()
                    + offset * (at % 32 / 16) as f32
                    + 0.1 * Draws::new(0).named(name).at(at).normal()
            };
            let path = folder.path().join(name);
            std::fs::create_dir(&path).unwrap();
            Signals {
                shape: vec![32],
                values: (0..32 * count).map(|at| scale * value(at)).collect(),
            }
            .write(&path)
            .unwrap();
            path
        });
        let (out, bench) = (folder.path().join("out"), Bench { cores, ..Bench::default() });
        bench
            .run::<Score>(serde_json::json!({}), &[("real", &real), ("fake", &fake)], &out)
            .unwrap();
        pipe_measures::metrics::read(&out).unwrap().numbers
    }

    #[test]
    fn one_distribution_scores_as_chance_does_and_two_score_high_at_any_scale() {
        let same = measure(1000, 0.0, 1.0, 1);
        assert!(same["score"] < 0.06, "{same:?}");
        assert_eq!(same, measure(1000, 0.0, 1.0, 3));
        let different = measure(1000, 0.5, 1e-21, 1);
        assert!(different["accuracy"] > 0.98 && different["score"] > 0.48, "{different:?}");
    }

    #[test]
    fn too_few_signals_give_no_score() {
        assert_eq!(measure(12, 0.5, 1.0, 1), [(sets::TOO_FEW.into(), 12.0)].into());
    }
}
