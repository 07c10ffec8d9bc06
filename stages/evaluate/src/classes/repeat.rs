//! The `repeat` stage: the control for a generator whose signals are then put in noise.

use crate::sets;
use anyhow::{Result, ensure};
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::{Meta, PARAMS, Signals};
use pipe_format_table::inert;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// 8 GiB of f32.
const MAX_VALUES: usize = 1 << 31;

/// Goes through the training signals and their rows of `params.csv` again and again. `inject` then
/// gives each copy its own noise. The holdout is left out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Repeat {
    /// How many signals it writes.
    count: usize,
}

impl Default for Repeat {
    fn default() -> Self {
        Self { count: 6000 }
    }
}

impl Stage for Repeat {
    const NAME: &str = "repeat";
    const ABOUT: &str = "Repeats the training signals, as a control for a generator";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/repeat.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&["signals"]);
    const PARALLEL: bool = false;

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        let input = inputs.get("signals");
        self.check_count(input.shape.as_deref().unwrap_or_default())?;
        Ok(Outline { count: Some(self.count), holdout: Some(0), ..input })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let signals = sets::read(job, "signals", Signals::read)?;
        self.check_count(&signals.shape)?;
        let values = Vec::from_iter(signals.rows().cycle().take(self.count)).concat();
        Signals { shape: signals.shape.clone(), values }.write(job.out)?;
        sets::read(job, "signals", |folder| {
            if folder.join(PARAMS).exists() {
                self.repeat_table(&folder.join(PARAMS), &job.out.join(PARAMS), signals.count())?;
            }
            Meta { generated: true, ..Meta::read(folder)? }.write(job.out)
        })
    }
}

impl Repeat {
    fn check_count(&self, shape: &[usize]) -> Result<(), SettingError> {
        let most = MAX_VALUES / shape.iter().product::<usize>().max(1);
        let message = format!("must be from 1 to {most}");
        SettingError::unless((1..=most).contains(&self.count), "count", message)
    }

    fn repeat_table(&self, from: &Path, to: &Path, signals: usize) -> Result<()> {
        let (mut reader, mut writer) = (csv::Reader::from_path(from)?, csv::Writer::from_path(to)?);
        writer.write_record(reader.headers()?.iter().map(inert))?;
        let rows = reader.records().collect::<Result<Vec<_>, _>>()?;
        ensure!(rows.len() == signals, "{PARAMS} has {} rows for {signals} signals", rows.len());
        for row in rows.iter().cycle().take(self.count) {
            writer.write_record(row.iter().map(inert))?;
        }
        Ok(writer.flush()?)
    }
}
