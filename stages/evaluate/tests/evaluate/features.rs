use crate::{assert_same_table, case, fixture, measure, run, with_holdout};
use pipe_evaluate::{Features, Floor};
use pipe_format_signals::{Meta, Signals};
use pipe_format_table::Table;
use serde_json::json;
use std::f32::consts::TAU;

#[test]
fn every_feature_and_error_agrees_with_numpy_and_scipy() {
    let output = run::<Features>(json!({}), &fixture("distribution"), 3).unwrap();
    let theirs = fixture("features");
    assert_same_table(
        &output.table("features.csv"),
        &Table::read(&theirs.join("features.csv")).unwrap(),
    );
    let [ours, theirs] =
        [output.folder.path(), &theirs].map(|it| pipe_measures::metrics::read(it).unwrap().numbers);
    assert!(ours.keys().eq(theirs.keys()));
    for (name, value) in ours {
        assert!((value - theirs[&name]).abs() < 1e-12, "{name}: {value}, {}", theirs[&name]);
    }
}

#[test]
fn a_steady_tone_has_its_own_frequency_and_amplitude_in_the_units_of_the_sample_rate() {
    let tones = |amplitude: f32, cycles: f32| {
        let sample = |at: u8| amplitude * (TAU * cycles * f32::from(at) / 200.0).cos();
        vec![(0..200).map(sample).collect(); 50]
    };
    let case = with_holdout(&tones(2.0, 20.0), &tones(2.0, 20.0), &tones(3.0, 25.0));
    Meta { sample_rate: Some(400.0), ..Meta::default() }.write(&case.path().join("real")).unwrap();
    let found = measure::<Features>(json!({}), case.path());
    let expected = [
        ("peak_frequency_median", 50.0),
        ("peak_frequency_error", 0.25),
        ("amplitude_median", 3.0),
        ("amplitude_error", 0.5),
        // Four fifths of half a second, and of one bin of 2 Hz.
        ("duration_median", 0.4),
        ("bandwidth_median", 1.6),
    ];
    for (name, value) in expected {
        assert!((found[name] - value).abs() < 1e-4, "{name} of {found:?}");
    }
    let floor = measure::<Floor<Features>>(json!({}), case.path());
    assert_eq!([floor["peak_frequency_median"], floor["peak_frequency_error"]], [40.0, 0.0]);
    let table = run::<Features>(json!({}), case.path(), 1).unwrap().table("features.csv");
    assert_eq!(table.column("peak_frequency_hertz").unwrap()[49..51], [40.0, 50.0]);
}

#[test]
fn images_and_bad_counts_are_refused_and_too_few_signals_are_said_so() {
    let rows = vec![vec![1.0; 4]; 12];
    let case = case(&[("real", &rows), ("fake", &rows)]);
    assert_eq!(
        measure::<Features>(json!({}), case.path()),
        [("too_few_signals".into(), 12.0)].into()
    );
    let error = |with| run::<Features>(with, case.path(), 1).unwrap_err();
    assert_eq!(error(json!({"count": 49})), "count: expected 50 to 50000");
    for input in ["real", "fake"] {
        Signals { shape: vec![2, 2], values: rows.concat() }
            .write(&case.path().join(input))
            .unwrap();
    }
    assert_eq!(error(json!({})), "it measures only series, and these are images of shape [2, 2]");
}
