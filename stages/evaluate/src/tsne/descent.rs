//! Gradient descent on the KL divergence, with momentum, gains and early exaggeration.

use super::{
    Position,
    affinities::{Affinities, LANES, Links},
    repulsion,
};
use pipe_vectors::widest;
use rayon::prelude::*;

const EXAGGERATION: f32 = 12.0;
/// The furthest that a point moves in one step. Without it, the high rate throws a few points far out.
const LONGEST_STEP: f32 = 5.0;

pub(super) struct Descent<'a> {
    pub positions: Vec<Position>,
    affinities: &'a Affinities,
    /// The iterations with exaggerated affinities.
    early: usize,
    /// The velocity and the gains of each point.
    motion: Vec<(Position, [f32; 2])>,
}

impl<'a> Descent<'a> {
    pub fn new(affinities: &'a Affinities, positions: Vec<Position>, iterations: usize) -> Self {
        Self { positions, affinities, early: (iterations / 4).min(250), motion: Vec::new() }
    }

    pub fn step(&mut self, iteration: usize) {
        let count = self.positions.len();
        if iteration == 0 || iteration == self.early {
            self.motion = vec![([0.0; 2], [1.0; 2]); count];
        }
        let (exaggeration, momentum) =
            if iteration < self.early { (EXAGGERATION, 0.5) } else { (1.0, 0.8) };
        // The rate of Belkina et al. (2019), for a gradient that has its factor of 4.
        let rate = count as f32 / exaggeration / 4.0;
        let gradient = self.gradient(exaggeration);
        let points = self.positions.iter_mut().zip(&mut self.motion).zip(gradient);
        for ((position, (velocity, gains)), slope) in points {
            for (axis, gain) in gains.iter_mut().enumerate() {
                let is_downhill = velocity[axis] * slope[axis] < 0.0;
                *gain = if is_downhill { *gain + 0.2 } else { (*gain * 0.8).max(0.01) };
                velocity[axis] = momentum * velocity[axis] - rate * *gain * slope[axis];
            }
            let length = (velocity[0].powi(2) + velocity[1].powi(2)).sqrt();
            *velocity = velocity.map(|it| it * (LONGEST_STEP / length).min(1.0));
            *position = [position[0] + velocity[0], position[1] + velocity[1]];
        }
    }

    /// 4 Σ (p w − w² / Z) (y − y′), where w = 1 / (1 + |y − y′|²) and Z = Σ w over all pairs.
    fn gradient(&self, exaggeration: f32) -> Vec<Position> {
        let (pushes, total) = repulsion::forces(&self.positions);
        let points = (&self.positions, &self.affinities.0, pushes).into_par_iter();
        let slopes = points.with_min_len(64).map(|(&position, row, push)| {
            let pull = widest(
                #[inline(always)]
                || self.pull(position, row),
            );
            [0, 1].map(|axis| 4.0 * (exaggeration * pull[axis] - push[axis] / total as f32))
        });
        slopes.collect()
    }

    /// Σ p w (y − y′) over a point's neighbours.
    #[inline(always)]
    fn pull(&self, [x, y]: Position, row: &[Links]) -> Position {
        let (mut pull_x, mut pull_y) = ([0.0; LANES], [0.0; LANES]);
        let last = self.positions.len().checked_sub(1).expect("there are points");
        for Links { others, affinities } in row {
            for lane in 0..LANES {
                // The `min` changes nothing, but spares a bounds check that would stop vectorising.
                let [other_x, other_y] = self.positions[(others[lane] as usize).min(last)];
                let (dx, dy) = (x - other_x, y - other_y);
                let force = affinities[lane] / (1.0 + dx * dx + dy * dy);
                pull_x[lane] += force * dx;
                pull_y[lane] += force * dy;
            }
        }
        [pull_x.iter().sum(), pull_y.iter().sum()]
    }

    pub fn divergence(&self) -> f64 {
        let (_, total) = repulsion::forces(&self.positions);
        let rows = self.positions.iter().zip(&self.affinities.0);
        let terms = rows.flat_map(|(&[x, y], row)| {
            let links = row.iter().flat_map(|it| it.others.into_iter().zip(it.affinities));
            links.filter(|&(_, p)| p > 0.0).map(move |(other, p)| {
                let [other_x, other_y] = self.positions[other as usize];
                let square = f64::from((x - other_x).powi(2) + (y - other_y).powi(2));
                let p = f64::from(p);
                p * (p * total * (1.0 + square)).ln()
            })
        });
        terms.sum()
    }
}
