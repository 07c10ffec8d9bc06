//! `load` on files as other programs save them. `fixtures/formats.py` makes them.

use crate::{attempt, column, error, fixture, notes, run, signals};
use pipe_format_signals::{Signals, npy};
use pipe_signals::{Extract, Load};
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use std::{fs, path::PathBuf, process::Command};
use tempfile::TempDir;

fn file(name: &str) -> PathBuf {
    fixture("formats").join(name)
}

fn entries(folder: &str) -> Vec<PathBuf> {
    let mut all: Vec<_> =
        fs::read_dir(file(folder)).unwrap().map(|it| it.unwrap().path()).collect();
    all.sort();
    all
}

fn rows(rows: &[usize]) -> Signals {
    let all = npy::read(&file("signals.npy")).unwrap();
    Signals {
        values: rows.iter().flat_map(|&row| all.row(row)).copied().collect(),
        shape: all.shape,
    }
}

/// Loads a text with these further settings.
pub fn text(text: &str, mut with: Value) -> Result<Signals, String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("typed.csv"), text).unwrap();
    with["path"] = json!(folder.path().join("typed.csv"));
    attempt::<Load>(with, None).map(|out| signals(&out)).map_err(|error| format!("{error:#}"))
}

#[test]
fn every_format_gives_the_same_bytes() {
    let mut cases: Vec<Value> = entries("same").iter().map(|path| json!({"path": path})).collect();
    assert_eq!(cases.len(), 26);
    cases.extend([
        json!({"path": file("same/folder/blip*")}),
        json!({"path": [file("same/folder/blip?.*"), file("same/folder")]}),
        json!({"path": file("each.npz"), "array": "arr_*"}),
        json!({"path": file("several.h5"), "array": "/glitches"}),
        json!({"path": file("several.h5"), "array": "transposed", "signals_in": "columns"}),
        json!({"path": file("transposed.npy"), "signals_in": "columns"}),
        json!({"path": file("timed.h5"), "signals_in": "columns"}),
        json!({"path": file("matlab.mat"), "signals_in": "rows"}),
        json!({"path": file("gps-beside.npy"), "signals_in": "columns", "index": true}),
    ]);
    let bytes = |with: &Value| match attempt::<Load>(with.clone(), None) {
        Ok(out) => Ok(fs::read(out.path().join("signals.npy")).unwrap()),
        Err(error) => Err(format!("{error:#}")),
    };
    let expected = bytes(&json!({"path": file("signals.npy")}));
    let wrong = cases.iter().filter(|with| bytes(with) != expected);
    assert_eq!(Vec::from_iter(wrong.map(|with| (with, bytes(with).err()))), []);
}

#[test]
fn labels_of_every_kind_select_the_same_rows() {
    let of_file = |labels: &PathBuf| {
        let named = !["numbers", "one-hot"].iter().any(|it| labels.to_str().unwrap().contains(it));
        let label = if named { json!("koi fish") } else { json!(1) };
        json!({"path": file("same/gzip.h5"), "labels": labels, "label": label})
    };
    let mut cases: Vec<Value> = entries("labels").iter().map(of_file).collect();
    assert_eq!(cases.len(), 7);
    cases.extend([
        json!({"path": file("same/labelled.npz"), "label": "Koi_Fish"}),
        json!({"path": file("same/labelled.HDF5"), "label": "Koi_Fish"}),
        json!({"path": file("same/labelled.csv"), "label": "Koi_Fish"}),
        json!({"path": file("same/labelled.csv"), "label": 8.5, "label_column": "snr"}),
        json!({"path": file("same/fortran.npz"), "label": 1}),
        json!({"path": file("same/folder"), "labels": file("by-file.csv"), "label": 1}),
    ]);
    for with in cases {
        println!("{with}");
        let out = run::<Load>(with, None);
        assert_eq!(signals(&out), rows(&[1, 4, 7, 10]));
        assert_eq!(notes(&out).split(" rows").next(), Some("4 of 11"));
    }
    let out = run::<Load>(of_file(&file("labels/names-sorted.csv")), None);
    let params = fs::read_to_string(out.path().join("params.csv")).unwrap();
    assert!(params.starts_with("row,ML Label,note\n1,Koi_Fish,'=1+1\n4,"), "{params}");
}

