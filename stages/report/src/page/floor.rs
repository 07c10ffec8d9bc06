//! What chance alone gives on the discriminative score.

use crate::{
    number,
    study::{Entry, Study},
    text::list,
};
use maud::{Markup, html};
use pipe_api::{
    npy::Array,
    signals::{HOLDOUT, SIGNALS},
};
use std::collections::{BTreeMap, HashMap};

/// The mean |½ − accuracy| of a classifier that only guesses, on `tested` signals.
fn chance(tested: f64) -> f64 {
    (2.0 * std::f64::consts::PI * tested).sqrt().recip()
}

/// How many signals an evaluation can take from this side.
fn rows(entry: &Entry) -> Option<usize> {
    let count = |file| Some(entry.open(|folder| Array::open(&folder.join(file))).ok()?.count);
    count(HOLDOUT).filter(|_| !entry.meta.generated).or_else(|| count(SIGNALS))
}

/// The score tests on a fifth of each side, and a side is no larger than `count` or either input.
/// Where an input is not gathered, its size is unknown and the floor may be higher.
pub fn note(study: &Study, input: &str) -> Markup {
    let sizes: HashMap<&str, usize> =
        study.holding(SIGNALS).filter_map(|entry| Some((entry.key()?, rows(entry)?))).collect();
    let scored =
        study.entries.iter().filter(|it| it.input == input && it.metrics.contains_key("score"));
    let tests = scored.filter_map(|entry| {
        let (job, upstream) = entry.member.lineage.split_first()?;
        let sides = upstream.iter().take(2).filter_map(|it| sizes.get(it.key.as_deref()?).copied());
        let side = sides.clone().fold(job.settings["count"].as_u64()? as usize, usize::min);
        Some((side / 5 * 2, sides.count() == 2))
    });
    let tests: BTreeMap<usize, bool> = tests.filter(|(tested, _)| *tested > 0).collect();
    let floors = tests.into_iter().map(|(tested, known)| {
        let (floor, tested) = (number::fixed(chance(tested as f64), 3), number::count(tested));
        match known {
            true => format!("about {floor} on {tested} test signals"),
            false => format!("at least {floor} on at most {tested} test signals"),
        }
    });
    let floors = list(floors);
    html! {
        "The score is |½ − accuracy| of a small CNN that tells real from generated signals, "
        "from 0 to 0.5. "
        @if !floors.is_empty() { "On average, chance alone gives: " (floors) ". " }
        "The CNN is weak: read the score beside the other metrics and the figures."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_is_the_binomial_expectation() {
        let mut probability = 0.5f64.powi(600);
        let mut expected = 0.0;
        for right in (0..=600).map(f64::from) {
            expected += probability * (0.5 - right / 600.0).abs();
            probability *= (600.0 - right) / (right + 1.0);
        }
        assert!((chance(600.0) / expected - 1.0).abs() < 1e-3);
    }
}
