//! The tree-structured Parzen estimator of Bergstra et al. (2011), in the unit cube.
//!
//! The trials so far are parted into the best few and the others, and each part gets a density: a
//! kernel around each of its trials. Of some candidates drawn from the first, the one that it makes
//! likeliest in proportion to the second is proposed.
//!
//! A kernel spans all sides at once, so params that matter together are learnt together. Along an
//! ordered side it is Student's t with two degrees of freedom. Its long tails now and then try one
//! param far off, and it needs only arithmetic and square roots, which every CPU rounds alike.

/// So many trials are drawn at random before any is proposed.
pub const FIRST: usize = 10;
const CANDIDATES: usize = 24;
/// One trial in so many counts among the best, up to a greatest number.
const BEST_ONE_IN: usize = 10;
const MOST_BEST: usize = 25;
/// Only the latest of the other trials get a kernel, which bounds the cost of a proposal.
const MOST_OTHERS: usize = 300;

/// A kernel's width is this much of the best trials' deviation, plus a margin that is divided by
/// the number of results.
const WIDTH_OF_DEVIATION: f64 = 0.5;
const WIDTH_MARGIN: f64 = 1.5;
/// Its least width in steps, so that the next whole numbers stay within reach.
const LEAST_STEPS: f64 = 0.6;
/// The others' kernels are narrower, so a poor trial deters only from its own neighbourhood.
const WIDTH_OF_OTHERS: f64 = 0.7;
/// The chance that a kernel takes any of a side's choices, and not just its own.
const STRAYING: f64 = 0.2;

/// What a share, a number from 0 to 1, stands for along one side of the cube.
#[derive(Clone, Copy)]
pub enum Side {
    Continuous,
    /// One of so many whole numbers.
    Steps(usize),
    /// One of so many values that have no order.
    Choices(usize),
}

/// Which of `count` equal steps a share falls in.
pub fn step(share: f64, count: usize) -> usize {
    ((share * count as f64) as usize).min(count - 1)
}

impl Side {
    /// How many values it has, unless it is continuous.
    pub fn count(self) -> Option<usize> {
        match self {
            Self::Continuous => None,
            Self::Steps(count) | Self::Choices(count) => Some(count),
        }
    }

    /// Moves a share to the middle of its step, so that equal trials are equal points.
    pub fn snap(self, share: f64) -> f64 {
        let middle = |count| (step(share, count) as f64 + 0.5) / count as f64;
        self.count().map_or(share.clamp(0.0, 1.0), middle)
    }

    /// The width of the best trials' kernels, given their shares and the number of all results.
    fn width(self, best: &[f64], results: usize) -> f64 {
        let mean = best.iter().sum::<f64>() / best.len() as f64;
        let squares = best.iter().map(|it| (it - mean) * (it - mean)).sum::<f64>();
        let deviation = (squares / best.len() as f64).sqrt();
        let least = self.count().map_or(0.0, |count| LEAST_STEPS / count as f64);
        (WIDTH_OF_DEVIATION * deviation + WIDTH_MARGIN / results as f64).max(least)
    }
}

/// A kernel along an ordered side, cut off at 0 and 1.
struct Bell {
    centre: f64,
    width: f64,
}

impl Bell {
    /// The uncut kernel's distribution function, stretched to run from -1 to 1.
    fn level(&self, share: f64) -> f64 {
        let distance = (share - self.centre) / self.width;
        distance / (2.0 + distance * distance).sqrt()
    }

    /// The density is proportional to this, to the power of -3/2.
    fn falloff(&self, share: f64) -> f64 {
        let distance = (share - self.centre) / self.width;
        2.0 + distance * distance
    }

    /// The integral of that power from 0 to 1.
    fn area(&self) -> f64 {
        self.width * (self.level(1.0) - self.level(0.0)) / 2.0
    }

    /// The share below which lies this much of the kernel.
    fn quantile(&self, chance: f64) -> f64 {
        let level = self.level(0.0) + chance * (self.level(1.0) - self.level(0.0));
        self.centre + self.width * level * (2.0 / (1.0 - level * level)).sqrt()
    }
}

struct Kernel<'a> {
    centre: &'a [f64],
    weight: f64,
    /// The weight, over the areas of its bells.
    height: f64,
}

/// A mixture of kernels, and of the uniform density with the weight 1.
struct Density<'a> {
    /// Each with the kernels' width along it.
    sides: Vec<(Side, f64)>,
    kernels: Vec<Kernel<'a>>,
    total_weight: f64,
}

