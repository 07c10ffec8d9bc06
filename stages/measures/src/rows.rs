//! The header and the rows of a delimited text, as programs and spreadsheets save it.

use anyhow::{Context, Result};
use csv::{ReaderBuilder, StringRecord, Trim};
use std::borrow::Cow;

/// The separator and the header are told from so many rows.
const FIRST: usize = 20;

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub struct Rows<'a> {
    pub header: StringRecord,
    reader: csv::Reader<&'a [u8]>,
    has_decimal_commas: bool,
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder.trim(Trim::None).from_reader(text.as_bytes())
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let first = |separator| {
            Vec::from_iter(reader(text, separator).into_records().flatten().take(FIRST))
        };
        // A decimal comma splits the rows but not the header, so the narrowest row counts. A title has one cell.
        let width = |separator| {
            first(separator)
                .iter()
                .map(StringRecord::len)
                .filter(|&it| it > 1)
                .fold((0, 0), |(rows, least), it| {
                    (rows + 1, if rows == 0 { it } else { it.min(least) })
                })
        };
        let separator = [b'\t', b';', b','].into_iter().max_by_key(|&it| width(it)).unwrap_or(b',');
        // The header is the first row that is no title.
        let rows = first(separator);
        let is_wide = rows.iter().any(|row| filled(row) > 1);
        // pandas leaves a name or a value empty. A spreadsheet pads a title, and then the header has no number.
        let is_title = |row: &StringRecord| {
            let next = rows
                .iter()
                .skip_while(|it| !std::ptr::eq(*it, row))
                .skip(1)
                .find(|it| filled(it) > 0);
            !row[0].is_empty()
                && next.is_some_and(|it| it.iter().all(|cell| cell.trim().parse::<f64>().is_err()))
        };
        let is_header = |row: &StringRecord| {
            filled(row) > usize::from(is_wide)
                || filled(row) == 1 && row.len() == 2 && !is_title(row)
        };
        let place = rows.iter().position(is_header).context("it is empty")?;
        let mut reader = reader(text, separator);
        let mut header = reader.records().nth(place).context("it is empty")??;
        header.trim();
        Ok(Self { header, reader, has_decimal_commas: separator != b',' })
    }

    /// Reads the next row that is not empty, if there is one.
    pub fn next(&mut self, row: &mut StringRecord) -> Result<bool> {
        while self.reader.read_record(row)? {
            if row.iter().any(|cell| !cell.trim().is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn number(&self, cell: &str) -> Option<f64> {
        let with_comma =
            || self.has_decimal_commas.then(|| cell.trim().replace(',', ".").parse().ok())?;
        cell.trim().parse().ok().or_else(with_comma)
    }
}
