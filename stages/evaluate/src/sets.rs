//! What evaluations do with their sets of signals: check that two can be compared, and draw rows.

use anyhow::{Context, Result, bail};
use pipe_api::{Interrupted, Job, SettingError, signals::Meta};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use std::path::Path;

/// Reads from an input's folder, and names the input if that fails.
pub(crate) fn read<T>(job: &Job, input: &str, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    read(job.input(input)?).with_context(|| format!("in the input `{input}`"))
}

/// Refuses two inputs whose signals are known to differ in shape.
pub(crate) fn same_shape(
    [one, other]: [&str; 2],
    shapes: [Option<&[usize]>; 2],
) -> Result<(), SettingError> {
    match shapes {
        [Some(a), Some(b)] if a != b => Err(SettingError::new(
            "",
            format!("the signals of `{one}` have shape {a:?}, but those of `{other}` {b:?}"),
        )),
        _ => Ok(()),
    }
}

/// Refuses two inputs that state different sample rates.
pub(crate) fn same_sample_rate(job: &Job, [one, other]: [&str; 2]) -> Result<()> {
    let rate = |input| read(job, input, Meta::read).map(|meta| meta.sample_rate);
    match (rate(one)?, rate(other)?) {
        (Some(a), Some(b)) if a != b => {
            bail!("`{one}` is sampled at {a} Hz, but `{other}` at {b} Hz")
        }
        _ => Ok(()),
    }
}

/// At most `count` distinct rows of `total`, in their order.
pub(crate) fn draw_rows(rng: &mut ChaCha8Rng, total: usize, count: usize) -> Vec<usize> {
    let mut rows = rand::seq::index::sample(rng, total, count.min(total)).into_vec();
    rows.sort_unstable();
    rows
}

/// `work` of 0, 1, … `count` − 1, in parallel, `chunk` at a time. `done` hears of the progress.
pub(crate) fn map_chunks<T: Send>(
    job: &Job,
    count: usize,
    chunk: usize,
    work: impl Fn(usize) -> T + Sync,
    done: impl Fn(usize) -> Result<(), Interrupted>,
) -> Result<Vec<T>, Interrupted> {
    let mut results = Vec::with_capacity(count);
    for start in (0..count).step_by(chunk) {
        let indices = (start..count.min(start + chunk)).into_par_iter();
        job.parallel(|| results.par_extend(indices.map(&work)));
        done(results.len())?;
    }
    Ok(results)
}
