use crate::{Rows, assert_same_table, case, fixture, run, with_holdout};
use pipe_api::metrics::Metrics;
use pipe_evaluate::{Distribution, Floor, Match, Score};
use pipe_format_signals::Signals;
use pipe_format_table::Table;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::{fs, ops::Range, path::Path};
use tempfile::TempDir;

/// Bumps of any place and width, by turns of each of the `signs`.
fn bumps(seed: u64, count: usize, signs: &[f32], noise: f32) -> Rows {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let bump = |sign: &f32| {
        let (at, width) = (rng.random_range(9.0..15.0), rng.random_range(2.0..4.0));
        let clean = |t: u8| sign * (-((f32::from(t) - at) / width).powi(2)).exp();
        (0..24).map(|t| clean(t) + noise * rng.random_range(-1.0..1.0)).collect()
    };
    signs.iter().cycle().take(count).map(bump).collect()
}

fn both(seed: u64, count: usize) -> Rows {
    bumps(seed, count, &[1.0, -1.0], 0.0)
}

/// Against a training set of seed 0 and a holdout of seed 1.
fn against_bumps(fake: &Rows) -> TempDir {
    with_holdout(&both(0, 400), &both(1, 300), fake)
}

fn measure<S: pipe_api::Stage>(case: &Path, cores: usize) -> Metrics {
    pipe_measures::metrics::read(run::<S>(json!({}), case, cores).unwrap().folder.path())
        .unwrap()
        .numbers
}

#[track_caller]
fn expect(found: &Metrics, ranges: &[(&str, Range<f64>)]) {
    for (name, range) in ranges {
        assert!((range.start..=range.end).contains(&found[*name]), "{name} of {found:?}");
    }
}

#[test]
fn fresh_signals_and_the_floor_pass_every_test_on_any_number_of_cores() {
    let case = against_bumps(&both(2, 300));
    let fresh = measure::<Distribution>(case.path(), 1);
    assert_eq!(fresh, measure::<Distribution>(case.path(), 3));
    for found in [&fresh, &measure::<Floor<Distribution>>(case.path(), 1)] {
        let ranges = [
            ("nn_accuracy", 0.43..0.57),
            ("nn_accuracy_p", 0.01..1.0),
            ("precision", 0.9..1.0),
            ("recall", 0.9..1.0),
            ("copied", 0.0..0.04),
            ("novelty", 0.8..1.25),
            ("spectral_error", 0.0..1.5),
        ];
        expect(found, &ranges);
        assert!((found["fake_to_real"] / found["real_to_fake"] - 1.0).abs() < 0.2);
    }
}

#[test]
fn equal_sets_coincide() {
    let found = measure::<Distribution>(against_bumps(&both(1, 300)).path(), 1);
    let names = ["fake_to_real", "real_to_fake", "spectral_error"];
    assert_eq!(names.map(|name| found[name]), [0.0; 3]);
    // Every nearest neighbour is of the other side, which tells the sets from independent ones.
    assert!(found["nn_accuracy"] > 0.8);
    assert_eq!(["precision", "recall", "novelty"].map(|name| found[name]), [1.0; 3]);
    assert_eq!(found["copied"], 0.01);
}

#[test]
fn a_dropped_mode_halves_the_recall_and_keeps_the_precision() {
    let found = measure::<Distribution>(against_bumps(&bumps(2, 300, &[1.0], 0.0)).path(), 1);
    // Half the real signals are always told apart, and the others are outnumbered two to one.
    let ranges = [
        ("recall", 0.45..0.5),
        ("precision", 0.9..1.0),
        ("nn_accuracy", 0.61..0.72),
        ("nn_accuracy_p", 0.0..0.001),
    ];
    expect(&found, &ranges);
    assert!(found["real_to_fake"] > 10.0 * found["fake_to_real"]);
}

#[test]
fn copies_of_the_training_set_fail_only_the_memorisation_check() {
    let found = measure::<Distribution>(against_bumps(&both(0, 300)).path(), 1);
    expect(&found, &[("copied", 1.0..1.0), ("novelty", 0.0..0.0), ("nn_accuracy", 0.43..0.57)]);
    let some = [both(0, 90), both(2, 210)].concat();
    expect(&measure::<Distribution>(against_bumps(&some).path(), 1), &[("copied", 0.3..0.33)]);
}

