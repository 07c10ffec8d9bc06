//! The report is told what things mean, and knows nothing by name.

use crate::fixture::*;
use serde_json::{Value, json};
use std::{fs, path::Path};

#[test]
fn the_source_names_no_stage_and_no_label_of_the_papers() {
    let stages =
        ["simulate", "load", "extract", "preprocess", "train", "generate", "blend", "roll", "run"];
    let words = [
        "evaluate.",
        "floor.score",
        "wgan",
        "dvgan",
        "bbh",
        "blip",
        "ringdown",
        "pulse",
        "pulsar",
        "wasserstein",
        "diverged",
        "negatives",
    ];
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
        .into_iter()
        .flatten();
    let mut count = 0;
    for file in files.filter(|it| it.file_type().is_file()) {
        let text = fs::read_to_string(file.path()).unwrap().to_lowercase();
        let code =
            String::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")));
        for word in stages.map(|it| format!("\"{it}\"")).iter().map(String::as_str).chain(words) {
            assert!(!code.contains(word), "{word} is in {}", file.path().display());
        }
        count += 1;
    }
    assert!(count > 40);
}

#[test]
fn a_published_value_stands_only_beside_what_it_describes() {
    let is_beside = |data: &str, source: (&str, Value), train: Value| {
        let mut settings = json!({"architecture": "small", "width": 1.0, "critics": {"signal": 0.5, "derivative": 0.5}});
        settings.as_object_mut().unwrap().extend(train.as_object().unwrap().clone());
        let lineage = made_by(
            "evaluate.score",
            json!({}),
            &made_by("train", settings, &made_by(source.0, source.1, &[])),
        );
        let mut pipeline = Pipeline::new();
        let folder = pipeline.add("score", &[("dataset", data), ("model", "dvgan")], &lineage);
        fs::write(folder.join("metrics.json"), r#"{"score": 0.25}"#).unwrap();
        pipeline.report(shipped("ablation", json!({}))).text().contains("0.129 +0.012 −0.011")
    };
    let simulated = |train| is_beside("blip", ("simulate", json!({})), train);
    assert!(simulated(json!({})) && simulated(json!({"architecture": "paper"})));
    assert!(!simulated(json!({"critics": {"signal": 0.9, "derivative": 0.1}})));
    assert!(!simulated(json!({"architecture": "paper-2.5m"})) && !simulated(json!({"width": 2})));
    let loaded = |label| is_beside("real-blip", ("load", json!({"label": label})), json!({}));
    assert!(loaded(json!(["Blip"])) && !loaded(json!(null)) && !loaded(json!(["Blip", "Tomte"])));
}

#[test]
fn a_listed_model_keeps_its_colour_whichever_others_there_are() {
    let mut pipeline = Pipeline::new();
    for (model, loss) in [("c", "1"), ("new", "2")] {
        pipeline.measure("fit", &[("model", model)], &format!(r#"{{"loss": {loss}}}"#));
    }
    let report = pipeline.report(json!({"labels": {"model": {"a": "A", "b": "B", "c": "Third"}}}));
    assert!(report.file("index.html").contains("style=\"--model:#009e73\">Third"));
    assert!(
        report.pixels("figure-a-answer", [0, 158, 115]) > 300
            && report.pixels("figure-a-answer", [204, 121, 167]) > 300
    );
}

#[test]
fn each_file_of_a_smoke_test_says_so_and_no_figure_holds_its_title() {
    let mut pipeline = Pipeline::new();
    for rate in ["1", "2"] {
        pipeline.measure("fit", &[("rate", rate)], &format!(r#"{{"loss": {rate}}}"#));
    }
    let report = pipeline.report(json!({"smoke_test": true}));
    for name in report.0.keys().filter(|it| it.starts_with("tables/") || it.ends_with(".svg")) {
        assert!(report.file(name).contains("Smoke test"), "{name}");
    }
    report.says("fit, by rate.");
    assert!(!report.file("figure-s-sweep-fit.svg").contains("by rate"));
    assert!(report.0["figure-s-sweep-fit.pdf"].starts_with(b"%PDF"));
    assert!(report.file("tables/fit.tex").contains("\\label{tab:fit}"));
}
