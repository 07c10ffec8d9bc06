//! Signals, prepared for the matrix products that bound their distances.

use pipe_api::Job;
use pipe_vectors::{products::Matrix, sums::squared_distance, widest};
use rayon::prelude::*;
use std::ops::Range;

/// The points on each side of one matrix product.
const BLOCK: usize = 192;
/// Of a unit vector. Dropping less is within the bounds, and leaves no slow denormal.
const NEGLIGIBLE: f64 = 1e-12;

/// At least one signal, all of one size, as seen from a centre.
pub(crate) struct Points<'a> {
    pub(super) rows: &'a [&'a [f32]],
    /// Each row's distance from the centre.
    pub(super) norms: Vec<f64>,
    /// For each block, the unit vectors from the centre towards its rows.
    directions: Vec<Matrix>,
}

impl<'a> Points<'a> {
    /// Sets that are searched together must have one centre. The nearer it lies to the signals, the
    /// tighter are the bounds.
    pub fn new(job: &Job, rows: &'a [&'a [f32]], centre: &[f32]) -> Self {
        let block = |rows: &[&[f32]]| {
            let mut directions = Matrix::new(rows.len(), centre.len());
            let mut unit = vec![0.0; centre.len()];
            let norms = rows.iter().map(|row| {
                let norm = set_direction(&mut unit, row, centre);
                directions.push(&unit);
                norm
            });
            (Vec::from_iter(norms), directions)
        };
        let (norms, directions): (Vec<_>, _) =
            job.parallel(|| rows.par_chunks(BLOCK).map(block).unzip());
        Self { rows, norms: norms.concat(), directions }
    }

    pub(super) fn blocks(&self) -> usize {
        self.directions.len()
    }

    /// The numbers of a block's points.
    pub(super) fn block(&self, block: usize) -> Range<usize> {
        block * BLOCK..self.rows.len().min((block + 1) * BLOCK)
    }

    /// For each point of the block `own`, the cosines of its angles to those of a block of `to`.
    pub(super) fn cosines(&self, own: usize, to: &Self, theirs: usize) -> Vec<f32> {
        self.directions[own].products(&to.directions[theirs])
    }
}

/// Sets `unit` to the unit vector from `centre` towards `row`, and gives their distance.
fn set_direction(unit: &mut [f32], row: &[f32], centre: &[f32]) -> f64 {
    let norm = squared_distance(row, centre).sqrt();
    let scale = norm.max(f64::MIN_POSITIVE).recip();
    widest(
        #[inline(always)]
        || {
            for ((unit, &sample), &mean) in unit.iter_mut().zip(row).zip(centre) {
                let value = (f64::from(sample) - f64::from(mean)) * scale;
                *unit = if value.abs() > NEGLIGIBLE { value as f32 } else { 0.0 };
            }
        },
    );
    norm
}

/// The least and the greatest squared distance of two points of `size` values, given their norms
/// and their cosine from the matrix product.
///
/// An f32 sum of n products of unit vectors errs by under (n + 4) ε / 2, in any order.
#[inline(always)]
pub(super) fn square_bounds(size: usize, a: f64, b: f64, cosine: f32) -> [f64; 2] {
    let (product, squares) = (a * b, a * a + b * b);
    let estimate = squares - 2.0 * product * f64::from(cosine);
    let error =
        (size + 4) as f64 * (f64::from(f32::EPSILON) * product + 2.0 * f64::EPSILON * squares);
    [estimate - error, estimate + error]
}

/// The mean of at least one signal, sample by sample.
pub(crate) fn mean_signal(rows: &[&[f32]]) -> Vec<f32> {
    let mut sums = vec![0.0; rows[0].len()];
    for row in rows {
        sums.iter_mut().zip(*row).for_each(|(sum, &sample)| *sum += f64::from(sample));
    }
    sums.into_iter().map(|sum| (sum / rows.len() as f64) as f32).collect()
}
