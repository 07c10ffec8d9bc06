//! A [`Formula`] in dfdx's operations, whose tape gives its derivatives.

use super::tape::{Owned, Samples, take_gradient};
use crate::formula::{Binary, Formula, Unary};
use dfdx::prelude::*;

/// What a formula reads of some samples. What it does not read may be empty.
pub(super) struct Operands<'a> {
    pub outputs: Vec<f32>,
    /// Of one sample's output.
    pub width: usize,
    pub targets: &'a [f32],
    pub steepness: &'a [f32],
}

/// The sum of the samples' losses, and the gradients of a multiple of it.
pub(super) struct Loss {
    pub sum: f64,
    pub by_output: Vec<f32>,
    pub by_steepness: Vec<f32>,
}

struct Leaves<'a> {
    outputs: Samples,
    targets: &'a [f32],
    steepness: Option<Samples>,
}

pub(super) fn differentiate(
    device: &Cpu,
    formula: &Formula,
    operands: Operands,
    weight: f32,
) -> Loss {
    let Operands { outputs, width, targets, steepness } = operands;
    // Most of a WGAN's terms are this one, and a tape for each would slow a dense step.
    if *formula == Formula::Output {
        let (sum, by_output) = (outputs.iter().sum::<f32>().into(), vec![weight; outputs.len()]);
        return Loss { sum, by_output, by_steepness: Vec::new() };
    }
    let shape = (outputs.len() / width, width);
    let steepness =
        (!steepness.is_empty()).then(|| device.tensor_from_vec(steepness.into(), shape));
    let leaves = Leaves { outputs: device.tensor_from_vec(outputs, shape), targets, steepness };
    let sum: Tensor<Rank0, _, _, _> = leaves.evaluate(formula).sum();
    let (value, mut gradients) = (sum.array(), (sum * weight).backward());
    Loss {
        sum: value.into(),
        by_output: take_gradient(&mut gradients, &leaves.outputs),
        by_steepness: leaves.steepness.map_or(Vec::new(), |it| take_gradient(&mut gradients, &it)),
    }
}

impl Leaves<'_> {
    fn evaluate(&self, formula: &Formula) -> Samples<Owned> {
        let shape = *self.outputs.shape();
        let given = |numbers| self.outputs.device().tensor_from_vec(numbers, shape).leaky_traced();
        match formula {
            Formula::Output => self.outputs.leaky_trace(),
            Formula::LogSoftmax => self.outputs.leaky_trace().log_softmax::<Axis<1>>(),
            Formula::Target => given(self.targets.into()),
            Formula::Steepness => self.steepness.as_ref().expect("it was measured").leaky_trace(),
            Formula::Constant(constant) => given(vec![*constant; shape.num_elements()]),
            Formula::Unary(function, operand) => {
                let operand = self.evaluate(operand);
                match function {
                    Unary::Negate => operand.negate(),
                    Unary::Square => operand.square(),
                    Unary::Sigmoid => operand.sigmoid(),
                    Unary::Relu => operand.relu(),
                }
            }
            Formula::Binary(function, operands) => {
                let [left, right] = operands.each_ref().map(|it| self.evaluate(it));
                // dfdx refuses one tensor on both sides.
                let right = if operands[0] == operands[1] { right * 1.0 } else { right };
                match function {
                    Binary::Add => left + right,
                    Binary::Multiply => left * right,
                    Binary::CrossEntropy => left.bce_with_logits(right),
                }
            }
        }
    }
}
