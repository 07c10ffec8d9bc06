//! A row of parameters for each signal. Cells are kept as they are, text included.

use anyhow::{Context, Result, ensure};
use pipe_format_table::inert;
use std::path::Path;

/// A row that is shorter than the names lacks the last ones.
#[derive(Default)]
pub struct Params {
    pub names: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Params {
    /// Reads an artifact's table, if it has one. It must describe `count` signals.
    pub fn read(folder: &Path, name: &str, count: usize) -> Result<Option<Self>> {
        let path = folder.join(name);
        if !path.exists() {
            return Ok(None);
        }
        let read = || -> csv::Result<Self> {
            let mut reader = csv::Reader::from_path(&path)?;
            let names = reader.headers()?.iter().map(String::from).collect();
            Ok(Self { names, rows: reader.deserialize().collect::<Result<_, _>>()? })
        };
        let params = read().with_context(|| format!("cannot read {name}"))?;
        ensure!(
            params.rows.len() == count,
            "{name} has {} rows under its header, for {count} signals; it needs one for each",
            params.rows.len()
        );
        Ok(Some(params))
    }

    /// Adds a row of names and cells. Of two cells with one name, the first stays.
    pub fn push(&mut self, cells: Vec<(String, String)>) {
        let mut row = vec![None; self.names.len()];
        for (name, cell) in cells {
            match self.names.iter().position(|known| *known == name) {
                Some(column) => drop(row[column].get_or_insert(cell)),
                None => {
                    self.names.push(name);
                    row.push(Some(cell));
                }
            }
        }
        self.rows.push(row.into_iter().map(Option::unwrap_or_default).collect());
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let mut writer = csv::Writer::from_path(path)?;
        for row in std::iter::once(&self.names).chain(&self.rows) {
            let cells = (0..self.names.len()).map(|at| row.get(at).map_or("", String::as_str));
            writer.write_record(cells.map(inert))?;
        }
        Ok(writer.flush()?)
    }
}
