use crate::{assert_close, column, error, fixture, notes, overlap, real, run, signals};
use pipe_api::{Builtin, Outline, Outlines};
use pipe_format_signals::{Signals, npy};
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
    let input =
        Outline { shape: Some(vec![64]), count: Some(10), holdout: Some(2), sample_rate: None };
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
        (json!({"steps": ["crop"]}), "steps.0: it needs settings"),
        (json!({"steps": [{"crop": {"length": 4}}]}), "steps.0.crop.length: 4 is more than"),
        (
            json!({"steps": [{"denoise": {"treshold": 4}}]}),
            "steps.0.denoise.treshold: unknown setting",
        ),
        (json!({"steps": ["denoise"]}), "steps.0.denoise: it needs signals of at least 16"),
        (json!({"steps": [{"resample": {"rate": 9}}]}), "steps.0: the signals have no sample rate"),
        (
            json!({"steps": [{"bandpass": {"low": 9, "high": 8}}]}),
            "steps.0.bandpass.high: must be above",
        ),
        (json!({"holdout": 1.5}), "holdout: expected a whole number, 0 or more, or a share"),
        (json!({"holdout": 1, "seed": 1}), "seed: without `shuffle: true` every seed holds out"),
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

#[test]
fn the_other_steps_agree_with_scipy_and_pywavelets() {
    let noise = run::<Load>(json!({"path": fixture("noise.npy"), "sample_rate": 128}), None);
    let cases = [
        ("band-4", json!({"bandpass": {"low": 10, "high": 30}})),
        ("band-3", json!({"bandpass": {"low": 2, "high": 60, "order": 3}})),
        ("low-5", json!({"bandpass": {"high": 20, "order": 5}})),
        ("high-3", json!({"bandpass": {"low": 20, "order": 3}})),
        ("down", json!({"resample": {"rate": 48}})),
        ("up", json!({"resample": {"rate": 300}})),
        ("denoised", json!({"denoise": {"threshold": 1, "levels": 3}})),
    ];
    for (name, step) in cases {
        let out = run::<Preprocess>(json!({"steps": [step]}), Some(&noise));
        let expected = npy::read(&fixture(&format!("steps/{name}.npy"))).unwrap();
        println!("{name}");
        assert_close(&signals(&out).values, &expected.values, 1e-6);
    }
}

#[test]
fn a_step_sees_the_rate_and_length_that_the_one_before_left() {
    let input =
        Outline { shape: Some(vec![938]), sample_rate: Some(4096.0.into()), ..Outline::default() };
    let outlines = Outlines { root: Path::new("."), inputs: [("signals", &input)].into() };
    let check = |last| {
        let with = json!({"steps": [{"resample": {"rate": 1024}}, last]});
        (Builtin::of::<Preprocess>().check)(&with, &outlines)
    };
    let outline = check(json!("normalize")).unwrap().outline;
    assert_eq!((outline.shape, outline.sample_rate), (Some(vec![235]), Some(1024.0.into())));
    assert!(check(json!({"bandpass": {"high": 600}})).unwrap_err().message.contains("512 Hz"));
    assert!(check(json!({"crop": {"length": 300}})).unwrap_err().message.contains("235 samples"));
}

#[test]
fn noise_alone_is_dropped_and_shuffled_signals_keep_their_parameters() {
    let folder = TempDir::new().unwrap();
    let mut rng = <rand_chacha::ChaCha8Rng as rand::SeedableRng>::seed_from_u64(0);
    let height = |row: usize| if row % 4 == 3 { 0.0 } else { 100.0 * (row + 1) as f32 };
    let value = |at: usize| {
        let bump = (-((at % 512) as f32 / 4.0 - 64.0).powi(2)).exp();
        height(at / 512) * bump + rand::RngExt::random_range(&mut rng, -1.0..1.0)
    };
    Signals { shape: vec![512], values: (0..16 * 512).map(value).collect() }
        .write(folder.path())
        .unwrap();
    let heights: Vec<String> = (0..16).map(|row| height(row).to_string()).collect();
    fs::write(folder.path().join("params.csv"), format!("height\n{}\n", heights.join("\n")))
        .unwrap();

    let steps = json!([{"denoise": {"threshold": 6}}, {"crop": {"length": 9}}]);
    let out =
        run::<Preprocess>(json!({"steps": steps, "holdout": 0.25, "shuffle": true}), Some(&folder));
    assert_eq!(notes(&out), "dropped 4 of 16 signals that were only noise");
    let heights: Vec<f32> = column(&out, "height").into_iter().map(|it| it as f32).collect();
    assert!(heights.len() == 9 && !heights.is_sorted() && holdout(&out).len() == 3 * 9);
    assert_close(&Vec::from_iter(signals(&out).rows().map(|row| row[4])), &heights, 5.0);
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_denoised_blips_agree_with_their_published_reconstructions() {
    let load = |name: &str, length: usize| {
        let labels = real("glitches/index.csv");
        run::<Load>(
            json!({"path": real(name), "labels": labels, "label": "blip", "length": length}),
            None,
        )
    };
    let (noisy, clean) =
        (load("glitches/whitened.npy", 8192), load("glitches/reconstructed.npy", 938));
    assert_eq!(signals(&clean), npy::read(&real("glitches/blips.npy")).unwrap());
    let median = |steps| {
        let ours = signals(&run::<Preprocess>(json!({"steps": steps}), Some(&noisy)));
        let mut all: Vec<f64> =
            ours.rows().zip(signals(&clean).rows()).map(|(a, b)| overlap(a, b)).collect();
        all.sort_by(f64::total_cmp);
        println!("overlaps from {:.3}, median {:.3}", all[0], all[5].midpoint(all[6]));
        assert_eq!(all.len(), 12);
        all[5].midpoint(all[6])
    };
    assert!(median(json!([{"crop": {"length": 938}}])) < 0.6);
    assert!(median(json!(["denoise", {"crop": {"length": 938}}])) >= 0.95);
}
