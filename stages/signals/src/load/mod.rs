//! The `load` stage.

mod array;
mod collect;
mod container;
mod edges;
mod labels;
mod phcx;
mod text;
mod times;

use crate::{
    candidate::Plot,
    input::{
        List,
        label::Label,
        paths::{self, UserFile},
    },
    samples::{MAX_LENGTH, check_sample_rate},
};
use anyhow::{Context, Result};
use collect::Collector;
use labels::Labels;
use pipe_api::{InputSpec, Job, Outline, Outlines, SettingError, Stage};
use pipe_format_signals::{Source, npy::Array};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The files of a folder that are read.
const EXTENSIONS: &[&str] =
    &["npy", "npz", "h5", "hdf5", "hdf", "csv", "tsv", "txt", "dat", "phcx"];

/// Reads signals from files of your own.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Load {
    /// A .npy, .npz, HDF5, PHCX or text file, a folder, a pattern such as `data/*.npy`, or a list.
    path: List<PathBuf>,
    /// The name of the array in a .npz or HDF5 file, a group, or a pattern such as `arr_*`.
    #[serde(default)]
    array: Option<String>,
    /// Whether a signal is a row or a column. By default a row, unless the first column is time.
    #[serde(default)]
    signals_in: Option<Direction>,
    /// Whether the first row names the columns. In text it is by default told from the row.
    #[serde(default)]
    header: Option<bool>,
    /// Whether the first column numbers or times the rows. In text it is by default told from the column.
    #[serde(default)]
    index: Option<bool>,
    /// Keeps the signals of this class, or of these.
    #[serde(default)]
    label: Option<List<Label>>,
    /// A table or an array with each signal's class. By default the signals' own files have it.
    #[serde(default)]
    labels: Option<PathBuf>,
    /// The column or array that holds the classes. By default `label`, or a name like it. In text
    /// it may be a position: 1 is the first column, and -1 the last.
    #[serde(default)]
    label_column: Option<Column>,
    /// Keeps so many samples around each signal's centre.
    #[serde(default)]
    length: Option<usize>,
    /// The `[height, width]` of images that are saved flat, row after row.
    #[serde(default)]
    shape: Option<[usize; 2]>,
    /// For PHCX: which plot of each candidate is read.
    #[serde(default)]
    plot: Plot,
    /// What becomes of a signal that equals an earlier one.
    #[serde(default)]
    duplicates: Duplicates,
    /// In hertz. By default the rate that the files state, or else time is counted in samples.
    #[serde(default)]
    sample_rate: Option<f64>,
    /// What the report calls these signals.
    #[serde(default = "real")]
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Rows,
    Columns,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Duplicates {
    /// So that none is both trained on and held out.
    #[default]
    Drop,
    Keep,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, or a position such as 1 or -1")]
#[schemars(inline)]
enum Column {
    Name(String),
    Position(isize),
}

impl Column {
    /// The place from 0 of a position that lies among `count` columns.
    fn place(&self, count: usize) -> Option<usize> {
        let &Self::Position(position) = self else { return None };
        let (base, offset) = if position > 0 { (0, position - 1) } else { (count, position) };
        base.checked_add_signed(offset).filter(|&at| at < count)
    }
}

fn real() -> Source {
    Source::Real
}

impl Load {
    fn in_columns(&self) -> bool {
        self.signals_in == Some(Direction::Columns)
    }

    fn label_name(&self) -> Option<&str> {
        if let Some(Column::Name(name)) = &self.label_column { Some(name) } else { None }
    }

    /// Whether a setting needs the signals to have classes.
    fn needs_classes(&self) -> bool {
        self.label.is_some() || self.label_column.is_some()
    }

    /// The count and shape of a lone `.npy` file, whose header is quick to read.
    fn peek(&self, root: &Path) -> Result<Option<(usize, Vec<usize>)>> {
        let [path] = &self.path.0[..] else { return Ok(None) };
        let file = UserFile::new(root, path);
        if [self.index, self.header].contains(&Some(true))
            || path.extension().is_none_or(|it| it != "npy")
            || !file.path.is_file()
        {
            return Ok(None);
        }
        let read = || {
            let array = Array::open(&file.path)?;
            let array = if self.in_columns() { array.transposed()? } else { array };
            anyhow::Ok(Some((array.count, collect::final_shape(&array.shape, self)?)))
        };
        read().with_context(|| failure(&file))
    }
}

fn failure(file: &UserFile) -> String {
    format!("cannot load {}", file.name)
}

impl Stage for Load {
    const NAME: &'static str = "load";
    const ABOUT: &'static str = "Reads signals from NumPy, HDF5, PHCX or text files";
    const CODE: u128 = crate::CODE;
    const MEANING: &str = include_str!("../../meanings/load.yaml");
    const INPUTS: InputSpec = InputSpec::Named(&[]);
    const PARALLEL: bool = false;

    fn files(&self) -> Vec<&Path> {
        self.path.0.iter().chain(&self.labels).map(PathBuf::as_path).collect()
    }

    fn check(&self, inputs: &Outlines) -> Result<Outline, SettingError> {
        self.sample_rate.map(check_sample_rate).transpose()?;
        let fits = self.length.is_none_or(|length| (2..=MAX_LENGTH).contains(&length));
        SettingError::unless(fits, "length", format!("expected 2 to {MAX_LENGTH}"))?;
        let fits = self.shape.is_none_or(|it| !it.contains(&0) && self.length.is_none());
        SettingError::unless(fits, "shape", "expected [height, width] above 0, and no `length`")?;
        let fits = self.labels.is_none() || !matches!(self.label_column, Some(Column::Position(_)));
        SettingError::unless(fits, "label_column", "with `labels` it must be a name")?;
        let peeked =
            self.peek(inputs.root).map_err(|it| SettingError::new("path", format!("{it:#}")))?;
        let (count, shape) = peeked.unzip();
        Ok(Outline {
            shape: shape.or(self.shape.map(Vec::from)).or(self.length.map(|length| vec![length])),
            count: count.filter(|_| self.duplicates == Duplicates::Keep && self.label.is_none()),
            holdout: Some(0),
            sample_rate: self.sample_rate.map(Into::into),
        })
    }

    fn run(&self, job: &Job) -> Result<()> {
        let mut files = paths::list(job, &self.path.0, EXTENSIONS)?;
        let labels = self.labels.as_ref().map(|path| UserFile::new(job.root, path));
        if let Some(labels) = labels.as_ref().filter(|_| files.len() > 1) {
            files.retain(|file| file.path != labels.path);
        }
        let read = |file: UserFile| {
            let labels = Labels::read(&file, self.label_name(), &files);
            labels.with_context(|| format!("cannot read the labels in {}", file.name))
        };
        let mut collector = Collector::new(self, job, labels.map(read).transpose()?, &files)?;
        for file in &files {
            collector.start();
            let read = match container::Container::open(file) {
                Ok(Some(container)) => container.read(self, &mut collector),
                Ok(None) if file.extension() == "phcx" => {
                    phcx::read(&file.path, self, &mut collector)
                }
                Ok(None) => text::read(&file.path, self, &mut collector),
                Err(error) => Err(error),
            };
            read.with_context(|| failure(file))?;
        }
        collector.finish()
    }
}
