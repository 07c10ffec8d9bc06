//! Trials that form no grid.

use crate::fixture::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::fs;

/// The best has a rate of 0.01. With `as_axes` each param is an axis, and otherwise only a setting.
fn trials(count: usize, as_axes: bool) -> Pipeline {
    let (mut pipeline, mut rng) = (Pipeline::new(), ChaCha8Rng::seed_from_u64(0));
    for trial in 0..count {
        let rate = if trial == 7 { 0.01 } else { 10f64.powf(rng.random_range(-4.0..-1.0)) };
        let with = json!({"rate": rate, "depth": rng.random_range(1..5), "kind": (["x", "y"][trial % 2]), "epochs": 9});
        let labels = [with["rate"].to_string(), with["depth"].to_string(), trial.to_string()];
        let axes = match as_axes {
            true => vec![("rate", &*labels[0]), ("depth", &labels[1])],
            false => vec![("trial", &*labels[2])],
        };
        let folder = pipeline.add("fit", &axes, &made_by("run", with, &[]));
        let metrics = json!({"loss": (rate.log10() + 2.0).abs(), "seconds": trial});
        fs::write(folder.join("metrics.json"), metrics.to_string()).unwrap();
    }
    pipeline
}

#[test]
fn a_thousand_scattered_trials_get_a_ranking_and_each_metric_against_each_param() {
    let report = trials(1001, true).report(json!({"metrics": {"loss": {"goal": "min"}}}));
    assert_eq!(report.figures(), ["figure-a-answer", "figure-s-search-fit"]);
    report.says("rate = 0.01 is best");
    report.says("The best of 1,001 trials was picked on these very values");
    report.says("Only 1,000 of 1,001 rows of tables/fit.csv are shown.");
    let ranking = report.file("tables/fit.csv");
    assert!(
        ranking.starts_with("Rank,depth,rate,kind,loss,seconds\n1,")
            && ranking.lines().count() == 1002
    );
    let losses = Vec::from_iter(
        ranking.lines().skip(1).map(|it| it.split(',').nth(4).unwrap().parse::<f64>().unwrap()),
    );
    assert!(losses[0] == 0.0 && losses.is_sorted());
    assert_eq!(report.file("figure-s-search-fit.svg").matches("<image").count(), 2 * 3);
    assert!(report.file("index.html").len() < 2 << 20);
}

#[test]
fn the_params_of_numbered_trials_come_from_their_settings() {
    let report = trials(10, false).report(json!({"metrics": {"loss": {"goal": "min"}}}));
    report.says("Rank | trial | rate | depth | kind | loss | seconds | 1 | 7 | 0.01 |");
    assert!(!report.file("figure-s-search-fit.svg").contains("\ntrial\n"));
    assert!(
        trials(10, false).report(json!({"search": false})).0.contains_key("figure-s-sweep-fit.png")
    );
}
