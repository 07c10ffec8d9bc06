//! Takes a few signals through all the steps, and measures what each step leaves of them.

use super::step::{Operation, Step};
use crate::samples::widen;
use anyhow::Result;
use pipe_api::Outline;
use pipe_vectors::sums::energy;

/// A signal on its way through the steps.
pub(super) struct Signal {
    pub samples: Vec<f64>,
    /// The share of its energy that each step so far has kept.
    pub shares: Vec<f32>,
    /// Whether it still stands out of its noise, or why a step failed on it.
    pub is_kept: Result<bool>,
    energy: f64,
    /// As `denoise` recovered it, once that has run.
    snr: Option<f64>,
}

pub(super) struct Chain<'a> {
    steps: &'a [Step],
    operations: Vec<Operation>,
    /// For each step, the sample rate before it over that after it.
    rate_ratios: Vec<f64>,
    /// The largest `min_snr` of any `denoise` step.
    pub min_snr: f64,
}

impl<'a> Chain<'a> {
    /// `outlines` has the outline before each step, and after the last.
    pub fn new(steps: &'a [Step], outlines: &[Outline]) -> Self {
        let rate = |outline: &Outline| outline.sample_rate.map_or(1.0, f64::from);
        let min_snr = |step: &Step| match step {
            Step::Denoise(denoise) => denoise.min_snr,
            _ => 0.0,
        };
        Self {
            steps,
            operations: steps.iter().zip(outlines).map(|(step, it)| step.operation(it)).collect(),
            rate_ratios: outlines.windows(2).map(|pair| rate(&pair[0]) / rate(&pair[1])).collect(),
            min_snr: steps.iter().map(min_snr).fold(0.0, f64::max),
        }
    }

    /// A signal that is dropped, or on which a step fails, skips the later steps.
    pub fn apply<'r>(&self, rows: impl Iterator<Item = &'r [f32]>) -> Vec<Signal> {
        let start = |row| {
            let (samples, shares) = (widen(row), Vec::with_capacity(self.steps.len()));
            Signal { energy: energy(&samples), samples, shares, is_kept: Ok(true), snr: None }
        };
        let mut signals = Vec::from_iter(rows.map(start));
        for (index, operation) in self.operations.iter().enumerate() {
            let mut kept =
                Vec::from_iter(signals.iter_mut().filter(|it| matches!(it.is_kept, Ok(true))));
            let outcomes =
                operation(&mut Vec::from_iter(kept.iter_mut().map(|it| &mut it.samples)));
            for (signal, outcome) in kept.into_iter().zip(outcomes) {
                signal.is_kept = outcome.map(|snr| self.measure(index, signal, snr));
            }
        }
        signals
    }

    /// Notes what step number `index` has left of a signal, and says whether that still stands out
    /// of its noise.
    fn measure(&self, index: usize, signal: &mut Signal, recovered_snr: Option<f64>) -> bool {
        let before = std::mem::replace(&mut signal.energy, energy(&signal.samples));
        let after = signal.energy * self.rate_ratios[index];
        let is_whole = self.steps[index].only_rescales() || before == 0.0;
        let share = if is_whole { 1.0 } else { after / before };
        signal.shares.push(share as f32);
        // A step after `denoise` lowers the SNR with the energy. Otherwise a glitch that a crop
        // cuts away would let the noise that remains count as a signal.
        signal.snr = recovered_snr.or(signal.snr.map(|snr| snr * share.sqrt()));
        !signal.snr.is_some_and(|snr| snr < self.min_snr || after == 0.0)
    }
}
