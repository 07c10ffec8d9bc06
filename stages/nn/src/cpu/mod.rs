//! The CPU backend: dfdx's tensors, tape and optimisers around tuned kernels.
//!
//! A batch is cut into *blocks* of samples, and each block goes through all the layers before the
//! next starts. Blocks are dealt to *lanes*, which rayon runs in parallel. Each lane sums its own
//! gradient, and the lanes are summed in order. The cut depends only on the batch's length, so the
//! number of threads changes no byte.

mod batch;
mod block;
mod kernels;
mod linear;
mod lowering;
mod network;
mod norm;
mod objective;
mod parameter;
mod slab;
mod transform;

pub use batch::Batch;
pub use kernels::simd::Isa;
pub use network::Network;

use crate::{
    Arrays, Backend, Draws, Fault, Loss, Mode, Plan, Precision, State, Term, Transform, Update,
};
use block::Block;
use objective::{Worker, Workspace};
use parameter::Descent;
use rayon::prelude::*;
use std::{ops::Range, sync::Mutex};

/// The most samples in a block. Fewer would not pay for reading a large dense layer's weights.
const BLOCK: usize = 16;
/// A network whose layers all have at most so many values takes twice as many, which still stay in
/// the L1 cache and halve what is spent on each block and lane.
const NARROW: usize = 256;
/// The most lanes. Each holds a whole gradient.
const LANES: usize = 8;

/// It works in the rayon pool that it is called from.
#[derive(Debug)]
pub struct Cpu {
    isa: Isa,
    precision: Precision,
    /// Those not in use. The last one put back is still in cache, and is taken first.
    workspaces: Mutex<Vec<Workspace>>,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new(Isa::best(), Precision::F32)
    }
}

impl Cpu {
    pub fn new(isa: Isa, precision: Precision) -> Self {
        Self { isa, precision, workspaces: Mutex::default() }
    }

    /// A lower bound on the bytes that training takes, on batches of `rows`. A network that goes
    /// through [`Backend::backward`] holds a layer's values for the `whole_batch`.
    pub fn memory(plan: &Plan, rows: usize, whole_batch: bool) -> u64 {
        // The weights, two moments, two packed copies, the lanes' gradients and a saved state.
        let copies = 5 + blocks(plan, rows).len().min(LANES) + 4;
        let sizes = || plan.steps.iter().map(|step| step.output);
        let traces = 2 * blocks(plan, rows)[0].len() * sizes().sum::<usize>();
        let values = if whole_batch { rows * sizes().max().unwrap_or(0) } else { 0 };
        (size_of::<f32>() * (copies * plan.parameters() + traces + values)) as u64
    }

    fn with_workspace<T>(&self, work: impl FnOnce(Workspace) -> (Workspace, T)) -> T {
        let idle = || self.workspaces.lock().expect("nothing panics under this lock");
        let workspace = idle().pop().unwrap_or_default();
        let (workspace, result) = work(workspace);
        idle().push(workspace);
        result
    }
}

/// The rows of each block of a batch.
fn blocks(plan: &Plan, rows: usize) -> Vec<Range<usize>> {
    let is_narrow = plan.steps.iter().all(|step| step.input.max(step.output) <= NARROW);
    let size = rows.div_ceil(rows.div_ceil(if is_narrow { 2 * BLOCK } else { BLOCK }).max(2));
    (0..rows).step_by(size).map(|first| first..rows.min(first + size)).collect()
}

/// Whether a batch of so many blocks keeps only each run's input, and has its backward pass repeat
/// the forward one. That costs a GAN a hundredth of its time, and saves it most of its memory.
fn repeats(blocks: usize) -> bool {
    blocks > LANES
}

impl Backend for Cpu {
    type Batch = Batch;
    type Network = Network;
    type Mean = f64;
    const QUEUES: bool = false;

    fn upload(&self, values: Vec<f32>, size: usize) -> Result<Batch, Fault> {
        assert!(!values.is_empty() && values.len().is_multiple_of(size));
        Ok(Batch { values, size })
    }

    fn download(&self, batch: Batch) -> Result<Vec<f32>, Fault> {
        Ok(batch.values)
    }

    fn select(&self, batch: &Batch, rows: &[usize]) -> Result<Batch, Fault> {
        Ok(batch.select(rows))
    }

    fn normal(&self, rows: Range<usize>, size: usize, draws: Draws) -> Result<Batch, Fault> {
        Ok(Batch::normal(rows, size, draws))
    }

    fn mix(&self, a: &Batch, b: &Batch, draws: Draws) -> Result<Batch, Fault> {
        Ok(a.mix(self.isa, b, draws))
    }

    fn transform(&self, batch: &Batch, transform: Transform) -> Result<Batch, Fault> {
        Ok(transform::apply(self.isa, transform, batch))
    }

    fn affine(&self, batch: &Batch, map: &Batch) -> Result<Batch, Fault> {
        Ok(batch.affine(self.isa, map))
    }

    fn transform_gradient(
        &self,
        batch: &Batch,
        parts: &[(Transform, Batch)],
    ) -> Result<Batch, Fault> {
        let mut sum = Batch::zeros(batch.rows(), batch.size);
        for (transform, gradient) in parts {
            transform::add_gradient(self.isa, *transform, batch, gradient, &mut sum);
        }
        Ok(sum)
    }

    fn network(&self, plan: &Plan, state: &State) -> Result<Network, Fault> {
        Ok(Network::new(self.isa, self.precision, plan, state))
    }

    fn state(&self, network: &Network) -> Result<State, Fault> {
        Ok(network.state())
    }

    fn gradient(&self, network: &Network) -> Result<Arrays, Fault> {
        Ok(network.gradient())
    }

