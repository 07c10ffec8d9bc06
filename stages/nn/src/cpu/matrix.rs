//! The layers' matrix product, for a fixed matrix that is no layer's.

use super::kernels::{
    gemm::{Product, Strides},
    planes::Buffer,
    simd::{Isa, LINE},
};

/// A matrix of f32, packed to multiply rows by.
#[derive(Debug)]
pub struct Matrix {
    isa: Isa,
    rows: usize,
    columns: usize,
    packed: Buffer,
}

impl Matrix {
    /// `values` lie row after row, and are not empty.
    pub fn new(isa: Isa, values: &[f32], columns: usize) -> Self {
        let rows = values.len() / columns;
        let mut packed = Buffer::zeros(rows * columns.next_multiple_of(LINE));
        for (row, values) in values.chunks(columns).enumerate() {
            for (line, values) in values.chunks(LINE).enumerate() {
                packed[(line * rows + row) * LINE..][..values.len()].copy_from_slice(values);
            }
        }
        Self { isa, rows, columns, packed }
    }

    /// Adds `samples` times this matrix to `sums`, row by row. No row's result depends on another.
    pub fn add_products(&self, samples: &[f32], sums: &mut [f32]) {
        let (rows, lines) = (samples.len() / self.rows, self.columns.div_ceil(LINE));
        assert_eq!(sums.len(), rows * self.columns);
        let (b, c) = (Strides::packed(self.rows), Strides::rows(lines * LINE));
        let product = Product { rows, lines, depth: self.rows, a: self.rows, b, c, add: true };
        if c.row == self.columns {
            return product.run::<false>(self.isa, samples, &self.packed, sums);
        }
        let mut padded = Buffer::zeros(rows * c.row);
        product.run::<false>(self.isa, samples, &self.packed, &mut padded);
        for (sums, products) in sums.chunks_mut(self.columns).zip(padded.chunks(c.row)) {
            super::kernels::activation::add(sums, products);
        }
    }
}
