//! Finds where a text file's numbers start, and what its columns are called.

use crate::{
    input::{
        label::{is_time, numbered},
        quoted,
        text::{Row, Rows, is_even, number},
    },
    load::Load,
};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// The most lines above the numbers.
const MAX_TITLE: usize = 1000;
/// This many rows of numbers are read to find the header and the columns' roles.
const FIRST_ROWS: usize = 32;

/// Whether a cell is text: neither a number, nor a mark for a missing one.
pub fn is_word(cell: &str) -> bool {
    number(cell).is_none()
        && cell.contains(char::is_alphanumeric)
        && !["NA", "N/A", "#N/A", "NULL", "null", "None"].contains(&cell)
}

/// The columns' names, which may be none, and the first rows under them, of which there is one.
pub fn read(path: &Path, load: &Load) -> Result<(Vec<String>, Vec<Row>)> {
    let words = |row: &Row| row.cells.iter().filter(|cell| is_word(cell)).count();
    let is_data = |row: &Row| !row.comment && 2 * words(row) <= row.cells.len();
    let (mut above, mut widths) = (Vec::new(), Vec::new());
    let mut rows = Rows::open(path)?.take(MAX_TITLE);
    while let (true, Some(row)) = (widths.len() < FIRST_ROWS, rows.next().transpose()?) {
        widths.extend(is_data(&row).then_some(row.cells.len()));
        above.push(row);
    }
    let top = above.first().context("the file is empty")?;
    let usual = *widths.get(widths.len() / 2).with_context(|| {
        format!("it has no row of numbers; line {} has {}", top.line, quoted(&top.cells[0]))
    })?;
    // A title such as `Run, 2019` has words, and fewer cells than the rows.
    let is_title = |row: &Row| !is_data(row) || words(row) > 0 && 2 * row.cells.len() <= usual;
    let mut rows = above.split_off(above.iter().take_while(|row| is_title(row)).count());
    rows.retain(|row| !row.comment);
    // The last columns may have names and nothing under them.
    let widths = usual.min(rows[0].cells.len())..=usual.max(rows[0].written);
    let header = above.into_iter().rfind(|row| widths.contains(&row.cells.len()));
    // `numpy.savetxt` writes a header as a comment, but a comment may be any sentence.
    let is_names = |row: &Row| !row.comment || is_time(&row.cells[0]) || stem(&row.cells).is_some();
    let header = match (header.filter(is_names), load.header) {
        (Some(row), _) => Some(row),
        (None, Some(header)) => header.then(|| rows.remove(0)),
        (None, None) => numbers_are_names(&rows[0], &rows[1..])?.then(|| rows.remove(0)),
    };
    ensure!(!rows.is_empty(), "it has a header, but no rows");
    Ok((header.map_or(Vec::new(), |row| row.cells), rows))
}

/// Whether a row of numbers is a header, as pandas's `0,1,2` or `,0.0,0.5,1.0` is.
fn numbers_are_names(row: &Row, below: &[Row]) -> Result<bool> {
    let Some(next) = below.first() else { return Ok(false) };
    let numbers = Vec::from_iter(row.cells.iter().filter_map(|cell| number(cell)));
    let mut pairs = row.cells.iter().zip(&next.cells);
    let has_a_name = row.cells[0].is_empty()
        || pairs.any(|(name, cell)| number(name).is_none() && number(cell).is_some());
    let counts_from = |start: usize| {
        let mut names = row.cells.iter().filter(|cell| !is_word(cell)).zip(start..);
        names.all(|(name, place)| *name == place.to_string())
    };
    // pandas writes whole samples as `1.0`.
    let has_integers = below.iter().flat_map(|it| &it.cells).any(|it| it.parse::<i64>().is_ok());
    ensure!(
        has_a_name || has_integers || numbers.len() > 2 || !counts_from(0),
        "the 0 on line {} may be pandas's name of the column; set `header` to true or false",
        row.line
    );
    let counts = numbers.len() > 2 && (counts_from(0) || counts_from(1) && !has_integers);
    Ok(counts || has_a_name && is_even(&numbers) || row.cells == ["", "0"])
}

/// What most of the names share beside their numbers, as `x` in `x0, x1, …`.
pub fn stem(names: &[String]) -> Option<String> {
    let stem = numbered(names.get(names.len() / 2)?)?;
    let alike = names.iter().filter(|name| numbered(name).as_ref() == Some(&stem)).count();
    (alike > 1 && 2 * alike > names.len()).then_some(stem)
}
