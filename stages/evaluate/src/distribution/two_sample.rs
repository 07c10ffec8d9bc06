//! What the neighbours within the pooled real and generated signals say of the two sets.

use super::neighbours::{Distances, Points};
use pipe_api::{Interrupted, Job, metrics::Metrics};
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const SHUFFLES: usize = 1999;

/// `sides` are the real and the generated signals, equally many and more than `k`.
pub(super) fn compare(
    job: &Job,
    sides: [&[&[f32]]; 2],
    k: usize,
    rng: &mut ChaCha8Rng,
    done: impl Fn(usize) -> Result<(), Interrupted>,
) -> Result<Metrics, Interrupted> {
    // Shuffled, so that a tie between neighbours favours neither side.
    let mut pool: Vec<_> =
        [0, 1].iter().flat_map(|&side| sides[side].iter().map(move |&row| (side, row))).collect();
    pool.shuffle(rng);
    let (labels, rows): (Vec<usize>, Vec<&[f32]>) = pool.into_iter().unzip();
    let members: [Vec<usize>; 2] =
        [0, 1].map(|side| (0..labels.len()).filter(|&at| labels[at] == side).collect());
    let (size, points) = (rows[0].len() as f64, Points::new(rows));

    // Whether each point is in a ball of the other side, which reaches its centre's kth neighbour.
    let covered: Vec<AtomicBool> = labels.iter().map(|_| false.into()).collect();
    let visit = |at: usize, distances: &Distances| {
        let (own, others) = (&members[labels[at]], &members[1 - labels[at]]);
        let own = distances.nearest(k, own.iter().copied().filter(|&it| it != at));
        for &other in others {
            if !covered[other].load(Relaxed) && distances.is_within(other, own[k - 1].0) {
                covered[other].store(true, Relaxed);
            }
        }
        let across = distances.nearest(1, others.iter().copied())[0];
        (if own[0] < across { own[0].1 } else { across.1 }, (across.0 / size).sqrt())
    };
    let (nearest, across): (Vec<usize>, Vec<f64>) =
        points.scan(job, &points, visit, done)?.into_iter().unzip();

    let mean = |side: usize, value: &dyn Fn(usize) -> f64| {
        members[side].iter().map(|&at| value(at)).sum::<f64>() / members[side].len() as f64
    };
    let is_covered = |at: usize| f64::from(covered[at].load(Relaxed));
    let (accuracy, p) = accuracy(&nearest, labels, rng);
    let metrics = [
        ("nn_accuracy", accuracy),
        ("nn_accuracy_p", p),
        ("precision", mean(1, &is_covered)),
        ("recall", mean(0, &is_covered)),
        ("fake_to_real", mean(1, &|at| across[at])),
        ("real_to_fake", mean(0, &|at| across[at])),
    ];
    Ok(metrics.map(|(name, value)| (name.into(), value)).into())
}

/// The share of points whose nearest neighbour has their label, and the chance of one as far from
/// a half under shuffled labels.
fn accuracy(nearest: &[usize], mut labels: Vec<usize>, rng: &mut ChaCha8Rng) -> (f64, f64) {
    let right = |labels: &[usize]| {
        labels.iter().zip(nearest).filter(|&(&label, &other)| label == labels[other]).count()
    };
    let (found, half) = (right(&labels), labels.len() / 2);
    let as_far = (0..SHUFFLES).filter(|_| {
        labels.shuffle(rng);
        right(&labels).abs_diff(half) >= found.abs_diff(half)
    });
    let p = (1 + as_far.count()) as f64 / (1 + SHUFFLES) as f64;
    (found as f64 / nearest.len() as f64, p)
}
