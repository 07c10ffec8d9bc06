//! The frame as text: a table for people, CSV and JSON.

use super::{
    frame::{Frame, Role},
    rows::OK,
};
use crate::terminal::{self, heading, plain};
use anyhow::Result;
use pipe_engine::words::{duration, figures};
use pipe_format_table::inert;
use polars::prelude::{AnyValue, Column};
use serde_json::{Map, Value, json};
use std::io::Write;

/// How many letters of a commit the table shows.
const SHORT_COMMIT: usize = 8;

fn cells(column: &Column) -> impl Iterator<Item = AnyValue<'_>> {
    (0..column.len()).map(|row| column.get(row).expect("the row is in the column"))
}

/// With every digit, and empty for a missing value.
fn text(cell: &AnyValue) -> String {
    match cell {
        AnyValue::Null => String::new(),
        AnyValue::Float64(number) => format!("{number:?}"),
        other => other.str_value().into(),
    }
}

pub fn csv(frame: &Frame, out: &mut dyn Write) -> Result<()> {
    // Through a buffer, so that a closed pipe is an error that the caller knows.
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(frame.columns().map(|(heading, _)| inert(&heading.name)))?;
    let mut columns = Vec::from_iter(frame.columns().map(|(_, column)| cells(column)));
    for _ in 0..frame.height() {
        let row = columns.iter_mut().filter_map(Iterator::next);
        writer.write_record(row.map(|cell| inert(&text(&cell))))?;
    }
    Ok(out.write_all(&writer.into_inner()?)?)
}

pub fn json(frame: &Frame, out: &mut dyn Write) -> Result<()> {
    let mut rows = vec![Map::new(); frame.height()];
    for (heading, column) in frame.columns() {
        for (row, cell) in rows.iter_mut().zip(cells(column)) {
            let value = match cell {
                AnyValue::Null => Value::Null,
                AnyValue::Boolean(flag) => json!(flag),
                AnyValue::Int64(number) => json!(number),
                AnyValue::Float64(number) => json!(number),
                other => json!(text(&other)),
            };
            row.insert(heading.name.clone(), value);
        }
    }
    Ok(out.write_all(format!("{}\n", json!({"results": rows})).as_bytes())?)
}

/// One cell of the table for people.
fn shown(role: Role, cell: &AnyValue) -> String {
    match (role, cell) {
        (Role::Metric, AnyValue::Float64(number)) => figures(*number),
        (Role::Spread, AnyValue::Float64(number)) if number.is_finite() => {
            format!("± {}", figures(format!("{number:.1e}").parse().unwrap_or(*number)))
        }
        (Role::Seconds, AnyValue::Float64(seconds)) => duration(*seconds),
        (Role::Commit, cell) => text(cell).chars().take(SHORT_COMMIT).collect(),
        (Role::Dirty, AnyValue::Boolean(true)) => "dirty".into(),
        (Role::Spread | Role::Dirty, _) => String::new(),
        (_, AnyValue::Null) => "-".into(),
        (_, cell) => plain(&text(cell)),
    }
}

/// Leaves out the columns that tell no row from another, but for axes, trials' params and metrics.
pub fn table(frame: &Frame, out: &mut dyn Write) -> Result<()> {
    let (mut rows, mut align) = (vec![Vec::new(); frame.height() + 1], String::new());
    for (own, column) in frame.columns() {
        let texts = Vec::from_iter(cells(column).map(|cell| shown(own.role, &cell)));
        let is_left_out = match own.role {
            Role::Stage | Role::Param => texts.iter().all(|text| *text == texts[0]),
            Role::Status => texts.iter().all(|text| text == OK),
            _ => column.null_count() == column.len(),
        };
        if is_left_out {
            continue;
        }
        let goes_with_the_last = matches!(own.role, Role::Spread | Role::Dirty);
        let is_number = column.dtype().is_primitive_numeric() && !goes_with_the_last;
        align.push(if is_number { '>' } else { '<' });
        let name = if goes_with_the_last { String::new() } else { plain(&own.name) };
        let all = heading(&[&name]).into_iter().chain(texts);
        rows.iter_mut().zip(all).for_each(|(row, text)| row.push(text));
    }
    Ok(terminal::table(out, &align, &rows)?)
}
