//! `load` on text whose columns of times, classes or gaps could pass for samples.

use crate::{column, formats::text, notes, run, signals};
use pipe_format_signals::Meta;
use pipe_signals::Load;
use serde_json::{Value, json};

/// A header, and 64 lines that each get their number and ten noisy cells.
fn table(header: &str, line: impl Fn(f64, &str) -> String) -> String {
    let noise = |y: f64| (0..10).map(move |x| (f64::from(7 * x * x + 1) + 3.0 * y * y).sin());
    let cells = |y| Vec::from_iter(noise(y).map(|it| it.to_string())).join(",");
    let lines = (0..64).map(f64::from).map(|y| line(y, &cells(y)) + "\n");
    header.replace('*', "g0,g1,g2,g3,g4,g5,g6,g7,g8,g9") + "\n" + &lines.collect::<String>()
}

fn first(cells: &str) -> &str {
    cells.split(',').next().unwrap()
}

fn shape(table: &str, with: Value) -> Result<(usize, usize), String> {
    text(table, with).map(|it| (it.count(), it.size()))
}

#[track_caller]
fn refuses(table: &str, with: Value, words: &str) {
    let message = shape(table, with).unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[test]
fn times_in_any_spelling_keep_noisy_columns_from_being_read_as_rows() {
    for table in [
        table("time,*", |y, cells| format!("{:.3},{cells}", y / 4096.0)),
        table(",*", |y, cells| format!("2019-04-01 00:00:00.{y:03},{cells}")),
        table(",*", |y, cells| format!("{},{cells}", y / 4096.0)),
        table("timestamp,*", |y, cells| format!("{},{cells}", y / 4096.0)),
    ] {
        refuses(&table, json!({}), "set `signals_in`");
    }
    let rounded = table("time,*", |y, cells| format!("{:.3},{cells}", y / 4096.0));
    assert_eq!(
        shape(&rounded, json!({"signals_in": "columns", "sample_rate": 4096})),
        Ok((10, 64))
    );
    let digits = table("time,*", |y, cells| format!("{:.3e},{cells}", 0.99 + y / 4096.0));
    assert_eq!(shape(&digits, json!({"signals_in": "columns"})), Ok((10, 64)));
    let masses = table("time (M),*", |y, cells| format!("{},{cells}", y / 2.0));
    assert_eq!(shape(&masses, json!({"sample_rate": 4096})), Ok((10, 64)));
    let events = table("gps,*,label", |y, cells| format!("{},{cells},Blip", 1e9 + y * y * 9.0));
    assert_eq!(shape(&events, json!({})), Ok((64, 10)));
}

#[test]
fn a_column_of_times_under_any_name_is_no_signal() {
    let table = table("time_ms,h", |y, cells| format!("{},{}", y / 4.096, first(cells)));
    refuses(&table, json!({"signals_in": "columns"}), "set `index`");
    let with = |rate| json!({"signals_in": "columns", "index": true, "sample_rate": rate});
    assert_eq!(shape(&table, with(4096)), Ok((1, 64)));
    refuses(&table, with(2048), "but `sample_rate` says 2048 Hz");
}

#[test]
fn missing_values_drop_no_column_and_no_sample() {
    let gap = |y: f64, cells: &str, mark: &str| {
        if y < 30.0 { mark.into() } else { first(cells).to_owned() }
    };
    let none = || json!({});
    let two = table("t,a,b", |y, cells| format!("{y},{},{}", first(cells), gap(y, cells, "NA")));
    refuses(&two, none(), "row 0 (line 2) has `NA` in column 3");
    refuses(&table("h", |y, cells| gap(y, cells, "\"\"")), none(), "line 2 is empty");
    refuses(&table("h", |y, cells| gap(63.0 - y, cells, "\"\"")), none(), "line 36 is empty");
    refuses(&table("h", |y, cells| gap(y + 20.0, cells, "NA")), none(), "has `NA` in column 1");
    let skips = table("", |y, cells| format!("{},{}", y + f64::from(y > 31.0), first(cells)));
    refuses(&skips, json!({"index": true}), "its times do not rise evenly at line 34");
}

#[test]
fn classes_are_no_samples() {
    let classes = table("0,1,2,3,4,5,6,7,8,9,10", |y, cells| format!("{cells},{}", y % 2.0));
    refuses(&classes, json!({"signals_in": "rows"}), "its last column may be classes");
    let named = classes.replacen(",10", ",label", 1);
    assert_eq!(shape(&named, json!({"label": 1})), Ok((32, 10)));
}

fn load(table: &str, mut with: Value) -> tempfile::TempDir {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, table).unwrap();
    with["path"] = json!(file.path());
    run::<Load>(with, None)
}

