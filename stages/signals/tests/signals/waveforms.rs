use crate::{assert_close, column, fixture, run, signals};
use pipe_api::{Interrupted, testing::Bench};
use pipe_fft::num_complex::Complex64;
use pipe_format_signals::{Meta, npy};
use pipe_signals::Simulate;
use serde_json::json;
use std::{fs, process::Command};
use tempfile::TempDir;

const WAVEFORMS: [&str; 6] = ["pulse", "ringdown", "bbh", "blip", "sine-gaussian", "noise-burst"];

/// With no shift in time or phase.
fn mismatch(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| -> f64 {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
    };
    1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    values.sum::<f64>() / count as f64
}

#[test]
fn mergers_agree_with_lal() {
    let lal = npy::read(&fixture("bbh.npy")).unwrap();
    for (row, (m1, m2)) in [(20, 20), (20, 80), (80, 80), (36, 29), (63, 41)].iter().enumerate() {
        let out = run::<Simulate>(json!({"waveform": "bbh", "count": 1, "m1": m1, "m2": m2}), None);
        assert_close(&signals(&out).values, lal.row(row), 1e-4);
    }
}

#[test]
#[ignore = "needs python3 with numpy, scipy and lalsuite"]
fn mergers_agree_with_lal_over_the_bank() {
    let with =
        json!({"waveform": "bbh", "count": 300, "m1": [20, 80], "m2": [20, 80], "mass_index": 0});
    let out = run::<Simulate>(with, None);
    let [params, lal] = ["params.csv", "lal.npy"].map(|name| out.path().join(name));
    let python = Command::new("python3").args([&fixture("oracle.py"), &params, &lal]).status();
    assert!(python.unwrap().success());
    let (ours, lal) = (signals(&out), npy::read(&lal).unwrap());
    let worst = ours.rows().zip(lal.rows()).map(|(a, b)| mismatch(a, b)).fold(0.0, f64::max);
    println!("largest mismatch {worst:e}");
    assert!(worst < 1e-8);
    assert_close(&ours.values, &lal.values, 1e-4);
}

#[test]
fn a_light_binary_does_not_wrap_round() {
    // Its inspiral lasts 19 s, so on a segment of 8 s it would be heard after the merger.
    let with = json!({"waveform": "bbh", "count": 1, "m1": 5, "m2": 5, "sample_rate": 8192,
                      "length": 8192, "t0": 0.5});
    assert_close(&signals(&run::<Simulate>(with, None)).values[5000..], &[0.0; 3192], 1e-3);
}

#[test]
fn blips_agree_with_a_sum_of_cosines() {
    let expected = npy::read(&fixture("blip.npy")).unwrap();
    for (row, (f0, g, phase)) in [(73.0, 0.77, 0.1), (300.0, 4.0, 3.5)].iter().enumerate() {
        let with =
            json!({"waveform": "blip", "count": 1, "f0": f0, "g": g, "phase": phase, "flip": 0});
        assert_close(&signals(&run::<Simulate>(with, None)).values, expected.row(row), 1e-6);
    }
}

#[test]
fn pulses_and_ringdowns_follow_their_formulas() {
    let with = json!({"waveform": "pulse", "count": 1, "t0": 0.5, "tau": 1.0 / 64.0});
    let pulse = signals(&run::<Simulate>(with, None)).values;
    assert_close(&[pulse[512], pulse[496], pulse[544]], &[1.0, 0.367_879_45, 0.018_315_64], 1e-7);

    // A cosine with a period of 8 samples, which falls by e in two periods.
    let q = 2.0 * 2f64.sqrt() * std::f64::consts::PI;
    for (name, value) in [("q", q), ("tau", 1.0 / 64.0)] {
        let with = json!({"waveform": "ringdown", "count": 1, "t0": 0.5, "f0": 128, name: value,
                          "phase": std::f64::consts::FRAC_PI_2});
        let ringdown = signals(&run::<Simulate>(with, None)).values;
        let samples = [511, 512, 514, 516, 528].map(|at| ringdown[at]);
        assert_close(&samples, &[0.0, 1.0, 0.0, -0.778_800_8, 0.367_879_45], 1e-7);
    }
}

#[test]
fn a_sine_gaussian_follows_its_formula() {
    // A cosine with a period of 8 samples, which falls by e two periods to either side.
    let with = json!({"waveform": "sine-gaussian", "count": 1, "t0": 0.5, "f0": 128,
                      "q": 8f64.sqrt() * std::f64::consts::PI, "phase": std::f64::consts::FRAC_PI_2});
    let signal = signals(&run::<Simulate>(with, None)).values;
    let samples = [496, 508, 512, 514, 528, 544].map(|at| signal[at]);
    assert_close(
        &samples,
        &[0.367_879_45, -0.939_413_1, 1.0, 0.0, 0.367_879_45, 0.018_315_64],
        1e-7,
    );
}

