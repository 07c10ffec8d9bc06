//! Sums and extremes of many numbers.

use crate::widest;
use std::ops::Add;

/// Partial results that do not wait for each other: enough to fill several vectors.
pub const LANES: usize = 32;

/// Σ term(a, b) over two equally long slices.
#[inline(always)]
pub fn sum_pairs<A: Copy, T>(a: &[A], b: &[A], term: impl Fn(A, A) -> T) -> T
where
    T: Copy + Default + Add<Output = T>,
{
    reduce(a, b, term, T::add)
}

/// The largest term(value), or 0 if that is larger.
#[inline(always)]
pub fn largest<A: Copy, T>(values: &[A], term: impl Fn(A) -> T) -> T
where
    T: Copy + Default + PartialOrd,
{
    reduce(values, values, |value, _| term(value), |a, b| if b > a { b } else { a })
}

pub fn sum(values: &[f64]) -> f64 {
    sum_pairs(values, values, |it, _| it)
}

/// The sum of the squares.
pub fn energy<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    sum_pairs(values, values, |it, _| it.into().powi(2))
}

/// The largest magnitude. It passes over NaN.
pub fn peak(values: &[f64]) -> f64 {
    largest(values, f64::abs)
}

/// The squared Euclidean distance. It is in f64, since squares of strain are too small for f32.
pub fn squared_distance(a: &[f32], b: &[f32]) -> f64 {
    sum_pairs(a, b, |a, b| (f64::from(a) - f64::from(b)).powi(2))
}

#[inline(always)]
fn reduce<A: Copy, T: Copy + Default>(
    a: &[A],
    b: &[A],
    term: impl Fn(A, A) -> T,
    join: impl Fn(T, T) -> T,
) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = widest(
        #[inline(always)]
        || {
            let mut lanes = [T::default(); LANES];
            for (a, b) in a.iter().zip(b) {
                for lane in 0..LANES {
                    lanes[lane] = join(lanes[lane], term(a[lane], b[lane]));
                }
            }
            lanes
        },
    );
    for ((lane, &a), &b) in lanes.iter_mut().zip(a_rest).zip(b_rest) {
        *lane = join(*lane, term(a, b));
    }
    for half in (0..LANES.ilog2()).rev().map(|level| 1 << level) {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn agrees_with_plain_loops_at_every_length() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        for length in 0..100 {
            let mut draw = || Vec::from_iter((0..length).map(|_| rng.random_range(-99..99i64)));
            let (a, b) = (draw(), draw());
            let products = a.iter().zip(&b).map(|(a, b)| a * b);
            assert_eq!(sum_pairs(&a, &b, |a, b| a * b), products.sum::<i64>());
            assert_eq!(largest(&a, i64::abs), a.iter().map(|it| it.abs()).max().unwrap_or(0));
        }
    }
}
