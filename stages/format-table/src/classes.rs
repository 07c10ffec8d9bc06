//! The class of each signal, from a column of its table.

use anyhow::{Context, Result, ensure};
use std::{collections::BTreeMap, path::Path};

/// The names of a column of classes. Where a table has several, the earliest here counts.
pub const CLASS_COLUMNS: &[&str] =
    &["label", "labels", "ml_label", "class", "classes", "target", "y"];

#[derive(Clone, Debug, PartialEq)]
pub struct Classes {
    /// Each as it is first spelt, in the order of their [`fold`]ed forms.
    pub names: Vec<String>,
    /// For each row, the place of its class in `names`.
    pub of_rows: Vec<usize>,
}

impl Classes {
    /// Reads a table that describes `count` signals. `label` also finds any of [`CLASS_COLUMNS`].
    pub fn read(path: &Path, column: &str, count: usize) -> Result<Self> {
        let read = || {
            ensure!(path.exists(), "the signals have no such table; `load` them with `labels`");
            let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?;
            let header = reader.headers()?.clone();
            let wanted = if fold(column) == CLASS_COLUMNS[0] { CLASS_COLUMNS } else { &[column] };
            let find = |wanted: &&str| header.iter().position(|name| fold(name) == fold(wanted));
            let at = wanted.iter().find_map(find).with_context(|| {
                format!("it has no column `{column}`; there are: {}", listed(header.iter()))
            })?;
            let cells =
                reader.records().map(|record| Ok(crate::as_written(&record?[at]).to_owned()));
            let cells = cells.collect::<Result<Vec<_>>>()?;
            ensure!(cells.len() == count, "it has {} rows for {count} signals", cells.len());
            if let Some(row) = cells.iter().position(String::is_empty) {
                anyhow::bail!("row {row} has no `{column}`");
            }
            Ok(Self::of(&cells))
        };
        let name = path.file_name().unwrap_or_default().display();
        read().with_context(|| format!("cannot read the classes in {name}"))
    }

    /// Takes the class of each row.
    pub fn of(cells: &[String]) -> Self {
        let folded = Vec::from_iter(cells.iter().map(|cell| fold(cell)));
        let spellings = BTreeMap::from_iter(folded.iter().zip(cells).rev());
        let sorted = Vec::from_iter(spellings.keys().copied());
        Self {
            names: spellings.into_values().cloned().collect(),
            of_rows: folded.iter().map(|own| sorted.partition_point(|it| *it < own)).collect(),
        }
    }

    /// The number of rows of each class.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.names.len()];
        self.of_rows.iter().for_each(|&class| counts[class] += 1);
        counts
    }
}

/// The place of a class among `names`, however it is spelt.
pub fn find_class(names: &[String], class: &str) -> Result<usize> {
    names.iter().position(|name| fold(name) == fold(class)).with_context(|| {
        format!("there is no class `{class}`; there are: {}", listed(names.iter().map(|it| &**it)))
    })
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.take(30).map(|name| format!("`{name}`"))).join(", ")
}

/// Equal for `Koi_Fish` and `koi fish`, and for `1`, `1.0` and `True`.
pub fn fold(text: &str) -> String {
    if let Ok(number) = text.trim().replace(',', ".").parse::<f64>() {
        return number.to_string();
    }
    // A last hyphen is a minus sign, as in `A-`.
    let (words, sign) = text.split_at(text.trim_end().trim_end_matches('-').len());
    let letters = words.chars().filter(|it| !it.is_whitespace() && !['_', '-'].contains(it));
    let letters = letters.chain(sign.trim().chars());
    match letters.flat_map(char::to_lowercase).collect::<String>() {
        word if word == "true" => "1".into(),
        word if word == "false" => "0".into(),
        word => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_class_are_one_class() {
        let classes = Classes::of(&["Tomte", "koi fish", "Koi_Fish", "tomte"].map(String::from));
        assert_eq!(classes.names, ["koi fish", "Tomte"]);
        assert_eq!((&classes.of_rows[..], classes.counts()), (&[1, 0, 0, 1][..], vec![2, 2]));
        assert_eq!(Classes::of(&["A", "A-", "A+", "a -"].map(String::from)).counts(), [1, 1, 2]);
        assert_eq!(find_class(&classes.names, "KOI-FISH").unwrap(), 0);
        let error = find_class(&classes.names, "Blip").unwrap_err().to_string();
        assert_eq!(error, "there is no class `Blip`; there are: `koi fish`, `Tomte`");
    }
}
