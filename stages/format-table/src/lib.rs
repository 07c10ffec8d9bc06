//! CSV files under a header, such as `params.csv` and `losses.csv`.

pub mod classes;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use std::path::Path;

include!(concat!(env!("OUT_DIR"), "/code.rs"));

/// Text that a spreadsheet would run as a formula gets an apostrophe before it.
pub fn inert(text: &str) -> String {
    let is_number = text.trim().parse().is_ok_and(f64::is_finite);
    let formula = text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number;
    if formula || text.starts_with(['\t', '\r']) { format!("'{text}") } else { text.into() }
}

/// The text that [`inert`] was given.
pub fn as_written(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| inert(text) == cell).unwrap_or(cell)
}

/// Columns of equal length, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table(pub IndexMap<String, Vec<f64>>);

impl Table {
    /// Reads the columns that hold only numbers. Errors name the file but not its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?;
            let names = reader.headers()?.clone();
            let records = reader.records().collect::<Result<Vec<_>, _>>()?;
            let columns = names.iter().enumerate().filter_map(|(index, name)| {
                let values = records.iter().map(|record| record[index].parse().ok());
                Some((name.to_owned(), values.collect::<Option<_>>()?))
            });
            Ok(Self(columns.collect()))
        };
        read().with_context(|| {
            format!("cannot read {}", path.file_name().unwrap_or_default().display())
        })
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut writer = csv::Writer::from_path(path)?;
        writer.write_record(self.0.keys())?;
        for row in 0..self.rows() {
            writer.write_record(self.0.values().map(|column| column[row].to_string()))?;
        }
        Ok(writer.flush()?)
    }

    pub fn rows(&self) -> usize {
        self.0.values().next().map_or(0, Vec::len)
    }

    pub fn column(&self, name: &str) -> Result<&[f64]> {
        self.0
            .get(name)
            .map(Vec::as_slice)
            .with_context(|| format!("no column `{name}` of numbers"))
    }

    /// Adds one value to the end of a column, which is created if need be.
    pub fn push(&mut self, name: &str, value: f64) {
        self.0.entry(name.to_owned()).or_default().push(value);
    }
}
