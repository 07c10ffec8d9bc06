//! The `evaluate.class_augmentation` stage: do generated signals help to tell classes apart?

use super::{confusion::Confusion, labelled::Sets, prediction::Recipe};
use crate::{
    network::Network,
    sets::{self, COMPARED, FEWEST, TOO_FEW},
};
use anyhow::Result;
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage, WARNINGS,
    metrics::{self, Metrics},
};
use pipe_format_signals::Signals;
use pipe_vectors::sums::energy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Sets whose typical RMS differs by more than this factor are taken to be prepared differently.
const MOST_RMS_RATIO: f64 = 2.0;

/// Trains a classifier of several classes on the real training signals, alone and with generated
/// ones added. Both are tested on the held-out signals. A hybrid's shares are its targets.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClassAugmentation {
    /// The column of `params.csv` with each signal's class.
    column: String,
    /// `cnn`, `resnet`, or a list of all layers but the last.
    classifier: Network,
    /// Each of the two trainings takes so many batches of 64.
    steps: usize,
    /// Draws the weights, the batches and the dropout.
    seed: u64,
}

impl Default for ClassAugmentation {
    fn default() -> Self {
        Self { column: "label".into(), classifier: Network::default(), steps: 2000, seed: 0 }
    }
}

impl Stage for ClassAugmentation {
    const NAME: &str = "evaluate.class_augmentation";
    const ABOUT: &str =
        "Measures whether generated signals improve a classifier of several classes";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/class_augmentation.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&COMPARED);
    const GPU: bool = true;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        self.recipe().check(inputs)?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        let Sets { names, training, held_out, generated, .. } = Sets::read(job, &self.column)?;
        sets::refuse_seen(&[&held_out.signals], &[&training.signals, &generated.signals])?;
        warn_of_other_scale(job, &training.signals, &generated.signals)?;
        let classes = Vec::from_iter(0..names.len());
        let tests = classes.iter().map(|&class| (held_out.count_of(class), &names[class]));
        if let Some((fewest, name)) = tests.min().filter(|&(fewest, _)| fewest < FEWEST) {
            job.log(format!(
                "no metrics: they need {FEWEST} test signals of each class, and `{name}` has {fewest}"
            ));
            return metrics::write(job.out, &[(TOO_FEW.into(), fewest as f64)].into());
        }
        let [real, added, tested] = [&training, &generated, &held_out].map(|it| it.classes.len());
        job.log(format!("{real} real and {added} added signals train; {tested} test"));

        let trained = [("real", &training), ("enlarged", &generated)];
        let predictions = self.recipe().predict(job, names.len(), &trained, &[&held_out])?;
        let accuracy = |predicted: &[usize]| {
            let confusion = Confusion::count(names.len(), &held_out.classes, predicted);
            confusion.balanced_accuracy(&classes).expect("each class has test signals")
        };
        let (alone, added) = (accuracy(&predictions[0]), accuracy(&predictions[1]));
        let found = [("accuracy_alone", alone), ("accuracy_added", added), ("gain", added - alone)];
        metrics::write(job.out, &Metrics::from(found.map(|(name, it)| (name.into(), it))))
    }
}

impl ClassAugmentation {
    fn recipe(&self) -> Recipe<'_> {
        Recipe { network: &self.classifier, steps: self.steps, seed: self.seed }
    }
}

/// Notices that only one of the two sets was put in noise.
fn warn_of_other_scale(job: &Job, real: &Signals, fake: &Signals) -> Result<()> {
    let [real, fake] = [real, fake].map(|set| {
        let mut energies = Vec::from_iter(set.rows().map(energy));
        energies.sort_by(f64::total_cmp);
        (sets::median(&energies) / set.size() as f64).sqrt()
    });
    if real.max(fake) > MOST_RMS_RATIO * real.min(fake) {
        let warning = format!(
            "the median RMS of `real` is {real:.2e}, and that of `fake` {fake:.2e}; if one went \
             through `inject`, give the other the same settings\n"
        );
        std::fs::write(job.out.join(WARNINGS), warning)?;
    }
    Ok(())
}
