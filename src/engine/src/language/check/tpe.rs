//! The tree-structured Parzen estimator of Bergstra et al. (2011), in the unit cube.
//!
//! The trials so far are parted into the best few and the rest, and each part gets a density: a
//! kernel around each of its trials. Of some candidates drawn from the first, the one that it makes
//! likeliest in proportion to the second is proposed.

use std::f64::consts::TAU;

/// So many trials are drawn at random before any is proposed.
pub const FIRST: usize = 10;
const CANDIDATES: usize = 24;
/// The share of the trials that count as the best, and their greatest number.
const BEST: f64 = 0.1;
const MOST_BEST: usize = 25;

/// What a number from 0 to 1 stands for along one side of the cube.
#[derive(Clone, Copy)]
pub enum Side {
    Continuous,
    /// One of so many whole numbers.
    Steps(usize),
    /// One of so many values that have no order.
    Choices(usize),
}

/// A mixture of a kernel around each point, and of the uniform density.
struct Density<'a> {
    sides: &'a [Side],
    points: Vec<&'a [f64]>,
    /// The kernels' deviation.
    width: f64,
}

fn step(share: f64, count: usize) -> usize {
    ((share * count as f64) as usize).min(count - 1)
}

impl<'a> Density<'a> {
    fn new(sides: &'a [Side], points: Vec<&'a [f64]>, width: f64) -> Self {
        Self { sides, points, width }
    }

    fn width(&self, side: Side) -> f64 {
        if let Side::Steps(count) = side { self.width.max(0.5 / count as f64) } else { self.width }
    }

    /// The chance that a kernel takes any choice, and not its own.
    fn straying(&self) -> f64 {
        1.0 / (self.points.len() as f64 + 1.0).min(5.0)
    }

    fn at(&self, candidate: &[f64]) -> f64 {
        let factor = |(&side, (&centre, &at)): (&Side, (&f64, &f64))| match side {
            Side::Choices(count) => {
                let is_own = step(centre, count) == step(at, count);
                self.straying() + if is_own { (1.0 - self.straying()) * count as f64 } else { 0.0 }
            }
            // What would fall outside is reflected at the ends.
            _ => {
                let normal = |distance: f64| (-0.5 * (distance / self.width(side)).powi(2)).exp();
                (normal(at - centre) + normal(at + centre) + normal(2.0 - at - centre))
                    / (self.width(side) * TAU.sqrt())
            }
        };
        let kernel = |point: &&[f64]| {
            self.sides.iter().zip(point.iter().zip(candidate)).map(factor).product::<f64>()
        };
        (1.0 + self.points.iter().map(kernel).sum::<f64>()) / (1.0 + self.points.len() as f64)
    }

    fn sample(&self, draw: &mut dyn FnMut() -> f64) -> Vec<f64> {
        let Some(point) = self.points.get(step(draw(), self.points.len() + 1)) else {
            return self.sides.iter().map(|_| draw()).collect();
        };
        let near = |(&side, &centre): (&Side, &f64)| match side {
            Side::Choices(_) if draw() < self.straying() => draw(),
            Side::Choices(_) => centre,
            _ => {
                let normal = (-2.0 * draw().ln()).sqrt() * (TAU * draw()).cos();
                1.0 - ((centre + self.width(side) * normal).rem_euclid(2.0) - 1.0).abs()
            }
        };
        self.sides.iter().zip(*point).map(near).collect()
    }
}

/// `losses` are those of the first `trials`, with `None` for one that failed. A trial that failed or
/// has no result yet is never among the best, which keeps the proposals of one round apart. `draw`
/// gives uniform numbers between 0 and 1.
pub fn propose(
    sides: &[Side],
    trials: &[Vec<f64>],
    losses: &[Option<f64>],
    draw: &mut dyn FnMut() -> f64,
) -> Vec<f64> {
    let loss = |trial: usize| losses.get(trial).copied().flatten().unwrap_or(f64::INFINITY);
    let mut order = Vec::from_iter(0..trials.len());
    order.sort_by(|&a, &b| loss(a).total_cmp(&loss(b)));
    let count = ((BEST * losses.len() as f64).ceil() as usize)
        .min(MOST_BEST)
        .min(losses.iter().flatten().count());
    let points = |order: &[usize]| order.iter().map(|&trial| &trials[trial][..]).collect();
    let width = 0.2 * (FIRST as f64 / trials.len() as f64).powf(0.8);
    let (best, rest) = (
        Density::new(sides, points(&order[..count]), width),
        Density::new(sides, points(&order[count..]), width),
    );

    // A whole number or a choice stands at the middle of its step, so that equal trials are equal points.
    let centred = |(&side, share): (&Side, f64)| match side {
        Side::Continuous => (share * 1e9).round() / 1e9,
        Side::Steps(count) | Side::Choices(count) => {
            (step(share, count) as f64 + 0.5) / count as f64
        }
    };
    let centre =
        |point: &[f64]| Vec::from_iter(sides.iter().zip(point.iter().copied()).map(centred));
    let tried = Vec::from_iter(trials.iter().map(|it| centre(it)));
    let candidates = (0..CANDIDATES).map(|_| centre(&best.sample(draw)));
    // A trial that repeats another would only be served from the cache.
    let scored = candidates
        .map(|it| (if tried.contains(&it) { 0.0 } else { best.at(&it) / rest.at(&it) }, it));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are candidates").1
}
