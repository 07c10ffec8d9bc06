//! What a set's `params.csv` says of hybrids: signals that mix several classes.

use anyhow::{Result, ensure};
use pipe_format_signals::PARAMS;
use pipe_format_table::Table;
use std::path::Path;

/// Before a class's name, in the column of its share in each signal.
const SHARE: &str = "share_";
/// The column that is equal for signals that share their noise and go from class to class.
const WALK: &str = "walk";

/// The columns of the table beside a set's file, or none if it cannot be read.
pub fn columns(signals: &Path) -> Vec<String> {
    let reader = csv::Reader::from_path(signals.with_file_name(PARAMS));
    let header = reader.and_then(|mut it| it.headers().cloned()).unwrap_or_default();
    header.iter().map(String::from).collect()
}

pub fn are_hybrids(signals: &Path) -> bool {
    columns(signals).iter().any(|column| column.starts_with(SHARE))
}

pub struct Mixtures {
    /// Each class, with its share in each signal.
    pub shares: Vec<(String, Vec<f64>)>,
    /// The walk that each signal belongs to.
    pub walks: Option<Vec<f64>>,
}

impl Mixtures {
    /// Reads the table beside a file of `count` signals.
    pub fn read(signals: &Path, count: usize) -> Result<Self> {
        let mut table = Table::read(&signals.with_file_name(PARAMS))?;
        let rows = table.rows();
        ensure!(rows == count, "{PARAMS} has {rows} rows for {count} signals");
        let walks = table.0.shift_remove(WALK);
        let columns = table.0.into_iter();
        let shares =
            columns.filter_map(|(name, all)| Some((name.strip_prefix(SHARE)?.into(), all)));
        Ok(Self { shares: shares.collect(), walks })
    }
}
