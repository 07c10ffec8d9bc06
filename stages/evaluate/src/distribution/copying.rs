//! Whether generated signals lie nearer to the training set than new real signals do.

use crate::{
    floor::Subject,
    neighbours::{self, Points, Query, Rank, mean_signal},
    sets::median,
};
use pipe_api::{Interrupted, Job, metrics::Metrics};
use std::f64::consts::FRAC_1_SQRT_2;

/// A copy is as near to the training set as the nearest one in so many new real signals.
const ONE_IN: usize = 100;
/// The relative distance of two equally large signals whose correlation is one half. A signal
/// that is farther from all training signals is no copy, however far apart the real ones lie.
const FARTHEST_COPY: f64 = FRAC_1_SQRT_2;
/// The relative distance at a correlation of 0.99. It marks a copy where all real signals are
/// equal, so that they give no scale.
const COPY_OF_THE_ONLY_SIGNAL: f64 = 0.1;

pub(super) struct Sets<'a> {
    pub training: Vec<&'a [f32]>,
    /// Real signals that show how near a new signal comes to the training set. Each is measured
    /// against the training signals that differ from it, so they may be training signals too.
    pub reference: Vec<&'a [f32]>,
    pub generated: Vec<&'a [f32]>,
}

/// Where the `subject` is real, training signals stand in for generated ones, and are measured as
/// the reference is.
pub(super) fn measure(
    job: &Job,
    Sets { training, reference, generated }: Sets,
    subject: Subject,
    done: impl Fn(f64) -> Result<(), Interrupted>,
) -> Result<Metrics, Interrupted> {
    let real = [&training[..], &reference].concat();
    let all_equal = real.iter().all(|row| *row == real[0]);
    let centre = if all_equal { vec![0.0; real[0].len()] } else { mean_signal(&real) };
    let to = &Points::new(job, &training, &centre);
    // In ascending order. `before` signals have been measured already.
    let distances = |rows: &[&[f32]], is_real: bool, before: usize| {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let rank = if is_real { Rank::RelativeToDifferent } else { Rank::Relative };
        let query = Query { from: &Points::new(job, rows, &centre), to, rank, wanted: 1 };
        let all = (reference.len() + generated.len()) as f64;
        let done = |share| done((before as f64 + share * rows.len() as f64) / all);
        let [found] = neighbours::search(job, [query], done)?;
        let mut distances = Vec::from_iter(found.iter().flatten().map(|it| it.key.sqrt()));
        distances.sort_by(f64::total_cmp);
        Ok(distances)
    };
    Ok(compare(
        &distances(&reference, true, 0)?,
        &distances(&generated, subject == Subject::Real, reference.len())?,
    ))
}

/// Both lists of distances ascend.
fn compare(reference: &[f64], generated: &[f64]) -> Metrics {
    if generated.is_empty() {
        return Metrics::new();
    }
    let up_to = |sorted: &[f64], limit: f64| sorted.partition_point(|&distance| distance <= limit);
    let share = |copies: usize| copies as f64 / generated.len() as f64;
    if reference.is_empty() {
        return [("copied".into(), share(up_to(generated, COPY_OF_THE_ONLY_SIGNAL)))].into();
    }
    let limit = reference[reference.len().div_ceil(ONE_IN) - 1];
    let copies = up_to(generated, limit.min(FARTHEST_COPY));
    // Two training signals that are each other's nearest give one distance twice, and so do
    // duplicates. The reference is worth only as many independent draws as it has distinct values.
    let near = &reference[..up_to(reference, limit)];
    let rank = near.chunk_by(|a, b| a == b).count() as f64;
    let draws = reference.len() as f64 * rank / near.len() as f64;
    Metrics::from([
        ("copied".into(), share(copies)),
        ("copied_p".into(), beta_binomial_tail(copies, generated.len(), rank, draws + 1.0 - rank)),
        ("novelty".into(), median(generated) / median(reference)),
    ])
}

/// The chance of `least` or more successes in `trials`, where the chance of each is one draw from
/// Beta(a, b). The share of a distribution that lies under the a-th of a + b − 1 draws is such.
fn beta_binomial_tail(least: usize, trials: usize, a: f64, b: f64) -> f64 {
    let failures = (0..trials).map(|trial| ((b + trial as f64) / (a + b + trial as f64)).ln());
    let mut log_chance: f64 = failures.sum();
    let mut tail = 0.0;
    for successes in 0..=trials {
        if successes >= least {
            tail += log_chance.exp();
        }
        let (k, left) = (successes as f64, (trials - successes) as f64);
        log_chance += (left * (k + a) / ((k + 1.0) * (left - 1.0 + b))).ln();
    }
    tail.min(1.0)
}
