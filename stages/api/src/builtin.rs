//! A [`Stage`] with its type erased, as the engine holds it.

use crate::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// One entry of the list of built-in stages.
#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pub name: &'static str,
    pub about: &'static str,
    pub code: u128,
    pub meaning: &'static str,
    pub keeps_order: bool,
    pub inputs: InputSpec,
    pub optional_inputs: &'static [&'static str],
    pub parallel: bool,
    pub gpu: bool,
    /// The JSON Schema of the settings.
    pub schema: fn() -> Value,
    /// Reads and checks a `with:` mapping.
    pub check: fn(&Value, &Outlines) -> Result<Checked, SettingError>,
    /// Runs one job with the settings that `check` gave.
    pub run: fn(&Value, &Job) -> anyhow::Result<()>,
}

/// Settings that a stage has accepted.
#[derive(Clone, Debug)]
pub struct Checked {
    /// With defaults filled in.
    pub settings: Value,
    pub files: Vec<PathBuf>,
    pub outline: Outline,
}

impl Builtin {
    pub const fn of<S: Stage>() -> Self {
        Self {
            name: S::NAME,
            about: S::ABOUT,
            code: S::CODE,
            meaning: S::MEANING,
            keeps_order: S::KEEPS_ORDER,
            inputs: S::INPUTS,
            optional_inputs: S::OPTIONAL_INPUTS,
            parallel: S::PARALLEL,
            gpu: S::GPU,
            schema: || schemars::schema_for!(S).to_value(),
            check: check::<S>,
            run: |settings, job| S::deserialize(settings)?.run(job),
        }
    }
}

fn check<S: Stage>(with: &Value, inputs: &Outlines) -> Result<Checked, SettingError> {
    let mut with = with.clone();
    S::fill_in(&mut with);
    let stage: S = serde_path_to_error::deserialize(&with)?;
    Ok(Checked {
        outline: stage.check(inputs)?,
        files: stage.files().into_iter().map(Path::to_path_buf).collect(),
        settings: serde_json::to_value(&stage).expect("settings read from JSON are JSON"),
    })
}
