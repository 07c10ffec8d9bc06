//! What a device offers: operations on batches and networks that only it can read.

use crate::{Arrays, Draws, Formula, Plan, State, Transform, Update};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A device that trains networks.
///
/// A sample's random draws are at `draws.at(its row)`, and sums over samples go in a fixed order.
/// So a result depends on neither the number of threads nor on earlier calls, beyond the
/// [`State`] that they left.
pub trait Backend: Sync {
    /// Samples of one size.
    type Batch: Send + Sync;
    /// A plan with its state, and the gradient gathered since the last update.
    type Network: Send;
    /// A loss's mean over a batch, which the device may still be working out.
    type Mean: Clone + Send;
    /// Whether operations are only queued, and run while the caller goes on. Then it pays to
    /// [`Self::submit`] a whole step at once, and to [`Self::read`] the losses only now and then.
    const QUEUES: bool;

    fn upload(&self, values: Vec<f32>, size: usize) -> Result<Self::Batch, Fault>;
    fn download(&self, batch: Self::Batch) -> Result<Vec<f32>, Fault>;
    fn select(&self, batch: &Self::Batch, rows: &[usize]) -> Result<Self::Batch, Fault>;
    /// Standard normal numbers. Value `j` of row `i` is `draws.at(i).at(j).normal()`.
    fn normal(&self, rows: Range<usize>, size: usize, draws: Draws) -> Result<Self::Batch, Fault>;
    /// `a + t·(b − a)`, with one `t` of `shares` for each sample.
    fn lerp(&self, a: &Self::Batch, b: &Self::Batch, shares: &[f32]) -> Result<Self::Batch, Fault>;
    fn transform(&self, batch: &Self::Batch, transform: Transform) -> Result<Self::Batch, Fault>;
    /// `x·A + b` for each sample `x`, in f32. The samples of `map` are the rows of `A`, and then `b`.
    fn affine(&self, batch: &Self::Batch, map: &Self::Batch) -> Result<Self::Batch, Fault>;
    /// The gradient of `batch`: the sum over its transforms, given the gradient of each.
    fn transform_gradient(
        &self,
        batch: &Self::Batch,
        parts: &[(Transform, Self::Batch)],
    ) -> Result<Self::Batch, Fault>;

    /// `state` must have been made for `plan`.
    fn network(&self, plan: &Plan, state: &State) -> Result<Self::Network, Fault>;
    fn state(&self, network: &Self::Network) -> Result<State, Fault>;
    /// The gradient gathered so far, shaped as the weights are.
    fn gradient(&self, network: &Self::Network) -> Result<Arrays, Fault>;

    /// It takes a batch for each of the plan's inputs.
    fn forward(
        &self,
        network: &mut Self::Network,
        inputs: &[&Self::Batch],
        mode: Mode,
    ) -> Result<Self::Batch, Fault>;
    /// Adds to the network's gradient, given that of the output of its last pass, a [`Mode::Learn`].
    fn backward(&self, network: &mut Self::Network, gradient: &Self::Batch) -> Result<(), Fault>;
    /// Adds the gradient of the weighted terms to the network's, and gives each term's unweighted
    /// mean. Their batches are of one length. A network with batch norm takes only one term.
    fn add_gradient(
        &self,
        network: &mut Self::Network,
        terms: &[Term<Self::Batch>],
    ) -> Result<Vec<Self::Mean>, Fault>;
    /// A term's unweighted mean, and its gradient by the first input. The network has no batch
    /// norm, and the loss no [`Formula::Steepness`].
    fn input_gradient(
        &self,
        network: &mut Self::Network,
        term: &Term<Self::Batch>,
    ) -> Result<(Self::Mean, Self::Batch), Fault>;
    /// Takes one step along the gradient and clears it.
    fn update(&self, network: &mut Self::Network, update: Update) -> Result<(), Fault>;

    /// Ends a step: operations that will come again with other draws, rows and rates.
    fn submit(&self) -> Result<(), Fault>;
    /// It waits for all earlier operations.
    fn read(&self, means: &[Self::Mean]) -> Result<Vec<f64>, Fault>;
}

/// What goes wrong on a GPU. The networks on it are then in no state to be saved.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the GPU ran out of memory")]
    OutOfMemory,
    #[error("{0}")]
    Failed(String),
}

/// What a backend rounds the operands of its matrix products to. Weights, sums and all else are f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F32,
    /// Eight significant bits, in layers with at least 16 channels or units on both sides.
    Bf16,
}

/// How a forward pass treats dropout and batch norm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// No dropout; batch norm uses its running statistics. Each sample is on its own.
    Infer,
    /// With dropout; batch norm uses the batch's statistics, and updates its running ones.
    Sample(Draws),
    /// As `Sample`, and remembered for [`Backend::backward`].
    Learn(Draws),
}

impl Mode {
    pub(crate) fn draws(self) -> Option<Draws> {
        match self {
            Self::Infer => None,
            Self::Sample(draws) | Self::Learn(draws) => Some(draws),
        }
    }
}

/// One term of a network's loss: `weight` times the mean of `loss` over a batch.
#[derive(Debug)]
pub struct Term<'a, Batch> {
    pub inputs: &'a [&'a Batch],
    pub loss: &'a Formula,
    /// One for each number of each sample's output, if the loss reads [`Formula::Target`].
    pub targets: &'a [f32],
    pub weight: f32,
    /// For dropout.
    pub draws: Draws,
}

impl<Batch> Term<'_, Batch> {
    /// Whether its loss reads [`Formula::Steepness`], which `plan` must then allow.
    pub(crate) fn reads_steepness(&self, plan: &Plan) -> bool {
        let reads = self.loss.reads(&Formula::Steepness);
        assert!(!reads || plan.output() == 1 && plan.is_piecewise_linear());
        reads
    }
}
