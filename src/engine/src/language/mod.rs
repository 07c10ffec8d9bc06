//! From a pipeline file and the command line's overrides to a checked [`Pipeline`].

use crate::pipeline::Pipeline;
use pipe_api::Builtin;
use std::path::Path;

/// What the command line adds to a pipeline file, as typed.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `--profile`, weakest first.
    pub profiles: Vec<String>,
    /// `--set a.b=v`.
    pub set: Vec<String>,
    /// `--sweep a=v,w`.
    pub sweep: Vec<String>,
    /// `--where axis=label`.
    pub narrow: Vec<String>,
}

/// A fault in a pipeline or in its overrides. It displays as the whole diagnostic.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Diagnostic(String);

/// Reads, expands and checks a pipeline.
pub fn load(
    _file: &Path,
    _overrides: &Overrides,
    _builtins: &[Builtin],
) -> Result<Pipeline, Diagnostic> {
    todo!()
}
