//! What the neighbours within the pooled real and generated signals say of the two sets.

use crate::neighbours::{self, Found, Points, Query, Rank, mean_signal};
use pipe_api::{Interrupted, Job, metrics::Metrics};
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

const SHUFFLES: usize = 1999;
const REAL: usize = 0;
const GENERATED: usize = 1;
/// A real signal is recalled only if a generated one is as near as its own (k + this)th neighbour.
/// Otherwise noise, which widens the generated signals' balls, would raise the recall. With k = 3 a
/// perfect model fails this for one real signal in 4,096.
const FURTHER_NEIGHBOURS: usize = 9;

/// `sides` are the real and the generated signals, equally many and more than `k` and
/// [`FURTHER_NEIGHBOURS`] together. A generated signal counts towards precision and recall only if
/// it `resembles` a real one.
pub(super) fn compare(
    job: &Job,
    sides: [&[&[f32]]; 2],
    resembles: &[bool],
    k: usize,
    rng: &mut ChaCha8Rng,
    done: impl Fn(f64) -> Result<(), Interrupted>,
) -> Result<Metrics, Interrupted> {
    // Shuffled, so that a tie between neighbours favours neither side.
    let numbered = |side: usize| (0..sides[side].len()).map(move |row| (side, row));
    let mut pool: Vec<_> = numbered(REAL).chain(numbered(GENERATED)).collect();
    pool.shuffle(rng);
    let labels: Vec<usize> = pool.iter().map(|&(side, _)| side).collect();
    // For each side, its signals' places in the pool.
    let places: [Vec<usize>; 2] =
        [REAL, GENERATED].map(|side| (0..labels.len()).filter(|&at| labels[at] == side).collect());
    let rows = [REAL, GENERATED]
        .map(|side| Vec::from_iter(places[side].iter().map(|&at| sides[side][pool[at].1])));
    let counts = Vec::from_iter(places[GENERATED].iter().map(|&at| resembles[pool[at].1]));
    let centre = mean_signal(sides[REAL]);
    let [real, fake] = &rows.each_ref().map(|rows| Points::new(job, rows, &centre));

    let further = k + FURTHER_NEIGHBOURS;
    let [among_real] =
        neighbours::search(job, [Query::within(real, further)], |it| done(it / 4.0))?;
    let [among_fake] =
        neighbours::search(job, [Query::within(fake, k)], |it| done(0.25 + it / 4.0))?;
    // A signal's ball reaches its kth neighbour. A generated signal that does not count has none.
    let real_balls = Vec::from_iter(among_real.iter().map(|nearest| nearest[k - 1].key));
    let fake_balls = Vec::from_iter(
        among_fake
            .iter()
            .zip(&counts)
            .map(|(nearest, &counts)| if counts { nearest[k - 1].key } else { f64::NEG_INFINITY }),
    );
    let queries = [
        (real, fake, Rank::Square),
        (fake, real, Rank::Square),
        (real, fake, Rank::Relative),
        (fake, real, Rank::Relative),
        (real, fake, Rank::BeyondBall(&fake_balls)),
        (fake, real, Rank::BeyondBall(&real_balls)),
    ];
    let queries = queries.map(|(from, to, rank)| Query { from, to, rank, wanted: 1 });
    let [nearest_fake, nearest_real, real_to_fake, fake_to_real, in_fake_ball, in_real_ball] =
        neighbours::search(job, queries, |it| done(0.5 + it / 2.0))?;

    let own = [&among_real, &among_fake];
    let nearest = nearest_in_pool(&places, own, [&nearest_fake, &nearest_real]);
    let accuracy = accuracy(&nearest, &labels);
    let side = counts.len();
    let mean = |value: &dyn Fn(usize) -> f64| (0..side).map(value).sum::<f64>() / side as f64;
    let is_covered = |balls: &Found, at: usize| balls[at].first().is_some_and(|it| it.key <= 0.0);
    let is_approached = |at: usize| nearest_fake[at][0].key <= among_real[at][further - 1].key;
    let metrics = [
        ("nn_accuracy", accuracy),
        ("nn_accuracy_p", chance_of(accuracy, &nearest, labels, rng)),
        ("precision", mean(&|at| (is_covered(&in_real_ball, at) && counts[at]).into())),
        ("recall", mean(&|at| (is_covered(&in_fake_ball, at) && is_approached(at)).into())),
        ("fake_to_real", mean(&|at| fake_to_real[at][0].key.sqrt())),
        ("real_to_fake", mean(&|at| real_to_fake[at][0].key.sqrt())),
    ];
    Ok(metrics.map(|(name, value)| (name.into(), value)).into())
}

/// For each place in the pool, that of the nearest other signal of either side. `own` and `across`
/// hold each side's neighbours on that side and on the other.
fn nearest_in_pool(places: &[Vec<usize>; 2], own: [&Found; 2], across: [&Found; 2]) -> Vec<usize> {
    let mut nearest = vec![0; 2 * places[REAL].len()];
    for side in [REAL, GENERATED] {
        for (at, &place) in places[side].iter().enumerate() {
            let [own, across] = [(own[side][at][0], side), (across[side][at][0], 1 - side)]
                .map(|(neighbour, side)| (neighbour.key, places[side][neighbour.index]));
            nearest[place] = if own < across { own.1 } else { across.1 };
        }
    }
    nearest
}

/// The share of points whose nearest neighbour has their label.
///
/// Noise is nearer to real signals than to other noise. Its side is then all wrong and the real
/// side all right, which would average to a perfect one half. So where a side has fewer right than
/// chance allows, three standard deviations under a half, its shortfall is added and not taken off.
fn accuracy(nearest: &[usize], labels: &[usize]) -> f64 {
    // Each label is 0 or 1, so these count the pairs of two real and of two generated signals.
    let (mut real, mut generated) = (0, 0);
    for (&label, &other) in labels.iter().zip(nearest) {
        real += 1 - (label | labels[other]);
        generated += label & labels[other];
    }
    let right = [real as f64, generated as f64];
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
