//! `pipe results`.

use crate::project::{Output, Project};
use serde_json::{Value, json};

const GRID: &str = r#"
params: {scale: 1, note: "=1+1"}
stages:
  data: {run: 'echo $note > "$out/note"'}
  fit:
    inputs: {data: data}
    matrix: {depth: [2, 10], seed: [0, 1, 2]}
    run: |
      echo "{\"test\": {\"score\": $(($scale * depth + 2 * seed))}, \"name\": \"x\"}" > "$out/metrics.json"
"#;

fn ran(yaml: &str) -> Project {
    let project = Project::new(yaml);
    project.run("");
    project
}

fn results(project: &Project, options: &str) -> Output {
    project.sh(&format!("pipe results p.yaml {options}"))
}

/// The named cells of each row.
#[track_caller]
fn rows(project: &Project, options: &str, columns: &[&str]) -> Value {
    let all = results(project, &format!("--json {options}")).exits(0).json();
    let cell = |row: &Value, name: &str| row.get(name).unwrap_or_else(|| panic!("{all}")).clone();
    let cells = |row: &Value| Value::from_iter(columns.iter().map(|name| cell(row, name)));
    all["results"].as_array().unwrap().iter().map(cells).collect()
}

#[test]
fn a_row_has_the_jobs_labels_params_metrics_and_the_run_that_made_it() {
    let project = Project::new(GRID);
    results(&project, "").exits(1).says("none of these jobs has a result");
    project.run("--where seed=0");
    project.run("");
    let columns = ["stage", "depth", "seed", "scale", "test.score", "status", "run", "commit"];
    assert_eq!(
        rows(&project, "--where depth=10 --where seed=0,1", &columns),
        json!([["fit", 10, 0, 1, 10.0, "ok", 1, null], ["fit", 10, 1, 1, 12.0, "ok", 2, null]])
    );
    let table = results(&project, "| tr -s ' '").stdout;
    assert!(table.starts_with("depth seed test.score seconds run\n 2 0 2 "), "{table}");
    assert_eq!(rows(&project, "data", &["stage", "note"]), json!([["data", "=1+1"]]));
}

#[test]
fn over_gives_the_mean_the_sample_deviation_and_the_count() {
    let (project, columns) = (ran(GRID), ["depth", "test.score", "test.score_std", "n"]);
    assert_eq!(
        rows(&project, "--over seed --sort -test.score", &columns),
        json!([[10, 12.0, 2.0, 3], [2, 4.0, 2.0, 3]])
    );
    assert_eq!(rows(&project, "--over seed,depth", &["test.score", "n"]), json!([[8.0, 6]]));
    results(&project, "--over sed").exits(2).says("no axis `sed`; they have: depth, seed");
}

#[test]
fn sort_is_by_value_and_puts_what_is_no_number_last() {
    let project = ran(r#"
stages:
  a: {matrix: {x: [NaN, 10, 9], y: [10, 9]}, run: 'echo "{\"m\": $x}" > "$out/metrics.json"'}
"#);
    let sorted = |by: &str| rows(&project, &format!("--where y=9 --sort {by}"), &["x"]);
    assert_eq!(sorted("m"), json!([["9"], ["10"], ["NaN"]]));
    assert_eq!(sorted("-m"), json!([["10"], ["9"], ["NaN"]]));
    assert_eq!(rows(&project, "--sort y,-m", &["y", "m"])[0], json!([9, 10.0]));
    results(&project, "--sort second").exits(2).says("did you mean `seconds`?");
}

#[test]
fn all_runs_lists_each_result_once_and_averages_within_a_run() {
    let project = Project::new(GRID);
    for options in ["--where seed=0", "", "", "--set scale=2"] {
        project.run(options);
    }
    let all = |options: &str, columns: &[&str]| {
        rows(&project, &format!("--all-runs --where depth=2 {options}"), columns)
    };
    assert_eq!(
        all("--where seed=0,2", &["run", "scale", "test.score"]),
        json!([[1, 1, 2.0], [2, 1, 6.0], [4, 2, 4.0], [4, 2, 8.0]])
    );
    assert_eq!(all("--over seed", &["run", "n"]), json!([[1, 1], [2, 3], [4, 3]]));
    results(&project, "fitt --all-runs").exits(2).says("these had: data, fit");
    results(&project, "--all-runs --set scale=2").exits(2).says("cannot be used with");
    project.sh("pipe cache gc --max-size 0").exits(0);
    results(&project, "--all-runs").exits(1).says("has left the cache");
}

#[test]
fn the_trials_of_a_search_are_one_table_with_what_they_drew() {
    let project = Project::new(
        r#"
search: {trials: 4, space: {fit.rate: !log [1e-4, 1e-1]}}
params: {fit: {rate: 1}}
stages:
  fit:
    with: {lr: "${fit.rate}", number: "${trial}"}
    run: '[ $number != 2 ]; echo "{\"echo\": $lr}" > "$out/metrics.json"'
  best: {inputs: {runs: fit}, select: {max: echo}}
"#,
    );
    project.fail("");
    let statuses = rows(&project, "", &["trial", "status"]);
    assert_eq!(statuses, json!([[0, "ok"], [1, "ok"], [2, "failed"], [3, "ok"]]));
    let drawn = rows(&project, "--all-runs --sort -echo", &["fit.rate"]);
    assert_eq!(drawn, rows(&project, "--all-runs --sort -echo", &["echo"]));
    assert_eq!(drawn.as_array().unwrap().len(), 3);
    assert_eq!(rows(&project, "best", &["fit.rate"]), json!([drawn[0]]));
    results(&project, "").exits(0).says("no result for 1 job: fit[trial=2] (failed)");
}

#[test]
fn awkward_labels_names_and_metrics_keep_their_meaning() {
    let project = ran(r#"
stages:
  a:
    matrix: {run: ["a,b=c", "-O2"], python: ["3.10"]}
    run: |
      if [ "$run" = -O2 ]; then echo '{"seconds": 5, "^.*$": 1}'; else echo '{'; fi > "$out/metrics.json"
"#);
    assert_eq!(
        rows(&project, "--all-runs", &["axes.run", "python", "metrics.seconds", "^.*$", "status"]),
        json!([["a,b=c", "3.10", null, null, "unreadable"], ["-O2", "3.10", 5.0, 1.0, "ok"]])
    );
    let csv = results(&project, "--format csv").exits(0).says("cannot read metrics.json").stdout;
    assert!(
        csv.contains("\na,\"a,b=c\",3.10,,,") && csv.contains("\na,'-O2,3.10,1.0,5.0,"),
        "{csv}"
    );
}

#[test]
fn parquet_has_the_rows_of_the_json() {
    use parquet::file::reader::SerializedFileReader;
    let project = Project::new(GRID);
    project.run("--where seed=0");
    results(&project, "--format parquet > r.parquet").exits(0);
    let file = std::fs::File::open(project.root.join("r.parquet")).unwrap();
    let rows = SerializedFileReader::new(file).unwrap().into_iter();
    let rows = Vec::from_iter(rows.map(|row| row.unwrap().to_string()));
    let start = r#"{stage: "fit", depth: 2, seed: 0, note: "=1+1", scale: 1, test.score: 2.0, "#;
    assert!(rows.len() == 6 && rows[0].starts_with(start), "{rows:?}");
    assert!(rows[1].contains(r#"test.score: null, seconds: null, status: "outdated""#), "{rows:?}");
}
