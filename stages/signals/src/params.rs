//! A row of parameters for each signal. Cells are kept as they are, text included.

use crate::input::label::fold;
use anyhow::{Context, Result, ensure};
use pipe_format_table::{classes::CLASS_COLUMNS, inert};
use std::{fs::File, path::Path};

/// A row that is shorter than the names lacks the last ones.
#[derive(Default)]
pub struct Params {
    pub names: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Params {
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
            write_row(&mut writer, cells)?;
        }
        Ok(writer.flush()?)
    }
}

/// Writes cells such that no spreadsheet runs them as formulas.
pub fn write_row(
    writer: &mut csv::Writer<File>,
    cells: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<()> {
    Ok(writer.write_record(cells.into_iter().map(|cell| inert(cell.as_ref())))?)
}

/// An artifact's table. Its rows stay on disk, and can be read in any order.
pub struct ParamsReader {
    pub names: csv::StringRecord,
    reader: csv::Reader<File>,
    /// The byte at which each row starts.
    starts: Vec<u64>,
    row: csv::StringRecord,
}

impl ParamsReader {
    /// Gives `None` if the artifact has no such table. It must describe `count` signals.
    pub fn open(folder: &Path, name: &str, count: usize) -> Result<Option<Self>> {
        let path = folder.join(name);
        if !path.exists() {
            return Ok(None);
        }
        let open = || -> csv::Result<Self> {
            let mut reader = csv::Reader::from_path(&path)?;
            let names = reader.headers()?.clone();
            let (mut starts, mut row) = (Vec::new(), csv::StringRecord::new());
            while reader.read_record(&mut row)? {
                starts.extend(row.position().map(csv::Position::byte));
            }
            Ok(Self { names, reader, starts, row })
        };
        let table = open().with_context(|| format!("cannot read {name}"))?;
        ensure!(
            table.starts.len() == count,
            "{name} has {} rows under its header, for {count} signals; it needs one for each",
            table.starts.len()
        );
        Ok(Some(table))
    }

    /// The column that holds the signals' classes, if there is one.
    pub fn class_column(&self) -> Option<usize> {
        let find = |wanted: &&str| self.names.iter().position(|name| fold(name) == fold(wanted));
        CLASS_COLUMNS.iter().find_map(find)
    }

    pub fn row(&mut self, index: usize) -> Result<&csv::StringRecord> {
        let mut position = csv::Position::new();
        position.set_byte(self.starts[index]);
        self.reader.seek(position)?;
        self.reader.read_record(&mut self.row)?;
        Ok(&self.row)
    }
}
