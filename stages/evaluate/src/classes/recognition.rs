//! The `evaluate.classes` stage: is each generated signal of the class that was asked for, and is
//! each class distributed as the real one?

use super::{
    confusion::{self, Confusion},
    labelled::Sets,
    prediction::Recipe,
};
use crate::{
    distribution::Distribution,
    floor::Subject,
    network::Network,
    sets::{self, COMPARED, Sides, TOO_FEW},
};
use anyhow::{Result, ensure};
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage,
    metrics::{self, Metrics},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const CONFUSION: &str = "confusion.csv";
/// The metrics of `evaluate.distribution` that are given for each class.
const WITHIN_CLASS: [&str; 4] = ["nn_accuracy", "precision", "recall", "copied"];

/// Trains a classifier on the real training signals, and tests it on the held-out and on the
/// generated ones. Also compares generated with real signals within each class.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Classes {
    /// The column of `params.csv` with each signal's class.
    column: String,
    /// `cnn`, `resnet`, or a list of all layers but the last.
    classifier: Network,
    /// The classifier trains on so many batches of 64.
    steps: usize,
    /// At most this many signals of each side are compared within a class.
    count: usize,
    /// Draws the signals, the weights, the batches and the dropout.
    seed: u64,
}

impl Default for Classes {
    fn default() -> Self {
        let (column, classifier) = ("label".into(), Network::default());
        Self { column, classifier, steps: 2000, count: 2000, seed: 0 }
    }
}

impl Stage for Classes {
    const NAME: &str = "evaluate.classes";
    const ABOUT: &str = "Tests whether generated classes are recognised, and compares each";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/classes.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&COMPARED);
    const GPU: bool = true;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        sets::check_count(self.count)?;
        self.recipe().check(inputs)?;
        Ok(Outline::default())
    }

    fn run(&self, job: &Job) -> Result<()> {
        let sets = Sets::read(job, &self.column)?;
        ensure!(
            !sets.has_hybrids,
            "the signals of `fake` are hybrids, which have no one class to recognise; \
             `generate` them without `hybrid`"
        );
        sets::refuse_seen(&[&sets.held_out.signals], &[&sets.training.signals])?;
        let mut metrics = self.recognise(job, &sets)?;
        metrics.extend(self.compare_within_classes(job, &sets)?);
        metrics::write(job.out, &metrics)
    }
}

impl Classes {
    fn recipe(&self) -> Recipe<'_> {
        Recipe { network: &self.classifier, steps: self.steps, seed: self.seed }
    }

    /// Also writes the confusion matrices.
    fn recognise(&self, job: &Job, sets: &Sets) -> Result<Metrics> {
        let Sets { names, training, held_out, generated, .. } = sets;
        let (trained, tested) = ([("real", training)], [held_out, generated]);
        let predicted = self.recipe().predict(job, names.len(), &trained, &tested)?.concat();
        let (of_real, of_fake) = predicted.split_at(held_out.classes.len());
        let real = Confusion::count(names.len(), &held_out.classes, of_real);
        let fake = Confusion::count(names.len(), &generated.classes, of_fake);
        confusion::write(
            &job.out.join(CONFUSION),
            names,
            &[("real", &real), ("generated", &fake)],
        )?;

        // The two means are over the same classes, so that their gap compares like with like.
        let in_both = |&class: &usize| real.accuracy(class).and(fake.accuracy(class)).is_some();
        let shared = Vec::from_iter((0..names.len()).filter(in_both));
        let mut metrics = Metrics::new();
        for (metric, confusion) in [("recognised", &fake), ("recognised_real", &real)] {
            metrics.extend(confusion.balanced_accuracy(&shared).map(|it| (metric.into(), it)));
            for (class, name) in names.iter().enumerate() {
                metrics.extend(confusion.accuracy(class).map(|it| (for_class(metric, name), it)));
            }
        }
        if !shared.is_empty() {
            let gap = metrics["recognised_real"] - metrics["recognised"];
            metrics.insert("recognition_gap".into(), gap);
        }
        Ok(metrics)
    }

    fn compare_within_classes(&self, job: &Job, sets: &Sets) -> Result<Metrics> {
        let distribution = Distribution::new(self.count, self.seed);
        let (mut metrics, mut of_classes) = (Metrics::new(), Vec::new());
        for (class, name) in sets.names.iter().enumerate() {
            let [training, real, fake] =
                [&sets.training, &sets.held_out, &sets.generated].map(|set| set.of_class(class));
            if fake.count() == 0 {
                job.log(format!("class `{name}`: no signal is generated"));
                continue;
            }
            job.log(format!("class `{name}`:"));
            let sides = Sides { real, fake, sample_rate: None };
            let (own, _) =
                distribution.compare(job, &sides, Some(&training), Subject::Generated)?;
            let named = |metric| Some((for_class(metric, name), *own.get(metric)?));
            metrics.extend(WITHIN_CLASS.into_iter().filter_map(named));
            of_classes.push(own);
        }
        metrics.extend(worst(&of_classes));
        Ok(metrics)
    }
}

/// A class called `real` would otherwise overwrite `recognised_real`.
fn for_class(metric: &str, class: &str) -> String {
    let clashes = class.split('_').next() == Some("real");
    format!("{metric}_{}{class}", if clashes { "class_" } else { "" })
}

/// Sums up the distribution metrics of all classes.
fn worst(of_classes: &[Metrics]) -> Metrics {
    let all =
        |metric: &'static str| of_classes.iter().filter_map(move |it| it.get(metric).copied());
    // The worst of some classes would pass for the worst of all.
    let comparison = match all(TOO_FEW).reduce(f64::min) {
        Some(fewest) => (TOO_FEW, Some(fewest)),
        None => ("worst_nn_accuracy", all("nn_accuracy").reduce(f64::max)),
    };
    // Bonferroni's correction, as each class is a test of its own.
    let corrected = |least: f64| (least * of_classes.len() as f64).min(1.0);
    let found = [
        comparison,
        ("worst_copied", all("copied").reduce(f64::max)),
        ("worst_copied_p", all("copied_p").reduce(f64::min).map(corrected)),
    ];
    found.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}
