//! Launches the kernels that take a batch from one step's result to the next one's operand.

use super::{
    command::{Argument, Slot, Variables},
    layout::View,
    memory::Buffer,
    stream::Stream,
    sum::Sum,
};
use crate::{Activation, Fault, plan::Step};

/// A thread has so many samples under way at once. `GROUP` in layer.cu.
const GROUP: usize = 4;
/// So many threads fill a large card. Beyond that each takes more samples, which leaves fewer
/// partial sums of a bias's gradient.
const THREADS: usize = 1 << 18;

/// A step's activation and dropout, with the memory for their derivative at each value. That is one
/// byte where the activation is piecewise linear, and a float where it is smooth.
#[derive(Clone, Copy)]
pub(super) struct Gates {
    step: Step,
    /// Null if they are not kept.
    address: u64,
}

impl Gates {
    pub fn unkept(step: Step) -> Self {
        Self { step, address: 0 }
    }

    /// From the sample `first` on.
    pub fn kept(step: Step, buffer: &Buffer, first: usize) -> Self {
        let bytes = Self::bytes(&step);
        Self { step, address: if bytes == 0 { 0 } else { buffer.at(first * bytes) } }
    }

    /// For one sample.
    pub fn bytes(step: &Step) -> usize {
        match step.activation.slope() {
            Some(1.0) if step.dropout == 0.0 => 0,
            Some(_) => step.output,
            None => step.output * size_of::<f32>(),
        }
    }
}

impl Argument for Gates {
    fn slot(&self, _: &mut Variables) -> Slot {
        let Step { activation, dropout, .. } = self.step;
        // The kernels' `Curve`, and the slope of a straight one below zero.
        let curve = match activation {
            Activation::Linear
            | Activation::Relu
            | Activation::LeakyRelu
            | Activation::Leaky(_) => 0,
            Activation::Tanh => 1,
            Activation::Sigmoid => 2,
            Activation::Gelu => 3,
            Activation::Silu => 4,
        };
        let slope = activation.slope().unwrap_or(0.0);
        [self.address, curve, u64::from(slope.to_bits()) | u64::from(dropout.to_bits()) << 32, 0]
    }
}

pub(super) struct Transfer {
    /// The values in one sample.
    pub size: usize,
    pub samples: usize,
    pub from: View,
    pub to: View,
}

/// How a transfer is dealt to threads. Each takes `width` values in a row of `share` samples.
struct Grid {
    width: usize,
    share: usize,
    threads: usize,
}

impl Transfer {
    /// `channels` is the length of a bias that is read too.
    fn grid(&self, channels: Option<usize>) -> Grid {
        let in_fours = self.from.is_in_fours()
            && self.to.is_in_fours()
            && channels.is_none_or(|it| it.is_multiple_of(4));
        let width = if in_fours { 4 } else { 1 };
        let threads = |share| self.samples.div_ceil(share) * (self.size / width);
        let share = GROUP * (threads(GROUP) / THREADS).max(1);
        Grid { width, share, threads: threads(share) }
    }

    /// The forward pass. `draws` is the address of each sample's draws for dropout, or null.
    pub fn activate(
        &self,
        stream: &Stream,
        bias: Option<&Buffer>,
        gates: Gates,
        draws: u64,
    ) -> Result<(), Fault> {
        let (Self { size, samples, from, to }, channels) = (self, gates.step.channels);
        let Grid { width, share, threads } = self.grid(bias.map(|_| channels));
        let kernel = if width == 4 { "activate_fours" } else { "activate" };
        let arguments: [&dyn Argument; _] =
            [size, samples, &share, from, to, &gates, &bias, &channels, &draws];
        stream.launch(kernel, threads, &arguments)
    }

    /// A plain copy from one layout to the other.
    pub fn copy(&self, stream: &Stream) -> Result<(), Fault> {
        self.launch_carry(stream, &0u64, None, 0)
    }

    /// Multiplies by the gates. With a `bias`, it also adds the results of so many of the first
    /// samples to that gradient.
    pub fn carry(
        &self,
        stream: &Stream,
        gates: Gates,
        bias: Option<(&Buffer, usize)>,
    ) -> Result<(), Fault> {
        let Some((gradient, summed)) = bias else {
            return self.launch_carry(stream, &gates, None, 0);
        };
        let (Grid { width, threads, .. }, channels) = (self.grid(None), gates.step.channels);
        let values = &stream.empty(threads * width)?;
        self.launch_carry(stream, &gates, Some(values), summed)?;
        Sum { values, factors: None, shape: [1, threads * width / channels, channels] }
            .add_to(stream, gradient)
    }

    fn launch_carry(
        &self,
        stream: &Stream,
        gates: &dyn Argument,
        sums: Option<&Buffer>,
        summed: usize,
    ) -> Result<(), Fault> {
        let (Self { size, samples, from, to }, Grid { width, share, threads }) =
            (self, self.grid(None));
        let kernel = if width == 4 { "carry_fours" } else { "carry" };
        stream.launch(kernel, threads, &[size, samples, &share, from, to, gates, &sums, &summed])
    }
}
