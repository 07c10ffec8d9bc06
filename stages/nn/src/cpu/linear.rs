//! A dense layer, a convolution or a transposed convolution, with its bias and activation.
//!
//! Samples go through a few at a time, as a *group*, so that their planes stay in cache.

use super::{
    kernels::{
        activation,
        multiplier::Multiplier,
        planes::{Planes, View},
        simd::Isa,
    },
    lowering::Lowering,
    parameter::{Descent, Parameter, add_scaled},
    pass::{Keep, Pass, Trace},
    weights::{self, Weights},
};
use crate::{
    Arrays, Precision, State,
    geometry::{Geometry, Side},
    plan::Step,
};
use std::{mem, ops::Range};

/// The multiplications in a product that are worth another thread's while.
const WORTH_SHARING: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Linear {
    isa: Isa,
    step: Step,
    lowering: Lowering,
    input_side: Side,
    /// The most samples in a group.
    group: usize,
    weights: Weights,
    bias: Parameter,
    repeated_bias: Vec<f32>,
}

/// The gradient that one lane has gathered.
#[derive(Debug, Default)]
pub(super) struct Gradient {
    weights: weights::Gradient,
    /// Laid out as `repeated_bias`, or empty.
    bias: Vec<f32>,
}

impl Gradient {
    pub fn clear(&mut self) {
        self.weights.clear();
        self.bias.clear();
    }
}

/// What a backward pass does besides passing the gradient on.
pub(super) enum Backward<'a> {
    Nothing,
    /// Adds the weights' gradient.
    Add(&'a mut Gradient),
    /// Keeps the output's gradient in the trace, in place of the input, for [`Linear::replay`].
    /// If that is to have `biases`, it also keeps each sample's gradient of them.
    Keep {
        biases: bool,
    },
}

impl Linear {
    pub fn new(
        isa: Isa,
        precision: Precision,
        state: &State,
        step: Step,
        geometry: &Geometry,
    ) -> Self {
        let multiplier =
            Multiplier::new(isa, if geometry.is_thin() { Precision::F32 } else { precision });
        let geometry = &upright(*geometry);
        let (lowering, bias) =
            (Lowering::new(geometry), Parameter::whole(state, step.name("bias")));
        // Weights that fit the L2 cache cost little to read again for each group; others need
        // more rows to pay for their way from memory.
        let rows = if lowering.weights() <= 1 << 15 { 64 } else { 256 };
        Self {
            isa,
            step,
            lowering,
            input_side: geometry.input(),
            group: usize::div_ceil(rows, lowering.rows),
            weights: Weights::new(multiplier, state, &step.name("weight"), &lowering),
            repeated_bias: repeat(bias.row(), &step),
            bias,
        }
    }

    /// Whether it pays to take many blocks' products at once, by [`Self::multiply_ahead`].
    pub fn goes_ahead(&self) -> bool {
        self.weights.is_large && self.input_side == Side::Wide
    }

    /// The products of several blocks' inputs, just as [`Self::forward`] would make them.
    pub fn multiply_ahead(&self, blocks: &[&[f32]]) -> Vec<Vec<f32>> {
        let (input, all, planes) = (self.step.input, blocks.concat(), &mut Planes::default());
        let operand = self.lowering.lower(self.isa, Side::Wide, &all, input, planes);
        let (runs, mut rows) = (self.weights.multiply_in_parallel(operand), 0..operand.rows);
        let of_block = |block: &&[f32]| {
            let mut product = Vec::with_capacity(block.len() / input * self.step.output);
            for row in rows.by_ref().take(block.len() / input) {
                runs.iter().for_each(|(run, length)| product.extend(&run.at(0, row, 0)[..*length]));
            }
            product
        };
        blocks.iter().map(of_block).collect()
    }

    pub fn forward(&self, pass: Pass, trace: &mut Trace, keep: Keep) {
        let (Step { input, output, activation, .. }, isa, side) =
            (self.step, self.isa, self.input_side);
        let gates =
            trace.gates.reuse(if keep == Keep::Nothing { 0 } else { pass.samples * output });
        let (results, keep) = (pass.to.reuse(pass.samples * output), keep == Keep::Inputs);
        for (index, group) in self.groups(pass.samples) {
            let planes = if keep { kept(&mut trace.planes, index) } else { &mut *pass.operand };
            let operand =
                self.lowering.lower(isa, side, &pass.from[span(&group, input)], input, planes);
            let at = span(&group, output);
            match pass.ahead {
                [] => self.multiply(side, operand, pass.product, &mut results[at], output),
                products => results[at.clone()].copy_from_slice(&products[at]),
            }
            each_run(
                isa,
                group,
                (output, pass.dropout.of(&self.step, 0).is_some()),
                #[inline(always)]
                |sample, at| {
                    let (bias, dropout) =
                        (&self.repeated_bias, pass.dropout.of(&self.step, sample));
                    let gates = gates.get_mut(at.clone()).unwrap_or_default();
                    activation::forward(&mut results[at], bias, activation, dropout, gates);
                },
            );
        }
        if keep && self.lowering.is_flat(side) {
            mem::swap(pass.from, &mut trace.flat);
        }
    }

