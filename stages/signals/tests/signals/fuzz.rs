//! Loads seeded mutations of good files. Any refusal will do, but nothing may panic, abort or hang.
//!
//! Each test tries 300 inputs, or with `PIPE_FUZZ_SECONDS` goes on for that long. `PIPE_FUZZ_SEED`
//! chooses other inputs. After a failure, the input is still in the folder that the test printed.

use crate::{attempt, fixture};
use pipe_signals::Load;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::{env, fs, time::Instant};
use tempfile::TempDir;

/// Pieces that mean something to one of the readers, between `~`.
const TOKENS: &str = ",~;~\t~ ~|~\"~\"\"~\n~\r~\r\n~#~-~.~0~1~,0~nan~inf~1e99~NA~time~label~row~file~x0~\
    index~\u{feff}~−~(~)~[~]~{~}~'~True~False~<f2~>i8~|b1~<U9~|O~4294967296~18446744073709551615";

fn mutate(bytes: &mut Vec<u8>, rng: &mut ChaCha8Rng) {
    // Half of all changes are to the start, where the headers are.
    let reach = if rng.random() { bytes.len().min(128) } else { bytes.len() };
    let start = rng.random_range(0..=reach);
    let end = bytes.len().min(start + rng.random_range(0..24));
    let tokens = Vec::from_iter(TOKENS.split('~'));
    let token = tokens[rng.random_range(0..tokens.len())].as_bytes().to_vec();
    let (replaced, new) = match rng.random_range(0..12) {
        0 => (start..bytes.len(), Vec::new()),
        1 => (start..end, Vec::new()),
        2 => (start..start, bytes[start..end].repeat(rng.random_range(1..40))),
        3 => (start..start, token.repeat(rng.random_range(1..40))),
        4 | 5 => (start..bytes.len().min(start + 1), vec![rng.random()]),
        6 | 7 => (start..start, token),
        _ => (start..bytes.len().min(start + token.len()), token),
    };
    bytes.splice(replaced, new);
}

/// Mutates the fixtures in `folders` that have one of the `extensions`, as signals and as labels.
fn fuzz(folders: &[&str], extensions: &[&str]) {
    let setting = |name| env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let seconds = setting("PIPE_FUZZ_SECONDS");
    let mut rng = ChaCha8Rng::seed_from_u64(setting("PIPE_FUZZ_SEED").unwrap_or(0));
    let entries = folders.iter().flat_map(|it| fs::read_dir(fixture(it)).unwrap());
    let mut good = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    good.retain(|path| extensions.iter().any(|&it| path.extension() == Some(it.as_ref())));
    good.sort();

    let mut folder = TempDir::new().unwrap();
    folder.disable_cleanup(true);
    let path = folder.path().join("input").with_extension(extensions[0]);
    println!("the input is {}", path.display());
    let settings = [
        json!({"path": path}),
        json!({"path": path, "signals_in": "rows", "length": 2}),
        json!({"path": path, "signals_in": "columns", "sample_rate": 4096}),
        json!({"path": path, "signals_in": "columns", "index": true}),
        json!({"path": path, "header": true, "index": false}),
        json!({"path": path, "shape": [2, 4]}),
        json!({"path": path, "label": "Blip"}),
        json!({"path": fixture("formats/signals.npy"), "labels": path}),
    ];
    let (start, mut tried, mut loaded) = (Instant::now(), 0, 0);
    while seconds.map_or(tried < 300, |it| start.elapsed().as_secs() < it) {
        let mut bytes = fs::read(&good[rng.random_range(0..good.len())]).unwrap();
        (0..rng.random_range(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
        fs::write(&path, bytes).unwrap();
        let with = settings[rng.random_range(0..settings.len())].clone();
        loaded += usize::from(attempt::<Load>(with, None).is_ok());
        tried += 1;
    }
    folder.disable_cleanup(false);
    println!("{loaded} of {tried} inputs loaded");
    assert!(0 < loaded && loaded < tried, "the inputs must reach both outcomes");
}

#[test]
fn mutated_text_never_panics() {
    fuzz(&["formats/same", "formats/same/folder", "formats/labels"], &["csv", "tsv", "txt", "dat"]);
}

#[test]
fn mutated_npy_never_panics() {
    fuzz(&["npy/same", "npy/images", "npy/one", "npy/bad", "formats", "formats/labels"], &["npy"]);
}
