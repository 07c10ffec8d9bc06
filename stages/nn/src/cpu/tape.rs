//! Runs a stretch of a network on dfdx's tape, for one block of samples.
//!
//! A chain of tuned layers is a custom operation. Every other step is written with dfdx's own
//! operations in [`compose`], and so needs no gradient of ours.

use super::{
    body::{Body, Goal, Workspace},
    kernels::activation,
    pass::{Dropout, Keep},
    stretch::{Op, Stretch},
};
use crate::{
    Activation,
    plan::{Operation, Step, Value},
};
use dfdx::prelude::*;
use std::{cell::RefCell, ops::Range, rc::Rc, sync::Arc};

/// A row for each sample.
pub(super) type Samples<T = NoneTape> = Tensor<(usize, usize), f32, Cpu, T>;
pub(super) type Owned = OwnedTape<f32, Cpu>;

/// How the chains get their results.
#[derive(Clone, Copy)]
pub(super) enum Chains<'a> {
    Run {
        dropout: Dropout,
        keep: Keep,
    },
    /// They have run before, so their results are known and their traces are in the workspace.
    /// A tape cannot wait on another thread for the backward pass, so it is written again.
    Known,
    /// By [`Body::replay`], with these factors.
    Replay(&'a [f32]),
}

/// One thread's work on a network. The tape's operations hold it too, until they have run.
pub(super) struct Worker {
    pub body: Arc<Body>,
    pub workspace: Rc<RefCell<Workspace>>,
}

/// The values of a stretch that has run, and its tape.
pub(super) struct Recording<T> {
    tensors: Vec<Option<Samples>>,
    tape: T,
}

/// The gradients that a tape has given.
pub(super) struct Derived {
    tensors: Vec<Option<Samples>>,
    gradients: Gradients<f32, Cpu>,
}

impl Worker {
    /// `known` gives the values that the stretch reads, for so many `samples`.
    pub fn record<T: Tape<f32, Cpu>>(
        &self,
        stretch: &Stretch,
        (samples, known): (usize, impl Fn(Value) -> Vec<f32>),
        chains: Chains,
        goal: Goal,
    ) -> Recording<T> {
        let (body, plan) = (&*self.body, &self.body.plan);
        let tensor =
            |value, numbers| body.device.tensor_from_vec(numbers, (samples, plan.size(value)));
        let (mut tensors, mut tape) = (vec![None; plan.values()], T::default());
        for &value in &stretch.reads {
            tensors[value] = Some(tensor(value, known(value)));
        }
        for op in &stretch.ops {
            let (read, value) = (|value| known_tensor(&tensors, value), plan.result(op.last()));
            let result = match op {
                Op::Dfdx(index) => {
                    let step = &plan.steps[*index];
                    let from = read(step.from).clone().put_tape(tape);
                    let output;
                    (output, tape) = compose(step, from, read).split_tape();
                    output
                }
                Op::Chain(chain) => {
                    let input = read(plan.steps[chain.start].from);
                    let numbers = self.run(chain, input, chains).unwrap_or_else(|| known(value));
                    let output = tensor(value, numbers);
                    if T::OWNS_TAPE {
                        self.add_backward(&mut tape, chain.clone(), [input, &output], goal);
                    }
                    output
                }
            };
            tensors[value] = Some(result);
        }
        Recording { tensors, tape }
    }

    /// A chain's result, unless it is known.
    fn run(&self, chain: &Range<usize>, input: &Samples, chains: Chains) -> Option<Vec<f32>> {
        let (workspace, &(samples, size)) = (&mut *self.workspace.borrow_mut(), input.shape());
        input.copy_into(workspace.scratch.values.reuse(samples * size));
        match chains {
            Chains::Run { dropout, keep } => {
                self.body.forward(chain.clone(), samples, dropout, keep, workspace)
            }
            Chains::Replay(factors) => self.body.replay(chain.clone(), factors, workspace),
            Chains::Known => return None,
        }
        Some(workspace.scratch.values.to_vec())
    }

