//! Runs the evaluations as a pipeline would. `fixtures/oracle.py` makes the expected values.

mod augmentation;
mod classes;
mod distribution;
mod features;
mod matching;
mod panel;
mod tsne;

use pipe_api::{InputSpec, Stage, metrics::Metrics, testing::Bench};
use pipe_format_signals::{HOLDOUT, Signals, npy};
use pipe_format_table::Table;
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

type Rows = Vec<Vec<f32>>;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A case too large to commit.
fn large_case(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut python = Command::new("python3");
    assert!(
        python.arg(fixture("oracle.py")).arg(name).arg(folder.path()).status().unwrap().success()
    );
    folder
}

/// A folder with these rows as the signals of each input.
fn case(inputs: &[(&str, &[Vec<f32>])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (input, rows) in inputs {
        let path = folder.path().join(input);
        fs::create_dir(&path).unwrap();
        Signals { shape: vec![rows[0].len()], values: rows.concat() }.write(&path).unwrap();
    }
    folder
}

/// A folder with the inputs `real` and `fake`. An empty `holdout` leaves that file out.
fn with_holdout(training: &[Vec<f32>], holdout: &[Vec<f32>], fake: &[Vec<f32>]) -> TempDir {
    let folder = case(&[("real", training), ("fake", fake)]);
    if let Some(first) = holdout.first() {
        let holdout = Signals { shape: vec![first.len()], values: holdout.concat() };
        npy::write(&folder.path().join("real").join(HOLDOUT), &holdout).unwrap();
    }
    folder
}

fn measure<S: Stage>(with: Value, case: &Path) -> Metrics {
    pipe_measures::metrics::read(run::<S>(with, case, 1).unwrap().folder.path()).unwrap().numbers
}

/// The oracle writes twelve digits.
#[track_caller]
fn assert_same_table(ours: &Table, theirs: &Table) {
    assert!(ours.0.keys().eq(theirs.0.keys()) && ours.rows() == theirs.rows());
    for (a, b) in ours.0.values().flatten().zip(theirs.0.values().flatten()) {
        assert!((a - b).abs() < 1e-9, "{a} for {b}");
    }
}

#[derive(Debug)]
struct Output {
    folder: TempDir,
    log: String,
}

impl Output {
    fn table(&self, name: &str) -> Table {
        Table::read(&self.folder.path().join(name)).unwrap()
    }
}

/// Each input is the folder of its name in `case`.
fn run<S: Stage>(with: Value, case: &Path, cores: usize) -> Result<Output, String> {
    let InputSpec::Named(names) = S::INPUTS else { unreachable!("evaluations name their inputs") };
    let paths: Vec<_> = names.iter().map(|name| case.join(name)).collect();
    let inputs: Vec<_> = names.iter().copied().zip(paths.iter().map(PathBuf::as_path)).collect();
    let (bench, folder) = (Bench { cores, ..Bench::default() }, TempDir::new().unwrap());
    bench.run::<S>(with, &inputs, folder.path()).map_err(|error| format!("{error:#}"))?;
    Ok(Output { folder, log: bench.log.into_inner().unwrap().join("\n") })
}