#[test]
fn duplicates_are_dropped_after_the_crop_and_counted() {
    let paths = [file("signals.npy"), file("same/pandas.csv")];
    let out = run::<Load>(json!({"path": paths, "length": 3}), None);
    assert_eq!(
        notes(&out),
        "dropped 11 of 22 rows as duplicates; read 11 rows of 8 samples; if the signals are the \
         columns, set `signals_in: columns`"
    );
    assert_eq!(signals(&out).row(10), &rows(&[10]).values[3..6]);
    assert_eq!(column(&out, "row"), Vec::from_iter((0..11).map(f64::from)));
    assert_eq!(
        signals(&run::<Load>(json!({"path": paths, "duplicates": "keep"}), None)).count(),
        22
    );
    let rows = json!({"signals_in": "rows", "length": 2});
    assert_eq!(text("9,-0.0,2,1\n5,0,2,7\n", rows).unwrap().values, [0.0, 2.0]);
}

#[test]
fn a_bad_file_is_named_with_its_row() {
    let cases = [
        (
            json!({"path": file("bad/two.npz")}),
            "two.npz: set `array` to one of: `test` [11, 8], `train`",
        ),
        (json!({"path": file("bad/pickled.npz")}), "pickled.npz: in `arr_0`: it holds pickled"),
        (json!({"path": file("bad/complex.h5")}), "complex.h5: in `x`: it holds complex numbers"),
        (json!({"path": file("bad/nan.h5")}), "nan.h5: in `x`: row 3 holds NaN at sample 2"),
        (
            json!({"path": file("bad/unwritten.h5"), "signals_in": "rows"}),
            "unwritten.h5: in `x`: row 2 is all zero",
        ),
        (
            json!({"path": file("bad/external.h5")}),
            "external.h5: in `x`: cannot read from row 0 on",
        ),
        (json!({"path": file("bad/circle.h5")}), "circle.h5: its groups lie more than 32 deep"),
        (json!({"path": file("several.h5"), "array": "elsewhere"}), "it has no array `elsewhere`"),
        (json!({"path": file("bad/mixed.h5")}), "may have columns that are no samples"),
        (json!({"path": file("matlab.mat")}), "MATLAB shows it as 11 × 8; set `signals_in`"),
        (json!({"path": file("bad/reversed.h5")}), "names do not rise"),
        (json!({"path": file("timed.h5")}), "its index rises as times would; set `signals_in`"),
        (json!({"path": file("gps-beside.npy")}), "its first column rises evenly"),
        (
            json!({"path": file("gps-beside.npy"), "signals_in": "columns"}),
            "its first column rises",
        ),
        (json!({"path": file("times-above.npy")}), "its first row rises evenly"),
        (
            json!({"path": file("gwpy.h5"), "sample_rate": 4096}),
            "16384 Hz if its times are seconds, but `sample_rate` says 4096",
        ),
        (json!({"path": [file("gwpy.h5"), file("same/time.csv")]}), "gwpy.h5 says 16384 Hz"),
        (json!({"path": file("nothing*")}), "it matches no file"),
        (json!({"path": file("signals.npy"), "length": 9}), "have 8 samples, and `length` is 9"),
        (json!({"path": file("signals.npy"), "label": "Blip"}), "it has no classes: set `labels`"),
        (
            json!({"path": file("same/labelled.csv"), "label": ["Blip", "Tomt"]}),
            "did you mean `Tomte`?",
        ),
        (
            json!({"path": [file("signals.npy"), fixture("noise.npy")]}),
            "noise.npy: row 0 has shape [64]",
        ),
        (
            json!({"path": fixture("noise.npy"), "labels": file("labels/names.txt"), "label": "Blip"}),
            "there are 11 labels for 3 signals",
        ),
        (
            json!({"path": file("same/folder"), "labels": file("labels/names.txt")}),
            "blip10.txt; give them a column `file`",
        ),
    ];
    for (with, expected) in cases {
        let message = error::<Load>(with, None);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn bad_text_is_named_with_its_line() {
    let good = "0.5,1,7,2,1,3,1,0.25\n";
    let cases = [
        ("0.5,1,7\n", "row 2 (line 4) has 3 cells, where 8 are expected"),
        ("0.5,1,7,2,1,3,1,4,4\n", "row 2 (line 4) has 9 cells"),
        ("0.5,1,,2,1,3,1,4\n", "row 2 (line 4) has nothing in column 3"),
        ("#DIV/0!,1,1,2,1,3,1,4\n", "row 2 (line 4) has `#DIV/0!` in column 1"),
        ("0.5,1,nan,2,1,3,1,4\n", "row 2 (line 4) holds NaN at sample 2"),
        ("0,0,0,0,0,0,0,0\n", "row 2 (line 4) is all zero"),
        ("0.5,\"1,250\",1,2,1,3,1,4\n", "line 4 has `1,250`, but other numbers have a point"),
    ];
    for (bad, expected) in cases {
        let message = text(&format!("{good}\n{good}{bad}{good}"), json!({})).unwrap_err();
        assert!(message.contains(&format!("typed.csv: {expected}")), "{message}");
    }
    for first in ["#N/A,1,7,2,1,3,1,4\n", "0.5,1,7,?,1,3,1,4\n", "0.5,1,7\n", "0.5,,,,,,1,4\n"] {
        assert!(text(&format!("{first}{good}{good}{good}"), json!({})).is_err(), "{first}");
    }
}

#[test]
fn what_could_be_read_two_ways_is_refused_until_a_setting_decides() {
    let table = |height: usize, width: usize, cell: &dyn Fn(f64, f64) -> f64| {
        let row =
            |y| Vec::from_iter((0..width).map(|x| cell(y as f64, x as f64).to_string())).join(",");
        Vec::from_iter((0..height).map(row)).join("\n")
    };
    let noise = |y: f64, x: f64| (7.0 * x * x + 3.0 * y * y + x * y + 1.0).sin();
    let cases = [
        (
            table(40, 10, &|y, x| (0.1 * y + 2.0 * x).cos()),
            json!({"signals_in": "columns"}),
            (10, 40),
        ),
        (table(40, 3, &noise), json!({"signals_in": "rows"}), (40, 3)),
        (
            table(9, 10, &|y, x| if y == 0.0 { x / 8.0 } else { noise(y, x) }),
            json!({"header": true}),
            (8, 10),
        ),
        (
            table(9, 10, &|y, x| if x == 0.0 { y * y } else { noise(y, x) }),
            json!({"index": true}),
            (9, 9),
        ),
    ];
    for (table, with, expected) in cases {
        let (message, setting) = (text(&table, json!({})).unwrap_err(), with.as_object().unwrap());
        assert!(
            message.contains(&format!("set `{}`", setting.keys().next().unwrap())),
            "{message}"
        );
        let read = text(&table, with).unwrap();
        assert_eq!((read.count(), read.size()), expected);
    }
}

#[test]
fn times_parameters_and_gaps_are_never_taken_for_samples() {
    let lines = |header: &str, line: &dyn Fn(f64) -> String| {
        (0..5).fold(format!("{header}\r\n"), |text, row| text + &line(f64::from(row)) + "\r\n")
    };
    let eight = |y: f64| {
        Vec::from_iter((1..=8).map(|x| (f64::from(x * x) + 0.7 * y).sin().to_string())).join(",")
    };
    let wave = |y: f64| (y + 0.5).sin();
    let shapes = [
        (lines(",0", &|y| format!("{y},{}", wave(y))), (1, 5)),
        (lines(",strain,time", &|y| format!("{y},{},{}", wave(y), y / 8.0)), (1, 5)),
        (lines("strain", &|y| format!("-0,{y}5")), (1, 5)),
        (
            lines("gps,x0,x1,x2,x3,x4,x5,x6,x7,snr", &|y| {
                format!("{},{},9.5", 1e9 + 60.0 * y, eight(y))
            }),
            (5, 8),
        ),
        (
            lines("t_0.0,t_0.5,t_1.0,t_1.5,t_2.0,t_2.5,t_3.0,t_3.5,class", &|y| {
                format!("{},1", eight(y))
            }),
            (5, 8),
        ),
    ];
    for (table, expected) in shapes {
        assert_eq!(
            text(&table, json!({})).map(|it| (it.count(), it.size())),
            Ok(expected),
            "{table}"
        );
    }
    let faults = [
        (lines("0", &|y| wave(y).to_string()), "the 0 on line 1 may be pandas's name"),
        (
            lines("h", &|y| if y == 2.0 { "\"\"".into() } else { wave(y).to_string() })
                .replace('\r', ""),
            "line 4 is empty",
        ),
        (
            lines("t,a,h", &|y| format!("{y},0.5,{}", if y == 0.0 { "#N/A" } else { "1.5" })),
            "row 0 (line 2) has `#N/A`",
        ),
        (lines("\r\n", &|y| format!("{},{}", eight(y), y % 2.0)), "its last column may be classes"),
        (lines("", &|y| format!("{},{}", y % 2.0, eight(y))), "set `index`"),
        (
            lines("\r\n\r\n", &|y| if y == 1.0 { "1,2".into() } else { eight(y) }),
            "row 1 (line 5) has 2 cells",
        ),
    ];
    for (table, expected) in faults {
        let message = text(&table, json!({})).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    let gap = text("t,h\n0,0.5\n1,0.1\n2,0.2\n6,0.3\n", json!({"signals_in": "columns"}));
    assert!(gap.unwrap_err().contains("its times do not rise evenly at line 5"));
}

#[test]
fn labels_that_may_belong_to_other_signals_are_refused() {
    let folder = TempDir::new().unwrap();
    for (name, row) in [("blip/0.npy", 0), ("tomte/0.npy", 1)] {
        fs::create_dir(folder.path().join(name).parent().unwrap()).unwrap();
        npy::write(&folder.path().join(name), &rows(&[row])).unwrap();
    }
    let select = |labels: &str| {
        fs::write(folder.path().join("labels.csv"), labels).unwrap();
        let with = json!({"path": folder.path(), "labels": folder.path().join("labels.csv"), "label": "Koi"});
        attempt::<Load>(with, None).map(|out| signals(&out)).map_err(|error| format!("{error:#}"))
    };
    for labels in [
        "file,label\ntomte/0.npy,Koi\nblip\\0,N\n",
        "path,label\ntomte/0.npy,Koi\nblip/0.npy,N\n",
        "path,label\nb.png,N\na.png,Koi\n",
    ] {
        assert_eq!(select(labels), Ok(rows(&[1])), "{labels}");
    }
    assert!(select("file,label\n0.npy,Y\n").unwrap_err().contains("any of several files"));
    assert!(select("file,label\nblip/0.npy,Y\n").unwrap_err().contains("none of the 1 labels"));
    assert!(select(",label\n1,Y\n0,N\n").unwrap_err().contains("its column 1 is out of order"));
    assert!(select(",0\n0,N\n1,Koi\n").unwrap_err().contains("set `label_column`"));
    assert!(select(",id,label\n0,1,Y\n1,0,N\n").unwrap_err().contains("`id` is out of order"));
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_never_panics() {
    let (folder, mut rng) = (TempDir::new().unwrap(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
    let whole = rows(&Vec::from_iter(0..11));
    for name in
        ["labelled.npz", "plain.npz", "pandas.csv.gz", "gzip.h5", "growing.h5", "labelled.csv"]
    {
        let (bytes, path) = (fs::read(file("same").join(name)).unwrap(), folder.path().join(name));
        for _ in 0..100 {
            fs::write(&path, &bytes[..rng.random_range(0..bytes.len())]).unwrap();
            let cut = attempt::<Load>(json!({"path": path}), None);
            assert!(cut.is_err() || name == "labelled.csv", "{name}");
            let mut damaged = bytes.clone();
            damaged[rng.random_range(0..bytes.len())] = rng.random();
            fs::write(&path, damaged).unwrap();
            // Only archives carry a checksum.
            if let (Ok(out), true) =
                (attempt::<Load>(json!({"path": path}), None), name.ends_with('z'))
            {
                assert_eq!(signals(&out), whole, "{name}");
            }
        }
    }
}

#[test]
fn an_empty_last_column_keeps_the_header_and_columns_out_of_order_are_refused() {
    let table =
        |names: &str| text(&format!("{names}\n9,0.5,0.25,1.5,\n8,0.75,0.5,2.5,\n"), json!({}));
    assert_eq!(table("snr,x0,x1,x2,notes").unwrap().values, [0.5, 0.25, 1.5, 0.75, 0.5, 2.5]);
    assert!(table("snr,x0,x1,x2,x3").unwrap_err().contains("has nothing in column 5"));
    assert!(table("snr,x1,x10,x2").unwrap_err().contains("names do not rise"));
}

/// The settings that load an array of `formats/hdf5`.
fn array_of(name: &str, array: &str) -> Value {
    json!({"path": file("hdf5").join(name), "array": Some(array).filter(|it| !it.is_empty())})
}

#[test]
fn the_latest_layouts_soft_links_and_packed_numbers_load() {
    let cases = [
        ("latest.h5", &["fixed", "rows", "both", "single"][..]),
        ("links.h5", &["", "best", "last", "last/x"]),
        ("gaps.h5", &["packed"]),
    ];
    for (name, arrays) in cases {
        for array in arrays {
            let out = run::<Load>(array_of(name, array), None);
            assert_eq!(signals(&out), rows(&Vec::from_iter(0..11)), "{name} {array}");
        }
    }
}

#[test]
fn a_stated_rate_must_be_the_one_that_is_set() {
    let own = ["delta_t", "Xspacing", "fs", "SampleRate"].map(|it| format!("own/{it}-attribute"));
    let arrays = own.iter().map(String::as_str).chain(["own/ms", "group", "beside/x"]);
    let files = ["rate-of-file.h5", "rate.npz"].map(|name| array_of(name, ""));
    for mut with in arrays.map(|array| array_of("rates.h5", array)).chain(files) {
        with["sample_rate"] = json!(2048);
        assert_eq!(signals(&run::<Load>(with.clone(), None)), rows(&[0]), "{with}");
        with["sample_rate"] = json!(4096);
        let message = error::<Load>(with, None);
        assert!(message.contains("2048 Hz") && message.contains("4096 Hz"), "{message}");
    }
    let thousandfold = json!({"path": file("hdf5/rate.npz"), "sample_rate": 2.048});
    assert!(error::<Load>(thousandfold, None).contains("2048 Hz"));
    let mut spectrum = array_of("rates.h5", "spectrum");
    spectrum["sample_rate"] = json!(4096);
    run::<Load>(spectrum, None);
}

#[test]
fn a_fill_value_is_a_gap() {
    for array in ["_FillValue", "missing_value", "unwritten", "unwritten-integers"] {
        let message = error::<Load>(array_of("gaps.h5", array), None);
        assert!(message.contains("row 3 holds NaN at sample 2"), "{message}");
    }
}

#[test]
fn matlab_7_3_loads_and_older_formats_say_how_to_save() {
    assert_eq!(signals(&run::<Load>(array_of("vector.mat", ""), None)), rows(&[0]));
    let mut with = json!({"path": file("hdf5/workspace.mat"), "signals_in": "rows", "label": 1});
    assert_eq!(signals(&run::<Load>(with.clone(), None)), rows(&[1, 4, 7, 10]));
    with["sample_rate"] = json!(4096);
    assert!(error::<Load>(with, None).contains("by `fs`"));
    assert!(error::<Load>(array_of("scipy.mat", ""), None).contains("`save(file, '-v7.3')`"));
}

#[test]
fn huge_sizes_and_data_in_other_files_are_refused() {
    let cases = [
        (array_of("huge.h5", "rows"), "1099511627776"),
        (array_of("huge.h5", "chunk"), "[268435456, 8] is over 1 GiB"),
        (json!({"path": file("hdf5/huge.h5"), "array": "x", "label": 1}), "[11] is over 1 GiB"),
        (array_of("elsewhere.h5", "virtual"), "its numbers are kept in other files"),
        (array_of("elsewhere.h5", "x"), "it has no array `x`"),
    ];
    for (with, expected) in cases {
        let message = error::<Load>(with, None);
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn strain_of_gwosc_gwpy_and_pycbc_gives_the_same_glitch_and_the_same_gap() {
    let folder = TempDir::new().unwrap();
    let triggers = folder.path().join("triggers.csv");
    fs::write(&triggers, "GPStime,ifo\n1200000008.001,L1\n1200000020.001,L1\n").unwrap();
    let with = |strain: PathBuf| json!({"strain": strain, "triggers": triggers, "length": 32});
    let found = ["gwosc.h5", "gwpy.h5", "L-L1_pycbc.hdf"].map(|name| {
        let out = run::<Extract>(with(file("strain").join(name)), None);
        assert!(notes(&out).contains("gap"), "{}", notes(&out));
        signals(&out).values
    });
    assert!(found[0].len() == 32 && found[0][16] > 20.0, "{:?}", found[0]);
    assert!(found[0] == found[1] && found[0] == found[2]);
    let unnamed = folder.path().join("strain.hdf");
    fs::copy(file("strain/L-L1_pycbc.hdf"), &unnamed).unwrap();
    assert!(error::<Extract>(with(unnamed), None).contains("it names no detector"));
}

#[test]
#[ignore = "needs python3 with h5py, GWpy and PyCBC"]
fn a_panel_of_hdf5_files_loads_as_their_libraries_read_them() {
    let folder = TempDir::new().unwrap();
    let mut python = Command::new("python3");
    assert!(python.arg(fixture("panel.py")).arg(folder.path()).status().unwrap().success());
    let mut paths = Vec::from_iter(fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path()));
    paths.retain(|path| path.extension().unwrap() != "npy");
    assert_eq!(paths.len(), 227);
    let fault = |path: &PathBuf| match attempt::<Load>(json!({"path": path}), None) {
        Ok(out) => (signals(&out) != npy::read(&path.with_extension("npy")).unwrap())
            .then(|| format!("{path:?} is misread")),
        Err(error) => Some(format!("{error:#}")),
    };
    assert_eq!(Vec::from_iter(paths.iter().filter_map(fault)), [""; 0]);
}

fn rate_of(with: Value) -> Option<f64> {
    pipe_format_signals::Meta::read(run::<Load>(with, None).path()).unwrap().sample_rate
}

#[test]
fn a_stated_rate_is_adopted() {
    assert_eq!(rate_of(json!({"path": file("hdf5/rate.npz")})), Some(2048.0));
    assert_eq!(rate_of(array_of("rates.h5", "own/delta_t-attribute")), Some(2048.0));
}

#[test]
fn the_index_of_a_data_frame_states_its_rate_and_its_gaps() {
    let frame =
        |name: &str| json!({"path": file("frames.h5"), "array": name, "signals_in": "columns"});
    assert_eq!(rate_of(frame("dated")), Some(100.0));
    assert!(error::<Load>(frame("gap"), None).contains("do not rise evenly at row 4"));
    assert!(error::<Load>(frame("clock"), None).contains("columns that are no samples"));
    let with = json!({"path": file("timed.h5"), "signals_in": "columns", "sample_rate": 1024});
    assert!(error::<Load>(with, None).contains("sampled at 4096 Hz"));
}

#[test]
fn classes_beside_the_signals_are_taken_unasked() {
    for name in [None, Some("y")] {
        let out =
            run::<Load>(json!({"path": file("same/fortran.npz"), "label_column": name}), None);
        assert_eq!(column(&out, "label")[..4], [0.0, 1.0, 2.0, 0.0]);
    }
}

#[test]
fn one_label_too_many_may_be_a_header() {
    let labels = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&labels, "0\n".repeat(12)).unwrap();
    let with = json!({"path": file("signals.npy"), "labels": labels.path()});
    assert!(error::<Load>(with, None).contains("If the first is a header"));
}