impl<'a> Density<'a> {
    fn new(sides: Vec<(Side, f64)>, weighted: impl Iterator<Item = (&'a [f64], f64)>) -> Self {
        let area = |(&(side, width), &centre): (&(Side, f64), &f64)| match side {
            Side::Choices(_) => 1.0,
            _ => Bell { centre, width }.area(),
        };
        let kernels = Vec::from_iter(weighted.map(|(centre, weight)| {
            let height = weight / sides.iter().zip(centre).map(area).product::<f64>();
            Kernel { centre, weight, height }
        }));
        let total_weight = 1.0 + kernels.iter().map(|it| it.weight).sum::<f64>();
        Self { sides, kernels, total_weight }
    }

    fn at(&self, point: &[f64]) -> f64 {
        let of_kernel = |kernel: &Kernel| {
            let (mut height, mut falloff) = (kernel.height, 1.0);
            for ((&(side, width), &centre), &share) in
                self.sides.iter().zip(kernel.centre).zip(point)
            {
                match side {
                    Side::Choices(count) if share == centre => {
                        height *= STRAYING + (1.0 - STRAYING) * count as f64;
                    }
                    Side::Choices(_) => height *= STRAYING,
                    _ => falloff *= Bell { centre, width }.falloff(share),
                }
            }
            // With hundreds of sides the products can overflow, and `min` also drops a NaN.
            (height / (falloff * falloff.sqrt())).min(1e300)
        };
        (1.0 + self.kernels.iter().map(of_kernel).sum::<f64>()) / self.total_weight
    }

    fn sample(&self, draw: &mut impl FnMut() -> f64) -> Vec<f64> {
        let mut weight_left = draw() * self.total_weight;
        let kernel = self.kernels.iter().find(|kernel| {
            weight_left -= kernel.weight;
            weight_left < 0.0
        });
        let along = |(index, &(side, width)): (usize, &(Side, f64))| {
            side.snap(match (kernel.map(|it| it.centre[index]), side) {
                (None, _) => draw(),
                (_, Side::Choices(_)) if draw() < STRAYING => draw(),
                (Some(centre), Side::Choices(_)) => centre,
                (Some(centre), _) => Bell { centre, width }.quantile(draw()),
            })
        };
        self.sides.iter().enumerate().map(along).collect()
    }
}

/// What a proposal needs to know of the results of the first trials.
#[derive(Default)]
pub struct Ranking {
    /// How many trials have ended.
    pub results: usize,
    /// The trials that may ever count among the best, with their losses, the very best first. Of two
    /// equal ones, the earlier is better.
    leaders: Vec<(usize, f64)>,
}

impl Ranking {
    /// Takes in the losses of the next trials, with `None` for one that failed.
    pub fn extend(&mut self, losses: impl IntoIterator<Item = Option<f64>>) {
        for loss in losses {
            if let Some(loss) = loss {
                let place = self.leaders.partition_point(|it| it.1 <= loss);
                self.leaders.insert(place, (self.results, loss));
                self.leaders.truncate(MOST_BEST);
            }
            self.results += 1;
        }
    }

    fn best_trials(&self) -> Vec<usize> {
        self.leaders.iter().take(self.results.div_ceil(BEST_ONE_IN)).map(|it| it.0).collect()
    }
}

/// The next trial, or `None` if no trial has succeeded or no candidate `is_wanted`.
///
/// A trial that failed or has no result yet counts among the others, which keeps the proposals of
/// one round apart. `draw` gives uniform numbers between 0 and 1.
pub fn propose(
    sides: &[Side],
    trials: &[Vec<f64>],
    ranking: &Ranking,
    is_wanted: impl Fn(&[f64]) -> bool,
    mut draw: impl FnMut() -> f64,
) -> Option<Vec<f64>> {
    let best = Some(ranking.best_trials()).filter(|it| !it.is_empty())?;
    let widths = Vec::from_iter(sides.iter().enumerate().map(|(index, &side)| {
        let shares = Vec::from_iter(best.iter().map(|&trial| trials[trial][index]));
        (side, side.width(&shares, ranking.results))
    }));
    let narrower = widths.iter().map(|&(side, width)| (side, WIDTH_OF_OTHERS * width)).collect();
    let others = (0..trials.len()).rev().filter(|it| !best.contains(it)).take(MOST_OTHERS);
    let others = Density::new(narrower, others.map(|trial| (&trials[trial][..], 1.0)));

    // The weights grow as the square of the place from the last, and their mean is 1.
    let mean_square = ((best.len() + 1) * (2 * best.len() + 1)) as f64 / 6.0;
    let weights = (1..=best.len()).rev().map(|place| (place * place) as f64 / mean_square);
    let best = Density::new(widths, best.iter().map(|&trial| &trials[trial][..]).zip(weights));

    let candidates = (0..CANDIDATES).map(|_| best.sample(&mut draw)).filter(|it| is_wanted(it));
    let scored = candidates.map(|it| (best.at(&it) / others.at(&it), it));
    scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    #[test]
    fn samples_fall_where_the_density_says() {
        let sides = vec![(Side::Continuous, 0.1), (Side::Choices(2), 0.0)];
        let kernels = [(&[0.02, 0.25][..], 3.0), (&[0.6, 0.75][..], 1.0)];
        let density = Density::new(sides, kernels.into_iter());
        let (mut random, mut seen) = (ChaCha8Rng::seed_from_u64(0), [[0.0; 10]; 2]);
        for _ in 0..20_000 {
            let point = density.sample(&mut || random.random());
            seen[step(point[1], 2)][step(point[0], 10)] += 1.0 / 20_000.0;
        }
        for (choice, tenths) in [0.25, 0.75].into_iter().zip(seen) {
            for (tenth, seen) in tenths.into_iter().enumerate() {
                let shares = (0..100).map(|it| ((100 * tenth + it) as f64 + 0.5) / 1000.0);
                let mass = shares.map(|it| density.at(&[it, choice]) / 2000.0).sum::<f64>();
                let error = (mass / 20_000.0).sqrt();
                assert!((seen - mass).abs() < 4.0 * error, "{choice}, {tenth}: {seen}, {mass}");
            }
        }
    }

    #[test]
    fn the_best_trials_are_a_tenth_with_no_failure_and_ties_in_order() {
        let mut losses = vec![Some(5.0); 30];
        (losses[0], losses[7], losses[20]) = (None, Some(2.0), Some(-1.0));
        let best_trials = |losses: &[Option<f64>]| {
            let mut ranking = Ranking::default();
            losses.chunks(4).for_each(|round| ranking.extend(round.iter().copied()));
            ranking.best_trials()
        };
        assert_eq!(best_trials(&losses), [20, 7, 1]);
        assert!(best_trials(&[None; 30]).is_empty());
        let falling = Vec::from_iter((0..400).map(|trial| Some(-f64::from(trial))));
        assert_eq!(best_trials(&falling), Vec::from_iter((400 - MOST_BEST..400).rev()));
    }
}
