//! Where in the strain each injection goes.

use super::{Inject, shaping::PADDING};
use crate::{extract::Skip, samples::MAX_SAMPLES};
use anyhow::{Result, anyhow, ensure};
use rand::RngExt;

/// The seconds at each end of the data that evenly spaced injections leave free. With its defaults,
/// `extract` needs them too.
const MARGIN: f64 = 2.0;
/// The seconds between two signals, where nothing else sets the spacing.
const PAUSE: f64 = 4.0;

/// The times at which the strain is sampled.
pub(super) struct Timeline {
    /// In GPS seconds.
    pub start: f64,
    pub rate: f64,
    pub length: usize,
}

impl Timeline {
    pub fn new(start: f64, rate: f64, seconds: f64) -> Result<Self> {
        let length = (seconds * rate).round();
        ensure!(
            length <= MAX_SAMPLES as f64,
            "{seconds} s of strain at {rate} Hz are over the limit of {MAX_SAMPLES} samples"
        );
        Ok(Self { start, rate, length: length as usize })
    }

    /// For Gaussian noise that takes `count` signals of so many `seconds` each.
    pub fn of_noise(inject: &Inject, rate: f64, count: usize, seconds: f64) -> Result<Self> {
        let start = inject.start.unwrap_or(0.0);
        let needed = match inject.times.as_ref().and_then(|times| times.last()) {
            Some(last) => (last - start).max(0.0) + seconds / 2.0 + MARGIN,
            None => count as f64 * inject.spacing.unwrap_or(seconds + PAUSE) + 2.0 * MARGIN,
        };
        Self::new(start, rate, inject.duration.unwrap_or(needed.ceil()))
    }

    pub fn time(&self, sample: usize) -> f64 {
        self.start + sample as f64 / self.rate
    }
}

/// The error for an injection where real strain has no room for one.
pub(super) fn misplaced(reason: Skip) -> anyhow::Error {
    anyhow!("it would be {}; choose other `times`, or another `spacing`", reason.words())
}

/// For each of `count` signals of `length` samples, the sample of the strain that its middle one
/// goes to. They rise, and `padding` more samples on each side lie within the data.
pub(super) fn middles(
    inject: &Inject,
    timeline: &Timeline,
    count: usize,
    length: usize,
    padding: usize,
) -> Result<Vec<usize>> {
    let Timeline { start, rate, .. } = *timeline;
    let (seconds, free) = (length as f64 / rate, timeline.length as f64 / rate - 2.0 * MARGIN);
    let spacing = inject.spacing.unwrap_or(free.max(0.0) / count as f64);
    ensure!(
        inject.times.is_some() || count == 1 || spacing >= seconds + 2.0 * inject.jitter,
        "injections would overlap: {count} signals of {seconds:.3} s with a `jitter` of {} s are \
         {spacing:.3} s apart. Lower `count` or `jitter`, or give more data or a larger `spacing`",
        inject.jitter
    );
    let mut middles: Vec<usize> = Vec::with_capacity(count);
    for index in 0..count {
        let offset = match &inject.times {
            Some(times) => times[index] - start,
            None => {
                let jitter = 2.0 * inject.rng(b"jitter", index).random::<f64>() - 1.0;
                MARGIN + (index as f64 + 0.5) * spacing + inject.jitter * jitter
            }
        };
        let (time, middle) = (start + offset, (offset * rate).round());
        let first = middle - (length / 2 + padding) as f64;
        ensure!(
            first >= 0.0 && first + (length + 2 * padding) as f64 <= timeline.length as f64,
            "injection {index} at GPS {time} passes the edge of the data, which run from {start} \
             to {}; it needs {:.3} s on each side",
            timeline.time(timeline.length),
            seconds / 2.0 + PADDING
        );
        if let Some(&last) = middles.last() {
            ensure!(
                last + length <= middle as usize,
                "injection {index} at GPS {time} overlaps the one at {}; each lasts {seconds:.3} s",
                timeline.time(last)
            );
        }
        middles.push(middle as usize);
    }
    Ok(middles)
}
