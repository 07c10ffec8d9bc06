//! The contract between a built-in stage and the engine.

use crate::{Job, Outline, Outlines, SettingError};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use std::path::Path;

/// A built-in stage. The implementing type holds its settings, the `with:` of a pipeline.
///
/// Its serialised form, with every default filled in, goes into the job's key. So it must deny
/// unknown fields, serialise everything that affects the output, and not depend on the order in
/// which the user wrote a mapping's keys.
pub trait Stage: Serialize + DeserializeOwned + JsonSchema {
    /// What a pipeline writes after `uses:`.
    const NAME: &'static str;
    /// One line for `pipe stages`.
    const ABOUT: &'static str;
    /// `crate::CODE`, which the crate's build script makes from its source and its dependencies.
    const CODE: u128;
    /// What its files and metrics mean, as the YAML that the report reads. Keep it in a file outside
    /// `src`, so that a new label reruns nothing but reports.
    const MEANING: &'static str = "";
    /// Whether its mappings come in their written order. It must then serialise them as lists.
    const KEEPS_ORDER: bool = false;
    const INPUTS: InputSpec;
    /// Those of its named inputs that a pipeline may leave out.
    const OPTIONAL_INPUTS: &'static [&'static str] = &[];
    /// Whether the stage may give several cores work. If so, it is offered the idle ones.
    const PARALLEL: bool = true;
    /// Whether it asks for [`Job::gpu`]. If so, `--device cuda` asks a cluster for one.
    const GPU: bool = false;

    /// Adds to a `with:` mapping the defaults that depend on its other settings.
    fn fill_in(_with: &mut serde_json::Value) {}

    /// The files, folders or patterns that the settings name, from the project root or absolute.
    /// Their content goes into the key. The stage reads no other file of the user's.
    fn files(&self) -> Vec<&Path> {
        Vec::new()
    }

    /// Refuses, before any job starts, what can already be seen to fail, and says what is known
    /// of the output. It is called once for each distinct job of every run, so it must be quick.
    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError>;

    /// Fills [`Job::out`]. The bytes depend only on the settings, the inputs and the files: not
    /// on paths, the time, the number of cores or an interruption. It repeats the checks that
    /// lacked an outline, and calls [`Job::progress`] often enough to stop within a second or so.
    fn run(&self, job: &Job) -> anyhow::Result<()>;
}

/// The lines of this file in a built-in's output are shown in the terminal after the job has run.
pub const WARNINGS: &str = "warnings.txt";

/// The inputs that a stage takes.
#[derive(Clone, Copy, Debug)]
pub enum InputSpec {
    /// These, each one job's folder. The stage sees nothing but their content.
    Named(&'static [&'static str]),
    /// Any names, each as [`Input::Gathered`](crate::Input), with labels and lineage.
    Gathered,
}