#[test]
fn dates_give_the_rate_and_show_gaps_and_plain_times_give_no_rate() {
    let rate = |table: &str| Meta::read(load(table, json!({})).path()).unwrap().sample_rate;
    let dated = |header, zone: &str, gap: f64| {
        table(header, |y, cells| {
            format!("2020-01-01 00:00:00.{:02}{zone},{cells}", y + gap * f64::from(y > 31.0))
        })
    };
    for zone in ["", "+01:00"] {
        assert_eq!(rate(&dated("time,*", zone, 0.0)), Some(100.0));
    }
    assert_eq!(rate(&table("time,*", |y, cells| format!("{},{cells}", y / 100.0))), None);
    for header in [",*", "date,*"] {
        let with = json!({"signals_in": "columns", "sample_rate": 100_000});
        refuses(&dated(header, "", 9.0), with.clone(), "do not rise evenly at line 34");
        refuses(&dated(header, "", 0.0), with, "but `sample_rate` says 100000 Hz");
    }
}

#[test]
fn a_position_picks_a_column_of_classes() {
    let first = table("", |y, cells| format!("{},{cells}", y % 3.0));
    let last = table("", |y, cells| format!("{cells},{}", y % 3.0));
    for (table, position) in [(first, 1), (last, -1)] {
        refuses(&table, json!({"signals_in": "rows"}), &format!("`label_column` to {position}"));
        let out = load(&table, json!({"label_column": position}));
        assert_eq!((signals(&out).size(), notes(&out)), (10, String::new()));
        assert_eq!(column(&out, "label")[..4], [0.0, 1.0, 2.0, 0.0]);
        refuses(&table, json!({"label_column": 12 * position}), "none of its 11 columns");
    }
}

#[test]
fn the_chosen_classes_displace_another_column_named_label() {
    let table = table("*,label,kind", |y, cells| format!("{cells},{y},{}", y % 2.0));
    let out = load(&table, json!({"label_column": "kind"}));
    assert_eq!(column(&out, "label"), column(&out, "kind"));
    assert_eq!(column(&out, "other_label")[63], 63.0);
}

#[test]
fn totals_are_no_signals() {
    let name = |y| ["blip", "Total", "Mean"][(y as usize).saturating_sub(61)];
    let total = table("name,*", |y, cells| format!("{},{cells}", name(y)));
    refuses(&total, json!({"signals_in": "rows"}), "line 64 is a row of totals");
    refuses(&total, json!({"signals_in": "columns"}), "line 64 is a row of totals");
}

#[test]
fn a_stray_quote_swallows_no_rows_and_a_note_may_have_lines() {
    let noted = |note: &str, rows: &[f64]| {
        table("*,note", |y, cells| {
            format!("{cells},{}", if rows.contains(&y) { note } else { "-" })
        })
    };
    refuses(&noted("\"loud", &[5.0]), json!({}), "near line 7 opens a cell");
    refuses(&noted("\"", &[5.0, 6.0]), json!({}), "near line 7 opens a cell");
    assert_eq!(
        shape(&noted("\"loud,\nsee 1, 2\"", &[5.0]), json!({"signals_in": "rows"})),
        Ok((64, 10))
    );
}
