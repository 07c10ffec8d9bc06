//! What every stage here does to the samples of one signal.

use anyhow::{Result, ensure};
use pipe_api::{Job, SettingError};
use pipe_format_signals::{SIGNALS, npy};
use pipe_vectors::{sums::peak, vectorised};
use rayon::prelude::*;
use std::ops::Range;

pub(crate) const MAX_LENGTH: usize = 1 << 22;
pub(crate) const MAX_COUNT: usize = 10_000_000;
/// In all: 8 GiB.
pub(crate) const MAX_SAMPLES: usize = 1 << 31;
/// The samples that one call of [`Job::parallel`] works through: a fraction of a second.
const CHUNK: usize = 1 << 22;
/// A chunk that holds no more samples than this stays in the CPU's cache until it is written.
const CACHED: usize = 1 << 17;
/// But a chunk needs so many rows to keep all cores busy.
const ENOUGH_ROWS: usize = 128;

/// Divides by the largest magnitude.
pub(crate) fn normalize(samples: &mut [f64]) -> Result<()> {
    let peak = peak(samples);
    ensure!(peak > 0.0, "it is zero throughout, so it cannot be scaled to a peak of 1");
    vectorised!(for sample in samples {
        *sample /= peak;
    });
    Ok(())
}

/// The `kept` of `length` samples, such that the one at `length / 2` comes to `kept / 2`.
pub(crate) fn centre(length: usize, kept: usize) -> Range<usize> {
    let start = length / 2 - kept / 2;
    start..start + kept
}

/// Of values that are not negative, which are ordered as their bits are. It reorders them.
pub(crate) fn median(sizes: &mut [f64]) -> f64 {
    let (middle, even) = (sizes.len() / 2, sizes.len().is_multiple_of(2));
    let (below, &mut upper, _) = sizes.select_nth_unstable_by_key(middle, |size| size.to_bits());
    if even { below.iter().copied().fold(0.0, f64::max).midpoint(upper) } else { upper }
}

/// Denormals become zero: arithmetic on them is many times slower, and a pulse's tails pass
/// through them.
#[inline(always)]
pub(crate) fn flush(sample: f32) -> f32 {
    if sample.abs() < f32::MIN_POSITIVE { 0.0 } else { sample }
}

/// Rounds to the artifact's precision.
pub(crate) fn store(samples: &[f64], row: &mut [f32]) -> Result<()> {
    let is_finite = vectorised!({
        let mut is_finite = true;
        for (stored, &sample) in row.iter_mut().zip(samples) {
            *stored = flush(sample as f32);
            is_finite &= stored.is_finite();
        }
        is_finite
    });
    ensure!(is_finite, "it is not finite as float32");
    Ok(())
}

pub(crate) fn check_sample_rate(rate: f64) -> Result<(), SettingError> {
    let message = format!("{rate} is no sample rate; expected hertz, above 0");
    SettingError::unless(rate.is_finite() && rate > 0.0, "sample_rate", message)
}

/// In the precision that the work is done in.
pub(crate) fn widen(row: &[f32]) -> Vec<f64> {
    vectorised!(row.iter().map(|&sample| f64::from(sample)).collect())
}

/// How many rows of `size` samples make a chunk, if the work on one row computes `cost` samples.
pub(crate) fn rows_per_chunk(size: usize, cost: usize) -> usize {
    CHUNK.div_ceil(cost.max(size)).min(ENOUGH_ROWS.max(CACHED / size))
}

/// Calls `work` on each row of `size` values and its index, in parallel, and fails as the first
/// failing row does. The indices start at `first`.
pub(crate) fn map_chunk<T: Send>(
    job: &Job,
    first: usize,
    chunk: &mut [f32],
    size: usize,
    work: impl Fn(usize, &mut [f32]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let rows = chunk.par_chunks_mut(size).enumerate();
    let done: Vec<_> = job.parallel(|| rows.map(|(at, row)| work(first + at, row)).collect());
    done.into_iter().collect()
}

/// Writes the job's `signals.npy` a chunk at a time. `work` fills each of the `count` rows, as in
/// [`map_chunk`], and `each` takes its results in order. `cost` is as in [`rows_per_chunk`].
pub(crate) fn write_signals<T: Send>(
    job: &Job,
    count: usize,
    shape: &[usize],
    cost: usize,
    work: impl Fn(usize, &mut [f32]) -> Result<T> + Sync,
    mut each: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let size: usize = shape.iter().product();
    let rows = rows_per_chunk(size, cost);
    let mut writer = npy::Writer::create(&job.out.join(SIGNALS))?;
    for first in (0..count).step_by(rows) {
        let end = count.min(first + rows);
        let mut chunk = vec![0.0; (end - first) * size];
        map_chunk(job, first, &mut chunk, size, &work)?.into_iter().try_for_each(&mut each)?;
        writer.push(&chunk)?;
        job.progress(end, count)?;
    }
    writer.finish(count, shape)
}
