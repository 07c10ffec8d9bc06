//! A scorer's losses on dfdx's tape. The whole network is one custom operation on it.
//!
//! The penalty needs a second derivative, which dfdx lacks, but a piecewise-linear network has an
//! exact way round. Its operation gives each sample's logit `ℓ` and `‖u‖`, where `u = ∇ₓℓ`, and the
//! tape brings back `c = ∂loss/∂ℓ` and `r = ∂loss/∂‖u‖`. With the gates frozen, `ℓ` is linear in
//! `x` and the biases, and `‖u‖` is the output for `u/‖u‖` with no biases. So the weights'
//! gradient is that of one more forward pass, of `r·u/‖u‖ + c·x` with the biases times `c`, whose
//! backward pass is the one that gave `u`.

use super::{
    block::{Block, Scratch},
    linear::Gradient,
    network::Body,
};
use crate::{Draws, Loss};
use dfdx::prelude::*;
use std::{cell::RefCell, ops::Range, rc::Rc, sync::Arc};

type Traced<S = (usize,)> = Tensor<S, f32, Cpu, OwnedTape<f32, Cpu>>;

/// A thread's memory.
#[derive(Debug, Default)]
pub(super) struct Workspace {
    pub block: Block,
    pub scratch: Scratch,
}

/// One thread's work on a scorer. The tape's operation holds it too, until it has run.
pub(super) struct Worker {
    body: Arc<Body>,
    held: Rc<RefCell<Held>>,
}

struct Held {
    workspace: Workspace,
    /// Without them, the backward pass gives the input's gradient.
    gradients: Option<Vec<Gradient>>,
}

impl Worker {
    pub fn new(body: &Arc<Body>, workspace: Workspace, gradients: Option<Vec<Gradient>>) -> Self {
        Self { body: Arc::clone(body), held: Rc::new(RefCell::new(Held { workspace, gradients })) }
    }

    pub fn finish(self) -> (Workspace, Option<Vec<Gradient>>) {
        let held = Rc::into_inner(self.held).expect("every tape has run").into_inner();
        (held.workspace, held.gradients)
    }

    /// The sum of `loss` over some rows of a batch. It backpropagates `weight` times that.
    pub fn run(
        &self,
        batch: &[f32],
        rows: Range<usize>,
        loss: Loss,
        weight: f32,
        draws: Draws,
    ) -> f64 {
        let Body { plan, device, .. } = &*self.body;
        let losses = match loss {
            Loss::Score if plan.sigmoid_head => self.logits(batch, rows, draws).sigmoid(),
            Loss::Score => self.logits(batch, rows, draws),
            Loss::CrossEntropy(labels) => {
                let labels = device.tensor_from_vec(labels[rows.clone()].to_vec(), (rows.len(),));
                self.logits(batch, rows, draws).bce_with_logits(labels)
            }
            Loss::Penalty => {
                let (logits, mut norms) = self.logits_and_norms(batch, rows, draws);
                if plan.sigmoid_head {
                    norms = norms * logits.with_empty_tape().sigmoid() * logits.negate().sigmoid();
                }
                (norms - 1.0).square()
            }
        };
        let sum: Traced<Rank0> = losses.sum();
        let value = sum.array();
        (sum * weight).backward();
        value.into()
    }

    fn forward(
        &self,
        batch: &[f32],
        rows: Range<usize>,
        draws: Draws,
        keep: bool,
    ) -> Tensor<(usize,), f32, Cpu> {
        let (body, Workspace { block, scratch }) =
            (&*self.body, &mut self.held.borrow_mut().workspace);
        block.load(batch, body.plan.input, rows);
        block.forward(body, 0..body.units.len(), scratch, Some(draws), keep);
        body.device.tensor_from_vec(block.values.to_vec(), (block.rows.len(),))
    }

    fn logits(&self, batch: &[f32], rows: Range<usize>, draws: Draws) -> Traced {
        let learns = self.held.borrow().gradients.is_some();
        let logits = self.forward(batch, rows, draws, learns);
        let (body, held, output) = (Arc::clone(&self.body), Rc::clone(&self.held), logits.ghost());
        let mut tape = OwnedTape::default();
        tape.add_backward_op(move |tape: &mut Gradients<f32, Cpu>| {
            let Held { workspace: Workspace { block, scratch }, gradients } =
                &mut *held.borrow_mut();
            block.values.copy_from_slice(tape.get_or_alloc_mut(&output)?);
            block.backward(&body, 0..body.units.len(), scratch, gradients.as_deref_mut(), false);
            Ok(())
        });
        logits.put_tape(tape)
    }

    fn logits_and_norms(
        &self,
        batch: &[f32],
        rows: Range<usize>,
        draws: Draws,
    ) -> (Traced, Traced) {
        let (body, held, size) =
            (Arc::clone(&self.body), Rc::clone(&self.held), self.body.plan.input);
        let input = batch[rows.start * size..rows.end * size].to_vec();
        let logits = self.forward(batch, rows, draws, false);
        let lengths: Vec<f32> = {
            let Workspace { block, scratch } = &mut held.borrow_mut().workspace;
            block.values.fill(1.0);
            block.backward(&body, 0..body.units.len(), scratch, None, true);
            block.values.chunks(size).map(norm).collect()
        };
        let norms = body.device.tensor_from_vec(lengths.clone(), (lengths.len(),));

        let outputs = (logits.ghost(), norms.ghost());
        let mut tape = OwnedTape::default();
        tape.add_backward_op(move |tape: &mut Gradients<f32, Cpu>| {
            let Held { workspace: Workspace { block, scratch }, gradients } =
                &mut *held.borrow_mut();
            let of_logits = tape.get_or_alloc_mut(&outputs.0)?.to_vec();
            let of_norms = tape.get_or_alloc_mut(&outputs.1)?;
            for (sample, (u, x)) in
                block.values.chunks_mut(size).zip(input.chunks(size)).enumerate()
            {
                // A norm has no derivative at zero; its least subgradient there is zero.
                let along =
                    if lengths[sample] > 1e-20 { of_norms[sample] / lengths[sample] } else { 0.0 };
                u.iter_mut().zip(x).for_each(|(u, x)| *u = along * *u + of_logits[sample] * x);
            }
            block.replay(
                &body,
                scratch,
                &of_logits,
                gradients.as_deref_mut().expect("a penalty trains weights"),
            );
            Ok(())
        });
        (logits.leaky_traced(), norms.put_tape(tape))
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
