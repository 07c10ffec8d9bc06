//! Rows of cells in a text file, whatever separates them.

use anyhow::{Result, ensure};
use csv_core::ReadFieldResult;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read},
    path::Path,
};

/// The separator is found in the first lines, within this many bytes.
const START: u64 = 1 << 20;

/// A file's bytes, unpacked if its name ends in `.gz`.
pub fn bytes(path: &Path) -> Result<Box<dyn Read>> {
    let file = File::open(path)?;
    Ok(match path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz")) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    })
}

pub struct Row {
    /// From 1, as in an editor.
    pub line: u64,
    /// Trimmed, and without the empty ones at the end.
    pub cells: Vec<String>,
    /// How many cells it has with those.
    pub written: usize,
    /// Whether it starts with `#`, which is not kept.
    pub comment: bool,
}

/// Iterating gives the rows that are not empty. [`Self::advance`] visits all, and copies nothing.
pub struct Rows {
    source: BufReader<Box<dyn Read>>,
    separator: u8,
    line_end: u8,
    lines_read: u64,
    /// It reads only the rows that have quotes, since splitting a line is several times quicker.
    csv: csv_core::Reader,
    /// The current row, what stands between its cells, and its line.
    text: Vec<u8>,
    between: u8,
    pub line: u64,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Self> {
        let mut text = DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes(path)?);
        let mut start = Vec::new();
        text.by_ref().take(START).read_to_end(&mut start)?;
        ensure!(!start.contains(&0), "it is not text; save a workbook as CSV, and text as UTF-8");
        let separator = separator(&String::from_utf8_lossy(&start));
        let line_end =
            if start.contains(&b'\r') && !start.contains(&b'\n') { b'\r' } else { b'\n' };
        Ok(Self {
            source: BufReader::with_capacity(1 << 16, Box::new(Cursor::new(start).chain(text))),
            separator,
            line_end,
            lines_read: 0,
            csv: csv_core::ReaderBuilder::new().delimiter(separator).build(),
            text: Vec::new(),
            between: separator,
            line: 0,
        })
    }

    /// Whether spaces separate the cells.
    pub fn is_spaced(&self) -> bool {
        self.separator == b' '
    }

    /// Moves to the next row, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while self.read_line()? {
            (self.line, self.between) = (self.lines_read, self.separator);
            if self.text.contains(&b'"') {
                self.unquote()?;
                return Ok(true);
            } else if !self.text.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.text.clear();
        self.lines_read += 1;
        let read = self.source.read_until(self.line_end, &mut self.text)?;
        while self.text.pop_if(|it| b"\r\n".contains(it)).is_some() {}
        Ok(read > 0)
    }

    /// Reads on to the end of a row with quotes, and leaves its cells with a NUL between them.
    fn unquote(&mut self) -> Result<()> {
        let (mut cells, mut at) = (Vec::new(), 0);
        self.text.push(b'\n');
        loop {
            let mut part = [0; 256];
            let (result, read, written) = self.csv.read_field(&self.text[at..], &mut part);
            cells.extend(&part[..written]);
            at += read;
            match result {
                ReadFieldResult::Field { record_end: true } | ReadFieldResult::End => break,
                ReadFieldResult::Field { .. } => cells.push(0),
                _ => {}
            }
            if at == self.text.len() {
                at = 0;
                if self.read_line()? {
                    self.text.push(b'\n');
                }
            }
        }
        (self.text, self.between) = (cells, 0);
        // A note may have several lines, but not as many separators as a whole row.
        let separators = || self.text.iter().filter(|&&it| it == self.separator).count();
        ensure!(
            !self.text.contains(&b'\n') || separators() + 1 < self.cells().count(),
            "a `\"` near line {} opens a cell that takes in the rows below; close or remove it",
            self.line
        );
        Ok(())
    }

    pub fn cells(&self) -> Cells<'_> {
        Cells { rest: Some(&self.text), between: self.between, is_spaced: self.is_spaced() }
    }

    /// A spreadsheet's errors, such as `#N/A` and `#DIV/0!`, start no comment.
    pub fn is_comment(&self) -> bool {
        let first = self.cells().next().map(tidy).unwrap_or_default();
        first.starts_with('#') && first != "#N/A" && !first.ends_with(['!', '?'])
    }

    /// A copy of the current row.
    pub fn row(&self) -> Row {
        let (mut cells, comment) = (Vec::from_iter(self.cells().map(tidy)), self.is_comment());
        if comment {
            cells[0] = cells[0].trim_start_matches('#').trim().into();
            cells.retain(|cell| !(cell.is_empty() && self.is_spaced()));
        }
        let written = cells.len();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        Row { line: self.line, cells, written, comment }
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut rows =
            std::iter::from_fn(|| self.advance().map(|more| more.then(|| self.row())).transpose());
        rows.find(|row| !row.as_ref().is_ok_and(|it| it.cells.is_empty()))
    }
}

