//! Which is best, by how much, and whether that is established.

use crate::fixture::*;
use serde_json::{Value, json};

/// Each model's accuracy is that of the fold, plus its gain and a little luck.
fn folds(gains: &[(&str, f64)]) -> Pipeline {
    let mut pipeline = Pipeline::new();
    for &(model, gain) in gains {
        for (fold, (base, luck)) in
            [0.8, 0.88, 0.75, 0.9, 0.84].into_iter().zip([1.0, 1.02, 0.97, 1.01, 1.0]).enumerate()
        {
            let metrics = json!({"accuracy": base + gain * luck, "rows": 360, "p_value": base});
            pipeline.measure(
                "fit",
                &[("model", model), ("fold", &fold.to_string())],
                &metrics.to_string(),
            );
        }
    }
    pipeline
}

fn with(axes: &str, goal: Value) -> Value {
    json!({axes: ["fold"], "metrics": {"accuracy": {"goal": goal, "label": "Accuracy"}}})
}

#[test]
fn a_small_gain_on_every_fold_is_established_only_when_paired() {
    let pipeline = folds(&[("new", 0.02), ("old", 0.0)]);
    let unpaired = pipeline.report(with("over", json!("max")));
    unpaired.says("new is best, with 0.8540 against 0.8340 for old. The lead of 0.020 is not established (p = 0.62).");
    let paired = pipeline.report(with("paired", json!("max")));
    // SciPy's ttest_rel gives 2.94e-8.
    paired.says("The lead of 0.020 is established (p = 2.9e−8).");
    paired.says("| 2.9e−8 | 2.9e−8 | established: worse |");
}

#[test]
fn the_answer_and_its_figure_come_first_and_the_settings_last() {
    let report = folds(&[("new", 0.02), ("old", 0.0)]).report(with("over", json!("min")));
    let sections = report.file("index.html").split("<section id=\"").skip(1);
    let sections = Vec::from_iter(sections.map(|it| it.split('"').next().unwrap()));
    assert_eq!(sections, ["answer", "results", "differences", "details", "settings"]);
    report.says("old is best");
    assert_eq!(report.figures(), ["figure-a-answer"]);
    report.says("Equal in every job of fit: rows = 360.");
    assert!(
        report
            .file("tables/fit.csv")
            .starts_with("Model,Accuracy,Accuracy (least),Accuracy (greatest)\nnew,0.85")
    );
    assert!(report.file("tables/fit-details.csv").starts_with("Model,p_value,"));
}

#[test]
fn a_lead_must_hold_against_every_rival() {
    let mut pipeline = folds(&[("a", 0.4), ("b", 0.2)]);
    pipeline.report(with("over", json!("max"))).says("is established");
    for (fold, accuracy) in [-2.0, 3.0, 0.0, 1.0, 2.0].into_iter().enumerate() {
        let metrics = json!({"accuracy": accuracy}).to_string();
        pipeline.measure("fit", &[("model", "wild"), ("fold", &fold.to_string())], &metrics);
    }
    pipeline.report(with("over", json!("max"))).says("for b. The lead of 0.20 is not established");
}

#[test]
fn a_goal_may_be_a_value_and_equals_tie() {
    // They differ by far more than their spread, but are almost equally far from the goal.
    let report = folds(&[("above", 0.3), ("below", -0.31)]).report(with("over", json!(0.834)));
    report.says("above is best");
    report.says("The lead of 0.010 is not established");
    folds(&[("a", 0.0), ("b", 0.0), ("c", -0.1)])
        .report(with("paired", json!("max")))
        .says("A tie at 0.8340, between a, b.");
}

#[test]
fn without_a_goal_nothing_is_called_best() {
    let report = folds(&[("new", 0.02), ("old", 0.0)]).report(json!({"over": ["fold"]}));
    report.says("No metric has a better side");
    assert!(!report.text().contains("is best"));
}

#[test]
fn models_compete_at_their_best_settings_and_the_values_of_a_sweep_are_tested() {
    let mut pipeline = Pipeline::new();
    for (model, depth, mean) in
        [("a", "1", 5.0), ("a", "2", 1.0), ("a", "3", 1.1), ("b", "1", 3.0), ("b", "2", 4.0)]
    {
        for seed in 0..4 {
            let axes = [("model", model), ("depth", depth), ("seed", &seed.to_string())];
            pipeline.measure(
                "fit",
                &axes,
                &json!({"loss": mean + f64::from(seed) / 10.0}).to_string(),
            );
        }
    }
    let report = pipeline.report(
        json!({"metrics": {"loss": {"goal": "min", "floor": 0.25}}, "baseline": {"depth": 2}}),
    );
    report.says("a, depth = 2 is best, with 1.150 against 3.150 for b, depth = 1. The lead of 2.0 is established");
    report.says("Its next best setting, depth = 3, has 1.250.");
    report.says("Each value of depth against depth = 2.");
    report.says("a | 1 | loss | 4.00 |");
    assert!(report.file("figure-s-sweep-fit.svg").contains("Floor"));
}

#[test]
fn lacking_a_hard_fold_is_no_advantage() {
    let mut pipeline = Pipeline::new();
    for (model, values) in
        [("a", &[0.9, 0.91, 0.92, 0.93, 0.5][..]), ("b", &[0.88, 0.891, 0.899, 0.91])]
    {
        for (fold, value) in values.iter().enumerate() {
            pipeline.measure(
                "fit",
                &[("model", model), ("fold", &fold.to_string())],
                &json!({"accuracy": value}).to_string(),
            );
        }
    }
    let report = pipeline.report(with("paired", json!("max")));
    report.says("a is best, with 0.9150 against 0.8950 for b, on the pairs that both have. The lead of 0.020 is established");
}

#[test]
fn rounding_is_no_difference_and_seeds_stay_averaged_beside_folds() {
    let mut pipeline = Pipeline::new();
    for (model, rounding) in [("a", 1.0), ("b", 1.0 + f64::EPSILON)] {
        for (fold, seed) in [1, 2, 3, 4].into_iter().flat_map(|fold| [(fold, "0"), (fold, "1")]) {
            let metrics = json!({"accuracy": 0.25 * f64::from(fold) * rounding}).to_string();
            pipeline.measure(
                "fit",
                &[("model", model), ("fold", &fold.to_string()), ("seed", seed)],
                &metrics,
            );
        }
    }
    for axes in ["paired", "over"] {
        let report = pipeline.report(with(axes, json!("max")));
        report.says("A tie at 0.6250, between b, a.");
        assert!(!report.text().contains("established:"));
    }
}
