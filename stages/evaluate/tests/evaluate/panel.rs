//! A panel of bad generators. Each must be caught at small and large sizes: on the metrics that are
//! meant to catch it, it does clearly worse than the floor and than a flawed but honest model.

use crate::{Rows, measure, with_holdout};
use pipe_api::{Stage, metrics::Metrics};
use pipe_evaluate::{Distribution, Features, Floor, Score};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::{collections::BTreeMap, f32::consts::TAU};

const LENGTH: u8 = 192;

type Family = fn(&mut ChaCha8Rng) -> Vec<f32>;

/// Short and at any time, so that most are farther from each other than from silence.
fn ringdown(rng: &mut ChaCha8Rng) -> Vec<f32> {
    let [start, pitch, quality, phase] =
        [60.0..130.0, 0.07..0.24, 2.0..4.5, 0.0..TAU].map(|range| rng.random_range(range));
    let wave = |t: f32| (-t * pitch / quality).exp() * (TAU * pitch * t + phase).sin();
    normalized(|t| if t < start { 0.0 } else { wave(t - start) })
}

/// Smooth, aligned and of two parameters, so that neighbours are close.
fn chirp(rng: &mut ChaCha8Rng) -> Vec<f32> {
    let [pitch, sweep] = [0.03..0.045, 0.002..0.003].map(|range| rng.random_range(range));
    let envelope = |t: f32| (-(t / if t < 0.0 { 40.0 } else { 10.0 }).powi(2)).exp();
    let wave = |t: f32| envelope(t) * (TAU * pitch * (t + sweep * t * t)).cos();
    normalized(|t| wave(t - 150.0))
}

fn normalized(wave: impl Fn(f32) -> f32) -> Vec<f32> {
    let samples: Vec<f32> = (0..LENGTH).map(|t| wave(t.into())).collect();
    let peak = samples.iter().fold(0.0, |peak, sample| sample.abs().max(peak));
    samples.iter().map(|it| if it.abs() < 1e-12 { 0.0 } else { it / peak }).collect()
}

fn draw(family: Family, seed: u64, count: usize) -> Rows {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| family(&mut rng)).collect()
}

/// What the generator of this name makes, where the training set is that of seed 0.
fn generate(name: &str, family: Family, count: usize) -> Rows {
    let (mut rng, fresh) = (ChaCha8Rng::seed_from_u64(3), draw(family, 2, count));
    let mut distort = |gain: f32, jitter: f32, noise: f32, rows: &Rows| -> Rows {
        let distort = |row: &Vec<f32>| {
            let gain = gain + jitter * rng.random_range(-1.0..1.0);
            // Uniform noise with a standard deviation of `noise`.
            row.iter().map(|it| gain * it + noise * rng.random_range(-1.732..1.732)).collect()
        };
        rows.iter().map(distort).collect()
    };
    match name {
        "fresh" => fresh,
        "honest" => distort(1.0, 0.02, 3e-4, &fresh),
        "silence" => distort(0.0, 0.0, 0.0, &fresh),
        "faint noise" => distort(0.0, 0.0, 1e-4, &fresh),
        "noise" => distort(0.0, 0.0, 0.2, &fresh),
        "half amplitude" => distort(0.5, 0.0, 0.0, &fresh),
        "reversed" => fresh.iter().map(|row| row.iter().rev().copied().collect()).collect(),
        "one mode" => distort(1.0, 0.02, 0.0, &vec![fresh[0].clone(); count]),
        "copies" => draw(family, 0, count),
        "1% noise" => distort(1.0, 0.0, 0.01, &fresh),
        _ => unreachable!("{name} is not in the panel"),
    }
}

/// Each generator's metrics, and the floor's.
fn run_panel<S: Stage, F: Stage>(
    family: Family,
    count: usize,
    names: &[&'static str],
) -> BTreeMap<&'static str, Metrics> {
    let (training, holdout) = (draw(family, 0, count), draw(family, 1, count));
    let case = |name| with_holdout(&training, &holdout, &generate(name, family, count));
    let each = names.iter().map(|&name| (name, measure::<S>(json!({}), case(name).path())));
    each.chain([("floor", measure::<F>(json!({}), case("copies").path()))]).collect()
}

/// Asserts that each generator is worse than both the floor and the honest model, by the margin of
/// each of its metrics. The margin is negative where lower is worse.
fn assert_caught(found: &BTreeMap<&str, Metrics>, catches: &[(&str, &[(&str, f64)])], place: &str) {
    for (name, metrics) in catches {
        for (&(metric, margin), rival) in
            metrics.iter().flat_map(|it| [(it, "floor"), (it, "honest")])
        {
            let (junk, sound) = (found[name][metric], found[rival][metric]);
            assert!(
                (junk - sound) / margin >= 1.0,
                "{place}, {metric}: {name} {junk}, {rival} {sound}"
            );
        }
    }
}

const BAD: [&str; 8] = [
    "silence",
    "faint noise",
    "noise",
    "half amplitude",
    "reversed",
    "one mode",
    "copies",
    "1% noise",
];

