//! Batch normalisation, and the activation after it.

use super::{
    block::Block,
    kernels::{activation, simd::Isa},
    parameter::{Descent, Parameter, blend},
    pass::Dropout,
};
use crate::{
    Arrays, Draws, State,
    plan::{NORM_EPSILON, NORM_MOMENTUM, Step},
};
use rayon::prelude::*;

const TRAINED: [&str; 2] = ["scale", "shift"];
const STATISTICS: [&str; 2] = ["mean", "variance"];

#[derive(Debug)]
pub(super) struct Norm {
    isa: Isa,
    step: Step,
    /// The position of `step` in the plan.
    index: usize,
    trained: [Parameter; 2],
    gradient: [Vec<f32>; 2],
    running: [Vec<f32>; 2],
    /// One over the deviation of each channel, in the last forward pass.
    inverse: Vec<f32>,
}

impl Norm {
    pub fn new(isa: Isa, state: &State, step: Step, index: usize) -> Self {
        Self {
            isa,
            step,
            index,
            trained: TRAINED.map(|kind| Parameter::whole(state, step.name(kind))),
            gradient: TRAINED.map(|_| vec![0.0; step.channels]),
            running: STATISTICS.map(|kind| state.weights.0[&step.name(kind)].values.clone()),
            inverse: Vec::new(),
        }
    }

    /// With `draws` it trains: it uses the batch's statistics and moves the running ones.
    pub fn forward(&mut self, blocks: &mut [Block], draws: Option<Draws>) {
        let [mut mean, mut variance] = self.running.clone();
        if draws.is_some() {
            let count = self.count(blocks);
            let [sums, squares] = self.sums(blocks, |block| [&block.current, &block.current]);
            for (channel, (sum, square)) in sums.iter().zip(squares).enumerate() {
                mean[channel] = (sum / count) as f32;
                variance[channel] = (square / count - (sum / count).powi(2)).max(0.0) as f32;
            }
            blend(&mut self.running[0], &mean, NORM_MOMENTUM);
            blend(&mut self.running[1], &variance, NORM_MOMENTUM);
        }
        self.inverse = variance
            .iter()
            .map(|&it| (f64::from(it) + NORM_EPSILON).sqrt().recip() as f32)
            .collect();

        let (step, [scale, shift]) = (&self.step, self.trained.each_ref().map(Parameter::row));
        let shift = activation::repeat(shift);
        blocks.par_iter_mut().for_each(|block| {
            let dropout = Dropout(draws, block.rows.start);
            let (values, trace) = block.at(self.index);
            let (normal, gates) = (trace.sums.reuse(values.len()), trace.gates.reuse(values.len()));
            let samples = values.chunks_mut(step.output).zip(normal.chunks_mut(step.output));
            for (sample, ((values, normal), gates)) in
                samples.zip(gates.chunks_mut(step.output)).enumerate()
            {
                self.isa.run(
                    #[inline(always)]
                    || {
                        for (values, normal) in
                            values.chunks_mut(step.channels).zip(normal.chunks_mut(step.channels))
                        {
                            let channels = mean.iter().zip(&self.inverse).zip(scale);
                            for ((value, normal), ((mean, inverse), scale)) in
                                values.iter_mut().zip(normal).zip(channels)
                            {
                                *normal = (*value - mean) * inverse;
                                *value = *normal * scale;
                            }
                        }
                        let dropout = dropout.of(step, sample);
                        activation::forward(values, &shift, step.activation, dropout, gates);
                    },
                );
            }
        });
    }

    pub fn backward(&mut self, blocks: &mut [Block]) {
        let (index, channels, count) = (self.index, self.step.channels, self.count(blocks));
        blocks.par_iter_mut().for_each(|block| {
            let (values, trace) = block.at(index);
            values.iter_mut().zip(trace.gates.iter()).for_each(|(value, gate)| *value *= gate);
        });
        let [of_shift, of_scale] =
            self.sums(blocks, |block| [&block.current, &block.traces[index].sums]);
        for (gradient, sums) in self.gradient.iter_mut().zip([&of_scale, &of_shift]) {
            gradient.iter_mut().zip(sums).for_each(|(gradient, &sum)| *gradient += sum as f32);
        }

        let [level, tilt] = [of_shift, of_scale]
            .map(|sums| Vec::from_iter(sums.iter().map(|sum| (sum / count) as f32)));
        let gain: Vec<f32> =
            self.trained[0].row().iter().zip(&self.inverse).map(|(a, b)| a * b).collect();
        blocks.par_iter_mut().for_each(|block| {
            let (values, trace) = block.at(index);
            for (values, normal) in values.chunks_mut(channels).zip(trace.sums.chunks(channels)) {
                let channels = level.iter().zip(&tilt).zip(&gain);
                for ((value, normal), ((level, tilt), gain)) in
                    values.iter_mut().zip(normal).zip(channels)
                {
                    *value = gain * (*value - level - normal * tilt);
                }
            }
        });
    }

    pub fn update(&mut self, update: &Descent) {
        for (parameter, gradient) in self.trained.iter_mut().zip(&mut self.gradient) {
            parameter.update(update, gradient);
            gradient.fill(0.0);
        }
    }

    pub fn gradient(&self, arrays: &mut Arrays) {
        self.trained
            .iter()
            .zip(&self.gradient)
            .for_each(|(parameter, gradient)| parameter.scatter(gradient, arrays));
    }

    /// The running statistics are averages already, so they also serve the averaged weights.
    pub fn save(&self, state: &mut State) {
        self.trained.iter().for_each(|parameter| parameter.save(state));
        for (kind, values) in STATISTICS.iter().zip(&self.running) {
            state.weights.values_mut(&self.step.name(kind)).copy_from_slice(values);
            state.average.values_mut(&self.step.name(kind)).copy_from_slice(values);
        }
    }

    /// The number of values that each channel has in the batch.
    fn count(&self, blocks: &[Block]) -> f64 {
        (blocks.iter().map(|block| block.current.len()).sum::<usize>() / self.step.channels) as f64
    }

    /// For each channel, `Σ a` and `Σ a·b` over the batch.
    fn sums(&self, blocks: &[Block], pick: impl Fn(&Block) -> [&[f32]; 2] + Sync) -> [Vec<f64>; 2] {
        let channels = self.step.channels;
        let zeros = || [vec![0.0; channels], vec![0.0; channels]];
        let of_block = |block| {
            let ([a, b], [mut sums, mut products]) = (pick(block), zeros());
            self.isa.run(
                #[inline(always)]
                || {
                    for (a, b) in a.chunks(channels).zip(b.chunks(channels)) {
                        for ((sum, product), (&a, &b)) in
                            sums.iter_mut().zip(&mut products).zip(a.iter().zip(b))
                        {
                            *sum += f64::from(a);
                            *product += f64::from(a) * f64::from(b);
                        }
                    }
                },
            );
            [sums, products]
        };
        let mut total = zeros();
        for part in blocks.par_iter().map(of_block).collect::<Vec<_>>() {
            total
                .iter_mut()
                .flatten()
                .zip(part.iter().flatten())
                .for_each(|(total, part)| *total += part);
        }
        total
    }
}
