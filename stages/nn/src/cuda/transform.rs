//! Each [`Transform`] of a batch, and its gradient.

use super::{Batch, Cuda, command::Varying, memory::Buffer};
use crate::{Fault, Transform};
use std::f64::consts::TAU;

pub(super) fn apply(cuda: &Cuda, transform: Transform, input: &Batch) -> Result<Batch, Fault> {
    if transform == Transform::IDENTITY {
        return Ok(input.clone());
    }
    let stream = &cuda.stream;
    let output = Batch::empty(stream, input.rows, transform.size(input.size))?;
    let (threads, buffers) = (output.rows * output.size, [&input.values, &output.values]);
    match transform {
        Transform::Amplitude { floor } => {
            let turns = turns(cuda, input.size)?;
            stream.launch(
                "amplitude",
                threads,
                &[&input.size, &floor, &turns, buffers[0], &None, buffers[1]],
            )
        }
        _ => filter(cuda, ("filter", threads), transform, input.size, buffers),
    }?;
    Ok(output)
}

/// Adds to `sum` the gradient of `input`, given that of its transform.
pub(super) fn add_gradient(
    cuda: &Cuda,
    transform: Transform,
    input: &Batch,
    gradient: &Batch,
    sum: &Batch,
) -> Result<(), Fault> {
    let (stream, &Batch { rows, size, .. }) = (&cuda.stream, input);
    let Transform::Amplitude { floor } = transform else {
        return filter(
            cuda,
            ("filter_gradient", rows * size),
            transform,
            size,
            [&gradient.values, &sum.values],
        );
    };
    let (turns, parts) = (turns(cuda, size)?, stream.empty(2 * rows * gradient.size)?);
    stream.launch(
        "amplitude",
        rows * gradient.size,
        &[&size, &floor, &turns, &input.values, &gradient.values, &parts],
    )?;
    stream.launch("amplitude_gradient", rows * size, &[&size, &turns, &parts, &sum.values])
}

fn filter(
    cuda: &Cuda,
    (kernel, threads): (&str, usize),
    transform: Transform,
    size: usize,
    [from, to]: [&Buffer; 2],
) -> Result<(), Fault> {
    let (taps, width, channels): (_, _, usize) = match transform {
        Transform::Filter(taps) => (taps, size, 1),
        Transform::Filters { taps, width } => (taps, width, 2),
        Transform::Amplitude { .. } => unreachable!("it is no filter"),
    };
    let (results, count, taps) = (transform.size(size), taps.len(), Varying(taps));
    cuda.stream.launch(
        kernel,
        threads,
        &[&size, &results, &width, &channels, &taps, &count, from, to],
    )
}

/// The cosine and the sine of each multiple of 2π / size. They stay on the card.
fn turns(cuda: &Cuda, size: usize) -> Result<Buffer, Fault> {
    let mut tables = cuda.turns.lock().expect("nothing panics under this lock");
    if let Some(table) = tables.get(&size) {
        return Ok(table.clone());
    }
    let angles = (0..size).map(|turn| TAU * turn as f64 / size as f64);
    let values = Vec::from_iter(angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]));
    Ok(tables.entry(size).or_insert(cuda.stream.upload(&values)?).clone())
}
