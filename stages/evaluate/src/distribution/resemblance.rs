//! Tells which generated signals resemble a real one in size, length and frequency.
//!
//! Distances between samples cannot tell this. Two short signals at different times are farther
//! from each other than either is from silence, so the balls of sparse real signals hold silence,
//! and signals that are too quiet or run backwards.

use crate::{
    profile::{Profile, Profiler},
    sets::map_chunks,
};
use pipe_api::{Interrupted, Job};

/// Traits that differ by no more than this factor always count as alike.
const TOLERANCE: f64 = 1.25;
/// A rare real signal has a wider tolerance: one that takes in this many other real signals.
const NEIGHBOURS: usize = 5;
/// Signals between two reports of progress.
const CHUNK: usize = 2048;

/// The logarithms of a signal's root mean square, of the time that its energy takes to rise and to
/// fall, and of its median frequency.
struct Traits([f64; 4]);

impl Traits {
    /// One sample or bin is added to each time and frequency, since less cannot be resolved.
    fn of(profile: &Profile) -> Self {
        let [start, middle, end] = profile.times;
        let size = profile.root_mean_square.max(f64::MIN_POSITIVE);
        let [rise, fall, frequency] =
            [middle - start, end - middle, profile.frequencies[1]].map(|value| value + 1.0);
        Self([size, rise, fall, frequency].map(f64::ln))
    }

    /// The logarithm of the largest factor by which any trait differs.
    fn difference(&self, other: &Self) -> f64 {
        self.0.iter().zip(&other.0).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
    }
}

/// Whether each generated signal is within some real signal's tolerance. Only the real signals set
/// the tolerances, so a generator cannot widen them.
pub(super) fn resemble_real(
    job: &Job,
    sides: [&[&[f32]]; 2],
    shape: &[usize],
    done: impl Fn() -> Result<(), Interrupted>,
) -> Result<Vec<bool>, Interrupted> {
    let profiler = Profiler::new(shape);
    let traits = |rows| -> Result<Vec<Traits>, Interrupted> {
        Ok(profiler.describe(job, rows, |_| done())?.iter().map(Traits::of).collect())
    };
    let (real, fake) = (traits(sides[0])?, traits(sides[1])?);
    let tolerance = |at: usize| {
        // The least of these is the signal's difference from itself.
        let differences = real.iter().map(|it| it.difference(&real[at]));
        let least = TOLERANCE.ln();
        if differences.clone().filter(|&it| it <= least).nth(NEIGHBOURS).is_some() {
            return least;
        }
        *Vec::from_iter(differences).select_nth_unstable_by(NEIGHBOURS, f64::total_cmp).1
    };
    let tolerances = map_chunks(job, real.len(), CHUNK, tolerance, |_| done())?;
    let resembles = |at: usize| {
        real.iter().zip(&tolerances).any(|(it, &tolerance)| it.difference(&fake[at]) <= tolerance)
    };
    map_chunks(job, fake.len(), CHUNK, resembles, |_| done())
}
