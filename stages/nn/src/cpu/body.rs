//! A network's weights, and the three passes through a chain of its tuned layers.

use super::{
    kernels::{activation, simd::Isa},
    linear::{Backward, Gradient, Linear, each_run},
    norm::Norm,
    pass::{Dropout, Keep, Pass, Scratch, Trace},
    stretch::{Op, Stretch},
};
use crate::{
    Plan, Precision, State,
    geometry::Crop,
    plan::{Operation, Step, Value},
};
use dfdx::tensor::Cpu;
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Body {
    isa: Isa,
    pub plan: Plan,
    pub stretches: Vec<Stretch>,
    pub device: Cpu,
    /// One for each step of the plan.
    pub units: Vec<Unit>,
}

#[derive(Debug)]
pub(super) enum Unit {
    Linear(Box<Linear>),
    Norm(Box<Norm>),
    /// A step without weights.
    Plain,
}

/// What a backward pass is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Goal {
    /// It adds to the weights' gradient, and stops short of the network's inputs.
    Weights,
    Inputs,
    /// As `Inputs`, and the traces keep what [`Body::replay`] needs, with or without `biases`.
    Replay {
        biases: bool,
    },
}

/// The memory of one thread.
#[derive(Debug, Default)]
pub(super) struct Workspace {
    pub scratch: Scratch,
    /// At least one for each step of the plan.
    pub traces: Vec<Trace>,
    /// A lane's, with one for each step, while the weights' gradient is gathered.
    pub gradients: Vec<Gradient>,
}

impl Body {
    pub fn new(isa: Isa, precision: Precision, plan: &Plan, state: &State) -> Self {
        let device = Cpu::default();
        let units = plan.steps.iter().enumerate().map(|(index, &step)| match step.operation {
            Operation::Linear(geometry) => {
                Unit::Linear(Linear::new(isa, precision, state, step, &geometry).into())
            }
            Operation::Norm => Unit::Norm(Norm::new(isa, state, step, index).into()),
            _ => Unit::Plain,
        });
        let (units, stretches) = (units.collect(), Stretch::split(plan));
        Self { isa, plan: plan.clone(), stretches, device, units }
    }

    /// The first step of a stretch, if its products are best made ahead for many blocks at once.
    pub fn ahead_of(&self, stretch: &Stretch) -> Option<(&Linear, Value)> {
        let Op::Chain(chain) = stretch.ops.first()? else { return None };
        let Unit::Linear(linear) = &self.units[chain.start] else { return None };
        linear.goes_ahead().then_some((linear, self.plan.steps[chain.start].from))
    }

    pub fn forward(
        &self,
        chain: Range<usize>,
        samples: usize,
        dropout: Dropout,
        keep: Keep,
        workspace: &mut Workspace,
    ) {
        for index in chain {
            let (step, trace) = (&self.plan.steps[index], &mut workspace.traces[index]);
            workspace.scratch.pass(samples, dropout, |pass| {
                match (&self.units[index], step.operation) {
                    (Unit::Linear(linear), _) => linear.forward(pass, trace, keep),
                    (_, Operation::Crop(kept)) => crop(step, kept, pass),
                    _ => activate(self.isa, step, pass, trace),
                }
            });
        }
    }

    /// Without `onward`, it does not work out the gradient of the chain's input.
    pub fn backward(
        &self,
        chain: Range<usize>,
        samples: usize,
        (goal, onward): (Goal, bool),
        Workspace { scratch, traces, gradients }: &mut Workspace,
    ) {
        for index in chain.clone().rev() {
            let (step, trace) = (&self.plan.steps[index], &mut traces[index]);
            let also = match goal {
                Goal::Weights => Backward::Add(&mut gradients[index]),
                Goal::Inputs => Backward::Nothing,
                Goal::Replay { biases } => Backward::Keep { biases },
            };
            let onward = onward || index > chain.start;
            scratch.pass(samples, Dropout::default(), |pass| {
                match (&self.units[index], step.operation) {
                    (Unit::Linear(linear), _) => linear.backward(pass, trace, also, onward),
                    (_, Operation::Crop(kept)) => uncrop(step, kept, pass),
                    _ => gate(pass, trace),
                }
            });
        }
    }

    /// The forward pass with its gates frozen; see [`Linear::replay`].
    pub fn replay(&self, chain: Range<usize>, factors: &[f32], workspace: &mut Workspace) {
        let Workspace { scratch, traces, gradients } = workspace;
        for index in chain {
            let (step, trace) = (&self.plan.steps[index], &traces[index]);
            scratch.pass(factors.len(), Dropout::default(), |pass| {
                match (&self.units[index], step.operation) {
                    (Unit::Linear(linear), _) => {
                        let onward = index + 1 < self.plan.steps.len();
                        linear.replay(pass, trace, factors, &mut gradients[index], onward)
                    }
                    (_, Operation::Crop(kept)) => crop(step, kept, pass),
                    _ => gate(pass, trace),
                }
            });
        }
    }
}

fn activate(isa: Isa, step: &Step, pass: Pass, trace: &mut Trace) {
    let (results, gates) = (pass.to.reuse(pass.from.len()), trace.gates.reuse(pass.from.len()));
    results.copy_from_slice(pass.from);
    each_run(
        isa,
        0..pass.samples,
        (step.output, step.dropout > 0.0),
        #[inline(always)]
        |sample, at| {
            let (values, dropout) = (&mut results[at.clone()], pass.dropout.of(step, sample));
            activation::forward(values, &[0.0; 512], step.activation, dropout, &mut gates[at]);
        },
    );
}

fn gate(pass: Pass, trace: &Trace) {
    let products = pass.from.iter().zip(trace.gates.iter()).map(|(value, gate)| value * gate);
    pass.to.reuse(pass.from.len()).iter_mut().zip(products).for_each(|(to, it)| *to = it);
}

fn crop(step: &Step, kept: Crop, pass: Pass) {
    let results = pass.to.reuse(pass.samples * step.output);
    for (to, from) in results.chunks_mut(step.output).zip(pass.from.chunks(step.input)) {
        to.chunks_mut(kept.run)
            .zip(kept.runs())
            .for_each(|(to, run)| to.copy_from_slice(&from[run]));
    }
}

fn uncrop(step: &Step, kept: Crop, pass: Pass) {
    let results = pass.to.reuse(pass.samples * step.input);
    results.fill(0.0);
    for (to, from) in results.chunks_mut(step.input).zip(pass.from.chunks(step.output)) {
        from.chunks(kept.run)
            .zip(kept.runs())
            .for_each(|(from, run)| to[run].copy_from_slice(from));
    }
}
