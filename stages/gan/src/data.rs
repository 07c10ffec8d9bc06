//! What a GAN is trained on: signals, and their classes if it is conditional.

use anyhow::{Result, ensure};
use pipe_format_model::{Class, Condition};
use pipe_format_signals::{PARAMS, Signals};
use pipe_format_table::classes::Classes;
use std::path::Path;

/// Of one class. From fewer, a generator can only make copies.
const FEWEST_SIGNALS: usize = 5;
const MOST_CLASSES: usize = 256;

pub struct TrainingSet {
    pub signals: Signals,
    pub classes: Option<Classes>,
}

impl From<Signals> for TrainingSet {
    fn from(signals: Signals) -> Self {
        Self { signals, classes: None }
    }
}

/// Reads the classes of a folder's `count` signals from that column of its table.
pub fn read_classes(folder: &Path, column: &str, count: usize) -> Result<(Classes, Condition)> {
    let classes = Classes::read(&folder.join(PARAMS), column, count)?;
    let (names, counts) = (&classes.names, classes.counts());
    ensure!(names.len() > 1, "every signal's `{column}` is `{}`; leave `condition` out", names[0]);
    ensure!(
        names.len() <= MOST_CLASSES,
        "`{column}` has {} different values, and `condition` takes at most {MOST_CLASSES} classes",
        names.len()
    );
    let all = names.iter().zip(counts).map(|(name, signals)| Class { name: name.clone(), signals });
    let condition = Condition { column: column.into(), classes: all.collect() };
    for Class { name, signals } in &condition.classes {
        ensure!(
            *signals >= FEWEST_SIGNALS,
            "the class `{name}` has {signals} training signals, and needs {FEWEST_SIGNALS}; \
             leave it out with the `label` of `load`, or hold fewer out"
        );
    }
    Ok((classes, condition))
}

/// For each of these classes, a row of `count` zeros with a 1 at its place.
pub fn one_hot(classes: impl IntoIterator<Item = usize>, count: usize) -> Vec<f32> {
    classes.into_iter().flat_map(|class| (0..count).map(move |at| f32::from(at == class))).collect()
}
