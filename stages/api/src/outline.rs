//! What is known of an artifact before it exists.

use ordered_float::OrderedFloat;
use std::{collections::BTreeMap, path::Path};

/// Lets a stage refuse an impossible shape or count before any job starts. What only running can
/// tell, such as all of a command's output, is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    /// Of one signal, or of those a model makes: `[length]` or `[height, width]`.
    pub shape: Option<Vec<usize>>,
    /// Rows of `signals.npy`.
    pub count: Option<usize>,
    /// Rows of `holdout.npy`; 0 where there is no such file.
    pub holdout: Option<usize>,
    /// In hertz.
    pub sample_rate: Option<OrderedFloat<f64>>,
}

/// The outlines of a job's named inputs.
#[derive(Clone, Debug)]
pub struct Outlines<'a> {
    /// The project root, where the stage's relative paths start.
    pub root: &'a Path,
    /// Each input that the job has, even if nothing is known of it.
    pub inputs: BTreeMap<&'a str, &'a Outline>,
}

impl Outlines<'_> {
    pub fn get(&self, input: &str) -> Outline {
        self.inputs.get(input).map(|&outline| outline.clone()).unwrap_or_default()
    }
}
