//! A network on the CPU: how a batch is dealt to threads, and the gradient that they gather.

use super::{
    batch::Batch,
    block::{self, Block},
    body::{Body, Goal, Unit},
    kernels::activation,
    linear::Gradient,
    loss::{self, Operands},
    objective::Objective,
    parameter::Descent,
    pass::{Dropout, Keep},
    stretch::Stretch,
    tape::{Chains, Owned, Recording, Worker},
    workers::Workers,
};
use crate::{Arrays, Draws, Mode, State, Term};
use dfdx::tensor::{Cpu, NoneTape, Tape};
use rayon::prelude::*;
use std::{mem, ops::Range, sync::Arc};

/// The most lanes. Each holds a whole gradient.
pub(super) const LANES: usize = 8;

#[derive(Debug)]
pub struct Network {
    /// Shared with the tapes while they run, and with nothing otherwise.
    body: Arc<Body>,
    /// For each lane, a gradient for each step.
    lanes: Vec<Vec<Gradient>>,
    /// The last batch that went through [`Self::forward`], and its dropout.
    blocks: Vec<Block>,
    draws: Option<Draws>,
    pub(super) updates: u32,
}

impl Network {
    pub(super) fn new(body: Body, updates: u32) -> Self {
        Self { body: body.into(), lanes: Vec::new(), blocks: Vec::new(), draws: None, updates }
    }

    /// Whether the batch keeps only each stretch's inputs, and has its backward pass repeat the
    /// forward one. That costs a GAN a hundredth of its time, and saves it most of its memory.
    fn repeats(&self) -> bool {
        self.blocks.len() > LANES
    }

    pub(super) fn forward(&mut self, workers: &Workers, inputs: &[&Batch], mode: Mode) -> Batch {
        let rows = self.cut(inputs);
        self.blocks.resize_with(rows.len(), || Block::new(&self.body.plan));
        for (block, rows) in self.blocks.iter_mut().zip(rows) {
            block
                .values
                .iter_mut()
                .zip(inputs)
                .for_each(|(to, from)| *to = from.part(&rows).into());
            block.rows = rows;
        }
        self.draws = mode.draws();
        let (draws, keep) = (self.draws, matches!(mode, Mode::Learn(_)) && !self.repeats());
        let kept = if keep { Keep::Inputs } else { Keep::Nothing };
        for index in 0..self.body.stretches.len() {
            let (body, stretch) = (&self.body, &self.body.stretches[index]);
            let all = || stretch.ops.iter().map(|op| body.plan.result(op.last())).collect();
            let saved = if keep { all() } else { stretch.leaves.clone() };
            let run = |(block, ahead): (&mut Block, Vec<f32>)| {
                workers.run(body, &mut Vec::new(), |worker| {
                    worker.workspace.borrow_mut().scratch.ahead = ahead;
                    let chains =
                        Chains::Run { dropout: Dropout(draws, block.rows.start), keep: kept };
                    with_traces(worker, block, keep, |block| {
                        let recording = record::<NoneTape>(worker, stretch, block, chains);
                        saved
                            .iter()
                            .for_each(|&value| block.values[value] = recording.value(value));
                    });
                });
            };
            match body.ahead_of(stretch) {
                Some((linear, input)) => self.blocks.chunks_mut(LANES).for_each(|blocks| {
                    let inputs = Vec::from_iter(blocks.iter().map(|it| &it.values[input][..]));
                    let ahead = linear.multiply_ahead(&inputs);
                    blocks.par_iter_mut().zip(ahead).for_each(run);
                }),
                None => self.blocks.par_iter_mut().for_each(|block| run((block, Vec::new()))),
            }
            let (step, body) = (stretch.end, exclusive(&mut self.body));
            if let Some(Unit::Norm(norm)) = body.units.get_mut(step) {
                let (from, to) = (body.plan.steps[step].from, body.plan.result(step));
                for Block { values, current, .. } in &mut self.blocks {
                    *current =
                        if keep { values[from].clone() } else { mem::take(&mut values[from]) };
                }
                norm.forward(&mut self.blocks, draws);
                self.blocks.iter_mut().for_each(|it| it.values[to] = mem::take(&mut it.current));
            }
        }
        let plan = &self.body.plan;
        let outputs =
            Vec::from_iter(self.blocks.iter().map(|it| &it.values[plan.values() - 1][..]));
        Batch { values: outputs.concat(), size: plan.output() }
    }