#[test]
fn a_noise_burst_is_white_within_its_band_and_lies_under_its_envelope() {
    let draw = |tau: f64| {
        let with = json!({"waveform": "noise-burst", "count": 100, "t0": 0.5, "tau": tau});
        signals(&run::<Simulate>(with, None))
    };
    let (noise, bursts) = (draw(1e9), draw(0.0625));
    let power = |hertz: f64| {
        mean(noise.rows().map(|row| {
            let turn = |at: usize| std::f64::consts::TAU * hertz * at as f64 / 1024.0;
            let terms =
                row.iter().enumerate().map(|(at, &it)| Complex64::from_polar(it.into(), turn(at)));
            terms.sum::<Complex64>().norm_sqr()
        }))
    };
    let level = power(160.0);
    assert!([70.0, 110.0, 249.0].iter().all(|&it| (power(it) / level - 1.0).abs() < 0.5));
    assert!([10.0, 69.0, 250.0, 400.0].iter().all(|&it| power(it) < 1e-9 * level));
    let gain = |at: usize| bursts.values[at] / noise.values[at];
    let gains = [448, 576, 640].map(|at| gain(at) / gain(512));
    assert_close(&gains, &[0.367_879_45, 0.367_879_45, 0.018_315_64], 1e-6);
}

#[test]
fn masses_follow_the_power_law() {
    for (index, expected) in [(1.6, 45.553), (1.0, 47.209), (0.0, 50.0)] {
        let with = json!({"waveform": "bbh", "count": 3000, "mass_index": index,
                          "sample_rate": 80, "length": 8});
        let out = run::<Simulate>(with, None);
        let pairs: Vec<_> = column(&out, "m1").into_iter().zip(column(&out, "m2")).collect();
        assert!(pairs.iter().all(|&(m1, m2)| 30.0 <= m2 && m2 <= m1 && m1 <= 70.0));
        // The standard error is 0.15.
        let mean = mean(pairs.iter().map(|(m1, m2)| (m1 + m2) / 2.0));
        assert!((mean - expected).abs() < 0.5, "index {index}: {mean}");
    }
}

#[test]
fn blips_have_the_published_spread() {
    let with = json!({"waveform": "blip", "count": 5000, "sample_rate": 64, "length": 8});
    let out = run::<Simulate>(with, None);
    for (name, centre, spread) in [("f0", 4.294, 0.816), ("g", -0.259, 0.779)] {
        let offsets = || column(&out, name).into_iter().map(|value| value.ln() - centre);
        assert!(mean(offsets()).abs() < 0.04, "{name}");
        assert!((mean(offsets().map(|offset| offset * offset)).sqrt() - spread).abs() < 0.03);
    }
    let phases = column(&out, "phase");
    let resultant = |times: f64| mean(phases.iter().map(|phase| (times * (phase - 0.1)).cos()));
    assert!(resultant(1.0).abs() < 0.05 && (resultant(2.0) - 0.71).abs() < 0.02);
}

#[test]
fn a_row_depends_only_on_the_seed_and_its_number() {
    for waveform in WAVEFORMS {
        let draw = |count: usize, seed: u64, cores| {
            let out = TempDir::new().unwrap();
            let with = json!({"waveform": waveform, "count": count, "seed": seed});
            Bench { cores, ..Bench::default() }.run::<Simulate>(with, &[], out.path()).unwrap();
            (signals(&out), fs::read_to_string(out.path().join("params.csv")).unwrap())
        };
        let (few, many) = (draw(3, 7, 1), draw(20, 7, 3));
        assert!(many.0.values.starts_with(&few.0.values) && many.1.starts_with(&few.1));
        assert_ne!(few.0.row(0), few.0.row(1));
        assert!(draw(3, 8, 1).0.rows().all(|row| many.0.rows().all(|other| row != other)));
    }
}

#[test]
fn signals_peak_at_one_and_hold_no_denormal() {
    for waveform in WAVEFORMS {
        let out = run::<Simulate>(json!({"waveform": waveform, "count": 20}), None);
        let (signals, meta) = (signals(&out), Meta::read(out.path()).unwrap());
        assert!(signals.rows().all(|row| row.iter().map(|x| x.abs()).fold(0.0, f32::max) == 1.0));
        assert!(!signals.values.iter().any(|sample| sample.is_subnormal()));
        let grid = if waveform == "blip" { (938, 4096.0) } else { (1024, 1024.0) };
        assert_eq!((signals.size(), meta.sample_rate.unwrap()), grid);
        assert_eq!(meta.waveform.as_deref(), Some(waveform));
    }
}

#[test]
fn an_interruption_stops_it_early() {
    let (bench, out) =
        (Bench { interrupt_at: Some(1), ..Bench::default() }, TempDir::new().unwrap());
    let stopped = bench.run::<Simulate>(json!({"waveform": "blip"}), &[], out.path());
    assert!(stopped.unwrap_err().is::<Interrupted>());
    assert!(bench.done.into_inner() < 1000);
}