    /// From the output's gradient to the input's, if `onward`.
    pub fn backward(&self, pass: Pass, trace: &mut Trace, mut also: Backward, onward: bool) {
        let (Step { input, output, .. }, isa, side) =
            (self.step, self.isa, self.input_side.other());
        let keep = matches!(also, Backward::Keep { .. });
        let each_has_sums = matches!(also, Backward::Keep { biases: true });
        let period = if each_has_sums { self.period() } else { self.repeated_bias.len() };
        trace.sums.reuse(period * if each_has_sums { pass.samples } else { 1 }).fill(0.0);
        let results = pass.to.reuse(pass.samples * input);
        for (index, group) in self.groups(pass.samples) {
            let (gradients, gates, sums) = (&mut **pass.from, &*trace.gates, &mut *trace.sums);
            each_run(
                isa,
                group.clone(),
                (output, each_has_sums),
                #[inline(always)]
                |sample, at| {
                    let sums =
                        &mut sums[if each_has_sums { sample * period } else { 0 }..][..period];
                    activation::backward(&mut gradients[at.clone()], &gates[at], sums);
                },
            );
            let (gradients, results) =
                (&gradients[span(&group, output)], &mut results[span(&group, input)]);
            let Backward::Add(gradient) = &mut also else {
                let planes = if keep { kept(&mut trace.planes, index) } else { &mut *pass.operand };
                let operand = self.lowering.lower(isa, side, gradients, output, planes);
                if onward {
                    self.multiply(side, operand, pass.product, results, input);
                }
                continue;
            };
            let operand = self.lowering.lower(isa, side, gradients, output, pass.operand);
            let inputs = self.traced(side.other(), trace, index, span(&group, input));
            let mut add = || self.correlate(inputs, operand, gradient);
            match onward {
                true => self.both(
                    operand,
                    || self.multiply(side, operand, pass.product, results, input),
                    add,
                ),
                false => add(),
            }
        }
        match also {
            Backward::Add(gradient) => activation::add(self.of_bias(gradient), &trace.sums),
            Backward::Keep { .. } if self.lowering.is_flat(side) => {
                mem::swap(pass.from, &mut trace.flat)
            }
            _ => {}
        }
    }

    /// Runs forward again with the traced gates and each sample's bias times its `factors` entry,
    /// and adds the weights' gradient against the output gradient that [`Backward::Keep`] kept.
    /// Without `onward`, nothing reads its output.
    pub fn replay(
        &self,
        pass: Pass,
        trace: &Trace,
        factors: &[f32],
        gradient: &mut Gradient,
        onward: bool,
    ) {
        let (Step { input, output, .. }, isa, side) = (self.step, self.isa, self.input_side);
        let results = pass.to.reuse(pass.samples * output);
        for (index, group) in self.groups(pass.samples) {
            let (inputs, at) = (&pass.from[span(&group, input)], span(&group, output));
            let operand = self.lowering.lower(isa, side, inputs, input, pass.operand);
            let kept = self.traced(side.other(), trace, index, at.clone());
            if !onward {
                self.correlate(operand, kept, gradient);
                continue;
            }
            self.both(
                operand,
                || self.correlate(operand, kept, gradient),
                || self.multiply(side, operand, pass.product, &mut results[at], output),
            );
            each_run(
                isa,
                group,
                (output, factors.iter().any(|factor| *factor != 0.0)),
                #[inline(always)]
                |sample, at| {
                    let (values, gates) = (&mut results[at.clone()], &trace.gates[at]);
                    activation::replay(values, &self.repeated_bias, factors[sample], gates);
                },
            );
        }
        let samples = trace.sums.chunks(self.period()).zip(factors);
        for (sums, &factor) in samples.filter(|(_, factor)| **factor != 0.0) {
            add_scaled(self.of_bias(gradient), sums, factor);
        }
    }

