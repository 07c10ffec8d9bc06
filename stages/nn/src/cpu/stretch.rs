//! How a plan's steps are grouped into operations on dfdx's tape.
//!
//! Tuned layers that follow each other are *one* operation, a chain. As separate operations, each
//! would copy its result into a new tensor and its gradient into another.

use crate::{
    Plan,
    plan::{Operation, Step, Value},
};
use std::ops::Range;

#[derive(Debug)]
pub(super) enum Op {
    /// Tuned steps, each of which alone reads the one before.
    Chain(Range<usize>),
    /// A step that dfdx's own operations make up.
    Dfdx(usize),
}

/// The steps between two batch norms, which take each sample alone and so fit one block's tape.
#[derive(Debug)]
pub(super) struct Stretch {
    pub ops: Vec<Op>,
    /// The step after it, which is a batch norm unless the network has ended.
    pub end: usize,
    /// The earlier values that it reads, and those of its own that are needed after it.
    pub reads: Vec<Value>,
    pub leaves: Vec<Value>,
}

impl Op {
    /// Its last step.
    pub fn last(&self) -> usize {
        match self {
            Self::Chain(steps) => steps.end - 1,
            Self::Dfdx(step) => *step,
        }
    }
}

impl Stretch {
    pub fn split(plan: &Plan) -> Vec<Self> {
        let mut start = 0;
        let between = plan.steps.split(|step| step.operation == Operation::Norm).map(|steps| {
            start += steps.len() + 1;
            Self::new(plan, start - steps.len() - 1..start - 1)
        });
        between.collect()
    }

    fn new(plan: &Plan, steps: Range<usize>) -> Self {
        let mut ops = Vec::new();
        for index in steps.clone() {
            let follows = || plan.readers(plan.result(index - 1)).eq([(index, 0)]);
            match ops.last_mut() {
                _ if !is_tuned(&plan.steps[index]) => ops.push(Op::Dfdx(index)),
                Some(Op::Chain(chain)) if follows() => chain.end += 1,
                _ => ops.push(Op::Chain(index..index + 1)),
            }
        }
        let (first, end) = (plan.result(steps.start), plan.result(steps.end));
        let is_read = |&value: &Value| plan.readers(value).any(|(step, _)| steps.contains(&step));
        let is_left = |&value: &Value| {
            value + 1 == plan.values() || plan.readers(value).any(|(step, _)| step >= steps.end)
        };
        let (reads, leaves) = ((0..first).filter(is_read), (first..end).filter(is_left));
        Self { ops, end: steps.end, reads: reads.collect(), leaves: leaves.collect() }
    }
}

fn is_tuned(step: &Step) -> bool {
    step.activation.is_fused()
        && matches!(step.operation, Operation::Linear(_) | Operation::Crop(_) | Operation::Activate)
}
