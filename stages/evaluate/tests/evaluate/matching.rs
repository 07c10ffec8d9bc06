use crate::{Output, case, fixture, large_case, run};
use pipe_api::metrics::Metrics;
use pipe_evaluate::Match;
use pipe_format_signals::Meta;
use pipe_format_table::Table;
use serde_json::json;
use std::{fs, path::Path};

fn metrics_of(output: &Output) -> Metrics {
    pipe_measures::metrics::read(output.folder.path()).unwrap().numbers
}

/// A wave packet of 128 samples at a fifth of the sample rate.
fn packet(centre: f32, phase: f32) -> Vec<f32> {
    let times = (0..128u8).map(|at| f32::from(at) - centre);
    times.map(|t| (-t * t / 30.0).exp() * (1.25 * t + phase).cos()).collect()
}

fn assert_agrees(case: &Path) {
    let output = run::<Match>(json!({}), case, 2).unwrap();
    let (ours, theirs) =
        (output.table("matches.csv"), Table::read(&case.join("matches.csv")).unwrap());
    assert!(ours.0.keys().eq(theirs.0.keys()) && ours.rows() == theirs.rows());
    for (name, column) in &theirs.0 {
        let worst = ours.0[name].iter().zip(column).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        println!("{name} differs by at most {worst:e}");
        assert!(worst < 1e-7, "{name}");
    }
    let (ours, theirs) = (metrics_of(&output), pipe_measures::metrics::read(case).unwrap().numbers);
    assert!(ours.keys().eq(theirs.keys()));
    for (name, value) in theirs {
        assert!((ours[&name] / value - 1.0).abs() < 1e-7, "{name}: {} for {value}", ours[&name]);
    }
}

#[test]
fn agrees_with_pycbc_and_scipy() {
    assert_agrees(&fixture("match"));
}

#[test]
#[ignore = "needs python3 with numpy, scipy and pycbc"]
fn agrees_with_pycbc_and_scipy_on_a_large_bank() {
    assert_agrees(large_case("match").path());
}

#[test]
fn waveforms_half_a_sample_apart_match_fully_between_samples() {
    let (fake, bank) = ([packet(60.5, 1.0), packet(57.3, 0.0)], [packet(60.0, 0.0)]);
    let case = case(&[("real", &bank), ("fake", &fake), ("templates", &bank)]);
    let matches = |with| run::<Match>(with, case.path(), 1).unwrap().table("matches.csv").0;
    let whole = matches(json!({}));
    assert!(whole["match"][0] < 0.997 && whole["shift"][1] == -3.0);
    let between = matches(json!({"subsample": true}));
    assert!(between["match"].iter().all(|&height| height > 1.0 - 1e-6));
    assert!((between["shift"][0] - 0.5).abs() < 1e-3 && (between["shift"][1] + 2.7).abs() < 1e-3);
}

#[test]
fn the_plotted_masses_are_drawn_by_the_seed() {
    let case = fixture("match");
    let draw =
        |seed: u64, cores| run::<Match>(json!({"count": 9, "seed": seed}), &case, cores).unwrap();
    let (first, again, other) = (draw(0, 1), draw(0, 3), draw(1, 1));
    for (file, input) in [("bank_masses.csv", "templates"), ("training_masses.csv", "real")] {
        let pairs = |table: Table| -> Vec<(f64, f64)> {
            table.0["m1"].iter().copied().zip(table.0["m2"].iter().copied()).collect()
        };
        let all = pairs(Table::read(&case.join(input).join("params.csv")).unwrap());
        let drawn = pairs(first.table(file));
        assert!(drawn.len() == 9 && drawn.iter().all(|pair| all.contains(pair)));
        assert_eq!(first.table(file), again.table(file));
        assert_ne!(first.table(file), other.table(file));
    }
    assert_eq!(first.table("matches.csv"), again.table("matches.csv"));
    assert_eq!(metrics_of(&first), metrics_of(&other));
}

#[test]
fn without_masses_there_is_no_ks_test() {
    let tiny: Vec<f32> = packet(60.0, 0.0).iter().map(|sample| sample * 1e-21).collect();
    let bank = [packet(60.0, 0.0)];
    let case = case(&[("real", &bank), ("fake", &[tiny, vec![0.3; 128]]), ("templates", &bank)]);
    let output = run::<Match>(json!({}), case.path(), 1).unwrap();
    let metrics = metrics_of(&output);
    assert!(metrics.keys().eq(["match", "rmse", "shift"]));
    assert!((metrics["match"] - 0.5).abs() < 1e-6);
    assert!(output.log.contains("no KS test: `real` has no params.csv"), "{}", output.log);
    assert!(output.log.contains("1 signals are constant"), "{}", output.log);
}

#[test]
fn inputs_that_do_not_fit_are_refused() {
    let good = [packet(60.0, 0.0)];
    let with_bank =
        |bank: &[Vec<f32>]| case(&[("real", &good), ("fake", &good), ("templates", bank)]);
    let error = |case: &Path| run::<Match>(json!({}), case, 1).unwrap_err();
    assert_eq!(
        error(with_bank(&[vec![1.0, 2.0, 3.0]]).path()),
        "the signals of `fake` have shape [128], but those of `templates` [3]"
    );
    let silent = with_bank(&[good[0].clone(), vec![0.0; 128]]);
    assert_eq!(error(silent.path()), "row 1 of `templates` is constant");

    let case = with_bank(&good);
    let params = case.path().join("templates/params.csv");
    fs::write(&params, "m1,m2\n30,20\n40,30\n").unwrap();
    assert_eq!(error(case.path()), "`templates` has 1 signals, but 2 rows in params.csv");
    fs::write(&params, "m1,m2\n30,nan\n").unwrap();
    assert_eq!(error(case.path()), "in the input `templates`: row 0 of params.csv has NaN for m2");
    for (input, rate) in [("fake", 1024.0), ("templates", 4096.0)] {
        Meta { sample_rate: Some(rate), ..Meta::default() }
            .write(&case.path().join(input))
            .unwrap();
    }
    assert_eq!(error(case.path()), "`fake` is sampled at 1024 Hz, but `templates` at 4096 Hz");
}
