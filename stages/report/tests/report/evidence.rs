//! Floors, differences between models, and stability.

use crate::fixture::*;
use serde_json::{Value, json};
use std::fs;

fn add(pipeline: &mut Pipeline, uses: &str, axes: &[(&str, &str)], count: u32, metrics: Value) {
    let mut upstream = made_by("run", json!("real"), &[]);
    if uses.starts_with("evaluate") {
        upstream.extend(made_by("run", json!(axes), &[]));
    }
    let lineage = made_by(uses, json!({"count": count, "seed": axes.len()}), &upstream);
    let folder = pipeline.add(uses, axes, &lineage);
    fs::write(folder.join("metrics.json"), metrics.to_string()).unwrap();
}

/// The DVGAN's recall is far higher, its precision a little lower, and the rest is equal.
fn study(seeds: u32) -> Pipeline {
    let mut pipeline = Pipeline::new();
    for (model, gain) in [("wgan", 0.0), ("dvgan", 1.0)] {
        for seed in 0..seeds {
            let luck = 0.01 * f64::from(seed);
            let metrics = json!({
                "recall": 0.5 + 0.3 * gain + luck, "precision": 0.9 - 0.025 * gain + luck,
                "nn_accuracy": 0.6 + luck, "nn_accuracy_p": 0.001 + luck * gain, "copied": 0,
            });
            let axes = [("dataset", "bbh"), ("model", model), ("seed", &seed.to_string())];
            add(&mut pipeline, "evaluate.distribution", &axes, 2000, metrics);
        }
    }
    pipeline
}

#[test]
fn a_difference_is_established_only_if_it_survives_the_correction() {
    let report = study(5).report(shipped("ablation", json!({})));
    report.says("A difference is established by 1 of 3 tests. It is better in: BBH, Recall.");
    // The standard error is 0.01, and t is 2.306 at 8 degrees of freedom.
    report.says("Recall | 0.300 | 0.277 to 0.323 | 1.7e−9 | 5.0e−9 | established: better |");
    report.says("Precision | −0.0250 | −0.0481 to −0.00194 | 0.037 | 0.074 | suggestive: worse |");
    report.says("| 1.0 | 1.0 | not established |");
    report.says("Equal in every job of evaluate.distribution: Copied = 0.");
}

#[test]
fn one_or_two_seeds_establish_nothing() {
    for (seeds, row) in [(1, "Recall | 0.300 | – | – | – | too few"), (2, "0.270 to 0.330 |")]
    {
        let report = study(seeds).report(shipped("ablation", json!({})));
        report.says("No difference can be established from fewer than 3 values");
        report.says(row);
        assert!(!report.text().contains("established:"));
    }
}

#[test]
fn any_model_can_be_the_baseline() {
    study(5)
        .report(shipped("ablation", json!({"baseline": "dvgan"})))
        .says("It is worse in: BBH, Recall.");
    let error = study(2).try_report(&Default::default(), json!({"baseline": "gan"})).err().unwrap();
    assert_eq!(error.to_string(), "baseline: no model is `gan`; the models are: dvgan, wgan");
}

#[test]
fn a_floor_stands_beside_the_metrics_that_were_measured_alike() {
    let with_floor = |count, signals| {
        let mut pipeline = study(1);
        add(
            &mut pipeline,
            "floor.distribution",
            &[("dataset", "bbh")],
            count,
            json!({"recall": 0.97, "signals": signals}),
        );
        pipeline.report(shipped("ablation", json!({})))
    };
    let alike = with_floor(2000, 2000);
    alike.says("WGAN | DVGAN | Floor |");
    alike.says("Recall | 0.5000 | 0.8000 | 0.9700 |");
    assert!(alike.file("results.csv").contains("floor.distribution,bbh,,,recall,0.97,ok"));
    assert!(!with_floor(100, 100).text().contains("| Floor |"));
    assert!(!with_floor(2000, 600).text().contains("| Floor |"));
}

#[test]
fn a_floor_is_matched_row_by_row_and_by_its_inputs() {
    let mut pipeline = Pipeline::new();
    for signals in [60, 1000] {
        let metrics = json!({"recall": 0.5, "signals": signals});
        add(&mut pipeline, "evaluate.distribution", &[("n", &signals.to_string())], 1000, metrics);
    }
    add(&mut pipeline, "floor.distribution", &[], 1000, json!({"recall": 0.9, "signals": 1000}));
    let report = pipeline.report(shipped("ablation", json!({})));
    report.says("60 | Recall | 0.5000 | – |");
    report.says("1000 | Recall | 0.5000 | 0.9000 |");

    let floor = &mut pipeline.inputs.get_mut("floor.distribution").unwrap()[0];
    floor.lineage[1].key = Some("other data".into());
    assert!(!pipeline.report(shipped("ablation", json!({}))).text().contains("| Floor |"));
}

#[test]
fn a_model_and_a_baseline_in_different_sweeps_are_tested_each_against_each() {
    let mut pipeline = Pipeline::new();
    for (model, axis, offset) in [("a", "eta", 0.0), ("b", "window", 10.0)] {
        for (label, seed) in [1, 2].into_iter().flat_map(|it| [0, 1, 2].map(|seed| (it, seed))) {
            let axes = [("model", model), (axis, &label.to_string()), ("seed", &seed.to_string())];
            let loss = offset + f64::from(label) + f64::from(seed) / 10.0;
            pipeline.measure("fit", &axes, &json!({"loss": loss}).to_string());
        }
    }
    let report = pipeline.report(shipped("ablation", json!({})));
    report.says("established by 4 of 4 tests");
    report.says("| 9.00 |");
    report.says("| 11.0 |");
}

#[test]
fn a_baseline_names_the_axis_of_models_where_nothing_else_does() {
    let mut pipeline = Pipeline::new();
    for (method, loss) in [("new", "1"), ("old", "3")] {
        pipeline.measure("fit", &[("method", method)], &format!(r#"{{"loss": {loss}}}"#));
    }
    pipeline.report(shipped("ablation", json!({"baseline": "old"}))).says("| −2.00 |");
    pipeline
        .report(shipped("ablation", json!({"baseline": "odl"})))
        .says("No job has the baseline's label `odl`");
}
