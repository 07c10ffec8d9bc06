//! The layers as their definitions read, in f64, sharing no code with the kernels.

use pipe_nn::{Activation, Arrays, Conv, Draws, Layer, Plan, Transform};
use std::collections::BTreeMap;

pub type Weights = BTreeMap<String, Vec<f64>>;
pub type Samples = Vec<Vec<f64>>;

pub fn widen(arrays: &Arrays) -> Weights {
    let widen = |values: &[f32]| values.iter().map(|&value| value.into()).collect();
    arrays.0.iter().map(|(name, array)| (name.clone(), widen(&array.values))).collect()
}

/// `draws` turns on dropout and batch statistics; `first` is the row of the first sample.
pub fn forward(
    plan: &Plan,
    weights: &Weights,
    input: &Samples,
    draws: Option<Draws>,
    first: usize,
) -> Samples {
    let (mut samples, mut channels) = (input.clone(), 1);
    for (index, row) in plan.rows.iter().enumerate() {
        let array = |kind: &str| &weights[&format!("{index}.{kind}")];
        let size: usize = row.output.iter().product();
        let (conv, from) = match &row.layer {
            Layer::Conv(conv) | Layer::TransposedConv(conv) => (conv.clone(), channels),
            Layer::Dense(it) => {
                let (batch_norm, activation, dropout) = (it.batch_norm, it.activation, it.dropout);
                (
                    Conv {
                        channels: it.units,
                        kernel: 1,
                        stride: 1,
                        batch_norm,
                        activation,
                        dropout,
                    },
                    samples[0].len(),
                )
            }
            Layer::Crop | Layer::Reshape(_) => {
                let start = (samples[0].len() - size) / channels / 2 * channels;
                samples =
                    samples.iter().map(|sample| sample[start..start + size].to_vec()).collect();
                channels = row.output.get(1).copied().unwrap_or(1);
                continue;
            }
        };
        let transposed = matches!(row.layer, Layer::TransposedConv(_));
        for sample in &mut samples {
            let mut output = array("bias").repeat(size / conv.channels);
            convolve(&conv, transposed, array("weight"), sample, from, &mut output);
            *sample = output;
        }
        if conv.batch_norm {
            for channel in 0..conv.channels {
                let values =
                    samples.iter().flat_map(|it| it[channel..].iter().step_by(conv.channels));
                let (count, mut mean, mut variance) = (
                    values.clone().count() as f64,
                    array("mean")[channel],
                    array("variance")[channel],
                );
                if draws.is_some() {
                    mean = values.clone().sum::<f64>() / count;
                    variance = values.map(|value| (value - mean).powi(2)).sum::<f64>() / count;
                }
                for value in samples
                    .iter_mut()
                    .flat_map(|it| it[channel..].iter_mut().step_by(conv.channels))
                {
                    *value = (*value - mean) / (variance + 1e-3).sqrt() * array("scale")[channel]
                        + array("shift")[channel];
                }
            }
        }
        for (sample, values) in samples.iter_mut().enumerate() {
            for (element, value) in values.iter_mut().enumerate() {
                *value = activate(conv.activation, *value);
                if let Some(draws) = draws {
                    let kept = draws
                        .at(first + sample)
                        .at(index)
                        .keeps(element as u32, conv.dropout as f32);
                    *value *= f64::from(kept) / (1.0 - conv.dropout);
                }
            }
        }
        channels = row.output.get(1).copied().unwrap_or(1);
    }
    samples
}

fn convolve(
    conv: &Conv,
    transposed: bool,
    weight: &[f64],
    input: &[f64],
    from: usize,
    output: &mut [f64],
) {
    let (lengths, to) = ((input.len() / from, output.len() / conv.channels), conv.channels);
    let (long, short) = if transposed { (lengths.1, lengths.0) } else { lengths };
    let padding = ((short - 1) * conv.stride + conv.kernel).saturating_sub(long) / 2;
    for (position, tap) in
        (0..short).flat_map(|position| (0..conv.kernel).map(move |tap| (position, tap)))
    {
        let Some(at) = (position * conv.stride + tap).checked_sub(padding).filter(|&at| at < long)
        else {
            continue;
        };
        for i in 0..from {
            for o in 0..to {
                if transposed {
                    output[at * to + o] +=
                        weight[(tap * to + o) * from + i] * input[position * from + i];
                } else {
                    output[position * to + o] +=
                        weight[(tap * from + i) * to + o] * input[at * from + i];
                }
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
        Activation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
    }
}

pub fn transform(transform: Transform, sample: &[f64]) -> Vec<f64> {
    let size = sample.len() as f64;
    match transform {
        Transform::Filter(taps) => {
            let dot =
                |window: &[f64]| window.iter().zip(taps).map(|(x, &tap)| x * f64::from(tap)).sum();
            sample.windows(taps.len()).map(dot).collect()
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