    pub(super) fn backward(&mut self, workers: &Workers, gradient: &Batch) {
        assert_eq!(gradient.size, self.body.plan.output());
        for block in &mut self.blocks {
            block.gradients[self.body.plan.values() - 1] = gradient.part(&block.rows).into();
        }
        let (share, repeats, draws) =
            (self.blocks.len().div_ceil(LANES), self.repeats(), self.draws);
        self.open_lanes(self.blocks.len().div_ceil(share));
        for index in (0..self.body.stretches.len()).rev() {
            let (step, body) = (self.body.stretches[index].end, exclusive(&mut self.body));
            if let Some(Unit::Norm(norm)) = body.units.get_mut(step) {
                let (from, to) = (body.plan.steps[step].from, body.plan.result(step));
                self.blocks.iter_mut().for_each(|it| it.current = mem::take(&mut it.gradients[to]));
                norm.backward(&mut self.blocks);
                self.blocks
                    .iter_mut()
                    .for_each(|it| it.gradients[from] = mem::take(&mut it.current));
            }
            let (body, stretch) = (&self.body, &self.body.stretches[index]);
            self.blocks.par_chunks_mut(share).zip(&mut self.lanes).for_each(|(blocks, lane)| {
                workers.run(body, lane, |worker| {
                    for block in blocks {
                        let again = Chains::Run {
                            dropout: Dropout(draws, block.rows.start),
                            keep: Keep::Inputs,
                        };
                        let chains = if repeats { again } else { Chains::Known };
                        with_traces(worker, block, !repeats, |it| {
                            go_back(worker, stretch, it, chains)
                        });
                    }
                });
            });
        }
    }

    /// Gives each term's mean.
    pub(super) fn add_gradient(&mut self, workers: &Workers, terms: &[Term<Batch>]) -> Vec<f64> {
        let (count, blocks) = (terms[0].inputs[0].rows(), self.cut(terms[0].inputs));
        assert!(terms[1..].iter().all(|term| self.cut(term.inputs) == blocks));
        if self.body.plan.has_norm() {
            let [term] = terms else { panic!("a network with batch norm takes one term") };
            let Batch { values: outputs, size: width } =
                self.forward(workers, term.inputs, Mode::Learn(term.draws));
            let operands = Operands { outputs, width, targets: term.targets, steepness: &[] };
            let weight = term.weight / count as f32;
            let loss = loss::differentiate(&self.body.device, term.loss, operands, weight);
            self.backward(workers, &Batch { values: loss.by_output, size: width });
            return vec![loss.sum / count as f64];
        }
        let shares = blocks.par_chunks(blocks.len().div_ceil(LANES));
        self.open_lanes(shares.len());
        let lanes = shares.zip(&mut self.lanes).map(|(blocks, lane)| {
            workers.run(&self.body, lane, |worker| {
                let sum = |term| {
                    blocks
                        .iter()
                        .map(move |rows| Objective { worker, term, rows }.add_gradient())
                        .sum()
                };
                Vec::<f64>::from_iter(terms.iter().map(sum))
            })
        });
        let lanes: Vec<Vec<f64>> = lanes.collect();
        let mean = |term| lanes.iter().map(|sums| &sums[term]).sum::<f64>() / count as f64;
        (0..terms.len()).map(mean).collect()
    }

    pub(super) fn input_gradient(&self, workers: &Workers, term: &Term<Batch>) -> (f64, Batch) {
        assert!(!self.body.plan.has_norm() && !term.reads_steepness(&self.body.plan));
        let of_block = |rows: Range<usize>| {
            workers.run(&self.body, &mut Vec::new(), |worker| {
                Objective { worker, term, rows: &rows }.input_gradient()
            })
        };
        let (sums, parts): (Vec<f64>, Vec<_>) =
            self.cut(term.inputs).into_par_iter().map(of_block).unzip();
        let gradient = Batch { values: parts.concat(), size: term.inputs[0].size };
        (sums.iter().sum::<f64>() / gradient.rows() as f64, gradient)
    }

