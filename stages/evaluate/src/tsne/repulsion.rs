//! The push of all points on each other, by the method of Barnes and Hut.
//!
//! A cell that looks small from afar acts as one mass. The points of a leaf walk the tree together,
//! one in each lane of a vector.

use super::Position;
use pipe_vectors::widest;
use rayon::prelude::*;
use std::ops::Range;

const LEAF: usize = 16;
/// The greatest ratio of a cell's diagonal to its distance at which it acts as one.
const ANGLE: f32 = 0.5;

/// A position, and the point's number.
type Body = (Position, usize);

/// Cells are listed depth first, so the first half of one comes straight after it.
struct Cell {
    bodies: Range<usize>,
    centre: Position,
    /// The square of the distance beyond which it acts as one.
    reach: f32,
    /// The next cell that is not within this one.
    next: usize,
}

/// For each point Σ w² (y − y′), and Σ w over all ordered pairs, where w = 1 / (1 + |y − y′|²).
pub(super) fn forces(positions: &[Position]) -> (Vec<Position>, f64) {
    let mut bodies: Vec<Body> = positions.iter().copied().zip(0..).collect();
    let mut cells = Vec::new();
    divide(&mut bodies, 0, &mut cells);
    let leaves = bodies.par_chunks(LEAF).with_min_len(4);
    let leaves: Vec<Sums> = leaves.map(|leaf| walk(leaf, &cells, &bodies)).collect();

    let (mut pushes, mut total) = (vec![[0.0; 2]; positions.len()], 0.0);
    for (leaf, sums) in bodies.chunks(LEAF).zip(leaves) {
        for (lane, &(_, point)) in leaf.iter().enumerate() {
            pushes[point] = [sums.push_x[lane], sums.push_y[lane]];
            total += f64::from(sums.weight[lane]);
        }
    }
    (pushes, total)
}

/// The low and high corners of the box around `bodies`.
fn corners(bodies: &[Body]) -> [Position; 2] {
    bodies.iter().fold([bodies[0].0; 2], |[low, high], &([x, y], _)| {
        [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
    })
}

/// Lists the cell of `bodies`, which start at `first`, and halves it across its longer side.
fn divide(bodies: &mut [Body], first: usize, cells: &mut Vec<Cell>) {
    let (own, count, [low, high]) = (cells.len(), bodies.len(), corners(bodies));
    let (width, height) = (high[0] - low[0], high[1] - low[1]);
    let mean = |axis: usize| bodies.iter().map(|body| body.0[axis]).sum::<f32>() / count as f32;
    cells.push(Cell {
        bodies: first..first + count,
        centre: [mean(0), mean(1)],
        reach: (width * width + height * height) / (ANGLE * ANGLE),
        next: 0,
    });
    if count > LEAF {
        let (axis, half) = (usize::from(height > width), (count / 2).next_multiple_of(LEAF));
        bodies.select_nth_unstable_by(half, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        divide(&mut bodies[..half], first, cells);
        divide(&mut bodies[half..], first + half, cells);
    }
    cells[own].next = cells.len();
}

#[derive(Default)]
struct Sums {
    push_x: [f32; LEAF],
    push_y: [f32; LEAF],
    weight: [f32; LEAF],
}

fn walk(leaf: &[Body], cells: &[Cell], bodies: &[Body]) -> Sums {
    let [low, high] = corners(leaf);
    let mut masses: Vec<(Position, f32)> = Vec::with_capacity(512);
    let mut at = 0;
    while let Some(cell) = cells.get(at) {
        let gap = |axis: usize| {
            (low[axis] - cell.centre[axis]).max(cell.centre[axis] - high[axis]).max(0.0)
        };
        if gap(0).powi(2) + gap(1).powi(2) > cell.reach {
            masses.push((cell.centre, cell.bodies.len() as f32));
            at = cell.next;
        } else {
            if cell.bodies.len() <= LEAF {
                masses.extend(bodies[cell.bodies.clone()].iter().map(|body| (body.0, 1.0)));
            }
            at += 1;
        }
    }

    let lanes = |axis: usize| std::array::from_fn(|lane| leaf[lane % leaf.len()].0[axis]);
    let (xs, ys): ([f32; LEAF], [f32; LEAF]) = (lanes(0), lanes(1));
    let sums = widest(
        #[inline(always)]
        || {
            let mut sums = Sums::default();
            for &([x, y], mass) in &masses {
                for lane in 0..LEAF {
                    let (dx, dy) = (xs[lane] - x, ys[lane] - y);
                    let w = 1.0 / (1.0 + dx * dx + dy * dy);
                    sums.weight[lane] += mass * w;
                    sums.push_x[lane] += mass * w * w * dx;
                    sums.push_y[lane] += mass * w * w * dy;
                }
            }
            sums
        },
    );
    // Each point has met itself, with a weight of 1 and no push.
    Sums { weight: sums.weight.map(|weight| weight - 1.0), ..sums }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn agrees_with_the_sum_over_all_pairs() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for (count, scale) in [(4, 3.0), (9, 1.0), (17, 10.0), (333, 1e-4), (500, 1.0), (700, 50.0)]
        {
            let mut random = || scale * rng.random_range(-1.0..1f32).powi(3);
            let mut positions: Vec<Position> = (0..count).map(|_| [random(), random()]).collect();
            positions[..count / 10].fill([0.5 * scale; 2]);
            let (pushes, total) = forces(&positions);

            let (mut exact_total, mut error, mut size) = (-(count as f64), 0.0, 0.0);
            for (own, push) in positions.iter().zip(pushes) {
                let mut exact = [0.0; 2];
                for other in &positions {
                    let [dx, dy] = [0, 1].map(|axis| f64::from(own[axis] - other[axis]));
                    let w = 1.0 / (1.0 + dx * dx + dy * dy);
                    exact = [exact[0] + w * w * dx, exact[1] + w * w * dy];
                    exact_total += w;
                }
                error += (exact[0] - f64::from(push[0])).hypot(exact[1] - f64::from(push[1]));
                size += exact[0].hypot(exact[1]);
            }
            assert!((total / exact_total - 1.0).abs() < 0.01, "{total} for {exact_total}");
            assert!(error < 0.02 * size, "{count} points: {error} of {size}");
        }
    }
}
