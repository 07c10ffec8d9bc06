//! Takes one signal through all the steps, and measures what each of them leaves of it.

use super::step::{Operation, Step};
use anyhow::Result;
use pipe_api::Outline;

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

    /// Gives the share of the signal's energy that each step kept, or `None` if the signal does not
    /// stand out of its noise.
    pub fn apply(&self, samples: &mut Vec<f64>) -> Result<Option<Vec<f32>>> {
        let energy = |samples: &[f64]| samples.iter().map(|it| it * it).sum::<f64>();
        let (mut shares, mut snr) = (Vec::with_capacity(self.steps.len()), None);
        for (index, step) in self.steps.iter().enumerate() {
            let before = energy(samples);
            let recovered_snr = self.operations[index](samples)?;
            let after = energy(samples) * self.rate_ratios[index];
            let share = if step.only_rescales() || before == 0.0 { 1.0 } else { after / before };
            shares.push(share as f32);
            // A step after `denoise` lowers the SNR with the energy. Otherwise a glitch that a crop
            // cuts away would let the noise that remains count as a signal.
            snr = recovered_snr.or(snr.map(|snr: f64| snr * share.sqrt()));
            if snr.is_some_and(|snr| snr < self.min_snr || after == 0.0) {
                return Ok(None);
            }
        }
        Ok(Some(shares))
    }
}
