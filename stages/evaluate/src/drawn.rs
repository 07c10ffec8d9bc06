//! Draws signals from the two sides of an evaluation, and reads only those from the files.

use crate::{
    floor::Subject,
    sets::{self, COMPARED},
};
use anyhow::{Context, Result, bail};
use pipe_api::Job;
use pipe_format_signals::{HOLDOUT, SIGNALS, not_finite, npy::Array};
use rand_chacha::ChaCha8Rng;

/// Equally many real and generated signals, which are not read yet.
pub(crate) struct Drawn {
    pub shape: Vec<usize>,
    /// In hertz, if either input states it.
    pub sample_rate: Option<f64>,
    sides: [(File, Vec<usize>); 2],
}

struct File {
    array: Array<'static>,
    /// What an error in it starts with.
    context: String,
}

impl File {
    fn open(job: &Job, input: &str, name: &str) -> Result<Self> {
        let context = format!("in the input `{input}`: cannot read {name}");
        let array = Array::open(&job.input(input)?.join(name)).context(context.clone())?;
        Ok(Self { array, context })
    }
}

impl Drawn {
    /// The same signals as [`Sides::draw`](sets::Sides::draw) gives.
    pub fn new(job: &Job, subject: Subject, count: usize, rng: &mut ChaCha8Rng) -> Result<Self> {
        let sample_rate = sets::compared_sample_rate(job, subject)?;
        let has_holdout = job.input("real")?.join(HOLDOUT).exists();
        let real = File::open(job, "real", if has_holdout { HOLDOUT } else { SIGNALS })?;
        let fake = File::open(job, subject.input(), SIGNALS)?;
        sets::same_shape(COMPARED, [Some(&real.array.shape), Some(&fake.array.shape)])?;
        let [reals, fakes] =
            sets::draw_sides(job, [real.array.count, fake.array.count], count, rng);
        let shape = real.array.shape.clone();
        Ok(Self { shape, sample_rate, sides: [(real, reals), (fake, fakes)] })
    }

    /// The signals on each side.
    pub fn side(&self) -> usize {
        self.sides[0].1.len()
    }

    /// Shows `each` the real signals, and then the generated ones.
    pub fn scan(self, mut each: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        for (File { array, context }, rows) in self.sides {
            let checked = |row: usize, signal: &[f32]| match not_finite(signal) {
                Some(fault) => bail!("row {row} {fault}"),
                None => each(signal),
            };
            array.scan(&rows, checked).context(context)?;
        }
        Ok(())
    }
}
