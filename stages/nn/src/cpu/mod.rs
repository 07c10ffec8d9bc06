//! The CPU backend: a network runs on dfdx's tape, with tuned kernels as custom operations.
//!
//! A batch is cut into *blocks* of samples, and each block goes through all the layers before the
//! next starts. Blocks are dealt to *lanes*, which rayon runs in parallel. Each lane sums its own
//! gradient, and the lanes are summed in order. The cut depends only on the batch's length, so the
//! number of threads changes no byte.

mod batch;
mod block;
mod body;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod kernels;
mod linear;
mod loss;
mod lowering;
mod matrix;
mod network;
mod norm;
mod objective;
mod parameter;
mod pass;
mod slab;
mod stretch;
mod tape;
mod transform;
mod weights;
mod workers;

pub use batch::Batch;
pub use kernels::simd::Isa;
pub use matrix::Matrix;
pub use network::Network;

use crate::{
    Arrays, Backend, Draws, Fault, Mode, Plan, Precision, State, Term, Transform, Update,
    plan::Operation,
};
use body::Body;
use network::LANES;
use parameter::Descent;
use std::ops::Range;
use workers::Workers;

/// It works in the rayon pool that it is called from.
#[derive(Debug)]
pub struct Cpu {
    isa: Isa,
    precision: Precision,
    workers: Workers,
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new(Isa::best(), Precision::F32)
    }
}

impl Cpu {
    pub fn new(isa: Isa, precision: Precision) -> Self {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        heap::retain();
        Self { isa, precision, workers: Workers::default() }
    }

    /// A lower bound on the bytes that training takes, on batches of `rows`. A network that goes
    /// through [`Backend::backward`] holds a layer's values for the `whole_batch`.
    pub fn memory(plan: &Plan, rows: usize, whole_batch: bool) -> u64 {
        // The weights, a moment and a saved state; and a packed copy and the lanes' gradients, which
        // a large dense layer may do without.
        let large = plan.steps.iter().map(|step| match step.operation {
            Operation::Linear(it) if weights::is_large(&it) => it.weights().iter().product(),
            _ => 0,
        });
        let others = plan.parameters() - large.sum::<usize>();
        let held = 6 * plan.parameters() + (1 + block::cut(plan, rows).len().min(LANES)) * others;
        let sizes = || plan.steps.iter().map(|step| step.output);
        let traces = 2 * block::cut(plan, rows)[0].len() * sizes().sum::<usize>();
        let values = if whole_batch { rows * sizes().max().unwrap_or(0) } else { 0 };
        (size_of::<f32>() * (held + traces + values)) as u64
    }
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
        Ok(Batch::normal(self.isa, rows, size, draws))
    }

    fn lerp(&self, a: &Batch, b: &Batch, shares: &[f32]) -> Result<Batch, Fault> {
        Ok(a.lerp(self.isa, b, shares))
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
        Ok(Network::new(Body::new(self.isa, self.precision, plan, state), state.updates))
    }

    fn state(&self, network: &Network) -> Result<State, Fault> {
        Ok(network.state())
    }

    fn gradient(&self, network: &Network) -> Result<Arrays, Fault> {
        Ok(network.gradient())
    }

    fn forward(
        &self,
        network: &mut Network,
        inputs: &[&Batch],
        mode: Mode,
    ) -> Result<Batch, Fault> {
        Ok(network.forward(&self.workers, inputs, mode))
    }

    fn backward(&self, network: &mut Network, gradient: &Batch) -> Result<(), Fault> {
        network.backward(&self.workers, gradient);
        Ok(())
    }

    fn add_gradient(
        &self,
        network: &mut Network,
        terms: &[Term<Batch>],
    ) -> Result<Vec<f64>, Fault> {
        Ok(network.add_gradient(&self.workers, terms))
    }

    fn input_gradient(
        &self,
        network: &mut Network,
        term: &Term<Batch>,
    ) -> Result<(f64, Batch), Fault> {
        Ok(network.input_gradient(&self.workers, term))
    }

    fn update(&self, network: &mut Network, rule: Update) -> Result<(), Fault> {
        let number = network.updates.saturating_add(1);
        network.update(&Descent::new(self.isa, rule, number));
        Ok(())
    }

    fn submit(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn read(&self, means: &[f64]) -> Result<Vec<f64>, Fault> {
        Ok(means.into())
    }
}
