use crate::{assert_close, column, error, fixture, notes, overlap, real, run, signals};
use pipe_api::{Builtin, Outline, Outlines};
use pipe_format_signals::{Meta, Signals, npy};
use pipe_format_table::Table;
use pipe_signals::{Load, Preprocess, Simulate};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::{f64::consts::TAU, fs, path::Path};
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
fn without_a_shuffle_the_last_rows_are_held_out_with_their_parameters() {
    let windows = format!("\u{feff}{}\r\n", PARAMS.replace('\n', "\r\n"));
    for params in [PARAMS, &windows] {
        let out = run::<Preprocess>(json!({"holdout": 2, "shuffle": false}), Some(&four(params)));
        assert_eq!(signals(&out).values, [1.0, 0.0, 0.0, 0.0, 2.0, 0.0]);
        assert_eq!(holdout(&out), [0.0, 0.0, -3.0, 2.0, 4.0, 0.0]);
        assert_eq!(text(&out, "params.csv"), "snr,class\n1,Blip\n2,\"Koi, Fish\"\n");
        assert_eq!(text(&out, "holdout_params.csv"), "snr,class\n3.50,Blip\n,Tomte\n");
    }
}

#[test]
fn what_was_held_out_stays_so_and_is_processed_alike() {
    let first = run::<Preprocess>(json!({"holdout": 1, "shuffle": false}), Some(&four(PARAMS)));
    let scaled = run::<Preprocess>(json!({"steps": ["normalize"]}), Some(&first));
    assert_eq!(holdout(&scaled), [0.5, 1.0, 0.0]);
    let more = run::<Preprocess>(json!({"holdout": 1, "shuffle": false}), Some(&scaled));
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
        (json!({"shuffle": false, "seed": 1}), "seed: with `shuffle: false` every seed holds out"),
        (json!({"steps": [{"denoise": {"min_snr": -1}}]}), "steps.0.denoise.min_snr: must be 0"),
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
        ("denoised", json!({"denoise": {"threshold": 1, "levels": 3, "min_snr": 0}})),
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
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let height = |row: usize| if row % 4 == 3 { 0.0 } else { 100.0 * (row + 1) as f32 };
    let value = |at: usize| {
        let bump = (-((at % 512) as f32 / 4.0 - 64.0).powi(2)).exp();
        height(at / 512) * bump + rng.random_range(-1.0..1.0)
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
    assert!(
        notes(&out).starts_with("dropped 4 of 16 signals as noise, with a recovered SNR below 4;")
    );
    let heights: Vec<f32> = column(&out, "height").into_iter().map(|it| it as f32).collect();
    assert!(heights.len() == 9 && !heights.is_sorted() && holdout(&out).len() == 3 * 9);
    assert_close(&Vec::from_iter(signals(&out).rows().map(|row| row[4])), &heights, 5.0);
}

/// Series at 1,024 Hz, with `sample(row, at)` at each place.
fn series(count: usize, length: usize, mut sample: impl FnMut(usize, usize) -> f64) -> TempDir {
    let folder = TempDir::new().unwrap();
    let values = (0..count * length).map(|at| sample(at / length, at % length) as f32).collect();
    Signals { shape: vec![length], values }.write(folder.path()).unwrap();
    Meta { sample_rate: Some(1024.0), ..Meta::default() }.write(folder.path()).unwrap();
    folder
}

/// Series of 8,192 samples of Gaussian noise, each with a pulse of this `snr` at sample `centre`.
fn in_noise(count: usize, snr: f64, centre: f64, unit: f64) -> TempDir {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let pulse = |at: usize| (-((at as f64 - centre) / 8.0).powi(2)).exp();
    let norm = (0..8192).map(|at| pulse(at).powi(2)).sum::<f64>().sqrt();
    series(count, 8192, |_, at| {
        let radius = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt();
        unit * (radius * (TAU * rng.random::<f64>()).cos() + snr * pulse(at) / norm)
    })
}

#[test]
fn gaussian_noise_is_no_signal_in_any_unit_and_a_weak_pulse_is() {
    let with = json!({"steps": ["denoise", "normalize"]});
    for unit in [1e-21, 50.0] {
        let message = error::<Preprocess>(with.clone(), Some(&in_noise(100, 0.0, 4096.0, unit)));
        assert!(message.contains("dropped 100 of 100 signals as noise"), "{message}");
        let pulses = run::<Preprocess>(with.clone(), Some(&in_noise(20, 12.0, 4096.0, unit)));
        assert_eq!(signals(&pulses).count(), 20);
    }
    let with = json!({"steps": [{"denoise": {"min_snr": 0}}, "normalize"]});
    let noise = run::<Preprocess>(with, Some(&in_noise(20, 0.0, 4096.0, 1.0)));
    assert_eq!(signals(&noise).count(), 20);
}

#[test]
fn filtered_noise_is_no_signal() {
    let denoise = json!({"steps": ["denoise"]});
    for filter in [
        json!({"bandpass": {"low": 9, "high": 90}}),
        json!({"savgol": {"window": 21, "order": 3}}),
        json!({"resample": {"rate": 2048}}),
    ] {
        let filtered = |snr| {
            run::<Preprocess>(json!({"steps": [filter]}), Some(&in_noise(20, snr, 4096.0, 1.0)))
        };
        let noise = filtered(0.0);
        let message = error::<Preprocess>(denoise.clone(), Some(&noise));
        assert!(message.contains("dropped 20 of 20"), "{message}");
        assert_eq!(signals(&run::<Preprocess>(denoise.clone(), Some(&filtered(20.0)))).count(), 20);
        let message = error::<Preprocess>(json!({"steps": [filter, "denoise"]}), Some(&noise));
        assert!(message.contains("put `denoise` first"), "{message}");
    }
}

#[test]
fn denoise_keeps_signals_without_noise() {
    for waveform in ["pulse", "ringdown", "bbh", "blip"] {
        let clean = run::<Simulate>(json!({"waveform": waveform, "count": 10}), None);
        let out = run::<Preprocess>(json!({"steps": ["denoise"]}), Some(&clean));
        assert_eq!(signals(&out).count(), 10, "{waveform}");
    }
}

#[test]
fn no_held_out_signal_equals_a_training_signal_after_the_steps() {
    let rows = [[1.0, 2.0], [2.0, 1.0], [2.0, 4.0], [1.0, 4.0]];
    let with = json!({"steps": ["normalize"], "holdout": 2, "shuffle": false});
    let out = run::<Preprocess>(with, Some(&series(4, 2, |row, at| rows[row][at])));
    assert_eq!(holdout(&out), [0.25, 1.0]);
    assert_eq!(notes(&out), "dropped 1 of 2 held-out signals that equal a training signal");
}

#[test]
fn a_class_that_is_all_held_out_warns() {
    let out = run::<Preprocess>(json!({"holdout": 2, "shuffle": false}), Some(&four(PARAMS)));
    assert!(text(&out, "warnings.txt").starts_with("holdout: no signal of class `Tomte` is left"));
}

#[test]
fn the_recovered_snr_of_a_loud_pulse_is_its_true_one() {
    let pulses = in_noise(10, 100.0, 4096.0, 3.0);
    let with = |min_snr: f64| json!({"steps": [{"denoise": {"min_snr": min_snr}}]});
    assert_eq!(signals(&run::<Preprocess>(with(80.0), Some(&pulses))).count(), 10);
    assert!(error::<Preprocess>(with(120.0), Some(&pulses)).contains("dropped 10 of 10"));
}

#[test]
fn a_glitch_that_the_crop_cuts_away_leaves_no_signal() {
    let with = json!({"steps": ["denoise", {"crop": {"length": 938}}, "normalize"]});
    let message = error::<Preprocess>(with, Some(&in_noise(20, 50.0, 1000.0, 1.0)));
    assert!(message.contains("dropped 20 of 20"), "{message}");
}

#[test]
fn each_step_reports_the_energy_that_it_kept_and_a_harmful_one_warns() {
    // Tones of 32 and 400 Hz. The higher has 9 tenths of the energy in row 0, and a fifth in the rest.
    let tones = series(3, 4096, |row, at| {
        let tone = |hertz: f64| (TAU * hertz * at as f64 / 1024.0).sin();
        tone(32.0) + tone(400.0) * if row == 0 { 3.0 } else { 0.5 }
    });
    let steps = json!([{"crop": {"length": 3072}}, "normalize", {"resample": {"rate": 256}}]);
    let out = run::<Preprocess>(json!({"steps": steps}), Some(&tones));
    let table = Table::read(&out.path().join("energy.csv")).unwrap();
    let shares = |name| Vec::from_iter(table.column(name).unwrap().iter().map(|&it| it as f32));
    assert_close(&shares("median"), &[0.75, 1.0, 0.8], 0.005);
    assert_close(&shares("least"), &[0.75, 1.0, 0.1], 0.005);
    let note =
        "median energy kept by each step: crop 75.0% (least 75.0%), normalize 100%, resample 80.";
    assert!(notes(&out).starts_with(note), "{}", notes(&out));
    assert_eq!(
        text(&out, "warnings.txt"),
        "steps.2: `resample` removed over half of the energy of 1 of 3 signals\n"
    );

    let mild = run::<Preprocess>(json!({"steps": [steps[0]]}), Some(&tones));
    assert!(!mild.path().join("warnings.txt").exists());
}

/// Signals whose samples are their `numbers`. If `column` is given, it has their classes: 0 to 59
/// are blips, 60 to 79 tomtes, and 80 to 99 whistles.
fn numbered(numbers: &[usize], column: Option<&str>) -> TempDir {
    let folder = series(numbers.len(), 2, |row, _| numbers[row] as f64);
    if let Some(column) = column {
        let class = |number: &usize| ["Blip", "Blip", "Blip", "Tomte", "Whistle"][number / 20];
        let table = format!("{column}\n{}\n", Vec::from_iter(numbers.iter().map(class)).join("\n"));
        fs::write(folder.path().join("params.csv"), table).unwrap();
    }
    folder
}

fn held_numbers(with: serde_json::Value, input: &TempDir) -> Vec<usize> {
    let held = holdout(&run::<Preprocess>(with, Some(input)));
    let mut numbers = Vec::from_iter(held.iter().step_by(2).map(|&it| it as usize));
    numbers.sort();
    numbers
}

#[test]
fn a_file_sorted_by_class_gives_each_class_its_share_of_the_holdout() {
    for column in ["label", "Class"] {
        let input = numbered(&Vec::from_iter(0..100), Some(column));
        for seed in 0..5 {
            let held = held_numbers(json!({"holdout": 0.2, "seed": seed}), &input);
            let of_class = |numbers: std::ops::Range<usize>| {
                held.iter().filter(|it| numbers.contains(it)).count()
            };
            assert_eq!([0..60, 60..80, 80..100].map(of_class), [12, 4, 4]);
        }
    }
}

#[test]
fn classes_in_a_column_of_any_name_reach_the_holdout_through_load() {
    let files = numbered(&Vec::from_iter(1..100), Some("kind"));
    let [path, labels] = ["signals.npy", "params.csv"].map(|name| files.path().join(name));
    let with =
        json!({"path": path, "signals_in": "rows", "labels": labels, "label_column": "kind"});
    let loaded = run::<Load>(with, None);
    for seed in 0..5 {
        let held = held_numbers(json!({"holdout": 20, "seed": seed}), &loaded);
        assert_eq!(held.iter().filter(|&&number| number >= 80).count(), 4);
    }
}

#[test]
fn the_holdout_depends_on_the_seed_and_not_on_the_order_of_the_rows() {
    let mixed = Vec::from_iter((0..100).map(|at| at * 37 % 100));
    for column in [None, Some("label")] {
        let (sorted, mixed) = (numbered(&Vec::from_iter(0..100), column), numbered(&mixed, column));
        let held = held_numbers(json!({"holdout": 20}), &sorted);
        assert_eq!(held_numbers(json!({"holdout": 20}), &mixed), held);
        assert_ne!(held_numbers(json!({"holdout": 20, "seed": 1}), &sorted), held);
        let shuffled = |input| {
            signals(&run::<Preprocess>(json!({"holdout": 20, "shuffle": true}), Some(input)))
        };
        assert_eq!(shuffled(&sorted), shuffled(&mixed));
    }
}

/// The published results of the shipped experiments rest on this split.
#[test]
fn the_last_rows_of_simulated_signals_are_held_out() {
    let pulses = run::<Simulate>(json!({"waveform": "pulse", "count": 10}), None);
    let out = run::<Preprocess>(json!({"holdout": 3}), Some(&pulses));
    assert_eq!([signals(&out).values, holdout(&out)].concat(), signals(&pulses).values);
}

#[test]
fn rows_keep_their_places_across_the_chunks_of_a_large_set() {
    let input = series(9, 1 << 20, |row, _| row as f64);
    let with = json!({"steps": [{"crop": {"length": 2}}], "holdout": 2, "shuffle": false});
    let out = run::<Preprocess>(with, Some(&input));
    let values = [signals(&out).values, holdout(&out)].concat();
    assert_eq!(values, Vec::from_iter((0..18).map(|at| (at / 2) as f32)));
    assert!(!out.path().join("signals.npy.scratch").exists());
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