/// The cells of a row. Where spaces separate them, so do tabs and runs of either.
pub struct Cells<'a> {
    rest: Option<&'a [u8]>,
    between: u8,
    is_spaced: bool,
}

impl<'a> Cells<'a> {
    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.between || self.is_spaced && byte == b'\t'
    }

    /// Takes the next cell, with its value, only if it is a number as programs write them.
    /// Parsing finds the cell's end, so its bytes are gone over once.
    pub fn next_number(&mut self) -> Option<(f64, &'a [u8])> {
        let mut rest = self.rest?;
        while let [b' ', after @ ..] = rest {
            rest = after;
        }
        let (value, end) = fast_float2::parse_partial(rest).ok()?;
        rest.get(end).is_none_or(|&it| self.ends_cell(it)).then(|| {
            self.rest = rest.get(end + 1..);
            (value, &rest[..end])
        })
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            let rest = self.rest?;
            let end = rest.iter().position(|&it| self.ends_cell(it)).unwrap_or(rest.len());
            self.rest = rest.get(end + 1..);
            if end > 0 || !self.is_spaced {
                return Some(&rest[..end]);
            }
        }
    }
}

/// A cell's text, without the spaces and quotes around it.
pub fn tidy(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).trim_matches(|it: char| it.is_whitespace() || it == '"').into()
}

/// The first candidate that most lines have. Only the later lines count, which are past any title.
fn separator(start: &str) -> u8 {
    let lines = start.split(['\n', '\r']).map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let unquoted = |line: &str| line.split('"').step_by(2).collect::<Vec<_>>().join("x");
    let lines: Vec<String> = lines.take(200).map(unquoted).collect();
    let later = &lines[lines.len() / 2..];
    let most = |test: &dyn Fn(&str) -> bool| {
        2 * later.iter().filter(|line| test(line)).count() >= later.len()
    };
    let is_number = |word: &str| number(word).is_some();
    // `0,05` and `-0,5` are no pairs of whole numbers, so such lines are one column.
    let is_decimal = |it: &str| it.starts_with("-0,") || it.contains(",0") && !it.ends_with(",0");
    if most(&is_number) && lines.iter().any(|line| is_number(line) && is_decimal(line)) {
        return b';';
    }
    if most(&|line| line.contains(' ') && line.split_whitespace().all(is_number)) {
        return b' ';
    }
    let mark = b"\t;|,".iter().copied().find(|&mark| most(&|line| line.contains(mark as char)));
    let is_spaced = |line: &str| line.contains(' ') && line.split_whitespace().any(is_number);
    mark.unwrap_or_else(|| if most(&is_spaced) { b' ' } else { b',' })
}

/// Reads a number with a decimal point or a decimal comma, any minus sign, and Fortran's exponent.
pub fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| {
        let plain = cell.replace(',', ".").replace('−', "-").replace(['D', 'd'], "e");
        plain.parse().ok().filter(|_| !cell.ends_with(','))
    })
}

/// Whether values rise in even steps, but for the rounding of their text.
pub fn is_even(values: &[f64]) -> bool {
    let [first, .., last] = *values else { return false };
    let step = (last - first) / (values.len() - 1) as f64;
    let room = step * if values.len() < 16 { 0.01 } else { 0.5 };
    let on_line = |(at, value): (usize, &f64)| (value - first - step * at as f64).abs() <= room;
    step > 0.0 && values.iter().enumerate().all(on_line)
}
