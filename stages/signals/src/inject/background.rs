//! The strain that signals are added to: a user's file, or Gaussian noise of a PSD.

use super::{Inject, psd::Psd};
use crate::{extract::strain::Strain, normal::white_noise, spectrum::Fourier};
use anyhow::Result;
use pipe_api::Job;
use rayon::prelude::*;
use std::{f64::consts::PI, ops::Range};

/// The least seconds in a segment of Gaussian noise, whose inverse is the finest detail of its PSD.
const SEGMENT: f64 = 16.0;

pub(super) enum Background<'a> {
    Real(&'a Strain),
    Gaussian(Gaussian<'a>),
}

impl Background<'_> {
    pub fn read(&self, job: &Job, samples: Range<usize>) -> Result<Vec<f64>> {
        match self {
            Self::Real(strain) => strain.read(samples),
            Self::Gaussian(noise) => Ok(job.parallel(|| noise.samples(samples))),
        }
    }
}

/// Endless stationary noise. Independent segments overlap by half under sine windows, whose squares
/// add up to 1. Each segment has its own random numbers, so any stretch can be made alone.
pub(super) struct Gaussian<'a> {
    inject: &'a Inject,
    fourier: Fourier,
    gains: Vec<f64>,
    window: Vec<f64>,
}

impl<'a> Gaussian<'a> {
    pub fn new(inject: &'a Inject, psd: &Psd, rate: f64) -> Self {
        let length = ((SEGMENT * rate) as usize).next_power_of_two().max(2);
        let gain = |bin: usize| {
            let frequency = (bin as f64 * rate / length as f64).max(inject.low_frequency);
            (psd.at(frequency) * rate / 2.0).sqrt()
        };
        Self {
            inject,
            fourier: Fourier::new(length),
            gains: (0..=length / 2).map(gain).collect(),
            window: (0..length).map(|at| (PI * at as f64 / length as f64).sin()).collect(),
        }
    }

    /// Segment number `index` has its middle at `index` half-lengths.
    fn segment(&self, index: usize) -> Vec<f64> {
        let white = white_noise(&mut self.inject.rng(b"noise", index), self.window.len());
        let mut spectrum = self.fourier.forward(white);
        spectrum.iter_mut().zip(&self.gains).for_each(|(bin, gain)| *bin *= gain);
        let mut samples = self.fourier.inverse(spectrum);
        samples.iter_mut().zip(&self.window).for_each(|(sample, weight)| *sample *= weight);
        samples
    }

    fn samples(&self, samples: Range<usize>) -> Vec<f64> {
        let half = self.window.len() / 2;
        let indices = samples.start / half..=samples.end.div_ceil(half);
        let segments: Vec<_> = indices.into_par_iter().map(|index| self.segment(index)).collect();
        let mut sums = Vec::with_capacity(segments.len() * half);
        for pair in segments.windows(2) {
            sums.extend(pair[0][half..].iter().zip(&pair[1]).map(|(a, b)| a + b));
        }
        sums.drain(..samples.start % half);
        sums.truncate(samples.len());
        sums
    }
}
