//! Runs the stages as a pipeline would. `fixtures/oracle.py` makes the expected values.

mod load;
mod preprocess;
mod settings;
mod waveforms;

use pipe_api::{Stage, signals::Signals, table::Table, testing::Bench};
use serde_json::Value;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn attempt<S: Stage>(with: Value, input: Option<&TempDir>) -> anyhow::Result<TempDir> {
    let out = TempDir::new()?;
    let input = input.map(|folder| ("signals", folder.path()));
    Bench::default().run::<S>(with, input.as_slice(), out.path())?;
    Ok(out)
}

fn run<S: Stage>(with: Value, input: Option<&TempDir>) -> TempDir {
    attempt::<S>(with, input).unwrap()
}

fn error<S: Stage>(with: Value, input: Option<&TempDir>) -> String {
    format!("{:#}", attempt::<S>(with, input).unwrap_err())
}

fn signals(folder: &TempDir) -> Signals {
    Signals::read(folder.path()).unwrap()
}

fn column(folder: &TempDir, name: &str) -> Vec<f64> {
    Table::read(&folder.path().join("params.csv")).unwrap().column(name).unwrap().to_vec()
}

#[track_caller]
fn assert_close(ours: &[f32], theirs: &[f32], tolerance: f32) {
    assert_eq!(ours.len(), theirs.len());
    let worst = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    println!("largest difference {worst:e}");
    assert!(worst <= tolerance, "they differ by {worst}");
}
