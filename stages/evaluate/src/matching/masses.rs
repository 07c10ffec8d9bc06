//! Compares the masses of the best templates with those of the training set.

use super::ks;
use crate::sets::{self, draw_rows};
use anyhow::{Result, ensure};
use pipe_api::{Job, metrics::Metrics};
use pipe_format_signals::PARAMS;
use pipe_format_table::Table;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::path::Path;

const MASSES: [&str; 2] = ["m1", "m2"];

/// Each table has the two columns of masses, and at least one row.
pub(super) struct Comparison {
    bank: Option<Table>,
    training: Option<Table>,
}

impl Comparison {
    pub fn read(job: &Job, templates: usize) -> Result<Self> {
        let [bank, training] = ["templates", "real"].map(|input| -> Result<_> {
            let masses = sets::read(job, input, read)?;
            if masses.is_none() {
                job.log(format!("no KS test: `{input}` has no {PARAMS} with numbers m1 and m2"));
            }
            Ok(masses)
        });
        let (bank, training) = (bank?, training?);
        let rows = bank.as_ref().map_or(templates, Table::rows);
        ensure!(
            rows == templates,
            "`templates` has {templates} signals, but {rows} rows in {PARAMS}"
        );
        Ok(Self { bank, training })
    }

    /// Adds the masses of the `matched` templates to `matches`, and their tests to `metrics`.
    pub fn compare(&self, matched: &[usize], matches: &mut Table, metrics: &mut Metrics) {
        let Some(bank) = &self.bank else { return };
        for (name, masses) in select(bank, matched).0 {
            if let Some(training) = &self.training {
                let (distance, p) = ks::test(&masses, &training.0[&name]);
                metrics.extend([(format!("ks_{name}"), distance), (format!("ks_{name}_p"), p)]);
            }
            matches.0.insert(name, masses);
        }
    }

    /// Writes at most `count` rows each of the bank's and the training set's masses.
    pub fn write_samples(&self, out: &Path, count: usize, seed: u64) -> Result<()> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let files = [("bank_masses.csv", &self.bank), ("training_masses.csv", &self.training)];
        for (file, masses) in files {
            if let Some(masses) = masses {
                select(masses, &draw_rows(&mut rng, masses.rows(), count))
                    .write(&out.join(file))?;
            }
        }
        Ok(())
    }
}

fn read(folder: &Path) -> Result<Option<Table>> {
    let path = folder.join(PARAMS);
    if !path.exists() {
        return Ok(None);
    }
    let (mut params, mut masses) = (Table::read(&path)?, Table::default());
    for name in MASSES {
        let Some(column) = params.0.swap_remove(name) else { return Ok(None) };
        if let Some(row) = column.iter().position(|mass| !mass.is_finite()) {
            anyhow::bail!("row {row} of {PARAMS} has {} for {name}", column[row]);
        }
        masses.0.insert(name.into(), column);
    }
    Ok((masses.rows() > 0).then_some(masses))
}

fn select(table: &Table, rows: &[usize]) -> Table {
    let pick = |column: &[f64]| rows.iter().map(|&row| column[row]).collect();
    Table(table.0.iter().map(|(name, column)| (name.clone(), pick(column))).collect())
}
