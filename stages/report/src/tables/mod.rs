//! The tables. Each is first a [`Grid`], which then becomes HTML, LaTeX, CSV and Markdown.

pub mod answer;
pub mod contrasts;
pub mod data;
mod export;
mod grid;
mod html;
pub mod metrics;
pub mod networks;
pub mod parts;
pub mod ranking;
pub mod settings;

pub use grid::{Column, Grid, Value};

use crate::{study::Study, text::file_stem};
use anyhow::Result;
use maud::Markup;
use std::collections::{BTreeMap, HashSet};

/// Holds each table as LaTeX and as CSV.
pub const FOLDER: &str = "tables";
/// The most tables of one kind.
pub const MOST_TABLES: usize = 24;
/// The most rows of a table on the page and in LaTeX. Its CSV file has all.
const MOST_ROWS: usize = 1000;

/// Keeps the files of each table that is put on the page.
pub struct Tables<'a> {
    study: &'a Study<'a>,
    stems: HashSet<String>,
    /// A note stands only under the first table that has it.
    notes: HashSet<String>,
    pub files: BTreeMap<String, String>,
}

impl<'a> Tables<'a> {
    pub fn new(study: &'a Study<'a>) -> Self {
        Self { study, stems: HashSet::new(), notes: HashSet::new(), files: BTreeMap::new() }
    }

    pub fn add(&mut self, mut grid: Grid) -> Result<Markup> {
        if grid.rows.is_empty() {
            return Ok(Markup::default());
        }
        let subject = if grid.subject.contains(|it: char| it.is_ascii_alphanumeric()) {
            &grid.subject
        } else {
            "table"
        };
        let stem = file_stem(subject, &mut self.stems);
        let is_smoke_test = self.study.report.smoke_test;
        self.files.insert(format!("{FOLDER}/{stem}.csv"), export::csv(&grid, is_smoke_test)?);
        let cut =
            self.study.limit(&mut grid.rows, MOST_ROWS, &format!("rows of {FOLDER}/{stem}.csv"));
        grid.notes.retain(|note| self.notes.insert(note.clone()));
        grid.notes.extend(cut);
        let (caption, latex) =
            (export::caption(&grid, is_smoke_test), format!("{FOLDER}/{stem}.tex"));
        self.files.insert(latex.clone(), export::latex(&grid, &caption, &stem));
        if let Some(file) = &grid.shared_file {
            let parts =
                [("tex", self.files[&latex].clone()), ("md", export::markdown(&grid, &caption))];
            for (extension, text) in parts {
                *self.files.entry(format!("{file}.{extension}")).or_default() += &(text + "\n");
            }
        }
        Ok(html::render(&grid, &stem))
    }

    pub fn add_all(&mut self, grids: impl IntoIterator<Item = Grid>) -> Result<Markup> {
        let mut grids = Vec::from_iter(grids);
        self.study.limit(&mut grids, MOST_TABLES, "tables of one kind");
        let all = grids.into_iter().map(|grid| Ok(self.add(grid)?.into_string()));
        Ok(maud::PreEscaped(all.collect::<Result<String>>()?))
    }
}
