//! A layer's weights: their products with its lowered samples, and the gradient that they gather.

use super::{
    kernels::{
        multiplier::Multiplier,
        planes::{Planes, View},
    },
    lowering::Lowering,
    parameter::Descent,
    slab::{Slab, SlabGradient},
};
use crate::{
    Arrays, State,
    geometry::{Geometry, Side},
};
use rayon::prelude::*;

/// The weights of a large dense layer come from memory, not from a cache, so what counts is how
/// often they and their gradient are gone through.
pub(super) fn is_large(geometry: &Geometry) -> bool {
    geometry.is_dense() && geometry.wide_channels.min(geometry.narrow_channels) >= 512
}

#[derive(Debug)]
pub(super) struct Weights {
    slabs: Vec<Slab>,
    /// Of the wide side and the narrow one.
    columns: [usize; 2],
    pub is_large: bool,
}

/// What one lane has gathered of the weights' gradient.
#[derive(Debug, Default)]
pub(super) struct Gradient {
    slabs: Vec<SlabGradient>,
    /// Until then, `slabs` means nothing.
    has_sums: bool,
    /// Rows of each side whose product is still to be added. A large layer keeps these while they
    /// are smaller than that product, which the update then makes a slab at a time, in cache.
    waiting: [Vec<f32>; 2],
}

impl Gradient {
    pub fn clear(&mut self) {
        self.has_sums = false;
        self.waiting.iter_mut().for_each(Vec::clear);
    }
}

impl Weights {
    pub fn new(multiplier: Multiplier, state: &State, name: &str, lowering: &Lowering) -> Self {
        let columns = [lowering.wide_columns, lowering.narrow_columns];
        let is_large = is_large(&lowering.geometry);
        Self { slabs: Slab::split(multiplier, state, name, lowering), columns, is_large }
    }

    /// `product = operand · weights`, where `operand` is of the side `from`.
    pub fn multiply(&self, from: Side, operand: View, mut product: Planes<&mut [f32]>) {
        self.slabs.iter().for_each(|slab| slab.multiply(from, operand, &mut product, 0));
    }

    /// A large layer's product with many rows of its wide side, whose columns the threads share.
    /// It gives each run of columns, with its length.
    pub fn multiply_in_parallel(&self, operand: View) -> Vec<(Planes, usize)> {
        let runs =
            self.slabs.par_chunk_by(|a, b| a.columns(Side::Narrow) == b.columns(Side::Narrow));
        let multiply = |slabs: &[Slab]| {
            let (columns, mut product) = (slabs[0].columns(Side::Narrow), Planes::default());
            product.reuse(1, operand.rows, columns.len());
            for slab in slabs {
                slab.multiply(Side::Wide, operand, &mut product.view_mut(), columns.start);
            }
            (product, columns.len())
        };
        runs.map(multiply).collect()
    }

    /// Adds `wideᵀ · narrow` to `gradient`.
    pub fn correlate(&self, sides: [View; 2], gradient: &mut Gradient) {
        let [wide, narrow] = self.columns;
        let rows = gradient.waiting[0].len() / wide + sides[0].rows;
        if self.is_large && rows * (wide + narrow) <= wide * narrow {
            for ((waiting, side), columns) in
                gradient.waiting.iter_mut().zip(sides).zip(self.columns)
            {
                (0..side.rows).for_each(|row| waiting.extend(&side.at(0, row, 0)[..columns]));
            }
            return;
        }
        let add = std::mem::replace(&mut gradient.has_sums, true);
        gradient.slabs.resize_with(self.slabs.len(), Vec::new);
        for (slab, gradient) in self.slabs.iter().zip(&mut gradient.slabs) {
            slab.correlate(sides, gradient, add);
        }
    }

    /// Steps along the sum of the lanes' gradients, taken in order.
    pub fn update(&mut self, descent: &Descent, lanes: &[&Gradient]) {
        let waiting = self.waiting(lanes);
        self.slabs.par_iter_mut().enumerate().for_each_init(Vec::new, |late, (index, slab)| {
            slab.update(descent, &parts(slab, index, lanes, &waiting, late));
        });
    }

    /// Writes the sum of the lanes' gradients to `arrays`.
    pub fn gradient(&self, lanes: &[&Gradient], arrays: &mut Arrays) {
        let waiting = self.waiting(lanes);
        for (index, slab) in self.slabs.iter().enumerate() {
            slab.gradient(&parts(slab, index, lanes, &waiting, &mut Vec::new()), arrays);
        }
    }

    pub fn save(&self, state: &mut State) {
        self.slabs.iter().for_each(|slab| slab.weights.save(state));
    }

    /// The rows that wait in all the lanes, if any do.
    fn waiting(&self, lanes: &[&Gradient]) -> Option<[Planes; 2]> {
        let rows = lanes.iter().map(|lane| lane.waiting[0].len()).sum::<usize>() / self.columns[0];
        let of_side = |side: usize| {
            let (columns, mut all) = (self.columns[side], Planes::default());
            all.reuse(1, rows, columns);
            let rows = lanes.iter().flat_map(|lane| lane.waiting[side].chunks(columns));
            for (row, values) in rows.enumerate() {
                all.at_mut(0, row, 0)[..columns].copy_from_slice(values);
            }
            all
        };
        (rows > 0).then(|| [0, 1].map(of_side))
    }
}

/// The gradients that sum to that of a slab: the lanes', and `late`, which it makes of the waiting rows.
fn parts<'a>(
    slab: &Slab,
    index: usize,
    lanes: &[&'a Gradient],
    waiting: &Option<[Planes; 2]>,
    late: &'a mut SlabGradient,
) -> Vec<&'a SlabGradient> {
    let late = waiting.as_ref().map(|sides| {
        slab.correlate(sides.each_ref().map(Planes::view), late, false);
        &*late
    });
    lanes.iter().filter(|lane| lane.has_sums).map(|lane| &lane.slabs[index]).chain(late).collect()
}
