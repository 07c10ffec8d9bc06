//! The `load` stage.

use crate::samples::{check_sample_rate, flush};
use anyhow::{Context, Result, bail};
use pipe_api::{
    InputSpec, Job, Outline, Outlines, SettingError, Stage,
    npy::Array,
    signals::{Meta, Signals, Source},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Reads signals from a file of your own.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// A `.npy` array with a row for each signal, relative to the project root.
    path: PathBuf,
    /// In hertz. Without it, time is counted in samples.
    #[serde(default)]
    sample_rate: Option<f64>,
    /// What the report calls these signals.
    #[serde(default = "real")]
    source: Source,
}

fn real() -> Source {
    Source::Real
}

impl Load {
    fn read(&self, root: &Path) -> Result<Signals> {
        let mut signals = Array::open(&root.join(&self.path))?.read()?;
        signals.values.iter_mut().for_each(|sample| *sample = flush(*sample));
        if let Some(row) = signals.rows().position(|row| row.iter().all(|&sample| sample == 0.0)) {
            bail!("row {row} is all zero, or below float32's least value of 1.2e-38");
        }
        Ok(signals)
    }

    fn failure(&self) -> String {
        format!("cannot load {}", self.path.display())
    }
}

impl Stage for Load {
    const NAME: &'static str = "load";
    const ABOUT: &'static str = "Reads signals from a .npy file";
    const CODE: &'static [&'static str] = &[pipe_api::CODE, crate::CODE];
    const INPUTS: InputSpec = InputSpec::Named(&[]);
    const PARALLEL: bool = false;

    fn files(&self) -> Vec<&Path> {
        vec![&self.path]
    }

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        self.sample_rate.map(check_sample_rate).transpose()?;
        let array = Array::open(&inputs.root.join(&self.path))
            .map_err(|error| SettingError::new("path", format!("{}: {error:#}", self.failure())))?;
        Ok(Outline { shape: Some(array.shape), count: Some(array.count), holdout: Some(0) })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let signals = self.read(job.root).with_context(|| self.failure())?;
        job.log(format!("read {} signals of shape {:?}", signals.count(), signals.shape));
        job.progress(1, 2)?;
        signals.write(job.out)?;
        Meta { sample_rate: self.sample_rate, source: Some(self.source), ..Meta::default() }
            .write(job.out)
    }
}
