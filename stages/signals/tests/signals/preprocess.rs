use crate::{assert_close, error, fixture, run, signals};
use pipe_api::{Builtin, Outline, Outlines, npy, signals::Signals};
use pipe_signals::{Load, Preprocess};
use serde_json::json;
use std::{fs, path::Path};
use tempfile::TempDir;

/// Four signals of three samples, as a user's stage might leave them.
fn four(params: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let values = vec![1.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, -3.0, 2.0, 4.0, 0.0];
    Signals { shape: vec![3], values }.write(folder.path()).unwrap();
    fs::write(folder.path().join("params.csv"), params).unwrap();
    folder
}

const PARAMS: &str = "snr,class\n1,Blip\n2,\"Koi, Fish\"\n3.50,Blip\n,Tomte\n";

fn text(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn holdout(folder: &TempDir) -> Vec<f32> {
    npy::read(&folder.path().join("holdout.npy")).unwrap().values
}

#[test]
fn the_blip_filters_agree_with_scipy() {
    let noise = run::<Load>(json!({"path": fixture("noise.npy")}), None);
    let savgol = |window: usize| json!({"savgol": {"window": window, "order": 3}});
    let out =
        run::<Preprocess>(json!({"steps": [savgol(21), savgol(11), "normalize"]}), Some(&noise));
    assert_close(&signals(&out).values, &npy::read(&fixture("savgol.npy")).unwrap().values, 1e-6);
    assert!(!out.path().join("holdout.npy").exists());
}

#[test]
fn the_last_rows_are_held_out_with_their_parameters() {
    let windows = format!("\u{feff}{}\r\n", PARAMS.replace('\n', "\r\n"));
    for params in [PARAMS, &windows] {
        let out = run::<Preprocess>(json!({"holdout": 2}), Some(&four(params)));
        assert_eq!(signals(&out).values, [1.0, 0.0, 0.0, 0.0, 2.0, 0.0]);
        assert_eq!(holdout(&out), [0.0, 0.0, -3.0, 2.0, 4.0, 0.0]);
        assert_eq!(text(&out, "params.csv"), "snr,class\n1,Blip\n2,\"Koi, Fish\"\n");
        assert_eq!(text(&out, "holdout_params.csv"), "snr,class\n3.50,Blip\n,Tomte\n");
    }
}

#[test]
fn what_was_held_out_stays_so_and_is_processed_alike() {
    let first = run::<Preprocess>(json!({"holdout": 1}), Some(&four(PARAMS)));
    let scaled = run::<Preprocess>(json!({"steps": ["normalize"]}), Some(&first));
    assert_eq!(holdout(&scaled), [0.5, 1.0, 0.0]);
    let more = run::<Preprocess>(json!({"holdout": 1}), Some(&scaled));
    assert_eq!(holdout(&more), [0.0, 0.0, -1.0, 0.5, 1.0, 0.0]);
    assert_eq!(text(&more, "holdout_params.csv"), "snr,class\n3.50,Blip\n,Tomte\n");

    fs::remove_file(scaled.path().join("holdout_params.csv")).unwrap();
    let unlabelled = run::<Preprocess>(json!({"holdout": 1}), Some(&scaled));
    assert!(!unlabelled.path().join("holdout_params.csv").exists());
}

#[test]
fn the_outline_follows_the_holdout() {
    let input = Outline { shape: Some(vec![64]), count: Some(10), holdout: Some(2) };
    let outlines = Outlines { root: Path::new("."), inputs: [("signals", &input)].into() };
    let check = |with| (Builtin::of::<Preprocess>().check)(&with, &outlines);
    let outline = check(json!({"holdout": 3})).unwrap().outline;
    assert_eq!((outline.count, outline.holdout), (Some(7), Some(5)));
    assert_eq!(check(json!({"holdout": 10})).unwrap_err().path, ["holdout"]);
}

#[test]
fn bad_input_is_named() {
    let input = four(PARAMS);
    let savgol = |window, order| json!({"steps": [{"savgol": {"window": window, "order": order}}]});
    let cases = [
        (savgol(2, 1), "steps.0.savgol.window: a window of 2 has no middle sample"),
        (savgol(3, 3), "steps.0.savgol.order: the order must be below the window of 3"),
        (savgol(5, 3), "steps.0.savgol.window: 5 is more than a signal's 3 samples"),
        (json!({"steps": ["normalise"]}), "steps.0: unknown name `normalise`; did you mean"),
        (json!({"holdout": 4}), "holdout: holding out 4 of 4 signals leaves none to train on"),
    ];
    for (with, expected) in cases {
        let message = error::<Preprocess>(with, Some(&input));
        assert!(message.starts_with(expected), "{message}");
    }

    let message = error::<Preprocess>(json!({}), Some(&four("snr\n1\n2\n")));
    assert!(message.starts_with("params.csv has 2 rows under its header, for 4 signals"));
    let silent = Signals { shape: vec![3], values: vec![1.0, 1.0, 1.0, 0.0, 0.0, 0.0] };
    npy::write(&input.path().join("holdout.npy"), &silent).unwrap();
    let message = error::<Preprocess>(json!({"steps": ["normalize"]}), Some(&input));
    assert!(message.starts_with("row 1 of holdout.npy: it is zero throughout"), "{message}");
}
