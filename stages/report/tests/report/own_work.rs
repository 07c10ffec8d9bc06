//! What users' own programs write: metrics of any shape, logs, and files to show.

use crate::fixture::*;
use serde_json::json;
use std::{fs, path::Path};

fn write(folder: &Path, path: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
    fs::write(folder.join(path), content).unwrap();
}

#[test]
fn numbers_are_kept_beside_texts_and_in_nested_objects_and_the_rest_is_named() {
    let mut pipeline = Pipeline::new();
    pipeline.measure(
        "fit",
        &[],
        r#"{"acc": 0.9, "auc": {"test": 0.8}, "name": "svm", "ok": true, "f1": [1, 2]}"#,
    );
    let report = pipeline.report(json!({"metrics": ["auc.test", "ac"]}));
    report.says("auc.test | 0.8000 | acc | 0.9000 |");
    let warnings = "Of the metrics of `fit`, these are no numbers: f1, name, ok.\nNo job has the metric `ac`; did you mean `acc`?\n";
    assert_eq!(report.file("warnings.txt"), warnings);
    warnings.lines().for_each(|line| report.says(line));
}

#[test]
fn logs_are_drawn_as_lightning_keras_and_pandas_write_them() {
    for (path, log) in [
        (
            "lightning_logs/version_0/metrics.csv",
            "epoch,step,loss,val_acc\n0,0,1.0,\n0,1,0.5,\n0,1,,0.7\n1,3,,0.9\n",
        ),
        ("losses.csv", "epoch,loss,val_acc\r\n0,1.0,NA\r\n1,0.5,0.7\r\n2,0.3,NA\r\n3,0.2,0.9\r\n"),
        ("history.csv", ",loss,val_acc\n0,1.0,0.7\n1,0.5,0.9\n"),
        ("history.json", r#"{"loss": [1.0, 0.5], "val_acc": [0.7, 0.9]}"#),
    ] {
        let mut pipeline = Pipeline::new();
        write(&pipeline.add("fit", &[], &made_by("run", json!({}), &[])), path, log);
        let report = pipeline.report(json!({}));
        let svg = report.file("figure-3-losses.svg");
        assert!(svg.contains("\nloss\n") && svg.contains("\nval_acc\n"), "{path}");
        assert_eq!(svg.matches("stroke=\"#0072B2\"").count(), 2, "{path}");
        assert!(
            !report.text().contains("critic") && !report.0.contains_key("warnings.txt"),
            "{path}"
        );
    }
}

#[test]
fn curves_overlay_the_models_with_a_band_over_seeds_and_keep_the_winner() {
    let mut pipeline = Pipeline::new();
    for (model, seed) in (0..20).flat_map(|model| [(model, 0), (model, 1)]) {
        let axes = [("model", &*format!("net{model}")), ("seed", &*seed.to_string())];
        let folder =
            pipeline.measure("fit", &axes, &json!({"error": (model - 13i32).abs()}).to_string());
        write(&folder, "out.csv", format!("step,a,b\n1,{model},0\n2,{seed},0\n"));
        write(
            &folder,
            "plot.svg",
            format!("<svg xmlns='http://www.w3.org/2000/svg' id='{model}'/>"),
        );
    }
    let report = pipeline.report(json!({
        "metrics": {"error": {"goal": "min"}}, "files": {"out.csv": "curves"}, "curves": {"a": {"label": "Mine"}, "c": null},
    }));
    let svg = report.file("figure-3-losses.svg");
    assert!(svg.contains("net13") && svg.contains("Mine") && !svg.contains("\nb\n"));
    assert_eq!(svg.matches("<polygon").count(), 8);
    report.says("draw 8 of 20 models and swept settings, the best among them.");
    report.says("plot.svg of fit net13, seed = 0, the best");
    report.says("`plot.svg` of `fit` is shown for 6 of 40 jobs.");
    report.says("No log that is drawn has the column `c`.");
}

#[test]
fn a_jobs_own_files_are_shown_and_can_run_nothing() {
    let mut pipeline = Pipeline::new();
    let folder = pipeline.add("notes", &[], &made_by("run", json!({}), &[]));
    write(
        &folder,
        "notes.md",
        "# Found\n*it* <script>x</script> [a](javascript:x) ![b](../../secret.png) ![c](http://example.invalid/c.png) ![d](figs/d.png)",
    );
    write(&folder, "figs/d.png", "png");
    write(&folder, "classes.csv", "class;recall\n=cat;0,5\n#dog;0,75\n");
    write(&folder, "big.csv", format!("a\n{}", "1\n".repeat(99)));
    write(&folder, "plot.pdf", "%PDF");
    write(&folder, "model.json", r#"{"learner": "another library's"}"#);
    write(&folder, "card.txt", "<b>plain</b>");
    let report = pipeline.report(json!({}));
    let page = report.file("index.html");
    assert!(page.contains("<h4>Found</h4>") && page.contains("<em>it</em> &lt;script&gt;"));
    assert!(
        !page.contains("javascript:") && !page.contains("src=\"http") && !page.contains("plain")
    );
    assert_eq!(page.matches("data:image/png;base64,cG5n").count(), 2);
    report.says("class | recall | =cat | 0,5 | #dog | 0,75 |");
    assert_eq!(
        report.file("tables/notes-classes.csv"),
        "class,recall\n'=cat,\"0,5\"\n#dog,\"0,75\"\n"
    );
    report.says("`big.csv` of `notes` is not shown: it has over 30 rows");
    report.says("`plot.pdf` of `notes` is not shown: a page cannot hold a PDF");
    assert!(!report.text().contains("Unreadable"));

    let report = pipeline.report(json!({"show": ["*.txt", "big.csv", "*.gif"]}));
    report.says("&lt;b&gt;plain");
    assert_eq!(report.file("warnings.txt"), "No job has a file that matches `*.gif`.\n");
}

#[test]
fn an_exit_status_can_be_given_a_name() {
    let mut pipeline = Pipeline::new();
    pipeline.measure("fit", &[("seed", "0")], r#"{"loss": 1}"#);
    for (seed, error) in [("1", "exit status 3"), ("2", "exit status 1")] {
        pipeline.fail("fit", &[("seed", seed)], &made_by("run", json!({"seed": seed}), &[]), error);
    }
    pipeline.report(json!({"failures": {"blew up": 3}})).says("1 of 3, 1 blew up, 1 failed");
}
