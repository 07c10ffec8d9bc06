//! Samples in memory, and the ways to pick, draw and blend them.

use super::kernels::simd::Isa;
use crate::Draws;
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Batch {
    pub(super) values: Vec<f32>,
    /// Of one sample.
    pub(super) size: usize,
}

impl Batch {
    pub(super) fn zeros(rows: usize, size: usize) -> Self {
        Self { values: vec![0.0; rows * size], size }
    }

    pub(super) fn normal(rows: Range<usize>, size: usize, draws: Draws) -> Self {
        let values =
            rows.flat_map(|row| (0..size).map(move |column| draws.at(row).at(column).normal()));
        Self { values: values.collect(), size }
    }

    pub(super) fn rows(&self) -> usize {
        self.values.len() / self.size
    }

    pub(super) fn part(&self, rows: &Range<usize>) -> &[f32] {
        &self.values[rows.start * self.size..rows.end * self.size]
    }

    pub(super) fn select(&self, rows: &[usize]) -> Self {
        let rows: Vec<&[f32]> =
            rows.iter().map(|row| &self.values[row * self.size..][..self.size]).collect();
        Self { values: rows.concat(), size: self.size }
    }

    pub(super) fn affine(&self, isa: Isa, map: &Self) -> Self {
        assert_eq!(map.rows(), self.size + 1);
        let (matrix, offset) = map.values.split_at(self.size * map.size);
        let mut values = offset.repeat(self.rows());
        isa.run(
            #[inline(always)]
            || {
                for (sums, sample) in values.chunks_mut(map.size).zip(self.values.chunks(self.size))
                {
                    for (value, row) in sample.iter().zip(matrix.chunks(map.size)) {
                        sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
                    }
                }
            },
        );
        Self { values, size: map.size }
    }

    pub(super) fn lerp(&self, isa: Isa, other: &Self, shares: &[f32]) -> Self {
        assert_eq!((self.size, self.rows(), self.rows()), (other.size, other.rows(), shares.len()));
        let mut mixed = self.clone();
        isa.run(
            #[inline(always)]
            || {
                let pairs = mixed.values.chunks_mut(self.size).zip(other.values.chunks(self.size));
                for ((a, b), share) in pairs.zip(shares) {
                    a.iter_mut().zip(b).for_each(|(a, b)| *a += share * (b - *a));
                }
            },
        );
        mixed
    }
}
