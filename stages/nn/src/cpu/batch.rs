//! Samples in memory, and the ways to pick, draw and blend them.

use super::{kernels::simd::Isa, matrix::Matrix};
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

    pub(super) fn normal(isa: Isa, rows: Range<usize>, size: usize, draws: Draws) -> Self {
        let mut batch = Self::zeros(rows.len(), size);
        let of_row = |row: Draws| (0..size).map(move |column| row.at(column));
        isa.fill_normal(&mut batch.values, rows.flat_map(|row| of_row(draws.at(row))));
        batch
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
        Matrix::new(isa, matrix, map.size).add_products(&self.values, &mut values);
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

impl Isa {
    /// Fills `values` with the [`Draws::normal`] of each address in turn.
    pub fn fill_normal(self, values: &mut [f32], mut addresses: impl Iterator<Item = Draws>) {
        // First some addresses and then their numbers, so that short rows fill whole vectors too.
        let mut some = [Draws::new(0); 256];
        for values in values.chunks_mut(some.len()) {
            some.iter_mut().zip(addresses.by_ref()).for_each(|(slot, address)| *slot = address);
            self.run(
                #[inline(always)]
                || {
                    for (value, address) in values.iter_mut().zip(&some) {
                        *value = address.normal();
                    }
                },
            );
        }
    }
}
