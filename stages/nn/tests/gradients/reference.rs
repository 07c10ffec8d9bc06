//! The layers as their definitions read, in f64, sharing no code with the kernels.

use pipe_nn::{Activation, Arrays, Conv, Dense, Draws, Ending, Layer, Plan, Row, Transform};
use std::collections::BTreeMap;

pub type Weights = BTreeMap<String, Vec<f64>>;
pub type Samples = Vec<Vec<f64>>;

pub fn widen(arrays: &Arrays) -> Weights {
    let widen = |values: &[f32]| values.iter().map(|&value| value.into()).collect();
    arrays.0.iter().map(|(name, array)| (name.clone(), widen(&array.values))).collect()
}

/// The plan's listed layers. `draws` turns on dropout and batch statistics; `first` is the row of
/// the first sample.
pub fn forward(
    plan: &Plan,
    weights: &Weights,
    input: &Samples,
    draws: Option<Draws>,
    first: usize,
) -> Samples {
    let mut walk = Walk { weights, draws, first, rows: plan.rows.iter(), layers: 0 };
    walk.list(&plan.layers, (input.clone(), grid(&[input[0].len()]))).0
}

/// Samples with their height, width and channels.
type Shaped = (Samples, [usize; 3]);

struct Walk<'a> {
    weights: &'a Weights,
    draws: Option<Draws>,
    first: usize,
    /// They give each layer's shape.
    rows: std::slice::Iter<'a, Row>,
    layers: usize,
}

impl Walk<'_> {
    fn list(&mut self, layers: &[Layer], input: Shaped) -> Shaped {
        layers.iter().fold(input, |input, layer| self.layer(layer, input))
    }

    fn layer(&mut self, layer: &Layer, input: Shaped) -> Shaped {
        let index = self.layers;
        self.layers += 1;
        let (branch, _) = self.list(layer.within(), input.clone());
        let (output, (samples, shape)) = (&self.rows.next().unwrap().output, &input);
        let made = grid(output);
        let each = |map: &dyn Fn(usize, &[f64]) -> Vec<f64>| {
            Samples::from_iter(samples.iter().enumerate().map(|(row, it)| map(row, it)))
        };
        let mut samples = match layer {
            Layer::Dense(_) | Layer::Conv(_) | Layer::TransposedConv(_) => {
                self.linear(index, layer, &input, output)
            }
            Layer::Reshape(_) => samples.clone(),
            Layer::Crop => each(&|_, sample| {
                let kept = |at: &usize| {
                    let place = [at / shape[2] / shape[1], at / shape[2] % shape[1]];
                    (0..2).all(|axis| {
                        let first = (shape[axis] - made[axis]) / 2;
                        (first..first + made[axis]).contains(&place[axis])
                    })
                };
                (0..sample.len()).filter(kept).map(|at| sample[at]).collect()
            }),
            Layer::Average => each(&|_, sample| {
                let sum = |channel: usize| sample[channel..].iter().step_by(shape[2]).sum::<f64>();
                (0..shape[2]).map(|channel| sum(channel) / (shape[0] * shape[1]) as f64).collect()
            }),
            Layer::Concat(_) => each(&|row, sample| {
                let positions = if output.len() == 1 { 1 } else { made[0] * made[1] };
                let [own, other] = [sample, &branch[row]].map(|it| it.chunks(it.len() / positions));
                own.zip(other).flat_map(|(own, other)| [own, other].concat()).collect()
            }),
            Layer::Residual(it) => {
                let batch_norm = it.layers.last().unwrap().ending().batch_norm;
                let conv = Conv { channels: made[2], kernel: 1, batch_norm, ..Conv::default() };
                let (stride, growth) = (shape[1].div_ceil(made[1]), made[1] / shape[1]);
                let projection = match output[..] {
                    [units] => Layer::Dense(Dense { units, batch_norm, ..Dense::default() }),
                    _ if growth > 1 => {
                        Layer::TransposedConv(Conv { kernel: growth, stride: growth, ..conv })
                    }
                    _ => Layer::Conv(Conv { stride, ..conv }),
                };
                let shortcut = if made == *shape {
                    samples
                } else {
                    &self.linear(index, &projection, &input, output)
                };
                each(&|row, _| branch[row].iter().zip(&shortcut[row]).map(|(a, b)| a + b).collect())
            }
        };
        let Ending { activation, dropout, .. } = layer.ending();
        for (sample, values) in samples.iter_mut().enumerate() {
            for (element, value) in values.iter_mut().enumerate() {
                *value = activate(activation, *value);
                if let Some(draws) = self.draws.map(|it| it.at(self.first + sample).at(index)) {
                    *value *=
                        f64::from(draws.keeps(element as u32, dropout as f32)) / (1.0 - dropout);
                }
            }
        }
        (samples, made)
    }

    /// With its batch norm, but not its activation.
    fn linear(
        &self,
        index: usize,
        layer: &Layer,
        (samples, shape): &Shaped,
        output: &[usize],
    ) -> Samples {
        let array = |kind: &str| &self.weights[&format!("{index}.{kind}")];
        let (kernel, stride, from, to) = match layer {
            Layer::Conv(it) | Layer::TransposedConv(it) => (
                [if output.len() == 3 { it.kernel } else { 1 }, it.kernel],
                it.stride,
                *shape,
                grid(output),
            ),
            _ => ([1, 1], 1, [1, 1, samples[0].len()], [1, 1, output[0]]),
        };
        let (transposed, channels) = (matches!(layer, Layer::TransposedConv(_)), to[2]);
        let mut samples = Samples::from_iter(samples.iter().map(|sample| {
            let mut output = array("bias").repeat(to[0] * to[1]);
            convolve(
                kernel,
                stride,
                transposed,
                array("weight"),
                (sample, from),
                (&mut output, to),
            );
            output
        }));
        for channel in (0..channels).filter(|_| layer.ending().batch_norm) {
            let values = samples.iter().flat_map(|it| it[channel..].iter().step_by(channels));
            let (mut mean, mut variance) = (array("mean")[channel], array("variance")[channel]);
            if self.draws.is_some() {
                let count = values.clone().count() as f64;
                mean = values.clone().sum::<f64>() / count;
                variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
            }
            for value in
                samples.iter_mut().flat_map(|it| it[channel..].iter_mut().step_by(channels))
            {
                let normal = (*value - mean) / (variance + 1e-3).sqrt();
                *value = normal * array("scale")[channel] + array("shift")[channel];
            }
        }
        samples
    }
}