    pub(super) fn update(&mut self, update: &Descent) {
        exclusive(&mut self.body).units.par_iter_mut().enumerate().for_each(|(step, unit)| {
            match unit {
                Unit::Linear(linear) => linear.update(update, &of_step(&self.lanes, step)),
                Unit::Norm(norm) => norm.update(update),
                Unit::Plain => {}
            }
        });
        self.lanes.iter_mut().flatten().for_each(Gradient::clear);
        self.updates = update.number;
    }

    pub(super) fn gradient(&self) -> Arrays {
        let mut arrays = Arrays::zeros(&self.body.plan);
        for (step, unit) in self.body.units.iter().enumerate() {
            match unit {
                Unit::Linear(linear) => linear.gradient(&of_step(&self.lanes, step), &mut arrays),
                Unit::Norm(norm) => norm.gradient(&mut arrays),
                Unit::Plain => {}
            }
        }
        arrays
    }

    pub(super) fn state(&self) -> State {
        let mut state = State::blank(&self.body.plan, self.updates);
        for unit in &self.body.units {
            match unit {
                Unit::Linear(linear) => linear.save(&mut state),
                Unit::Norm(norm) => norm.save(&mut state),
                Unit::Plain => {}
            }
        }
        state
    }

    /// The rows of each block of these inputs, which must fit the plan.
    fn cut(&self, inputs: &[&Batch]) -> Vec<Range<usize>> {
        let (plan, rows) = (&self.body.plan, inputs[0].rows());
        assert!(
            inputs
                .iter()
                .map(|it| (it.rows(), it.size))
                .eq(plan.inputs.iter().map(|&it| (rows, it)))
        );
        block::cut(plan, rows)
    }

    /// Makes sure that there are gradients for that many lanes.
    fn open_lanes(&mut self, count: usize) {
        let lane = || self.body.units.iter().map(|_| Gradient::default()).collect();
        self.lanes.resize_with(self.lanes.len().max(count), lane);
    }
}

/// If the traces are to be the block's `own`, they stand in for the worker's while `work` runs.
fn with_traces(worker: &Worker, block: &mut Block, own: bool, work: impl FnOnce(&mut Block)) {
    let swap = |block: &mut Block| {
        if own {
            mem::swap(&mut worker.workspace.borrow_mut().traces, &mut block.traces);
        }
    };
    swap(block);
    work(block);
    swap(block);
}

fn record<T: Tape<f32, Cpu>>(
    worker: &Worker,
    stretch: &Stretch,
    block: &Block,
    chains: Chains,
) -> Recording<T> {
    let known = (block.rows.len(), |value: usize| block.values[value].clone());
    worker.record(stretch, known, chains, Goal::Weights)
}

/// Takes a block's gradients from what a stretch leaves to what it reads.
fn go_back(worker: &Worker, stretch: &Stretch, block: &mut Block, chains: Chains) {
    let recording = record::<Owned>(worker, stretch, block, chains);
    let seeds = stretch.leaves.iter().map(|&value| (value, mem::take(&mut block.gradients[value])));
    let mut derived = recording.backward(&worker.body.device, seeds);
    for &value in stretch.reads.iter().filter(|&&value| !worker.body.plan.is_input(value)) {
        let mut gradient = derived.take(value);
        activation::add(&mut gradient, &block.gradients[value]);
        block.gradients[value] = gradient;
    }
}

fn exclusive(body: &mut Arc<Body>) -> &mut Body {
    Arc::get_mut(body).expect("no tape outlives its pass")
}

fn of_step(lanes: &[Vec<Gradient>], step: usize) -> Vec<&Gradient> {
    lanes.iter().map(|lane| &lane[step]).collect()
}
