use crate::{column, run, signals};
use pipe_signals::Simulate;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A class's waveform and label; then, of the published fits, the mean and standard deviation of
/// ln f0 and of ln g, their correlation, the phases' centre, and the resultant length of 2φ.
const PUBLISHED: [(&str, &str, [f64; 7]); 3] = [
    ("low-frequency-blip", "Blip_Low_Frequency", [3.064, 0.466, 0.782, 0.722, 0.34, 0.31, 0.54]),
    ("tomte", "Tomte", [2.790, 0.247, 0.948, 0.480, 0.72, 0.32, 0.66]),
    ("koi-fish", "Koi_Fish", [3.589, 0.965, 0.394, 0.925, 0.24, 0.05, 0.59]),
];

fn labels(out: &TempDir) -> Vec<String> {
    let mut table = csv::Reader::from_path(out.path().join("params.csv")).unwrap();
    assert_eq!(&table.headers().unwrap()[4], "label");
    table.records().map(|row| row.unwrap()[4].into()).collect()
}

#[test]
fn classes_have_the_published_moments() {
    for (waveform, _, published) in PUBLISHED {
        let with = json!({"waveform": waveform, "count": 10_000, "sample_rate": 64, "length": 8});
        let out = run::<Simulate>(with, None);
        let (f0, g, phase) = (column(&out, "f0"), column(&out, "g"), column(&out, "phase"));
        let mean = |of: &dyn Fn(usize) -> f64| (0..f0.len()).map(of).sum::<f64>() / f0.len() as f64;
        let (f0_mean, g_mean) = (mean(&|at| f0[at].ln()), mean(&|at| g[at].ln()));
        let f0_sd = mean(&|at| (f0[at].ln() - f0_mean).powi(2)).sqrt();
        let g_sd = mean(&|at| (g[at].ln() - g_mean).powi(2)).sqrt();
        let covariance = mean(&|at| (f0[at].ln() - f0_mean) * (g[at].ln() - g_mean));
        let (cos, sin) = (mean(&|at| (2.0 * phase[at]).cos()), mean(&|at| (2.0 * phase[at]).sin()));
        let correlation = covariance / (f0_sd * g_sd);
        let ours =
            [f0_mean, f0_sd, g_mean, g_sd, correlation, sin.atan2(cos) / 2.0, sin.hypot(cos)];
        // No standard error is above 0.01.
        assert!(ours.iter().zip(published).all(|(a, b)| (a - b).abs() < 0.03), "{ours:?}");
    }
}

#[test]
fn a_mixed_set_has_the_signals_of_each_class() {
    let draw = |waveform: &str| run::<Simulate>(json!({"waveform": waveform, "count": 8}), None);
    let mixed = draw("glitch");
    let classes = [("blip", "Blip")].into_iter().chain(PUBLISHED.map(|it| (it.0, it.1)));
    for (place, (waveform, label)) in classes.enumerate() {
        let single = signals(&draw(waveform));
        for row in [place, place + 4] {
            assert_eq!(labels(&mixed)[row], label);
            assert_eq!(signals(&mixed).row(row), single.row(row));
        }
    }
}

#[test]
fn every_run_of_rows_has_the_shares() {
    let check = |classes: Value, tomtes: f64| {
        let with = json!({"waveform": "glitch", "classes": classes, "count": 200,
                          "sample_rate": 64, "length": 8});
        for rows in labels(&run::<Simulate>(with, None)).windows(37) {
            let found = rows.iter().filter(|label| *label == "Tomte").count();
            assert!((found as f64 - 37.0 * tomtes).abs() < 1.5, "{found}");
        }
    };
    check(json!(["Tomte", "Koi_Fish"]), 0.5);
    check(json!({"Blip": 0.7, "Tomte": 0.3}), 0.3);
    check(json!({"Blip": 6, "Tomte": 1, "Koi_Fish": 3}), 0.1);
}

#[test]
fn the_default_length_holds_the_slow_classes() {
    let with = json!({"waveform": "glitch", "count": 200, "length": 4096});
    let energy = |samples: &[f32]| samples.iter().map(|it| it * it).sum::<f32>();
    let is_cut = |row: &&[f32]| energy(&row[2048 - 469..2048 + 469]) < 0.99 * energy(row);
    let cut = signals(&run::<Simulate>(with, None)).rows().filter(is_cut).count();
    assert!(cut <= 4, "{cut} of 200 lose over 1% of their energy");
}
