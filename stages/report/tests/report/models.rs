//! The models beside the paper's two, and the spectra, features and copying of any model.

use crate::fixture::*;
use pipe_api::Origin;
use pipe_format_table::Table;
use serde_json::{Value, json};
use std::{fs, path::PathBuf};

/// The lineage of a model's generated signals.
fn generated_by(model: &str) -> Vec<Origin> {
    let real = made_by("preprocess", json!({}), &[]);
    let architecture = match model {
        "basis" => json!("basis"),
        "basis-dv" => json!({"preset": "basis", "latent": 4}),
        _ => json!("small"),
    };
    let train = made_by(
        "train",
        json!({"architecture": architecture, "width": 1, "critics": {"signal": 1}, "name": model}),
        &real,
    );
    match model {
        "blend" => made_by("blend", json!({}), &real),
        "rolled" => made_by("roll", json!({}), &real),
        _ => made_by("generate", json!({}), &train),
    }
}

/// Adds an evaluation of one model under the given label, and gives its folder.
fn evaluate(
    pipeline: &mut Pipeline,
    uses: &str,
    [data, label, model]: [&str; 3],
    metrics: Value,
) -> PathBuf {
    let lineage = made_by(uses, json!({"count": 2000, "of": data}), &generated_by(model));
    let folder = pipeline.add(uses, &[("dataset", data), ("model", label)], &lineage);
    fs::write(folder.join("metrics.json"), metrics.to_string()).unwrap();
    folder
}

#[test]
fn the_papers_values_stand_only_beside_its_own_models() {
    let mut pipeline = Pipeline::new();
    for model in ["blend", "basis-dv", "basis", "dvgan"] {
        evaluate(&mut pipeline, "evaluate.score", ["bbh", model, model], json!({"score": 0.25}));
    }
    evaluate(&mut pipeline, "evaluate.score", ["pulse", "dvgan", "basis"], json!({"score": 0.125}));
    let report = pipeline.report(shipped("ablation", json!({})));
    report.says("DVGAN | DVGAN Paper | Basis | basis-dv | blend | Pulse | 0.125 | – |");
    report.says("BBH | 0.250 | 0.199 +0.135 −0.137 | 0.250 | 0.250 | 0.250 |");

    let mut pipeline = Pipeline::new();
    for (model, f1) in [("rolled", 0.9), ("basis", 0.8), ("wgan", 0.5)] {
        let metrics = json!({"f1_imbalanced": 0.6, "f1_generated": f1});
        evaluate(&mut pipeline, "evaluate.augmentation", ["sub-bands", model, model], metrics);
    }
    for member in pipeline.inputs.values_mut().flatten() {
        member.axes.insert("classifier".into(), "resnet".into());
    }
    let report = pipeline.report(shipped("pulsar", json!({"per": ["dataset", "classifier"]})));
    report.says("Real, at random phases | As they are |");
    report.says("Sub-bands | ResNet | F1 | 0.500 | 0.983 | 0.800 | 0.900 | 0.600 | 0.975 |");
}

#[test]
fn a_critic_is_tested_only_against_one_of_the_same_architecture() {
    let mut pipeline = Pipeline::new();
    for model in ["wgan", "dvgan", "basis"] {
        let train = &generated_by(model)[1..];
        write_model(
            &pipeline.add("train", &[("model", model)], train),
            &["signal"],
            &mut rng(train),
        );
    }
    let report = pipeline.report(shipped("ablation", json!({})));
    report.says("DVGAN against WGAN");
    report.says("A critic in a fitted basis has its own units");
    assert!(!report.text().contains("Basis against"));
}

#[test]
fn the_page_says_in_words_whether_a_model_copies() {
    let report = |all: &[(&str, Value)]| {
        let mut pipeline = Pipeline::new();
        for (model, metrics) in all {
            evaluate(
                &mut pipeline,
                "evaluate.distribution",
                ["bbh", model, model],
                metrics.clone(),
            );
        }
        pipeline.report(shipped("ablation", json!({})))
    };
    let new = ("basis", json!({"copied": 0.012, "copied_p": 0.3, "recall": 0.9}));
    report(std::slice::from_ref(&new))
        .says("No copying is found. Copied is at most 0.012 in any job.");
    let mixed = report(&[
        new,
        ("dvgan", json!({"too_few_signals": 4, "copied": 0.78, "copied_p": 0.002})),
        ("wgan", json!({"too_few_signals": 4, "copied": 0.2, "copied_p": 0.4})),
    ]);
    mixed.says("Generated signals copy the training set in: BBH, DVGAN (0.78).");
    mixed.says("Generated signals may copy the training set in: BBH, WGAN (0.20).");
    mixed.says(
        "Recall | too few signals | too few signals | 0.9000 | BBH | Copied | 0.2000 | 0.7800 |",
    );
    mixed.says("No copying is found elsewhere. Copied is at most 0.012");
    assert!(!mixed.text().contains("too_few"));
    assert!(mixed.file("results.csv").contains("bbh,dvgan,copied,0.78,ok"));
}

#[test]
fn spectra_and_features_are_drawn_for_each_model_that_has_them() {
    let mut pipeline = Pipeline::new();
    for (model, noise) in [("wgan", -30.0), ("basis", -50.0), ("blend", -70.0)] {
        let (mut spectra, mut features) = (Table::default(), Table::default());
        for hertz in (0..500).map(f64::from) {
            spectra.push("hertz", hertz);
            spectra.push("real", (-hertz / 2.0).max(-80.0));
            spectra.push("generated", (-hertz / 2.0).max(noise));
            let generated = hertz % 2.0;
            features.push("generated", generated);
            for name in ["peak_frequency_hertz", "bandwidth_hertz", "duration_seconds", "amplitude"]
            {
                features.push(name, 100.0 + hertz - generated * noise);
            }
        }
        let (labels, metrics) = (["bbh", model, model], json!({"spectral_error": 3}));
        let folder = evaluate(&mut pipeline, "evaluate.distribution", labels, metrics);
        spectra.write(&folder.join("spectra.csv")).unwrap();
        let metrics = json!({"amplitude_median": 1.5, "amplitude_error": 0.5});
        let folder = evaluate(&mut pipeline, "evaluate.features", labels, metrics);
        features.write(&folder.join("features.csv")).unwrap();
    }
    let lineage = made_by("evaluate.distribution", json!({}), &generated_by("dvgan"));
    let axes = [("dataset", "bbh"), ("model", "dvgan")];
    pipeline.fail("evaluate.distribution", &axes, &lineage, "the training diverged");
    let own = pipeline.add("own", &[], &made_by("run", json!({}), &[]));
    fs::write(own.join("features.csv"), "name,weight\nage,0.3\n").unwrap();

    let report = pipeline.report(shipped("ablation", json!({})));
    assert_eq!(report.figures(), ["figure-7-spectra", "figure-8-features", "figure-a-answer"]);
    for figure in &report.figures()[..2] {
        for color in [[213, 94, 0], [0, 158, 115], [204, 121, 167]] {
            assert!(report.pixels(figure, color) > 1000, "{color:?} in {figure}");
        }
    }
    report.says("No result: BBH, DVGAN (diverged).");
    report.says("Amplitude error | 0.5000 | 0.5000 | 0.5000 |");
    assert!(report.file("tables/evaluate-features-details.csv").contains("Median amplitude,1.5"));
    assert!(!report.text().contains("Unreadable"));
}