/// Height, width and channels.
fn grid(shape: &[usize]) -> [usize; 3] {
    match *shape {
        [length] => [1, length, 1],
        [length, channels] => [1, length, channels],
        _ => [shape[0], shape[1], shape[2]],
    }
}

fn convolve(
    kernel: [usize; 2],
    stride: usize,
    transposed: bool,
    weight: &[f64],
    (input, from): (&[f64], [usize; 3]),
    (output, to): (&mut [f64], [usize; 3]),
) {
    let (long, short) = if transposed { (to, from) } else { (from, to) };
    // Along an axis: each position of the short side, tap, and position of the long side.
    let meetings = |axis: usize| {
        let padding = ((short[axis] - 1) * stride + kernel[axis]).saturating_sub(long[axis]) / 2;
        let all = (0..short[axis])
            .flat_map(move |position| (0..kernel[axis]).map(move |tap| (position, tap)));
        all.filter_map(move |(position, tap)| {
            let at =
                (position * stride + tap).checked_sub(padding).filter(|&at| at < long[axis])?;
            Some((position, tap, at))
        })
    };
    for (y, x) in meetings(0).flat_map(|y| meetings(1).map(move |x| (y, x))) {
        let (position, tap, at) =
            (y.0 * short[1] + x.0, y.1 * kernel[1] + x.1, y.2 * long[1] + x.2);
        for (l, s) in (0..long[2]).flat_map(|l| (0..short[2]).map(move |s| (l, s))) {
            let weight = weight[(tap * long[2] + l) * short[2] + s];
            match transposed {
                true => output[at * long[2] + l] += weight * input[position * short[2] + s],
                false => output[position * short[2] + s] += weight * input[at * long[2] + l],
            }
        }
    }
}

fn activate(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::Linear => x,
        Activation::Relu => x.max(0.0),
        Activation::LeakyRelu => x.max(0.3 * x),
        Activation::Leaky(slope) => x.max(slope * x),
        Activation::Tanh => x.tanh(),
        Activation::Sigmoid => sigmoid(x),
        Activation::Silu => x * sigmoid(x),
        Activation::Gelu => {
            x / 2.0
                * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
    }
}

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn transform(transform: Transform, sample: &[f64]) -> Vec<f64> {
    let size = sample.len() as f64;
    match transform {
        Transform::Filter(taps) => {
            let dot =
                |window: &[f64]| window.iter().zip(taps).map(|(x, &tap)| x * f64::from(tap)).sum();
            sample.windows(taps.len()).map(dot).collect()
        }
        Transform::Filters { taps, width } => {
            let dot = |at: usize, step: usize| {
                (0..taps.len()).map(|tap| sample[at + tap * step] * f64::from(taps[tap])).sum()
            };
            let fits = |at: &usize| {
                at % width + taps.len() <= width && at + (taps.len() - 1) * width < sample.len()
            };
            (0..sample.len()).filter(fits).flat_map(|at| [dot(at, width), dot(at, 1)]).collect()
        }
        Transform::Amplitude { floor } => Vec::from_iter((0..=sample.len() / 2).map(|bin| {
            let angle = |at: usize| std::f64::consts::TAU * (bin * at) as f64 / size;
            let part = |wave: fn(f64) -> f64| {
                sample.iter().enumerate().map(|(at, x)| x * wave(angle(at))).sum::<f64>()
            };
            (part(f64::cos).hypot(part(f64::sin)) / size.sqrt()).hypot(floor.into())
        })),
    }
}
