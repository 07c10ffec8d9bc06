use crate::{error, run, signals};
use pipe_api::{Stage, testing::Bench};
use pipe_format_signals::{HOLDOUT, Meta, Signals};
use pipe_signals::{Blend, Preprocess, Roll, Simulate};
use serde_json::json;
use std::{collections::BTreeSet, fs};
use tempfile::TempDir;

fn data_set(shape: &[usize], values: Vec<f32>) -> TempDir {
    let folder = TempDir::new().unwrap();
    Signals { shape: shape.into(), values }.write(folder.path()).unwrap();
    folder
}

#[test]
fn a_blend_lies_anywhere_between_a_signal_and_one_of_its_nearest_neighbours() {
    // Three pairs of points, far apart. Within a pair only the second sample differs.
    let points = [[0.0, 0.0], [0.0, 1.0], [50.0, 0.0], [50.0, 1.0], [90.0, 0.0], [90.0, 1.0]];
    let input = data_set(&[2], points.concat());
    let blends = signals(&run::<Blend>(json!({"count": 600, "neighbours": 1}), Some(&input)));
    let pairs: BTreeSet<_> = blends.rows().map(|row| row[0].to_bits()).collect();
    assert_eq!(pairs, [0f32, 50.0, 90.0].map(f32::to_bits).into());
    for quarter in [0.0, 1.0, 2.0, 3.0] {
        let within = blends.rows().filter(|row| (4.0 * row[1]).floor() == quarter).count();
        assert!((110..190).contains(&within), "{within} of 600");
    }
    // With more neighbours than there are other signals, four in five mixes join two pairs.
    let blends = signals(&run::<Blend>(json!({"count": 600, "neighbours": 9}), Some(&input)));
    let joining = blends.rows().filter(|row| !pairs.contains(&row[0].to_bits())).count();
    assert!((440..520).contains(&joining), "{joining} of 600");
}

#[test]
fn every_training_image_is_rolled_by_every_amount_with_its_lines_in_step() {
    let input = data_set(&[2, 3], (0..12u8).map(f32::from).collect());
    let rolled = signals(&run::<Roll>(json!({"count": 100}), Some(&input)));
    let found: BTreeSet<Vec<u8>> =
        rolled.rows().map(|row| row.iter().map(|&value| value as u8).collect()).collect();
    let first = [[0, 1, 2, 3, 4, 5], [2, 0, 1, 5, 3, 4], [1, 2, 0, 4, 5, 3]];
    let second = first.map(|image| image.map(|value| value + 6));
    assert_eq!(found, first.iter().chain(&second).map(Vec::from).collect());
}

#[test]
fn rolling_a_pulsar_moves_its_pulse_to_other_phases() {
    let with = json!({"waveform": "pulsar", "count": 1, "snr": 200, "drift": 0, "dispersion": 0});
    let pulsar = run::<Simulate>(with, None);
    let rolled = signals(&run::<Roll>(json!({"count": 300}), Some(&pulsar)));
    let brightest = |line: &[f32]| (0..48).max_by(|&a, &b| line[a].total_cmp(&line[b])).unwrap();
    let mut phases = BTreeSet::new();
    for image in rolled.rows() {
        let phase = brightest(&image[..48]);
        // The pulse is a vertical stripe, so each line peaks at about the same phase.
        assert!(image.chunks(48).all(|line| (brightest(line) + 50 - phase) % 48 <= 4));
        phases.insert(phase);
    }
    assert!(phases.len() > 44, "{phases:?}");
}

fn depends_only_on_the_training_signals_the_seed_and_the_row<S: Stage>() {
    let ringdowns = run::<Simulate>(json!({"waveform": "ringdown", "count": 400}), None);
    let input = run::<Preprocess>(json!({"holdout": 100}), Some(&ringdowns));
    let output = run::<S>(json!({"count": 500}), Some(&input));
    let meta = Meta::read(input.path()).unwrap();
    assert_eq!(Meta::read(output.path()).unwrap(), Meta { generated: true, ..meta });
    assert_eq!(fs::read_dir(output.path()).unwrap().count(), 2);

    fs::write(input.path().join(HOLDOUT), "not an array").unwrap();
    let (fewer, bench) = (TempDir::new().unwrap(), Bench { cores: 3, ..Bench::default() });
    bench.run::<S>(json!({"count": 70}), &[("signals", input.path())], fewer.path()).unwrap();
    assert!(signals(&fewer).values == signals(&output).values[..70 * 1024]);
    assert!(signals(&fewer) != signals(&run::<S>(json!({"count": 70, "seed": 1}), Some(&input))));
    assert_eq!(error::<S>(json!({"count": 0}), None), "count: must be from 1 to 10000000");
    let too_many = error::<S>(json!({"count": 3_000_000}), Some(&input));
    assert_eq!(too_many, "count: must be from 1 to 2097152");
}

#[test]
fn the_controls_are_repeatable_and_never_read_the_holdout() {
    depends_only_on_the_training_signals_the_seed_and_the_row::<Blend>();
    depends_only_on_the_training_signals_the_seed_and_the_row::<Roll>();
}

#[test]
fn a_blend_needs_a_neighbour() {
    assert_eq!(error::<Blend>(json!({"neighbours": 0}), None), "neighbours: expected 1 to 100");
    let alone = error::<Blend>(json!({}), Some(&data_set(&[2], vec![1.0, 2.0])));
    assert_eq!(alone, "a blend needs 2 training signals or more, and `signals` has 1");
}
