//! A few samples of a batch, as they wait for a batch norm or for the backward pass.

use super::pass::Trace;
use crate::Plan;
use std::ops::Range;

/// The most samples in a block. Fewer would not pay for reading a large dense layer's weights.
const BLOCK: usize = 16;
/// A network whose layers all have at most so many values takes twice as many, which still stay in
/// the L1 cache and halve what is spent on each block and lane.
const NARROW: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Block {
    /// Their rows in the batch.
    pub rows: Range<usize>,
    /// Each of the plan's values that is still needed, and the gradient of each so far.
    pub values: Vec<Vec<f32>>,
    pub gradients: Vec<Vec<f32>>,
    /// The value, or the gradient, that a batch norm is working on.
    pub current: Vec<f32>,
    /// One for each step of the plan.
    pub traces: Vec<Trace>,
}

/// The rows of each block of a batch.
pub(super) fn cut(plan: &Plan, rows: usize) -> Vec<Range<usize>> {
    let is_narrow = plan.steps.iter().all(|step| step.input.max(step.output) <= NARROW);
    let size = rows.div_ceil(rows.div_ceil(if is_narrow { 2 * BLOCK } else { BLOCK }).max(2));
    (0..rows).step_by(size).map(|first| first..rows.min(first + size)).collect()
}

impl Block {
    pub fn new(plan: &Plan) -> Self {
        Self {
            values: vec![Vec::new(); plan.values()],
            gradients: vec![Vec::new(); plan.values()],
            traces: plan.steps.iter().map(|_| Trace::default()).collect(),
            ..Self::default()
        }
    }

    /// The current values, and the trace of one step.
    pub fn at(&mut self, step: usize) -> (&mut [f32], &mut Trace) {
        (&mut self.current, &mut self.traces[step])
    }
}
