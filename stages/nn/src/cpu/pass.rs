//! What one tuned layer works with, and what it remembers for the backward pass.

use super::kernels::planes::{Buffer, Planes};
use crate::{Draws, plan::Step};

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub gates: Buffer,
    /// For each group, a linear layer's lowered input or output gradient.
    pub planes: Vec<Planes>,
    /// That of all the groups, where the samples are their own plane.
    pub flat: Buffer,
    /// A linear layer's bias gradient, or a batch norm's normalised input.
    pub sums: Buffer,
}

/// What a forward pass leaves in the traces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Keep {
    Nothing,
    /// Enough for the gradient of the inputs.
    Gates,
    /// Those and each layer's input, for the gradient of the weights.
    Inputs,
}

/// The samples on their way through a chain of layers, and memory that no layer needs once it is done.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    /// The last layer's output or, on the way back, its gradient.
    pub values: Buffer,
    /// The next layer's products, if they have been made ahead.
    pub ahead: Vec<f32>,
    results: Buffer,
    operand: Planes,
    product: Planes,
}

pub(super) struct Pass<'a> {
    pub samples: usize,
    pub dropout: Dropout,
    pub from: &'a mut Buffer,
    pub ahead: &'a [f32],
    pub to: &'a mut Buffer,
    pub operand: &'a mut Planes,
    pub product: &'a mut Planes,
}

/// The draws for dropout, if it is on, and the row of a block's first sample.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dropout(pub Option<Draws>, pub usize);

impl Dropout {
    pub fn of(self, step: &Step, sample: usize) -> Option<(f32, Draws)> {
        let draws = self.0.filter(|_| step.dropout > 0.0)?;
        Some((step.dropout, draws.at(self.1 + sample).at(step.layer)))
    }
}

impl Scratch {
    /// Replaces the values with what `layer` makes of them.
    pub fn pass(&mut self, samples: usize, dropout: Dropout, layer: impl FnOnce(Pass)) {
        let Self { values, ahead, results, operand, product } = self;
        let ahead = &std::mem::take(ahead);
        layer(Pass { samples, dropout, from: values, ahead, to: results, operand, product });
        std::mem::swap(values, results);
    }
}
