//! A training's curves, as Lightning, Keras and pandas write them.

use crate::rows::{Rows, decode};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::Value;
use std::{fs, path::Path};

/// A file with one of these names, in any folder of an output, is a log.
pub const NAMES: [&str; 6] =
    ["losses.csv", "history.csv", "history.json", "log.csv", "training.csv", "training.log"];
/// Lightning's name for its log. Others use it for a table, so it is a log only if it has a time.
pub const MAYBE: &str = "metrics.csv";
/// The columns that count time, from the finest. pandas leaves its index without a name.
const TIMES: [&str; 8] =
    ["step", "global_step", "iteration", "iter", "batch", "epoch", "epochs", ""];
/// What stands for no value at that time.
const GAPS: [&str; 5] = ["", "na", "n/a", "null", "none"];
const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// The name of the column that counts time, in small letters. Without one, rows count.
    pub time: Option<String>,
    /// Each column's times and values, in the order of time.
    pub curves: IndexMap<String, Vec<(f64, f64)>>,
    /// The columns that hold texts or lists.
    pub others: Vec<String>,
}

/// A column's values, each with its row. `None` once it has held something else.
type Column = Option<Vec<(f64, f64)>>;

impl Log {
    /// An error names the file, but not its folder.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            if path.extension().is_some_and(|it| it == "json") {
                return Self::from_json(&crate::metrics::read_json(path)?);
            }
            ensure!(fs::metadata(path)?.len() <= MOST_BYTES, "it is over 1 GiB");
            Self::parse(&fs::read(path)?)
        };
        read().with_context(|| {
            format!("cannot read {}", path.file_name().unwrap_or_default().display())
        })
    }

    /// From delimited text.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = decode(bytes);
        let mut rows = Rows::new(&text)?;
        let has_names = rows.header.iter().any(|name| rows.number(name).is_none());
        ensure!(has_names, "it has no header that names its columns");
        let mut columns: Vec<Column> = vec![Some(Vec::new()); rows.header.len()];
        let (mut row, mut count) = (csv::StringRecord::new(), 0.0);
        while rows.next(&mut row)? {
            // A log that was appended to may repeat its header, and may have comments.
            if row.iter().map(str::trim).eq(&rows.header) || row[0].starts_with('#') {
                continue;
            }
            count += 1.0;
            let is_gap = |cell: &str| GAPS.iter().any(|gap| cell.trim().eq_ignore_ascii_case(gap));
            ensure!(
                row.iter().skip(columns.len()).all(is_gap),
                "row {count} has more cells than the header"
            );
            for (column, cell) in columns.iter_mut().zip(&row) {
                match (rows.number(cell), column.as_mut()) {
                    (Some(value), Some(values)) => values.push((count, value)),
                    (None, Some(_)) if !is_gap(cell) => *column = None,
                    _ => {}
                }
            }
        }
        // NumPy writes its header as a comment.
        let names = rows.header.iter().map(|name| name.trim_start_matches(['#', ' ']).to_owned());
        Self::from_columns(names.zip(columns))
    }

    /// Keras's `history.history`, which has a list for each column, or a list of rows.
    fn from_json(json: &Value) -> Result<Self> {
        let mut columns: IndexMap<String, Column> = IndexMap::new();
        let mut add = |name: &String, row: usize, value: &Value| {
            let column = columns.entry(name.clone()).or_insert(Some(Vec::new()));
            match (value.as_f64(), column.as_mut()) {
                (Some(value), Some(values)) => values.push((row as f64 + 1.0, value)),
                _ if value.is_null() => {}
                _ => *column = None,
            }
        };
        for (name, values) in json.as_object().into_iter().flatten() {
            // pandas writes a column as a mapping from its index.
            let by_index = values.as_object().into_iter().flat_map(|it| it.values());
            let values = values.as_array().into_iter().flatten().chain(by_index);
            values.enumerate().for_each(|(row, value)| add(name, row, value));
        }
        for (row, fields) in json.as_array().into_iter().flatten().enumerate() {
            fields
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| add(name, row, value));
        }
        Self::from_columns(columns.into_iter())
    }

    fn from_columns(columns: impl Iterator<Item = (String, Column)>) -> Result<Self> {
        let (mut log, mut times) = (Self::default(), Vec::new());
        for (name, column) in columns {
            match (column, TIMES.iter().position(|it| name.eq_ignore_ascii_case(it))) {
                (None, _) => log.others.push(name),
                (Some(values), _) if values.is_empty() => {}
                (Some(values), Some(rank)) => times.push((rank, values)),
                (Some(values), None) => {
                    ensure!(!log.curves.contains_key(&name), "two columns are named `{name}`");
                    log.curves.insert(name, values);
                }
            }
        }
        ensure!(
            !log.curves.is_empty(),
            "no column holds only numbers; it must have one row of names, and then no units or thousands separators"
        );
        // A step that starts again with each epoch orders nothing.
        let rising = times.iter().filter(|(_, times)| times.is_sorted_by(|a, b| a.1 <= b.1));
        let time = rising.min_by_key(|(rank, _)| *rank);
        let Some((rank, times)) = time else { return Ok(log) };
        log.time = Some(TIMES[*rank].to_owned()).filter(|name| !name.is_empty());
        for points in log.curves.values_mut() {
            // A row without a time has that of the row above.
            let mut at = 0;
            for (row, _) in points.iter_mut() {
                while times.get(at + 1).is_some_and(|next| next.0 <= *row) {
                    at += 1;
                }
                *row = times[at].1;
            }
            points.retain(|point| point.0.is_finite());
        }
        log.curves.retain(|_, points| !points.is_empty());
        Ok(log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng};

    fn of(text: &str) -> String {
        let log = Log::parse(text.as_bytes()).unwrap();
        format!("{} {:?} {:?}", log.time.unwrap_or("row".into()), log.curves, log.others)
    }

    #[test]
    fn sparse_columns_keep_their_own_times() {
        let expected = r#"step {"loss": [(0.0, 1.0), (1.0, 0.5)], "val": [(1.0, 0.7)]} []"#;
        for text in [
            "epoch,step,loss,val\n0,0,1,\n0,1,0.5,\n0,1,,0.7\n",
            "# step,loss,val\n0,1,\n# resumed\n1,0.5,0.7\n",
            "loss,val,Step\r\n1,NA,0\r\n0.5,0.7,1",
            ",step,loss,val\n0,0,1.0,\n1,1,0.5,0.7\n",
            "\u{feff}My run;;\n\nstep;loss;val\n0;1,0;\n;;\n1;0,5;0,7\n",
            "step\tloss\tval\n0\t1\t\nstep\tloss\tval\n1\t0.5\t0.7\n",
        ] {
            assert_eq!(of(text), expected, "{text}");
        }
    }

    #[test]
    fn time_is_the_finest_column_that_never_falls() {
        assert_eq!(of("epoch,step,a\n0,5,1\n1,0,2"), r#"epoch {"a": [(0.0, 1.0), (1.0, 2.0)]} []"#);
        assert_eq!(of("a,note\n3,good\n4,bad"), r#"row {"a": [(1.0, 3.0), (2.0, 4.0)]} ["note"]"#);
        assert_eq!(of("epoch,a\n1,3\n0,4"), r#"row {"a": [(1.0, 3.0), (2.0, 4.0)]} []"#);
        assert_eq!(of(",a\n0,3\n1,4"), r#"row {"a": [(0.0, 3.0), (1.0, 4.0)]} []"#);
    }

    #[test]
    fn json_has_columns_or_rows() {
        let of = |text: &str| Log::from_json(&text.parse().unwrap()).unwrap();
        let log = of(r#"{"a": [3, 4]}"#);
        assert_eq!(log.curves["a"], [(1.0, 3.0), (2.0, 4.0)]);
        assert!(log == of(r#"[{"a": 3}, {"a": 4}]"#) && log == of(r#"{"a": {"0": 3, "1": 4}}"#));
    }

    #[test]
    fn any_text_gives_an_error_or_curves_in_the_order_of_time() {
        let parts =
            ["step", "a", "1", "-2", "nan", "inf", ",", ",", ";", "\n", "\n", "\"", "NA", " "];
        let (mut rng, mut read) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), 0);
        for _ in 0..3000 {
            let body = String::from_iter((0..12).map(|_| parts[rng.random_range(0..parts.len())]));
            for points in Log::parse(format!("step,a\n{body}").as_bytes())
                .iter()
                .flat_map(|it| it.curves.values())
            {
                assert!(!points.is_empty() && points.is_sorted_by(|a, b| a.0 <= b.0), "{body}");
                read += 1;
            }
        }
        assert!(read > 30, "{read}");
    }
}
