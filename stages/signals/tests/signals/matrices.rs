//! `load` treats a matrix alike, whether it is saved as text or as an array.

use crate::{attempt, signals};
use pipe_format_signals::{Signals, npy};
use pipe_signals::Load;
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

fn noise(row: usize, column: usize) -> f32 {
    ((7 * column * column + 3 * row * row + row * column + 1) as f32).sin()
}

fn matrix(height: usize, width: usize, cell: impl Fn(usize, usize) -> f32) -> Signals {
    let values = (0..height * width).map(|at| cell(at / width, at % width)).collect();
    Signals { shape: vec![width], values }
}

/// What both the `.npy` and the CSV give. An error is cut to what follows the file's name.
#[track_caller]
fn load(matrix: &Signals, mut with: Value) -> Result<Signals, String> {
    let folder = TempDir::new().unwrap();
    let line = |row: &[f32]| Vec::from_iter(row.iter().map(|it| format!("{it:?}"))).join(",");
    let text = Vec::from_iter(matrix.rows().map(line)).join("\n");
    fs::write(folder.path().join("saved.csv"), text).unwrap();
    npy::write(&folder.path().join("saved.npy"), matrix).unwrap();
    let [text, array] = ["saved.csv", "saved.npy"].map(|name| {
        with["path"] = json!(folder.path().join(name));
        let cause = |error: anyhow::Error| format!("{error:#}").split_once(name).unwrap().1.into();
        attempt::<Load>(with.clone(), None).map(|out| signals(&out)).map_err(cause)
    });
    assert_eq!(text, array);
    array
}

#[track_caller]
fn refuses(matrix: &Signals, with: Value, words: &str) {
    let message = load(matrix, with).unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_last_column_of_classes_is_not_read_as_a_sample() {
    let classed = matrix(20, 65, |y, x| if x == 64 { (y % 3) as f32 } else { noise(y, x) });
    refuses(&classed, json!({}), "its last column may be classes");
    refuses(&classed, json!({"length": 32}), "its last column may be classes");
    assert_eq!(load(&classed, json!({"index": false})), Ok(classed));
}

#[test]
fn a_first_column_of_classes_or_times_needs_index() {
    for first in [|y| (y % 3) as f32, |y| 0.5 + y as f32] {
        let indexed = matrix(20, 65, |y, x| if x == 0 { first(y) } else { noise(y, x - 1) });
        refuses(&indexed, json!({}), "set `index`");
        assert_eq!(load(&indexed, json!({"index": true})), Ok(matrix(20, 64, noise)));
    }
}

#[test]
fn a_first_row_of_times_needs_header() {
    let timed = matrix(21, 64, |y, x| if y == 0 { x as f32 / 64.0 } else { noise(y - 1, x) });
    refuses(&timed, json!({}), "set `header`");
    assert_eq!(load(&timed, json!({"header": true})), Ok(matrix(20, 64, noise)));
    assert_eq!(load(&timed, json!({"header": false})), Ok(timed));
}

#[test]
fn a_tall_and_narrow_matrix_needs_signals_in() {
    let tall = matrix(100, 20, noise);
    refuses(&tall, json!({}), "its 100 rows or its 20 columns; set `signals_in`");
    let transposed = matrix(20, 100, |y, x| noise(x, y));
    assert_eq!(load(&tall, json!({"signals_in": "columns"})), Ok(transposed));
    assert_eq!(load(&tall, json!({"signals_in": "rows"})), Ok(tall));
}

#[test]
fn shape_makes_images_of_flat_rows() {
    let flat = matrix(5, 48 * 48, noise);
    let images = Signals { shape: vec![48, 48], values: flat.values.clone() };
    assert_eq!(load(&flat, json!({"shape": [48, 48]})), Ok(images));
    refuses(&flat, json!({"shape": [48, 47]}), "shape [2304], which `shape` [48, 47] does not fit");
    for with in [json!({"shape": [0, 48]}), json!({"shape": [48, 48], "length": 8})] {
        assert!(crate::formats::text("1\n", with).unwrap_err().starts_with("shape: expected"));
    }
}
