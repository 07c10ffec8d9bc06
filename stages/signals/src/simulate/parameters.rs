//! Hands a waveform its physical parameters. Those it asks for are the ones that it has.

use super::{classes::Class, distribution::Distribution, waveforms::Grid};
use crate::candidate::Plot;
use pipe_api::SettingError;
use std::{collections::BTreeMap, ops::RangeInclusive};

type Named = BTreeMap<&'static str, Distribution>;

pub(super) struct Parameters {
    given: Named,
    taken: Named,
    /// For an image.
    pub plot: Plot,
    /// For one class of a mixed set of glitches.
    pub class: Class,
}

impl Parameters {
    pub fn new(given: impl IntoIterator<Item = (&'static str, Option<Distribution>)>) -> Self {
        let given = given.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Self {
            given: given.collect(),
            taken: Named::new(),
            plot: Plot::default(),
            class: Class::default(),
        }
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub fn any(&mut self, name: &'static str, default: Distribution) -> Distribution {
        *self.taken.entry(name).or_insert(self.given.remove(name).unwrap_or(default))
    }

    pub fn positive(
        &mut self,
        name: &'static str,
        default: Distribution,
    ) -> Result<Distribution, SettingError> {
        let value = self.any(name, default);
        value.check_positive(name).map(|()| value)
    }

    /// The ends of a range that must lie within `limits`, which `why` explains.
    pub fn within(
        &mut self,
        name: &'static str,
        default: Distribution,
        limits: RangeInclusive<f64>,
        why: &str,
    ) -> Result<(f64, f64), SettingError> {
        let Some((low, high)) = self.any(name, default).range() else {
            return Err(SettingError::new(name, "expected a number or [low, high]"));
        };
        match [low, high].into_iter().find(|end| !limits.contains(end)) {
            None => Ok((low, high)),
            Some(end) => Err(SettingError::new(
                name,
                format!("it reaches {end}, outside {} to {} {why}", limits.start(), limits.end()),
            )),
        }
    }

    /// `t0`, by default between two fractions of the signal's duration.
    pub fn time(&mut self, grid: Grid, from: f64, to: f64) -> Result<Distribution, SettingError> {
        let end = grid.duration();
        let default = if from == to {
            Distribution::Fixed(from * end)
        } else {
            Distribution::Uniform(from * end, to * end)
        };
        let why = "s, the signal's duration (`length` / `sample_rate`)";
        let (low, high) = self.within("t0", default, 0.0..=end, why)?;
        Ok(Distribution::Uniform(low, high))
    }

    /// Every parameter that the waveform asked for. One that it did not ask for is an error.
    pub fn finish(self, waveform: &str) -> Result<Named, SettingError> {
        let Some(name) = self.given.keys().next() else { return Ok(self.taken) };
        let valid = self.taken.into_keys().collect::<Vec<_>>().join(", ");
        let message = format!("the waveform `{waveform}` has no `{name}`; it has: {valid}");
        Err(SettingError::new(name, message))
    }
}
