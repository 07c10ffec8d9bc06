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
#[derive(Clone, Copy, Debug)]
pub(crate) struct Planes<Values = Buffer> {
    values: Values,
    pub rows: usize,
    /// From one row to the next, in floats.
    pub pitch: usize,
    /// From one plane to the next, in floats.
    pub spacing: usize,
}

pub(crate) type View<'a> = Planes<&'a [f32]>;

impl Default for Planes {
    fn default() -> Self {
        Self { values: Buffer::default(), rows: 0, pitch: 0, spacing: 0 }
    }
}

impl Planes {
    pub fn reuse(&mut self, planes: usize, rows: usize, columns: usize) {
        // Odd numbers of lines, or a column's values would all fight for the same few cache sets.
        let lines = columns.div_ceil(LINE);
        let lines = if lines > 2 { lines | 1 } else { lines };
        (self.rows, self.pitch, self.spacing) = (rows, lines * LINE, ((rows * lines) | 1) * LINE);
        self.values.reuse(planes * self.spacing);
    }

    pub fn view(&self) -> View<'_> {
        Planes { values: &self.values, rows: self.rows, pitch: self.pitch, spacing: self.spacing }
    }

    pub fn view_mut(&mut self) -> Planes<&mut [f32]> {
        let Self { rows, pitch, spacing, .. } = *self;
        Planes { values: &mut self.values, rows, pitch, spacing }
    }
}

impl<Values: Deref<Target = [f32]>> Planes<Values> {
    /// Rows of so many `columns`, end to end, as one plane.
    pub fn over(values: Values, columns: usize) -> Self {
        Self { rows: values.len() / columns, pitch: columns, spacing: 0, values }
    }

    /// All that follows this place.
    #[inline(always)]
    pub fn at(&self, plane: usize, row: usize, column: usize) -> &[f32] {
        &self.values[plane * self.spacing + row * self.pitch + column..]
    }
}

impl<Values: DerefMut<Target = [f32]>> Planes<Values> {
    #[inline(always)]
    pub fn at_mut(&mut self, plane: usize, row: usize, column: usize) -> &mut [f32] {
        &mut self.values[plane * self.spacing + row * self.pitch + column..]
    }
}
