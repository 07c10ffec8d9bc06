//! Classes: confusion matrices, metrics for each class, signals by class, and hybrids.

use crate::fixture::*;
use pipe_api::Origin;
use pipe_format_signals::Signals;
use serde_json::json;
use std::{fs, path::Path};

/// A built-in that says this of itself.
fn told(meaning: &'static str, labels: &[(&str, &str)]) -> Vec<Origin> {
    let first = made_by("run", json!(labels), &[]).remove(0);
    vec![Origin { uses: "classify".into(), meaning: meaning.into(), ..first }]
}

/// The texts of a figure, in the order in which they are drawn.
fn texts(report: &Output, figure: &str) -> String {
    let pieces = report.file(&format!("{figure}.svg")).split("</text>");
    let texts = pieces.filter_map(|it| Some(it.rsplit_once('>')?.1.trim()));
    Vec::from_iter(texts.filter(|it| !it.is_empty())).join("|")
}

fn add_confusion(pipeline: &mut Pipeline, labels: &[(&str, &str)], rows: &str) {
    let folder =
        pipeline.add("classes", labels, &told("files: {confusion.csv: confusion}", labels));
    fs::write(folder.join("confusion.csv"), format!("set,class,predicted,share,count\n{rows}"))
        .unwrap();
}

#[test]
fn confusion_is_pooled_over_seeds_and_real_signals_are_drawn_once() {
    let mut pipeline = Pipeline::new();
    let real = "real,A,A,0.9,9\nreal,A,B,0.1,1\nreal,B,B,1,10\n";
    for model in ["new", "old"] {
        for (seed, own) in [("0", "A,A,1,30\n"), ("1", "A,B,1,10\n")] {
            let rows = format!("{real}generated,{own}");
            add_confusion(&mut pipeline, &[("model", model), ("seed", seed)], &rows);
        }
    }
    add_confusion(&mut pipeline, &[("model", "old"), ("seed", "2")], "fake,A,A,1,1\n");
    let report = pipeline.report(json!({}));
    let texts = texts(&report, "figure-c-confusion");
    assert!(texts.starts_with("Real held-out|90.0|10.0|100|A|"), "{texts}");
    assert!(texts.contains("Generated, new|75.0|25.0|–|–|A|"), "{texts}");
    assert_eq!(texts.matches("Real held-out").count(), 1);
    report.says("Counts are pooled over seed. Generated, old: 2 of 3 jobs.");
    report.says("cannot read confusion.csv as `set,class,predicted,share,count`");
}

#[test]
fn confusion_of_many_classes_with_long_names_has_every_share() {
    let mut pipeline = Pipeline::new();
    for count in [4, 10, 20] {
        let name = |class| format!("Low_Frequency_Scattered_Light_{}", class % count);
        let mut rows = String::new();
        for (set, class) in
            ["real", "generated"].iter().flat_map(|it| (0..count).map(move |c| (it, c)))
        {
            let (own, next) = (name(class), name(class + 1));
            rows += &format!("{set},{own},{own},0.83,83\n{set},{own},{next},0.17,17\n");
        }
        add_confusion(&mut pipeline, &[("dataset", &count.to_string())], &rows);
    }
    let report = pipeline.report(json!({}));
    for count in [4, 10, 20] {
        let texts = texts(&report, &format!("figure-c-confusion-{count}"));
        assert_eq!(texts.matches("|83").count(), 2 * count, "{texts}");
    }
}

#[test]
fn metrics_of_each_class_make_rows_and_stay_out_of_the_answer() {
    let meaning = r#"
files: {metrics.json: metrics}
table: {title: Recognition}
metrics:
  found: {label: Found, goal: max}
  "found_real_*": {label: Real, per: Class, decimals: 2}
  "found_*": {label: Generated, per: Class, goal: max, decimals: 2}
"#;
    let mut pipeline = Pipeline::new();
    for (model, found) in [("new", 0.75), ("old", 0.5)] {
        let labels = [("model", model)];
        let metrics = json!({
            "found": found, "found_Koi_Fish": found + 0.1, "found_Tomte": found - 0.1,
            "found_real_Koi_Fish": 0.9, "found_real_Tomte": 1.0,
        });
        let folder = pipeline.add("classes", &labels, &told(meaning, &labels));
        fs::write(folder.join("metrics.json"), metrics.to_string()).unwrap();
    }
    let report = pipeline.report(json!({}));
    report.says("Recognition, by class.");
    report.says(
        "Class | Model | Real | Generated | Koi_Fish | new | 0.90 | 0.85 | Koi_Fish | old | 0.90 | 0.60 | \
         Tomte | new | 1.00 | 0.65 | Tomte | old | 1.00 | 0.40 |",
    );
    assert_eq!(report.text().matches("Tomte").count(), 2);
    assert!(report.file("results.csv").contains("found_real_Tomte"));

    let report = pipeline.report(json!({"metrics": {"found_Tomte": {"goal": "max"}}}));
    report.says("On Generated, Tomte , where higher is better");
}

