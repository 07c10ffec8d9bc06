//! Runs the stages as a pipeline would. `fixtures/oracle.py` makes the expected values.

mod candidates;
mod columns;
mod controls;
mod extract;
mod formats;
mod fuzz;
mod glitches;
mod inject;
mod load;
mod matrices;
mod preprocess;
mod settings;
mod waveforms;

use pipe_api::{Stage, testing::Bench};
use pipe_format_signals::Signals;
use pipe_format_table::Table;
use serde_json::Value;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn real(name: &str) -> PathBuf {
    Path::new(&std::env::var("PIPE_REAL_DATA").unwrap()).join(name)
}

fn notes(folder: &TempDir) -> String {
    pipe_format_signals::Meta::read(folder.path()).unwrap().notes.join("; ")
}

/// The cosine of the angle between two signals.
fn overlap(a: &[f32], b: &[f32]) -> f64 {
    let dot =
        |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| a as f64 * b as f64).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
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
