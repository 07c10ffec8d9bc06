//! The pipelines of glitch classes, on simulated and on real ones.

use super::*;
use pipe_format_signals::{HOLDOUT, npy};
use std::collections::HashSet;

const BRIEF: &str = "--profile quick --set models.basis.schedule.steps=2 --set classifier.steps=2";

#[test]
fn both_conditional_models_get_their_confusion_their_hybrids_and_a_control_in_noise() {
    let project = project();
    let options = format!(
        "--profile convolutional {BRIEF} --set models.dvgan.schedule.steps=2 --where dataset=few"
    );
    let output = run(&project, "glitch-classes", &options).exits(0);
    let page = output.read("report", "index.html");
    for text in ["Few glitches (simulated)", "Confusion matrices", "From class to class", "Alone<"]
    {
        assert!(page.contains(text), "{text}");
    }
    let results = output.read("report", "results.csv");
    let has = |parts: &[&str]| results.lines().any(|row| parts.iter().all(|it| row.contains(it)));
    for model in [",basis,", ",dvgan,"] {
        assert!(has(&[model, ",nn_accuracy_Tomte,", ",ok,"]), "{results}");
        assert!(has(&[model, ",hybrids,", ",accuracy_added,", ",ok,"]), "{results}");
    }
    assert!(has(&[",repeated,", ",accuracy_added,", ",ok,"]), "{results}");

    // The control repeats 60 signals, and no two copies have the same noise.
    let distinct = |stage: &str| {
        let job = format!("{stage}[dataset=few,model=repeated,seed=0,added=pure]");
        distinct_rows(&Signals::read(&output.path(&job, "")).unwrap()).len()
    };
    assert_eq!(["repeated", "added_in_noise"].map(distinct), [60, 400]);
}

fn distinct_rows(signals: &Signals) -> HashSet<Vec<u32>> {
    signals.rows().map(|row| row.iter().map(|it| it.to_bits()).collect()).collect()
}

#[test]
fn the_best_snapshot_is_picked_without_the_test_set_and_then_meets_it() {
    let project = project();
    let options = "--profile quick --set steps=60 --set every=20 --set snapshots=[20,60] --set classifier_steps=2";
    let output = run(&project, "glitch-snapshots", options).exits(0);
    let rows = |job, file| distinct_rows(&npy::read(&output.path(job, file)).unwrap());
    let (test, validation) = (rows("test_split", HOLDOUT), rows("validation_split", HOLDOUT));
    let training = rows("validation_split", "signals.npy");
    assert_eq!([&training, &validation, &test].map(HashSet::len), [320, 240, 240]);
    assert!(test.is_disjoint(&validation) && test.is_disjoint(&training));

    let accuracy = |step: usize| {
        let metrics = output.read(&format!("validation[step={step}]"), "metrics.json");
        serde_json::from_str::<serde_json::Value>(&metrics).unwrap()["worst_nn_accuracy"].as_f64()
    };
    let best = if accuracy(60).unwrap() < accuracy(20).unwrap() { 60 } else { 20 };
    let tested = Vec::from_iter(output.ran().into_iter().filter(|job| job.starts_with("test[")));
    assert_eq!(tested, [format!("test[step={best}]")]);
    assert!(output.path("report", "figure-s-sweep-validation.png").exists());
}

/// Runs the pipeline on a user's files, and gives the report's page and the real confusion's total.
#[track_caller]
fn run_on_own(project: &Project, signals: &str, labels: &str, options: &str) -> (String, usize) {
    let files = format!("--set glitches.path={signals} --set glitches.labels={labels}");
    let output =
        run(project, "real-glitch-classes", &format!("{BRIEF} {files} {options}")).exits(0);
    let table = output.read("classes[dataset=glitches,model=basis,seed=0]", "confusion.csv");
    let real = table.lines().filter(|row| row.starts_with("real,"));
    let counts = real.map(|row| row.rsplit(',').next().unwrap().parse::<usize>().unwrap());
    (output.read("report", "index.html"), counts.sum())
}

#[test]
fn a_path_and_a_label_file_switch_to_ones_own_classes() {
    let project = project();
    let bump = |row: usize| {
        let sample = |at: usize| (-((at as f64 - 32.0) / (row + 2) as f64).powi(2)).exp();
        Vec::from_iter((0..64).map(|at| sample(at).to_string())).join(",")
    };
    project.write("data/own.csv", &Vec::from_iter((0..24).map(bump)).join("\n"));
    project.write(
        "data/labels.csv",
        &format!("label\n{}{}", "thin\n".repeat(12), "wide\n".repeat(12)),
    );
    let (page, tested) =
        run_on_own(&project, "data/own.csv", "data/labels.csv", "--set walk=[thin,wide]");
    assert!(tested == 8 && page.contains(">thin<") && page.contains("too few signals"));
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_sixty_glitches_of_five_classes_go_through_conditioning_to_a_report() {
    let data = format!("{}/glitches", std::env::var("PIPE_REAL_DATA").unwrap());
    let [signals, labels] = ["reconstructed.npy", "index.csv"].map(|it| format!("{data}/{it}"));
    let (page, tested) = run_on_own(&project(), &signals, &labels, "");
    assert_eq!(tested, 20);
    for class in ["Blip", "Light_Modulation", "Scattered_Light", "Tomte", "Whistle"] {
        assert!(page.contains(&format!(">{class}<")), "{class}");
    }
    assert!(page.contains("too few signals") && page.contains("Confusion matrices"));
}
