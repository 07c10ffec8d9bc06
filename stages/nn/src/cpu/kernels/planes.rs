//! Memory laid out for the kernels.

use super::simd::{Floats, LINE};
use bytemuck::{Pod, Zeroable};
use std::ops::{Deref, DerefMut};

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Aligned(Floats);

/// Floats that start on a cache line. It never shrinks, so a step allocates none of these.
#[derive(Clone, Debug, Default)]
pub(crate) struct Buffer {
    lines: Vec<Aligned>,
    length: usize,
}

impl Buffer {
    pub fn zeros(length: usize) -> Self {
        Self { lines: vec![Aligned::zeroed(); length.div_ceil(LINE)], length }
    }

    /// Sets the length. The values are whatever earlier use has left.
    pub fn reuse(&mut self, length: usize) -> &mut [f32] {
        if length > self.lines.len() * LINE {
            *self = Self::zeros(length);
        }
        self.length = length;
        self
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}

/// Matrices of one shape: the operands or the products of a layer's multiplications. Rows are
/// whole lines, whose spare columns hold anything.
#[derive(Debug, Default)]
pub(crate) struct Planes {
    values: Buffer,
    pub rows: usize,
    /// From one row to the next, in floats.
    pub pitch: usize,
    /// From one plane to the next, in floats.
    pub spacing: usize,
}

impl Planes {
    pub fn reuse(&mut self, planes: usize, rows: usize, columns: usize) {
        // Odd numbers of lines, or a column's values would all fight for the same few cache sets.
        let lines = columns.div_ceil(LINE);
        let lines = if lines > 2 { lines | 1 } else { lines };
        (self.rows, self.pitch, self.spacing) = (rows, lines * LINE, ((rows * lines) | 1) * LINE);
        self.values.reuse(planes * self.spacing);
    }

    /// All that follows this place.
    #[inline(always)]
    pub fn at(&self, plane: usize, row: usize, column: usize) -> &[f32] {
        &self.values[plane * self.spacing + row * self.pitch + column..]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, plane: usize, row: usize, column: usize) -> &mut [f32] {
        &mut self.values[plane * self.spacing + row * self.pitch + column..]
    }
}
