//! A term's loss and gradient on one block, which goes forward and back while it is in cache.
//!
//! The gradient of a steepness is a second derivative, which dfdx lacks. But a piecewise-linear
//! network needs none. Let `ℓ` be a sample's output and `u = ∇ₓℓ`; the formula gives `c = ∂loss/∂ℓ`
//! and `r = ∂loss/∂‖u‖`. With the gates frozen, `ℓ` is linear in `x` and the biases, and `‖u‖` is the
//! output for `u/‖u‖` with no biases. So the weights' gradient is that of one more forward pass, of
//! `r·u/‖u‖ + c·x` with the biases times `c`, whose backward pass is the one that gave `u`.

use super::{
    batch::Batch,
    body::Goal,
    loss::{self, Loss, Operands},
    pass::{Dropout, Keep},
    tape::{Chains, Derived, Owned, Recording, Worker},
};
use crate::{Formula, Term, plan::Value};
use dfdx::tensor::NoneTape;
use std::ops::Range;

/// Some rows of a term. The network has no batch norm.
pub(super) struct Objective<'a> {
    pub worker: &'a Worker,
    pub term: &'a Term<'a, Batch>,
    pub rows: &'a Range<usize>,
}

impl Objective<'_> {
    /// Adds to the weights' gradient, and gives the sum of the losses.
    pub fn add_gradient(&self) -> f64 {
        match self.term.reads_steepness(&self.worker.body.plan) {
            true => self.add_steepness_gradient(),
            false => self.backpropagate(Goal::Weights).0,
        }
    }

    /// The sum of the losses, and the gradient of the first input.
    pub fn input_gradient(&self) -> (f64, Vec<f32>) {
        let (sum, mut derived) = self.backpropagate(Goal::Inputs);
        (sum, derived.take(0))
    }

    fn backpropagate(&self, goal: Goal) -> (f64, Derived) {
        let recording = self.forward(goal);
        let loss = self.loss(recording.value(self.output()), &[]);
        (loss.sum, recording.backward(&self.worker.body.device, [(self.output(), loss.by_output)]))
    }

    fn add_steepness_gradient(&self) -> f64 {
        let biases =
            [Formula::Output, Formula::LogSoftmax].iter().any(|it| self.term.loss.reads(it));
        let (body, recording) = (&self.worker.body, self.forward(Goal::Replay { biases }));
        let (outputs, ones) = (recording.value(self.output()), vec![1.0; self.rows.len()]);
        let slopes = recording.backward(&body.device, [(self.output(), ones)]).take(0);
        let (size, input) = (body.plan.inputs[0], self.term.inputs[0].part(self.rows));
        let lengths = Vec::from_iter(slopes.chunks(size).map(norm));
        let loss = self.loss(outputs, &lengths);

        let direction = || {
            let mut direction = slopes.clone();
            for (sample, (u, x)) in direction.chunks_mut(size).zip(input.chunks(size)).enumerate() {
                // A norm has no derivative at zero; its least subgradient there is zero.
                let length = lengths[sample];
                let along = if length > 1e-20 { loss.by_steepness[sample] / length } else { 0.0 };
                let factor = loss.by_output[sample];
                u.iter_mut().zip(x).for_each(|(u, x)| *u = along * *u + factor * x);
            }
            direction
        };
        let known = |value| if value == 0 { direction() } else { self.input(value) };
        let (known, chains) = ((self.rows.len(), known), Chains::Replay(&loss.by_output));
        self.worker.record::<NoneTape>(&body.stretches[0], known, chains, Goal::Weights);
        loss.sum
    }

    fn forward(&self, goal: Goal) -> Recording<Owned> {
        let dropout = Dropout(Some(self.term.draws), self.rows.start);
        let keep = if goal == Goal::Weights { Keep::Inputs } else { Keep::Gates };
        let chains = Chains::Run { dropout, keep };
        let known = (self.rows.len(), |value| self.input(value));
        self.worker.record(&self.worker.body.stretches[0], known, chains, goal)
    }

    fn loss(&self, outputs: Vec<f32>, steepness: &[f32]) -> Loss {
        let (Self { worker, term, rows }, width) = (self, self.worker.body.plan.output());
        let targets = term.targets.get(rows.start * width..rows.end * width).unwrap_or_default();
        let (operands, count) =
            (Operands { outputs, width, targets, steepness }, term.inputs[0].rows());
        loss::differentiate(&worker.body.device, term.loss, operands, term.weight / count as f32)
    }

    fn input(&self, value: Value) -> Vec<f32> {
        self.term.inputs[value].part(self.rows).into()
    }

    fn output(&self) -> Value {
        self.worker.body.plan.values() - 1
    }
}

/// In eight running sums, which the compiler can keep in vectors.
fn norm(values: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for values in values.chunks(sums.len()) {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value).powi(2));
    }
    sums.iter().sum::<f64>().sqrt() as f32
}