    /// Steps along the sum of the lanes' gradients, taken in order.
    pub fn update(&mut self, descent: &Descent, lanes: &[&Gradient]) {
        self.weights.update(descent, &Vec::from_iter(lanes.iter().map(|lane| &lane.weights)));
        self.bias.update(descent, &mut self.sum_biases(lanes));
        self.repeated_bias = repeat(self.bias.row(), &self.step);
    }

    /// Writes the sum of the lanes' gradients to `arrays`.
    pub fn gradient(&self, lanes: &[&Gradient], arrays: &mut Arrays) {
        self.weights.gradient(&Vec::from_iter(lanes.iter().map(|lane| &lane.weights)), arrays);
        self.bias.scatter(&self.sum_biases(lanes), arrays);
    }

    pub fn save(&self, state: &mut State) {
        self.weights.save(state);
        self.bias.save(state);
    }

    fn groups(&self, samples: usize) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let size = samples.div_ceil(samples.div_ceil(self.group));
        (0..samples).step_by(size).map(move |first| first..samples.min(first + size)).enumerate()
    }

    /// What the trace keeps of a group, whose samples of that side are `at`.
    fn traced<'a>(&self, side: Side, trace: &'a Trace, group: usize, at: Range<usize>) -> View<'a> {
        self.lowering.lowered(side, trace.flat.get(at).unwrap_or_default(), &trace.planes[group])
    }

    /// Takes two products of one operand. An idle thread may take one, which changes neither.
    fn both(&self, operand: View, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
        if operand.rows * self.lowering.weights() >= WORTH_SHARING {
            rayon::join(first, second);
        } else {
            first();
            second();
        }
    }

    /// `product` is memory to work in.
    fn multiply(
        &self,
        from: Side,
        operand: View,
        product: &mut Planes,
        results: &mut [f32],
        size: usize,
    ) {
        self.lowering.raise(self.isa, from.other(), product, results, size, |product| {
            self.weights.multiply(from, operand, product);
        });
    }

    fn correlate(&self, input: View, output: View, gradient: &mut Gradient) {
        let sides = if self.input_side == Side::Wide { [input, output] } else { [output, input] };
        self.weights.correlate(sides, &mut gradient.weights);
    }

    /// Of one sample's gradient of the biases.
    fn period(&self) -> usize {
        self.repeated_bias.len().min(self.step.output)
    }

    fn of_bias<'a>(&self, gradient: &'a mut Gradient) -> &'a mut [f32] {
        gradient.bias.resize(self.repeated_bias.len(), 0.0);
        &mut gradient.bias
    }

    fn sum_biases(&self, lanes: &[&Gradient]) -> Vec<f32> {
        let mut sum = vec![0.0; self.step.channels];
        lanes.iter().for_each(|lane| activation::fold(&lane.bias, &mut sum));
        sum
    }
}

/// The kernels pad the narrow side to whole lines, so a dense layer of one unit is taken as the
/// transpose of a layer of one input. Their weights lie alike.
fn upright(geometry: Geometry) -> Geometry {
    if geometry.is_dense() && geometry.narrow_channels == 1 && !geometry.transposed {
        let narrow_channels = geometry.wide_channels;
        return Geometry { wide_channels: 1, narrow_channels, transposed: true, ..geometry };
    }
    geometry
}

/// A bias, repeated as the activation's kernels take it, but not past the end of a block.
fn repeat(bias: &[f32], step: &Step) -> Vec<f32> {
    let mut repeated = activation::repeat(bias);
    repeated.truncate(32 * step.output);
    repeated
}

fn kept(planes: &mut Vec<Planes>, group: usize) -> &mut Planes {
    planes.resize_with(planes.len().max(group + 1), Planes::default);
    &mut planes[group]
}

/// Gives a kernel the place of the samples' values, `size` to a sample, with the first one's number.
/// It gets all at once, unless it must have them `apart`.
#[inline(always)]
pub(super) fn each_run(
    isa: Isa,
    samples: Range<usize>,
    (size, apart): (usize, bool),
    mut kernel: impl FnMut(usize, Range<usize>),
) {
    let run = if apart { 1 } else { samples.len() };
    isa.run(
        #[inline(always)]
        || {
            for sample in samples.step_by(run) {
                kernel(sample, sample * size..(sample + run) * size);
            }
        },
    );
}

fn span(samples: &Range<usize>, size: usize) -> Range<usize> {
    samples.start * size..samples.end * size
}
