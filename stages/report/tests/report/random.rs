//! Seeded random pipelines.

use crate::fixture::*;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::collections::BTreeMap;

#[test]
fn means_and_bounds_agree_with_a_plain_sum() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..20 {
        let mut pipeline = Pipeline::new();
        let mut groups: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
        for seed in 0..30 {
            let (data, value) = (rng.random_range(0..4), rng.random_range(1.0..9.0));
            let axes = [("dataset", &*format!("set{data}")), ("seed", &*seed.to_string())];
            pipeline.measure("fit", &axes, &json!({"loss": value}).to_string());
            groups.entry(data).or_default().push(value);
        }
        let report = pipeline.report(json!({}));
        for (data, values) in groups.iter().filter(|(_, values)| values.len() > 1) {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let above = values.iter().map(|value| value - mean).fold(0.0, f64::max);
            let below = values.iter().map(|value| mean - value).fold(0.0, f64::max);
            report.says(&format!("set{data} | {mean:.3} +{above:.3} −{below:.3} |"));
        }
    }
}

/// Any mix of axes, holes, failures and magnitudes gives a page with a row for each job, and
/// figures whose text does not collide.
#[test]
fn ragged_pipelines_get_a_report() {
    let axes: [(&str, &[&str]); 6] = [
        ("dataset", &["bbh", "a data set with a long name"]),
        ("model", &["wgan", "dvgan", "3"]),
        ("rate", &["1e-5", "0.001", "0.3"]),
        ("width", &["-4", "0", "1000000"]),
        ("loss", &["", "hinge", "relativistic average"]),
        ("seed", &["0", "1"]),
    ];
    let magnitudes = [0.0, 1e-310, 1e-21, 1.0, 1e5, 1.7e308];
    for seed in 0..8 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let used: Vec<_> = axes.iter().filter(|_| rng.random_bool(0.5)).collect();
        let (size, floor) = (
            *magnitudes.choose(&mut rng).unwrap(),
            *[-1.0, 0.0, 0.99999].choose(&mut rng).unwrap(),
        );
        let mut jobs = BTreeMap::new();
        for _ in 0..rng.random_range(1..25) {
            let labels = used.iter().filter_map(|(axis, labels)| {
                let label = *labels.choose(&mut rng).unwrap();
                rng.random_bool(0.95).then_some((*axis, label))
            });
            jobs.insert(labels.collect::<Vec<_>>(), size * rng.random_range(floor..1.0));
        }
        let mut pipeline = Pipeline::new();
        for (labels, value) in &jobs {
            match rng.random_range(0..8) {
                0 => pipeline.fail("fit", labels, &[], "exit status 1"),
                1 => drop(pipeline.measure("fit", labels, r#"{"loss": NaN}"#)),
                _ => drop(pipeline.measure("fit", labels, &json!({"loss": value}).to_string())),
            }
        }
        let goal = [json!(null), json!("min"), json!(0.5)][seed as usize % 3].clone();
        let report = pipeline.report(json!({"metrics": {"loss": {"goal": goal}}}));
        assert_eq!(report.file("results.csv").lines().count(), 1 + jobs.len(), "seed {seed}");
    }
}
