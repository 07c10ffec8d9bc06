//! Exact Euclidean neighbours, found with matrix products.
//!
//! |a|² + |b|² − 2 a·b cancels just where it matters, between near neighbours. So the product only
//! bounds each distance, and those that the bounds cannot rule out are summed term by term in f64.
//! No result depends on how the product rounds.

use crate::sets::map_chunks;
use pipe_api::{Interrupted, Job};

/// Rows of one matrix product.
const BLOCK: usize = 128;
/// Of a unit vector. Dropping less is within the bounds, and leaves no slow denormal.
const NEGLIGIBLE: f64 = 1e-12;

/// At least one signal, all of one size.
pub(super) struct Points<'a> {
    rows: Vec<&'a [f32]>,
    norms: Vec<f64>,
    /// Each row over its norm.
    directions: Vec<f32>,
}

/// The squared distances from one signal to a set of points.
pub(super) struct Distances<'a> {
    row: &'a [f32],
    norm: f64,
    cosines: &'a [f32],
    to: &'a Points<'a>,
}

impl<'a> Points<'a> {
    pub fn new(rows: Vec<&'a [f32]>) -> Self {
        let zero = vec![0.0; rows[0].len()];
        let norms: Vec<f64> = rows.iter().map(|row| square(row, &zero).sqrt()).collect();
        let mut directions = Vec::with_capacity(rows.len() * zero.len());
        for (row, norm) in rows.iter().zip(&norms) {
            directions.extend(row.iter().map(|&value| match f64::from(value) {
                value if value.abs() > NEGLIGIBLE * norm => (value / norm) as f32,
                _ => 0.0,
            }));
        }
        Self { rows, norms, directions }
    }

    /// Each point's squared distance from `centre`.
    pub fn squares_from(&self, centre: &[f32]) -> Vec<f64> {
        self.rows.iter().map(|row| square(row, centre)).collect()
    }

    /// `work` of each point's number and its distances to `to`. `done` hears of the progress.
    pub fn scan<T: Send>(
        &self,
        job: &Job,
        to: &Points,
        work: impl Fn(usize, &Distances) -> T + Sync,
        done: impl Fn(usize) -> Result<(), Interrupted>,
    ) -> Result<Vec<T>, Interrupted> {
        let (count, size) = (self.rows.len(), self.rows[0].len());
        let block = |block: usize| -> Vec<T> {
            let own = block * BLOCK..count.min((block + 1) * BLOCK);
            let directions = &self.directions[own.start * size..own.end * size];
            let cosines = products(directions, &to.directions, size);
            let each = own.zip(cosines.chunks(to.rows.len())).map(|(at, cosines)| {
                work(at, &Distances { row: self.rows[at], norm: self.norms[at], cosines, to })
            });
            each.collect()
        };
        let blocks = map_chunks(job, count.div_ceil(BLOCK), 8, block, |blocks| {
            done(count.min(blocks * BLOCK))
        })?;
        Ok(blocks.into_iter().flatten().collect())
    }
}

