//! Reads the signals in a text file.

mod columns;
mod header;

use super::{Direction, Load, collect::Collector, labels::Labels, times};
use crate::{
    input::{
        label::{fold, is_time, may_be_seconds},
        quoted,
        text::{Rows, number, tidy},
    },
    samples::MAX_SAMPLES,
};
use anyhow::{Context, Result, bail, ensure};
use columns::Columns;
use std::path::Path;

/// The rows under the header.
#[derive(Default)]
struct Body {
    /// Row after row.
    samples: Vec<f32>,
    /// For each row: its line, and its cells that are not samples.
    lines: Vec<u64>,
    others: Vec<Vec<String>>,
    /// The first line of empty cells, which is how pandas writes a row of NaN.
    empty_line: Option<u64>,
    has_points: bool,
    /// The first number with a comma, and whether any comma is where no thousands would have it.
    comma: Option<(u64, String)>,
    has_decimal_commas: bool,
}

pub fn read(path: &Path, load: &Load, collector: &mut Collector) -> Result<()> {
    ensure!(load.array.is_none(), "`array` is set, but a text file holds no named arrays");
    let (header, first_rows) = header::read(path, load)?;
    let columns = Columns::new(&header, &first_rows, load)?;
    let body = Body::read(path, &header, first_rows[0].line, &columns, collector)?;
    let (height, width) = (body.lines.len(), columns.width);
    body.check_last_rows()?;
    collector.signals_in = columns.signals_in;
    if columns.signals_in == Some(Direction::Columns) {
        body.check_times(&columns, collector)?;
        for column in collector.offer(width, &[height], None)? {
            let signal = Vec::from_iter(body.samples[column..].iter().step_by(width).copied());
            let line = signal.iter().position(|it| !it.is_finite()).map(|at| body.lines[at]);
            let line = line.map_or(String::new(), |line| format!(" (line {line})"));
            collector.add(column, &signal, || format!("signal {column}{line}"))?;
        }
        return Ok(());
    }
    let own = Labels::beside(columns.others, body.others, load.label_name());
    for row in collector.offer(height, &[width], Some(own))? {
        let signal = &body.samples[row * width..][..width];
        collector.add(row, signal, || format!("row {row} (line {})", body.lines[row]))?;
    }
    Ok(())
}

impl Body {
    fn read(
        path: &Path,
        header: &[String],
        first_line: u64,
        columns: &Columns,
        collector: &Collector,
    ) -> Result<Self> {
        let (mut body, mut rows) = (Self::default(), Rows::open(path)?);
        while rows.advance()? {
            collector.progress(0, 1)?;
            // `cat` repeats the header.
            let is_header = || rows.cells().take(header.len()).map(tidy).eq(header.iter().cloned());
            if rows.cells().all(|cell| tidy(cell).is_empty()) {
                let is_lone = rows.cells().eq([b""]);
                if is_lone || rows.cells().count() > 1 && !body.lines.is_empty() {
                    body.empty_line.get_or_insert(rows.line);
                }
            } else if rows.line >= first_line
                && !rows.is_comment()
                && (header.is_empty() || !is_header())
            {
                body.push(&rows, columns)?;
            }
        }
        ensure!(!body.lines.is_empty(), "it has a header, but no rows");
        if let Some((line, cell)) = &body.comma {
            let fix = "save the numbers with decimal points and no separator of thousands";
            let found = format!("line {line} has `{cell}`");
            ensure!(!body.has_points, "{found}, but other numbers have a point; {fix}");
            ensure!(body.has_decimal_commas, "{found}, which may be thousands; {fix}");
        }
        Ok(body)
    }

    fn push(&mut self, rows: &Rows, columns: &Columns) -> Result<()> {
        let (row, line, mut others) = (self.lines.len(), rows.line, Vec::new());
        let mut cells = rows.cells();
        for (column, &is_sample) in (1..).zip(&columns.is_sample) {
            if is_sample && let Some((sample, cell)) = cells.next_number() {
                self.has_points = self.has_points || cell.contains(&b'.');
                self.samples.push(sample as f32);
                continue;
            }
            let Some(cell) = cells.next().map(tidy) else { break };
            if is_sample {
                let sample = self.parse(&cell, line).with_context(|| {
                    let what = if cell.is_empty() { "nothing".into() } else { quoted(&cell) };
                    format!("row {row} (line {line}) has {what} in column {column}, not a number")
                })?;
                self.samples.push(sample as f32);
            } else {
                others.push(cell);
            }
        }
        let has_spare_cells = cells.any(|cell| !tidy(cell).is_empty());
        if has_spare_cells || self.samples.len() != (row + 1) * columns.width {
            let (has, expected) = (rows.row().cells.len(), columns.is_sample.len());
            bail!("row {row} (line {line}) has {has} cells, where {expected} are expected");
        }
        ensure!(self.samples.len() <= MAX_SAMPLES, "it has more than {MAX_SAMPLES} numbers");
        others.resize(columns.others.len(), String::new());
        self.lines.push(line);
        self.others.push(others);
        Ok(())
    }

    /// Reads a sample that is spelt in another way, and notes its point or comma.
    fn parse(&mut self, cell: &str, line: u64) -> Option<f64> {
        self.has_points |= cell.contains('.');
        if let Some((whole, fraction)) = cell.trim_start_matches(['-', '+', '−']).split_once(',')
        {
            self.has_decimal_commas |=
                fraction.len() != 3 || whole.starts_with('0') || !(1..=3).contains(&whole.len());
            self.comma.get_or_insert_with(|| (line, cell.into()));
        }
        number(cell)
    }

    /// A spreadsheet's last rows may sum up the others, and would pass for signals.
    fn check_last_rows(&self) -> Result<()> {
        let is_summary =
            |cell: &String| ["total", "sum", "mean", "average"].contains(&&*fold(cell));
        let signals = self.others.iter().take_while(|row| !row.iter().any(is_summary)).count();
        let rest = &self.others[signals..];
        if signals > 0 && !rest.is_empty() && rest.iter().all(|row| row.iter().any(is_summary)) {
            bail!("line {} is a row of totals or means; remove it", self.lines[signals]);
        }
        Ok(())
    }

    /// A row that is missing from signals in columns would shift all their later samples.
    fn check_times(&self, columns: &Columns, collector: &mut Collector) -> Result<()> {
        let Some(axis) = columns.axis else {
            let is_inside = |line: &u64| columns.width == 1 || Some(line) < self.lines.last();
            let Some(line) = self.empty_line.filter(is_inside) else { return Ok(()) };
            bail!("line {line} is empty, which is how pandas writes NaN; remove it if it is none");
        };
        let date = |row: &Vec<String>| times::datetime(&row[axis]);
        let time = |row: &Vec<String>| number(&row[axis]).or_else(|| date(row)).unwrap_or(f64::NAN);
        let (times, name) = (Vec::from_iter(self.others.iter().map(time)), &columns.others[axis]);
        if let Some(at) = times::jump(&times) {
            // An index may also hold names.
            let is_names = !is_time(name) && times[0].is_nan();
            ensure!(is_names, "its times do not rise evenly at line {}", self.lines[at]);
        }
        let are_dates = date(&self.others[0]).is_some();
        let rate = times::Rate::of(&times, are_dates).filter(|_| are_dates || may_be_seconds(name));
        rate.map_or(Ok(()), |rate| collector.check_rate(rate))
    }
}