    fn add_backward(
        &self,
        tape: &mut impl Tape<f32, Cpu>,
        chain: Range<usize>,
        ends: [&Samples; 2],
        goal: Goal,
    ) {
        let (body, workspace) = (Arc::clone(&self.body), Rc::clone(&self.workspace));
        let (samples, [input, output]) = (ends[0].shape().0, ends.map(Samples::ghost));
        let onward =
            goal != Goal::Weights || !body.plan.is_input(body.plan.steps[chain.start].from);
        tape.add_backward_op(move |gradients: &mut Gradients<f32, Cpu>| {
            let (workspace, seed) =
                (&mut *workspace.borrow_mut(), gradients.get_or_alloc_mut(&output)?);
            workspace.scratch.values.reuse(seed.len()).copy_from_slice(seed);
            body.backward(chain, samples, (goal, onward), workspace);
            if onward {
                activation::add(gradients.get_or_alloc_mut(&input)?, &workspace.scratch.values);
            }
            Ok(())
        });
    }
}

/// A step that has no tuned kernel. `read` gives the second value, if it takes two.
fn compose<'a, T: Tape<f32, Cpu>>(
    step: &Step,
    from: Samples<T>,
    read: impl Fn(Value) -> &'a Samples,
) -> Samples<T> {
    let (samples, positions) = (from.shape().0, step.positions());
    let result = (samples, step.output);
    match (step.operation, step.activation) {
        // The derivative of dfdx 0.13's `accurate_gelu` is wrong.
        (Operation::Activate, Activation::Gelu) => from.fast_gelu(),
        (Operation::Activate, Activation::Silu) => {
            let (values, tape) = from.split_tape();
            values.clone().put_tape(tape).sigmoid() * values
        }
        (Operation::Average, _) => {
            let by_position = from.reshape_like(&(samples, step.input / step.output, step.output));
            by_position.mean::<_, Axis<1>>()
        }
        (Operation::Sum(other), _) => from + read(other).clone(),
        (Operation::Concat(other), _) => {
            let by_position = |size: usize| (samples * positions, size / positions);
            let first = from.reshape_like(&by_position(step.input));
            let second = read(other).clone().reshape_like(&by_position(step.output - step.input));
            (first, second).concat_along(Axis::<1>).reshape_like(&result)
        }
        (Operation::Dot(weights), _) => {
            (from * read(weights).clone()).sum::<_, Axis<1>>().reshape_like(&result)
        }
        _ => unreachable!("it is a batch norm, or part of a chain"),
    }
}

fn known_tensor(tensors: &[Option<Samples>], value: Value) -> &Samples {
    tensors[value].as_ref().expect("a value is made before it is read")
}

impl<T> Recording<T> {
    pub fn value(&self, value: Value) -> Vec<f32> {
        let tensor = known_tensor(&self.tensors, value);
        let mut numbers = vec![0.0; tensor.shape().num_elements()];
        tensor.copy_into(&mut numbers);
        numbers
    }
}

impl Recording<Owned> {
    /// Runs the tape backwards, from the gradients of some values.
    pub fn backward(
        self,
        device: &Cpu,
        seeds: impl IntoIterator<Item = (Value, Vec<f32>)>,
    ) -> Derived {
        let Self { tensors, mut tape } = self;
        // dfdx starts only from one number. This one stands for the loss, whose gradients are known.
        let loss: Tensor<Rank0, f32, Cpu> = device.zeros();
        for (value, seed) in seeds {
            let tensor = known_tensor(&tensors, value).ghost();
            tape.add_backward_op(move |gradients: &mut Gradients<f32, Cpu>| {
                gradients.get_or_alloc_mut(&tensor).map(|gradient| gradient.copy_from_slice(&seed))
            });
        }
        Derived { gradients: loss.put_tape(tape).backward(), tensors }
    }
}

impl Derived {
    /// The gradient of a value that the stretch has read.
    pub fn take(&mut self, value: Value) -> Vec<f32> {
        take_gradient(&mut self.gradients, known_tensor(&self.tensors, value))
    }
}

pub(super) fn take_gradient(gradients: &mut Gradients<f32, Cpu>, tensor: &Samples) -> Vec<f32> {
    std::mem::take(gradients.get_or_alloc_mut(tensor).expect("there is memory for a block"))
}