#[test]
fn noise_costs_precision_and_shows_in_the_spectrum() {
    let noisy = bumps(2, 300, &[1.0, -1.0], 0.2);
    // The noise's norm is 0.2 √(24 / 3) = 0.57 and a bump's 1.9, a relative distance of 0.2.
    let ranges = [
        ("precision", 0.0..0.05),
        ("recall", 0.0..0.9),
        ("fake_to_real", 0.18..0.22),
        ("spectral_error", 10.0..60.0),
        ("copied", 0.0..0.0),
    ];
    expect(&measure::<Distribution>(against_bumps(&noisy).path(), 1), &ranges);
}

#[test]
fn one_signal_over_and_over_covers_nothing() {
    let found = measure::<Distribution>(against_bumps(&vec![both(2, 1).remove(0); 300]).path(), 1);
    expect(&found, &[("recall", 0.0..0.0), ("nn_accuracy", 0.99..1.0)]);
}

#[test]
fn every_metric_agrees_with_numpy() {
    let case = fixture("distribution");
    let (mut ours, theirs) =
        (measure::<Distribution>(&case, 1), pipe_measures::metrics::read(&case).unwrap().numbers);
    assert_eq!(
        ours.remove("signals"),
        Some(Signals::read(&case.join("fake")).unwrap().count() as f64)
    );
    assert!(ours.keys().eq(theirs.keys()));
    for (name, value) in ours {
        // Each shuffles the labels in its own way.
        let tolerance = if name == "nn_accuracy_p" { 0.03 } else { 1e-12 };
        assert!((value - theirs[&name]).abs() < tolerance, "{name}: {value}, {}", theirs[&name]);
    }
    let spectra = run::<Distribution>(json!({}), &case, 1).unwrap().table("spectra.csv");
    assert_same_table(&spectra, &Table::read(&case.join("spectra.csv")).unwrap());
}

#[test]
fn too_few_signals_or_no_holdout_are_said_so() {
    let output = run::<Distribution>(json!({}), against_bumps(&both(2, 12)).path(), 1).unwrap();
    assert!(output.log.contains("50 signals a side, and one has 12"));
    let found = pipe_measures::metrics::read(output.folder.path()).unwrap().numbers;
    assert_eq!(found["too_few_signals"], 12.0);
    assert!(found.keys().eq(["copied", "copied_p", "novelty", "too_few_signals"]));

    let case = case(&[("real", &both(0, 60)), ("fake", &both(2, 60))]);
    expect(&measure::<Distribution>(case.path(), 1), &[("copied_p", 0.05..1.0)]);
    assert!(run::<Floor<Score>>(json!({}), case.path(), 1).unwrap().log.contains("no floor"));
    let error = run::<Floor<Distribution>>(json!({"neighbours": 0}), case.path(), 1).unwrap_err();
    assert_eq!(error, "neighbours: expected 1 to 20");
}

#[test]
fn the_floors_of_the_score_and_the_match_take_the_other_part_of_the_real_signals() {
    let case = against_bumps(&both(0, 400));
    let brief = || json!({"epochs": 1});
    assert_eq!(
        crate::measure::<Floor<Score>>(brief(), case.path()),
        crate::measure::<Score>(brief(), case.path())
    );

    let case = against_bumps(&both(1, 300));
    let templates = case.path().join("templates");
    fs::create_dir(&templates).unwrap();
    Signals { shape: vec![24], values: both(0, 20).concat() }.write(&templates).unwrap();
    assert_eq!(measure::<Floor<Match>>(case.path(), 1), measure::<Match>(case.path(), 1));

    fs::copy(case.path().join("real/holdout.npy"), templates.join("signals.npy")).unwrap();
    let error = run::<Floor<Match>>(json!({}), case.path(), 1).err().unwrap();
    assert!(error.contains("templates are held-out signals"), "{error}");
}
