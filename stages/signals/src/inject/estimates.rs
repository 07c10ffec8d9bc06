//! The PSD of real strain around each injection.

use super::{
    Inject,
    psd::Psd,
    schedule::misplaced,
    shaping::{Response, Shaper},
};
use crate::{
    extract::{MAX_STRETCH, PSD, strain::Strain, whiten::power_around},
    scratch::Scratch,
    spectrum::Welch,
};
use anyhow::{Result, ensure};
use pipe_api::Job;
use std::ops::Range;

pub(super) struct Estimates<'a> {
    job: &'a Job<'a>,
    strain: &'a Strain,
    welch: Welch,
    /// The samples that give an estimate, where there are so many.
    segment: usize,
    rows: Scratch<f64>,
    latest: Option<Estimate>,
    /// The strain from sample `first` on. Stretches overlap, and unpacking a file is slow.
    samples: Vec<f64>,
    first: usize,
}

pub(super) struct Estimate {
    pub response: Response,
    /// In `psd.npy`.
    pub row: usize,
    /// The samples that gave it, and the first one of the injection that it was made for.
    stretch: Range<usize>,
    made_for: usize,
}

impl<'a> Estimates<'a> {
    pub fn new(inject: &Inject, job: &'a Job<'a>, strain: &'a Strain) -> Result<Self> {
        let segment = (inject.welch.segment * strain.rate) as usize;
        ensure!(segment <= MAX_STRETCH, "`welch.segment` is over {MAX_STRETCH} samples");
        let fft = 2 * (inject.welch.fft * strain.rate / 2.0).round() as usize;
        ensure!(fft >= 8, "at {} Hz, `welch.fft` has under 8 samples", strain.rate);
        let (welch, rows) = (Welch::new(fft, strain.rate), Scratch::create(job, PSD)?);
        Ok(Self { job, strain, welch, segment, rows, latest: None, samples: Vec::new(), first: 0 })
    }

    /// For injections in order of time. Near ones share an estimate.
    pub fn at(&mut self, time: f64, shaper: &Shaper) -> Result<&Estimate> {
        let place = self.strain.place(time, shaper.length(), shaper.padding, self.segment);
        let (needed, stretch) = place.map_err(misplaced)?;
        let serves = |it: &Estimate| {
            it.stretch == stretch
                || needed.end <= it.stretch.end && needed.start - it.made_for <= self.segment / 4
        };
        let estimate = match self.latest.take().filter(serves) {
            Some(estimate) => estimate,
            None => {
                self.hold(stretch.clone())?;
                let within = needed.start - stretch.start..needed.end - stretch.start;
                let (welch, samples) = (&self.welch, &self.samples);
                let power = self.job.parallel(|| power_around(welch, samples, within, 1));
                let power = power.map_err(misplaced)?;
                let bins = self.welch.one_sided_density(&power);
                let response = shaper.response(&Psd::from_bins(&bins, self.strain.rate));
                Estimate { response, row: self.rows.push(&bins)?, stretch, made_for: needed.start }
            }
        };
        Ok(self.latest.insert(estimate))
    }

    /// Makes `samples` those of the `stretch`, and reads only what is new.
    fn hold(&mut self, stretch: Range<usize>) -> Result<()> {
        let passed = stretch.start.checked_sub(self.first).unwrap_or(usize::MAX);
        self.samples.drain(..passed.min(self.samples.len()));
        self.samples.truncate(stretch.len());
        self.first = stretch.start;
        let lacking = self.first + self.samples.len()..stretch.end;
        if !lacking.is_empty() {
            self.samples.extend(self.strain.read(lacking)?);
        }
        Ok(())
    }

    pub fn save(self) -> Result<()> {
        let rows = Vec::from_iter(0..self.latest.map_or(0, |it| it.row + 1));
        self.rows.finish(self.job, PSD, &[self.welch.fourier.len() / 2 + 1], &rows)
    }
}
