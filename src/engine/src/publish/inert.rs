//! Keeps a spreadsheet from running the labels in a published `index.csv` as formulas.
//!
//! The file in the cache stays as it is, since commands read exact labels such as `-O2` from it.

use crate::{Digest, disk};
use std::{fs, path::Path};

/// What to publish in place of `file`, or `None` if it is to be copied as it is.
pub fn rewrite(file: &Path, hash: Digest) -> Option<Vec<u8>> {
    if disk::name(file) != "index.csv" {
        return None;
    }
    // The plain copy reports a file that is missing or damaged.
    let bytes = fs::read(file).ok().filter(|bytes| Digest::of(bytes) == hash)?;
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&*bytes);
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    let inert = |cell: &[u8]| match str::from_utf8(cell) {
        Ok(text) => pipe_format_table::inert(text).into_bytes(),
        Err(_) => cell.to_vec(),
    };
    let mut has_changed = false;
    for row in reader.byte_records() {
        let row = row.ok()?;
        let cells = csv::ByteRecord::from_iter(row.iter().map(inert));
        has_changed |= cells != row;
        writer.write_byte_record(&cells).ok()?;
    }
    writer.into_inner().ok().filter(|_| has_changed)
}
