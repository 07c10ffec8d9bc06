//! What evaluations do with their sets of signals: check that two can be compared, and draw rows.

use crate::floor::Subject;
use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;
use pipe_api::{Interrupted, Job, SettingError, metrics::Metrics};
use pipe_format_signals::{Meta, Signals};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use std::path::Path;

/// Stands in place of an evaluation's metrics, and holds how many signals there were.
pub const TOO_FEW: &str = "too_few_signals";

pub(crate) const COMPARED: [&str; 2] = ["real", "fake"];
/// The fewest signals a side that are compared.
pub(crate) const FEWEST: usize = 50;
const MAX_COUNT: usize = 50_000;

/// The two sets that an evaluation compares. They have one shape.
pub(crate) struct Sides {
    /// The held-out signals if there are any, or else the training signals.
    pub real: Signals,
    pub fake: Signals,
    /// In hertz, if either input states it.
    pub sample_rate: Option<f64>,
}

impl Sides {
    pub fn read(job: &Job, subject: Subject) -> Result<Self> {
        let sample_rate = compared_sample_rate(job, subject)?;
        let real = read(job, "real", Signals::read_held_out)?;
        let fake = read(job, subject.input(), Signals::read)?;
        same_shape(COMPARED, [Some(&real.shape), Some(&fake.shape)])?;
        Ok(Self { real, fake, sample_rate })
    }

    /// The signals that [`draw_sides`] picks.
    pub fn draw(&self, job: &Job, count: usize, rng: &mut ChaCha8Rng) -> [Vec<&[f32]>; 2] {
        let [real, fake] = draw_sides(job, [self.real.count(), self.fake.count()], count, rng);
        [(&self.real, real), (&self.fake, fake)]
            .map(|(set, rows)| rows.into_iter().map(|row| set.row(row)).collect())
    }
}

/// The rate of the two sides in hertz, if either states it.
pub(crate) fn compared_sample_rate(job: &Job, subject: Subject) -> Result<Option<f64>> {
    Ok(same_sample_rate(job, ["real", subject.input()])?.filter(|&rate| rate > 0.0))
}

/// Equally many rows of the real and the generated side: `count`, or as many as the smaller has.
pub(crate) fn draw_sides(
    job: &Job,
    [real, fake]: [usize; 2],
    count: usize,
    rng: &mut ChaCha8Rng,
) -> [Vec<usize>; 2] {
    let side = count.min(real).min(fake);
    job.log(format!("{side} each of {real} real and {fake} generated signals"));
    [real, fake].map(|total| draw_rows(rng, total, side))
}

/// Checks the setting for the most signals a side.
pub(crate) fn check_count(count: usize) -> Result<(), SettingError> {
    let message = format!("expected {FEWEST} to {MAX_COUNT}");
    SettingError::unless((FEWEST..=MAX_COUNT).contains(&count), "count", message)
}

/// If `side` signals are too few, logs that there is no `result`, and gives what stands for it.
pub(crate) fn too_few(job: &Job, side: usize, result: &str) -> Option<Metrics> {
    (side < FEWEST).then(|| {
        job.log(format!("no {result}: that needs {FEWEST} signals a side, and one has {side}"));
        [(TOO_FEW.into(), side as f64)].into()
    })
}

/// Of values that ascend. There must be some.
pub(crate) fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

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

/// Refuses two inputs that state different sample rates, and gives the rate if either states it.
pub(crate) fn same_sample_rate(job: &Job, [one, other]: [&str; 2]) -> Result<Option<f64>> {
    let rate = |input| read(job, input, Meta::read).map(|meta| meta.sample_rate);
    match (rate(one)?, rate(other)?) {
        (Some(a), Some(b)) if a != b => {
            bail!("`{one}` is sampled at {a} Hz, but `{other}` at {b} Hz")
        }
        (a, b) => Ok(a.or(b)),
    }
}

pub(crate) fn no_holdout(input: &str) -> String {
    format!("`{input}` holds no signals out to test on; set the `holdout` of its `preprocess`")
}

/// How many distinct signals are both in `some` sets and in `others`.
pub(crate) fn count_shared(some: &[&Signals], others: &[&Signals]) -> usize {
    fn rows<'a>(sets: &[&'a Signals]) -> impl Iterator<Item = &'a [u8]> {
        sets.iter().flat_map(|set| set.rows()).map(bytemuck::cast_slice)
    }
    let mut unmet: HashSet<&[u8]> = rows(some).collect();
    rows(others).filter(|row| unmet.remove(row)).count()
}

/// Refuses test signals that a classifier would also train on.
pub(crate) fn refuse_seen(tested: &[&Signals], trained: &[&Signals]) -> Result<()> {
    let seen = count_shared(tested, trained);
    ensure!(seen == 0, "{seen} held-out signals are also among those that would train");
    Ok(())
}

/// At most `count` distinct rows of `total`, in their order.
pub(crate) fn draw_rows(rng: &mut ChaCha8Rng, total: usize, count: usize) -> Vec<usize> {
    let mut rows = rand::seq::index::sample(rng, total, count.min(total)).into_vec();
    rows.sort_unstable();
    rows
}

/// At most `count` distinct signals of a set, in their order.
pub(crate) fn draw_signals<'a>(
    rng: &mut ChaCha8Rng,
    set: &'a Signals,
    count: usize,
) -> Vec<&'a [f32]> {
    draw_rows(rng, set.count(), count).into_iter().map(|row| set.row(row)).collect()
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
