//! The trials of a search as points in the unit cube, each a function of the seed and of the
//! losses before its round.

use crate::{
    digest::Hasher,
    language::check::tpe::{self, Ranking, Side},
};
use std::collections::HashSet;

pub struct Trials {
    seed: u32,
    /// Each param's path, and its side of the cube.
    paths: Vec<String>,
    sides: Vec<Side>,
    /// How many different points the cube has, or `usize::MAX`.
    size: usize,
    pub points: Vec<Vec<f64>>,
    tried: HashSet<Vec<u64>>,
    pub ranking: Ranking,
}

fn bits(point: &[f64]) -> Vec<u64> {
    point.iter().map(|it| it.to_bits()).collect()
}

impl Trials {
    pub fn new(seed: u32, params: impl Iterator<Item = (String, Side)>) -> Self {
        let (paths, sides): (_, Vec<_>) = params.unzip();
        let counts = sides.iter().map(|it| it.count().unwrap_or(usize::MAX));
        let size = counts.fold(1, usize::saturating_mul);
        let (points, tried, ranking) = Default::default();
        Self { seed, paths, sides, size, points, tried, ranking }
    }

    /// A number between 0 and 1 that depends only on the seed, the trial, `path` and `index`.
    fn draw(&self, trial: usize, path: &str, index: u64) -> f64 {
        let mut hasher = Hasher::default();
        hasher
            .part(self.seed.to_le_bytes())
            .part((trial as u64).to_le_bytes())
            .part(path)
            .part(index.to_le_bytes());
        ((hasher.finish().prefix() >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    pub fn random_point(&self, trial: usize, attempt: u64) -> Vec<f64> {
        let params = self.paths.iter().zip(&self.sides);
        params.map(|(path, side)| side.snap(self.draw(trial, path, attempt))).collect()
    }

    /// A repeat would only be served from the cache, so there is none while another point is left.
    fn is_wanted(&self, point: &[f64]) -> bool {
        self.tried.len() == self.size || !self.tried.contains(&bits(point))
    }

    /// Adds the trial that the losses suggest, or a random one if they suggest none.
    pub fn add(&mut self) -> &[f64] {
        let (trial, mut index) = (self.points.len(), 0);
        let draw = || {
            index += 1;
            self.draw(trial, "", index)
        };
        let is_wanted = |point: &[f64]| self.is_wanted(point);
        let point = tpe::propose(&self.sides, &self.points, &self.ranking, is_wanted, draw)
            .or_else(|| (0..).map(|it| self.random_point(trial, it)).find(|it| is_wanted(it)))
            .expect("the attempts have no end");
        self.tried.insert(bits(&point));
        self.points.push(point);
        &self.points[trial]
    }
}
