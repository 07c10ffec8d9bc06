//! Each [`Transform`] of a batch, and its gradient.

use super::{batch::Batch, kernels::simd::Isa};
use crate::Transform;
use pipe_fft::{Fft, Float, num_complex::Complex32};
use std::{cell::RefCell, collections::HashMap, sync::Arc};

/// The forward and the inverse Fourier transform of one length.
type Plans = [Arc<dyn Fft<f32>>; 2];

fn plans(length: usize) -> Plans {
    thread_local! {
        static KNOWN: RefCell<HashMap<usize, Plans>> = RefCell::default();
    }
    let new = || [f32::forward(length), f32::inverse(length)];
    KNOWN.with_borrow_mut(|known| known.entry(length).or_insert_with(new).clone())
}

pub(super) fn apply(isa: Isa, transform: Transform, input: &Batch) -> Batch {
    let size = transform.size(input.size);
    let mut output = Batch::zeros(input.rows(), size);
    let rows = output.values.chunks_mut(size).zip(input.values.chunks(input.size));
    match transform {
        Transform::Filter(taps) => isa.run(
            #[inline(always)]
            || {
                for (to, from) in rows {
                    for (offset, tap) in taps.iter().enumerate() {
                        to.iter_mut().zip(&from[offset..]).for_each(|(to, from)| *to += tap * from);
                    }
                }
            },
        ),
        Transform::Filters { taps, width } => rows.for_each(|(to, from)| {
            each_tap(taps, width, size, |result, source, tap| to[result] += tap * from[source]);
        }),
        Transform::Amplitude { floor } => rows.for_each(|(to, from)| {
            to.iter_mut()
                .zip(fourier(isa, from))
                .for_each(|(to, bin)| *to = amplitude(bin, from.len(), floor));
        }),
    }
    output
}

/// Adds to `sum` the gradient of `input`, given that of its transform.
pub(super) fn add_gradient(
    isa: Isa,
    transform: Transform,
    input: &Batch,
    gradient: &Batch,
    sum: &mut Batch,
) {
    let size = input.size;
    let rows = sum.values.chunks_mut(size).zip(gradient.values.chunks(gradient.size));
    match transform {
        Transform::Filter(taps) => isa.run(
            #[inline(always)]
            || {
                for (to, from) in rows {
                    for (offset, tap) in taps.iter().enumerate() {
                        to[offset..].iter_mut().zip(from).for_each(|(to, from)| *to += tap * from);
                    }
                }
            },
        ),
        Transform::Filters { taps, width } => rows.for_each(|(to, from)| {
            each_tap(taps, width, from.len(), |result, source, tap| {
                to[source] += tap * from[result]
            });
        }),
        Transform::Amplitude { floor } => {
            let [_, inverse] = plans(size);
            for ((to, from), sample) in rows.zip(input.values.chunks(size)) {
                let mut bins = fourier(isa, sample);
                for (bin, gradient) in
                    bins.iter_mut().zip(from.iter().chain(std::iter::repeat(&0.0)))
                {
                    *bin *= gradient / (size as f32 * amplitude(*bin, size, floor));
                }
                inverse.process(&mut bins);
                to.iter_mut().zip(bins).for_each(|(to, bin)| *to += bin.re);
            }
        }
    }
}

/// Visits each term of [`Transform::Filters`]: a place in its `size` results, one in the image,
/// and the tap between them.
#[inline(always)]
fn each_tap(taps: &[f32], width: usize, size: usize, mut visit: impl FnMut(usize, usize, f32)) {
    let columns = width + 1 - taps.len();
    for y in 0..size / 2 / columns {
        for (offset, &tap) in taps.iter().enumerate() {
            for x in 0..columns {
                visit(2 * (y * columns + x), (y + offset) * width + x, tap);
                visit(2 * (y * columns + x) + 1, y * width + x + offset, tap);
            }
        }
    }
}

fn fourier(isa: Isa, sample: &[f32]) -> Vec<Complex32> {
    let [forward, _] = plans(sample.len());
    let mut bins: Vec<Complex32> = sample.iter().map(Complex32::from).collect();
    isa.run(|| forward.process(&mut bins));
    bins
}

fn amplitude(bin: Complex32, size: usize, floor: f32) -> f32 {
    (bin.norm_sqr() / size as f32 + floor * floor).sqrt()
}
