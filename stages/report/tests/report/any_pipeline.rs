//! Pipelines with no GAN in them, and what users' own stages write.

use crate::fixture::*;
use pipe_api::{Interrupted, testing::Bench};
use pipe_format_signals::Signals;
use serde_json::json;
use std::fs;

#[test]
fn no_inputs_and_no_axes() {
    let mut pipeline = Pipeline::new();
    assert_eq!(
        pipeline.report(json!({})).file("results.csv"),
        "input,metric,value,status,source,key\n"
    );
    pipeline.measure("count", &[], r#"{"words": 1234567, "score": 0.25, "nan": NaN}"#);
    let report = pipeline.report(json!({"title": "Words"}));
    report.says("Metric | Value | nan | not finite | score | 0.2500 | words | 1234567 |");
    report.says("python3 measure.py");
    assert!(!report.text().contains("Table I"), "a user's `score` is not the paper's");
}

#[test]
fn failures_stand_in_place_of_values() {
    let mut pipeline = Pipeline::new();
    for (fold, metrics) in
        [r#"{"f1": 0.5}"#, r#"{"f1": 0.7}"#, r#"{"f1": NaN}"#, "{\"f1\": "].iter().enumerate()
    {
        pipeline.measure("fit", &[("fold", &fold.to_string())], metrics);
    }
    pipeline.fail("fit", &[("fold", "4")], &made_by("run", json!({}), &[]), "exit status 3");
    pipeline.fail("plot", &[], &made_by("run", json!({"a": 1}), &[]), "exit status 4");
    let report = pipeline.report(json!({"over": ["fold"]}));
    report.says("f1 | 0.6000 +0.1000 −0.1000 2 of 5, 1 failed, 1 not finite, 1 unreadable |");
    report.says("3 of 6 jobs gave no result.");
    report.says("fold = 3: unreadable . No result in fit. cannot read metrics.json");
    assert!(report.file("results.csv").contains("\nfit,2,f1,,not finite,"));
    assert!(report.file("results.csv").contains("\nplot,,,,failed,"));
}

#[test]
fn labels_stay_text() {
    let mut pipeline = Pipeline::new();
    for label in ["<script>alert(1)</script>", "=1+1", "-2", "a,\"b\"\n"] {
        let metrics = json!({"@<i>": -0.5 - label.len() as f64});
        pipeline.measure("../<b>", &[("value", label)], &metrics.to_string());
    }
    let report = pipeline.report(json!({"title": "<script>", "note": "<img onerror=x>"}));
    let page = report.file("index.html");
    assert!(page.contains("&lt;script&gt;alert(1)"));
    assert_eq!(page.matches("<script").count(), 1);
    assert!(["<i>", "<img on", "../<b>"].iter().all(|markup| !page.contains(markup)));
    assert_eq!(report.figures(), ["figure-s-sweep-b"]);

    let mut reader = csv::Reader::from_reader(report.file("results.csv").as_bytes());
    assert_eq!(&reader.headers().unwrap()[1], "value (axis)");
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let labels: Vec<&str> = rows.iter().map(|row| &row[1]).collect();
    assert_eq!(labels, ["-2", "<script>alert(1)</script>", "'=1+1", "a,\"b\"\n"]);
    assert_eq!((&rows[0][2], &rows[0][3]), ("'@<i>", "-2.5"));
}

#[test]
fn images_and_a_users_own_losses_are_drawn() {
    let mut pipeline = Pipeline::new();
    let values = (0..2 * 48 * 48).map(|at| (at as f32 / 7.9).sin()).collect();
    let folder = pipeline.add("plots", &[], &made_by("load", json!({"path": "plots.npy"}), &[]));
    Signals { shape: vec![48, 48], values }.write(&folder).unwrap();
    let folder = pipeline.add("fit", &[], &made_by("run", json!({}), &[]));
    fs::write(
        folder.join("losses.csv"),
        "epoch,train,val_loss\n1,3,4\n2,1,nan\n3,0.5,2\n4,0.2,1.9\n",
    )
    .unwrap();
    let report = pipeline.report(json!({}));
    assert_eq!(report.figures(), ["figure-3-losses", "figure-4-images"]);
    report.says("plots | not stated | 2 | – | 48 × 48 |");
    assert!(report.pixels("figure-3-losses", [0, 114, 178]) > 2000);
}

#[test]
fn equal_inputs_in_other_folders_give_equal_bytes() {
    let report = || {
        let mut pipeline = Pipeline::new();
        for index in 0..12 {
            let axes = [("rate", &*(index % 3).to_string()), ("seed", &*(index / 3).to_string())];
            pipeline.measure("fit", &axes, &json!({"loss": f64::from(index).sin()}).to_string());
        }
        pipeline.report(json!({}))
    };
    assert!(report() == report());
}

#[test]
fn a_misspelt_axis_and_an_interruption_stop_it() {
    let mut pipeline = Pipeline::new();
    pipeline.measure("fit", &[("fold", "0")], "{}");
    let error = pipeline.try_report(&Bench::default(), json!({"over": ["folds"]})).err().unwrap();
    assert_eq!(error.to_string(), "over: no input has the axis `folds`; did you mean `fold`?");
    let bench = Bench { interrupt_at: Some(0), ..Bench::default() };
    assert!(pipeline.try_report(&bench, json!({})).err().unwrap().is::<Interrupted>());
}

#[test]
fn trials_that_happen_to_agree_count_each_and_a_repeated_one_counts_once() {
    let mean = |trials: [u32; 4]| {
        let mut pipeline = Pipeline::new();
        for (seed, (trial, errors)) in trials.into_iter().zip([0, 0, 0, 8]).enumerate() {
            // A key holds the content of an input, and not the job that made it.
            let mut lineage = made_by("run", json!({"read": errors}), &[]);
            lineage.extend(made_by("run", json!({"seed": trial}), &[]));
            let folder = pipeline.add("score", &[("seed", &seed.to_string())], &lineage);
            fs::write(folder.join("metrics.json"), json!({"errors": errors}).to_string()).unwrap();
        }
        pipeline.report(json!({}))
    };
    mean([0, 1, 2, 3]).says("errors | 2.000 ");
    mean([0, 0, 0, 3]).says("errors | 4.000 ");
}

#[test]
fn a_seed_that_finishes_without_a_metric_is_counted_as_missing() {
    let mut pipeline = Pipeline::new();
    pipeline.measure("fit", &[("seed", "0")], r#"{"loss": 1.5, "steps": 9}"#);
    pipeline.measure("fit", &[("seed", "1")], r#"{"steps": 9}"#);
    pipeline.add("fit", &[("seed", "2")], &made_by("run", json!({}), &[]));
    let report = pipeline.report(json!({}));
    report.says("loss | 1.500 1 of 3, 2 not given |");
    assert!(report.file("results.csv").contains("\nfit,2,loss,,not given,"));
}

#[test]
fn each_variant_of_the_data_has_its_own_row_source_and_panel() {
    let mut pipeline = Pipeline::new();
    for (site, uses, length) in [("injected", "simulate", 16), ("livingston", "extract", 24)] {
        let (axes, data) = ([("site", site)], made_by(uses, json!({}), &[]));
        let values = (0..3 * length).map(|at| (at as f32).sin()).collect();
        Signals { shape: vec![length], values }.write(&pipeline.add("data", &axes, &data)).unwrap();
        let folder = pipeline.add("fit", &axes, &made_by("run", json!({}), &data));
        fs::write(folder.join("metrics.json"), r#"{"loss": 1}"#).unwrap();
    }
    let report = pipeline.report(json!({}));
    report.says("site = injected | simulated | 3 | – | 16 |");
    report.says("site = livingston | real | 3 | – | 24 |");
    assert!(report.file("results.csv").contains("fit,injected,loss,1.0,ok,simulated"));
    assert!(report.file("results.csv").contains("fit,livingston,loss,1.0,ok,real"));
    assert!(report.file("figure-4-signals.svg").contains("livingston"));
}
