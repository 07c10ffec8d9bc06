//! A dense layer, a convolution or a transposed convolution, with its bias and activation.
//!
//! Samples go through a few at a time, as a *group*, so that their planes stay in cache.

use super::{
    kernels::{activation, multiplier::Multiplier, planes::Planes, simd::Isa},
    lowering::Lowering,
    parameter::{Descent, Parameter},
    pass::{Pass, Trace},
    slab::{Slab, SlabGradient},
};
use crate::{
    Arrays, Precision, State,
    geometry::{Geometry, Side},
    plan::Step,
};
use dfdx::tensor::Cpu;
use rayon::prelude::*;
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Linear {
    isa: Isa,
    step: Step,
    lowering: Lowering,
    input_side: Side,
    /// The most samples in a group.
    group: usize,
    slabs: Vec<Slab>,
    bias: Parameter,
    repeated_bias: Vec<f32>,
}

/// The gradient that one lane has gathered.
#[derive(Debug, Default)]
pub(super) struct Gradient {
    slabs: Vec<SlabGradient>,
    /// Laid out as `repeated_bias`. It is empty, and `slabs` means nothing, until something is added.
    bias: Vec<f32>,
}

impl Gradient {
    pub fn clear(&mut self) {
        self.bias.clear();
    }

    fn is_empty(&self) -> bool {
        self.bias.is_empty()
    }
}

/// What a backward pass does besides passing the gradient on.
pub(super) enum Backward<'a> {
    Nothing,
    /// Adds the weights' gradient.
    Add(&'a mut Gradient),
    /// Keeps the output's gradient in the trace, in place of the input, for [`Linear::replay`].
    Keep,
}

impl Linear {
    pub fn new(
        isa: Isa,
        precision: Precision,
        device: &Cpu,
        state: &State,
        step: Step,
        geometry: &Geometry,
    ) -> Self {
        let lowering = Lowering::new(geometry);
        let multiplier =
            Multiplier::new(isa, if geometry.is_thin() { Precision::F32 } else { precision });
        let bias = Parameter::whole(device, state, step.name("bias"));
        // Weights that fit the L2 cache cost little to read again for each group; others need
        // more rows to pay for their way from memory.
        let weights = lowering.taps.len() * lowering.wide_columns * lowering.narrow_columns;
        let rows = if weights <= 1 << 15 { 64 } else { 256 };
        Self {
            isa,
            step,
            lowering,
            input_side: geometry.input(),
            group: usize::div_ceil(rows, lowering.rows),
            slabs: Slab::split(multiplier, device, state, &step.name("weight"), &lowering),
            repeated_bias: repeat(&bias.values(), &step),
            bias,
        }
    }

    /// With `keep`, the trace holds the input for [`Backward::Add`]. It always holds the gates.
    pub fn forward(&self, pass: Pass, trace: &mut Trace, keep: bool) {
        let (Step { input, output, activation, .. }, isa) = (self.step, self.isa);
        let gates = trace.gates.reuse(pass.samples * output);
        let results = pass.to.reuse(pass.samples * output);
        for (index, group) in self.groups(pass.samples) {
            let operand = if keep { kept(&mut trace.planes, index) } else { &mut *pass.operand };
            self.lowering.lower(
                isa,
                self.input_side,
                &pass.from[span(&group, input)],
                input,
                operand,
            );
            self.multiply(
                self.input_side,
                operand,
                pass.product,
                &mut results[span(&group, output)],
                output,
            );
            each_sample(
                isa,
                group,
                output,
                #[inline(always)]
                |sample, at| {
                    let (bias, dropout) =
                        (&self.repeated_bias, pass.dropout.of(&self.step, sample));
                    activation::forward(
                        &mut results[at.clone()],
                        bias,
                        activation,
                        dropout,
                        &mut gates[at],
                    );
                },
            );
        }
    }

    /// From the output's gradient to the input's, if `onward`.
    pub fn backward(&self, pass: Pass, trace: &mut Trace, mut also: Backward, onward: bool) {
        let (Step { input, output, .. }, isa, side) =
            (self.step, self.isa, self.input_side.other());
        let (period, keep) = (self.repeated_bias.len(), matches!(also, Backward::Keep));
        let sums = trace.sums.reuse(period * if keep { pass.samples } else { 1 });
        sums.fill(0.0);
        let results = pass.to.reuse(pass.samples * input);
        for (index, group) in self.groups(pass.samples) {
            each_sample(
                isa,
                group.clone(),
                output,
                #[inline(always)]
                |sample, at| {
                    let sums = &mut sums[if keep { sample * period } else { 0 }..][..period];
                    activation::backward(&mut pass.from[at.clone()], &trace.gates[at], sums);
                },
            );
            let gradients = &pass.from[span(&group, output)];
            let operand = if keep { kept(&mut trace.planes, index) } else { &mut *pass.operand };
            self.lowering.lower(isa, side, gradients, output, operand);
            if onward {
                self.multiply(
                    side,
                    operand,
                    pass.product,
                    &mut results[span(&group, input)],
                    input,
                );
            }
            if let Backward::Add(gradient) = &mut also {
                self.correlate(&trace.planes[index], pass.operand, gradient);
            }
        }
        if let Backward::Add(gradient) = also {
            activation::add(&mut gradient.bias, sums);
        }
    }

