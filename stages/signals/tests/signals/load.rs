use crate::{assert_close, error, fixture, run, signals};
use pipe_api::{Builtin, Outline, Outlines};
use pipe_format_signals::{Meta, Signals, Source};
use pipe_signals::{Load, Preprocess};
use serde_json::json;
use std::{fs, path::Path};
use tempfile::TempDir;

#[test]
fn every_way_that_numpy_saves_gives_the_same_signals() {
    let values: Vec<f32> = (1..=12u8).map(f32::from).collect();
    for (folder, shape, files) in
        [("same", &[6][..], 19), ("images", &[2, 3], 3), ("one", &[12], 2)]
    {
        let entries = fs::read_dir(fixture("npy").join(folder)).unwrap();
        let paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(paths.len(), files);
        for path in paths {
            let expected = Signals { shape: shape.to_vec(), values: values.clone() };
            assert_eq!(signals(&run::<Load>(json!({"path": path}), None)), expected, "{path:?}");
        }
    }
}

#[test]
fn the_header_gives_the_outline() {
    let outlines = Outlines { root: &fixture(""), inputs: [].into() };
    let checked = (Builtin::of::<Load>().check)(
        &json!({"path": "noise.npy", "duplicates": "keep"}),
        &outlines,
    )
    .unwrap();
    assert_eq!(
        checked.outline,
        Outline { shape: Some(vec![64]), count: Some(3), holdout: Some(0), sample_rate: None }
    );
    assert_eq!(checked.files, [Path::new("noise.npy")]);
}

#[test]
fn raw_strain_survives() {
    let loaded = run::<Load>(json!({"path": fixture("npy/strain.npy"), "sample_rate": 4096}), None);
    let out = run::<Preprocess>(json!({"steps": ["normalize"]}), Some(&loaded));
    assert_close(signals(&out).row(1), &[7.0, 8.0, 9.0, 10.0, 11.0, 12.0].map(|x| x / 12.0), 2e-7);
    let meta = Meta::read(out.path()).unwrap();
    assert_eq!((meta.sample_rate, meta.source), (Some(4096.0), Some(Source::Real)));
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let cases = [
        ("nan.npy", "row 1 holds NaN at sample 2"),
        ("huge.npy", "row 1 holds infinity, or a number too large for float32, at sample 2"),
        ("zero.npy", "row 1 is all zero"),
        ("complex.npy", "it holds complex numbers"),
        ("ragged.npy", "it holds pickled objects"),
        ("records.npy", "it holds records"),
        ("text.npy", "its type is <U1"),
        ("no-rows.npy", "it is empty"),
        ("scalar.npy", "its shape is []"),
        ("twice.npy", "224 bytes follow the 2 rows in its header"),
        ("absent.npy", "No such file"),
    ];
    for (name, fault) in cases {
        let message = error::<Load>(json!({"path": fixture("npy/bad").join(name)}), None);
        assert!(message.contains(&format!("{name}: {fault}")), "{message}");
    }
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("cut.npy");
    for (name, missing, row) in
        [("f8", 16, 1), ("f8", 56, 0), ("fortran", 8, 1), ("fortran", 16, 0)]
    {
        let whole = fs::read(fixture(&format!("npy/same/{name}.npy"))).unwrap();
        for length in 0..whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            let message = error::<Load>(json!({"path": path}), None);
            let expected = format!("cut.npy: it is cut short in row {row}, of the 2 in its header");
            assert!(length + missing != whole.len() || message.ends_with(&expected), "{message}");
        }
    }
}

#[test]
fn a_header_that_would_exhaust_the_parser_is_refused() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("damaged.npy");
    let deep = format!("{{'descr': {}", "[".repeat(40));
    let vast = "{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}";
    for (length, text, fault) in [
        (u32::MAX, "", "it is longer than 65536 bytes"),
        (deep.len() as u32, &deep, "its brackets lie more than 4 deep"),
        (vast.len() as u32, vast, "its shape is too large"),
    ] {
        let bytes = [&b"\x93NUMPY\x02\0"[..], &length.to_le_bytes(), text.as_bytes()].concat();
        fs::write(&path, bytes).unwrap();
        for with in [json!({"path": path}), json!({"path": fixture("noise.npy"), "labels": path})] {
            let message = error::<Load>(with, None);
            assert!(message.contains(fault), "{message}");
        }
    }
}

#[test]
#[ignore = "needs the real data in PIPE_REAL_DATA"]
fn real_data_blips_load_and_filter() {
    let path = crate::real("glitches/blips.npy");
    let loaded = run::<Load>(json!({"path": path, "sample_rate": 4096}), None);
    let with =
        json!({"steps": [{"savgol": {"window": 21, "order": 3}}, "normalize"], "holdout": 4});
    let blips = signals(&run::<Preprocess>(with, Some(&loaded)));
    assert_eq!((blips.count(), blips.size()), (8, 938));
    assert!(blips.rows().all(|row| row[400..540].iter().any(|sample| sample.abs() == 1.0)));
}