/// Signals whose width is their class's place, or between two.
fn write_set(folder: &Path, shape: &[usize], widths: &[f32], params: String) {
    let bump = |width: f32, at: usize| {
        let from_middle = |at: usize, size: usize| at as f32 / size as f32 - 0.5;
        let across = from_middle(at % shape[0], shape[0]);
        let down = shape.get(1).map_or(0.0, |&size| from_middle(at / size, size));
        (-(across.hypot(down) * 20.0 / (1.0 + width)).powi(2)).exp()
    };
    let size: usize = shape.iter().product();
    let values = widths.iter().flat_map(|&width| (0..size).map(move |at| bump(width, at)));
    Signals { shape: shape.into(), values: values.collect() }.write(folder).unwrap();
    fs::write(folder.join("params.csv"), params).unwrap();
}

fn conditional(shape: &[usize]) -> Output {
    let (mut pipeline, data) = (Pipeline::new(), made_by("load", json!({}), &[]));
    let folder = pipeline.add("data", &[], &data);
    let labels = "snr,ml_label\n".to_owned() + &"9,Narrow\n9,Very wide\n9,Wide\n".repeat(5);
    write_set(&folder, shape, &[0.0, 4.0, 2.0].repeat(5), labels);
    let mut generate = |input, widths: &[f32], params| {
        let lineage = made_by("generate", json!(input), &data);
        write_set(&pipeline.add(input, &[("model", "m")], &lineage), shape, widths, params);
    };
    generate("pure", &[0.0, 2.0].repeat(5), "label\n".to_owned() + &"narrow\nwide\n".repeat(5));
    // The third walk is cut short.
    let shares = Vec::from_iter((0..22).map(|row| (row % 9) as f32 / 8.0));
    let rows =
        shares.iter().enumerate().map(|(row, it)| format!("{},{},0,{it}\n", row / 9, 1.0 - it));
    let header = "walk,share_Narrow,share_Very wide,share_Wide\n".to_owned();
    generate("walks", &shares, header + &String::from_iter(rows));
    generate("mixed", &[1.0; 2], "share_Narrow,share_Wide\n0.3,0.7\n0.3,0.7\n".into());
    pipeline.report(json!({}))
}

fn check_conditional(report: &Output, ordinary: &str) {
    assert_eq!(texts(report, "figure-4-classes"), "Narrow|Very wide|Wide|Training set|m|none");
    let walks = texts(report, "figure-h-hybrids-walks-m");
    assert!(walks.starts_with("Narrow|100%|87.5%|75%|") && walks.contains("|0%|Wide|0%|12.5%|"));
    assert_eq!(texts(report, "figure-h-hybrids-mixed-m"), "Narrow|30%|30%|Wide|70%|70%");
    let ordinary = texts(report, ordinary);
    assert!(ordinary.contains("|m") && !ordinary.contains("walks") && !ordinary.contains("mixed"));
}

#[test]
fn series_are_shown_by_class_and_hybrids_apart() {
    check_conditional(&conditional(&[200]), "figure-4-signals");
}

#[test]
fn images_are_shown_by_class_and_hybrids_apart() {
    let report = conditional(&[16, 16]);
    check_conditional(&report, "figure-4-images");
    let images = |figure| report.file(figure).matches("<image").count();
    assert_eq!((images("figure-4-classes.svg"), images("figure-h-hybrids-walks-m.svg")), (20, 18));
}

#[test]
fn a_metric_is_drawn_against_the_steps_of_snapshots() {
    let mut pipeline = Pipeline::new();
    for (step, accuracy) in [(500, 0.9), (1000, 0.6), (2000, 0.7)] {
        let signals = made_by("generate", json!({"snapshot": step}), &[]);
        let lineage = made_by("evaluate.distribution", json!({}), &signals);
        let folder = pipeline.add("quality", &[("step", &step.to_string())], &lineage);
        fs::write(folder.join("metrics.json"), json!({"nn_accuracy": accuracy}).to_string())
            .unwrap();
    }
    let report = pipeline.report(json!({}));
    report.says("step = 1000 is best");
    assert!(
        texts(&report, "figure-s-sweep-quality").contains("|1400|1600|"),
        "the scale is numeric"
    );
}

#[test]
fn a_figure_is_wider_than_the_screen_only_after_a_tap() {
    let mut pipeline = Pipeline::new();
    add_confusion(&mut pipeline, &[], "real,A,A,1,1\n");
    let report = pipeline.report(json!({}));
    let page = report.file("index.html");
    let widened = page.lines().filter(|it| it.contains(".plot") && it.contains("min-width"));
    assert!(widened.map(|rule| rule.contains(":checked")).eq([true]));
    assert!(page.contains(r#"<label class="zoom"><input type="checkbox""#));
}
