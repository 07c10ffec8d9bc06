//! The `evaluate.augmentation` stage: do generated positives help a classifier of a rare class?

use crate::{
    classifier::{BATCH, Classifier, Training, standardised},
    network::{Network, UPDATE},
    sets::{self, FEWEST, draw_signals, no_holdout},
};
use anyhow::{Result, ensure};
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage,
    metrics::{self, Metrics},
};
use pipe_format_signals::{HOLDOUT, Signals};
use pipe_nn::Draws;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const INPUTS: [&str; 3] = ["real", "negatives", "fake"];

/// Trains a classifier on few positives and many negatives: as they are, with the positives
/// repeated, and with generated ones added. Each is tested on held-out signals, as many of each class.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// `cnn`, `resnet`, or a list of all layers but the last.
    classifier: Network,
    /// At most this many negatives train. The positives are filled up to as many.
    count: usize,
    /// Passes over the filled-up set. All three trainings take that many steps.
    epochs: usize,
    /// Draws the signals, the weights, the batches and the dropout.
    seed: u64,
}

impl Default for Augmentation {
    fn default() -> Self {
        Self { classifier: Network::default(), count: 10_000, epochs: 4, seed: 0 }
    }
}

impl Stage for Augmentation {
    const NAME: &str = "evaluate.augmentation";
    const ABOUT: &str = "Measures whether generated positives improve a classifier";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../meanings/augmentation.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&INPUTS);
    const GPU: bool = true;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        SettingError::unless(self.count >= 2, "count", "expected 2 or more")?;
        SettingError::unless((1..=10_000).contains(&self.epochs), "epochs", "expected 1 to 10000")?;
        let real = inputs.get("real").shape;
        for input in INPUTS {
            let outline = inputs.get(input);
            sets::same_shape(["real", input], [real.as_deref(), outline.shape.as_deref()])?;
            SettingError::unless(
                input == "fake" || outline.holdout != Some(0),
                "",
                no_holdout(input),
            )?;
        }
        real.as_deref().map(|shape| self.classifier.plan(shape, 1)).transpose()?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        let [real, negatives, fake] = INPUTS.map(|input| sets::read(job, input, Signals::read));
        let (real, negatives, fake) = (real?, negatives?, fake?);
        let held_out = |input| {
            ensure!(job.input(input)?.join(HOLDOUT).exists(), no_holdout(input));
            sets::read(job, input, Signals::read_held_out)
        };
        let tests = [held_out("real")?, held_out("negatives")?];
        for (input, set) in [
            ("negatives", &negatives),
            ("fake", &fake),
            ("real", &tests[0]),
            ("negatives", &tests[1]),
        ] {
            sets::same_sample_rate(job, ["real", input])?;
            sets::same_shape(["real", input], [Some(&real.shape), Some(&set.shape)])?;
        }
        let side = tests[0].count().min(tests[1].count());
        if side < FEWEST {
            job.log(format!(
                "no metrics: they need {FEWEST} test signals of each class, and one has {side}"
            ));
            return metrics::write(job.out, &[(sets::TOO_FEW.into(), side as f64)].into());
        }
        refuse_leaks([&real, &negatives, &fake], &tests)?;
        let (rare, common) = (real.count(), negatives.count().min(self.count));
        ensure!(
            rare < common,
            "there are {rare} positives and {common} negatives{}, so none is to be added",
            if common < negatives.count() { " within `count`" } else { "" }
        );
        let added = fake.count().min(common - rare);
        job.log(format!(
            "{rare} positives, {added} generated and {common} negatives train; {side} of each class test"
        ));

        let (mut rng, mut rows, mut targets) =
            (ChaCha8Rng::seed_from_u64(self.seed), Vec::new(), Vec::new());
        // The generated signals come last, so that no other draw depends on them.
        let parts = [
            (&real, rare, true),
            (&negatives, common, false),
            (&tests[0], side, true),
            (&tests[1], side, false),
            (&fake, added, true),
        ];
        for (set, count, label) in parts {
            rows.extend(draw_signals(&mut rng, set, count));
            targets.resize(targets.len() + count, f32::from(label));
        }
        let plan = self.classifier.plan(&real.shape, 1)?;
        let values = standardised(&rows, rare + common);
        drop((real, negatives, fake, tests));

        let (measured, first_fake) = (0..rare + common, rare + common + 2 * side);
        let test = Vec::from_iter(measured.end..first_fake);
        let trainings: [Training; 3] = [
            ("imbalanced", measured.clone().collect()),
            ("oversampled", measured.clone().chain((0..rare).cycle().take(added)).collect()),
            ("generated", measured.chain(first_fake..first_fake + added).collect()),
        ];
        let steps = self.epochs * (2 * common).div_ceil(BATCH);
        let draws = Draws::new(self.seed).named("augmentation");
        let (plan, targets, test) = (&plan, &targets[..], &test[..]);
        let classifier =
            Classifier { plan, update: UPDATE, decays: true, steps, draws, targets, test };
        let mut metrics = Metrics::new();
        for ((name, _), logits) in trainings.iter().zip(classifier.run(job, values, &trainings)?) {
            let (positives, negatives) = logits.split_at(side);
            metrics.extend(
                judge(positives, negatives).map(|(metric, it)| (format!("{metric}_{name}"), it)),
            );
        }
        metrics::write(job.out, &metrics)
    }
}

/// No test signal may also train, and no signal be of both classes.
fn refuse_leaks([real, negatives, fake]: [&Signals; 3], tests: &[Signals; 2]) -> Result<()> {
    let both = sets::count_shared(&[real, &tests[0]], &[negatives, &tests[1]]);
    ensure!(both == 0, "{both} signals are both in `real` and in `negatives`");
    sets::refuse_seen(&[&tests[0], &tests[1]], &[real, negatives, fake])
}

/// From the logits of each class. With nothing called positive, the precision counts as 0.
fn judge(positives: &[f32], negatives: &[f32]) -> [(&'static str, f64); 4] {
    let called = |logits: &[f32]| logits.iter().filter(|&&logit| logit > 0.0).count() as f64;
    let (right, wrong, all) = (called(positives), called(negatives), positives.len() as f64);
    let mut sorted = negatives.to_vec();
    sorted.sort_by(f32::total_cmp);
    // Twice the negatives that a positive outranks, a tie counting half.
    let below = |&logit: &f32| {
        sorted.partition_point(|&it| it < logit) + sorted.partition_point(|&it| it <= logit)
    };
    [
        ("precision", right / (right + wrong).max(1.0)),
        ("recall", right / all),
        ("f1", 2.0 * right / (right + wrong + all)),
        (
            "auc",
            positives.iter().map(below).sum::<usize>() as f64 / (2.0 * all * sorted.len() as f64),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_metrics_of_a_counted_case() {
        let judged = judge(&[3.0, 2.0, 1.0, -1.0], &[2.0, 0.5, -2.0, -3.0]).map(|it| it.1);
        assert_eq!(judged, [3.0 / 5.0, 3.0 / 4.0, 2.0 / 3.0, 12.5 / 16.0]);
        assert_eq!(judge(&[-1.0], &[-2.0]).map(|it| it.1), [0.0, 0.0, 0.0, 1.0]);
    }
}
