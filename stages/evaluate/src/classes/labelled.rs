//! Reads signals together with their classes.

use crate::sets::{self, COMPARED};
use anyhow::{Context, Result, ensure};
use pipe_api::Job;
use pipe_format_signals::{HOLDOUT, HOLDOUT_PARAMS, PARAMS, Signals};
use pipe_format_table::{
    Table,
    classes::{Classes, find_class},
};
use std::path::Path;

const MOST_CLASSES: usize = 256;
/// In a table of hybrids, this and a class's name make the column of that class's shares.
const SHARE: &str = "share_";

pub(super) struct Labelled {
    pub signals: Signals,
    /// For each signal, the place of its class among the names. A hybrid has its largest one's.
    pub classes: Vec<usize>,
    /// For each signal, the share of each class.
    pub shares: Vec<f32>,
}

/// The inputs `real` and `fake`. They have one shape, and only the training set's classes.
pub(super) struct Sets {
    pub names: Vec<String>,
    pub training: Labelled,
    pub held_out: Labelled,
    pub generated: Labelled,
    pub has_hybrids: bool,
}

impl Sets {
    pub fn read(job: &Job, column: &str) -> Result<Self> {
        sets::same_sample_rate(job, COMPARED)?;
        ensure!(job.input("real")?.join(HOLDOUT).exists(), sets::no_holdout("real"));
        let (names, training, held_out) = sets::read(job, "real", |folder| {
            let signals = Signals::read(folder)?;
            let Classes { names, of_rows } =
                Classes::read(&folder.join(PARAMS), column, signals.count())?;
            ensure!(
                (2..=MOST_CLASSES).contains(&names.len()),
                "expected 2 to {MOST_CLASSES} classes, and the column `{column}` has {}",
                names.len()
            );
            let training = Labelled::pure(signals, of_rows, names.len());
            let signals = Signals::read_held_out(folder)?;
            let own = Classes::read(&folder.join(HOLDOUT_PARAMS), column, signals.count())?;
            let held_out = Labelled::among(&names, signals, &own)
                .context("a held-out class has no training signal")?;
            Ok((names, training, held_out))
        })?;
        let (generated, has_hybrids) =
            sets::read(job, "fake", |folder| read_generated(folder, column, &names))?;
        for (input, set) in [("real", &held_out), ("fake", &generated)] {
            let shapes = [&training, set].map(|it| Some(&it.signals.shape[..]));
            sets::same_shape(["real", input], shapes)?;
        }
        Ok(Self { names, training, held_out, generated, has_hybrids })
    }
}

/// Also says whether they are hybrids.
fn read_generated(folder: &Path, column: &str, names: &[String]) -> Result<(Labelled, bool)> {
    let (signals, table) = (Signals::read(folder)?, folder.join(PARAMS));
    ensure!(table.exists(), "it has no classes; train its model with `condition: {column}`");
    let unknown = "a generated class is not among the real ones";
    let no_column = match Classes::read(&table, column, signals.count()) {
        Ok(own) => return Ok((Labelled::among(names, signals, &own).context(unknown)?, false)),
        Err(error) => error,
    };
    let mut table = Table::read(&table)?;
    table.0.retain(|name, _| name.starts_with(SHARE));
    if table.0.is_empty() {
        return Err(no_column);
    }
    let (rows, count) = (table.rows(), signals.count());
    ensure!(rows == count, "{PARAMS} has {rows} rows for {count} signals");
    let mut shares = vec![0.0; count * names.len()];
    for (name, values) in &table.0 {
        let class = find_class(names, &name[SHARE.len()..]).context(unknown)?;
        shares.chunks_mut(names.len()).zip(values).for_each(|(row, &it)| row[class] += it as f32);
    }
    for (row, shares) in shares.chunks(names.len()).enumerate() {
        ensure!(
            shares.iter().all(|&it| it >= 0.0) && (shares.iter().sum::<f32>() - 1.0).abs() < 0.02,
            "row {row} of {PARAMS} has the shares {shares:?}; expected 0 or more, with a sum of 1"
        );
    }
    let classes = shares.chunks(names.len()).map(largest).collect();
    Ok((Labelled { signals, classes, shares }, true))
}

/// The place of the largest value. Of equal ones, the first counts.
pub(super) fn largest(values: &[f32]) -> usize {
    (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
}

impl Labelled {
    fn pure(signals: Signals, classes: Vec<usize>, class_count: usize) -> Self {
        let one_hot = |&class: &usize| (0..class_count).map(move |at| f32::from(at == class));
        Self { signals, shares: classes.iter().flat_map(one_hot).collect(), classes }
    }

    /// Numbers the signals' `own` classes as in `names`.
    fn among(names: &[String], signals: Signals, own: &Classes) -> Result<Self> {
        let places = own.names.iter().map(|name| find_class(names, name));
        let places = places.collect::<Result<Vec<_>>>()?;
        Ok(Self::pure(signals, own.of_rows.iter().map(|&it| places[it]).collect(), names.len()))
    }

    pub fn of_class(&self, class: usize) -> Signals {
        let rows = self.signals.rows().zip(&self.classes).filter(|(_, own)| **own == class);
        let values = Vec::from_iter(rows.map(|(row, _)| row)).concat();
        Signals { shape: self.signals.shape.clone(), values }
    }

    pub fn count_of(&self, class: usize) -> usize {
        self.classes.iter().filter(|&&own| own == class).count()
    }
}
