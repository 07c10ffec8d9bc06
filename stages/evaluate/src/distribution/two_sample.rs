//! What the neighbours within the pooled real and generated signals say of the two sets.

use super::neighbours::{Distances, Points, mean_signal};
use pipe_api::{Interrupted, Job, metrics::Metrics};
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const SHUFFLES: usize = 1999;
const REAL: usize = 0;
const GENERATED: usize = 1;
/// A real signal is recalled only if a generated one is as near as its own (k + this)th neighbour.
/// Otherwise noise, which widens the generated signals' balls, would raise the recall. With k = 3 a
/// perfect model fails this for one real signal in 4,096.
const FURTHER_NEIGHBOURS: usize = 9;

/// What the search finds for one signal.
struct Neighbourhood {
    /// The nearest other signal of either side.
    nearest: usize,
    /// The relative distance to the other side.
    across: f64,
    /// Whether the other side comes as near as the last neighbour that was sought on its own.
    other_side_is_near: bool,
}

/// `sides` are the real and the generated signals, equally many and more than `k` and
/// [`FURTHER_NEIGHBOURS`] together. A generated signal counts towards precision and recall only if
/// it `resembles` a real one.
pub(super) fn compare(
    job: &Job,
    sides: [&[&[f32]]; 2],
    resembles: &[bool],
    k: usize,
    rng: &mut ChaCha8Rng,
    done: impl Fn(usize) -> Result<(), Interrupted>,
) -> Result<Metrics, Interrupted> {
    // Shuffled, so that a tie between neighbours favours neither side.
    let numbered = |side: usize| (0..sides[side].len()).map(move |row| (side, row));
    let mut pool: Vec<_> = numbered(REAL).chain(numbered(GENERATED)).collect();
    pool.shuffle(rng);
    let labels: Vec<usize> = pool.iter().map(|&(side, _)| side).collect();
    let counts = |at: usize| labels[at] == REAL || resembles[pool[at].1];
    let members: [Vec<usize>; 2] =
        [REAL, GENERATED].map(|side| (0..labels.len()).filter(|&at| labels[at] == side).collect());
    let points = Points::new(pool.iter().map(|&(side, row)| sides[side][row]).collect());
    let squares = points.squares_from(&mean_signal(sides[REAL]));

    // Whether each point is in a ball of the other side, which reaches its centre's kth neighbour.
    let covered: Vec<AtomicBool> = labels.iter().map(|_| false.into()).collect();
    let visit = |at: usize, distances: &Distances| {
        let (own, others) = (&members[labels[at]], members[1 - labels[at]].iter().copied());
        let wanted = if labels[at] == REAL { k + FURTHER_NEIGHBOURS } else { k };
        let own = distances.nearest(wanted, own.iter().copied().filter(|&it| it != at));
        for other in others.clone().filter(|&other| counts(at) && counts(other)) {
            if !covered[other].load(Relaxed) && distances.is_within(other, own[k - 1].0) {
                covered[other].store(true, Relaxed);
            }
        }
        let across = distances.nearest(1, others.clone())[0];
        let relative = distances.least_relative(squares[at], &squares, others);
        Neighbourhood {
            nearest: if own[0] < across { own[0].1 } else { across.1 },
            across: relative.expect("neither side is empty"),
            other_side_is_near: across.0 <= own[wanted - 1].0,
        }
    };
    let found = points.scan(job, &points, visit, done)?;

    let mean = |side: usize, value: &dyn Fn(usize) -> f64| {
        members[side].iter().map(|&at| value(at)).sum::<f64>() / members[side].len() as f64
    };
    let is_covered = |at: usize| covered[at].load(Relaxed);
    let nearest: Vec<usize> = found.iter().map(|it| it.nearest).collect();
    let accuracy = accuracy(&nearest, &labels);
    let metrics = [
        ("nn_accuracy", accuracy),
        ("nn_accuracy_p", chance_of(accuracy, &nearest, labels.clone(), rng)),
        ("precision", mean(GENERATED, &|at| is_covered(at).into())),
        ("recall", mean(REAL, &|at| (is_covered(at) && found[at].other_side_is_near).into())),
        ("fake_to_real", mean(GENERATED, &|at| found[at].across)),
        ("real_to_fake", mean(REAL, &|at| found[at].across)),
    ];
    Ok(metrics.map(|(name, value)| (name.into(), value)).into())
}

/// The share of points whose nearest neighbour has their label.
///
/// Noise is nearer to real signals than to other noise. Its side is then all wrong and the real
/// side all right, which would average to a perfect one half. So where a side has fewer right than
/// chance allows, three standard deviations under a half, its shortfall is added and not taken off.
fn accuracy(nearest: &[usize], labels: &[usize]) -> f64 {
    let mut right = [0.0; 2];
    for (&label, &other) in labels.iter().zip(nearest) {
        right[label] += f64::from(label == labels[other]);
    }
    let side = labels.len() as f64 / 2.0;
    let fewest = (side / 2.0 - 1.5 * side.sqrt()).floor();
    right.iter().map(|right| fewest + (right - fewest).abs()).sum::<f64>() / labels.len() as f64
}

/// The chance of an accuracy as far from a half as the one `found`, under shuffled labels.
fn chance_of(found: f64, nearest: &[usize], mut labels: Vec<usize>, rng: &mut ChaCha8Rng) -> f64 {
    // Whole numbers of points are compared, so that rounding breaks no tie.
    let excess = |accuracy: f64| ((accuracy - 0.5).abs() * nearest.len() as f64).round();
    let as_far = (0..SHUFFLES).filter(|_| {
        labels.shuffle(rng);
        excess(accuracy(nearest, &labels)) >= excess(found)
    });
    (1 + as_far.count()) as f64 / (1 + SHUFFLES) as f64
}
