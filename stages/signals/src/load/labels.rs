//! What is known of each signal beside its samples: its class, and whatever else a table holds.

use super::container::Container;
use crate::input::{
    label::{fold, is_index},
    paths::UserFile,
    quoted,
    table::Table,
    text::{Rows, number},
};
use anyhow::{Context, Result, bail, ensure};
use std::{collections::HashMap, path::Path};

/// What the column or the array of classes is called, unless `label_column` says.
pub const NAMES: &[&str] = pipe_format_table::classes::CLASS_COLUMNS;
const FILE: &[&str] = &["file", "filename"];
/// These may as well name other files, such as each signal's picture.
const PATH: &[&str] = &["path", "filepath"];

pub struct Labels {
    names: Vec<String>,
    rows: Vec<Vec<String>>,
    class: Option<usize>,
    /// The row for a signal's file and its row there, as far as the table has those columns. If it
    /// has neither, this is empty, and the n-th signal has the n-th row.
    places: HashMap<(Option<String>, Option<usize>), usize>,
    by_file: bool,
}

impl Labels {
    /// One class for each signal, in their order.
    pub fn of_classes(classes: Vec<String>) -> Self {
        Self::beside(vec!["label".into()], classes.into_iter().map(|it| vec![it]).collect(), None)
    }

    /// A row of cells for each signal, in their order. `column` names that of the classes.
    pub fn beside(names: Vec<String>, rows: Vec<Vec<String>>, column: Option<&str>) -> Self {
        let mut labels = Self { names, rows, class: None, places: HashMap::new(), by_file: false };
        labels.class = labels.column(column.as_ref().map_or(NAMES, std::slice::from_ref));
        labels
    }

    /// Reads the labels of the signals in `files`.
    pub fn read(file: &UserFile, column: Option<&str>, files: &[UserFile]) -> Result<Self> {
        let mut labels = match Container::open(file)? {
            Some(mut container) => Self::of_classes(container.classes(column, "")?),
            None => Self::of_text(&file.path, column)?,
        };
        labels.place(files)?;
        Ok(labels)
    }