    /// Runs forward again with the traced gates and each sample's bias times its `factors` entry,
    /// and adds the weights' gradient against the output gradient that [`Backward::Keep`] kept.
    pub fn replay(&self, pass: Pass, trace: &Trace, factors: &[f32], gradient: &mut Gradient) {
        let (Step { input, output, .. }, isa) = (self.step, self.isa);
        let results = pass.to.reuse(pass.samples * output);
        for (index, group) in self.groups(pass.samples) {
            self.lowering.lower(
                isa,
                self.input_side,
                &pass.from[span(&group, input)],
                input,
                pass.operand,
            );
            self.correlate(pass.operand, &trace.planes[index], gradient);
            self.multiply(
                self.input_side,
                pass.operand,
                pass.product,
                &mut results[span(&group, output)],
                output,
            );
            each_sample(
                isa,
                group,
                output,
                #[inline(always)]
                |sample, at| {
                    let (values, gates) = (&mut results[at.clone()], &trace.gates[at]);
                    activation::replay(values, &self.repeated_bias, factors[sample], gates);
                },
            );
        }
        let samples = trace.sums.chunks(self.repeated_bias.len()).zip(factors);
        for (sums, factor) in samples.filter(|(_, factor)| **factor != 0.0) {
            gradient.bias.iter_mut().zip(sums).for_each(|(bias, sum)| *bias += factor * sum);
        }
    }

    /// Steps along the sum of the lanes' gradients, taken in order.
    pub fn update(&mut self, update: &Descent, lanes: &[&Gradient]) {
        let lanes = || lanes.iter().filter(|lane| !lane.is_empty());
        let slabs = self.slabs.par_iter_mut().enumerate();
        slabs.for_each(|(index, slab)| slab.update(update, lanes().map(|lane| &lane.slabs[index])));
        let bias = self
            .bias
            .update(update, |sum| lanes().for_each(|lane| activation::fold(&lane.bias, sum)));
        self.repeated_bias = repeat(&bias, &self.step);
    }

    /// Writes the sum of the lanes' gradients to `arrays`.
    pub fn gradient(&self, lanes: &[&Gradient], arrays: &mut Arrays) {
        let lanes = || lanes.iter().filter(|lane| !lane.is_empty());
        for (index, slab) in self.slabs.iter().enumerate() {
            let mut sum = vec![0.0; slab.weights.values().len()];
            lanes().for_each(|lane| slab.unpack(&lane.slabs[index], &mut sum));
            slab.weights.scatter(&sum, arrays);
        }
        lanes().for_each(|lane| {
            activation::fold(&lane.bias, arrays.values_mut(&self.step.name("bias")))
        });
    }

    pub fn save(&self, state: &mut State) {
        self.slabs.iter().for_each(|slab| slab.weights.save(state));
        self.bias.save(state);
    }

    fn groups(&self, samples: usize) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let size = samples.div_ceil(samples.div_ceil(self.group));
        (0..samples).step_by(size).map(move |first| first..samples.min(first + size)).enumerate()
    }

    fn multiply(
        &self,
        from: Side,
        operand: &Planes,
        product: &mut Planes,
        results: &mut [f32],
        size: usize,
    ) {
        self.lowering.shape(from.other(), results.len() / size, product);
        self.slabs.iter().for_each(|slab| slab.multiply(from, operand, product));
        self.lowering.raise(self.isa, from.other(), product, results, size);
    }

    fn correlate(&self, input: &Planes, output: &Planes, gradient: &mut Gradient) {
        let (wide, narrow) =
            if self.input_side == Side::Wide { (input, output) } else { (output, input) };
        let add = !gradient.is_empty();
        gradient.bias.resize(self.repeated_bias.len(), 0.0);
        gradient.slabs.resize_with(self.slabs.len(), Vec::new);
        for (slab, gradient) in self.slabs.iter().zip(&mut gradient.slabs) {
            slab.correlate(wide, narrow, gradient, add);
        }
    }
}

/// A bias, repeated as the activation's kernels take it, but not past the end of a sample.
fn repeat(bias: &[f32], step: &Step) -> Vec<f32> {
    let mut repeated = activation::repeat(bias);
    repeated.truncate(step.output);
    repeated
}

fn kept(planes: &mut Vec<Planes>, group: usize) -> &mut Planes {
    planes.resize_with(planes.len().max(group + 1), Planes::default);
    &mut planes[group]
}

/// Gives a kernel each sample's number, and the place of its `size` values.
#[inline(always)]
pub(super) fn each_sample(
    isa: Isa,
    samples: Range<usize>,
    size: usize,
    mut kernel: impl FnMut(usize, Range<usize>),
) {
    isa.run(
        #[inline(always)]
        || {
            for sample in samples {
                kernel(sample, sample * size..(sample + 1) * size);
            }
        },
    );
}

fn span(samples: &Range<usize>, size: usize) -> Range<usize> {
    samples.start * size..samples.end * size
}
