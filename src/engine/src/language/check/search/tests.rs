//! What the draws and the proposals are like, over fixed seeds.

use super::{Dimension, ROUND, Span, Trials, at_random};
use crate::language::values::node::{Kind, Node};
use std::collections::HashSet;

const SPAN: Span = Span { source: 0, ordinal: 0 };
const UNIT: Dimension = Dimension::Uniform(0.0, 1.0);

fn choices(count: usize) -> Dimension {
    Dimension::Choice((0..count).map(|it| Node::new(Kind::Number(it.into()), SPAN)).collect())
}

fn value(dimension: &Dimension, share: f64) -> f64 {
    dimension.at(share, SPAN).json().as_f64().unwrap()
}

/// Each trial's values. If `loss` never gives one, the search is random.
fn search(
    space: &[Dimension],
    seed: u32,
    count: usize,
    loss: impl Fn(&[f64]) -> Option<f64>,
) -> Vec<Vec<f64>> {
    let sides = space.iter().enumerate().map(|(index, it)| (format!("x{index}"), it.side()));
    let (mut trials, mut values) = (Trials::new(seed, sides), Vec::<Vec<f64>>::new());
    for trial in 0..count {
        if trial >= at_random(ROUND) && trial.is_multiple_of(ROUND) {
            trials.ranking.extend(values[trials.ranking.results..].iter().map(|it| loss(it)));
        }
        values.push(space.iter().zip(trials.add()).map(|(it, &share)| value(it, share)).collect());
    }
    values
}

#[test]
fn draws_are_uniform_in_the_value_its_logarithm_or_its_steps() {
    let space = [
        Dimension::Uniform(-2.0, 2.0),
        Dimension::Log(1e-4, 1.0),
        Dimension::Int(-1, 2),
        choices(4),
    ];
    let trials = search(&space, 0, 1600, |_| None);
    let quarters = |it: &[f64]| [it[0] + 2.0, it[1].log10() + 4.0, it[2] + 1.0, it[3]];
    // Counting pairs of params also shows that they are independent.
    for (first, second) in [(0, 1), (1, 2), (2, 3), (3, 0)] {
        let mut counts = [[0; 4]; 4];
        for quarters in trials.iter().map(|it| quarters(it)) {
            counts[quarters[first] as usize][quarters[second] as usize] += 1;
        }
        assert!(counts.iter().flatten().all(|it| (65..=135).contains(it)), "{counts:?}");
    }
}

#[test]
fn values_reach_both_bounds_and_never_pass_them() {
    let (low, high) = (0.123_456_44, 0.987_654_66);
    for (dimension, least, greatest) in [
        (Dimension::Uniform(low, high), low, high),
        (Dimension::Log(low, high), low, high),
        (Dimension::Uniform(1e6, 1e6 + 1e-3), 1e6, 1e6 + 1e-3),
        (Dimension::Int(-3, 40), -3.0, 40.0),
    ] {
        assert_eq!([0.0, 1.0].map(|it| value(&dimension, it)), [least, greatest]);
        let space = [dimension];
        for (sign, bound) in [(1.0, least), (-1.0, greatest)] {
            let values = search(&space, 0, 40, |it| Some(sign * it[0])).concat();
            assert!(values.iter().all(|it| (least..=greatest).contains(it)), "{values:?}");
            assert!(values.iter().any(|it| (it - bound).abs() < 0.01 * (greatest - least)));
        }
    }
}

#[test]
fn no_point_is_repeated_until_all_are_tried() {
    let space = [Dimension::Int(1, 5), Dimension::Int(0, 3), choices(3)];
    for is_adaptive in [false, true] {
        let trials = search(&space, 0, 70, |it| is_adaptive.then(|| it.iter().sum()));
        let different = HashSet::<_>::from_iter(trials[..60].iter().map(|it| format!("{it:?}")));
        assert_eq!(different.len(), 60);
    }
}

#[test]
fn tpe_beats_a_random_search_over_params_of_every_kind() {
    let space = [UNIT, Dimension::Log(1e-5, 1.0), Dimension::Int(0, 9), choices(3)];
    let loss = |it: &[f64]| {
        let misses = [it[0] - 0.3, (it[1].log10() + 1.0) / 5.0, (it[2] - 6.0) / 10.0];
        misses.iter().map(|it| it * it).sum::<f64>() + if it[3] == 1.0 { 0.0 } else { 0.1 }
    };
    let median_best = |is_adaptive: bool| {
        let mut bests = Vec::from_iter((0..9).map(|seed| {
            let trials = search(&space, seed, 60, |it| is_adaptive.then(|| loss(it)));
            trials.iter().map(|it| loss(it)).fold(f64::INFINITY, f64::min)
        }));
        bests.sort_by(f64::total_cmp);
        bests[4]
    };
    let (tpe, random) = (median_best(true), median_best(false));
    assert!(tpe < random / 5.0, "{tpe} against {random}");
}

#[test]
fn tpe_keeps_away_from_where_trials_fail() {
    let fails = |it: &[f64]| it[0] < 0.5;
    let loss = |it: &[f64]| (!fails(it)).then(|| (it[0] - 0.8).abs() + it[1]);
    let trials = (0..5).flat_map(|seed| search(&[UNIT, UNIT], seed, 52, loss).split_off(12));
    let failed = trials.filter(|it| fails(it)).count();
    assert!(failed < 50, "{failed} of 200 failed, where half would at random");
}

#[test]
fn the_seed_decides_every_trial() {
    let of_seed = |seed| search(&[UNIT, UNIT], seed, 20, |it| Some(it[0]));
    assert_eq!(of_seed(1), of_seed(1));
    assert!(of_seed(1).iter().zip(of_seed(2)).all(|(one, other)| *one != other));
}