    fn column(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|it| fold(it) == fold(name)))
    }

    fn of_text(path: &Path, column: Option<&str>) -> Result<Self> {
        let known = column.as_ref().map_or(NAMES, std::slice::from_ref);
        if let Some(mut table) = Table::open(path, known)? {
            let (class, mut rows) = (table.require(known)?, Vec::new());
            while let Some(row) = table.next_row()? {
                ensure!(!row.cells[class].is_empty(), "line {} has no label", row.line);
                rows.push(row.cells);
            }
            // A lone name that recurs, such as `Y`, is a class.
            if table.names.len() > 1 || !table.recurs {
                return Ok(Self::beside(table.names, rows, column));
            }
        }
        // Without a header, each line is a class or a one-hot row.
        let rows = Rows::open(path)?;
        let (is_spaced, mut classes) = (rows.is_spaced(), Vec::new());
        for row in rows.filter(|row| !row.as_ref().is_ok_and(|it| it.comment)) {
            let cells = row?.cells;
            let values: Option<Vec<f32>> = cells.iter().map(|it| fold(it).parse().ok()).collect();
            let class = match cells.len() == 1 || is_spaced && values.is_none() {
                true => Some(cells.join(" ")),
                false => values.as_deref().and_then(one_hot).map(|at| at.to_string()),
            };
            let class = class.filter(|_| column.is_none()).ok_or_else(|| Table::lacks(path, known));
            classes.push(class.context("set `label_column` to the column of classes")?);
        }
        Ok(Self::of_classes(classes))
    }

    /// Ties the rows to signals by the columns `file` and `row`, if the table has either.
    fn place(&mut self, files: &[UserFile]) -> Result<()> {
        let named = |names| self.column(names).map(|it| self.files(it, files)).transpose();
        let row = self.column(&["row"]);
        // With one file of signals, a column `file` that does not name it is about other files.
        let by_name = named(FILE)?.filter(|it| files.len() > 1 || it.iter().any(Option::is_some));
        let named = match (by_name, row) {
            // Paths in the files' own order add nothing, and a file may then have several rows.
            (None, None) => named(PATH)?.filter(|it| !it.iter().flatten().is_sorted()),
            (by_name, _) => by_name,
        };
        self.by_file = named.is_some();
        if !self.by_file {
            self.check_order(files, row.is_some())?;
        }
        for (at, cells) in self.rows.iter().enumerate() {
            let place = |column: usize| {
                let whole = fold(&cells[column]).parse().ok();
                whole.with_context(|| format!("{} is no row", quoted(&cells[column])))
            };
            let file = named.as_ref().map(|named| named[at].map(|file| files[file].name.clone()));
            if file != Some(None) && (self.by_file || row.is_some()) {
                let known = self.places.insert((file.flatten(), row.map(place).transpose()?), at);
                ensure!(known.is_none(), "its row {at} names the same signal as an earlier one");
            }
        }
        Ok(())
    }

    /// Labels that name no files will do only if there is no doubt of their order.
    fn check_order(&self, files: &[UserFile], has_rows: bool) -> Result<()> {
        for [one, other] in files.array_windows().map(|[one, other]| [&one.name, &other.name]) {
            ensure!(
                one < other || natord::compare(one, other).is_ge(),
                "they may have {one} before or after {other}; give them a column `file`"
            );
        }
        for (at, name) in self.names.iter().enumerate().filter(|_| !has_rows) {
            let numbers = || self.rows.iter().map(|cells| number(&cells[at]));
            let mut sorted = Vec::from_iter(numbers().flatten().map(|it| it as usize));
            sorted.sort_unstable();
            let counts = |from| sorted.iter().copied().eq(from..from + self.rows.len());
            let numbers_rows = at == 0 && is_index(name)
                || ["id", "idx", "index"].contains(&&*fold(name)) && (counts(0) || counts(1));
            ensure!(
                !numbers_rows || numbers().is_sorted(),
                "its column {} is out of order; remove it if the signals are in this order too, or \
                 else name it `row`, counting from 0",
                if name.is_empty() { (at + 1).to_string() } else { quoted(name) }
            );
        }
        Ok(())
    }

    /// For each row, the file whose path ends as its cell does, or the reverse.
    fn files(&self, column: usize, files: &[UserFile]) -> Result<Vec<Option<usize>>> {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for (at, parts) in files.iter().map(|file| parts(&file.name)).enumerate() {
            by_stem.entry(parts[0].clone()).or_default().push((at, parts));
        }
        let find = |cells: &Vec<String>| {
            let own = parts(&cells[column]);
            let alike = by_stem.get(&own[0]).map_or(&[][..], Vec::as_slice);
            let fits = |(_, parts): &&(usize, Vec<String>)| {
                alike.len() == 1 && own.len() > parts.len()
                    || parts.iter().zip(&own).all(|(a, b)| a == b)
            };
            match alike.iter().filter(fits).collect::<Vec<_>>()[..] {
                [] => Ok(None),
                [(at, _)] => Ok(Some(*at)),
                _ => bail!(
                    "{} may be any of several files; give its folder too",
                    quoted(&cells[column])
                ),
            }
        };
        self.rows.iter().map(find).collect()
    }

    /// A table that names files may describe more than are read.
    pub fn check_count(&self, signals: usize) -> Result<()> {
        let labels = self.rows.len();
        ensure!(
            labels == signals || self.by_file,
            "there are {labels} labels for {signals} signals; each needs one{}",
            if labels == signals + 1 { ". If the first is a header, name it `label`" } else { "" }
        );
        Ok(())
    }

    /// The row of a signal that has these numbers in its `file` and among all.
    pub fn find(&self, file: &UserFile, in_file: usize, among_all: usize) -> Result<usize> {
        let place = |row| self.places.get(&(self.by_file.then(|| file.name.clone()), row)).copied();
        let found = match self.by_file {
            true => place(Some(in_file)).or_else(|| place(None)),
            false if self.places.is_empty() => Some(among_all).filter(|&at| at < self.rows.len()),
            false => place(Some(among_all)),
        };
        let labels = self.rows.len();
        found.with_context(|| {
            format!("none of the {labels} labels is for row {in_file}; rows count from 0")
        })
    }

    pub fn has_classes(&self) -> bool {
        self.class.is_some()
    }

    pub fn class(&self, row: usize) -> Option<&str> {
        Some(&self.rows[row][self.class?])
    }

    /// Each cell of a row that has a name, after that name. A class in a column of the user's own
    /// naming is repeated as `label`, where `preprocess` finds it, and another `label` is renamed.
    pub fn cells(&self, row: usize) -> impl Iterator<Item = (String, String)> {
        let class = self.class.filter(|_| self.class != self.column(NAMES));
        let is_taken = move |name: &str| class.is_some() && fold(name) == NAMES[0];
        let rename =
            move |it: &String| if is_taken(it) { format!("other_{it}") } else { it.clone() };
        let cells = self.names.iter().map(rename).zip(self.rows[row].iter().cloned());
        let label = class.map(|column| (NAMES[0].into(), self.rows[row][column].clone()));
        cells.filter(|(name, _)| !name.is_empty()).chain(label)
    }
}

/// A file's name without its format's extension, and then its folders, from the nearest.
fn parts(path: &str) -> Vec<String> {
    let path = path.strip_suffix(".gz").unwrap_or(path);
    let known =
        |(_, extension): &(&str, &str)| super::EXTENSIONS.contains(&&*extension.to_lowercase());
    let path = path.rsplit_once('.').filter(known).map_or(path, |(stem, _)| stem);
    path.trim_start_matches("./").rsplit(['/', '\\']).map(String::from).collect()
}

/// The place of the only 1 among zeros.
pub fn one_hot(row: &[f32]) -> Option<usize> {
    let at = row.iter().position(|&value| value == 1.0)?;
    (row.iter().filter(|&&value| value != 0.0).count() == 1).then_some(at)
}