    fn forward(&self, network: &mut Network, input: &Batch, mode: Mode) -> Result<Batch, Fault> {
        assert_eq!(input.size, network.body.plan.input);
        let (draws, keep) = (mode.draws(), matches!(mode, Mode::Learn(_)));
        let rows = blocks(&network.body.plan, input.rows());
        network.blocks.resize_with(rows.len(), Block::default);
        network
            .blocks
            .iter_mut()
            .zip(rows)
            .for_each(|(block, rows)| block.load(&input.values, input.size, rows));
        network.draws = draws;
        let repeats = repeats(network.blocks.len());
        for run in network.runs() {
            network.blocks.par_iter_mut().for_each(|block| {
                self.with_workspace(|mut workspace| {
                    let Workspace { block: spare, scratch } = &mut workspace;
                    if repeats {
                        if keep {
                            let (values, trace) = block.at(run.start);
                            trace.input.reuse(values.len()).copy_from_slice(values);
                        }
                        spare.set(&block.values, &block.rows);
                        spare.forward(&network.body, run.clone(), scratch, draws, false);
                        block.set(&spare.values, &spare.rows);
                    } else {
                        block.forward(&network.body, run.clone(), scratch, draws, keep);
                    }
                    (workspace, ())
                });
            });
            if let Some((norm, blocks)) = network.norm(run.end) {
                norm.forward(blocks, draws);
            }
        }
        let outputs: Vec<&[f32]> = network.blocks.iter().map(|block| &*block.values).collect();
        Ok(Batch { values: outputs.concat(), size: network.body.plan.output() })
    }

    fn backward(&self, network: &mut Network, gradient: &Batch) -> Result<(), Fault> {
        assert_eq!(gradient.size, network.body.plan.output());
        network
            .blocks
            .iter_mut()
            .for_each(|block| block.load(&gradient.values, gradient.size, block.rows.clone()));
        let (share, repeats) =
            (network.blocks.len().div_ceil(LANES), repeats(network.blocks.len()));
        network.open_lanes(network.blocks.len().div_ceil(share));
        for run in network.runs().into_iter().rev() {
            if let Some((norm, blocks)) = network.norm(run.end) {
                norm.backward(blocks);
            }
            network.blocks.par_chunks_mut(share).zip(&mut network.lanes).for_each(
                |(blocks, lane)| {
                    self.with_workspace(|mut workspace| {
                        let (body, Workspace { block: spare, scratch }) =
                            (&network.body, &mut workspace);
                        for block in blocks {
                            if repeats {
                                spare.set(&block.traces[run.start].input, &block.rows);
                                spare.forward(body, run.clone(), scratch, network.draws, true);
                                spare.set(&block.values, &block.rows);
                                spare.backward(body, run.clone(), scratch, Some(lane), false);
                                block.set(&spare.values, &spare.rows);
                            } else {
                                block.backward(body, run.clone(), scratch, Some(lane), false);
                            }
                        }
                        (workspace, ())
                    });
                },
            );
        }
        Ok(())
    }

    fn accumulate(&self, scorer: &mut Network, terms: &[Term<Batch>]) -> Result<Vec<f64>, Fault> {
        let count = terms[0].input.rows();
        assert!(terms.iter().all(|term| (term.input.rows(), term.input.size) == (count, scorer.body.plan.input)));
        let blocks = blocks(&scorer.body.plan, count);
        let shares = blocks.par_chunks(blocks.len().div_ceil(LANES));
        scorer.open_lanes(shares.len());
        let lanes = shares.zip(&mut scorer.lanes).map(|(blocks, lane)| {
            self.with_workspace(|workspace| {
                let worker = Worker::new(&scorer.body, workspace, Some(std::mem::take(lane)));
                let sums =
                    Vec::from_iter(terms.iter().map(|&Term { input, loss, weight, draws }| {
                        let run = |rows: &Range<usize>| {
                            worker.run(
                                &input.values,
                                rows.clone(),
                                loss,
                                weight / count as f32,
                                draws,
                            )
                        };
                        blocks.iter().map(run).sum::<f64>()
                    }));
                let (workspace, gradients) = worker.finish();
                *lane = gradients.expect("they were put in");
                (workspace, sums)
            })
        });
        let lanes: Vec<Vec<f64>> = lanes.collect();
        Ok((0..terms.len())
            .map(|term| lanes.iter().map(|sums| sums[term]).sum::<f64>() / count as f64)
            .collect())
    }

    fn input_gradient(
        &self,
        scorer: &mut Network,
        input: &Batch,
        weight: f32,
        draws: Draws,
    ) -> Result<(f64, Batch), Fault> {
        assert_eq!(input.size, scorer.body.plan.input);
        let (count, blocks) = (input.rows(), blocks(&scorer.body.plan, input.rows()));
        let mut gradient = Batch::zeros(count, input.size);
        let parts = gradient.values.par_chunks_mut(blocks[0].len() * input.size).zip(blocks);
        let sums = parts.map(|(part, rows)| {
            self.with_workspace(|workspace| {
                let worker = Worker::new(&scorer.body, workspace, None);
                let sum =
                    worker.run(&input.values, rows, Loss::Score, weight / count as f32, draws);
                let (workspace, _) = worker.finish();
                part.copy_from_slice(&workspace.block.values);
                (workspace, sum)
            })
        });
        Ok((sums.collect::<Vec<f64>>().iter().sum::<f64>() / count as f64, gradient))
    }

    fn update(&self, network: &mut Network, rule: Update) -> Result<(), Fault> {
        let number = network.updates.saturating_add(1);
        network.update(&Descent { isa: self.isa, rule, number });
        Ok(())
    }

    fn submit(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn read(&self, means: &[f64]) -> Result<Vec<f64>, Fault> {
        Ok(means.into())
    }
}
