//! Table I of Dooney, Bromuri and Curier (2022), and the F1 scores of Bao et al. (2022).

use crate::number::Spread;
use pipe_api::Origin;

/// Labels and printed names, in the paper's order.
pub const DATA_SETS: [(&str, &str); 7] = [
    ("pulse", "Pulse"),
    ("ringdown", "Ringdown"),
    ("bbh", "BBH"),
    ("blip", "Blip"),
    (REAL_BLIP, "Blip"),
    ("sub-integrations", "Sub-integrations"),
    ("sub-bands", "Sub-bands"),
];
/// A user's measured blips, which get the paper's row of blips as the simulated ones do.
const REAL_BLIP: &str = "real-blip";
pub const MODELS: [(&str, &str); 2] = [("wgan", "WGAN"), ("dvgan", "DVGAN")];

pub const SCORE: &str = "evaluate.score";
pub const MATCH: &str = "evaluate.match";

/// A metric of Table I.
pub struct Metric {
    /// The built-in that measures it. A user's metric of the same name is another metric.
    pub uses: &'static str,
    pub name: &'static str,
    pub title: &'static str,
    pub decimals: usize,
    /// By data set and then model: the mean, and the bounds above and below.
    values: &'static [(&'static str, [[f64; 3]; 2])],
}

#[rustfmt::skip]
pub static METRICS: [Metric; 6] = [
    Metric { uses: SCORE, name: "score", title: "Discriminative score", decimals: 3, values: &[
        ("pulse",    [[0.029, 0.018, 0.011], [0.009, 0.008, 0.008]]),
        ("ringdown", [[0.041, 0.029, 0.009], [0.017, 0.009, 0.009]]),
        ("bbh",      [[0.499, 0.000, 0.001], [0.199, 0.135, 0.137]]),
        ("blip",     [[0.453, 0.012, 0.010], [0.129, 0.012, 0.011]]),
    ] },
    Metric { uses: MATCH, name: "match", title: "Match", decimals: 4,
        values: &[("bbh", [[0.9918, 0.0, 0.0], [0.9917, 0.0, 0.0]])] },
    Metric { uses: MATCH, name: "rmse", title: "RMSE", decimals: 4,
        values: &[("bbh", [[0.0486, 0.0005, 0.0007], [0.0428, 0.0001, 0.0002]])] },
    Metric { uses: MATCH, name: "shift", title: "Shift (samples)", decimals: 4,
        values: &[("bbh", [[0.1740, 0.0019, 0.0020], [0.1535, 0.0015, 0.0015]])] },
    Metric { uses: MATCH, name: "ks_m1", title: "KS of m₁", decimals: 3,
        values: &[("bbh", [[0.106, 0.007, 0.010], [0.102, 0.011, 0.021]])] },
    Metric { uses: MATCH, name: "ks_m2", title: "KS of m₂", decimals: 3,
        values: &[("bbh", [[0.114, 0.014, 0.008], [0.143, 0.009, 0.005]])] },
];

/// For the CNN and then the ResNet: without and with generated pulsars.
pub fn pulsar_f1(data_set: &str) -> Option<[[f64; 2]; 2]> {
    match data_set {
        "sub-integrations" => Some([[0.956, 0.969], [0.973, 0.982]]),
        "sub-bands" => Some([[0.958, 0.973], [0.975, 0.983]]),
        _ => None,
    }
}

/// Whether a job's lineage shows its model to be of another kind than the papers', whatever its
/// label: a control that is not trained, or networks in a fitted basis.
pub fn is_other_method(lineage: &[Origin]) -> bool {
    lineage.iter().any(|origin| match &*origin.uses {
        "blend" | "roll" => true,
        "train" => {
            let architecture = &origin.settings["architecture"];
            architecture == "basis" || architecture["preset"] == "basis"
        }
        _ => false,
    })
}

/// The place of a label in one of the lists above.
pub fn rank(list: &[(&str, &str)], label: &str) -> Option<usize> {
    list.iter().position(|(known, _)| known.eq_ignore_ascii_case(label))
}

impl Metric {
    /// The mean and its bounds as the paper prints them.
    pub fn published(&self, data_set: &str, model: &str) -> Option<[String; 3]> {
        let data_set = if data_set.eq_ignore_ascii_case(REAL_BLIP) { "blip" } else { data_set };
        let (_, row) = self.values.iter().find(|(it, _)| it.eq_ignore_ascii_case(data_set))?;
        let [mean, above, below] = row[rank(&MODELS, model)?];
        let mut texts = Spread { mean, above, below }.texts(Some(self.decimals));
        if self.name == "match" {
            // Its bounds are given to one decimal fewer than its mean.
            texts[1..].iter_mut().for_each(|bound| bound.truncate(bound.len() - 1));
        }
        Some(texts)
    }
}
