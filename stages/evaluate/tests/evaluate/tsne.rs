use crate::{case, fixture, large_case, run};
use pipe_evaluate::Tsne;
use pipe_format_signals::{Signals, npy};
use pipe_format_table::Table;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use std::{fs, path::Path};

/// The exact KL divergence. `affinities` has a value for each unordered pair.
fn divergence(affinities: &[f32], embedding: &Table) -> f64 {
    let (x, y, count) = (&embedding.0["x"], &embedding.0["y"], embedding.rows());
    let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b)));
    let weights: Vec<f64> =
        pairs.map(|(a, b)| 1.0 / (1.0 + (x[a] - x[b]).powi(2) + (y[a] - y[b]).powi(2))).collect();
    assert_eq!(weights.len(), affinities.len());
    let total = 2.0 * weights.iter().sum::<f64>();
    let terms = affinities.iter().map(|&p| f64::from(p)).zip(weights);
    2.0 * terms.map(|(p, weight)| p * (p * total / weight).ln()).sum::<f64>()
}

fn assert_as_good_as_scikit_learn(case: &Path, perplexity: f64) {
    let affinities = npy::read(&case.join("affinities.npy")).unwrap().values;
    let output = run::<Tsne>(json!({"perplexity": perplexity}), case, 1).unwrap();
    let ours = divergence(&affinities, &output.table("embedding.csv"));
    let theirs = divergence(&affinities, &Table::read(&case.join("embedding.csv")).unwrap());
    println!("KL divergence {ours}; scikit-learn's {theirs}");
    assert!(ours < 1.05 * theirs);
}

fn cloud(count: usize, centre: f32, scale: f32) -> Vec<Vec<f32>> {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(count as u64);
    let mut value = || scale * (centre + rng.random_range(-1.0..1.0));
    (0..count).map(|_| (0..20).map(|_| value()).collect()).collect()
}

/// Whether each point's nearest neighbour is of its own side.
fn sides_part(embedding: &Table) -> bool {
    let [side, x, y] = ["generated", "x", "y"].map(|name| &embedding.0[name]);
    (0..side.len()).all(|a| {
        let distance = |b: &usize| (x[a] - x[*b]).hypot(y[a] - y[*b]);
        let others = (0..side.len()).filter(|&b| b != a);
        side[others.min_by(|b, c| distance(b).total_cmp(&distance(c))).unwrap()] == side[a]
    })
}

#[test]
fn is_as_good_as_scikit_learn() {
    assert_as_good_as_scikit_learn(&fixture("tsne"), 10.0);
}

#[test]
#[ignore = "needs python3 with numpy, scipy and scikit-learn"]
fn is_as_good_as_scikit_learn_at_the_default_size() {
    assert_as_good_as_scikit_learn(large_case("tsne").path(), 40.0);
}

#[test]
fn the_bytes_depend_on_the_seed_and_not_on_the_cores() {
    let case = case(&[("real", &cloud(300, 0.0, 1.0)), ("fake", &cloud(400, 0.2, 1.0))]);
    let bytes = |seed: u64, cores| {
        let with = json!({"seed": seed, "count": 250, "iterations": 40});
        let output = run::<Tsne>(with, case.path(), cores).unwrap();
        fs::read(output.folder.path().join("embedding.csv")).unwrap()
    };
    assert!(bytes(0, 1) == bytes(0, 3) && bytes(0, 1) != bytes(1, 1));
}

#[test]
fn small_sets_adapt_at_any_scale() {
    for (count, scale) in [(12, 1.0), (12, 1e-21), (12, 1e30), (3, 1.0)] {
        let case = case(&[("real", &cloud(count, 0.0, scale)), ("fake", &cloud(99, 3.0, scale))]);
        let output = run::<Tsne>(json!({}), case.path(), 1).unwrap();
        let embedding = output.table("embedding.csv");
        assert_eq!(embedding.0["generated"], [vec![0.0; count], vec![1.0; count]].concat());
        assert!(sides_part(&embedding), "{count} signals of size {scale}: {embedding:?}");
        assert!(output.log.contains("the perplexity is cut to"), "{}", output.log);
    }
}

#[test]
fn a_collapsed_generator_is_drawn_too() {
    let same = vec![vec![0.0; 20]; 80];
    for real in [&cloud(80, 3.0, 1.0), &same] {
        let case = case(&[("real", real), ("fake", &same)]);
        let embedding = run::<Tsne>(json!({}), case.path(), 1).unwrap().table("embedding.csv");
        assert!(embedding.0.values().flatten().all(|value| value.abs() < 1e3));
        assert!(*real == same || sides_part(&embedding));
    }
}

#[test]
fn the_real_side_is_the_holdout() {
    let case = case(&[("real", &cloud(30, 3.0, 1.0)), ("fake", &cloud(40, 3.0, 1.0))]);
    let hold_out = |rows: Vec<Vec<f32>>| {
        let signals = Signals { shape: vec![20], values: rows.concat() };
        npy::write(&case.path().join("real/holdout.npy"), &signals).unwrap();
        run::<Tsne>(json!({}), case.path(), 1)
    };
    let embedding = hold_out(cloud(10, 0.0, 1.0)).unwrap().table("embedding.csv");
    assert!(embedding.rows() == 20 && sides_part(&embedding));
    let error = hold_out(cloud(1, 0.0, 1.0)).unwrap_err();
    assert!(error.starts_with("an embedding needs 2 or more real signals"), "{error}");
}

#[test]
fn a_bad_setting_is_named() {
    let error = |with| run::<Tsne>(with, &fixture("tsne"), 1).unwrap_err();
    assert_eq!(error(json!({"perplexity": 0})), "perplexity: expected 1 to 1000");
    assert_eq!(error(json!({"count": 1})), "count: expected 2 to 50000");
    assert_eq!(error(json!({"iterations": 0})), "iterations: expected 1 to 100000");
}