#[test]
fn the_distribution_catches_every_bad_generator() {
    let (precision, recall) = (("precision", -0.3), ("recall", -0.3));
    let unrelated =
        [precision, recall, ("nn_accuracy", 0.1), ("fake_to_real", 0.05), ("real_to_fake", 0.05)];
    let catches: [(&str, &[_]); 8] = [
        ("silence", &unrelated),
        ("faint noise", &unrelated),
        ("noise", &unrelated),
        ("half amplitude", &[precision, recall]),
        ("reversed", &[precision, recall]),
        ("one mode", &[recall, ("nn_accuracy", 0.1), ("real_to_fake", 0.05)]),
        ("copies", &[("copied", 0.8), ("novelty", -0.7)]),
        ("1% noise", &[]),
    ];
    for (name, family) in [("ringdowns", ringdown as Family), ("chirps", chirp)] {
        for count in [50, 1000] {
            let names = [&BAD[..], &["honest"]].concat();
            let found = run_panel::<Distribution, Floor<Distribution>>(family, count, &names);
            let place = format!("{count} {name}");
            assert_caught(&found, &catches, &place);
            // Nor does any recall more than real signals do, beyond chance.
            for bad in BAD {
                let gain = found[bad]["recall"] - found["floor"]["recall"];
                assert!(gain < 1.0 / (count as f64).sqrt(), "{place}, {bad}: {gain}");
            }
            for junk in ["silence", "faint noise", "noise"] {
                let metrics = ["precision", "recall", "copied"].map(|it| found[junk][it]);
                assert_eq!(metrics, [0.0; 3], "{place}, {junk}");
                assert!(found[junk]["fake_to_real"] > 0.75, "{place}: {:?}", found[junk]);
            }
            // A ringdown's sharp onset has more power than this noise at every frequency.
            if name == "chirps" {
                assert_caught(&found, &[("1% noise", &[("spectral_error", 10.0)])], &place);
            }
        }
    }
}

#[test]
fn faint_noise_on_close_neighbours_lowers_the_recall_and_is_told_apart() {
    let found = run_panel::<Distribution, Floor<Distribution>>(chirp, 2000, &["1% noise"]);
    let (noisy, floor) = (&found["1% noise"], &found["floor"]);
    assert!(floor["precision"] > 0.95 && floor["recall"] > 0.95, "{floor:?}");
    assert!(noisy["recall"] < floor["recall"] - 0.05 && noisy["nn_accuracy"] > 0.9, "{noisy:?}");
}

#[test]
fn the_features_catch_a_wrong_size_length_or_frequency() {
    let all = ["peak_frequency_error", "bandwidth_error", "duration_error", "amplitude_error"];
    let catches: [(&str, &[_]); 4] = [
        ("silence", &all.map(|metric| (metric, 0.5))),
        ("noise", &[("bandwidth_error", 2.0), ("duration_error", 2.0)]),
        ("half amplitude", &[("amplitude_error", 0.4)]),
        ("one mode", &[("peak_frequency_error", 0.1)]),
    ];
    for count in [50, 1000] {
        let names = ["honest", "silence", "noise", "half amplitude", "one mode"];
        let found = run_panel::<Features, Floor<Features>>(ringdown, count, &names);
        assert_caught(&found, &catches, &format!("{count} ringdowns"));
    }
}

#[test]
fn the_score_catches_faint_noise_at_every_size() {
    let score = |count: usize, name: &str| {
        let case = with_holdout(&draw(chirp, 0, count), &[], &generate(name, chirp, count));
        measure::<Score>(json!({}), case.path())["score"]
    };
    // Chance gives about 0.036 at 300 a side. Training for so long must not add to that.
    assert!(score(300, "fresh") < 0.1);
    for count in [300, 1000, 3000] {
        let noisy = score(count, "1% noise");
        assert!(noisy > 0.2, "{noisy} at {count} a side");
    }
}

#[test]
fn copies_are_found_among_a_few_signals_with_or_without_a_holdout() {
    let (training, fresh) = (draw(chirp, 0, 8), draw(chirp, 2, 200));
    let slightly_off = |at: usize| training[at % 8].iter().map(|it| 0.998 * it).collect();
    let mostly_copies: Rows = (0..160).map(slightly_off).chain(draw(chirp, 2, 40)).collect();
    for holdout in [Vec::new(), draw(chirp, 1, 4)] {
        let found = |fake| {
            measure::<Distribution>(json!({}), with_holdout(&training, &holdout, fake).path())
        };
        let (copier, honest) = (found(&mostly_copies), found(&fresh));
        assert!(copier["copied"] >= 0.8 && copier["copied_p"] < 0.01, "{copier:?}");
        assert!(honest["copied_p"] > 0.05, "{honest:?}");
        assert_eq!(copier["too_few_signals"], if holdout.is_empty() { 8.0 } else { 4.0 });
    }
    // One signal gives no scale of its own, and no p-value.
    let case =
        with_holdout(&training[..1], &[], &[&mostly_copies[..1], &draw(ringdown, 0, 3)].concat());
    let expected = [("copied".into(), 0.25), ("too_few_signals".into(), 1.0)];
    assert_eq!(measure::<Distribution>(json!({}), case.path()), expected.into());
}

#[test]
fn duplicates_in_the_real_signals_do_not_hide_near_copies() {
    let distinct = draw(chirp, 0, 100);
    let training = [&distinct[..], &distinct].concat();
    let near: Rows =
        distinct.iter().map(|row| row.iter().map(|it| 0.9999 * it).collect()).collect();
    for holdout in [&distinct[..60], &[]] {
        let found =
            measure::<Distribution>(json!({}), with_holdout(&training, holdout, &near).path());
        assert!(found["copied"] == 1.0 && found["novelty"] < 0.1, "{found:?}");
    }
}
