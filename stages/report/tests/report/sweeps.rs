//! Axes beyond the data set, the model and the seed.

use crate::fixture::*;
use serde_json::json;
use std::fs;

/// As in a real sweep, the WGAN's jobs carry the swept labels and do not depend on them.
fn eta_sweep(labels: &[Vec<(&str, &str)>], with_models: bool) -> Pipeline {
    let mut pipeline = Pipeline::new();
    for (index, swept) in labels.iter().enumerate() {
        for (model, seed) in
            ["wgan", "dvgan"].into_iter().flat_map(|it| (0..3).map(move |seed| (it, seed)))
        {
            let text = seed.to_string();
            let axes =
                [&[("dataset", "bbh"), ("model", model), ("seed", &text)], &swept[..]].concat();
            let eta = if model == "wgan" { 0 } else { index + 1 };
            let train = made_by("train", json!({"eta": eta, "seed": seed}), &[]);
            let score = made_by("evaluate.score", json!({"count": 3000}), &train);
            if (eta, seed) == (2, 1) {
                pipeline.fail("score", &axes, &score, "diverged at step 7");
                continue;
            }
            let value = 0.4 / (1.0 + eta as f64) + 0.01 * f64::from(seed);
            fs::write(
                pipeline.add("score", &axes, &score).join("metrics.json"),
                json!({"score": value}).to_string(),
            )
            .unwrap();
            if with_models && seed == 0 {
                write_model(&pipeline.add("train", &axes, &train), &["signal"], &mut rng(&train));
                let folder = pipeline.add("fake", &axes, &made_by("generate", json!({}), &train));
                write_signals(&folder, "bbh", 0.01, &mut rng(&train));
            }
        }
    }
    pipeline
}

#[test]
fn one_numeric_axis_gives_a_curve_and_few_other_figures() {
    let labels = ["0.1", "0.5", "1", "2", "5", "10", "20", "50"].map(|label| vec![("eta2", label)]);
    let report = eta_sweep(&labels, true).report(shipped("ablation", json!({})));
    assert_eq!(
        report.figures(),
        [
            "figure-3-losses-bbh",
            "figure-3-stability",
            "figure-4-signals-close-up",
            "figure-4-signals-magnified",
            "figure-4-signals",
            "figure-a-answer",
            "figure-s-sweep-score",
            "figure-s-sweep-train"
        ]
    );
    report.says("BBH | 5 | 0.410 † +0.010 −0.010 | 0.077 +0.010 −0.010 | BBH | 10 |");
    report.says("eta | 0 WGAN |");
    report.says("draw 8 of 9 models and swept settings, the best among them.");
    report.says("evaluate.score (input score, 27 jobs)");
}

#[test]
fn zipped_axes_are_one() {
    let labels = [("0.1", "0.9"), ("0.5", "0.5"), ("0.9", "0.1")]
        .map(|(a, b)| vec![("eta1", a), ("eta2", b)]);
    let report = eta_sweep(&labels, false).report(shipped("ablation", json!({})));
    report.says("eta | 1 DVGAN, eta1 = 0.1, eta2 = 0.9 |");
    report.says("score, by eta1, eta2. Points are means over seed");
    report.says("BBH | 0.1 | 0.9 | 0.410 † +0.010 −0.010 |");
}

#[test]
fn a_shared_job_counts_once_in_a_mean() {
    let labels = ["1", "3", "4"].map(|label| vec![("eta2", label)]);
    let report =
        eta_sweep(&labels, false).report(shipped("ablation", json!({"over": ["seed", "eta2"]})));
    report.says("(3 to 9 jobs)");
    report.says("8 of 9, 1 diverged");
    assert_eq!(report.figures(), ["figure-a-answer"]);
}

#[test]
fn two_axes_give_a_heat_map() {
    let sizes = ["paper", "paper-2.5m", "paper-3.5m", "paper-literal"];
    let grid = sizes.iter().flat_map(|&size| {
        ["8", "32", "128"].map(|it| vec![("architecture", size), ("schedule.batch_size", it)])
    });
    let report = eta_sweep(&grid.collect::<Vec<_>>(), false).report(shipped("ablation", json!({})));
    report.says("score, by architecture and schedule.batch_size. Cells are means over seed");
    // One of the DVGAN's twelve cells is the highest, and has viridis' last colour.
    assert!((20_000..40_000).contains(&report.pixels("figure-s-sweep-score", [254, 232, 37])));
}

#[test]
fn long_and_many_labels_do_not_collide() {
    let mut pipeline = Pipeline::new();
    for index in 0..40 {
        let label = format!("a rather long name for the optimiser that has number {index}");
        let metrics = json!({
            "loss": f64::from(index).exp(),
            "a very long name that a user gave to a metric of theirs": -1e-21 * f64::from(index),
            "constant": 3,
        });
        pipeline.measure("fit", &[("optimiser", &label)], &metrics.to_string());
    }
    assert_eq!(pipeline.report(shipped("ablation", json!({}))).figures(), ["figure-s-sweep-fit"]);
}