impl Distances<'_> {
    /// An f32 sum of n products of unit vectors errs by under (n + 2) ε / 2, in any order.
    fn bounds(&self, other: usize) -> (f64, f64) {
        let (a, b) = (self.norm, self.to.norms[other]);
        let estimate = a * a + b * b - 2.0 * a * b * f64::from(self.cosines[other]);
        let terms = (self.row.len() + 4) as f64;
        let error =
            terms * 2.0 * (f64::from(f32::EPSILON) * a * b + f64::EPSILON * (a * a + b * b));
        (estimate - error, estimate + error)
    }

    fn exact(&self, other: usize) -> f64 {
        square(self.row, self.to.rows[other])
    }

    pub fn is_within(&self, other: usize, square: f64) -> bool {
        self.bounds(other).0 <= square && self.exact(other) <= square
    }

    /// The `wanted` nearest of `among`, which ascends and has as many: each one's squared distance
    /// and number, nearest first. Of equally near ones the earlier wins.
    pub fn nearest(
        &self,
        wanted: usize,
        among: impl Iterator<Item = usize> + Clone,
    ) -> Vec<(f64, usize)> {
        let mut uppers: Vec<f64> = among.clone().map(|other| self.bounds(other).1).collect();
        let reach = *uppers.select_nth_unstable_by(wanted - 1, f64::total_cmp).1;
        let candidates = among.filter(|&other| self.bounds(other).0 <= reach);
        let mut found: Vec<_> = candidates.map(|other| (self.exact(other), other)).collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        found.truncate(wanted);
        found
    }

    /// The least relative distance to any of `among`, if there are any.
    ///
    /// The relative distance of a and b is |a − b| / √(|a − c|² + |b − c|²) for a centre c. It is 0
    /// for equal signals, and about 1 for unrelated ones and for the centre itself, so a signal
    /// gains nothing by being quiet or blurred. `own` and `theirs` are squared distances from c.
    pub fn least_relative(
        &self,
        own: f64,
        theirs: &[f64],
        among: impl Iterator<Item = usize> + Clone,
    ) -> Option<f64> {
        let relative = |other: usize, square| square / (own + theirs[other]).max(f64::MIN_POSITIVE);
        let uppers = among.clone().map(|other| relative(other, self.bounds(other).1));
        let reach = uppers.reduce(f64::min)?;
        let candidates = among.filter(|&other| relative(other, self.bounds(other).0) <= reach);
        candidates.map(|other| relative(other, self.exact(other))).reduce(f64::min).map(f64::sqrt)
    }
}

/// The mean of at least one signal, sample by sample.
pub(super) fn mean_signal(rows: &[&[f32]]) -> Vec<f32> {
    let mut sums = vec![0.0; rows[0].len()];
    for row in rows {
        sums.iter_mut().zip(*row).for_each(|(sum, &sample)| *sum += f64::from(sample));
    }
    sums.into_iter().map(|sum| (sum / rows.len() as f64) as f32).collect()
}

/// The squared distance, summed in lanes so that it vectorises.
fn square(a: &[f32], b: &[f32]) -> f64 {
    let term = |(&a, &b): (&f32, &f32)| (f64::from(a) - f64::from(b)).powi(2);
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + term((&a[lane], &b[lane])));
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(term)).sum()
}

/// The dot product of each row of `a` with each of `b`.
#[expect(unsafe_code, reason = "the matrix product takes pointers")]
fn products(a: &[f32], b: &[f32], size: usize) -> Vec<f32> {
    let (m, n, stride) = (a.len() / size, b.len() / size, size as isize);
    let mut out = vec![0.0; m * n];
    let (a, b, c) = (a.as_ptr(), b.as_ptr(), out.as_mut_ptr());
    // SAFETY: `a` holds m rows and `b` n rows of `size` values, and `out`, apart from both, m of n.
    unsafe {
        matrixmultiply::sgemm(m, size, n, 1.0, a, stride, 1, b, 1, stride, 0.0, c, n as isize, 1)
    };
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn neighbours_are_exact_at_any_scale_and_offset() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for (scale, offset) in [(1.0, 0.0), (1e-4, 1.0), (0.03, 1.0), (1e-21, 0.0), (1e30, 0.0)] {
            let size = rng.random_range(1..70);
            let mut values: Vec<f32> =
                (0..40 * size).map(|_| offset + scale * rng.random_range(-1.0..1.0)).collect();
            values[..2 * size].fill(0.0);
            let to = &Points::new(values.chunks(size).collect());
            let cosines = products(&to.directions, &to.directions, size);
            for (at, cosines) in cosines.chunks(40).enumerate() {
                let distances = Distances { row: to.rows[at], norm: to.norms[at], cosines, to };
                let mut all: Vec<_> = (0..40).map(|it| (distances.exact(it), it)).collect();
                all.sort_by(|a, b| a.0.total_cmp(&b.0));
                assert_eq!(distances.nearest(4, 0..40), all[..4]);
                assert!(all.iter().all(|&(square, it)| distances.is_within(it, square)));
                let squares = to.squares_from(&mean_signal(&to.rows));
                let relative = all[1..].iter().map(|it| it.0 / (squares[at] + squares[it.1]));
                let least =
                    distances.least_relative(squares[at], &squares, all[1..].iter().map(|it| it.1));
                assert_eq!(least, relative.reduce(f64::min).map(f64::sqrt));
            }
        }
    }
}
