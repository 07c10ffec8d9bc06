//! Bias, activation and dropout in one pass over a sample.
//!
//! The forward pass leaves a *gate* for each value: the derivative of what it did. The backward
//! pass, and the steepness's second forward pass, only multiply by it. Callers put a
//! whole group of samples in one `Isa::run`, which would cost as much as a narrow layer's sample.

use super::simd::LINE;
use crate::{Activation, Draws};

/// One value for each channel, repeated until a loop over it is long enough to vectorise.
pub(crate) fn repeat(channels: &[f32]) -> Vec<f32> {
    channels.repeat(period(channels.len()) / channels.len())
}

/// The length of [`repeat`]'s result.
pub(crate) fn period(channels: usize) -> usize {
    channels * (32 * LINE).div_ceil(channels)
}

/// The sum for each channel of values laid out as by [`repeat`].
pub(crate) fn fold(repeated: &[f32], channels: &mut [f32]) {
    for row in repeated.chunks(channels.len()) {
        add(channels, row);
    }
}

#[inline(always)]
pub(crate) fn add(sum: &mut [f32], values: &[f32]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += value;
    }
}

/// `values = dropout(activation(values + bias))`, with `bias` from [`repeat`]. `gates` may be empty.
#[inline(always)]
pub(crate) fn forward(
    values: &mut [f32],
    bias: &[f32],
    activation: Activation,
    dropout: Option<(f32, Draws)>,
    gates: &mut [f32],
) {
    for (chunk, values) in values.chunks_mut(bias.len()).enumerate() {
        let first = chunk * bias.len();
        let gates = gates.get_mut(first..).unwrap_or_default();
        match activation.slope() {
            Some(slope) => apply(values, bias, gates, first, dropout, |x| {
                let gate = if x > 0.0 { 1.0 } else { slope };
                (x * gate, gate)
            }),
            None => apply(values, bias, gates, first, dropout, |x| smooth(activation, x)),
        }
    }
}

/// `function` gives a value and its derivative; `first` is the position of `values` in its sample.
#[inline(always)]
fn apply(
    values: &mut [f32],
    bias: &[f32],
    gates: &mut [f32],
    first: usize,
    dropout: Option<(f32, Draws)>,
    function: impl Fn(f32) -> (f32, f32),
) {
    let Some((rate, draws)) = dropout else { return each(values, bias, gates, |x, _| function(x)) };
    let scale = 1.0 / (1.0 - rate);
    each(
        values,
        bias,
        gates,
        #[inline(always)]
        |x, at| {
            let (output, slope) = function(x);
            let kept = if draws.keeps(at.wrapping_add(first as u32), rate) { scale } else { 0.0 };
            (output * kept, slope * kept)
        },
    );
}

/// `result` takes a value with its bias, and its position.
#[inline(always)]
fn each(
    values: &mut [f32],
    bias: &[f32],
    gates: &mut [f32],
    result: impl Fn(f32, u32) -> (f32, f32),
) {
    let (elements, mut at) = (values.iter_mut().zip(bias), 0u32);
    if gates.is_empty() {
        for (value, bias) in elements {
            (*value, at) = (result(*value + bias, at).0, at.wrapping_add(1));
        }
        return;
    }
    for ((value, bias), gate) in elements.zip(gates) {
        ((*value, *gate), at) = (result(*value + bias, at), at.wrapping_add(1));
    }
}

fn smooth(activation: Activation, x: f32) -> (f32, f32) {
    if activation == Activation::Tanh {
        let y = x.tanh();
        (y, 1.0 - y * y)
    } else {
        let y = 1.0 / (1.0 + (-x).exp());
        (y, y * (1.0 - y))
    }
}

/// `gradient *= gates`, which is also added to `sums`, laid out as by [`repeat`].
#[inline(always)]
pub(crate) fn backward(gradient: &mut [f32], gates: &[f32], sums: &mut [f32]) {
    for (gradient, gates) in gradient.chunks_mut(sums.len()).zip(gates.chunks(sums.len())) {
        for ((gradient, gate), sum) in gradient.iter_mut().zip(gates).zip(&mut *sums) {
            *gradient *= gate;
            *sum += *gradient;
        }
    }
}

/// `values = (values + factor·bias)·gates`: the forward pass with its choices frozen.
#[inline(always)]
pub(crate) fn replay(values: &mut [f32], bias: &[f32], factor: f32, gates: &[f32]) {
    for (values, gates) in values.chunks_mut(bias.len()).zip(gates.chunks(bias.len())) {
        for ((value, gate), bias) in values.iter_mut().zip(gates).zip(bias) {
            *value = (*value + factor * bias) * gate;
        }
    }
}
