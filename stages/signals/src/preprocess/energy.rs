//! Reports the share of the signals' energy that each step kept.

use super::step::Step;
use crate::{params::Params, samples::median};
use anyhow::Result;
use std::path::Path;

const FILE: &str = "energy.csv";

/// What one step kept, over all signals.
struct Kept<'a> {
    step: &'a Step,
    median: f64,
    least: f64,
    /// How many signals kept less than half of their energy.
    halved: usize,
}

pub(super) struct Energy<'a> {
    steps: Vec<Kept<'a>>,
    count: usize,
}

impl<'a> Energy<'a> {
    /// `shares` has a value for each step, for one signal after another.
    pub fn new(steps: &'a [Step], shares: &[f32]) -> Self {
        let kept = |(index, step): (usize, &'a Step)| {
            let mut shares =
                Vec::from_iter(shares.chunks(steps.len()).map(|it: &[f32]| f64::from(it[index])));
            Kept {
                step,
                least: shares.iter().copied().fold(f64::INFINITY, f64::min),
                halved: shares.iter().filter(|&&share| share < 0.5).count(),
                median: median(&mut shares),
            }
        };
        let count = shares.len() / steps.len().max(1);
        Self { steps: steps.iter().enumerate().map(kept).collect(), count }
    }

    /// Writes a table with a row for each step, if there are any.
    pub fn write(&self, folder: &Path) -> Result<()> {
        if self.steps.is_empty() {
            return Ok(());
        }
        let row = |it: &Kept| {
            vec![it.step.name().into(), format!("{:.6}", it.median), format!("{:.6}", it.least)]
        };
        let names = ["step", "median", "least"].map(String::from).into();
        Params { names, rows: self.steps.iter().map(row).collect() }.write(&folder.join(FILE))
    }

    /// The words for the report. There are none if the steps only rescale.
    pub fn note(&self) -> Option<String> {
        let words = |it: &Kept| {
            let (name, median, least) = (it.step.name(), 100.0 * it.median, 100.0 * it.least);
            match it.step {
                Step::Normalize => format!("{name} 100%"),
                Step::Denoise(_) => {
                    format!("{name} {median:.1}% of signal and noise (least {least:.1}%)")
                }
                _ => format!("{name} {median:.1}% (least {least:.1}%)"),
            }
        };
        let words = Vec::from_iter(self.steps.iter().map(words)).join(", ");
        let any_filters = self.steps.iter().any(|it| !it.step.only_rescales());
        any_filters.then(|| format!("median energy kept by each step: {words}"))
    }

    /// A line for each step that took most of some signal. `denoise` is meant to: it takes the noise.
    pub fn warnings(&self) -> String {
        let steps = self.steps.iter().enumerate();
        let harmful = steps.filter(|(_, it)| it.halved > 0 && !matches!(it.step, Step::Denoise(_)));
        let line = |(index, it): (usize, &Kept)| {
            let (name, halved, count) = (it.step.name(), it.halved, self.count);
            format!(
                "steps.{index}: `{name}` removed over half of the energy of {halved} of {count} \
                 signals\n"
            )
        };
        harmful.map(line).collect()
    }
}
