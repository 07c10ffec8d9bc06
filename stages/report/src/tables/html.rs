//! A table on the page. `tables.js` makes it sort and filter.

use super::{Column, FOLDER, Grid, Value, grid::SHARED};
use crate::plot::RGBColor;
use maud::{Markup, html};

/// With more numbers in a row than this, the bounds stand under each mean.
const ROOMY: usize = 5;
/// A table with more rows than this scrolls under its head.
const LONG: usize = 40;

/// A label that the row above has too `repeats`, and is paler.
fn cell(value: &Value, column: &Column, repeats: bool) -> Markup {
    let color = value
        .color
        .map(|RGBColor(red, green, blue)| format!("--model:#{red:02x}{green:02x}{blue:02x}"));
    let classes = [
        (column.is_text, "text"),
        (column.reference.is_some(), "reference"),
        (repeats, "repeats"),
        (value.is_strong, "strong"),
        (value.color.is_some(), "model"),
    ];
    let classes = Vec::from_iter(classes.iter().filter(|it| it.0).map(|it| it.1)).join(" ");
    html! {
        td class=[(!classes.is_empty()).then_some(classes)] style=[color] data-number=[value.number.map(|it| format!("{it:?}"))] {
            @if value.is_absent() { "–" } @else { (value.text) }
            @if value.is_shared { sup { "†" } }
            @if let Some(([above, below], _)) = value.bounds.as_deref() {
                " " span.bounds { span { (above) } " " span { (below) } }
            }
            @if let Some(aside) = &value.aside { " " span.aside { (aside) } }
            @if let Some(shortfall) = &value.shortfall { " " span.shortfall { (shortfall) } }
        }
    }
}

pub fn render(grid: &Grid, stem: &str) -> Markup {
    let labels =
        grid.columns.iter().take_while(|it| it.is_text).count().min(grid.columns.len() - 1);
    let is_wide = grid.columns.iter().filter(|it| !it.is_text).count() > ROOMY;
    html! {
        .table id={ "table-" (stem) } {
            p.caption {
                b { @if let Some(number) = &grid.number { "Table " (number) ". " } (grid.title) "." } " " (grid.about) " "
                a.file href={ (FOLDER) "/" (stem) ".tex" } { "LaTeX" } " " a.file href={ (FOLDER) "/" (stem) ".csv" } { "CSV" }
            }
            .scroll.long[grid.rows.len() > LONG] { table.wide[is_wide] {
                thead { tr { @for column in &grid.columns {
                    th.text[column.is_text].reference[column.reference.is_some()] scope="col" {
                        (column.title) @if let Some(title) = &column.reference { " " span.aside { (title) } }
                    }
                } } }
                tbody { @for (index, row) in grid.rows.iter().enumerate() {
                    @let above = grid.rows[..index].last().map_or(&[][..], Vec::as_slice);
                    @let repeated = row.iter().zip(above).take(labels).take_while(|(a, b)| a.text == b.text).count();
                    tr { @for (at, (value, column)) in row.iter().zip(&grid.columns).enumerate() {
                        (cell(value, column, at < repeated))
                    } }
                } }
            } }
            @if grid.has_shared() { p.note { (SHARED) } }
            @for note in &grid.notes { p.note { (note) } }
        }
    }
}
