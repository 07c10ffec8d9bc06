//! What the page knows of the built-ins' metrics, beyond the paper's values.

use crate::paper::{self, MATCH, SCORE};

pub const DISTRIBUTION: &str = "evaluate.distribution";
pub const FEATURES: &str = "evaluate.features";
pub const AUGMENTATION: &str = "evaluate.augmentation";
/// The input whose signals are the other class, which no model learns.
pub const NEGATIVES: &str = "negatives";
/// Each evaluation, after the stage that gives its floor.
pub const FLOORS: [(&str, &str); 4] = [
    ("floor.score", SCORE),
    ("floor.match", MATCH),
    ("floor.distribution", DISTRIBUTION),
    ("floor.features", FEATURES),
];
/// The labels and printed names of the shipped pipelines' models, in order. The paper's come first.
pub const MODELS: [(&str, &str); 6] = [
    paper::MODELS[0],
    paper::MODELS[1],
    ("basis", "Basis"),
    ("basis-dv", "Basis + derivative"),
    ("blend", "Blend"),
    (ROLLED, "Real, at random phases"),
];
pub const ROLLED: &str = "rolled";

/// How to read a difference in a metric.
#[derive(Clone, Copy, PartialEq)]
pub enum Sense {
    LowerIsBetter,
    HigherIsBetter,
    HalfIsBest,
    /// Neither way is known to be better.
    Neutral,
    /// It restates another metric or describes the job, so models are not compared on it.
    Aside,
}

/// The name and the title of each of the distribution's metrics, in the order of its table.
const OF_DISTRIBUTION: [(&str, &str); 11] = [
    ("nn_accuracy", "1-NN accuracy"),
    ("nn_accuracy_p", "p of 1-NN accuracy"),
    ("precision", "Precision"),
    ("recall", "Recall"),
    ("fake_to_real", "Generated to real"),
    ("real_to_fake", "Real to generated"),
    ("copied", "Copied"),
    ("copied_p", "p of copied"),
    ("novelty", "Novelty"),
    ("spectral_error", "Spectral error (dB)"),
    ("signals", "Signals a side"),
];

const OF_FEATURES: [(&str, &str); 9] = [
    ("peak_frequency_error", "Peak frequency error"),
    ("bandwidth_error", "Bandwidth error"),
    ("duration_error", "Duration error"),
    ("amplitude_error", "Amplitude error"),
    ("peak_frequency_median", "Median peak frequency"),
    ("bandwidth_median", "Median bandwidth"),
    ("duration_median", "Median duration"),
    ("amplitude_median", "Median amplitude"),
    ("signals", "Signals a side"),
];

/// The names and titles of the metrics of an evaluation that has a section of its own.
pub fn listed(uses: &str) -> &'static [(&'static str, &'static str)] {
    match uses {
        DISTRIBUTION => &OF_DISTRIBUTION,
        FEATURES => &OF_FEATURES,
        _ => &[],
    }
}

pub fn sense(uses: &str, name: &str) -> Sense {
    match name {
        "f1_generated" | "auc_generated" if uses == AUGMENTATION => Sense::HigherIsBetter,
        _ if uses == AUGMENTATION => Sense::Aside,
        _ if ![SCORE, MATCH, DISTRIBUTION, FEATURES].contains(&uses) => Sense::Neutral,
        "accuracy" | "signals" => Sense::Aside,
        _ if name.ends_with("_p") || name.ends_with("_median") => Sense::Aside,
        "match" | "precision" | "recall" => Sense::HigherIsBetter,
        "nn_accuracy" => Sense::HalfIsBest,
        "copied" | "novelty" => Sense::Neutral,
        _ => Sense::LowerIsBetter,
    }
}
